#include "report/summarise/passes.h"

#include <algorithm>
#include <set>

#include "report/statistics.h"

namespace commreplay {
namespace {

struct ShownTimes {
  RankClass alike;
  const RankTimes& times;
};

std::vector<ShownTimes> TimesShown(const Trace& trace, const Pass& pass, RankRange ranks) {
  std::vector<ShownTimes> shown;
  if (ranks.end == 0 || pass.Find(ranks.end - 1) == nullptr) return shown;
  for (const RankClass& alike : ClassesShown(trace, pass, ranks)) {
    shown.push_back({alike, *pass.Find(alike.rank_index)});
  }
  return shown;
}

bool HasStartAndEnd(const CallTime& time) { return time.start_ns && time.duration_ns; }

void KeepLonger(Maybe<int64_t>& longest_ns, Maybe<int64_t> time_ns) {
  if (time_ns.value_or(-1) > longest_ns.value_or(-1)) longest_ns = time_ns;
}

// From the first start to the last end, among the calls that have both.
Maybe<int64_t> SpanNs(std::span<const CallTime> calls) {
  Maybe<int64_t> first_ns;
  int64_t last_ns = 0;
  for (const CallTime& time : calls) {
    if (!HasStartAndEnd(time)) continue;
    first_ns = std::min(*time.start_ns, first_ns.value_or(*time.start_ns));
    last_ns = std::max(last_ns, *time.start_ns + *time.duration_ns);
  }
  return first_ns ? last_ns - *first_ns : Maybe<int64_t>();
}

// The time in which at least one of the timed calls was running.
Maybe<int64_t> BusyNs(std::vector<CallTime> calls) {
  std::erase_if(calls, [](const CallTime& time) { return !time.duration_ns; });
  if (calls.empty() || !std::ranges::all_of(calls, HasStartAndEnd)) return {};
  const auto start_ns = [](const CallTime& time) { return *time.start_ns; };
  if (!std::ranges::is_sorted(calls, {}, start_ns)) std::ranges::sort(calls, {}, start_ns);
  int64_t busy_ns = 0;
  int64_t covered_to_ns = *calls.front().start_ns;
  for (const CallTime& time : calls) {
    const int64_t from_ns = std::max(covered_to_ns, *time.start_ns);
    covered_to_ns = std::max(from_ns, *time.start_ns + *time.duration_ns);
    busy_ns += covered_to_ns - from_ns;
  }
  return busy_ns;
}

int32_t CountSteps(const Trace& trace, const Pass& pass, RankRange ranks) {
  std::set<int32_t> programs;
  for (const RankClass& alike : ClassesShown(trace, pass, ranks)) {
    programs.insert(trace.ranks[alike.rank_index].program);
  }
  std::set<int32_t> steps;
  for (const int32_t program : programs) {
    for (const Call& call : trace.programs[program].calls) {
      if (call.step) steps.insert(steps.end(), *call.step);
    }
  }
  return static_cast<int32_t>(steps.size());
}

// Such as the broadcast of the weights before the first step.
void AddShareOutsideSteps(const Trace& trace, const Timings& timings, RankRange ranks,
                          Result& result) {
  double all_us = 0;
  double outside_us = 0;
  for (const Pass& pass : timings.passes) {
    for (const auto& [alike, rank] : TimesShown(trace, pass, ranks)) {
      const std::span<const Call> calls = CallsOf(trace, trace.ranks[alike.rank_index]);
      for (size_t index = 0; index < std::min(calls.size(), rank.calls.size()); ++index) {
        const double time_us =
            alike.ranks * Microseconds(rank.calls[index].duration_ns.value_or(0));
        all_us += time_us;
        if (!calls[index].step) outside_us += time_us;
      }
    }
  }
  if (outside_us > 0) result.set_share_outside_steps(outside_us / all_us);
}

void AddTotalTimes(const Trace& trace, const Timings& timings, RankRange ranks, Result& result) {
  std::vector<double> totals_us;
  for (const Pass& pass : timings.passes) {
    Maybe<int64_t> slowest_ns;
    for (const auto& [alike, rank] : TimesShown(trace, pass, ranks)) {
      KeepLonger(slowest_ns, rank.total_ns ? rank.total_ns : SpanNs(rank.calls));
    }
    if (slowest_ns) totals_us.push_back(Microseconds(*slowest_ns));
  }
  if (totals_us.empty()) return;
  result.mutable_pass_total_time_us()->Add(totals_us.begin(), totals_us.end());
  result.set_total_time_us(Median(totals_us));
}

void AddBusyTime(const Trace& trace, const Timings& timings, RankRange ranks, Divisors divisors,
                 Result& result) {
  Maybe<double> busy_us;
  for (const Pass& pass : timings.passes) {
    for (const auto& [alike, rank] : TimesShown(trace, pass, ranks)) {
      if (std::ranges::none_of(rank.calls, [](auto& of) { return of.duration_ns.has_value(); })) {
        continue;
      }
      const Maybe<int64_t> busy_ns = BusyNs(rank.calls);
      if (!busy_ns) return;
      busy_us = busy_us.value_or(0) + alike.ranks * Microseconds(*busy_ns);
    }
  }
  if (busy_us) result.set_busy_per_rank_us(divisors.PerRankAndPass(*busy_us));
}

void AddLateness(const Trace& trace, const Timings& timings, RankRange ranks, Result& result) {
  std::vector<double> lateness_us;
  for (const Pass& pass : timings.passes) {
    for (const auto& [alike, rank] : TimesShown(trace, pass, ranks)) {
      for (const int64_t late_ns : rank.late_ns) {
        lateness_us.push_back(Microseconds(std::max<int64_t>(0, late_ns)));
      }
    }
  }
  if (!lateness_us.empty()) {
    *result.mutable_lateness_us() = DistributionOf(lateness_us, result.passes());
  }
}

// Unknown unless all of the batch's calls were timed, or the batch itself was.
Maybe<int64_t> BatchNs(const RankTimes& rank, size_t batch, size_t colls_per_batch) {
  if (batch < rank.batches_ns.size()) return rank.batches_ns[batch];
  const size_t first = std::min(batch * colls_per_batch, rank.calls.size());
  const std::span calls =
      std::span(rank.calls).subspan(first, std::min(colls_per_batch, rank.calls.size() - first));
  return std::all_of(calls.begin(), calls.end(), HasStartAndEnd) ? SpanNs(calls) : Maybe<int64_t>();
}

bool IsLocalBatch(const Trace& trace, const RankTrace& rank, size_t batch, size_t colls_per_batch) {
  const std::span<const Call> calls = CallsOf(trace, rank);
  const size_t first = batch * colls_per_batch;
  return first < calls.size() &&
         std::ranges::all_of(
             calls.subspan(first, std::min(colls_per_batch, calls.size() - first)),
             [&](const Call& call) { return IsLocal(trace, GroupOf(trace, rank, call).size); });
}

}  // namespace

void SummarisePasses(const Trace& trace, const Timings& timings, RankRange ranks, Divisors divisors,
                     Result& result) {
  result.set_passes(static_cast<int32_t>(timings.passes.size()));
  AddTotalTimes(trace, timings, ranks, result);
  AddBusyTime(trace, timings, ranks, divisors, result);
  AddLateness(trace, timings, ranks, result);
  const int32_t steps = CountSteps(trace, PassesOrUntimed(timings).front(), ranks);
  if (steps == 0) return;
  result.set_steps(steps);
  AddShareOutsideSteps(trace, timings, ranks, result);
  // A recording's calls do not show where its first step began or its last one ended. Where the
  // work around them is known, SummariseStep measures the steps themselves.
  if (result.has_total_time_us() && timings.source != Source::kRecorded &&
      !trace.coverage.partial_steps) {
    result.set_step_time_us(result.total_time_us() / steps);
  }
}

results::Batches SummariseBatches(const Trace& trace, const Timings& timings, RankRange ranks,
                                  int32_t colls_per_batch) {
  size_t most_calls = 0;
  for (int32_t index = ranks.begin; index < ranks.end; ++index) {
    most_calls = std::max(most_calls, CallsOf(trace, trace.ranks[index]).size());
  }
  const size_t count = (most_calls + colls_per_batch - 1) / colls_per_batch;
  std::vector<double> latencies_us;
  for (const Pass& pass : timings.passes) {
    std::vector<Maybe<int64_t>> longest_ns(count);
    for (const auto& [alike, rank] : TimesShown(trace, pass, ranks)) {
      const RankTrace& traced = trace.ranks[alike.rank_index];
      for (size_t batch = 0; batch < count; ++batch) {
        if (IsLocalBatch(trace, traced, batch, colls_per_batch)) continue;
        KeepLonger(longest_ns[batch], BatchNs(rank, batch, colls_per_batch));
      }
    }
    for (const Maybe<int64_t> time_ns : longest_ns) {
      if (time_ns) latencies_us.push_back(Microseconds(*time_ns));
    }
  }
  results::Batches batches;
  batches.set_colls_per_batch(colls_per_batch);
  batches.set_count(static_cast<int32_t>(count));
  if (!latencies_us.empty()) {
    *batches.mutable_latency_us() =
        DistributionOf(latencies_us, static_cast<int>(timings.passes.size()));
  }
  return batches;
}

}  // namespace commreplay
