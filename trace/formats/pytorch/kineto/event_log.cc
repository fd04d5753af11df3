#include "trace/formats/pytorch/kineto/event_log.h"

#include <bit>
#include <type_traits>

namespace commreplay {
namespace {

static_assert(std::has_unique_object_representations_v<ProfileEvent>);

constexpr size_t kBlockBytes = 2 << 20;
// Names beyond these, which tend to hold a counter, are written out each time.
constexpr size_t kMaxNamesBytes = 4 << 20;
constexpr size_t kBytesAroundName = 96;

// Seven bits a byte, lowest first.
void AppendNumber(uint64_t number, std::string& bytes) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

uint64_t TakeNumber(std::string_view& bytes) {
  uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
}

// With the sign in the lowest bit, small differences either way are small numbers.
uint64_t SignLast(uint64_t difference) { return (difference << 1) ^ (0 - (difference >> 63)); }
uint64_t SignFirst(uint64_t number) { return (number >> 1) ^ (0 - (number & 1)); }

}  // namespace

void EventLog::Append(const ProfileEvent& event, std::string_view name) {
  const auto words = std::bit_cast<Words>(event);
  uint64_t changed = 0;
  for (size_t index = 0; index < words.size(); ++index) {
    changed |= static_cast<uint64_t>(words[index] != latest_[index]) << index;
  }
  AppendNumber(changed, block_);
  for (; changed != 0; changed &= changed - 1) {
    const int index = std::countr_zero(changed);
    AppendNumber(SignLast(words[index] - latest_[index]), block_);
  }
  latest_ = words;
  AppendName(name);

  if (block_.size() < kBlockBytes) return;
  ScratchFile& scratch = scratch_ ? *scratch_ : scratch_.emplace();
  const int64_t offset = scratch.size_bytes();
  scratch.Append(block_);
  earlier_blocks_.push_back(scratch.From(offset));
  block_.clear();
}

// An even number is a known name's index, and an odd one the length of a name that follows.
void EventLog::AppendName(std::string_view name) {
  auto known = name.empty() ? name_ids_.end() : name_ids_.find(name);
  if (known == name_ids_.end() && !name.empty() && names_bytes_ < kMaxNamesBytes) {
    known = name_ids_.emplace(names_.emplace_back(name), name_ids_.size()).first;
    names_bytes_ += name.size() + kBytesAroundName;
  }
  if (known != name_ids_.end()) {
    AppendNumber(2 * known->second, block_);
  } else {
    AppendNumber(2 * name.size() + 1, block_);
    block_ += name;
  }
}

void EventLog::ForEach(
    const std::function<void(const ProfileEvent&, std::string_view name)>& visit) const {
  Words words{};
  const auto visit_block = [&](std::string_view bytes) {
    while (!bytes.empty()) {
      for (uint64_t changed = TakeNumber(bytes); changed != 0; changed &= changed - 1) {
        words[std::countr_zero(changed)] += SignFirst(TakeNumber(bytes));
      }
      const uint64_t number = TakeNumber(bytes);
      const bool follows = number % 2 == 1;
      const std::string_view name = follows ? bytes.substr(0, number / 2) : names_[number / 2];
      if (follows) bytes.remove_prefix(name.size());
      visit(std::bit_cast<ProfileEvent>(words), name);
    }
  };
  std::string bytes;
  for (const StoredFile& block : earlier_blocks_) {
    bytes.resize(block.size_bytes);
    ReadStored(block, 0, bytes);
    visit_block(bytes);
  }
  visit_block(block_);
}

}  // namespace commreplay
