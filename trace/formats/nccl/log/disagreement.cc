#include "trace/formats/nccl/log/disagreement.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

namespace commreplay {
namespace {

using Signature = std::pair<Op, int64_t>;  // With its count in bytes.
using Sequence = std::vector<Signature>;
using Sequences = std::map<Sequence, size_t>;  // How many communicators have each.

std::map<int32_t, Sequences> SequencesBySize(std::span<const LoggedProcess* const> processes) {
  std::map<int32_t, Sequences> by_size;
  for (const LoggedProcess* process : processes) {
    std::vector<Sequence> by_slot(process->communicators().size());
    for (const Call& call : process->calls()) {
      if (IsPointToPoint(call.op)) continue;
      const bool is_uneven = call.op == Op::kAllToAll && !call.even;
      by_slot[call.group_slot].emplace_back(call.op, is_uneven ? 0 : call.in_bytes.value_or(0));
    }
    for (size_t slot = 0; slot < by_slot.size(); ++slot) {
      const int32_t size = process->communicators()[slot].communicator.size.value_or(0);
      if (size != 1 && !by_slot[slot].empty()) ++by_size[size][std::move(by_slot[slot])];
    }
  }
  return by_size;
}

// One call is missing or another, as where a log is cut or a job has a bug.
bool DiffersInOneCall(const Sequence& other, const Sequence& longest) {
  const auto head = std::ranges::mismatch(other, longest).in1 - other.begin();
  const auto tail =
      std::mismatch(other.rbegin(), other.rend() - head, longest.rbegin()).first - other.rbegin();
  return head + tail + 1 >= std::ssize(longest);
}

bool IsUniform(const Sequence& sequence) {
  return std::ranges::adjacent_find(sequence, std::not_equal_to()) == sequence.end();
}

size_t CountCallsWithATwin(const Sequences& sequences) {
  const Sequence& longest = std::ranges::max_element(sequences, {}, [](const auto& entry) {
                              return entry.first.size();
                            })->first;
  const bool all_alike =
      sequences.size() > 1 && std::ranges::all_of(sequences, [&](const auto& entry) {
        return DiffersInOneCall(entry.first, longest);
      });
  std::map<Signature, size_t> repeaters;
  for (const auto& [sequence, holders] : sequences) {
    if (IsUniform(sequence)) repeaters[sequence.front()] += holders;
  }
  size_t calls = 0;
  for (const auto& [sequence, holders] : sequences) {
    // Repeats of one call are often equally long by chance, so most must be.
    const bool has_twin =
        holders > 1 && (!IsUniform(sequence) || 2 * holders > repeaters[sequence.front()]);
    if (all_alike || has_twin) calls += holders * sequence.size();
  }
  return calls;
}

}  // namespace

bool MembersDisagree(std::span<const LoggedProcess* const> processes) {
  size_t calls = 0;
  size_t with_a_twin = 0;
  for (const auto& [size, sequences] : SequencesBySize(processes)) {
    // A group's other members may all be in other files.
    if (sequences.size() == 1 && sequences.begin()->second == 1) continue;
    for (const auto& [sequence, holders] : sequences) calls += holders * sequence.size();
    with_a_twin += CountCallsWithATwin(sequences);
  }
  return calls >= kLeastCallsToJudge && 2 * with_a_twin <= calls;
}

}  // namespace commreplay
