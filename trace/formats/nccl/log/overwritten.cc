#include "trace/formats/nccl/log/overwritten.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "trace/base/text.h"
#include "trace/formats/nccl/log/disagreement.h"
#include "trace/formats/nccl/log/shared_file.h"

namespace commreplay {
namespace {

using Writers = std::span<const LoggedProcess* const>;
using Processes = std::span<const std::span<const LoggedCommunicator>>;

// Calls visit(process, group size, previous opCount, opCount) for collectives with a counted one.
void ForEachOpCount(Processes processes, const auto& visit) {
  for (size_t process = 0; process < processes.size(); ++process) {
    for (const LoggedCommunicator& logged : processes[process]) {
      if (logged.has_transfers || logged.communicator.size.value_or(1) == 1) continue;
      Maybe<int64_t> previous;
      for (const Maybe<int64_t> count : logged.op_counts) {
        if (count.value_or(0) > 0)
          visit(process, *logged.communicator.size, previous.value_or(*count), *count);
        previous = count;
      }
    }
  }
}

// In a whole log, members have the same opCounts. Here each has those that the others lack. Gaps
// alone prove nothing, since replayed CUDA graphs raise opCount without a line.
bool OpCountsFillEachOthersGaps(Processes processes) {
  struct Gap {
    size_t process = 0;
    int32_t size = 0;
    int64_t before = 0;
    int64_t after = 0;
  };
  std::vector<Gap> gaps;
  ForEachOpCount(processes, [&](size_t process, int32_t size, int64_t previous, int64_t count) {
    if (previous >= 0 && count - previous > 1) gaps.push_back({process, size, previous, count});
  });
  if (gaps.empty()) return false;

  std::map<std::pair<int32_t, int64_t>, size_t> first_writers;
  size_t shared = 0;
  ForEachOpCount(processes, [&](size_t process, int32_t size, int64_t /*previous*/, int64_t count) {
    shared += first_writers.try_emplace({size, count}, process).first->second != process ? 1 : 0;
  });
  if (10 * shared > first_writers.size()) return false;
  double missing = 0;
  double filled = 0;
  for (const Gap& gap : gaps) {
    missing += static_cast<double>(gap.after - gap.before - 1);
    filled += static_cast<double>(
        std::count_if(first_writers.upper_bound({gap.size, gap.before}),
                      first_writers.lower_bound({gap.size, gap.after}),
                      [&](const auto& entry) { return entry.second != gap.process; }));
  }
  return 2 * filled >= missing;
}

// Initialising takes all members, so a log that holds one's "Init START" holds the others' init
// lines. One that holds only "Init COMPLETE" may have lost its head just there.
Overwritten JudgeByInitLines(Processes processes) {
  std::map<int32_t, const LoggedCommunicator*> initialised_by_size;
  for (const std::span<const LoggedCommunicator> process : processes) {
    for (const LoggedCommunicator& logged : process) {
      if (!logged.has_init_start && !logged.has_init_complete) continue;
      initialised_by_size.try_emplace(*logged.communicator.size, &logged);
    }
  }
  for (const std::span<const LoggedCommunicator> process : processes) {
    if (process.empty() || std::ranges::any_of(process, &LoggedCommunicator::is_described))
      continue;
    const auto other = initialised_by_size.find(process.front().communicator.size.value_or(0));
    if (other == initialised_by_size.end() ||
        other->second->op_counts.size() == process.front().op_counts.size()) {
      continue;
    }
    return other->second->has_init_start ? Overwritten::kYes : Overwritten::kOrMismatched;
  }
  return Overwritten::kNo;
}

// Of an overwritten file's init lines, each process may be left with those of other communicators.
bool AllHaveInitLines(Processes processes) {
  return std::ranges::all_of(processes, [](std::span<const LoggedCommunicator> process) {
    return std::ranges::all_of(process, [&](const LoggedCommunicator& logged) {
      return logged.has_init_complete || (logged.op_counts.empty() && &logged != &process.front());
    });
  });
}

bool FirstCommunicatorsAreEquallyLong(Processes processes) {
  std::set<size_t> lengths;
  for (const std::span<const LoggedCommunicator> process : processes) {
    if (!process.empty()) lengths.insert(process.front().op_counts.size());
  }
  return lengths.size() == 1;
}

// Group size, opCount, op and bytes. The last two tell apart communicators that count side by side.
using CountedCall = std::tuple<int32_t, int64_t, Op, int64_t>;

std::vector<CountedCall> CallsThatRaiseOpCount(const LoggedProcess& writer) {
  std::vector<CountedCall> counted;
  std::vector<size_t> seen(writer.communicators().size());
  for (const Call& call : writer.calls()) {
    const LoggedCommunicator& logged = writer.communicators()[call.group_slot];
    const size_t index = seen[call.group_slot]++;
    const int32_t size = logged.communicator.size.value_or(1);
    if (index == 0 || logged.has_transfers || size == 1) continue;
    const int64_t count = logged.op_counts[index].value_or(0);
    if (count <= logged.op_counts[index - 1].value_or(count)) continue;
    const bool is_uneven = call.op == Op::kAllToAll && !call.even;
    counted.emplace_back(size, count, call.op, is_uneven ? 0 : call.in_bytes.value_or(0));
  }
  return counted;
}

// Where opCount rises, whether most calls are ones that another process has too. An overwritten
// file holds each call once. Nothing if the calls are too few to tell.
std::optional<bool> ShareOpCounts(Writers writers) {
  std::map<CountedCall, std::set<const LoggedProcess*>> holders;
  std::set<const LoggedProcess*> rising;
  for (const LoggedProcess* writer : writers) {
    for (const CountedCall& call : CallsThatRaiseOpCount(*writer)) {
      holders[call].insert(writer);
      rising.insert(writer);
    }
  }
  size_t calls = 0;
  size_t common = 0;
  for (const auto& [call, of_call] : holders) {
    calls += of_call.size();
    if (of_call.size() > 1) common += of_call.size();
  }
  const bool share = 2 * common > calls;
  const size_t evidence = share ? common : holders.size();
  if (rising.size() < 2 || evidence < kLeastCallsToJudge) return std::nullopt;
  return share;
}

bool HasVersionLine(const LoggedProcess* writer) { return !writer->version_lines().empty(); }

// Since 2.22 every process prints its version, whatever NCCL_DEBUG_SUBSYS is; before, only rank 0
// did. They all print it at the same offset, so an overwritten file keeps one.
bool OnlyOneVersionLineIsLeft(std::string_view log) {
  constexpr std::string_view kMark = "CCL version ";
  const size_t mark = log.find(kMark);
  if (mark == log.npos || log.find(kMark, mark + 1) != log.npos) return false;
  const std::string version = VersionInLine(log);
  const std::vector<std::string_view> parts = Split(version, '.');
  return !version.empty() &&
         std::pair(ParseInteger(parts[0]).value_or(0), ParseInteger(parts[1]).value_or(0)) >=
             std::pair<int64_t, int64_t>(2, 22);
}

size_t CountCalls(Writers writers) {
  size_t calls = 0;
  for (const LoggedProcess* writer : writers) calls += writer->calls().size();
  return calls;
}

Overwritten JudgeWithoutInitLines(std::string_view log, Writers writers,
                                  std::span<const Turn> turns) {
  const std::optional<bool> sharing = ShareOpCounts(writers);
  const bool share_op_counts = sharing.value_or(false);
  const bool disagree = sharing ? !share_op_counts : MembersDisagree(writers);
  // A whole file may have been joined with the ends of others.
  const bool is_joined = share_op_counts && turns.size() == writers.size();
  const bool lost_version_lines = !is_joined && OnlyOneVersionLineIsLeft(log);
  const bool seems_whole = share_op_counts || std::ranges::all_of(writers, HasVersionLine);
  if (seems_whole && !disagree && !lost_version_lines) return Overwritten::kNo;

  const SharedFile file = InspectSharedFile(log);
  if (file.is_job_output) return Overwritten::kNo;
  if (lost_version_lines) return Overwritten::kYes;
  if (disagree) return Overwritten::kOrMismatched;
  const bool is_orderly =
      CountCalls(writers) < kLeastCallsToJudge || TurnsRuleOutOverwriting(turns);
  return is_orderly && !file.has_torn_lines ? Overwritten::kNo : Overwritten::kOrIdentical;
}

}  // namespace

Overwritten WasOverwritten(std::string_view log, Writers writers, std::span<const Turn> turns,
                           bool has_torn_calls) {
  if (has_torn_calls) {
    const SharedFile file = InspectSharedFile(log);
    if (file.has_covered_call && !file.is_job_output) return Overwritten::kYes;
  }
  std::vector<std::span<const LoggedCommunicator>> processes;
  for (const LoggedProcess* writer : writers) processes.push_back(writer->communicators());
  const bool have_init_lines = AllHaveInitLines(processes);
  if (processes.size() < 2 || (have_init_lines && FirstCommunicatorsAreEquallyLong(processes))) {
    return Overwritten::kNo;
  }
  if (OpCountsFillEachOthersGaps(processes)) return Overwritten::kYes;
  const Overwritten by_init_lines = JudgeByInitLines(processes);
  if (by_init_lines != Overwritten::kNo || have_init_lines) return by_init_lines;
  return JudgeWithoutInitLines(log, writers, turns);
}

}  // namespace commreplay
