#pragma once

#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "trace/formats/nccl/log/line.h"
#include "trace/formats/nccl/ranks.h"

namespace commreplay {

// Follows what one process logs. It keeps views of the log's text.
class LoggedProcess {
 public:
  [[nodiscard]] bool Knows(std::string_view communicator) const {
    return live_.contains(communicator);
  }

  // These two throw an Error where the process starts over.
  void AddVersion(std::string_view text, Notes& notes);
  void AddCommunicator(const CommunicatorMessage& message);

  void AddCall(const CallMessage& message, const LogPrefix& prefix, Notes& notes);
  void StartGroup(int64_t thread);
  void EndGroup(int64_t thread);

  // One rank for each GPU that the process drives, with calls, communicators and device.
  std::vector<NcclRank> TakeRanks(Notes& notes);

 private:
  // What an address stood for, from its creation to its end.
  struct Handle {
    Communicator communicator;
    Maybe<int32_t> device;
    std::string_view bus_id;
    bool is_ready = false;
    int32_t tagged_device = 0;
    Maybe<int64_t> first_launch_count;
    bool counts_launches = false;  // Since 2.27, opCount stays 0 inside a node.
    Maybe<int64_t> last_launch_count;
    bool counts_collectives = true;  // It has no other calls, and opCount rose with each.
  };

  struct OpenGroup {
    int64_t depth = 0;
    int32_t number = 0;
  };

  int32_t SlotOf(std::string_view communicator);
  [[nodiscard]] std::string IdOf(const CommunicatorMessage& message) const;
  [[nodiscard]] bool DrivesHandlesInTurn() const;
  void SettleDevices(Notes& notes);

  std::set<std::string_view> versions_;
  std::vector<Handle> handles_;
  std::map<std::string_view, int32_t> live_;
  std::map<std::string_view, int32_t> streams_;
  std::map<int64_t, OpenGroup> groups_by_thread_;
  int32_t groups_ = 0;
  bool has_info_calls_ = false;
  // Slots index handles_, and in_bytes is NCCL's count: a size may be logged only at the end.
  std::vector<Call> calls_;
  std::vector<Maybe<int64_t>> launch_counts_;
};

}  // namespace commreplay
