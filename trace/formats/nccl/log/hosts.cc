#include "trace/formats/nccl/log/hosts.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/formats/nccl/log/line.h"

namespace commreplay {
namespace {

// What was logged under one name.
struct Evidence {
  bool has_version = false;
  int64_t lines = 0;
  std::set<int64_t> lead_lengths;  // In words. A launcher's label has the same on every line.
  // By communicator's address; empty where only calls name it.
  std::map<std::string_view, std::set<int32_t>> positions;
  // Communicator, opCount, function, peer and count. An opCount of 0 may never advance, and is left
  // out.
  std::set<std::tuple<std::string_view, int64_t, std::string_view, int64_t, int64_t>> counted_calls;
};

template <typename Visit>
void ForEachMessage(std::string_view log, const Visit& visit) {
  std::vector<LogMessage> messages;
  while (!log.empty()) {
    FindMessages(TakeLine(log), messages);
    for (const LogMessage& message : messages) {
      if (!message.prefix) continue;
      // Where pieces of several lines mix, a text need not be its prefix's.
      visit(WriterName(message.prefix->pid, message.prefix->host), message.lead,
            messages.size() == 1 ? message.text : std::string_view());
    }
  }
}

void AddEvidence(std::string_view lead, std::string_view text, Evidence& evidence) {
  ++evidence.lines;
  evidence.lead_lengths.insert(
      std::ranges::count_if(Split(lead, ' '), [](std::string_view word) { return !word.empty(); }));
  if (const std::optional<CallMessage> call = ParseCallMessage(text)) {
    if (!call->is_whole) return;
    evidence.positions.try_emplace(call->communicator);
    if (call->op_count.value_or(0) == 0) return;
    evidence.counted_calls.emplace(call->communicator, *call->op_count, call->function, call->root,
                                   call->elements);
  } else if (const auto communicator = ParseCommunicatorMessage(text)) {
    evidence.positions[communicator->communicator].insert(communicator->position);
  } else if (IsVersionMessage(text)) {
    evidence.has_version = true;
  }
}

bool AreTwoProcesses(const Evidence& longer, const Evidence& shorter) {
  if (longer.has_version && shorter.has_version) return true;
  if (longer.positions.empty() || shorter.positions.empty()) return false;
  bool share_an_address = false;
  for (const auto& [address, positions] : longer.positions) {
    const auto other = shorter.positions.find(address);
    if (other == shorter.positions.end()) continue;
    share_an_address = true;
    const auto is_shared = [&](int32_t position) { return other->second.contains(position); };
    if (!positions.empty() && !other->second.empty() &&
        std::ranges::none_of(positions, is_shared)) {
      return true;
    }
  }
  // One process repeats an opCount only here and there, among like coalesced calls.
  const int64_t repeats = std::ranges::count_if(
      longer.counted_calls, [&](const auto& call) { return shorter.counted_calls.contains(call); });
  const int64_t fewer =
      std::min(std::ssize(longer.counted_calls), std::ssize(shorter.counted_calls));
  if (share_an_address) return repeats > 1 && 2 * repeats > fewer;
  // Fused lines are the few, and stand behind other output.
  return 2 * longer.lines > shorter.lines &&
         std::ranges::any_of(longer.lead_lengths,
                             [&](int64_t words) { return shorter.lead_lengths.contains(words); });
}

void MergeEvidence(Evidence& part, Evidence& whole) {
  whole.has_version = whole.has_version || part.has_version;
  for (auto& [address, positions] : part.positions) whole.positions[address].merge(positions);
  whole.lines += part.lines;
  whole.counted_calls.merge(part.counted_calls);
}

// The other names in which this one ends, longest first.
std::vector<WriterName> EndingsOf(const WriterName& name, const std::set<WriterName>& names) {
  constexpr size_t kLongestHost = 255;
  const auto& [pid, host] = name;
  std::vector<WriterName> endings;
  for (size_t length = std::min(host.size(), kLongestHost + 1); length-- > 0;) {
    const WriterName ending(pid, host.substr(host.size() - length));
    if (names.contains(ending)) endings.push_back(ending);
  }
  return endings;
}

}  // namespace

std::map<WriterName, std::string_view> FindFusedHosts(std::string_view log) {
  std::set<WriterName> names;
  ForEachMessage(
      log, [&](const WriterName& name, std::string_view, std::string_view) { names.insert(name); });
  std::vector<WriterName> maybe_fused;
  std::map<WriterName, Evidence> evidence;
  for (const WriterName& name : names) {
    const std::vector<WriterName> endings = EndingsOf(name, names);
    if (endings.empty()) continue;
    maybe_fused.push_back(name);
    evidence.try_emplace(name);
    for (const WriterName& ending : endings) evidence.try_emplace(ending);
  }
  if (maybe_fused.empty()) return {};
  ForEachMessage(log, [&](const WriterName& name, std::string_view lead, std::string_view text) {
    const auto found = evidence.find(name);
    try {
      if (found != evidence.end()) AddEvidence(lead, text, found->second);
    } catch (const Error&) {
      return;  // The reader meets this line too, and reports it with its place.
    }
  });

  std::map<WriterName, std::string_view> fused;
  std::ranges::stable_sort(maybe_fused, {},
                           [](const WriterName& name) { return name.second.size(); });
  for (const WriterName& name : maybe_fused) {
    for (const WriterName& ending : EndingsOf(name, names)) {
      if (fused.contains(ending) || AreTwoProcesses(evidence[name], evidence[ending])) continue;
      fused[name] = ending.second;
      MergeEvidence(evidence[name], evidence[ending]);
      break;
    }
  }
  return fused;
}

}  // namespace commreplay
