#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/pytorch/join.h"

namespace commreplay {
namespace {

// The time in which at least one of them ran.
double BusyUs(std::vector<CallTime> times) {
  std::erase_if(times, [](const CallTime& time) { return !time.start_ns || !time.duration_ns; });
  std::ranges::sort(times, {}, [](const CallTime& time) { return *time.start_ns; });
  double busy_us = 0;
  int64_t covered_to_ns = std::numeric_limits<int64_t>::min();
  for (const CallTime& time : times) {
    const int64_t from_ns = std::max(covered_to_ns, *time.start_ns);
    covered_to_ns = std::max(from_ns, *time.start_ns + *time.duration_ns);
    busy_us += static_cast<double>(covered_to_ns - from_ns) / 1e3;
  }
  return busy_us;
}

struct Total {
  int64_t count = 0;
  double time_us = 0;
  std::set<Op> ops;
};

std::string DescribeOps(const std::set<Op>& ops) {
  std::vector<std::string> names;
  names.reserve(ops.size());
  for (const Op op : ops) names.emplace_back(Name(op));
  return names.empty() ? "" : fmt::format(" ({})", Join(names, ", "));
}

}  // namespace

void NoteOtherTraffic(std::span<const HostRank> ranks, Notes& notes) {
  if (std::ranges::all_of(ranks, [](const HostRank& rank) { return rank.other_traffic.empty(); })) {
    return;
  }
  std::map<Library, Total> totals;
  double all_us = 0;
  for (const HostRank& rank : ranks) {
    std::map<Library, std::vector<CallTime>> times;
    for (const OtherTraffic& other : rank.other_traffic) {
      times[other.traffic.library].push_back(other.time);
      if (other.traffic.op) totals[other.traffic.library].ops.insert(*other.traffic.op);
    }
    for (auto& [library, of_library] : times) {
      totals[library].count += std::ssize(of_library);
      totals[library].time_us += BusyUs(std::move(of_library));
    }
    if (rank.timing != Timing::kKernels) continue;
    std::vector<CallTime> of_calls;
    of_calls.reserve(rank.calls.size());
    for (const HostCall& call : rank.calls) of_calls.push_back(call.time);
    all_us += BusyUs(std::move(of_calls));
  }
  for (const auto& [library, total] : totals) all_us += total.time_us;

  for (const auto& [library, total] : totals) {
    const std::string time =
        total.time_us > 0
            ? fmt::format("{} a rank, {:.0f}% of the time in communication",
                          FormatMicroseconds(total.time_us / static_cast<double>(ranks.size())),
                          100 * total.time_us / all_us)
            : "its time was not recorded";
    if (library == Library::kDirectNccl) {
      notes.Add(NoteId::kKernelsWithoutCall,
                fmt::format("NCCL kernels{} launched by a CUDA graph or past torch.distributed are "
                            "left out: {}. A log made with NCCL_DEBUG=INFO shows such calls.",
                            DescribeOps(total.ops), time),
                total.count);
    } else {
      notes.Add(NoteId::kTrafficBypassedNccl,
                fmt::format("Traffic through {}{} bypassed NCCL and is left out: {}.",
                            Describe(library), DescribeOps(total.ops), time),
                total.count);
    }
  }
}

}  // namespace commreplay
