// Ranks are threads here.

#include <sys/socket.h>

#include <atomic>
#include <deque>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "replay/clock.h"
#include "replay/socket/job.h"
#include "replay/socket/meeting.h"
#include "replay/socket/rendezvous.h"
#include "tests/replay/free_port.h"
#include "tests/support/harness.h"

namespace commreplay {
namespace {

constexpr double kPatientSeconds = 60;

SocketStart JobOf(int32_t ranks, const char* host = "127.0.0.1") {
  return {.job = {.name_hash = std::hash<std::string>()(TempFolder().path()), .ranks = ranks},
          .leader_host = host,
          .ports = {FreePort()}};
}

SocketStart AsRank(SocketStart start, int32_t rank) {
  start.rank = rank;
  return start;
}

using Work = std::function<void(Job&)>;

std::future<void> Start(const SocketStart& job, int32_t rank, const Work& work = {},
                        double timeout_seconds = kPatientSeconds) {
  return std::async(std::launch::async, [=] {
    const std::unique_ptr<Job> joined = JoinSocketJob(AsRank(job, rank), timeout_seconds);
    if (work) work(*joined);
    Progress progress;
    joined->Finish(progress);
  });
}

// Rank 0 starts last.
void RunAll(const SocketStart& job, const Work& work = {}) {
  std::vector<std::future<void>> ranks;
  for (int32_t rank = job.job.ranks; rank-- > 0;) ranks.push_back(Start(job, rank, work));
  for (std::future<void>& rank : ranks) rank.get();
}

// Takes a seat, and then does nothing.
Admission Seated(const SocketStart& job, int32_t rank, uint16_t mesh_port = 0) {
  return {AsRank(job, rank), mesh_port, kPatientSeconds};
}

TEST(SocketJob, GathersScattersAndAgrees) {
  for (const int32_t ranks : {1, 2, 13}) {
    RunAll(JobOf(ranks), [&](Job& job) {
      const int32_t rank = job.place().rank;
      EXPECT_EQ(job.place().rank_on_host, rank);
      EXPECT_EQ(job.place().ranks_on_host, ranks);
      // One is larger than a socket's buffers.
      const auto part = [](int32_t of) { return std::string(of == 7 ? 20 << 20 : of, 'a' + of); };
      EXPECT_TRUE(job.Scatter(part) == part(rank));
      const std::vector<std::string> gathered = job.Gather(part(rank));
      EXPECT_EQ(std::ssize(gathered), rank == 0 ? ranks : 0);
      for (int32_t of = 0; of < std::ssize(gathered); ++of) EXPECT_TRUE(gathered[of] == part(of));
      EXPECT_EQ(job.Broadcast(std::to_string(rank)), "0");
      EXPECT_EQ(job.Min(-rank), 1 - ranks);
      EXPECT_EQ(job.SumOnHost(rank), ranks * (ranks - 1) / 2);
      EXPECT_EQ(job.FirstOf(rank >= 5 ? std::to_string(rank) : ""), ranks > 5 ? "5" : "");
    });
  }
}

TEST(SocketJob, SpeaksIpv6) {
  std::string problem;
  const Descriptor probe(socket(AF_INET6, SOCK_STREAM, 0));
  const std::vector<Endpoint> loopback = Resolve("::1", problem);
  if (loopback.empty() || bind(probe.get(), &loopback[0].any, sizeof loopback[0]) != 0) {
    GTEST_SKIP() << "needs IPv6";
  }
  RunAll(JobOf(4, "::1"), [](Job& job) { EXPECT_EQ(job.Min(job.place().rank + 1), 1); });
}

// As a job does whose hosts have a core for each rank.
TEST(SocketJob, LeavesMeetingsOnlyWhenAllHaveComeInAnyOrder) {
  constexpr int32_t kRanks = 5;
  constexpr int kRounds = 10;
  std::deque<Mesh> meshes;
  std::vector<Endpoint> endpoints;
  std::string problem;
  for (int32_t rank = 0; rank < kRanks; ++rank) {
    const uint16_t port = meshes.emplace_back(rank).port();
    endpoints.push_back(WithPort(Resolve("127.0.0.1", problem).at(0), port));
  }
  std::atomic<int> arrivals = 0;
  const auto attend = [&](int32_t rank) {
    meshes[rank].set_endpoints(endpoints);
    const int32_t all[] = {0, 1, 2, 3, 4};
    const int32_t before = (rank + kRanks - 1) % kRanks;
    const int32_t ahead[] = {rank, (rank + 1) % kRanks};
    const int32_t behind[] = {before, rank};
    const MeetingPart meetings[] = {{TreeNodeOf(ahead, 0), rank},
                                    {TreeNodeOf(behind, 1), before},
                                    {TreeNodeOf(all, rank), kRanks}};
    for (int round = 1; round <= kRounds; ++round) {
      ++arrivals;
      Meet(meshes[rank], meetings, /*leaves_together=*/true);
      EXPECT_GE(arrivals, round * kRanks);
    }
  };
  std::vector<std::future<void>> ranks;
  for (const int32_t rank : {0, 1, 2, 3, 4}) {
    ranks.push_back(std::async(std::launch::async, attend, rank));
  }
  for (std::future<void>& rank : ranks) rank.get();
}

TEST(SocketJob, NamesTheRanksThatNeverCame) {
  const SocketStart job = JobOf(6);
  std::future<void> third = Start(job, 2);
  EXPECT_TRUE(Mentions(FindingOf([&] { Start(job, 0, {}, 2).get(); }), {"ranks 1, 3-5 of 6"}));
  EXPECT_TRUE(Mentions(FindingOf([&] { third.get(); }), {"ranks 1, 3-5 of 6"}));
  EXPECT_TRUE(Mentions(FindingOf([&] { Start(job, 1, {}, 0.1).get(); }),
                       {"rank 0 never came", std::to_string(job.ports[0])}));
}

TEST(SocketJob, NamesARankThatCameAndFroze) {
  const SocketStart job = JobOf(2);
  std::future<void> leader = Start(job, 0, {}, 2);
  const Mesh unattended(1);
  const Admission frozen = Seated(job, 1, unattended.port());
  EXPECT_TRUE(Mentions(FindingOf([&] { leader.get(); }), {"rank 1 came", "frozen"}));
}

TEST(SocketJob, TurnsAwayStrangersWithoutStalling) {
  SocketStart job = JobOf(3);
  job.job.attempt = 1;
  std::future<void> leader = Start(job, 0);
  std::optional<Admission> first(Seated(job, 1));

  std::string problem;
  const Endpoint door = WithPort(Resolve(job.leader_host, problem).at(0), job.ports[0]);
  const Descriptor silent(ConnectTo(door));
  const Descriptor noisy(ConnectTo(door));
  const std::string_view garbage = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
  AwaitAny({{noisy.get(), POLLOUT}}, NowNs() + 60 * kSecondNs);
  EXPECT_GT(send(noisy.get(), garbage.data(), garbage.size(), MSG_NOSIGNAL), 0);

  EXPECT_TRUE(Mentions(ErrorOf([&] { Seated(job, 1); }), {"is that rank already"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { Start(job, 0).get(); }), {"another process is rank 0"}));
  SocketStart other = job;
  other.job.attempt = 0;
  EXPECT_TRUE(Mentions(ErrorOf([&] { Seated(other, 2); }), {"attempt 0", "attempt 1"}));
  ++other.job.name_hash;
  EXPECT_TRUE(Mentions(FindingOf([&] { Start(other, 2, {}, 1).get(); }), {"another job"}));

  first.reset();  // Its rank is free again.
  std::future<void> second = Start(job, 1);
  Start(job, 2).get();
  second.get();
  leader.get();
}

TEST(SocketJob, LetsALaterAttemptOfAnotherAgentTakeARank) {
  const SocketStart job = JobOf(3);
  std::future<void> leader = Start(job, 0);
  SocketStart elsewhere = job;
  elsewhere.job.agent = 1;
  Admission stale = Seated(elsewhere, 1);
  elsewhere.job.attempt = 1;
  std::future<void> fresh = Start(elsewhere, 1);
  EXPECT_TRUE(Mentions(FindingOf([&] { stale.AwaitStart(-1); }), {"later attempt"}));
  Start(elsewhere, 2).get();
  fresh.get();
  leader.get();
}

TEST(SocketJob, MovesOnFromPortsThatOthersHold) {
  const Descriptor silent(ListenOn(0));
  const SocketStart other = JobOf(3);
  std::future<void> other_leader = Start(other, 0);
  Seated(other, 1);  // So its rank 0 has the port by now.
  SocketStart job = JobOf(3);
  job.ports.insert(job.ports.begin(), {PortOf(LocalEndpoint(silent.get())), other.ports[0]});
  RunAll(job);
  std::future<void> second = Start(other, 1);
  Start(other, 2).get();
  second.get();
  other_leader.get();
}

TEST(SocketJob, SeesThatANeighbourIsGone) {
  const SocketStart job = JobOf(2);
  auto quitter = std::async(std::launch::async, [&] { JoinSocketJob(AsRank(job, 1), 60); });
  const std::unique_ptr<Job> leader = JoinSocketJob(job, kPatientSeconds);
  EXPECT_TRUE(Mentions(FindingOf([&] { leader->Barrier(); }), {"rank 1"}));
  EXPECT_EQ(leader->LostRank(), 1);
}

}  // namespace
}  // namespace commreplay
