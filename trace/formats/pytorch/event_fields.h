#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/base/maybe.h"
#include "trace/call.h"
#include "trace/choice.h"
#include "trace/dtype.h"
#include "trace/library.h"
#include "trace/op.h"

namespace commreplay {

// One call leaves up to three nested events on the host, in a profile and in an execution trace:
//
//   c10d::allreduce_        the operator, with the arguments that the program passed
//     record_param_comms    the group, the sequence number and the sizes; GPU back ends only
//       nccl:all_reduce     the back end's annotation, around the kernel's launch
//
// Each holds some of the call's fields; which ones depends on the version of PyTorch.
enum class Role : uint8_t {
  kOperator,
  kParamComms,
  kGpuBackend,
  kCpuBackend,  // "gloo:all_reduce": the work itself, mostly on a worker thread.
  kPiece,       // One of the broadcasts or reduces that an uneven gather or scatter is made of.
  kWait,
  kCoalescedEnd,  // "nccl:coalesced", which launches the calls before it together.
};

// An argument of an event. A profile often has its kind but not its value.
struct Argument {
  enum class Kind : uint8_t { kOther, kTensors, kNumber, kBoolean, kList, kText };

  Kind kind = Kind::kOther;
  Dtype dtype = Dtype::kUnknown;
  // A number, a boolean as 0 or 1, a list's items, or each tensor's count of elements.
  std::optional<std::vector<int64_t>> numbers;
  std::string text;
};

// How an event names its group. Zero, -1 and empty stand for what it does not say.
struct GroupFields {
  std::string name;
  int64_t handle = 0;  // Tells groups apart within one process only.
  int32_t size = 0;
  int32_t first_rank = -1;
  int32_t stride = -1;
  std::string printed_ranks;

  friend std::strong_ordering operator<=>(const GroupFields&, const GroupFields&) = default;
};

// An all_to_all's shares, in elements or in rows. An empty list stands for equal shares.
struct SplitFields {
  std::vector<int64_t> in;
  std::vector<int64_t> out;
};

enum class Origin : uint8_t {
  kTorchDistributed,
  kTorchcomms,
  kTorchcommsInPieces,  // Its `splits` hold the lengths of the calls that it is made of.
};

struct CallFields {
  std::optional<Op> op;
  Origin origin = Origin::kTorchDistributed;
  Dtype dtype = Dtype::kUnknown;
  Library library = Library::kBackend;
  Choice choice;  // These two are from a kernel's name.
  Reduction reduction = Reduction::kUnknown;
  Buffers buffers = Buffers::kUnknown;  // From an execution trace's storages.
  bool blocking = false;
  bool takes_tensor_per_peer = false;
  // Known only since PyTorch numbers sends and receives apart from collectives.
  std::optional<bool> sequence_counts_transfers;
  Maybe<int64_t> sequence;
  Maybe<int64_t> in_elements;
  Maybe<int64_t> out_elements;
  Maybe<int64_t> share_bytes;   // One member's, where only a copy gives the size.
  Maybe<int32_t> group_size;    // Where only a kernel's name gives it.
  Maybe<int32_t> peer;          // The root or the peer, as a position in the group.
  Maybe<int32_t> peer_rank;     // The same as a rank of the job.
  Maybe<int32_t> own_position;  // The caller's position in the group.
  Maybe<int32_t> group;         // An index into the rank's GroupFields.
  std::optional<SplitFields> splits;
  std::string collective_name;  // As record_param_comms gives it.
};

// The fields of one event.
struct ParsedEvent {
  Role role = Role::kOperator;
  CallFields fields;
  GroupFields group;
};

// Quick enough to ask of every event.
bool MayBeCommunication(std::string_view event_name);

// Whether it is an annotation of gloo's or MPI's.
bool IsCpuBackendsEvent(std::string_view event_name);

// Nothing for an event that is no part of a call. `collective_name` is that of a
// record_param_comms event, if it is not among the arguments.
std::optional<ParsedEvent> ParseEvent(std::string_view event_name,
                                      std::span<const Argument> arguments,
                                      std::string_view collective_name = {});

// PyTorch records one rank for a call: the root or the peer if it has one, and else the caller.
void SetRecordedRank(CallFields& fields, Maybe<int64_t> position);

// Takes from `other` whatever `fields` lacks.
void FillIn(CallFields& fields, const CallFields& other);

// Unknown unless the argument holds tensors of known shapes.
Maybe<int64_t> ElementsOf(const Argument& argument);

// Unknown unless the number can be a rank, or a count of ranks.
Maybe<int32_t> AsRank(Maybe<int64_t> number);

inline constexpr std::string_view kParamCommsName = "record_param_comms";

}  // namespace commreplay
