#include "trace/formats/pytorch/kineto/bypass.h"

#include <fmt/core.h>

#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/op.h"

namespace commreplay {
namespace {

struct Signature {
  std::string_view key;  // A part of the SpellingKey of a kernel's name.
  std::string_view kind;
};

constexpr Signature kSignatures[] = {
    {"deepep", "DeepEP"},
    {"nvshmem", "NVSHMEM"},
    {"userbuffers", "Transformer Engine's user buffers"},
    {"crossdevicereduce", "a custom all-reduce"},
    {"quickreduce", "a custom all-reduce"},
    {"allreduce", "a custom all-reduce"},
    {"allgather", "a custom all-gather"},
    {"reducescatter", "a custom reduce-scatter"},
    {"alltoall", "a custom all-to-all"},
};

std::string_view KindOf(std::string_view kernel_name) {
  // torch.compile names a compute kernel after the operators around it, collectives included.
  if (kernel_name.starts_with("triton_")) return {};
  const std::string key = SpellingKey(kernel_name);
  for (const Signature& signature : kSignatures) {
    if (Contains(key, signature.key)) return signature.kind;
  }
  return {};
}

}  // namespace

void BypassCounter::AddKernel(std::string_view name) {
  // Further on come only template arguments and parameters.
  constexpr size_t kTellingBytes = 96;
  name = name.substr(0, kTellingBytes);
  auto entry = kernels_.find(name);
  if (entry == kernels_.end()) entry = kernels_.emplace(name, 0).first;
  ++entry->second;
}

void BypassCounter::AddNotes(int64_t library_kernels, Notes& notes) const {
  std::map<std::string_view, int64_t> by_kind;
  int64_t total = 0;
  for (const auto& [name, count] : kernels_) {
    const std::string_view kind = KindOf(name);
    if (kind.empty()) continue;
    by_kind[kind] += count;
    total += count;
  }
  for (const auto& [kind, count] : by_kind) {
    notes.Add(NoteId::kTrafficBypassedNccl,
              fmt::format("{} traffic bypassed NCCL: the kernels of {} have no recorded sizes, and "
                          "are left out.",
                          total > library_kernels ? "Most" : "Some", kind),
              count);
  }
}

}  // namespace commreplay
