#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/base/maybe.h"

namespace commreplay {

// The syntax of NCCL's log. Every view points into the line.

// "node1:4711:4720 [3] NCCL INFO ".
struct LogPrefix {
  std::string_view host;  // Other output may be fused to its front.
  int64_t pid = 0;
  int64_t thread = 0;
  int32_t device = 0;  // The thread's current one, which need not be the communicator's.
};

struct LogMessage {
  std::optional<LogPrefix> prefix;
  std::string_view text;
  std::string_view lead;  // What stands before the prefix on its line, such as a launcher's label.
};

// Usually one or none. Old versions write prefix and text apart, so that the processes' pieces mix:
// a line may then hold several prefixes, or a text without one.
void FindMessages(std::string_view line, std::vector<LogMessage>& messages);

// The pointer with which a word begins: "0x7b", or "(nil)" for the default stream.
std::string_view LeadingPointer(std::string_view word);

// "NCCL version 2.28.9+cuda13.0", which a copy of the library prints once in a process's life.
bool IsVersionMessage(std::string_view text);

// "2.28.9" from such a message anywhere in a line, with or without a prefix, or nothing.
std::string VersionInLine(std::string_view line);

// "AllReduce: opCount 1f ... count 8 datatype 7 op 0 root 0 comm 0x5a [nranks=2] stream 0x7b", or
// at TRACE level "ncclAllReduce(7f00,7f00,8,7,0,0,0x5a,0x7b)".
struct CallMessage {
  std::string_view function;
  bool is_whole = false;  // If not, the fields below are not to be used.
  bool is_trace_level = false;
  int64_t elements = 0;
  int64_t datatype = 0;
  int64_t reduction = 0;
  int64_t root = 0;
  uint64_t input_address = 0;  // These two are 0 if absent.
  uint64_t output_address = 0;
  std::string_view communicator;
  std::string_view stream;  // Other output may be fused to its end.
  Maybe<int64_t> op_count;
  Maybe<int32_t> size;
  Maybe<int32_t> position;  // Only RCCL says.
};
std::optional<CallMessage> ParseCallMessage(std::string_view text);

// "comm 0x5a rank 1 nranks 2 cudaDev 1 busId 65000 commId 0x54fe - Init START" and its relatives.
struct CommunicatorMessage {
  enum class Stage : uint8_t { kStarts, kIsReady, kIsInUse, kEnds };

  Stage stage = Stage::kIsInUse;
  std::string_view communicator;
  int32_t position = 0;
  int32_t size = 0;
  Maybe<int32_t> device;
  std::string_view bus_id;
  std::string_view id;
  // Of a communicator that was split off another.
  std::string_view parent;
  std::string_view split_count;
  std::string_view color;
};
std::optional<CommunicatorMessage> ParseCommunicatorMessage(std::string_view text);

}  // namespace commreplay
