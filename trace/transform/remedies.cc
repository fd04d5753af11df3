#include "trace/transform/remedies.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace commreplay {
namespace {

constexpr std::array<double, 8> kBucketsMb = {25, 50, 10, 100, 5, 250, 2, 1};
constexpr std::array<int64_t, 3> kFuseBelowBytes = {64 << 10, 1 << 20, 16 << 20};
constexpr double kTwiceAsFast = 0.5;

// What a job's calls are like.
struct Survey {
  std::map<Op, std::set<Dtype>> types;
  std::set<int64_t> sizes;
};

Survey SurveyOf(const Trace& trace) {
  Survey survey;
  for (const Program& program : trace.programs) {
    for (const Call& call : program.calls) {
      if (call.op == Op::kBarrier) continue;
      survey.types[call.op].insert(call.dtype);
      if (const Maybe<int64_t> bytes = Bytes(call)) survey.sizes.insert(*bytes);
    }
  }
  return survey;
}

// Only casts that frameworks offer: 16 bits for gradients and parameters, 8 for experts' tokens.
std::optional<Dtype> NarrowerType(Op op, const std::set<Dtype>& types) {
  if (op != Op::kAllReduce && op != Op::kReduceScatter && op != Op::kAllGather &&
      op != Op::kAllToAll) {
    return std::nullopt;
  }
  if (op == Op::kAllToAll &&
      (types.contains(Dtype::kBfloat16) || types.contains(Dtype::kFloat16))) {
    return Dtype::kFloat8E4m3;
  }
  return types.contains(Dtype::kFloat32) ? std::optional(Dtype::kBfloat16) : std::nullopt;
}

// What follows a receive needs its data. So does the optimizer that follows DDP's last bucket.
bool MayOverlap(Op op, const Trace& trace) {
  if (op == Op::kRecv) return false;
  return op != Op::kAllReduce || !HasGradients(trace) ||
         std::ranges::count(trace.groups, GroupRole::kTensor, &Group::role) > 0;
}

class CandidateList {
 public:
  explicit CandidateList(const WhatIfs& asked) : asked_(asked) {}

  template <typename Change>
  void Add(Remedy remedy, std::optional<Op> op, const Change& change) {
    WhatIfs alone;
    change(alone);
    WhatIfs all = asked_;
    change(all);
    candidates_.push_back({.remedy = remedy, .op = op, .what_ifs = all, .flags = FlagsOf(alone)});
  }

  [[nodiscard]] const std::vector<Candidate>& candidates() const { return candidates_; }

 private:
  const WhatIfs& asked_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::string_view Name(Remedy remedy) {
  return std::array{"stragglers", "buckets", "cast", "fuse",
                    "overlap",    "network", "host", "compute"}
      .at(static_cast<size_t>(remedy));
}

bool HasGradients(const Trace& trace) {
  return std::ranges::any_of(trace.work,
                             [](const WorkGraph& graph) { return !graph.gradients.empty(); });
}

std::vector<Candidate> CandidatesFor(const Trace& trace, const WhatIfs& asked) {
  const Survey survey = SurveyOf(trace);
  CandidateList list(asked);
  if (!asked.without_stragglers) {
    list.Add(Remedy::kStragglers, {}, [](WhatIfs& job) { job.without_stragglers = true; });
  }
  if (!asked.bucket_mb && survey.types.contains(Op::kAllReduce)) {
    for (const double mb : kBucketsMb) {
      list.Add(Remedy::kBuckets, {}, [&](WhatIfs& job) { job.bucket_mb = mb; });
    }
  }
  for (const int64_t bytes : kFuseBelowBytes) {
    if (asked.fuse_below_bytes || survey.sizes.empty() || *survey.sizes.begin() >= bytes) continue;
    list.Add(Remedy::kFuse, {}, [&](WhatIfs& job) { job.fuse_below_bytes = bytes; });
  }
  for (const auto& entry : survey.types) {
    const Op op = entry.first;
    const std::optional<Dtype> narrower = NarrowerType(op, entry.second);
    if (narrower && !asked.casts.contains(op)) {
      list.Add(Remedy::kCast, op, [&](WhatIfs& job) { job.casts[op] = *narrower; });
    }
    if (MayOverlap(op, trace) && std::ranges::count(asked.overlap, op) == 0) {
      list.Add(Remedy::kOverlap, op, [&](WhatIfs& job) { job.overlap.push_back(op); });
    }
  }
  if (asked.scale.host == 1) {
    list.Add(Remedy::kHost, {}, [](WhatIfs& job) { job.scale.host = kTwiceAsFast; });
  }
  if (asked.scale.compute == 1) {
    list.Add(Remedy::kCompute, {}, [](WhatIfs& job) { job.scale.compute = kTwiceAsFast; });
  }
  return list.candidates();
}

}  // namespace commreplay
