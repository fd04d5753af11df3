#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "tests/trace/nsight_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/compute/breakdown.h"
#include "trace/compute/play.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

constexpr int kRanks = 3;
constexpr std::string_view kTransfer = "commHandle, remoteRank, tag, size, requestHandle";
constexpr std::string_view kCollective = "commHandle, rootRank, size, recvSize";

// The handle of MPI_COMM_WORLD is 1.
Trace ReadJob(const std::function<void(ExportBuilder&, int rank)>& add_rank, int ranks = kRanks) {
  ExportBuilder file;
  file.Sql(
      "CREATE TABLE MPI_RANKS (globalTid, rank); CREATE TABLE MPI_COMMUNICATORS (rank, "
      "timestamp, commHandle, parentHandle, localRank, size, groupRoot, groupRootUid)");
  for (int rank = 0; rank < ranks; ++rank) {
    file.On(50 - rank, 50 - rank);
    file.Sql(
        fmt::format("INSERT INTO MPI_RANKS VALUES ({0}, {1}); INSERT INTO MPI_COMMUNICATORS "
                    "VALUES ({1}, 0, 1, 0, {1}, {2}, NULL, NULL)",
                    file.global_tid(), rank, ranks));
    add_rank(file, rank);
  }
  return file.Read();
}

TEST(NsightMpi, UndoesTheSumsOverMembers) {
  const Trace trace = ReadJob([](ExportBuilder& file, int rank) {
    file.Mpi("COLLECTIVES", "Allreduce", 1, 2, kCollective, "1, NULL, 303, 303")
        .Mpi("COLLECTIVES", "Allreduce", 3, 4, kCollective, "1, NULL, 200, 200")
        .Mpi("COLLECTIVES", "Gather", 5, 6, kCollective,
             rank == 1 ? "1, 1, NULL, 200" : "1, 1, 100, NULL")
        .Mpi("COLLECTIVES", "Bcast", 7, 8, kCollective,
             rank == 1 ? "1, 1, 300, 100" : "1, 1, NULL, 100")
        .Mpi("COLLECTIVES", "Allgatherv", 9, 10, kCollective,
             fmt::format("1, NULL, {}, 99", 33 + 66 * rank))
        .Mpi("COLLECTIVES", "Scan", 11, 12, kCollective, "1, NULL, 8, 8")
        .Mpi("OTHER", "Put", 13, 14, "tag", "NULL");
  });
  const std::span<const Call> calls = CallsOf(trace, trace.ranks.at(1));
  ASSERT_EQ(calls.size(), 5U);
  EXPECT_EQ(calls[0].in_bytes, 101);
  for (const Call& call : calls.subspan(1, 3)) EXPECT_EQ(call.in_bytes, 100);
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
  const std::span<const Call> calls = CallsOf(trace, trace.ranks.at(0));
  const auto receive = std::ranges::find(calls, Op::kRecv, &Call::op);
  ASSERT_NE(receive, calls.end());
  EXPECT_EQ(receive->peer, 2);
  EXPECT_EQ(receive->out_bytes, 82);
  EXPECT_EQ(trace.ranks[0].times[receive - calls.begin()].duration_ns, 590'000);
  EXPECT_EQ(trace.work.at(0).source, WorkSource::kCpuProfile);
  EXPECT_NO_THROW(PrepareToRun(trace));
}

TEST(NsightMpi, TimeInSkippedCallsIsNoCompute) {
  const Trace trace = ReadJob([](ExportBuilder& file, int /*rank*/) {
    file.Mpi("COLLECTIVES", "Barrier", 0, 10, kCollective, "1, NULL, NULL, NULL")
        .Mpi("COLLECTIVES", "Scan", 110, 510, kCollective, "1, NULL, 8, 8")
        .Mpi("OTHER", "Probe", 510, 890, "tag", "NULL")
        .Mpi("COLLECTIVES", "Barrier", 990, 1000, kCollective, "1, NULL, NULL, NULL");
  });
  const WorkGraph& work = trace.work.at(0);
  const Occupancy occupancy(work, PlayWork(work, 0));
  const Breakdown parts = occupancy.Within(occupancy.span());
  EXPECT_EQ(parts.compute_ns, 200'000);
  EXPECT_EQ(parts.idle_ns, 780'000);
}

TEST(NsightMpi, StartsPersistentRequestsAndSkipsNullPeers) {
  const Trace trace = ReadJob([](ExportBuilder& file, int rank) {
    const int next = (rank + 1) % kRanks;
    const int previous = (rank + 2) % kRanks;
    file.Mpi("P2P", "Recv_init", 1, 2, kTransfer, fmt::format("1, {}, 0, 30, 71", previous))
        .Mpi("P2P", "Sendrecv", 900, 900, kTransfer,
             rank == 0 ? "1, 1, 0, 20, NULL" : "1, NULL, NULL, 0, NULL")
        .Mpi("P2P", "Sendrecv", 900, 910, kTransfer,
             rank == 1 ? "1, 0, 0, 20, NULL" : "1, NULL, NULL, 0, NULL")
        .Mpi("OTHER", "Isend", 920, 921, "tag", "NULL");
    for (const int64_t at : {100, 400}) {
      file.Mpi("START_WAIT", "Start", at, at + 1, "requestHandle", "71")
          .Mpi("P2P", "Send", at + 2, at + 3, kTransfer, fmt::format("1, {}, 0, 30, NULL", next))
          .Mpi("START_WAIT", "Wait", at + 4, at + 5, "requestHandle", "71");
    }
  });
  EXPECT_EQ(CountCalls(trace), 4 * kRanks + 2);
  EXPECT_NO_THROW(PrepareToRun(trace));
}

using Sizes = std::vector<int64_t>;

// Of rank 0's all_reduces with these sums.
Sizes SizesOfSums(const std::vector<std::string>& sums) {
  const Trace trace = ReadJob([&](ExportBuilder& file, int /*rank*/) {
    for (int64_t at = 0; at < std::ssize(sums); ++at) {
      file.Mpi("COLLECTIVES", "Allreduce", 2 * at + 1, 2 * at + 2, kCollective,
               fmt::format("1, NULL, {0}, {0}", sums[at]));
    }
  });
  Sizes sizes;
  for (const Call& call : CallsOf(trace, trace.ranks.at(0)))
    sizes.push_back(call.in_bytes.value_or(-1));
  return sizes;
}

TEST(NsightMpi, GivesNoSizeWhereInPlaceCannotBeTold) {
  EXPECT_EQ(SizesOfSums({"300", "200", "120"}), (Sizes{-1, 100, -1}));
  EXPECT_EQ(SizesOfSums({"303", "1200"}), (Sizes{101, -1})) << "one call says nothing of the next";
  EXPECT_EQ(SizesOfSums({"303", "120"}), (Sizes{101, 40})) << "unless no time depends on it";
  EXPECT_EQ(SizesOfSums({"303", "200", "120"}), (Sizes{101, 100, -1}));
  EXPECT_EQ(SizesOfSums({"200", "120"}), (Sizes{100, -1}));
  EXPECT_EQ(SizesOfSums({"12"}), Sizes{-1}) << "one int, or three shorts in place";
  EXPECT_EQ(SizesOfSums({"NULL"}), Sizes{0});
}

// The input and output of each rank's one call. `rows` are its size and recvSize.
Sizes BuffersOfRows(std::string_view function, const std::vector<std::string>& rows,
                    bool from_start = true) {
  const auto add_rank = [&](ExportBuilder& file, int rank) {
    if (from_start) file.Mpi("OTHER", "Init", 1, 2, "tag", "NULL");
    file.Mpi("COLLECTIVES", function, 3, 4, kCollective, "1, NULL, " + rows[rank]);
  };
  const Trace trace = ReadJob(add_rank, static_cast<int>(rows.size()));
  Sizes sizes;
  for (const RankTrace& rank : trace.ranks) {
    sizes.push_back(CallsOf(trace, rank)[0].in_bytes.value_or(-1));
    sizes.push_back(CallsOf(trace, rank)[0].out_bytes.value_or(-1));
  }
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kInPlaceUnknown), std::ranges::count(sizes, -1) / 2);
  EXPECT_NO_THROW(PrepareToRun(trace));
  return sizes;
}

TEST(NsightMpi, TakesASizeFromMembersThatDiffer) {
  EXPECT_EQ(BuffersOfRows("Allreduce", {"1000, 1000", "2000, 2000"}), Sizes(4, 1000));
  EXPECT_EQ(BuffersOfRows("Allreduce", {"1000, 1000", "2000, 2000"}, /*from_start=*/false),
            Sizes(4, -1));
  EXPECT_EQ(BuffersOfRows("Allreduce", {"2000, 2000", "2000, 2000"}), Sizes(4, -1));
  EXPECT_EQ(BuffersOfRows("Allreduce", {"7, 7", "7, 7"}), Sizes(4, 7));
  EXPECT_EQ(BuffersOfRows("Allreduce", {"NULL, NULL"}), Sizes(2, -1));
}

// As nsys 2026.1 gives shares of 10 and 20 ints, out of place and then in place.
TEST(NsightMpi, GivesAVectorCollectiveTheSameTotalsInPlace) {
  EXPECT_EQ(BuffersOfRows("Allgatherv", {"80, 120", "160, 120"}), (Sizes{80, 120, 160, 120}));
  EXPECT_EQ(BuffersOfRows("Allgatherv", {"40, 80", "80, 40"}), (Sizes{80, 120, 160, 120}));
  EXPECT_EQ(BuffersOfRows("Reduce_scatter", {"120, 80", "120, 160"}), (Sizes{120, 80, 120, 160}));
  EXPECT_EQ(BuffersOfRows("Reduce_scatter", {"116, 40", "116, 80"}), (Sizes{120, 80, 120, 160}));
}

TEST(NsightMpi, GivesNoTotalsThatMayLackTheOwnShare) {
  EXPECT_EQ(BuffersOfRows("Allgatherv", {"80, 80", "80, 80"}), Sizes(4, -1));
  EXPECT_EQ(BuffersOfRows("Reduce_scatter", {"115, 41", "115, 79"}, /*from_start=*/false),
            Sizes(4, -1));
  EXPECT_EQ(BuffersOfRows("Alltoallv", {"80, 80", "80, 80"}), Sizes(4, -1));
  EXPECT_EQ(BuffersOfRows("Alltoallv", {"80, 80", "10, 30", "30, 10"}),
            (Sizes{80, 80, 10, 30, 30, 10}));
}

TEST(NsightMpi, TakesNoMissingColumnForZeroBytes) {
  const Trace trace = ReadJob([](ExportBuilder& file, int rank) {
    file.Mpi("COLLECTIVES", "Bcast", 1, 2, kCollective, "1, 0, NULL, 100");
    if (rank == kRanks - 1) file.Sql("ALTER TABLE MPI_COLLECTIVES_EVENTS DROP COLUMN recvSize");
  });
  EXPECT_FALSE(Bytes(CallsOf(trace, trace.ranks.at(1))[0]));
}

TEST(NsightMpi, FindsASafeOrderForBufferedSendsAndEarlyReceives) {
  const Trace trace = ReadJob([](ExportBuilder& file, int rank) {
    const std::string to = fmt::format("1, {}, 0, 8, NULL", (rank + 1) % kRanks);
    const std::string from = fmt::format("1, {}, 0, 8, 71", (rank + 2) % kRanks);
    file.Mpi("P2P", "Send", 1, 2, kTransfer, to)
        .Mpi("P2P", "Recv", 3000, 3001, kTransfer, from)
        .Mpi("P2P", "Irecv", 4000, 4001, kTransfer, from)
        .Mpi("COLLECTIVES", "Barrier", 5000, 5001, "commHandle", "1")
        .Mpi("P2P", "Rsend", 6000, 6001, kTransfer, to)
        .Mpi("START_WAIT", "Wait", 6002, 6003, "requestHandle", "71");
  });
  EXPECT_EQ(CountCalls(trace), 5 * kRanks);
  EXPECT_NO_THROW(PrepareToRun(trace));
}

TEST(NsightMpi, PairsAMatchedReceiveAndSkipsACancelledOne) {
  const Trace trace = ReadJob([](ExportBuilder& file, int rank) {
    if (rank == 0) file.Mpi("P2P", "Send", 1, 2, kTransfer, "1, 1, 0, 77, NULL");
    if (rank == 1) file.Mpi("P2P", "Mrecv", 1, 3, kTransfer, "NULL, 0, 0, 77, NULL");
    file.Mpi("P2P", "Irecv", 4, 5, kTransfer, "1, -2, 9, 100, 71")
        .Mpi("START_WAIT", "Wait", 6, 7, "requestHandle", "71")
        .Mpi("COLLECTIVES", "Barrier", 8, 9, "commHandle", "1")
        .Mpi("OTHER", "Finalize", 10, 11, "tag", "NULL");
  });
  EXPECT_EQ(CountCalls(trace), 2 + kRanks);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUnmatchedMessages), kRanks);
  EXPECT_NO_THROW(PrepareToRun(trace));
}

TEST(NsightMpi, TakesNoRankFromCommSelf) {
  ExportBuilder file;
  for (const int64_t pid : {7, 8}) {
    file.On(pid, pid)
        .Mpi("COLLECTIVES", "Barrier", 1, 2, "commHandle", "0x44000001")
        .Mpi("COLLECTIVES", "Barrier", 3, 4, "commHandle", "1");
  }
  const Trace trace = file.Read();
  EXPECT_EQ(trace.world_size, 2);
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
