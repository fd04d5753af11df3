#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "trace/match/matched_trace.h"

// From the classes of a matched trace back to single ranks and operations. Each of these also takes
// a trace that is not folded.
namespace commreplay {

// For how many of an operation's members the one at this place among MembersOf stands.
inline int32_t WeightOfMember(const MatchedTrace& matched, const Operation& operation,
                              size_t place) {
  const Folding* folding = matched.folding();
  if (folding == nullptr) return 1;
  const std::vector<StandIn>& stand_ins = folding->stand_ins[folding->groups.of[operation.group]];
  return place < stand_ins.size() ? stand_ins[place].members : 1;  // A send to oneself has two.
}

// The first member of this call's own operation that `wanted` accepts. There must be one. `wanted`
// is asked about stand-ins.
CallRef FindMember(const MatchedTrace& matched, CallRef call,
                   const std::function<bool(CallRef)>& wanted);

// The numbers that operations have in the unfolded job.
class OperationNumbers {
 public:
  explicit OperationNumbers(const MatchedTrace& matched);

  [[nodiscard]] int64_t Of(CallRef call) const;

 private:
  const MatchedTrace& matched_;
  // By group, for its collectives and then for its transfers: what is added to the stand-in's id.
  std::vector<int64_t> offsets_;
};

}  // namespace commreplay
