#pragma once

#include <mpi.h>

#include <cstdint>
#include <span>
#include <utility>

#include "replay/mpi/late.h"

// MPI 4 has a twin of each call that takes 64-bit counts.
#if MPI_VERSION >= 4
#define COMMREPLAY_MPI_LARGE(function) COMMREPLAY_MPI_CALL(function##_c)
#else
#define COMMREPLAY_MPI_LARGE(function) COMMREPLAY_MPI_CALL(function)
#endif

namespace commreplay {

#if MPI_VERSION >= 4
using MpiCount = MPI_Count;
using MpiOffset = MPI_Aint;
#else
using MpiCount = int;
using MpiOffset = int;
#endif

[[noreturn]] void ThrowMpiError(int code);

inline void CheckMpi(int code) {
  if (code != MPI_SUCCESS) ThrowMpiError(code);
}

// An Error if this MPI cannot count so far.
MpiCount ToMpiCount(int64_t count);

// Waits as MPI does, which is to spin, or else yields the core between tries.
void WaitAll(std::span<MPI_Request> requests, bool yield);

// Owns a communicator, a type or an operation.
template <typename Handle, int (*kFree)(Handle*)>
class MpiOwner {
 public:
  explicit MpiOwner(Handle handle) : handle_(handle) {}
  MpiOwner(MpiOwner&& other) noexcept
      : handle_(other.handle_), owns_(std::exchange(other.owns_, false)) {}
  ~MpiOwner() {
    if (owns_) kFree(&handle_);
  }

  [[nodiscard]] Handle get() const { return handle_; }

 private:
  Handle handle_;
  bool owns_ = true;
};

using MpiCommunicator = MpiOwner<MPI_Comm, COMMREPLAY_MPI_CALL(MPI_Comm_free)>;

// Messages of different purposes between two ranks must not pair up.
enum MpiTag {
  kMessageTag,
  kPermuteTag,
  kSenderReadyTag,
  kReceiverReadyTag,
  kFromLeaderTag,
  kGatherTag,
  kGoodbyeTag
};

}  // namespace commreplay
