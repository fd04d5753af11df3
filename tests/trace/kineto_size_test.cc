// A profile's size and order must change neither what is read nor how much is kept.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <any>
#include <string>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/formats/common/format.h"
#include "trace/formats/ctrace/json.h"
#include "trace/formats/pytorch/join.h"
#include "trace/formats/pytorch/kineto/event_log.h"

namespace commreplay {
namespace {

constexpr double kStartUs = 5e6;

ProfileWriter GpuJob() {
  ProfileWriter profile;
  profile.Annotation("ProfilerStep#1", kStartUs, 9000)
      .Event("python_function", "train.py(3): step", kStartUs + 900, 500)
      .Kernel(kStartUs + 100, kStartUs + 120, 700, 7, "gemm")
      .Call("allreduce", kStartUs + 1000);
  return profile;
}

ProfileWriter CpuJob() {
  ProfileWriter profile;
  profile.Annotation("ProfilerStep#1", kStartUs, 9000)
      .Operator("aten::mm", kStartUs + 100, 700)
      .Operator("c10d::allreduce_", kStartUs + 1000, 20)
      .Annotation("gloo:all_reduce", kStartUs + 1010, 900);
  return profile;
}

// How many of the host's events the reader holds on to.
size_t KeptEvents(const ProfileWriter& profile) {
  const TempFolder folder;
  const InputFile file(folder.Write("profile.json", profile.Text()));
  const auto formats = Formats();
  const auto part = std::any_cast<PytorchFile>(
      std::ranges::find(formats, kProfileFormatName, &Format::name)->parse(file, {}));
  EXPECT_TRUE(file.loaded_bytes().empty() || file.is_all_head());
  const ProfileWork& work = part.ranks.at(0).work;
  return work.runtime_calls.size() + work.operators.size() + work.annotations.size() +
         work.names.size();
}

TEST(KinetoSize, EventsThatSayNothingOfTheJobAreNotKept) {
  for (const ProfileWriter& job : {GpuJob(), CpuJob()}) {
    for (const char* category :
         {"cpu_op", "python_function", "user_annotation", "gpu_user_annotation", "cuda_runtime"}) {
      ProfileWriter padded = job;
      padded.OnThread(1);
      for (int index = 0; index < 500; ++index) {
        padded.Event(category, fmt::format("idle.py({}): f", index), kStartUs + 3000 + 2 * index, 1,
                     fmt::format(R"("correlation": {})", 100'000 + index));
      }
      EXPECT_LE(KeptEvents(padded), KeptEvents(job) + 1) << category;
      EXPECT_EQ(EncodeCtraceJson(padded.Read()), EncodeCtraceJson(job.Read())) << category;
    }
  }
}

TEST(KinetoSize, PollingOnTheJobsThreadIsNotKept) {
  ProfileWriter padded = GpuJob();
  for (int index = 0; index < 500; ++index) {
    padded.Event("cuda_runtime", "cudaEventQuery", kStartUs + 3000 + 2 * index, 1,
                 fmt::format(R"("correlation": {})", 100'000 + index));
  }
  EXPECT_LE(KeptEvents(padded), KeptEvents(GpuJob()) + 2);
}

TEST(KinetoSize, ALongMemberMayComeFirst) {
  std::string frames;
  for (int id = 0; id < 5000; ++id) frames += fmt::format(R"("{}": {{"name": "f"}},)", id);
  const std::string text =
      R"({"stackFrames": {)" + frames + R"("last": {}}, )" + GpuJob().Text().substr(1);
  EXPECT_EQ(CountCalls(ReadFiles({{"t.json", text}})), 1);
}

TEST(KinetoSize, AnImpossibleOperatorMattersOnlyOnCpus) {
  EXPECT_EQ(CountCalls(ProfileWriter().Operator("aten::mm", 9e18, 1).Call("allreduce", 9).Read()),
            1);
  EXPECT_TRUE(Mentions(ErrorOf([] { (void)CpuJob().Operator("aten::mm", 9e18, 1).Read(); }),
                       {"operator", "impossible"}));
}

TEST(EventLog, GivesBackWhatOutgrowsItsMemory) {
  constexpr int64_t kEvents = 9000;
  const auto name_of = [](int64_t index) {
    return index % 3 == 0 ? "" : std::string(2000, 'n') + std::to_string(index % 7000);
  };
  const auto correlation_of = [](int64_t index) {
    return index % 2 == 0 ? -index : Maybe<int64_t>();
  };
  EventLog log;
  for (int64_t index = 0; index < kEvents; ++index) {
    log.Append({.start_ns = index << 40, .correlation = correlation_of(index)}, name_of(index));
  }
  int64_t seen = 0;
  int64_t same = 0;
  log.ForEach([&](const ProfileEvent& event, std::string_view name) {
    same += event.start_ns == seen << 40 && event.correlation == correlation_of(seen) &&
            name == name_of(seen);
    ++seen;
  });
  EXPECT_EQ(seen, kEvents);
  EXPECT_EQ(same, kEvents);
}

}  // namespace
}  // namespace commreplay
