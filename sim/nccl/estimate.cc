#include "sim/nccl/estimate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

// The figures are those of NCCL's graph/tuning.cc, in microseconds and GB/s.
namespace commreplay {
namespace {

using ByProtocol = std::array<double, 3>;  // LL, LL128, Simple.
using ByDomains = std::array<double, 3>;   // One, two, more.

// What is left of a tree's rate, by protocol, for each power of two from 64 bytes.
constexpr std::array<std::array<double, 24>, 3> kTreeShares = {{
    {1, 1, 1, 1, .9, .8, .7, .7, .7, .7, .6, .5, .4, .4, .5, .6, .7, .8, .9, 1, 1, 1, 1, 1},
    {1, 1, 1, 1, 1, .9, .8, .8, .8, .7, .6, .6, .6, .6, .6, .6, .8, .9, .9, .9, .9, 1, 1, 1},
    {.9, .9, .9, .9, .9, .9, .9, .8, .7, .6, .6, .5,
     .5, .5, .5, .6, .7, .8, .7, .7, .8, .9, .9, .9},
}};

// The most for one route, and for LL in all.
struct Caps {
  ByDomains ll;
  ByDomains ring_ll128;
  ByDomains tree_ll128;
  ByDomains tree;
  ByDomains nvls_tree;
};

Caps BlackwellCaps(NcclRelease release) {
  Caps caps{{282, 90, 70}, {40, 40, 40}, {55.6, 31.67, 20}, {70, 42.8, 24}, {0, 96, 80}};
  if (release < NcclRelease{30, 0}) caps.nvls_tree[2] = 43.8;
  if (release < NcclRelease{29, 7}) caps.ring_ll128 = {34.5, 34.6, 34.5};
  if (release < NcclRelease{29, 0}) caps.ring_ll128 = {73.4, 34.6, 73.4};
  if (release < NcclRelease{28, 7}) caps.ring_ll128 = {73.4, 73.4, 73.4};
  if (release < NcclRelease{28, 0}) {
    caps.tree_ll128 = {73.4, 73.4, 58};
    caps.tree = {77.4, 82.8, 72};
  }
  return caps;
}

Caps CapsOf(GpuGeneration gpu, NcclRelease release) {
  constexpr ByDomains kAmpereLl = {87.7, 22.5, 19};
  constexpr ByDomains kOlderLl128 = {20, 20, 20};
  if (gpu == GpuGeneration::kVolta)
    return {{39, 39, 20.4}, kOlderLl128, kOlderLl128, {26.5, 18.5, 10}};
  if (gpu == GpuGeneration::kAmpere) return {kAmpereLl, kOlderLl128, kOlderLl128, {24, 23.6, 17.8}};
  if (gpu == GpuGeneration::kBlackwell) return BlackwellCaps(release);
  return {release.minor >= 21 ? ByDomains{141, 45, 35} : kAmpereLl,
          {36.7, 36.7, 36.7},
          {36.7, 36.7, 29},
          {38.7, 41.4, 36},
          {0, 57.7, 45.5}};
}

struct Line {
  double latency_us = 0;
  double gb_per_s = 0;
};

class Estimator {
 public:
  Estimator(const NcclCommunicator& communicator, Op op, double bytes, Protocol protocol)
      : of_(communicator),
        minor_(communicator.release.minor),
        op_(op),
        bytes_(bytes),
        protocol_(protocol),
        ranks_(communicator.layout.ranks),
        domains_(communicator.layout.domains),
        spans_(domains_ > 1),
        levels_(std::bit_width(static_cast<uint32_t>(domains_)) - 1),
        caps_(CapsOf(communicator.gpu, communicator.release)) {}

