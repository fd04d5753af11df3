#include <algorithm>
#include <utility>

#include "replay/clock.h"
#include "replay/socket/protocol.h"
#include "replay/socket/rendezvous.h"
#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// Most often rank 0 has the first port, so the others are left in peace for so long.
constexpr int64_t kFirstPortOnlyNs = 500 * kMillisecondNs;
constexpr int64_t kShortestPauseNs = 20 * kMillisecondNs;
// A connection that has had no answer for so long is made again, since the kernel retries ever
// more rarely.
constexpr int64_t kSilenceNs = 10 * kSecondNs;
// For rank 0 to say that it has given up, before this rank does.
constexpr int64_t kGraceNs = 5 * kSecondNs;

// Tries all of rank 0's addresses and ports side by side, so that one that is silent holds up no
// other.
class LeaderSearch {
 public:
  explicit LeaderSearch(const SocketStart& start) : start_(start) {}

  // What stood in the way most recently.
  [[nodiscard]] const std::string& obstacle() const {
    return other_job_.empty() ? problem_ : other_job_;
  }

  // A connection over which this job's rank 0 has greeted, or null at the deadline.
  std::unique_ptr<Connection> Find(int64_t deadline_ns) {
    while (NowNs() < deadline_ns) {
      if (NowNs() >= next_round_ns_) KnockEverywhere();
      std::vector<pollfd> events;
      events.reserve(knocks_.size());
      for (const auto& [where, knock] : knocks_) {
        events.push_back({knock.connection->socket(), POLLIN});
      }
      AwaitAny(std::move(events), std::min(next_round_ns_, deadline_ns));
      for (auto& [where, knock] : knocks_) {
        if (!IsGreeted(where, knock)) continue;
        std::unique_ptr<Connection> found = std::move(knock.connection);
        knocks_.clear();
        return found;
      }
      std::erase_if(knocks_, [](const auto& entry) { return NowNs() >= entry.second.end_ns; });
    }
    return nullptr;
  }

 private:
  struct Knock {
    std::unique_ptr<Connection> connection;
    int64_t end_ns = 0;
    bool is_first_port = false;
  };

  void KnockEverywhere() {
    const int64_t waited_ns = NowNs() - begin_ns_;
    const size_t ports = waited_ns < kFirstPortOnlyNs ? 1 : start_.ports.size();
    for (const Endpoint& address : Resolve(start_.leader_host, problem_)) {
      for (size_t index = 0; index < ports; ++index) {
        const Endpoint endpoint = WithPort(address, start_.ports[index]);
        Knock& knock = knocks_[Describe(endpoint)];
        if (knock.connection) continue;
        knock = {std::make_unique<Connection>(ConnectTo(endpoint)), NowNs() + kSilenceNs,
                 index == 0};
      }
    }
    next_round_ns_ = NowNs() + std::clamp(waited_ns / 4, kShortestPauseNs, kSecondNs);
  }

  bool IsGreeted(const std::string& where, Knock& knock) {
    const std::optional<Letter> letter = knock.connection->Take();
    if (letter || knock.connection->has_ended()) knock.end_ns = 0;
    const auto job = ContentsAs<JobIdentity>(letter, rendezvous::kGreeting);
    if (!job) {
      if (knock.is_first_port && knock.connection->has_ended()) {
        problem_ = fmt::format("{}: {}", where, knock.connection->why_ended());
      }
      return false;
    }
    if (rendezvous::IsEarlierAttempt(start_.job, *job)) {
      throw Error("rank {} is left from attempt {} of this job, whose rank 0 is at attempt {}",
                  start_.rank, start_.job.attempt, job->attempt);
    }
    if (rendezvous::AreOneJob(start_.job, *job)) return true;
    other_job_ = fmt::format("{} has the rank 0 of another job, of {} ranks", where, job->ranks);
    return false;
  }

  const SocketStart& start_;
  int64_t begin_ns_ = NowNs();
  int64_t next_round_ns_ = 0;
  std::map<std::string, Knock> knocks_;  // By address and port.
  std::string problem_ = "no answer";
  std::string other_job_;
};

}  // namespace

Admission::Admission(const SocketStart& start, uint16_t mesh_port, double timeout_seconds)
    : deadline_ns_(NowNs() + static_cast<int64_t>(timeout_seconds * kSecondNs)) {
  LeaderSearch search(start);
  while ((connection_ = search.Find(deadline_ns_))) {
    if (Apply(*connection_, start, mesh_port)) return;
  }
  throw Finding(
      "rank 0 never came: rank {} of {} looked for it at port {} of {} for {} s (--timeout): {}; "
      "check that it is started, and that all ranks have the same MASTER_ADDR, MASTER_PORT and "
      "WORLD_SIZE",
      start.rank, start.job.ranks, start.ports.front(), start.leader_host, timeout_seconds,
      search.obstacle());
}

// False if there is no answer, as when a crowd has pushed this rank out of the doorway.
bool Admission::Apply(Connection& connection, const SocketStart& start, uint16_t mesh_port) {
  leader_ = RemoteEndpoint(connection.socket());
  connection.Send(rendezvous::kApplication,
                  Pack(rendezvous::Application{start.job, start.rank, mesh_port}));
  std::optional<Letter> answer;
  while (!answer && !connection.has_ended() && NowNs() < deadline_ns_) {
    AwaitAny({{connection.socket(), POLLIN}}, deadline_ns_);
    answer = connection.Take();
  }
  if (answer && answer->tag == rendezvous::kRefusal) {
    throw Error("rank 0 turned this process away as rank {}: {}", start.rank,
                Printable(answer->bytes));
  }
  const auto welcome = ContentsAs<rendezvous::Welcome>(answer, rendezvous::kWelcome);
  if (!welcome) return false;
  token_ = welcome->token;
  is_held_ = welcome->is_held;
  deadline_ns_ = NowNs() + welcome->time_left_ns + kGraceNs;
  return true;
}

void Admission::AwaitStart(int descriptor) {
  AwaitAny({{descriptor, POLLIN}, {is_held_ ? connection_->socket() : -1, POLLIN}}, deadline_ns_);
  if (is_held_) {
    if (const auto reason = connection_->Take()) throw Finding("{}", Printable(reason->bytes));
    if (connection_->has_ended()) throw Finding("rank 0 ended before the job had started");
  }
  if (NowNs() < deadline_ns_) return;
  throw Finding("rank 0 did not start the job in time (--timeout); its own message says why");
}

}  // namespace commreplay
