#include "trace/fill/terms.h"

#include <numeric>
#include <utility>

#include "trace/base/note_ids.h"

namespace commreplay {

void PoolTerms(const Call& call, int32_t group_size, Terms& terms) {
  if (!terms.share_bytes) terms.share_bytes = ShareBytes(call, group_size);
  if (!terms.root && HasRoot(call.op)) terms.root = call.peer;
  if (terms.dtype == Dtype::kUnknown) terms.dtype = call.dtype;
  if (terms.reduction == Reduction::kUnknown && Reduces(call.op)) terms.reduction = call.reduction;
}

void AssumeTerms(Op op, Terms& terms, Notes& notes) {
  if (op == Op::kBarrier) terms = {.share_bytes = 0};
  const int element_bytes = ElementBytes(terms.dtype);
  if (const int64_t odd_bytes = terms.share_bytes.value_or(0) % element_bytes; odd_bytes > 0) {
    terms.share_bytes = *terms.share_bytes + element_bytes - odd_bytes;
    notes.Add(NoteId::kSizesRoundedUp, "Sizes that are not whole elements are rounded up.");
  }
  if (HasRoot(op) && !terms.root) {
    terms.root = 0;
    notes.Add(NoteId::kRootAssumed,
              "Where the root was not recorded, it is the group's first member.");
  }
  if (Reduces(op) && terms.reduction == Reduction::kUnknown) {
    terms.reduction = Reduction::kSum;
    notes.Add(NoteId::kReductionAssumed, "Where the reduction was not recorded, it is a sum.");
  }
}

void ApplyTerms(const Terms& terms, int32_t group_size, Call& call) {
  call.dtype = terms.dtype;
  call.reduction = terms.reduction;
  if (HasRoot(call.op)) call.peer = terms.root;
  if (call.op == Op::kAllToAll) call.even = terms.share_bytes.has_value();
  if (terms.share_bytes) SetBuffers(call, *terms.share_bytes, group_size);
}

void AttachSplits(Call& call, Splits splits, Program& program) {
  call.in_bytes = std::accumulate(splits.send_bytes.begin(), splits.send_bytes.end(), int64_t{0});
  call.out_bytes = std::accumulate(splits.recv_bytes.begin(), splits.recv_bytes.end(), int64_t{0});
  call.splits = static_cast<int32_t>(program.splits.size());
  program.splits.push_back(std::move(splits));
}

}  // namespace commreplay
