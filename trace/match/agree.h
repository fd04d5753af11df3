#pragma once

#include <optional>
#include <span>
#include <string>

#include "trace/match/matched_trace.h"

namespace commreplay {

// "rank 2, call 17 (all_reduce of 4.00 MiB)". Calls count from 0.
std::string DescribeCall(const Trace& trace, CallRef ref);

// Whether two members' calls can be the same operation. An unknown value agrees with any.
bool Agree(const Call& a, const Call& b, Maybe<int32_t> group_size);

// For calls that do not agree: names the odd one, the other, and both values.
std::string DescribeDisagreement(const Trace& trace, CallRef odd, CallRef other);

// What an all_to_all sends to or receives from the member at `position`, if that was recorded.
Maybe<int64_t> BytesSentTo(const Trace& trace, CallRef ref, int32_t position);
Maybe<int64_t> BytesReceivedFrom(const Trace& trace, CallRef ref, int32_t position);

// For an all_to_all or a permute: where what one member sends is not what another expects.
std::optional<std::string> FindUnequalExchange(const Trace& trace, const Group& group,
                                               std::span<const CallRef> members);

}  // namespace commreplay
