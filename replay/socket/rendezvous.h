#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "replay/socket/connection.h"
#include "replay/socket/endpoint.h"
#include "replay/socket/variables.h"

namespace commreplay {

// How ranks find each other without MPI:
//
//   1. Rank 0 listens on the first free one of the job's ports, and greets whoever connects with
//      the job's identity. The others try all these ports, and speak only after their own greeting.
//   2. Each says its rank and the port of its mesh. It is refused, or given the job's token.
//   3. The connection stays open until the mesh works, so that each end sees if the other dies.
//
// Ranks that do not come in time are a Finding, and a process that is turned away gets an Error.

// Rank 0's side. The others take its end for the end of the job, unless their mesh is working.
class Reception {
 public:
  Reception(const SocketStart& start, double timeout_seconds);

  [[nodiscard]] uint64_t token() const { return token_; }
  // Returns where each rank's mesh listens. Those on this host may have a loopback address.
  std::vector<Endpoint> AwaitAllRanks(uint16_t own_mesh_port);

 private:
  struct Seat {
    Endpoint mesh{};
    int32_t attempt = 0;
    int socket = -1;  // In `held_`, if there were descriptors to spare.
  };
  struct Held {
    int32_t rank = 0;
    std::unique_ptr<Connection> connection;
  };

  void Receive(Doorway::Visitor visitor);
  void Vacate(int32_t rank);
  [[noreturn]] void GiveUp();

  JobIdentity job_;
  double timeout_seconds_;
  int64_t deadline_ns_;
  uint64_t token_;
  size_t most_held_;
  Doorway doorway_;
  Poller departures_;
  std::map<int32_t, Seat> seats_;  // By rank, from 1.
  std::map<int, Held> held_;       // By socket.
};

// The other ranks' side.
class Admission {
 public:
  // Returns once rank 0, which may start later, has let this rank in.
  Admission(const SocketStart& start, uint16_t mesh_port, double timeout_seconds);

  [[nodiscard]] uint64_t token() const { return token_; }
  // The address at which this rank reaches rank 0's host.
  [[nodiscard]] const Endpoint& leader() const { return leader_; }

  // Sleeps until `descriptor` can be read, or a little less. A Finding if rank 0 has given up.
  void AwaitStart(int descriptor);

 private:
  bool Apply(Connection& connection, const SocketStart& start, uint16_t mesh_port);

  int64_t deadline_ns_;
  uint64_t token_ = 0;
  Endpoint leader_{};
  bool is_held_ = false;
  std::unique_ptr<Connection> connection_;
};

}  // namespace commreplay
