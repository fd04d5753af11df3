#pragma once

#include <cstdint>

#include "trace/base/notes.h"
#include "trace/call.h"

namespace commreplay {

// The arguments that all members of an operation pass alike.
struct CommonArguments {
  Maybe<int64_t> share_bytes;  // Unknown for an uneven all_to_all.
  Maybe<int32_t> root;
  // Where members differ: which matrix of splits, or which permutation, says what each does.
  Maybe<int32_t> table;
  Dtype dtype = Dtype::kUnknown;
  Reduction reduction = Reduction::kUnknown;
  bool unsized = false;  // No member recorded a size.
};

// Fills in the unknown arguments that this member's call recorded.
void TakeRecordedArguments(const Call& call, int32_t group_size, CommonArguments& arguments);

// Assumes what no member recorded, other than the size. The notes count so many operations.
void AssumeArguments(Op op, CommonArguments& arguments, Notes& notes, int64_t operations = 1);

// Writes them into a member's call. Splits and a permute's peers are left to the caller.
void ApplyArguments(const CommonArguments& arguments, int32_t group_size, Call& call);

}  // namespace commreplay
