#pragma once

#include <cstdint>
#include <span>

#include "trace/formats/common/recording.h"

// Groups whose members were not listed.
namespace commreplay {

// A rank that uses a group.
struct RankInGroup {
  int32_t rank = 0;
  Maybe<int32_t> position;
};

// The stride of evenly spaced groups of this size that cover the job and fit the users, who are all
// in one of them if `in_one_group`. With positions it is the narrowest that fits, and without them
// the widest. Unknown if none fits, or if nothing speaks against neighbouring ranks.
Maybe<int32_t> GuessStride(std::span<const RankInGroup> users, bool in_one_group,
                           int32_t group_size, int32_t job_size);

// The lowest member of the rank's group, among groups of this stride and size.
int32_t FirstMember(int32_t rank, int32_t stride, int32_t group_size);

// ResolveJob's last part: gives groups the sizes and members that the ranks' hints show.
void ResolveMembers(Recording& recording, int32_t job_size);

}  // namespace commreplay
