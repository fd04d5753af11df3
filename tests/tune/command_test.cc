// The whole command, with real replays of one rank on the stand-in. A script plays the launcher. It
// writes its own time for a pass into each result, so no test depends on how fast anything runs.

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <filesystem>

#include "report/tuning/document.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/formats/ctrace/ctrace.h"
#include "tune/runs/runner.h"

namespace commreplay::tune {
namespace {

// Like a launcher on another host, it passes on none of its own environment.
constexpr const char* kLauncher = R"script(
echo >> starts
if [ -e interrupt ] && [ "$(wc -l < starts)" = 5 ]; then kill -TERM $PPID; sleep 200; fi
for word; do case $word in
  --output=*) result=${word#*=};;
  PASS_US=*) pass_us=${word#*=};;
  --nccl-library=*slow*) pass_us=150;;
  FAULT=crash) echo no route to host; exit 9;;
  FAULT=lost) shift; shift; set -- env "$@";;
esac; done
rm -rf stand-in && mkdir stand-in
env -i PATH="$PATH" LD_LIBRARY_PATH="$STAND_IN" STAND_IN_FOLDER="$PWD/stand-in" "$@" || exit
sed -i "s/\"total_time_us\": [0-9.e+-]*/\"total_time_us\": ${pass_us:-100}/" "$result"
)script";

class TuneCommand : public testing::Test {
 protected:
  TuneCommand() {
    folder.Write("launcher.sh", kLauncher);
    folder.Write("job.ctrace", EncodeCtrace(TraceOf({{Collective(Op::kAllReduce, 1024, 1)}})));
  }

  Outcome Run(const Words& flags) {
    Words words = {"env",
                   "-C",
                   folder.path(),
                   "STAND_IN=" + BuildPath("stand_in"),
                   "NCCL_DEBUG_FILE=job" + std::to_string(++jobs) + ".log",
                   BuildPath("commreplay"),
                   "tune",
                   "job.ctrace",
                   "--launcher",
                   "sh launcher.sh",
                   "--passes=1",
                   "--warmup=1",
                   "--format=json"};
    words.insert(words.end(), flags.begin(), flags.end());
    Outcome outcome = RunProgram(words);
    tuning.Clear();
    if (!outcome.out.empty()) {
      EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(outcome.out, &tuning).ok());
    }
    return outcome;
  }

  [[nodiscard]] int64_t Starts() const { return std::ssize(ContentsOf(folder.PathOf("starts"))); }

  TempFolder folder;
  Tuning tuning;
  int jobs = 0;  // A search may resume in another.
};

TEST_F(TuneCommand, ResumesAnInterruptedSearchAndThenTidiesUp) {
  const Words flags = {"--try", "PASS_US=60,300"};
  folder.Write("interrupt", "");
  EXPECT_EQ(Run(flags).status, 1);
  EXPECT_EQ(tuning.status(), kTuningInterrupted);
  EXPECT_TRUE(tuning.recommended().empty());
  const std::string runs = tuning.runs_folder();
  EXPECT_TRUE(Mentions(Run({"--try", "PASS_US=61", "--runs", runs}).err, {"another search"}));

  const Outcome outcome = Run(flags);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(tuning.recommended().at("PASS_US"), "60");
  EXPECT_EQ(tuning.exports(0), "export PASS_US=60");
  EXPECT_NEAR(tuning.confirmation().gain(), 0.4, 1e-9);
  EXPECT_EQ(NotesOf(tuning.notes()).Count(NoteId::kRunsResumed), 4);
  EXPECT_EQ(Starts(), tuning.runs() + 1);
  EXPECT_FALSE(std::filesystem::exists(runs));
}

