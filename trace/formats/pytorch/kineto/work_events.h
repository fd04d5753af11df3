#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "trace/formats/pytorch/kineto/profile_event.h"
#include "trace/formats/pytorch/timeline.h"

namespace commreplay {

// What a "python_function" event is good for. Quick enough to ask of each.
enum class FrameKind : uint8_t { kLibrary, kUsersFunction, kModule, kGarbageCollection };
FrameKind KindOfFrame(std::string_view name);
bool IsGarbageCollection(std::string_view frame);

// One that the autograd engine runs.
bool IsBackwardOperator(std::string_view name);

// The operator that adds a parameter's gradient, and the one around it in which hooks such as
// DDP's run. Quick enough to ask of every event.
inline bool IsGradientOperator(std::string_view name) {
  return name.ends_with("torch::autograd::AccumulateGrad");
}

// Collects the events around the calls of one capture of one rank.
class WorkEvents {
 public:
  // Its index in ProfileWork::device, if it was timed.
  Maybe<int32_t> AddActivity(WorkKind kind, const ProfileEvent& event, std::string_view name);
  void AddStatedWait(const ProfileEvent& event, std::string_view name);
  void AddOperator(std::string_view name, const Extent& extent);
  void AddGradientOperator(const ProfileEvent& event, std::string_view name);
  void AddModule(std::string_view name, const Extent& extent);
  void AddFrame(std::string_view name, const Extent& extent);

  // Fills in the timeline's work and call sites, given its annotations, and its kernels' launches.
  // `runtime_calls` are in order of correlation.
  void Finish(std::vector<RuntimeCall> runtime_calls, Timeline& timeline) &&;

 private:
  struct Origin {
    Maybe<int64_t> correlation;
    bool blocks_host = false;
  };
  struct Sync {
    int64_t correlation = 0;
    Maybe<int32_t> stream;
    int32_t awaited_stream = 0;
    int64_t record_correlation = 0;
  };

  NameId IdOfName(std::string_view name, std::string (*shorten)(std::string_view));
  [[nodiscard]] Maybe<int32_t> RuntimeCallOf(Maybe<int64_t> correlation) const;
  void JoinRuntimeCalls(Timeline& timeline);
  void AddAnnotations(const Timeline& timeline);

  ProfileWork work_;
  CallSites sites_;
  std::vector<Origin> origins_;  // By device activity.
  std::vector<Sync> syncs_;
  std::map<int32_t, int64_t> kernels_by_stream_;
  std::map<std::string, NameId, std::less<>> name_ids_;
};

}  // namespace commreplay
