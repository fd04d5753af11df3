#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "replay/socket/connection.h"
#include "replay/socket/endpoint.h"

namespace commreplay {

// Another rank's NowNs(), as seen from this one.
struct PeerClock {
  int64_t ahead_ns = 0;  // Wrong by at most half the round trip.
  int64_t round_trip_ns = 0;
};

// Letters between any two ranks. A rank connects to another when it first writes to it, and each
// connection carries one direction. Letters of one sender and tag keep their order; tags are not
// negative. A rank that is needed and gone is a Finding.
class Mesh {
 public:
  static constexpr int64_t kNoDeadline = std::numeric_limits<int64_t>::max();

  explicit Mesh(int32_t rank);

  [[nodiscard]] uint16_t port() const { return doorway_.port(); }
  // Can be read when Collect() has something to do.
  [[nodiscard]] int descriptor() const { return poller_.descriptor(); }

  // Only connections that give the token are heard. It comes before anything is received, and the
  // ranks' endpoints before anything is sent.
  void set_token(uint64_t token) { token_ = token; }
  void set_endpoints(std::vector<Endpoint> endpoints) { endpoints_ = std::move(endpoints); }
  // A wait that lasts past it, by NowNs(), is a Finding.
  void set_deadline_ns(int64_t deadline_ns) { deadline_ns_ = deadline_ns; }
  // Whether a wait spins for a while before it sleeps.
  void set_spins(bool spins) { spins_ = spins; }

  void Send(int32_t peer, int64_t tag, std::string_view bytes);
  std::string Receive(int32_t peer, int64_t tag);
  // Of what has been collected.
  std::optional<std::string> TryReceive(int32_t peer, int64_t tag);

  // Takes in what has come.
  void Collect();
  // How many have been collected.
  [[nodiscard]] uint64_t letters() const { return letters_; }
  // Collects, but first waits for something to come, from `awaited` or another.
  void Await(int32_t awaited);

  // Measured anew if it may have drifted. The peer must be waiting in its mesh.
  PeerClock ClockOf(int32_t peer);

  // The socket on which a peer's letters come. It stays open as long as the mesh.
  [[nodiscard]] int SocketFrom(int32_t peer) const { return incoming_.at(peer)->socket(); }

 private:
  struct Measured {
    PeerClock clock;
    int64_t at_ns = 0;
    int64_t checked_ns = 0;
  };

  [[noreturn]] void Fail(std::string reason);
  void Admit();
  Connection& ConnectionTo(int32_t peer);
  void RequireInTime(int32_t awaited) const;

  int32_t rank_;
  uint64_t token_ = 0;
  std::vector<Endpoint> endpoints_;
  int64_t deadline_ns_ = kNoDeadline;
  bool spins_ = false;
  int64_t last_active_ns_ = 0;
  uint64_t letters_ = 0;
  std::string failure_;
  Doorway doorway_;
  Poller poller_;
  std::map<int32_t, std::unique_ptr<Connection>> incoming_;  // These three are by peer.
  std::map<int32_t, Connection> outgoing_;
  std::map<int32_t, Measured> clocks_;
  std::map<int, int32_t> peer_of_socket_;
  std::map<std::pair<int32_t, int64_t>, std::deque<std::string>> inbox_;  // By peer and tag.
};

}  // namespace commreplay
