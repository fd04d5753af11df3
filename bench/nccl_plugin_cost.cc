// What the recorder's plugin costs an all_reduce, with the events that NCCL 2.28 gives it. The
// job's thread pays for the call and its launch, and a thread of NCCL's for each channel; here one
// thread does both in turn.
//
// Usage: nccl_plugin_cost PLUGIN FOLDER; it leaves a file of 100 MB in the folder.

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "record/nccl/profiler_api.h"
#include "record/writer.h"

namespace commreplay::record::nccl {
namespace {

constexpr int kCallsPerRound = 4096;  // Each round pays for the file's growth once.
constexpr int kRounds = 101;
constexpr int kGroupStarted = 23;
constexpr int kGroupEnding = 24;

class Driver {
 public:
  explicit Driver(const ProfilerV5& plugin) : plugin_(plugin) {
    int mask = 0;
    plugin_.init(&context_, 1, &mask, "", 1, 8, 0, [] {});
  }

  void* Call() {
    void* const group = Start(group_, nullptr);
    plugin_.record_state(group, kGroupStarted, nullptr);
    void* const call = Start(call_, group);
    plugin_.stop_event(call);
    plugin_.record_state(group, kGroupEnding, nullptr);
    void* const kernel = Start(kernel_, nullptr);
    void* const launched = Start(launch_, call);
    plugin_.stop_event(launched);
    plugin_.stop_event(kernel);
    plugin_.stop_event(group);
    return launched;
  }

  void RunChannels(void* launched, int channels) {
    StateArguments end{(channel_.channel.start_stamp += 10'000) + 5'000};
    for (int channel = 0; channel < channels; ++channel) {
      void* const handle = Start(channel_, launched);
      plugin_.record_state(handle, kChannelEnded, &end);
      plugin_.stop_event(handle);
    }
  }

 private:
  void* Start(EventV5& event, void* parent) {
    void* handle = nullptr;
    event.parent = parent;
    plugin_.start_event(context_, &handle, &event);
    return handle;
  }

  const ProfilerV5& plugin_;
  void* context_ = nullptr;
  EventV5 group_{.type = kUserGroup};
  EventV5 call_{.type = kCollectiveCall,
                .collective_call = {"AllReduce", 1024, "ncclFloat32", 0, this}};
  EventV5 kernel_{.type = kKernel};
  EventV5 launch_{
      .type = kCollective,
      .collective = {0, "AllReduce", this, this, 1024, 0, "ncclFloat32", 1, 16, "RING", "LL128"}};
  EventV5 channel_{.type = kChannel, .channel = {}};
};

// Prints the medians over rounds. False if the plugin does not record, which it has explained.
bool Measure(const ProfilerV5& plugin, int channels) {
  Driver driver(plugin);
  std::vector<int64_t> calls_ns;
  std::vector<int64_t> channels_ns;
  std::vector<void*> launched(kCallsPerRound);
  for (int round = 0; round < kRounds; ++round) {
    const int64_t start_ns = NowNs();
    for (void*& handle : launched) handle = driver.Call();
    const int64_t called_ns = NowNs();
    for (void* handle : launched) driver.RunChannels(handle, channels);
    channels_ns.push_back(NowNs() - called_ns);
    calls_ns.push_back(called_ns - start_ns);
  }
  if (launched.back() == nullptr) return false;
  const auto per_call_ns = [](std::vector<int64_t>& rounds_ns) {
    std::ranges::sort(rounds_ns);
    return static_cast<double>(rounds_ns[kRounds / 2]) / kCallsPerRound;
  };
  std::printf("%2d channels: %4.0f ns on the job's thread, %4.0f ns on NCCL's\n", channels,
              per_call_ns(calls_ns), per_call_ns(channels_ns));
  return true;
}

int Run(const char* path, const char* folder) {
  setenv(kFolderVariable, folder, 1);
  void* const library = dlopen(path, RTLD_NOW);
  void* const plugin = library != nullptr ? dlsym(library, "ncclProfiler_v5") : nullptr;
  if (plugin == nullptr) {
    std::fprintf(stderr, "nccl_plugin_cost: %s\n", dlerror());
    return 2;
  }
  for (const int channels : {1, 4, 16, 32}) {
    if (!Measure(*static_cast<const ProfilerV5*>(plugin), channels)) return 2;
  }
  return 0;
}

}  // namespace
}  // namespace commreplay::record::nccl

int main(int argc, char** argv) {
  if (argc == 3) return commreplay::record::nccl::Run(argv[1], argv[2]);
  std::fputs("usage: nccl_plugin_cost PLUGIN FOLDER\n", stderr);
  return 2;
}
