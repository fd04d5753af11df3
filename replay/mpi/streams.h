#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "replay/backend.h"
#include "replay/mpi/calls.h"

namespace commreplay {

// Gives MPI the streams of a GPU. Launches queue on theirs, start as non-blocking calls when they
// reach its head, and move only while Advance() is called.
class MpiStreams {
 public:
  // The calls' times go to `intervals`, on the clock of NowNs().
  MpiStreams(const RankPlan& plan, const MpiCalls& calls, std::byte* memory,
             std::vector<CallSpan>& intervals);

  // Launches are queued in order; those left out must have ended. See Backend::Delay.
  void Queue(int32_t launch, int64_t delay_ns);
  // Returns whether any call ended.
  bool Advance();

  [[nodiscard]] bool is_idle() const { return unfinished_launches_ == 0; }
  [[nodiscard]] bool is_delaying() const { return delayed_streams_ > 0; }
  [[nodiscard]] bool HasEnded(int32_t launch) const { return !is_unfinished_[launch]; }
  // The first call of the oldest launch that has not ended, if not idle.
  [[nodiscard]] int32_t OldestCall() const;

 private:
  struct Stream {
    int32_t head = kNobody;
    int32_t tail = kNobody;
    size_t open_requests = 0;  // The head's; none if it has not started.
    Maybe<int64_t> delayed_since_ns;
  };
  struct Owner {
    int32_t call = 0;
    int32_t stream = 0;
  };

  [[nodiscard]] bool MayStart(const PlannedLaunch& launch) const;
  // The first call for a head starts its delay.
  bool IsDelayOver(Stream& stream);
  void StartHeads();

  const RankPlan& plan_;
  const MpiCalls& calls_;
  std::byte* memory_;
  std::vector<CallSpan>& intervals_;

  std::vector<int32_t> previous_on_communicator_;  // These two are by call.
  std::vector<bool> is_queued_;
  std::vector<int32_t> next_on_stream_;  // These three are by launch.
  std::vector<bool> is_unfinished_;
  std::vector<int64_t> delays_ns_;
  std::vector<Stream> streams_;
  int32_t unfinished_launches_ = 0;
  int32_t delayed_streams_ = 0;

  std::vector<MPI_Request> requests_;  // These two go together.
  std::vector<Owner> owners_;
  std::vector<int> ended_;
  std::vector<MPI_Status> statuses_;
};

}  // namespace commreplay
