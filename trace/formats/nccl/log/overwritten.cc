#include "trace/formats/nccl/log/overwritten.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "trace/formats/nccl/log/disagreement.h"
#include "trace/formats/nccl/log/shared_file.h"

namespace commreplay {
namespace {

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
    return other->second->has_init_start ? Overwritten::kYes : Overwritten::kLikely;
  }
  return Overwritten::kNo;
}

bool AllBeginWithInitAndAreEquallyLong(Processes processes) {
  std::set<size_t> lengths;
  for (const std::span<const LoggedCommunicator> process : processes) {
    if (process.empty()) continue;
    if (!process.front().has_init_complete) return false;
    lengths.insert(process.front().op_counts.size());
  }
  return lengths.size() == 1;
}

bool AllHaveInitLines(Processes processes) {
  return std::ranges::all_of(processes, [](std::span<const LoggedCommunicator> process) {
    return process.empty() || process.front().has_init_complete;
  });
}

// Where opCount rises: how many of the calls have one that another process has too.
Maybe<double> ShareOfCommonOpCounts(Processes processes) {
  std::map<std::pair<int32_t, int64_t>, std::set<size_t>> writers;
  std::set<size_t> rising;
  ForEachOpCount(processes, [&](size_t process, int32_t size, int64_t previous, int64_t count) {
    if (count <= previous) return;
    writers[{size, count}].insert(process);
    rising.insert(process);
  });
  if (rising.size() < 2 || writers.size() < kLeastCallsToJudge) return {};
  double calls = 0;
  double common = 0;
  for (const auto& [count, of_count] : writers) {
    calls += static_cast<double>(of_count.size());
    if (of_count.size() > 1) common += static_cast<double>(of_count.size());
  }
  return common / calls;
}

}  // namespace

Overwritten WasOverwritten(std::string_view log, std::span<const LoggedProcess* const> writers,
                           bool has_torn_calls) {
  if (has_torn_calls) {
    const SharedFile file = InspectSharedFile(log);
    if (file.has_covered_call && !file.is_job_output) return Overwritten::kYes;
  }
  std::vector<std::span<const LoggedCommunicator>> processes;
  for (const LoggedProcess* writer : writers) processes.push_back(writer->communicators());
  if (processes.size() < 2 || AllBeginWithInitAndAreEquallyLong(processes)) return Overwritten::kNo;
  if (OpCountsFillEachOthersGaps(processes)) return Overwritten::kYes;
  const Overwritten by_init_lines = JudgeByInitLines(processes);
  if (by_init_lines == Overwritten::kYes || AllHaveInitLines(processes)) return by_init_lines;

  const Maybe<double> common = ShareOfCommonOpCounts(processes);
  const bool disagree = common ? *common <= 0.5 : MembersDisagree(writers);
  return disagree && !InspectSharedFile(log).is_job_output ? Overwritten::kOrMismatched
                                                           : by_init_lines;
}

}  // namespace commreplay
