#include <fmt/core.h>

#include <functional>

#include "tests/trace/nsight_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

constexpr int kRanks = 3;
constexpr std::string_view kTransfer = "commHandle, remoteRank, tag, size, requestHandle";
constexpr std::string_view kCollective = "commHandle, rootRank, size, recvSize";

// The handle of MPI_COMM_WORLD is 1.
Trace ReadJob(const std::function<void(ExportBuilder&, int rank)>& add_rank) {
  ExportBuilder file;
  file.Sql(
      "CREATE TABLE MPI_RANKS (globalTid, rank); CREATE TABLE MPI_COMMUNICATORS (rank, "
      "timestamp, commHandle, parentHandle, localRank, size, groupRoot, groupRootUid)");
  for (int rank = 0; rank < kRanks; ++rank) {
    file.On(50 - rank, 50 - rank);
    file.Sql(
        fmt::format("INSERT INTO MPI_RANKS VALUES ({0}, {1}); INSERT INTO MPI_COMMUNICATORS "
                    "VALUES ({1}, 0, 1, 0, {1}, {2}, NULL, NULL)",
                    file.global_tid(), rank, kRanks));
    add_rank(file, rank);
  }
  return file.Read();
}

TEST(NsightMpi, UndoesTheSumsOverMembers) {
  const Trace trace = ReadJob([](ExportBuilder& file, int rank) {
    file.Mpi("COLLECTIVES", "Allreduce", 1, 2, kCollective, "1, NULL, 300, 300")
        .Mpi("COLLECTIVES", "Allreduce", 3, 4, kCollective, "1, NULL, 200, 200")
        .Mpi("COLLECTIVES", "Gather", 5, 6, kCollective,
             rank == 1 ? "1, 1, NULL, 200" : "1, 1, 100, NULL")
        .Mpi("COLLECTIVES", "Bcast", 7, 8, kCollective,
             rank == 1 ? "1, 1, 300, 100" : "1, 1, NULL, 100")
        .Mpi("COLLECTIVES", "Allgatherv", 9, 10, kCollective,
             fmt::format("1, NULL, {}, 60", 30 * (rank + 1)))
        .Mpi("COLLECTIVES", "Scan", 11, 12, kCollective, "1, NULL, 8, 8")
        .Mpi("OTHER", "Put", 13, 14, "tag", "NULL");
  });
  const std::span<const Call> calls = CallsOf(trace, trace.ranks.at(1));
  ASSERT_EQ(calls.size(), 5U);
  for (const Call& call : calls.first(4)) EXPECT_EQ(call.in_bytes, 100);
  EXPECT_EQ(calls[0].buffers, Buffers::kOutOfPlace);
  EXPECT_EQ(calls[1].buffers, Buffers::kInPlace);
  EXPECT_EQ(calls[4].op, Op::kAllToAll);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUnknownOp), 2 * kRanks);
  EXPECT_NO_THROW(PrepareToRun(trace));
}

TEST(NsightMpi, ResolvesWildcardsAndTimesRequestsToTheirWait) {
  const Trace trace = ReadJob([](ExportBuilder& file, int rank) {
    file.Mpi("P2P", "Irecv", 10, 11, kTransfer, "1, -2, 5, 2000, 71")
        .Mpi("P2P", "Isend", 12, 13, kTransfer,
             fmt::format("1, {}, 5, {}, 72", (rank + 1) % kRanks, 80 + rank))
        .Mpi("START_WAIT", "Test", 20, 21, "requestHandle", "71")
        .Mpi("START_WAIT", "Waitall", 500, 600, "requestHandle", "71")
        .Mpi("START_WAIT", "Waitall", 500, 600, "requestHandle", "72");
  });
  const Call& receive = CallsOf(trace, trace.ranks.at(0))[0];
  EXPECT_EQ(receive.peer, 2);
  EXPECT_EQ(receive.out_bytes, 82);
  EXPECT_EQ(receive.wait_after, 1);
  EXPECT_EQ(trace.ranks[0].times[0].duration_ns, 590'000);
  EXPECT_EQ(trace.work.at(0).source, WorkSource::kCpuProfile);
  EXPECT_NO_THROW(PrepareToRun(trace));
}

TEST(NsightMpi, StartsPersistentRequestsAndSkipsNullPeers) {
  const Trace trace = ReadJob([](ExportBuilder& file, int rank) {
    const int next = (rank + 1) % kRanks;
    const int previous = (rank + 2) % kRanks;
    file.Mpi("P2P", "Recv_init", 1, 2, kTransfer, fmt::format("1, {}, 0, 30, 71", previous))
        .Mpi("P2P", "Sendrecv", 900, 900, kTransfer,
             rank == 0 ? "1, 1, 0, 20, NULL" : "1, NULL, NULL, 0, NULL")
        .Mpi("P2P", "Sendrecv", 900, 910, kTransfer,
             rank == 1 ? "1, 0, 0, 20, NULL" : "1, NULL, NULL, 0, NULL");
    for (const int64_t at : {100, 400}) {
      file.Mpi("START_WAIT", "Start", at, at + 1, "requestHandle", "71")
          .Mpi("P2P", "Send", at + 2, at + 3, kTransfer, fmt::format("1, {}, 0, 30, NULL", next))
          .Mpi("START_WAIT", "Wait", at + 4, at + 5, "requestHandle", "71");
    }
  });
  EXPECT_EQ(CountCalls(trace), 4 * kRanks + 2);
  EXPECT_NO_THROW(PrepareToRun(trace));
}

TEST(NsightMpi, FollowsAHandleThatIsUsedAgain) {
  const Trace trace = ReadJob([](ExportBuilder& file, int rank) {
    file.Sql(fmt::format("INSERT INTO MPI_COMMUNICATORS VALUES ({0}, 1000, 9, 1, NULL, NULL, NULL, "
                         "NULL), ({0}, 5000, 9, 1, {1}, {2}, {3}, 0)",
                         rank, rank == 0 ? 1 : 0, rank == 1 ? 1 : 2, rank == 1 ? 1 : 2))
        .Mpi("COLLECTIVES", "Barrier", 2, 3, "commHandle", "9")
        .Mpi("COLLECTIVES", "Barrier", 6, 7, "commHandle", "9");
  });
  const RankTrace& rank = trace.ranks.at(0);
  EXPECT_EQ(GroupOf(trace, rank, CallsOf(trace, rank)[0]).size, kRanks);
  EXPECT_EQ(GroupOf(trace, rank, CallsOf(trace, rank)[1]).members, (std::vector{2, 0}));
}

}  // namespace
}  // namespace commreplay
