// Records programs/mpi_job.cc under the build's own MPI.

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "report/check/check.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "tests/support/seeds.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/read.h"

namespace commreplay {
namespace {

using Words = std::vector<std::string>;

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// Open MPI wants leave to run as root, as in a container, and on fewer cores than ranks.
Words Mpiexec(int ranks) {
  return {"env",
          "OMPI_ALLOW_RUN_AS_ROOT=1",
          "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
          "OMPI_MCA_rmaps_base_oversubscribe=1",
          "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
          MPIEXEC,
          "-n",
          std::to_string(ranks)};
}

Words Job(const std::string& scenario) { return {BuildPath("tests/record/mpi_job"), scenario}; }

std::string Shares(const std::vector<int64_t>& shares) {
  std::string text;
  for (const int64_t bytes : shares) text += fmt::format("{}{}", text.empty() ? "" : ",", bytes);
  return text;
}

// Such as "reduce 10 uint16 product 1 in place".
Words CallsOfRank(const Trace& trace, int32_t rank) {
  const Program& program = trace.programs[trace.ranks.at(rank).program];
  Words calls;
  for (const Call& call : program.calls) {
    std::string text(Name(call.op));
    if (call.splits) {
      const Splits& splits = program.splits[*call.splits];
      calls.push_back(
          fmt::format("{} {} {}", text, Shares(splits.send_bytes), Shares(splits.recv_bytes)));
      continue;
    }
    if (Bytes(call)) text += fmt::format(" {}", *Bytes(call));
    if (call.dtype != Dtype::kUnknown) text += fmt::format(" {}", Name(call.dtype));
    if (call.reduction != Reduction::kUnknown) text += fmt::format(" {}", Name(call.reduction));
    if (call.peer) text += fmt::format(" {}", *call.peer);
    calls.push_back(call.buffers == Buffers::kInPlace ? text + " in place" : text);
  }
  return calls;
}

std::vector<int64_t> SizesOf(const Trace& trace, int32_t rank, Op op) {
  std::vector<int64_t> sizes;
  for (const Call& call : CallsOf(trace, trace.ranks.at(rank))) {
    if (call.op == op) sizes.push_back(*Bytes(call));
  }
  return sizes;
}

class RecordMpi : public testing::Test {
 protected:
  [[nodiscard]] Words Record(const Words& flags = {}) const {
    return Words{BuildPath("commreplay"), "record", "-o", folder_} + flags + Words{"--"};
  }

  [[nodiscard]] Trace Read(const std::string& within = "") const {
    return ReadTrace(Words{folder_ + within});
  }

  // The test fails unless the job succeeds, and its trace can be run.
  Trace Recorded(const std::string& scenario, int ranks, const Words& flags = {}) {
    outcome_ = RunProgram(Record(flags) + Mpiexec(ranks) + Job(scenario));
    EXPECT_EQ(outcome_.status, 0) << outcome_.err;
    Words files;
    for (const auto& file : std::filesystem::directory_iterator(folder_)) {
      files.push_back(ContentsOf(file.path()));
    }
    KeepAsSeed(Join(files, kFileSeparator));
    Trace trace = Read();
    const Check check = CheckTrace(trace);
    EXPECT_EQ(check.verdict(), "ok") << check.DebugString();
    return trace;
  }

  // Runs a script in which "$@" is the recorded job, and `shows WORD COMMAND` waits until that
  // command of ours says the word of the recording.
  [[nodiscard]] Outcome Script(const std::string& script, const Words& job) const {
    const std::string shows = R"(shows() {
      for try in $(seq 600); do "$COMMREPLAY" $2 "$FOLDER" 2>&1 | grep -q "$1" && return; sleep 0.1; done
      return 1; }
    )";
    return RunProgram(Words{"env", "COMMREPLAY=" + BuildPath("commreplay"), "FOLDER=" + folder_,
                            "JOB_END=" + scratch_.PathOf("end"), "sh", "-c", shows + script, "sh"} +
                      job);
  }

  TempFolder scratch_;
  std::string folder_ = scratch_.PathOf("new/trace");
  Outcome outcome_;
};

TEST_F(RecordMpi, Collectives) {
  const Trace trace = Recorded("collectives", 2);
  EXPECT_EQ(CallsOfRank(trace, 1),
            (Words{"all_reduce 24 float64 max in place", "reduce 10 uint16 product 1",
                   "broadcast 7 1", "gather 16 int32 1 in place", "scatter 24 float32 1",
                   "all_gather 16 int64", "all_to_all 4 int8", "reduce_scatter 32 int32 min",
                   "all_reduce 8 int64 sum", "barrier"}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kMpiOpSubstituted), 2);
  EXPECT_EQ(trace.coverage.end, RecordingEnd::kProcessExit);
}

TEST_F(RecordMpi, VectorCollectives) {
  EXPECT_EQ(
      CallsOfRank(Recorded("vectors", 3), 2),
      (Words{"gather 24 int32 0", "scatter 24 int32 0", "all_gather 24 int32",
             "reduce_scatter 24 int32 sum", "all_to_all 12,0,0 0,0,0", "all_to_all 0,0,0 12,0,0",
             "all_to_all 12,12,12 4,8,12", "all_to_all 4,8,12 12,12,12",
             "all_to_all 4,8,12 12,12,12", "all_to_all 2,4,8 8,8,8", "all_to_all 0,20,0 0,20,0",
             "all_to_all 24,0,0 0,24,0"}));
}

