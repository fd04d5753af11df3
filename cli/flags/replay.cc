#include "cli/flags/replay.h"

#include <set>

#include "cli/dry_run.h"
#include "cli/flags/report.h"
#include "cli/flags/system.h"
#include "cli/flags/trace.h"
#include "cli/messages.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr int32_t kMostPasses = 1'000'000;
constexpr double kLongestTimeoutSeconds = 7 * 24 * 3600;

FlagGroup RunFlags() {
  return {
      "The run",
      {{"backend", "nccl|mpi", "nccl (the default): one GPU for each rank. mpi: host memory."},
       ModeFlag(),
       RecordedOnFlag(),
       {"warmup", "N", "Untimed passes over the trace (2).", {"warmup-iter"}},
       {"passes", "N", "Timed passes (5).", {"num-replays"}},
       {"validate", "",
        "First play a pass on known data, and check every element of every output."},
       {"timeout", "SECONDS",
        "End the job when it has made no progress, or a rank has not come, for so long (300)."},
       {"auto-shrink", "", "Fit the trace to the ranks that were launched, as --ranks does."},
       {"coalesce", "", "Issue each batch of --colls-per-batch calls as one launch."},
       {"no-call-timing", "", "Time only batches and passes, which disturbs small calls least."},
       {"interface", "NAME",
        "The network interface over which hosts tell each other of a failure (the first that is "
        "up)."},
       {"show-env",
        "NAME",
        "Put this variable in the result's settings, if all ranks agree on it.",
        {},
        Flag::kRepeatable},
       {"dry-run", "", "Simulate on --system instead. Under a launcher, only rank 0 does."}}};
}

FlagGroup NcclFlags() {
  return {"With --backend nccl",
          {{"nccl-library", "PATH", "Load this libnccl.so.2, not the one on the library path."},
           {"cuda-graph", "", "Capture a chained pass as a CUDA graph, and launch that."},
           {"share-gpu", "", "Let ranks share a GPU, to check a trace where GPUs are few."},
           {"register-buffers", "",
            "Register all buffers with NCCL, in symmetric windows where it has them. By default, "
            "only those of calls that were recorded as symmetric kernels."},
           {"no-register-buffers", "", "Register none."},
           {"compute", "none|gemm",
            "gemm: run cuBLAS products for as long as the recorded kernels ran, so that calls "
            "compete for the GPU. It implies --mode paced."},
           {"cublas-library", "PATH", "Load this libcublas.so, not one on the library path."}}};
}

FlagGroup ParamFlags() {
  return {"As in PARAM",
          {{"trace-path", "TRACE", "The trace, instead of an operand."},
           {"blocking", "", "--mode drained.", {"b"}},
           {"use-timestamp", "", "--mode paced."},
           {"output-path", "FOLDER", "Also write replayedCommsPerf.rankR.json for each rank."},
           {"output-ranks", "R,R:R,...", "Only for these ranks."}}};
}

void Forbid(const Arguments& arguments, const FlagGroup& group, std::string_view needed) {
  for (const Flag& flag : group.flags) {
    if (arguments.Has(flag.name)) throw Error("--{} needs {}", flag.name, needed);
  }
}

RegisteredBuffers RegisteredBuffersFrom(const Arguments& arguments) {
  const bool none = arguments.Has("no-register-buffers");
  if (!arguments.Has("register-buffers")) {
    return none ? RegisteredBuffers::kNone : RegisteredBuffers::kAsRecorded;
  }
  if (none) throw Error("--register-buffers and --no-register-buffers disagree; give one");
  return RegisteredBuffers::kAll;
}

ReplayOptions OptionsAsGiven(const Arguments& arguments) {
  ReplayOptions options{
      .backend = arguments.Text("backend") == "mpi" ? BackendKind::kMpi : BackendKind::kNccl,
      .mode = ReplayModeFrom(arguments),
      .validate = arguments.Has("validate"),
      .time_calls = !arguments.Has("no-call-timing"),
      .calls_per_batch = CallsPerBatchFrom(arguments).value_or(0),
      .coalesce = arguments.Has("coalesce"),
      .network_interface = arguments.Text("interface").value_or(""),
      .shown_variables = arguments.All("show-env"),
      .nccl_library = arguments.Text("nccl-library").value_or(""),
      .cuda_graph = arguments.Has("cuda-graph"),
      .share_gpu = arguments.Has("share-gpu"),
      .registered_buffers = RegisteredBuffersFrom(arguments),
      .runs_products = arguments.Text("compute") == "gemm",
      .cublas_library = arguments.Text("cublas-library").value_or("")};
  options.warmup_passes = static_cast<int32_t>(
      arguments.Integer("warmup", 0, kMostPasses).value_or(options.warmup_passes));
  options.timed_passes = CountFrom(arguments, "passes", kMostPasses).value_or(options.timed_passes);
  options.timeout_seconds =
      arguments.Real("timeout", 0.5, kLongestTimeoutSeconds).value_or(options.timeout_seconds);
  return options;
}

