#include "sim/nccl/choose.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>

#include "sim/nccl/estimate.h"
#include "trace/base/error.h"

// The rules are those of NCCL's enqueue.cc.
namespace commreplay {
namespace {

// In NCCL's order, in which the first wins a tie.
constexpr auto kPairs = std::to_array<Choice>({
    {Algorithm::kTree, Protocol::kLl},
    {Algorithm::kTree, Protocol::kLl128},
    {Algorithm::kTree, Protocol::kSimple},
    {Algorithm::kRing, Protocol::kLl},
    {Algorithm::kRing, Protocol::kLl128},
    {Algorithm::kRing, Protocol::kSimple},
    {Algorithm::kNvls, Protocol::kSimple},
    {Algorithm::kNvlsTree, Protocol::kSimple},
    {Algorithm::kPat, Protocol::kSimple},
});

bool IsNvls(Algorithm algorithm) {
  return algorithm == Algorithm::kNvls || algorithm == Algorithm::kNvlsTree;
}

bool IsFloat8(Dtype dtype) { return dtype == Dtype::kFloat8E4m3 || dtype == Dtype::kFloat8E5m2; }

// What was not recorded is taken for a sum of floats.
bool SwitchesCanDo(const CollectiveRequest& request) {
  const auto& [op, bytes, dtype, reduction] = request;
  if (!Reduces(op)) return true;
  if (dtype != Dtype::kUnknown && ElementBytes(dtype) == 1) return false;
  if (reduction == Reduction::kUnknown || reduction == Reduction::kSum) return true;
  return (reduction == Reduction::kMax || reduction == Reduction::kMin) &&
         dtype != Dtype::kFloat32 && dtype != Dtype::kFloat64;
}

bool HasAlgorithm(const NcclCommunicator& communicator, const CollectiveRequest& request,
                  Algorithm algorithm) {
  const GroupLayout& layout = communicator.layout;
  const bool is_all_reduce = request.op == Op::kAllReduce;
  const bool has_shares = request.op == Op::kAllGather || request.op == Op::kReduceScatter;
  if (IsNvls(algorithm) && (communicator.nvls.routes == 0 || !SwitchesCanDo(request))) return false;
  switch (algorithm) {
    case Algorithm::kRing:
      return true;
    case Algorithm::kTree:
      return is_all_reduce;
    case Algorithm::kNvls:
      return !layout.spans() && (is_all_reduce || (has_shares && communicator.release.minor >= 19 &&
                                                   layout.ranks == communicator.nvls.routes));
    case Algorithm::kNvlsTree:
      return layout.spans() && is_all_reduce;
    case Algorithm::kPat:
      return has_shares && layout.ranks == layout.domains && communicator.release.minor >= 23 &&
             !(request.op == Op::kReduceScatter && request.reduction == Reduction::kAverage);
    default:
      return false;
  }
}

bool HasProtocol(const NcclCommunicator& communicator, Op op, Protocol protocol) {
  if (communicator.allowed.SetsProtocols(op)) return communicator.allowed.Allows(op, protocol);
  if (protocol == Protocol::kLl) return communicator.has_ll;
  return protocol == Protocol::kSimple || communicator.has_ll128;
}

// Calls visit with each pair that is left to NCCL.
void ForEachCandidate(const NcclCommunicator& communicator, const CollectiveRequest& request,
                      const auto& visit) {
  const auto visit_those = [&](const auto& is_wanted) {
    bool has_any = false;
    for (const Choice pair : kPairs) {
      if (!is_wanted(pair.algorithm) || !HasProtocol(communicator, request.op, pair.protocol) ||
          !HasAlgorithm(communicator, request, pair.algorithm)) {
        continue;
      }
      visit(pair);
      has_any = true;
    }
    return has_any;
  };
  if (visit_those([&](Algorithm one) { return communicator.allowed.Allows(request.op, one); })) {
    return;
  }
  const bool falls_back_on_rings = communicator.release.minor < 24;
  if (falls_back_on_rings && visit_those([](Algorithm one) { return one == Algorithm::kRing; })) {
    return;
  }
  throw Error(
      "NCCL_ALGO and NCCL_PROTO leave no way to run {} on {} ranks, so NCCL {} would fail. Set "
      "them for one op, as in NCCL_ALGO=\"allreduce:tree\"",
      Name(request.op), communicator.layout.ranks, Name(communicator.release));
}

}  // namespace

bool CanRun(const NcclCommunicator& communicator, const CollectiveRequest& request, Choice choice) {
  choice.channels = 0;
  return std::ranges::count(kPairs, choice) > 0 &&
         HasAlgorithm(communicator, request, choice.algorithm);
}

std::vector<Choice> CandidatesFor(const NcclCommunicator& communicator,
                                  const CollectiveRequest& request) {
  std::vector<Choice> candidates;
  ForEachCandidate(communicator, request, [&](Choice pair) {
    candidates.push_back(WithChannels(communicator, request.bytes, pair));
  });
  return candidates;
}

Choice ChooseAsNccl(const NcclCommunicator& communicator, const CollectiveRequest& request,
                    Algorithm known) {
  // A long ring rounds its sums too often for eight bits, so anything else comes first.
  constexpr double kLossyRing = 1024;
  const bool ring_is_lossy =
      IsFloat8(request.dtype) && Reduces(request.op) && communicator.layout.ranks > 8;
  Choice best;
  std::optional<std::pair<bool, double>> least;
  ForEachCandidate(communicator, request, [&](Choice pair) {
    double time_us = NcclEstimateUs(communicator, request.op, request.bytes, pair);
    if (ring_is_lossy && pair.algorithm == Algorithm::kRing) time_us *= kLossyRing;
    const std::pair standing(pair.algorithm != known, time_us);
    if (least && standing >= *least) return;
    least = standing;
    best = pair;
  });
  return WithChannels(communicator, request.bytes, best);
}

Choice WithChannels(const NcclCommunicator& communicator, double bytes, Choice choice) {
  // A channel's threads times the least that each is to have.
  double least_bytes = choice.protocol == Protocol::kLl128 ? 640 * 8 : 512 * 64;
  if (choice.protocol == Protocol::kLl) {
    least_bytes =
        512.0 * 8 * (choice.algorithm == Algorithm::kRing ? communicator.layout.ranks : 1);
  }
  choice.channels = static_cast<uint8_t>(
      IsNvls(choice.algorithm) ? communicator.nvls_channels
                               : std::clamp<double>(bytes / least_bytes, 1, communicator.channels));
  return choice;
}

Choice ChooseForSend(const NcclCommunicator& communicator, double bytes) {
  constexpr double kMostLlBytes = 16 << 10;  // On a channel.
  const bool spans = communicator.layout.spans();
  const double chunk_bytes = spans || communicator.is_pcie ? 128 << 10 : 512 << 10;
  const double least_bytes = chunk_bytes / (spans ? 2 : 8);
  const double most_bytes = chunk_bytes * (spans ? 1 : 32);

  // A peer starts with its share of the channels, and gets more as its message grows.
  int32_t channels = communicator.peer_channels;
  while (channels > 1 && channels * communicator.layout.ranks > communicator.p2p_channels) {
    channels /= 2;
  }
  channels = static_cast<int32_t>(std::clamp<double>(std::ceil(bytes / least_bytes), 1, channels));
  while (bytes > channels * most_bytes && 2 * channels <= communicator.peer_channels) channels *= 2;
  return {Algorithm::kDirect, bytes <= channels * kMostLlBytes ? Protocol::kLl : Protocol::kSimple,
          static_cast<uint8_t>(channels)};
}

}  // namespace commreplay
