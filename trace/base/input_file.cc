#include "trace/base/input_file.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>
#include <vector>

#include "trace/base/content_stream.h"
#include "trace/base/file_error.h"
#include "trace/base/input_guard.h"
#include "trace/base/mapping.h"

namespace commreplay {

struct InputFile::State {
  StoredFile stored;
  bool salvage = false;
  size_t mark_bytes = 0;
  StreamEnd end = StreamEnd::kNotReached;
  Mapping memory;
  std::string_view loaded;
};

InputFile::InputFile(const ListedFile& file, bool salvage)
    : path_(file.path), state_(std::make_unique<State>()) {
  MarkAsInput(path_);
  state_->stored = file.member ? *file.member : OpenStoredFile(path_);
  state_->salvage = salvage;
  head_ = Stream().Read(kHeadBytes);
  if (constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF"; head_.starts_with(kUtf8Mark)) {
    state_->mark_bytes = kUtf8Mark.size();
    head_ = Stream().Read(kHeadBytes);
  }
  if (is_all_head()) state_->loaded = head_;
}

InputFile::InputFile(std::string path, bool salvage)
    : InputFile(ListedFile{.path = std::move(path)}, salvage) {}

InputFile::~InputFile() = default;

std::string_view InputFile::bytes() const {
  if (state_->loaded.size() < head_.size()) Load();
  return state_->loaded;
}

std::string_view InputFile::loaded_bytes() const { return state_->loaded; }

ContentStream InputFile::Stream() const {
  ContentStream stream(state_->stored, state_->salvage, state_->end);
  stream.Read(state_->mark_bytes);
  return stream;
}

int64_t InputFile::stored_bytes() const { return state_->stored.size_bytes; }

bool InputFile::WasCut() const {
  if (state_->end == StreamEnd::kNotReached) Stream().SkipRest();
  return state_->end == StreamEnd::kCut;
}

void InputFile::Load() const {
  const StoredFile& stored = state_->stored;
  Mapping& memory = state_->memory;
  ContentStream stream = Stream();
  if (!stream.is_compressed() && stored.offset == 0) {
    memory = Mapping(stored.size_bytes);
    if (mmap(memory.data(), memory.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED,
             stored.descriptor->get(), 0) == MAP_FAILED) {
      throw FileError(path_, "{}", std::strerror(errno));
    }
    state_->loaded = std::string_view(memory.data(), memory.size()).substr(state_->mark_bytes);
    return;
  }
  // Small steps at first, since a large mapping takes memory in pages of 2 MiB.
  constexpr size_t kFirstStepBytes = 1 << 20;
  constexpr size_t kLargestStepBytes = 16 << 20;
  memory = Mapping(kFirstStepBytes);
  size_t size = stream.Read({memory.data(), memory.size()});
  while (size == memory.size()) {
    memory.Resize(size + std::min(size, kLargestStepBytes));
    size += stream.Read({memory.data() + size, memory.size() - size});
  }
  state_->loaded = {memory.data(), size};
}

bool AnyPieceOf(const InputFile& file, const std::function<bool(std::string_view)>& matches) {
  if (matches(file.head())) return true;
  if (file.is_all_head()) return false;
  constexpr size_t kOverlapBytes = 1 << 10;
  std::vector<char> piece(256 << 10);
  ContentStream stream = file.Stream();
  for (size_t kept = 0;; kept = kOverlapBytes) {
    const size_t size = kept + stream.Read(std::span(piece).subspan(kept));
    if (matches({piece.data(), size})) return true;
    if (size < piece.size()) return false;
    std::copy(piece.end() - kOverlapBytes, piece.end(), piece.begin());
  }
}

void RefuseUtf16(const InputFile& file) {
  if (file.head().starts_with("\xFF\xFE") || file.head().starts_with("\xFE\xFF")) {
    throw FileError(file.path(), "is UTF-16 text; save it as UTF-8");
  }
}

}  // namespace commreplay
