#include <string>
#include <vector>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/formats/ctrace/ctrace.h"
#include "trace/formats/ctrace/json.h"

namespace commreplay {
namespace {

Trace Read(const std::string& log) {
  return ReadFiles({{"slurm-1.out", log}}, {.timeouts_suffice = true});
}

const std::string kWork =
    "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7, OpType=_ALLGATHER_BASE, "
    "NumelIn=8, NumelOut=16, Timeout(ms)=600000) ran for 600011 milliseconds before timing out.\n";

TEST(Watchdog, ATimeoutThatIsPrintedSeveralTimesCountsOnce) {
  const Trace trace = Read(
      "[rank1]:[rank5]:[E101 10:00:00.1 ProcessGroupNCCL.cpp:1] [Rank 1] " + kWork +
      "[rank5]:[E101 10:00:00.1 ProcessGroupNCCL.cpp:2] [PG ID 2 PG GUID 3(tp) Rank 1]  failure "
      "detected by watchdog at work sequence id: 7 PG status: last enqueued work: 9\n"
      "[rank6]:[E101 10:00:00.2 ProcessGroupNCCL.cpp:3] [PG ID 0 PG GUID 0(default_pg) Rank 6] "
      "Received a dump signal due to a collective timeout from  rank 5 and we will try\n"
      "  what():  [PG ID 2 PG GUID 3(tp) Rank 1] Process group watchdog thread terminated with "
      "exception: [Rank 1] " +
      kWork);
  EXPECT_EQ(trace.timeouts,
            (std::vector<Timeout>{{5, "3(tp)", "_ALLGATHER_BASE", 7, 8, 16, 600000}}));
  EXPECT_EQ(trace.world_size, 7);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kTimeoutRanksAssumed), 0);
}

TEST(Watchdog, OldVersionsSayLess) {
  const Trace trace = Read(
      "[E ProcessGroupNCCL.cpp:1] [Rank 2] Watchdog caught collective operation timeout:\n"
      "  WorkNCCL(OpType=BROADCAST, Timeout(ms)=5000) ran for 5001 milliseconds before timing "
      "out.\n"
      "[rank3]:[E ProcessGroupNCCL.cpp:2] [PG 1 Rank 0] Timeout at NCCL work: 70, last enqueued\n"
      "[rank4]:[F ProcessGroupNCCL.cpp:3] [PG 0 Rank 4] ProcessGroupNCCL's watchdog got stuck for "
      "600 seconds\n");
  EXPECT_EQ(trace.timeouts, (std::vector<Timeout>{{.rank = 2, .op = "BROADCAST", .limit_ms = 5000},
                                                  {.rank = 3, .group = "1", .sequence = 70},
                                                  {.rank = 4}}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kTimeoutRanksAssumed), 1);
}

TEST(Watchdog, APastedLogMayHaveNoBreakSpaces) {
  std::string pasted = "[Rank 0] " + kWork;
  pasted.replace(pasted.find(" operation"), 1, "\xC2\xA0");
  EXPECT_EQ(Read(pasted + "[Rank 1] " + kWork).timeouts.size(), 2);
}

TEST(Watchdog, InitLinesGiveTheJobsSize) {
  const std::string init =
      "n:1:1 [0] NCCL INFO comm 0xa0 rank 0 nranks 8 cudaDev 0 busId 1 - Init COMPLETE\n";
  EXPECT_EQ(Read(init + "[Rank 0] " + kWork).world_size, 8);
}

TEST(Watchdog, TheLastRankCountsAlthoughItsOutputHoldsNoTimeout) {
  const Trace trace = ReadFiles(
      {{"r0.err", "[Rank 0] " + kWork}, {"r1.err", "[Rank 1] " + kWork}, {"r2.err", "loading\n"}},
      {.timeouts_suffice = true});
  EXPECT_EQ(trace.world_size, 3);
}

TEST(Watchdog, ALogBesideARicherTraceGivesItsTimeouts) {
  const TempFolder folder;
  const std::vector<std::string> named = {
      folder.Write("0.json", R"([{"comms": "barrier", "world_size": 1}])"),
      folder.Write("slurm-1.out", "[Rank 0] " + kWork)};
  for (const std::vector<std::string>& paths : {named, {folder.path()}}) {
    const Trace trace = ReadTrace(paths);
    EXPECT_EQ(CountCalls(trace), 1);
    EXPECT_EQ(trace.timeouts.size(), 1);
  }
}

TEST(Watchdog, TimeoutsSurviveBothFormsOfTheTraceFile) {
  const Trace trace = Read("[Rank 1] " + kWork);
  EXPECT_EQ(DecodeCtrace(EncodeCtrace(trace)), trace);
  EXPECT_EQ(DecodeCtraceJson(EncodeCtraceJson(trace)), trace);
}

TEST(Watchdog, CommandsThatNeedCallsPointToCheck) {
  EXPECT_TRUE(Mentions(ErrorOf([] {
                         ReadFiles({{"slurm-1.out", "[Rank 1] " + kWork}});
                       }),
                       {"commreplay check"}));
}

}  // namespace
}  // namespace commreplay
