#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "record/mpi/abi.h"
#include "record/mpi/communicators.h"

namespace commreplay::record::mpi {

// A call under way.
struct Pending {
  CallRecord* record = nullptr;  // Null outside the window.
  // For a receive from before the window, which is counted once its source is known.
  Reference count_on = 0;
};

// A call that starts later: a persistent request's, or the receive of a probed message.
struct Deferred {
  CallRecord record;
  std::shared_ptr<Communicator> communicator;  // The job may free its handle meanwhile.
};

// A request, or a message that a matching probe took.
struct Request {
  Pending call;
  std::array<CallRecord*, 2> unresolved{};  // An MPI_Isendrecv's, of which the status says nothing.
  std::unique_ptr<Deferred> deferred;

  void Defer(const CallRecord& record, Communicator& communicator) {
    deferred = std::make_unique<Deferred>(Deferred{record, communicator.shared_from_this()});
  }
};

// The requests that the job holds, by handle. Several may share a handle, since both MPIs give out
// one constant for sends that ended at once, and then the oldest is found.
class Requests {
 public:
  static constexpr uint32_t kCapacity = 1 << 18;

  Requests() { nodes_.reserve(kCapacity + 1); }  // Only the part in use takes memory.

  // Null if the table is full.
  Request* Add(Word handle);
  Request* Find(Word handle);
  void Remove(Word handle);

 private:
  static constexpr int kBucketBits = 13;

  struct Node {
    Word handle = 0;
    uint32_t next = 0;
    Request request;
  };
  struct Bucket {
    uint32_t first = 0;
    uint32_t last = 0;
  };

  Bucket& BucketOf(Word handle) { return buckets_[Scatter(handle) >> (64 - kBucketBits)]; }

  std::vector<Node> nodes_ = std::vector<Node>(1);  // Index 0 ends a list.
  uint32_t first_free_ = 0;
  std::array<Bucket, 1 << kBucketBits> buckets_;
};

}  // namespace commreplay::record::mpi
