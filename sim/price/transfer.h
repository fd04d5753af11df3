#pragma once

#include <cmath>

#include "sim/cost.h"

// The parts that the prices of collectives and exchanges have in common. Rates are in bytes a
// microsecond.
namespace commreplay {

inline constexpr double kBytesPerUsAtGbPerS = 1e3;

inline double CopyUs(const System& system, double bytes) {
  return bytes / (system.kernel.copy_ratio * system.link.gb_per_s * kBytesPerUsAtGbPerS);
}

// One NIC's payload.
double NicRate(const System& system);

// To pass one rank's bytes to its NICs: over its GPU's PCIe link, and with sockets through the CPU.
double FeedUs(const System& system, double bytes);

// What one thread block moves.
double ChannelRate(const System& system, Protocol protocol);

// The share of a GPU link's rate that a protocol reaches.
double LinkShare(const System& system, Protocol protocol);

// The factor on latencies inside a GPU: a larger message has more threads to start and to wait for.
inline double Widening(const System& system, double bytes) {
  constexpr double kHalfWayBytes = 16 << 10;
  return 1 + system.kernel.widening_share * bytes / (bytes + kHalfWayBytes);
}

// Bandwidth nears its peak slowly, because the library's chunks grow with the message.
inline double Ramped(double time_us, double ramp_us) {
  return time_us + std::sqrt(ramp_us * time_us);
}

// Two waits that run side by side and partly hide each other.
inline double Overlapped(double a_us, double b_us) { return std::sqrt(a_us * a_us + b_us * b_us); }

// The time to move an operation's bytes: the slowest of the stages that work side by side.
struct Transfer {
  double time_us = 0;
  Limit limit = Limit::kLatency;
  PerLinkKind busy_us{};

  void AtLeast(double stage_us, Limit stage) {
    if (stage_us <= time_us) return;
    time_us = stage_us;
    limit = stage;
  }
};

// The bytes that an algorithm moves, in the units of its footprint, and how well it uses the links.
struct Flow {
  double link_bytes = 0;
  double network_bytes = 0;
  double copy_bytes = 0;  // That a member copies to itself.
  double link_share = 1;
  double nic_share = 1;
  double link_ramp_us = 0;
  double network_ramp_us = 0;
};

// Over the links of a footprint.
Transfer TransferOf(const System& system, const Footprint& footprint, const Flow& flow);

// Names latency as the limit if the transfer is under half the time.
Cost CostOf(double time_us, Choice choice, const Transfer& transfer);

}  // namespace commreplay