void CheckCombination(const Arguments& arguments, const ReplayOptions& options) {
  Forbid(arguments, SimulateFlags(), "--dry-run");
  if (options.backend != BackendKind::kNccl) Forbid(arguments, NcclFlags(), "--backend nccl");
  CheckOptions(options);
  if (arguments.Has("cublas-library") && !options.runs_products) {
    throw Error("--cublas-library needs --compute gemm");
  }
  if (!options.time_calls && (arguments.Has("output-path") || arguments.Has("timeline"))) {
    throw Error("--output-path and --timeline need the times that --no-call-timing leaves out");
  }
  if (arguments.Has("output-ranks")) arguments.Require("output-path");
}

}  // namespace

std::vector<FlagGroup> ReplayFlags() { return {RunFlags(), NcclFlags(), ParamFlags()}; }

FlagGroup BackendFlags() {
  static const std::set<std::string_view> names = {"backend", "timeout", "interface",
                                                   "nccl-library", "share-gpu"};
  FlagGroup group{"The run"};
  for (const FlagGroup& all : {RunFlags(), NcclFlags()}) {
    for (const Flag& flag : all.flags) {
      if (names.contains(flag.name)) group.flags.push_back(flag);
    }
  }
  return group;
}

ReplayOptions BackendOptionsFrom(const Arguments& arguments) {
  ReplayOptions options = OptionsAsGiven(arguments);
  if (options.backend != BackendKind::kNccl) Forbid(arguments, NcclFlags(), "--backend nccl");
  return options;
}

Mode ReplayModeFrom(const Arguments& arguments) {
  std::set<Mode> modes;
  if (arguments.Has("mode")) modes.insert(ModeFrom(arguments));
  if (arguments.Has("blocking")) modes.insert(Mode::kDrained);
  if (arguments.Has("use-timestamp")) modes.insert(Mode::kPaced);
  if (modes.size() > 1) {
    throw Error("--mode, --blocking (drained) and --use-timestamp (paced) disagree; give one");
  }
  if (modes.empty() && arguments.Text("compute") == "gemm") return Mode::kPaced;
  return modes.empty() ? ModeFrom(arguments) : CheckedMode(arguments, *modes.begin());
}

ReplayOptions ReplayOptionsFrom(const Arguments& arguments) {
  ReplayOptions options = OptionsAsGiven(arguments);
  CheckCombination(arguments, options);
  return options;
}

void CheckDryRunFlags(const Arguments& arguments) {
  for (const char* flag : {"auto-shrink", "coalesce", "output-path"}) {
    if (!arguments.Has(flag)) continue;
    throw Error("--{} needs a real replay, not --dry-run (for which --ranks N fits the trace)",
                flag);
  }
  OptionsAsGiven(arguments);
  std::vector<std::string> idle;
  for (const FlagGroup& group : {RunFlags(), NcclFlags()}) {
    for (const Flag& flag : group.flags) {
      if (!arguments.Has(flag.name) || flag.name == "dry-run") continue;
      if (flag.name == "mode" || flag.name == "recorded-on") continue;
      idle.push_back(fmt::format("--{}", flag.name));
    }
  }
  if (!idle.empty()) PrintMessage(fmt::format("a dry run ignores {}", Join(idle, ", ")));
}

std::vector<int32_t> OutputRanksFrom(const Arguments& arguments, int32_t world_size) {
  std::vector<std::string> ranges = arguments.List("output-ranks");
  if (ranges.empty() || ranges.front() == "all") ranges = {fmt::format("0:{}", world_size - 1)};
  std::set<int32_t> ranks;
  for (const std::string& range : ranges) {
    const std::vector<std::string_view> ends = Split(range, ':');
    const int64_t first = ParseInteger(ends.front()).value_or(-1);
    const int64_t last = ParseInteger(ends.back()).value_or(-1);
    if (ends.size() > 2 || first < 0 || first > last || last >= world_size) {
      throw Error("--output-ranks takes ranks from 0 to {}, as in 0,2:3, not \"{}\"",
                  world_size - 1, range);
    }
    for (auto rank = static_cast<int32_t>(first); rank <= last; ++rank) ranks.insert(rank);
  }
  return {ranks.begin(), ranks.end()};
}

}  // namespace commreplay
