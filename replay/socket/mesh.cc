#include "replay/socket/mesh.h"

#include <sched.h>

#include "replay/clock.h"
#include "replay/wire.h"
#include "trace/base/error.h"

namespace commreplay {
namespace {

enum MeshTag : int64_t { kIntroductionTag = -1, kPingTag = -2, kPongTag = -3 };

struct Introduction {
  uint64_t token = 0;
  int64_t rank = 0;
};

// Waking takes tens of microseconds, so a rank stays awake for so long after a letter.
constexpr int64_t kSpinNs = 2 * kMillisecondNs;

// Clocks drift apart by up to about 50 ns in a millisecond, so by half a microsecond in this time.
constexpr int64_t kClockHoldsNs = 10 * kMillisecondNs;
// In so much time, a reading becomes as uncertain as one whose round trip was a nanosecond longer.
constexpr int64_t kAgePerRoundTripNs = 10'000;
constexpr int kPings = 6;

}  // namespace

Mesh::Mesh(int32_t rank) : rank_(rank), doorway_(ListenOn(0)) {
  poller_.Add(doorway_.descriptor());
}

Connection& Mesh::ConnectionTo(int32_t peer) {
  if (const auto known = outgoing_.find(peer); known != outgoing_.end()) return known->second;
  Connection& made = outgoing_.try_emplace(peer, ConnectTo(endpoints_[peer])).first->second;
  made.Send(kIntroductionTag, Pack(Introduction{token_, rank_}));
  return made;
}

void Mesh::Send(int32_t peer, int64_t tag, std::string_view bytes) {
  if (!failure_.empty()) Fail(failure_);
  Connection& connection = ConnectionTo(peer);
  for (bool is_sent = connection.Send(tag, bytes); !is_sent; is_sent = connection.Flush()) {
    if (connection.has_ended()) {
      Fail(fmt::format("cannot reach rank {} at {}: {}", peer, Describe(endpoints_[peer]),
                       connection.why_ended()));
    }
    RequireInTime(peer);
    AwaitAny({{connection.socket(), POLLOUT}, {descriptor(), POLLIN}}, deadline_ns_);
    Collect();  // The peer may be writing to this rank, and as stuck.
  }
  last_active_ns_ = NowNs();
}

std::string Mesh::Receive(int32_t peer, int64_t tag) {
  while (true) {
    if (std::optional<std::string> bytes = TryReceive(peer, tag)) return std::move(*bytes);
    Await(peer);
  }
}

std::optional<std::string> Mesh::TryReceive(int32_t peer, int64_t tag) {
  if (!failure_.empty()) Fail(failure_);
  if (const auto entry = inbox_.find({peer, tag}); entry != inbox_.end()) {
    std::string bytes = std::move(entry->second.front());
    entry->second.pop_front();
    if (entry->second.empty()) inbox_.erase(entry);
    return bytes;
  }
  const auto from = incoming_.find(peer);
  if (from == incoming_.end() || !from->second->has_ended()) return std::nullopt;
  Fail(fmt::format("lost the connection to rank {}", peer));
}

// For good: what this rank wrote next would be taken for the letter that it still owes.
void Mesh::Fail(std::string reason) {
  failure_ = std::move(reason);
  throw Finding("{}", failure_);
}

void Mesh::Admit() {
  for (Doorway::Visitor& visitor : doorway_.TakeVisitors()) {
    const auto introduction = ContentsAs<Introduction>(visitor.first, kIntroductionTag);
    if (!introduction || introduction->token != token_) continue;
    const auto peer = static_cast<int32_t>(introduction->rank);
    if (incoming_.contains(peer)) continue;
    visitor.connection->Trust();
    poller_.Add(visitor.connection->socket());
    peer_of_socket_[visitor.connection->socket()] = peer;
    incoming_[peer] = std::move(visitor.connection);
  }
}

void Mesh::Collect() {
  std::vector<int32_t> pinged_by;
  for (const int socket : poller_.Ready()) {
    if (socket == doorway_.descriptor()) {
      Admit();
      continue;
    }
    const int32_t peer = peer_of_socket_.at(socket);
    Connection& connection = *incoming_.at(peer);
    if (std::optional<Letter> letter = connection.Take()) {
      last_active_ns_ = NowNs();
      ++letters_;
      if (letter->tag == kPingTag) {
        pinged_by.push_back(peer);
      } else {
        inbox_[{peer, letter->tag}].push_back(std::move(letter->bytes));
      }
    }
    if (connection.has_ended()) poller_.Remove(socket);
  }
  for (const int32_t peer : pinged_by) Send(peer, kPongTag, Pack(NowNs()));
}

void Mesh::Await(int32_t awaited) {
  RequireInTime(awaited);
  if (spins_ && NowNs() - last_active_ns_ < kSpinNs) {
    sched_yield();  // NCCL's own threads may be bound to this core.
  } else {
    AwaitAny({{descriptor(), POLLIN}}, deadline_ns_);
  }
  Collect();
}

void Mesh::RequireInTime(int32_t awaited) const {
  if (NowNs() < deadline_ns_) return;
  throw Finding(
      "rank {} came to rank 0, but did not answer rank {} in time (--timeout); it "
      "is frozen, or a firewall blocks TCP between ranks, as to {}",
      awaited, rank_, Describe(endpoints_[awaited]));
}

// As in NTP: the peer is taken to have read its clock half-way through the quickest round trip.
PeerClock Mesh::ClockOf(int32_t peer) {
  const auto [entry, is_new] = clocks_.try_emplace(peer);
  Measured& best = entry->second;
  if (!is_new && NowNs() - best.checked_ns < kClockHoldsNs) return best.clock;
  for (int ping = 0; ping < kPings; ++ping) {
    const int64_t sent_ns = NowNs();
    Send(peer, kPingTag, {});
    const auto peer_ns = Unpack<int64_t>(Receive(peer, kPongTag));
    const int64_t round_trip_ns = NowNs() - sent_ns;
    const int64_t aged_ns = best.clock.round_trip_ns + (sent_ns - best.at_ns) / kAgePerRoundTripNs;
    if ((is_new && ping == 0) || round_trip_ns < aged_ns) {
      best = {{peer_ns - sent_ns - round_trip_ns / 2, round_trip_ns}, sent_ns};
    }
  }
  best.checked_ns = NowNs();
  return best.clock;
}

}  // namespace commreplay
