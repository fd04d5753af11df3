#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace stand_in {

struct Registration {
  const char* start = nullptr;
  size_t bytes = 0;
  bool is_window = false;
};

struct Communicator {
  std::string id;
  int size = 0;
  int position = 0;
  int error = 0;
  bool is_aborted = false;
  std::set<std::string> connections;
  std::map<std::string, int64_t> sent_on;  // By channel.
  int64_t launches = 0;                    // They run one after the other.
  int64_t ended_launches = 0;
  void* profiler_context = nullptr;
  int64_t unreported_kernels = 0;
  int meetings = 0;
  std::list<Registration> registrations;
};

struct Call {
  std::string_view name;
  Communicator* communicator = nullptr;
  const char* in = nullptr;
  size_t in_bytes = 0;
  char* out = nullptr;
  size_t out_bytes = 0;
  size_t count = 0;
  int type = 0;
  int reduction = -1;
  int peer = -1;  // Or root.
  // In how many directions its launch is the first to reach the peer. NCCL needs both to agree.
  int new_directions = 0;
  void* profiler_handle = nullptr;

  [[nodiscard]] bool is_message() const { return name == "send" || name == "recv"; }
  // As NCCL defines it: the smaller buffer is the member's own share of the larger.
  [[nodiscard]] bool is_in_place() const {
    if (name == "all_gather") return in == out + communicator->position * in_bytes;
    if (name == "reduce_scatter") return out == in + communicator->position * out_bytes;
    return in == out;
  }
};

// One run of a call. Each message is a file, which its receiver removes.
class Exchange {
 public:
  // Runs of calls must be made in the order in which they were issued. The members of a collective
  // must give the same `grouping`.
  Exchange(const Call& call, const std::string& grouping);

  // Returns true once it has ended, and from then on.
  bool Advance();

 private:
  void Deliver();

  Call call_;
  std::string terms_;  // What both sides must agree on.
  std::vector<std::string> outgoing_paths_;
  std::vector<std::string> incoming_paths_;
  std::vector<std::string> received_;
  bool has_sent_ = false;
  bool has_ended_ = false;
};

// Returns what each member says, once all have.
std::vector<std::string> Meet(Communicator& communicator, const std::string& own_words);

}  // namespace stand_in
