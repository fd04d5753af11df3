#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "sim/topology.h"
#include "trace/fill/schedule.h"
#include "trace/launch.h"

namespace commreplay {

// Finds the sends that are priced as a whole because they were launched together.
//
// In a ring, as in nccl-tests' sendrecv or ring attention, every rank launches a send to the next
// together with a receive of the same size from the one before, and nothing else.
//
// An exchange is messages that compete for channels and NICs, as when NCCL makes an all_to_all out
// of sends and receives. Two messages of a group are in one exchange if a rank sends both, or
// receives both, in one launch, and both stay in their domain or both leave it.
class CoalescedSends {
 public:
  // `graphs` are by program.
  CoalescedSends(const Schedule& schedule, std::span<const LaunchGraph> graphs,
                 const Topology& topology)
      : schedule_(schedule), graphs_(graphs), topology_(topology) {}

  // The sends of the ring, in order, or of the exchange that `send` is in. Empty if there is none,
  // or if it has been returned before.
  std::vector<OperationId> TakeRing(OperationId send);
  std::vector<OperationId> TakeExchange(OperationId send);

  // Their messages, with all that one rank sends to another as one.
  [[nodiscard]] Exchange ExchangeOf(const Placement& group,
                                    std::span<const OperationId> sends) const;

 private:
  static constexpr OperationId kNone = -1;
  static constexpr size_t kSender = 0;  // The sides of a message.
  static constexpr size_t kReceiver = 1;

  // A launch is read once, into a queue of messages for each peer, so that one whose peers take its
  // messages one by one is not searched again for each.
  struct Message {
    bool taken = false;
    std::array<bool, 2> queued{};  // These two are by side.
    std::array<OperationId, 2> next{kNone, kNone};
  };
  // The rank, the first call of its launch, the side, the group, and whether they leave the domain.
  using QueueKey = std::tuple<int32_t, int32_t, size_t, GroupId, bool>;

  [[nodiscard]] std::span<const CallRef> EndsOf(OperationId send) const;
  [[nodiscard]] bool LeavesDomain(OperationId send) const;
  [[nodiscard]] const Launch& LaunchOf(CallRef call) const;
  // Whether its launch is too small to hold another message in its direction.
  [[nodiscard]] bool IsAlone(CallRef end) const;
  // The send that is launched together with this one's receive.
  [[nodiscard]] Maybe<OperationId> NextInRing(OperationId send) const;
  [[nodiscard]] QueueKey KeyOf(OperationId send, size_t side) const;
  void QueueLaunch(CallRef end);

  const Schedule& schedule_;
  std::span<const LaunchGraph> graphs_;
  const Topology& topology_;
  std::vector<bool> in_ring_search_;  // By operation, so that open chains are walked once.
  std::vector<Message> messages_;     // By operation.
  std::map<QueueKey, std::vector<OperationId>> queues_;  // The head of each peer's queue.
};

}  // namespace commreplay