TEST_F(RecordMpi, MessagesOfEveryKindAreReplayed) {
  const Trace trace = Recorded("messages", 2);
  for (const Op op : {Op::kSend, Op::kRecv}) {
    EXPECT_EQ(SizesOf(trace, 0, op), (std::vector<int64_t>{1, 2, 3, 4, 5, 6, 7, 8, 8}));
  }
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFailedCalls), 2);
  const Outcome replay = RunProgram(
      Mpiexec(2) + Words{BuildPath("commreplay"), "replay", folder_, "--backend", "mpi", "--mode",
                         "paced", "--validate", "--warmup", "0", "--passes", "1"});
  EXPECT_EQ(replay.status, 0) << replay.err;
}

TEST_F(RecordMpi, Communicators) {
  const Trace trace = Recorded("communicators", 3);
  std::multiset<std::vector<int32_t>> members;
  for (const Group& group : trace.groups) members.insert(group.members);
  EXPECT_EQ(members, (std::multiset<std::vector<int32_t>>{
                         {2, 0}, {0, 1, 2}, {0, 1, 2}, {0, 1, 2}, {0}, {1}, {2}}));
}

TEST_F(RecordMpi, DerivedTypesAndLargeCounts) {
  const Trace trace = Recorded("types", 2);
  Words expected = {"broadcast 240 float32 0", "broadcast 24 0", "broadcast 80 float32 0"};
  if (!Contains(outcome_.out, "MPI 3")) {
    expected = expected + Words{"broadcast 20 int16 0", "all_to_all 4,4 4,8",
                                "all_reduce 12 int32 sum", "recv 7 int8 1", "send 7 int8 1"};
  }
  EXPECT_EQ(CallsOfRank(trace, 0), expected);
}

TEST_F(RecordMpi, WhatCannotBeReplayedIsCounted) {
  const Trace trace = Recorded("unreplayable", 2);
  EXPECT_EQ(CallsOfRank(trace, 0), Words{"barrier"});
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kCallsNotReplayed), 2 * (5 + 1 + 1));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFailedCalls), 2);
}

TEST_F(RecordMpi, Threads) { EXPECT_EQ(CountCalls(Recorded("threads", 2)), 120); }

TEST_F(RecordMpi, WindowsThatDifferKeepWhatBothHold) {
  const Trace trace = Recorded("window", 2, {"--signal", "USR2"});
  for (const Op op : {Op::kSend, Op::kRecv, Op::kBroadcast}) {
    for (const int32_t rank : {0, 1})
      EXPECT_EQ(SizesOf(trace, rank, op), (std::vector<int64_t>{5, 6, 7, 8}));
  }
}

TEST_F(RecordMpi, AJobRunsOnPastItsCap) {
  // Of 60 calls and MPI_Finalize, 46 fit after the header and the two records of the world.
  const Trace trace = Recorded("threads", 2, {"--max-size", "4K"});
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kRecorderCapReached), 2 * 15);
  EXPECT_TRUE(Mentions(outcome_.err, {"--max-size"}));
}

TEST_F(RecordMpi, UnderTheLauncherRanksShareAFolderButNotWithAnEarlierJob) {
  const Words command = Mpiexec(2) + Record() + Job("collectives");
  EXPECT_EQ(RunProgram(command).status, 0);
  const Trace first = Read();
  EXPECT_EQ(first.ranks.size(), 2);
  const Outcome again = RunProgram(command);
  EXPECT_NE(again.status, 0);
  EXPECT_TRUE(Mentions(again.err, {folder_}));
  EXPECT_EQ(Read(), first);
}

TEST_F(RecordMpi, UnderTheLauncherAFolderThatCannotBeMadeLeavesTheJobRunning) {
  const Words record = {BuildPath("commreplay"), "record", "-o", "/dev/null/trace", "--"};
  const Outcome outcome = RunProgram(Mpiexec(2) + record + Job("collectives"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(Mentions(outcome.err, {"/dev/null/trace", "Not a directory"}));
}

TEST_F(RecordMpi, EachRunOfAScriptGetsAFolder) {
  EXPECT_EQ(
      RunProgram(Record() + Words{"sh", "-c", R"("$@" collectives && "$@" communicators)", "sh"} +
                 Mpiexec(2) + Words{Job("").front()})
          .status,
      0);
  EXPECT_EQ(CountCalls(Read("/run1")), 20);
  EXPECT_EQ(CountCalls(Read("/run2")), 9);
  EXPECT_TRUE(Mentions(ErrorOf([&] { static_cast<void>(Read()); }), {"run1", "run2"}));
}

TEST_F(RecordMpi, CheckSaysWhoWaitsForWhomInAHang) {
  const Outcome outcome =
      Script(R"("$@" & shows "waits for rank 1" check; found=$?; kill $!; wait; exit $found)",
             Record() + Mpiexec(2) + Job("hang"));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const Check check = CheckTrace(Read());
  EXPECT_EQ(check.waits().count(), 1);
  EXPECT_EQ(CheckTrace(ReadTrace(Words{folder_}, {.salvage = true})).verdict(), "ok");
}

TEST_F(RecordMpi, ASignalToTheCommandOpensTheWindow) {
  const Outcome outcome = Script(
      R"("$@" & shows "window opened" stats && kill -USR1 $! && shows barrier stats; found=$?
         touch "$JOB_END"; wait $! && exit $found)",
      Record({"--signal", "USR1"}) + Mpiexec(1) + Job("idle"));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_F(RecordMpi, PrintedVariablesRecordAJob) {
  const Outcome outcome = Script(R"(env $("$COMMREPLAY" record -o "$FOLDER" --print-env) "$@")",
                                 Mpiexec(2) + Job("collectives"));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(CountCalls(Read()), 20);
}

}  // namespace
}  // namespace commreplay
