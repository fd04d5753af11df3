#pragma once

#include <cstdint>

#include "record/layout.h"

// The records of MPI's files. The rules of record/layout.h hold here too, so no value changes.
namespace commreplay::record::mpi {

// One value serves a function's blocking, non-blocking, persistent and large-count forms.
enum class Function : uint8_t {
  kSend = 1,  // Standard or ready mode.
  kSynchronousSend = 2,
  kBufferedSend = 3,
  kRecv = 4,
  kProbe = 5,

  kBarrier = 16,
  kBcast = 17,
  kReduce = 18,
  kAllreduce = 19,
  kScan = 20,  // Inclusive or exclusive.
  kGather = 21,
  kScatter = 22,
  kAllgather = 23,
  kAlltoall = 24,
  kReduceScatterBlock = 25,
  kGatherv = 26,  // From here on, a call has shares. In these first two, only the root's has.
  kScatterv = 27,
  kAllgatherv = 28,
  kReduceScatter = 29,
  kAlltoallv = 30,  // And MPI_Alltoallw.
  kNeighbors = 31,  // Any collective among a topology's neighbours.

  // Of these, only the times are recorded.
  kOneSided = 64,
  kFile = 65,
  kPartitioned = 66,
  kMakeCommunicator = 67,
  kFinalize = 68,
};

constexpr bool IsSend(Function function) {
  return function >= Function::kSend && function <= Function::kBufferedSend;
}
constexpr bool IsCollective(Function function) {
  return function >= Function::kBarrier && function <= Function::kNeighbors;
}

// What a datatype is made of. Bytes, packed data and mixed structures are kOther.
enum class Element : uint8_t { kOther, kSigned, kUnsigned, kReal, kComplex, kBool };

enum class Operator : uint8_t { kOther, kSum, kProduct, kMax, kMin };

// A record's number plus one; 0 refers to none. References lead only to earlier records.
using Reference = uint32_t;

inline constexpr int32_t kAny = -1;  // A wildcard source or tag.

// Written before the call is made, and amended as it goes on, so a time of 0 has not come yet:
//
//   blocking       [ start ............................................ returned ]
//   non-blocking   [ start  returned ]      the program computes      [ awaited  completed ]
//
// MPI_Sendrecv gives a send and a receive with the same times.
struct CallRecord {
  enum Flag : uint8_t {
    kNonBlocking = 1,
    kInPlace = 2,
    kResolved = 4,  // A receive's peer, tag and bytes are now those of its message.
    kVoid = 8,      // It failed or was cancelled.
  };

  Kind kind = kFirstMpiKind;
  Function function{};
  uint8_t flags = 0;
  Operator reduction = Operator::kOther;
  Element element = Element::kOther;
  uint8_t element_bytes = 0;
  uint16_t thread = 0;  // Numbered in order of first call.
  Reference communicator = 0;
  int32_t peer = 0;       // Or the root. A position in the communicator.
  int32_t tag = 0;        // In a collective, the reference to its shares.
  uint32_t sequence = 0;  // How many collectives the communicator had before.
  int64_t bytes = 0;      // The message, or this member's share.
  int64_t start_ns = 0;
  int64_t returned_ns = 0;
  int64_t awaited_ns = 0;  // The start of a wait, or of an unbroken run of tests.
  int64_t completed_ns = 0;
};

struct CommunicatorRecord {
  Kind kind = kFirstMpiKind + 1;
  uint8_t unused[3] = {};
  // A list of runs. None for an intercommunicator, or one that reaches beyond MPI_COMM_WORLD.
  Reference members = 0;
  int32_t size = 0;
  int32_t position = 0;
  uint64_t id = 0;  // Equal on all members; 0 for MPI_COMM_WORLD.
  uint64_t reserved[5] = {};
};

// A part of a list, which is referred to by its last part.
struct ListRecord {
  static constexpr int kCapacity = 7;

  Kind kind = kFirstMpiKind + 2;
  uint8_t count = 0;
  uint16_t unused = 0;
  Reference previous = 0;
  uint64_t items[kCapacity] = {};
};

// Counts the messages that went before the window opened, so that later ones can still be paired.
struct EarlierMessagesRecord {
  static constexpr int32_t kTagClasses = 61;

  Kind kind = kFirstMpiKind + 3;
  uint8_t is_received = 0;
  uint16_t tag_class = 0;  // The tag modulo kTagClasses, since a job may use tags without end.
  Reference communicator = 0;
  int32_t peer = 0;
  uint32_t unused = 0;
  uint64_t count = 0;
  uint64_t reserved[5] = {};
};

// A list's items hold ranks and positions in 20 bits.
inline constexpr int32_t kMostRanks = 1 << 20;

// An item of a list of members: evenly spaced ranks of MPI_COMM_WORLD.
struct Run {
  uint64_t first : 20;
  uint64_t count : 22;
  int64_t stride : 22;
};

// An item of a list of shares. Shares of no bytes are left out, and those of one member add up.
struct Share {
  uint64_t position : 20;
  uint64_t is_received : 1;
  uint64_t bytes : 43;
};

static_assert(Record<CallRecord> && Record<CommunicatorRecord> && Record<ListRecord> &&
              Record<EarlierMessagesRecord> && sizeof(Run) == 8 && sizeof(Share) == 8);

}  // namespace commreplay::record::mpi
