#pragma once

#include <cstdint>

#include "replay/socket/variables.h"

// The letters of the rendezvous.
namespace commreplay::rendezvous {

// Unlikely numbers, which tell these letters from garbage. They change with the layouts below.
enum Tag : int64_t {
  kGreeting = 0x636F'6D6D'7270'0100,  // A JobIdentity.
  kApplication,
  kWelcome,
  kRefusal,  // These two hold the reason.
  kGivenUp,
};

struct Application {
  JobIdentity job;
  int32_t rank = 0;
  uint16_t mesh_port = 0;
};

struct Welcome {
  uint64_t token = 0;
  int64_t time_left_ns = 0;
  bool is_held = false;  // If not, rank 0 is short of descriptors and closes the connection.
};

inline bool HaveOneName(const JobIdentity& a, const JobIdentity& b) {
  return a.name_hash == b.name_hash && a.ranks == b.ranks;
}

inline bool IsEarlierAttempt(const JobIdentity& a, const JobIdentity& b) {
  return HaveOneName(a, b) && a.agent == b.agent && a.attempt < b.attempt;
}

inline bool AreOneJob(const JobIdentity& a, const JobIdentity& b) {
  return HaveOneName(a, b) && !IsEarlierAttempt(a, b) && !IsEarlierAttempt(b, a);
}

}  // namespace commreplay::rendezvous
