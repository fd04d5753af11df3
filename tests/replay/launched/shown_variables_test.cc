#include "tests/replay/launched/launcher.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

TEST(ShowEnv, RecordsAVariableOnlyIfAllRanksAgreeOnIt) {
  Launcher launcher("sockets", OnAllRanks(2, {Collective(Op::kAllReduce, 64, 2)}));
  launcher.environment = {"SHARED=a b,c"};
  const Result result =
      launcher.Succeed({"--show-env=SHARED", "--show-env=RANK", "--show-env=NOT_SET_ANYWHERE"});
  const auto& settings = result.environment().settings();
  EXPECT_EQ(settings.at("SHARED"), "a b,c");
  EXPECT_FALSE(settings.contains("RANK") || settings.contains("NOT_SET_ANYWHERE"));
  EXPECT_EQ(CountOfNotes(result, NoteId::kVariableDiffers), 1);
}

TEST(ShowEnv, RecordsWhatSteersTheLibrariesButNoSecret) {
  Launcher launcher("sockets", OnAllRanks(2, {Collective(Op::kAllReduce, 64, 2)}));
  launcher.environment = {"FI_PROVIDER=efa", "NCCL_PLUGIN_TOKEN=a", "OTHER=b"};
  const Result result = launcher.Succeed({});
  const auto& settings = result.environment().settings();
  EXPECT_EQ(settings.at("FI_PROVIDER"), "efa");
  EXPECT_FALSE(settings.contains("NCCL_PLUGIN_TOKEN") || settings.contains("OTHER"));
}

}  // namespace
}  // namespace commreplay