  [[nodiscard]] Line Ring() const {
    double bus = of_.ring.routes * of_.ring.intra_gb_per_s;
    if (protocol_ == Protocol::kLl) {
      const double older_share =
          spans_ || op_ == Op::kAllReduce || op_ == Op::kReduce ? 0.25 : 1.0 / 3;
      bus = std::min(LlCap(), bus * (minor_ >= 21 ? 0.5 : older_share));
    } else if (protocol_ == Protocol::kLl128) {
      const double share = minor_ < 23 && ranks_ < 2 * domains_ ? 0.7 : 0.92;
      bus = std::min(bus * share, of_.ring.routes * Of(caps_.ring_ll128));
    }
    return {RingLatencyUs(), bus * ranks_ / RingHops()};
  }

  [[nodiscard]] Line Tree() const {
    const NcclGraph& graph = of_.tree;
    double each = std::min(0.92 * (domains_ <= 2 ? graph.intra_gb_per_s : graph.inter_gb_per_s),
                           Of(caps_.tree));
    if (protocol_ == Protocol::kLl) each = std::min(each / 3.8, LlCap() / graph.routes);
    if (protocol_ == Protocol::kLl128) {
      each = std::min(each * (spans_ ? 120.0 / 128 : 7.0 / 9), Of(caps_.tree_ll128));
    }
    // One GPU has all of a route's network traffic, as the search prefers from Hopper on.
    const bool has_one_gateway =
        of_.layout.most_in_a_domain == 1 || (spans_ && of_.gpu >= GpuGeneration::kHopper);
    if (has_one_gateway) each *= 0.85;

    const ByProtocol local_us =
        of_.is_pcie ? ByProtocol{1, 1.9, TreeSimpleUs(4)} : ByProtocol{0.6, 1.25, TreeSimpleUs(4)};
    const int32_t local_hops = ranks_ / domains_ - 1;
    return {For({6.8, 14, minor_ >= 23 ? 8.4 : 0}) +
                2 * (local_hops * For(local_us) + levels_ * TreeNetworkUs()),
            graph.routes * each / 2 * TreeShare(/*sizes=*/23)};
  }

  // Within a domain, or as a tree of them.
  [[nodiscard]] Line Nvls() const {
    const NcclGraph& graph = of_.nvls;
    const bool is_all_reduce = op_ == Op::kAllReduce;
    const double start_us = minor_ >= 21 ? 25 : 23;
    if (minor_ < 19) {
      const double share = spans_ ? 0.7 * domains_ / (2 * (domains_ - 1)) : 5.0 / 6;
      return {start_us + 2 * (domains_ - 1) * 19,
              graph.routes * (domains_ <= 2 ? graph.intra_gb_per_s : graph.inter_gb_per_s) * share};
    }
    const double latency_us =
        start_us + 2 * levels_ * (of_.release >= NcclRelease{28, 9} ? 20.9 : 14);
    if (minor_ < 28) {
      const double each =
          std::min(graph.intra_gb_per_s, graph.inter_gb_per_s / (domains_ > 2 ? 2 : 1));
      return {latency_us, graph.routes * each * (is_all_reduce ? 5.0 / 6 : 1)};
    }
    const bool is_blackwell = of_.gpu == GpuGeneration::kBlackwell;
    double each = graph.intra_gb_per_s * (is_blackwell ? 0.74 : 0.85) * (graph.routes - 1) /
                  graph.routes * (is_all_reduce ? 2 : 1 - 1.0 / ranks_);
    each = std::min(each, graph.inter_gb_per_s * (domains_ == 2 ? 2 : 1));
    if (spans_) each = std::min(each, Of(caps_.nvls_tree));
    if (spans_ && is_blackwell && of_.cpu != CpuVendor::kArm && minor_ >= 29) {
      each *= TreeShare(/*sizes=*/24);
    }
    return {latency_us, graph.routes * each * (is_all_reduce ? ranks_ / RingHops() : 1)};
  }

  [[nodiscard]] Line Pat() const {
    return {8 + levels_ * 14 / 3.5 + 2.8 * ranks_,
            of_.ring.routes * of_.ring.inter_gb_per_s * (minor_ >= 24 ? 0.75 : 0.85)};
  }

