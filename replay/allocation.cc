#include "replay/allocation.h"

#include <algorithm>

#include "trace/base/error.h"
#include "trace/base/units.h"

namespace commreplay {

namespace {

// Half of what is left stays free for NCCL, which allocates as it connects.
int64_t AffordableSlackBytes(const RankPlan& plan, const Memory& memory, int64_t needed_bytes) {
  const int64_t most_bytes = needed_bytes + (memory.free_bytes - needed_bytes) / 2;
  int64_t slack_bytes = 2 * memory.cache_bytes;
  while (slack_bytes > 0 && BufferLayout(plan, slack_bytes).total_bytes() > most_bytes) {
    slack_bytes /= 2;
  }
  return slack_bytes;
}

}  // namespace

BufferLayout AllocateBuffers(Job& job, Backend& backend, const RankPlan& plan) {
  const Memory memory = backend.QueryMemory();
  const int64_t own_bytes = BufferLayout(plan, 0).total_bytes();
  const int64_t needed_bytes = memory.is_host ? job.SumOnHost(own_bytes) : own_bytes;
  int64_t slack_bytes = AffordableSlackBytes(plan, memory, needed_bytes);
  if (plan.has_pools) slack_bytes = job.Min(static_cast<int32_t>(slack_bytes));
  if (needed_bytes > memory.free_bytes) {
    throw Error(
        "the buffers that are live at once need {} {}, and {} is free; leave the largest calls out "
        "with --ops, --blocks or --max-ops, or use {}",
        FormatBytes(needed_bytes),
        memory.is_host ? "for this host's " + Plural(job.place().ranks_on_host, "rank")
                       : "on this rank's GPU",
        FormatBytes(memory.free_bytes), memory.is_host ? "more hosts" : "GPUs with more memory");
  }
  BufferLayout layout(plan, slack_bytes);
  backend.Allocate(layout);
  return layout;
}

void ClearBuffers(Backend& backend, const BufferLayout& layout, Progress& progress) {
  constexpr int64_t kChunkBytes = 64 << 20;
  for (const BufferArea& area : layout.areas()) {
    for (int64_t offset = 0; offset < area.bytes; offset += kChunkBytes) {
      backend.Fill({area.offset + offset, std::min(kChunkBytes, area.bytes - offset)}, 0);
      progress.Beat();
    }
  }
}

}  // namespace commreplay
