#include "report/advice/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

bool HasTensorGroup(const Trace& trace) {
  return std::ranges::count(trace.groups, GroupRole::kTensor, &Group::role) > 0;
}

// By Straggler::cause_kind. Empty where the rank's own work is not at fault.
std::string_view CureFor(std::string_view cause) {
  if (cause == "data_loader") {
    return "Give its DataLoader more num_workers and a larger prefetch_factor, and check its "
           "storage.";
  }
  if (cause == "garbage_collection") {
    return "Call gc.disable(), and gc.collect() on all ranks in the same step (Megatron's "
           "--manual-gc).";
  }
  if (cause == "host") {
    return "Bind each rank to cores of its own, and look for work that only this rank does, such "
           "as logging.";
  }
  if (cause == "compute") {
    return "Balance the ranks' batches by length, and check this rank's clocks for throttling.";
  }
  if (cause == "copy") return "Use pin_memory=True and non_blocking=True, and check its PCIe link.";
  return {};
}

Wording Stragglers(const Result& unchanged) {
  const std::string_view unseen =
      unchanged.assumptions().has_unseen_waiting_share()
          ? "Calls wait for ranks that were not recorded, or else the link is slower than its "
            "model. Profile all ranks to see which are late, and why."
          : "";
  for (const results::Straggler& late : unchanged.stragglers()) {
    const std::string_view cure = CureFor(late.cause_kind());
    if (cure.empty()) continue;
    return {"No stragglers",
            std::string(Trim(fmt::format("Rank {} keeps the others waiting: {}. {} {}", late.rank(),
                                         late.cause(), cure, unseen)))};
  }
  if (!unseen.empty()) return {"No waiting for other ranks", std::string(unseen)};
  return {"No stragglers", "Even out the ranks' work; `commreplay stats` shows where they differ."};
}

std::string CastAction(Op op, Dtype dtype, const Trace& trace) {
  if (op == Op::kAllReduce && HasGradients(trace)) {
    return "Compress DDP's gradients: model.register_comm_hook(None, "
           "default_hooks.bf16_compress_hook).";
  }
  if (op == Op::kAllReduce) {
    return "Reduce in bfloat16: DDP's bf16_compress_hook, or Megatron's --grad-reduce-in-bf16.";
  }
  if (op == Op::kReduceScatter) {
    return "Set FSDP's reduce_dtype=torch.bfloat16, or Megatron's --grad-reduce-in-bf16.";
  }
  if (op == Op::kAllGather) return "Set FSDP's param_dtype=torch.bfloat16.";
  return dtype == Dtype::kBfloat16
             ? "Cast before the exchange, as TorchRec's QCommsConfig does."
             : "Send tokens in FP8, as DeepEP's dispatch can. The figure casts both directions.";
}

std::string_view OverlapAction(Op op, const Trace& trace) {
  if (op == Op::kSend) return "Use isend, and wait only before its buffer is written again.";
  if (op == Op::kAllToAll) {
    return "Pass async_op=True, and run another micro-batch or the dense layers before wait().";
  }
  if (HasTensorGroup(trace)) {
    return "Tensor-parallel calls feed the next kernel, so both must be split: Megatron's "
           "--tp-comm-overlap, or PyTorch's asynchronous tensor parallelism.";
  }
  if (op == Op::kAllGather) {
    return "Prefetch the next layer's parameters: FSDP's forward_prefetch=True, or Megatron's "
           "--overlap-param-gather.";
  }
  return "Pass async_op=True, and call wait() only where the result is needed.";
}

std::string HostAction(const Result& unchanged) {
  if (unchanged.work_source() != Name(WorkSource::kGpuProfile)) {
    return "Cut the time outside operators: load data in DataLoader workers, and use "
           "torch.compile.";
  }
  return "Launch less from Python: CUDA graphs, or torch.compile(mode=\"reduce-overhead\"). Load "
         "data in DataLoader workers, and avoid .item() inside the step.";
}

}  // namespace

Wording WordingOf(const Candidate& candidate, const Trace& trace, const Result& unchanged) {
  const WhatIfs& what_ifs = candidate.what_ifs;
  switch (candidate.remedy) {
    case Remedy::kStragglers:
      return Stragglers(unchanged);
    case Remedy::kBuckets:
      return {
          fmt::format("Buckets of {} MB", *what_ifs.bucket_mb),
          fmt::format("Pass bucket_cap_mb={} to DistributedDataParallel.", *what_ifs.bucket_mb)};
    case Remedy::kCast: {
      const Dtype dtype = what_ifs.casts.at(candidate.op.value());
      return {fmt::format("{} in {}", Name(*candidate.op), Name(dtype)),
              CastAction(*candidate.op, dtype, trace) + " Check that accuracy holds."};
    }
    case Remedy::kFuse:
      return {"Fuse calls below " + FormatBytes(static_cast<double>(*what_ifs.fuse_below_bytes)),
              "Join neighbouring small tensors with torch.cat and make one call, or issue them "
              "inside dist._coalescing_manager."};
    case Remedy::kOverlap:
      return {fmt::format("Overlap {}", Name(candidate.op.value())),
              fmt::format("{} The figure is a best case, in which the compute after each call "
                          "does not need its result.",
                          OverlapAction(*candidate.op, trace))};
    case Remedy::kNetwork:
      return {fmt::format("NICs of {} Gb/s", *candidate.nic_gbps),
              "Run on a network that is twice as fast."};
    case Remedy::kHost:
      return {"A host twice as fast", HostAction(unchanged)};
    case Remedy::kCompute:
      return {"Compute twice as fast",
              "Use mixed precision (torch.autocast), fused kernels (torch.compile) or faster "
              "processors."};
  }
  throw std::logic_error("a remedy without words");
}

}  // namespace commreplay