 private:
  [[nodiscard]] size_t ProtocolIndex() const {
    return static_cast<size_t>(protocol_) - static_cast<size_t>(Protocol::kLl);
  }
  [[nodiscard]] double For(const ByProtocol& values) const { return values.at(ProtocolIndex()); }
  [[nodiscard]] double Of(const ByDomains& values) const {
    return values.at(std::min(domains_, 3) - 1);
  }

  // Across domains it goes by the CPU, whose threads pass LL's lines on.
  [[nodiscard]] double LlCap() const {
    if (!spans_) return Of(caps_.ll);
    return Of(of_.cpu == CpuVendor::kAmd ? ByDomains{0, 22.5, 19} : ByDomains{0, 39, 20.4});
  }

  [[nodiscard]] double TreeSimpleUs(double usual_us) const {
    return minor_ >= 19 && minor_ < 23 ? 28 : usual_us;
  }
  [[nodiscard]] double TreeNetworkUs() const { return For({5, 8.5, TreeSimpleUs(14)}); }

  [[nodiscard]] double TreeShare(int sizes) const {
    const int power = static_cast<int>(std::bit_width(static_cast<uint64_t>(bytes_) >> 6)) - 1;
    return power >= 0 && power < sizes ? kTreeShares.at(ProtocolIndex()).at(power) : 1;
  }

  [[nodiscard]] double RingHops() const {
    if (HasRoot(op_)) return ranks_;
    return (op_ == Op::kAllReduce ? 2.0 : 1.0) * (ranks_ - 1);
  }

  [[nodiscard]] double RingLatencyUs() const {
    const double base_us = For({6.6, 14, 8.4});
    double local_us = For(of_.is_pcie ? ByProtocol{1, 2.5, 5.7} : ByProtocol{0.6, 1.9, 3.4});
    if (!spans_) return base_us + (HasRoot(op_) ? 1 : RingHops()) * local_us;
    const double network_us =
        ranks_ == domains_ && minor_ >= 23 ? TreeNetworkUs() : For({2.7, 4, 14});
    if (HasRoot(op_)) return base_us + For({2.7, 4, 14});

    // Every round has to post to the network, wherever its own hop goes.
    local_us = std::max(local_us, (of_.cpu == CpuVendor::kAmd ? 2 : 1) * For({1, 1, 3}));
    double network_hops = domains_ - 1;
    if (op_ == Op::kAllReduce) network_hops = 2 * (minor_ >= 23 ? network_hops : domains_);
    const double latency_us =
        base_us + (RingHops() - network_hops) * local_us + network_hops * network_us;
    const bool is_on_plateau = protocol_ == Protocol::kSimple && op_ == Op::kAllReduce &&
                               bytes_ >= 64.0 * of_.channels * ranks_;
    if (!is_on_plateau) return latency_us;
    return latency_us * (of_.gpu == GpuGeneration::kVolta ? 1.9 : 1.4);
  }

  const NcclCommunicator& of_;
  int32_t minor_;
  Op op_;
  double bytes_;
  Protocol protocol_;
  int32_t ranks_;
  int32_t domains_;
  bool spans_;
  double levels_;  // Of a tree of domains, as NCCL counts them.
  Caps caps_;
};

}  // namespace

double NcclEstimateUs(const NcclCommunicator& communicator, Op op, double bytes, Choice choice) {
  const Estimator estimator(communicator, op, bytes, choice.protocol);
  const Line line = [&] {
    if (choice.algorithm == Algorithm::kRing) return estimator.Ring();
    if (choice.algorithm == Algorithm::kTree) return estimator.Tree();
    return choice.algorithm == Algorithm::kPat ? estimator.Pat() : estimator.Nvls();
  }();
  return line.latency_us + bytes / (1e3 * line.gb_per_s);
}

}  // namespace commreplay
