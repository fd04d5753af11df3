#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tests/support/traces.h"
#include "trace/compute/play.h"
#include "trace/compute/serial_work.h"
#include "trace/fill/schedule.h"
#include "trace/transform/what_ifs.h"

namespace commreplay {

inline constexpr int64_t kMiB = 1 << 20;
inline constexpr int64_t kMs = 1'000'000;
using Numbers = std::vector<int64_t>;

// One rank of a job of two, with its calls and its work. Every call takes a millisecond.
struct Script {
  std::vector<Call> calls;
  SerialWork work{WorkSource::kCpuProfile};
  int32_t step = 0;

  void EnterStep(int32_t number) { work.EnterStep(step = number); }

  int32_t Issue(int64_t bytes, Op op = Op::kAllReduce) {
    Call& call = calls.emplace_back(Collective(op, bytes, 2));
    call.step = step;
    call.sequence = std::ssize(calls);
    work.Issue(kMs);
    return static_cast<int32_t>(calls.size()) - 1;
  }

  void Await(int32_t call) {
    calls[call].wait_after = static_cast<int32_t>(calls.size()) - call - 1;
    work.Await(call);
  }

  void Block(int64_t bytes, Op op = Op::kAllReduce) { Await(Issue(bytes, op)); }
};

inline Trace JobOf(std::vector<Script> scripts) {
  std::vector<std::vector<Call>> calls;
  calls.reserve(scripts.size());
  for (const Script& script : scripts) calls.push_back(script.calls);
  Trace trace = TraceOf(calls);
  for (RankTrace& rank : trace.ranks) {
    rank.work = rank.rank;
    trace.work.push_back(std::move(scripts[rank.rank].work).Finish());
  }
  return trace;
}

// The changed job, which must still be fit to run.
inline Trace Changed(Trace trace, const WhatIfs& what_ifs) {
  return PrepareToRun(ApplyWhatIfs(std::move(trace), what_ifs)).trace;
}

inline Numbers SizesOf(const Trace& trace, int32_t rank = 0) {
  Numbers sizes;
  for (const Call& call : CallsOf(trace, trace.ranks[rank])) sizes.push_back(*Bytes(call));
  return sizes;
}

// When each call is issued and, last, when the work ends.
inline Numbers TimesMs(const Trace& trace, int32_t rank = 0) {
  const WorkGraph& graph = trace.work[*trace.ranks[rank].work];
  const std::vector<ActivityTime> times = PlayWork(graph, 0);
  Numbers times_ms;
  for (const ActivityId id : CallActivities(graph)) times_ms.push_back(times[id].start_ns / kMs);
  int64_t end_ns = 0;
  for (const ActivityTime& time : times) end_ns = std::max(end_ns, time.end_ns);
  times_ms.push_back(end_ns / kMs);
  return times_ms;
}

}  // namespace commreplay
