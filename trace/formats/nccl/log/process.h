#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/formats/nccl/log/line.h"
#include "trace/formats/nccl/log/logged_communicator.h"
#include "trace/formats/nccl/log/tuning.h"

namespace commreplay {

// Follows what is logged under one host name and process id. It keeps views of the log's text.
class LoggedProcess {
 public:
  [[nodiscard]] bool Knows(std::string_view address) const { return live_.contains(address); }
  [[nodiscard]] std::span<const LoggedCommunicator> communicators() const { return communicators_; }
  [[nodiscard]] std::span<const Call> calls() const { return calls_; }
  [[nodiscard]] const std::set<std::string_view>& version_lines() const { return versions_; }
  // How often opCount rose without a line, on communicators that have only collectives.
  [[nodiscard]] int64_t CountUnloggedLaunches() const;

  void AddVersion(std::string_view text, int64_t line, Notes& notes);
  void AddCommunicator(const CommunicatorMessage& message);
  void AddCall(const CallMessage& message, const LogPrefix& prefix, Notes& notes);
  void AddTuning(const TuningMessage& message, Notes& notes);
  void StartGroup(int64_t thread);
  void EndGroup(int64_t thread);

  // One rank for each GPU, with calls, communicators and device. An Error if the process started
  // over.
  std::vector<NcclRank> TakeRanks(Notes& notes);

 private:
  struct OpenGroup {
    int64_t depth = 0;
    int32_t number = 0;
  };

  // A version line that came again: from a second run, or from another container of this run.
  struct RepeatedVersion {
    int64_t line = 0;
    size_t earlier_communicators = 0;
  };

  int32_t SlotOf(std::string_view address);
  [[nodiscard]] std::string IdOf(const CommunicatorMessage& message) const;
  void ReuseAddress(const CommunicatorMessage& message);
  [[nodiscard]] bool JoinsEarlierCommunicator(const RepeatedVersion& version) const;
  [[nodiscard]] std::vector<int32_t> StreamsWithoutFusedText() const;

  std::set<std::string_view> versions_;
  std::vector<RepeatedVersion> repeated_versions_;
  std::vector<LoggedCommunicator> communicators_;
  std::map<std::string_view, int32_t> live_;  // Slots by address.
  std::map<std::string_view, int32_t> streams_;
  std::map<int64_t, OpenGroup> groups_by_thread_;
  int32_t groups_ = 0;
  bool has_info_calls_ = false;
  // Slots index communicators_, and in_bytes is NCCL's count: a size may be logged only at the end.
  std::vector<Call> calls_;
  // The calls that a TUNING line may be about. A launch's lines follow all of its calls.
  std::vector<size_t> untuned_calls_;
  bool is_after_tuning_ = false;
};

}  // namespace commreplay
