#include <csignal>
#include <filesystem>

#include "tests/support/harness.h"
#include "tests/support/paths.h"

namespace commreplay {
namespace {

class RecordCommand : public testing::Test {
 protected:
  [[nodiscard]] Outcome Record(std::vector<std::string> words) const {
    words.insert(words.begin(), {"record", "-o", folder_.PathOf("trace")});
    return RunCommreplay(words);
  }

  // In which "$@" runs the recorder, up to its flags.
  [[nodiscard]] Outcome Script(const std::string& script) const {
    return RunProgram({"sh", "-c", "cd \"$0\"; " + script, folder_.path(), BuildPath("commreplay"),
                       "record", "-o", "trace"});
  }

  TempFolder folder_;
};

TEST_F(RecordCommand, PassesOnTheStatusAndLeavesOutputAlone) {
  const Outcome outcome = Record({"--", "sh", "-c", "echo \"$1\" | cat; exit 7", "sh", "--help"});
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.out, "--help\n");
  EXPECT_EQ(Record({"--", "sh", "-c", "kill -PIPE $$"}).status, 128 + SIGPIPE);
  EXPECT_EQ(Record({"--", "no-such-program"}).status, 127);
  EXPECT_TRUE(std::filesystem::is_empty(folder_.PathOf("trace")));
}

TEST_F(RecordCommand, PassesSignalsOn) {
  EXPECT_EQ(
      Script(R"("$@" -- sh -c 'trap "exit 9" TERM; touch ready; while :; do sleep 0.05; done' &
                      until [ -e ready ]; do sleep 0.05; done; kill $!; wait $!)")
          .status,
      9);
}

TEST_F(RecordCommand, SaysWhyNothingWasRecorded) {
  const Outcome outcome = Record({"--", "true"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(Mentions(outcome.err, {"statically", "2.27"}));
}

TEST_F(RecordCommand, AnMpiOfAThirdKindRunsUnharmedAndIsNamed) {
  const Outcome outcome = Record(
      {"--", BuildPath("tests/record/load_other_mpi"), BuildPath("tests/record/libother_mpi.so")});
  EXPECT_EQ(outcome.status, 42);
  EXPECT_TRUE(Mentions(outcome.err, {"Third MPI 1.0"}));
  EXPECT_TRUE(Mentions(RunCommreplay({"stats", folder_.PathOf("trace")}).err, {"Third MPI 1.0"}));
}

TEST_F(RecordCommand, RefusesAFolderThatHoldsARecording) {
  std::filesystem::create_directory(folder_.PathOf("trace"));
  const std::string earlier = folder_.Write("trace/host.1.mpi.crec", "earlier");
  for (const Outcome& outcome : {Record({"--", "echo", "ran"}), Record({"--print-env"})}) {
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_TRUE(Mentions(outcome.err, {"host.1.mpi.crec"}));
  }
  EXPECT_EQ(ContentsOf(earlier), "earlier");
}

TEST_F(RecordCommand, LeavesAnotherProfilerItsPlace) {
  const Outcome refused = Script(R"(NCCL_PROFILER_PLUGIN=libinspector.so "$@" -- true)");
  EXPECT_EQ(refused.status, 2);
  EXPECT_TRUE(Mentions(refused.err, {"libinspector.so", "--only mpi"}));
  EXPECT_EQ(
      Script(R"(NCCL_PROFILER_PLUGIN=x "$@" --only mpi -- printenv NCCL_PROFILER_PLUGIN)").out,
      "x\n");
}

TEST_F(RecordCommand, PrintsVariablesThatAShellReadsBack) {
  const Outcome outcome = Script(R"sh(mkdir "it's here" && cd "it's here" &&
      eval "$(LD_PRELOAD=libm.so.6 ASAN_OPTIONS=verify_asan_link_order=0 "$@" --duration 1.5 --print-env)" &&
      echo "$COMMREPLAY_RECORD_DIR $COMMREPLAY_RECORD_DURATION_MS $LD_PRELOAD")sh");
  EXPECT_TRUE(Mentions(outcome.out, {"/it's here/trace 1500 libm.so.6:", "libcommreplay-mpi.so"}));
}

TEST_F(RecordCommand, RefusesBadFlags) {
  for (const std::vector<std::string>& words :
       std::vector<std::vector<std::string>>{{},
                                             {"--print-env", "--", "true"},
                                             {"--max-size", "1", "--", "true"},
                                             {"--signal", "KILL", "--", "true"},
                                             {"--signal", "USR1", "--delay", "1", "--", "true"}}) {
    EXPECT_EQ(Record(words).status, 2) << testing::PrintToString(words);
  }
}

}  // namespace
}  // namespace commreplay
