#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "replay/job.h"
#include "trace/base/descriptor.h"

namespace commreplay {

enum class Trouble : uint8_t { kNone, kStalled, kSignalled, kFailed, kDied };

struct Datagram {
  enum Kind : uint8_t {
    kStatusRequest,  // From rank 0: send your status.
    kStatus,
    kCarryOn,  // From rank 0: some rank made progress `idle_ns` ago.
    kStop,     // From rank 0: stop your traffic, and wait to be ended.
    kExit,     // From rank 0: it has reported, and no launcher will end you.
  };
  Kind kind = kStatus;
  Trouble trouble = Trouble::kNone;
  int32_t rank = 0;
  int64_t idle_ns = 0;
  uint64_t job_token = 0;
  Maybe<int32_t> call;                  // The one that the rank is in.
  std::array<char, 320> whereabouts{};  // These two end in a zero.
  std::array<char, 800> detail{};
};

// Carries the watchdogs' messages between rank 0 and the others, over UDP. The Job cannot: the
// rank's main thread may be stuck inside it, and making MPI safe for threads would slow every timed
// call. Nothing is sent while all is well.
class SideChannel {
 public:
  union Address {
    sockaddr_in6 v6;
    sockaddr_in v4;
    sockaddr any;
  };
  struct Envelope {
    Address to{};
    Datagram datagram;
  };

  // Listens on the loopback interface if the job has one host. Otherwise on `interface`, or the
  // first other one that is up.
  SideChannel(const Place& place, const std::string& interface);

  // Called on all ranks, to learn each other's addresses.
  void Introduce(Job& job);

  // A datagram may be lost; whoever needs an answer asks again.
  void Send(int32_t rank, const Datagram& datagram) const;
  // The same in two parts, for a process that has no channel to take the second. Post then waits so
  // long, or returns false as soon as it learns that the receiver is gone.
  [[nodiscard]] Envelope Seal(int32_t rank, Datagram datagram) const;
  static bool Post(const Envelope& envelope, int64_t wait_ns);

  // Skips whatever did not come from this job.
  [[nodiscard]] std::optional<Datagram> Receive(int64_t wait_ns) const;

 private:
  static Address ChooseAddress(bool is_one_host, const std::string& interface);

  Place place_;
  Address own_;
  Descriptor socket_;
  uint64_t job_token_ = 0;
  std::vector<Address> addresses_;  // By rank; away from rank 0, only its.
};

}  // namespace commreplay