TEST_F(TuneCommand, ReportsCandidatesThatFailAndGoesOn) {
  const Outcome outcome = Run(
      {"--try", "FAULT=crash,lost", "--try", "STAND_IN_CORRUPT_RANK=0", "--try", "PASS_US=300"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  ASSERT_EQ(tuning.trials_size(), 4);
  EXPECT_TRUE(Mentions(tuning.trials(0).failure(), {"9", "no route to host"}));
  EXPECT_TRUE(Mentions(tuning.trials(1).failure(), {"FAULT=lost", "every rank"}));
  EXPECT_EQ(tuning.trials(2).status(), kStatusWrongData);
  EXPECT_EQ(tuning.trials(3).outcome(), kSlowerOutcome);
  EXPECT_TRUE(tuning.recommended().empty());
}

TEST_F(TuneCommand, GoesOnIfACandidateHidesTheLauncher) {
  const Outcome outcome = Run({"--try", "PATH=/no/such/folder"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(tuning.trials(0).status(), kStatusFailed);
}

TEST_F(TuneCommand, TellsTheLogWhyItStoppedIfTheReportGoesToAFile) {
  folder.Write("launcher.sh", std::string("[ ! -e starts ] || exit 1") + kLauncher);
  const Outcome outcome = Run({"--try", "A=1", "-o", "tuning.json"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(Mentions(outcome.err, {"No answer yet", "resumes"}));
}

TEST_F(TuneCommand, StopsIfTheBaselineKeepsFailingOrHanging) {
  const Words flags = {"--try", "A=1", "--runs", "runs"};
  folder.Write("launcher.sh", std::string("[ ! -e starts ] || exit 1") + kLauncher);
  ASSERT_EQ(Run(flags).status, 1);
  EXPECT_EQ(tuning.status(), kTuningBaselineFailed);
  folder.Write("launcher.sh", "sleep 200");
  Words limited = flags;
  limited.insert(limited.end(), {"--run-timeout", "0.1"});
  EXPECT_EQ(Run(limited).status, 1);
  EXPECT_TRUE(Mentions(tuning.failure(), {"--run-timeout"}));
}

TEST_F(TuneCommand, ExitsWith1IfTheSecondLibraryIsSlower) {
  const std::string library = BuildPath("stand_in/libnccl.so.2");
  std::filesystem::create_symlink(library, folder.PathOf("slow.so"));
  const Outcome outcome = Run({"--nccl-library", library, "--nccl-library", "slow.so"});
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_EQ(tuning.verdict(), "regressed");
  EXPECT_NEAR(tuning.trials(0).gain(), -0.5, 1e-9);
}

TEST_F(TuneCommand, AsksTheSimulatorWhatToTry) {
  const Outcome outcome = Run({"--system", "h100-sxm"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(NotesOf(tuning.notes()).Count(NoteId::kCandidatesSimulated), 1);
  EXPECT_EQ(tuning.trials_size(), 0);  // Nothing changes a call on one rank.
}

TEST_F(TuneCommand, RefusesBadFlagsBeforeAnyRun) {
  for (const Words& flags : {Words{"--backend", "mpi"}, Words{"--budget", "soon"},
                             Words{"--coalesce"}, Words{"--nccl-library", "/no/such.so"}}) {
    EXPECT_EQ(Run(flags).status, 2) << flags.front();
  }
  EXPECT_FALSE(std::filesystem::exists(folder.PathOf("starts")));
}

TEST(TuneUnderALauncher, IsRefusedButNotInABatchScript) {
  const auto message = [](const char* rank, const char* size) {
    const Outcome outcome = RunProgram({"env", rank, size, BuildPath("commreplay"), "tune"});
    EXPECT_EQ(outcome.status, 2);
    return outcome.err;
  };
  EXPECT_TRUE(Mentions(message("PMI_RANK=0", "PMI_SIZE=2"), {"rank 0 of 2", "start it once"}));
  EXPECT_FALSE(Mentions(message("SLURM_PROCID=0", "SLURM_NTASKS=16"), {"start it once"}));
}

}  // namespace
}  // namespace commreplay::tune
