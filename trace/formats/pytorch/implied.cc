#include "trace/formats/pytorch/implied.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "trace/base/note_ids.h"
#include "trace/formats/common/pytorch_buffers.h"

namespace commreplay {
namespace {

// By block. FSDP2 follows an annotation's name with that of the module.
std::vector<bool> BlocksWithin(const BlockTree& blocks, std::string_view annotation) {
  std::vector<bool> is_within(blocks.size());
  for (BlockId block = 1; block < blocks.size(); ++block) {
    is_within[block] =
        is_within[blocks.parent(block)] || blocks.name(block).starts_with(annotation);
  }
  return is_within;
}

void FillBuffers(const HostRank& rank, std::vector<Call>& calls) {
  // FSDP2 copies its shard into the output first. FSDP1 gathers from the shard itself.
  const std::vector<bool> unshards = BlocksWithin(rank.blocks, "FSDP::all_gather");
  for (Call& call : calls) {
    if (call.buffers != Buffers::kUnknown || call.library != Library::kBackend) continue;
    const bool is_fsdp = call.op == Op::kAllGather && unshards[call.block];
    call.buffers = is_fsdp ? Buffers::kInPlace : BuffersInPytorch(call.op);
  }
}

// FSDP2 has NCCL average gradients, in the reduce_scatter and in HSDP's all_reduce. In a type that
// may overflow it divides them itself, as FSDP1 always does.
void FillAverages(const HostRank& rank, RankRecording& recording, Notes& notes) {
  const std::vector<bool> reduces = BlocksWithin(rank.blocks, "FSDP::post_backward_reduce");
  std::vector<Call*> gradients;
  for (size_t index = 0; index < rank.calls.size(); ++index) {
    Call& call = recording.program.calls[index];
    if (reduces[call.block] && rank.calls[index].on_gpu && call.library == Library::kBackend &&
        (call.op == Op::kReduceScatter || call.op == Op::kAllReduce) &&
        (call.dtype == Dtype::kFloat32 || call.dtype == Dtype::kBfloat16) &&
        recording.groups[call.group_slot].size != 1) {
      gradients.push_back(&call);
    }
  }
  // A kernel's name may show that the job has asked for sums.
  if (std::ranges::count(gradients, Reduction::kSum, &Call::reduction) > 0) return;
  notes.Add(NoteId::kFsdpAverages,
            "FSDP2's gradient reductions are taken for averages, its default in float32 and "
            "bfloat16; if the job forces sums, add --reduction reduce_scatter=sum,all_reduce=sum.",
            std::ranges::count(gradients, Reduction::kUnknown, &Call::reduction));
  for (Call* call : gradients) call->reduction = Reduction::kAverage;
}

}  // namespace

void FillImpliedArguments(const HostRank& rank, RankRecording& recording, Notes& notes) {
  FillBuffers(rank, recording.program.calls);
  FillAverages(rank, recording, notes);
}

}  // namespace commreplay
