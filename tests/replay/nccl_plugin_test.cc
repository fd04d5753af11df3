// Gives the NCCL plugin the events that the stand-in has no cause for, in a process of its own.

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <thread>

#include "record/nccl/profiler_api.h"
#include "record/settings.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "trace/base/note_ids.h"
#include "trace/formats/read.h"

namespace commreplay {
namespace {

namespace nccl = record::nccl;

const std::string kPlugin = BuildPath("lib/commreplay/libnccl-profiler-commreplay.so");

// Position 1 of 2, in version 7. Each call has four floats.
class PluginUser {
 public:
  explicit PluginUser(uint64_t id = 7, int position = 1) {
    int mask = 0;
    plugin_->init(&context_, id, &mask, "", 1, 2, position, [] {});
  }
  PluginUser(const PluginUser&) = delete;
  PluginUser& operator=(const PluginUser&) = delete;
  ~PluginUser() {
    plugin_->finalize(context_);
    dlclose(library_);
  }

  void* Start(nccl::EventV5 event) {
    void* handle = nullptr;
    plugin_->start_event(context_, &handle, &event);
    return handle;
  }

  void* Issue(const char* function, bool is_captured = false) {
    void* const group = Start({.type = nccl::kUserGroup});
    void* const call =
        Start({.type = nccl::kCollectiveCall,
               .parent = group,
               .collective_call = {function, 4, "ncclFloat32", 0, nullptr, is_captured}});
    plugin_->stop_event(group);
    return call;
  }

  void Launch(void* call, nccl::CollectiveEvent event = {}, uint64_t type = nccl::kCollective) {
    Start({.type = nccl::kKernel});
    Start({.type = type, .parent = call, .collective = event});
  }

 private:
  void* library_ = dlopen(kPlugin.c_str(), RTLD_NOW | RTLD_LOCAL);
  const nccl::ProfilerV5* plugin_ =
      static_cast<nccl::ProfilerV5*>(dlsym(library_, "ncclProfiler_v7"));
  void* context_ = nullptr;
};

Trace Record(void (*job)()) {
  const TempFolder folder;
  EXPECT_EXIT(
      {
        setenv(record::kFolderVariable, folder.path().c_str(), 1);
        job();
        std::exit(0);
      },
      testing::ExitedWithCode(0), "");
  return ReadTrace(std::vector{folder.path()}, {});
}

TEST(NcclPlugin, TellsInPlaceFromTheAddresses) {
  const Trace trace = Record([] {
    PluginUser user;
    std::array<float, 8> data{};
    for (const char* function : {"AllReduce", "AllGather", "ReduceScatter"}) {
      user.Launch(user.Issue(function), {.input = data.data(), .output = data.data()});
      user.Launch(user.Issue(function), {.input = &data[4], .output = data.data()});
      user.Launch(user.Issue(function), {.input = data.data(), .output = &data[4]});
    }
    user.Launch(user.Issue("Broadcast"), {.output = data.data()});
  });
  std::string found;
  for (const Call& call : trace.programs[0].calls) found += "?io"[static_cast<int>(call.buffers)];
  EXPECT_EQ(found, "ioooioooi?");
}

TEST(NcclPlugin, KnowsSymmetricKernelsAndCopyEngines) {
  const Trace trace = Record([] {
    PluginUser user;
    user.Launch(user.Issue("AllReduce"),
                {.algorithm = "AGxLL_R", .protocol = "", .is_symmetric = true});
    user.Launch(user.Issue("AlltoAll"), {.input = &user, .output = &user},
                nccl::kCopyEngineCollective);
  });
  const std::vector<Call>& calls = trace.programs[0].calls;
  ASSERT_EQ(calls.size(), 2);
  EXPECT_EQ(calls[0].choice, Choice{Algorithm::kSymmetric});
  EXPECT_TRUE(calls[1].op == Op::kAllToAll && calls[1].even);
  EXPECT_EQ(calls[1].in_bytes, 32);
  EXPECT_EQ(calls[1].buffers, Buffers::kInPlace);
}

TEST(NcclPlugin, DoesNotTakeACaptureForAReplay) {
  const Trace trace = Record([] {
    PluginUser user;
    user.Launch(user.Issue("AllGather", /*is_captured=*/true));
    void* const replayed = user.Issue("AllReduce", /*is_captured=*/true);
    std::jthread([&] {
      for (int replay = 0; replay < 3; ++replay) user.Launch(replayed);
    });
  });
  EXPECT_EQ(CountCalls(trace), 3);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kCapturedCallsNotReplayed), 1);
}

TEST(NcclPlugin, KeepsOneFileAcrossUnloadingAndThreads) {
  constexpr int kCalls = 5000;
  const Trace trace = Record([] {
    for (const uint64_t id : {7, 8}) {
      const auto run = [id](int position) {
        PluginUser user(id, position);
        for (int call = 0; call < kCalls; ++call) user.Launch(user.Issue("AllReduce"));
      };
      const std::jthread other(run, 0);
      run(1);
    }
  });
  ASSERT_EQ(trace.ranks.size(), 2);
  EXPECT_EQ(trace.groups.size(), 2);
  EXPECT_EQ(trace.programs.size(), 1);
  EXPECT_EQ(CountCalls(trace), 4 * kCalls);
}

}  // namespace
}  // namespace commreplay
