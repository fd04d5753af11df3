#include "trace/fill/arguments.h"

#include "trace/base/note_ids.h"

namespace commreplay {

void TakeRecordedArguments(const Call& call, int32_t group_size, CommonArguments& arguments) {
  if (!arguments.share_bytes) arguments.share_bytes = ShareBytes(call, group_size);
  if (!arguments.root && HasRoot(call.op)) arguments.root = call.peer;
  if (arguments.dtype == Dtype::kUnknown) arguments.dtype = call.dtype;
  if (arguments.reduction == Reduction::kUnknown && Reduces(call.op))
    arguments.reduction = call.reduction;
}

void AssumeArguments(Op op, CommonArguments& arguments, Notes& notes, int64_t operations) {
  if (op == Op::kBarrier) arguments = {.share_bytes = 0};
  const int element_bytes = ElementBytes(arguments.dtype);
  if (const int64_t odd_bytes = arguments.share_bytes.value_or(0) % element_bytes; odd_bytes > 0) {
    arguments.share_bytes = *arguments.share_bytes + element_bytes - odd_bytes;
    notes.Add(NoteId::kSizesRoundedUp, "Sizes that are not whole elements are rounded up.",
              operations);
  }
  if (HasRoot(op) && !arguments.root) {
    arguments.root = 0;
    notes.Add(NoteId::kRootAssumed,
              "Where the root was not recorded, it is the group's first member.", operations);
  }
  if (Reduces(op) && arguments.reduction == Reduction::kUnknown) {
    arguments.reduction = Reduction::kSum;
    notes.Add(NoteId::kReductionAssumed, "Where the reduction was not recorded, it is a sum.",
              operations);
  }
}

void ApplyArguments(const CommonArguments& arguments, int32_t group_size, Call& call) {
  call.dtype = arguments.dtype;
  call.reduction = arguments.reduction;
  if (HasRoot(call.op)) call.peer = arguments.root;
  if (call.op == Op::kAllToAll) call.even = arguments.share_bytes.has_value();
  if (arguments.share_bytes) SetBuffers(call, *arguments.share_bytes, group_size);
  if (arguments.unsized) call.in_bytes = call.out_bytes = {};
}

}  // namespace commreplay
