#include "trace/transform/what_ifs.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/compute/infer.h"
#include "trace/transform/buckets.h"
#include "trace/transform/cast.h"
#include "trace/transform/fit.h"
#include "trace/transform/fuse.h"
#include "trace/transform/overlap.h"
#include "trace/transform/rebalance.h"
#include "trace/transform/reductions.h"
#include "trace/transform/stragglers.h"

namespace commreplay {
namespace {

using Setting = std::pair<std::string, std::string>;  // A flag, and its value unless a switch.

std::vector<Setting> SettingsOf(const WhatIfs& what_ifs) {
  std::vector<Setting> settings;
  const auto add = [&](const char* flag, const auto& value) {
    settings.emplace_back(flag, fmt::format("{}", value));
  };
  const auto add_by_op = [&](const char* flag, const auto& values) {
    std::vector<std::string> words;
    for (const auto& [op, value] : values) {
      words.push_back(fmt::format("{}={}", Name(op), Name(value)));
    }
    if (!words.empty()) add(flag, Join(words, ","));
  };
  std::vector<std::string> overlapped;
  for (const Op op : what_ifs.overlap) overlapped.emplace_back(Name(op));

  if (what_ifs.rebalance) add("rebalance", "equal");
  add_by_op("reduction", what_ifs.reductions);
  if (what_ifs.without_stragglers) add("without-stragglers", "");
  if (what_ifs.scale.compute != 1) add("compute-scale", what_ifs.scale.compute);
  if (what_ifs.scale.host != 1) add("host-scale", what_ifs.scale.host);
  if (what_ifs.bucket_mb) add("bucket-mb", *what_ifs.bucket_mb);
  add_by_op("cast", what_ifs.casts);
  if (what_ifs.fuse_below_bytes) add("fuse-below", *what_ifs.fuse_below_bytes);
  if (!overlapped.empty()) add("overlap", Join(overlapped, ","));
  if (what_ifs.ranks) add("ranks", *what_ifs.ranks);
  if (!what_ifs.grow.empty()) add("grow", what_ifs.grow);
  return settings;
}

bool IsOnWork(std::string_view flag) {
  constexpr std::array<std::string_view, 4> kFlags = {"without-stragglers", "compute-scale",
                                                      "host-scale", "overlap"};
  return std::ranges::count(kFlags, flag) > 0;
}

// Summed over ranks.
int64_t CountTimedWork(const Trace& trace, bool on_hosts) {
  std::vector<int64_t> by_graph;
  for (const WorkGraph& graph : trace.work) {
    by_graph.push_back(std::ranges::count_if(graph.activities, [&](const Activity& activity) {
      return IsTimedWork(graph, activity) && (activity.kind == WorkKind::kHost) == on_hosts;
    }));
  }
  int64_t count = 0;
  for (const RankTrace& rank : trace.ranks) count += by_graph[*rank.work];
  return count;
}

void RequireWork(const Trace& trace, std::string_view flag) {
  const bool has_host = CountTimedWork(trace, /*on_hosts=*/true) > 0;
  const bool has_compute = CountTimedWork(trace, /*on_hosts=*/false) > 0;
  if (flag == "host-scale" ? has_host : has_compute || (has_host && flag != "compute-scale"))
    return;
  throw Error(
      "--{} needs the times of {}, which the trace lacks; record the job with PyTorch's profiler, "
      "with both CPU and CUDA activities",
      flag, flag == "host-scale" ? "the host's work" : "the compute");
}

void Scale(WorkScale scale, Trace& trace) {
  for (const bool on_hosts : {false, true}) {
    const double factor = on_hosts ? scale.host : scale.compute;
    if (factor == 1) continue;
    trace.notes.Add(NoteId::kWorkScaled,
                    fmt::format("The times of {} were multiplied by {}.",
                                on_hosts ? "the host's activities" : "compute and copies", factor),
                    CountTimedWork(trace, on_hosts));
  }
  for (WorkGraph& graph : trace.work) ScaleWork(scale, graph);
}

// All but rebalancing and fitting, which take a trace as it is.
Trace ChangeJob(Trace trace, const WhatIfs& what_ifs) {
  if (what_ifs.ranks) SettleUnknownSizes(trace, *what_ifs.ranks);
  trace = PrepareFolded(std::move(trace)).trace;
  for (const auto& [flag, value] : SettingsOf(what_ifs)) {
    if (IsOnWork(flag)) RequireWork(trace, flag);
  }
  ReplaceLatenciesWithGaps(trace);
  for (RankTrace& rank : trace.ranks) rank.times = {};  // Starts alone no longer hold either.
  if (what_ifs.without_stragglers) RemoveStragglers(trace);
  Scale(what_ifs.scale, trace);
  if (what_ifs.bucket_mb) trace = Rebucket(PrepareToRun(std::move(trace)), *what_ifs.bucket_mb);
  for (const auto& [op, dtype] : what_ifs.casts) CastCalls(op, dtype, trace);
  if (what_ifs.fuse_below_bytes) {
    trace = FuseBelow(PrepareToRun(std::move(trace)), *what_ifs.fuse_below_bytes);
  }
  if (!what_ifs.overlap.empty()) OverlapCalls(what_ifs.overlap, trace);
  Validate(trace);
  return trace;
}

}  // namespace

bool NeedsPacing(const WhatIfs& what_ifs) {
  return std::ranges::any_of(SettingsOf(what_ifs), IsOnWork, &Setting::first);
}

Notes NotesOnUnplayedWork(const Changes& changes) {
  Notes notes;
  for (const auto& [flag, value] : changes.settings) {
    if (!IsOnWork(flag)) continue;
    notes.Add(
        NoteId::kChangedWorkUnplayed,
        fmt::format("The trace was written with --{}, which shows only in --mode paced.", flag));
  }
  return notes;
}

std::vector<std::string> FlagsOf(const WhatIfs& what_ifs) {
  std::vector<std::string> words;
  for (const auto& [flag, value] : SettingsOf(what_ifs)) {
    words.push_back("--" + flag);
    if (!value.empty()) words.push_back(value);
  }
  return words;
}

Trace ApplyWhatIfs(Trace trace, const WhatIfs& what_ifs) {
  if (what_ifs.rebalance) trace = RebalanceEqually(std::move(trace));
  for (const auto& [op, reduction] : what_ifs.reductions) SetReduction(op, reduction, trace);
  if (NeedsPacing(what_ifs) || what_ifs.bucket_mb || !what_ifs.casts.empty() ||
      what_ifs.fuse_below_bytes) {
    trace = ChangeJob(std::move(trace), what_ifs);
  }
  if (what_ifs.ranks) trace = FitToRanks(std::move(trace), *what_ifs.ranks, what_ifs.grow);
  for (const auto& [flag, value] : SettingsOf(what_ifs)) {
    // --ranks is no setting, so that runs of different sizes stay comparable. Nor is a --grow or a
    // --rebalance that changed nothing.
    if (flag == "ranks" || (flag == "grow" && !trace.changes.growth) ||
        (flag == "rebalance" && trace.notes.Find(NoteId::kRebalanced) == nullptr)) {
      continue;
    }
    std::string& setting = trace.changes.settings[flag];
    if (value.empty()) {
      setting = "on";
    } else {
      setting += (setting.empty() ? "" : ", then ") + value;
    }
  }
  return trace;
}

}  // namespace commreplay
