#pragma once

#include <compare>
#include <cstdint>
#include <map>

#include "trace/choice.h"
#include "trace/op.h"

// What a calibrated model still missed of the measured times. A fabric's eager limit or a library's
// chunk sizes bend a sweep in ways that no parameter follows, so they are kept as factors on it.
namespace commreplay {

// Runs of one kind differ only in their number of ranks.
struct RunKind {
  Op op = Op::kAllReduce;
  int32_t ranks_per_domain = 0;  // 0 for runs within one domain.
  Algorithm algorithm = Algorithm::kUnknown;
  Protocol protocol = Protocol::kUnknown;

  friend auto operator<=>(const RunKind&, const RunKind&) = default;
};

inline constexpr double kMostCorrection = 1000;  // Either way.

using CorrectionCurve = std::map<double, double>;  // Measured over modelled, by nccl-tests' size.
using CorrectionCurves = std::map<int32_t, CorrectionCurve>;  // By ranks.

struct Corrections {
  std::map<RunKind, CorrectionCurves> curves;  // None is empty.
};

// The kind of a call among `ranks`, of which a domain holds at most `most_in_a_domain`.
RunKind RunKindOf(Op op, int32_t ranks, int32_t most_in_a_domain, Choice choice);

// The size at which `other_ranks` put messages of the same length on each hop.
double LikeBytes(const RunKind& kind, int32_t ranks, double bytes, int32_t other_ranks);

// The logarithm of a curve's factor. It fades to 0 from twice to four times beyond either end.
double LogFactorAt(const CorrectionCurve& curve, double bytes);

// The one of two that is nearer to 0, or 0 if their signs differ.
double AgreedPart(double a, double b);

// Between two runs the factor is interpolated. Beyond them it fades, within a doubling of the
// ranks, to what the nearest two agree on: one run's bump says nothing of another scale.
double CorrectionFactor(const Corrections& corrections, const RunKind& kind, int32_t ranks,
                        double bytes);

}  // namespace commreplay
