#include <cerrno>
#include <cstring>
#include <random>
#include <utility>

#include "replay/clock.h"
#include "replay/host.h"
#include "replay/socket/protocol.h"
#include "replay/socket/rendezvous.h"
#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using rendezvous::Application;
using rendezvous::Welcome;

uint64_t RandomToken() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>()(random);
}

bool HasRank0Already(const JobIdentity& job, uint16_t port) {
  Endpoint loopback{};
  loopback.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  Connection connection(ConnectTo(WithPort(loopback, port)));
  if (!connection.has_ended()) AwaitAny({{connection.socket(), POLLIN}}, NowNs() + kSecondNs);
  const auto other = ContentsAs<JobIdentity>(connection.Take(), rendezvous::kGreeting);
  return other && rendezvous::AreOneJob(job, *other);
}

int ListenOnFirstFree(const SocketStart& start) {
  std::vector<std::string> tried;
  for (const uint16_t port : start.ports) {
    if (const int listener = ListenOn(port); listener >= 0) return listener;
    tried.push_back(fmt::format("{} ({})", port, std::strerror(errno)));
    if (!HasRank0Already(start.job, port)) continue;
    throw Error(
        "another process is rank 0 of this job, at port {} of {}; give each process a RANK of its "
        "own, and each job its own MASTER_PORT or COMMREPLAY_JOB_ID",
        port, HostName());
  }
  throw Error("rank 0 on {} can listen on none of the ports {}; set MASTER_PORT to a free one",
              HostName(), Join(tried, ", "));
}

}  // namespace

Reception::Reception(const SocketStart& start, double timeout_seconds)
    : job_(start.job),
      timeout_seconds_(timeout_seconds),
      deadline_ns_(NowNs() + static_cast<int64_t>(timeout_seconds * kSecondNs)),
      token_(RandomToken()),
      most_held_(RaiseDescriptorLimit() / 4),
      doorway_(ListenOnFirstFree(start), Letter{rendezvous::kGreeting, Pack(start.job)}) {}

std::vector<Endpoint> Reception::AwaitAllRanks(uint16_t own_mesh_port) {
  while (std::ssize(seats_) + 1 < job_.ranks) {
    if (NowNs() >= deadline_ns_) GiveUp();
    AwaitAny({{doorway_.descriptor(), POLLIN}, {departures_.descriptor(), POLLIN}}, deadline_ns_);
    // A rank that has its seat says no more, so this is its end. It may be started again.
    for (const int socket : departures_.Ready()) Vacate(held_.at(socket).rank);
    for (Doorway::Visitor& visitor : doorway_.TakeVisitors()) Receive(std::move(visitor));
  }
  std::vector<Endpoint> meshes(job_.ranks);
  meshes[0].v4 = {.sin_family = AF_INET,
                  .sin_port = htons(own_mesh_port),
                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
  for (const auto& [rank, seat] : seats_) meshes[rank] = seat.mesh;
  return meshes;
}

void Reception::Receive(Doorway::Visitor visitor) {
  const auto applied = ContentsAs<Application>(visitor.first, rendezvous::kApplication);
  if (!applied || !rendezvous::AreOneJob(applied->job, job_)) return;
  if (applied->rank < 1 || applied->rank >= job_.ranks) return;
  Connection& connection = *visitor.connection;
  if (const auto taken = seats_.find(applied->rank); taken != seats_.end()) {
    const Seat& seat = taken->second;
    if (seat.attempt >= applied->job.attempt) {
      connection.Send(rendezvous::kRefusal,
                      fmt::format("the process at {} is that rank already; give each a RANK of its "
                                  "own, and each job its own MASTER_PORT or COMMREPLAY_JOB_ID",
                                  Describe(seat.mesh)));
      return;
    }
    if (seat.socket >= 0) {
      held_.at(seat.socket)
          .connection->Send(rendezvous::kGivenUp, "a later attempt has taken this process's rank");
    }
    Vacate(applied->rank);
  }
  const Welcome welcome{token_, deadline_ns_ - NowNs(), held_.size() < most_held_};
  const Seat seat{WithPort(RemoteEndpoint(connection.socket()), applied->mesh_port),
                  applied->job.attempt, welcome.is_held ? connection.socket() : -1};
  if (!connection.Send(rendezvous::kWelcome, Pack(welcome))) return;
  seats_[applied->rank] = seat;
  if (!welcome.is_held) return;
  departures_.Add(seat.socket);
  held_[seat.socket] = {applied->rank, std::move(visitor.connection)};
}

void Reception::Vacate(int32_t rank) {
  held_.erase(seats_.at(rank).socket);
  seats_.erase(rank);
}

void Reception::GiveUp() {
  std::vector<int32_t> missing;
  for (int32_t rank = 1; rank < job_.ranks; ++rank) {
    if (!seats_.contains(rank)) missing.push_back(rank);
  }
  const std::string reason = fmt::format(
      "{} of {} never came, or ended, in the {} s that rank 0 waited (--timeout); check that every "
      "rank is started, and can reach port {} of {}",
      FormatRanks(missing), job_.ranks, timeout_seconds_, doorway_.port(), HostName());
  for (const auto& [socket, held] : held_) held.connection->Send(rendezvous::kGivenUp, reason);
  throw Finding("{}", reason);
}

}  // namespace commreplay
