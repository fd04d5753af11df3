#include "sim/corrections.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace commreplay {
namespace {

double Doublings(double from, double to) { return std::abs(std::log2(to / from)); }

// Whether a hop carries one member's share at a time, and not the whole buffer.
bool SendsShares(const RunKind& kind) {
  if (kind.algorithm == Algorithm::kDirect) return kind.op != Op::kSend;
  return kind.algorithm == Algorithm::kPat ||
         (kind.algorithm == Algorithm::kRing && !HasRoot(kind.op));
}

}  // namespace

RunKind RunKindOf(Op op, int32_t ranks, int32_t most_in_a_domain, Choice choice) {
  return {op == Op::kPermute || op == Op::kRecv ? Op::kSend : op,
          most_in_a_domain < ranks ? most_in_a_domain : 0, choice.algorithm, choice.protocol};
}

double LikeBytes(const RunKind& kind, int32_t ranks, double bytes, int32_t other_ranks) {
  return SendsShares(kind) ? bytes * other_ranks / ranks : bytes;
}

double LogFactorAt(const CorrectionCurve& curve, double bytes) {
  const auto above = curve.lower_bound(bytes);
  if (above == curve.begin() || above == curve.end()) {
    const auto [end_bytes, factor] = above == curve.end() ? *curve.rbegin() : *above;
    return std::log(factor) * std::clamp(2 - Doublings(end_bytes, bytes), 0.0, 1.0);
  }
  const auto below = std::prev(above);
  return std::lerp(std::log(below->second), std::log(above->second),
                   Doublings(below->first, bytes) / Doublings(below->first, above->first));
}

double AgreedPart(double a, double b) { return std::clamp(0.0, std::min(a, b), std::max(a, b)); }

double CorrectionFactor(const Corrections& corrections, const RunKind& kind, int32_t ranks,
                        double bytes) {
  const auto found = corrections.curves.find(kind);
  if (found == corrections.curves.end()) return 1;
  const CorrectionCurves& curves = found->second;
  const auto at = [&](const auto& run) {
    return LogFactorAt(run->second, LikeBytes(kind, ranks, bytes, run->first));
  };
  const auto beyond = [&](const auto& nearest) {
    const double agreed = curves.size() > 1 ? AgreedPart(at(nearest), at(std::next(nearest))) : 0;
    return std::exp(
        std::lerp(at(nearest), agreed, std::min(1.0, Doublings(nearest->first, ranks))));
  };

  const auto above = curves.lower_bound(ranks);
  if (above == curves.begin()) return beyond(above);
  if (above == curves.end()) return beyond(curves.rbegin());
  const auto below = std::prev(above);
  return std::exp(
      std::lerp(at(below), at(above),
                Doublings(below->first, ranks) / Doublings(below->first, above->first)));
}

}  // namespace commreplay
