#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/formats/pytorch/host_rank.h"
#include "trace/formats/pytorch/kineto/pickers.h"
#include "trace/formats/pytorch/kineto/profile_event.h"
#include "trace/formats/pytorch/kineto/work_events.h"

namespace commreplay {

// Collects the events of one capture of one rank. They come in three rounds, each of which tells
// what is worth keeping in the next.
class RankEvents {
 public:
  // Calls, steps, the device's work, and operators that mean more than their time.
  void AddCall(const ProfileEvent& event, ParsedEvent parsed);
  void AddKernel(const ProfileEvent& event, std::string_view name, std::optional<ParsedEvent> call);
  void AddOtherEssential(const ProfileEvent& event, std::string_view name);
  void EndFirstRound();

  // The runtime's calls, and the operators if they are the job's compute.
  void SurveyRuntimeCall(const ProfileEvent& event);
  void SurveyOperator(const ProfileEvent& event, std::string_view name);
  void EndSecondRound();

  // The same again, and the annotations and frames.
  void PickRuntimeCall(const ProfileEvent& event);
  void PickOperator(const ProfileEvent& event, std::string_view name);
  void PickRegion(const ProfileEvent& event, std::string_view name);

  HostRank Finish() &&;

 private:
  void AddCopy(const ProfileEvent& event, std::string_view name);
  void AddLibraryOperator(const ProfileEvent& event, std::string_view name);
  void Cover(const ProfileEvent& event);
  const std::optional<Traffic>& CachedTrafficOf(std::string_view name);

  Timeline timeline_{.counts_nanoseconds = true};
  Window window_;
  Maybe<int64_t> process_id_;
  WorkEvents work_;
  RuntimeCallPicker runtime_calls_;
  RegionPicker regions_;
  std::vector<Maybe<int64_t>> correlations_of_traffic_;
  bool has_launches_ = false;
  bool has_cpu_calls_ = false;
  bool has_gpu_calls_ = false;
  bool has_only_device_annotations_ = false;
  std::map<std::string, std::optional<Traffic>, std::less<>> traffic_by_name_;
};

}  // namespace commreplay
