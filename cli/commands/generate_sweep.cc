#include <cctype>

#include "cli/command.h"
#include "cli/flags/trace.h"
#include "cli/flags/trace_output.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/generate/sweep.h"

namespace commreplay {
namespace {

// "4096", "4K", or "8..1G", which doubles from the one to the other.
void AppendSizes(std::string_view text, std::vector<int64_t>& sizes) {
  if (text.size() > 1 && text[0] == '0' && std::isdigit(static_cast<unsigned char>(text[1])) != 0) {
    throw Error(
        "--bytes: commas separate sizes, and \"{}\" is not one; write 1000000, not 1,000,000",
        text);
  }
  const size_t dots = text.find("..");
  const std::optional<int64_t> first = ParseBytes(Trim(text.substr(0, dots)));
  const std::optional<int64_t> last =
      dots == std::string_view::npos ? first : ParseBytes(Trim(text.substr(dots + 2)));
  if (!first || !last || *first > *last || *last > kMaxMessageBytes) {
    throw Error("--bytes takes sizes up to {}, such as 4096, 64M or 8..1G, not \"{}\"",
                FormatBytes(kMaxMessageBytes), text);
  }
  for (int64_t bytes = *first; bytes <= *last; bytes = std::max<int64_t>(1, 2 * bytes)) {
    sizes.push_back(bytes);
  }
}

ExitStatus Generate(const Arguments& arguments) {
  for (const std::string_view flag : {"op", "ranks", "bytes", "output"}) arguments.Require(flag);
  Sweep sweep{.ops = OpsFrom(arguments, "op"),
              .dtype = DtypeFrom(arguments, "dtype", Dtype::kFloat32),
              .iterations = CountFrom(arguments, "iterations", kMaxCallsPerRank).value_or(1),
              .ranks = *CountFrom(arguments, "ranks", kMaxRanks),
              .group_size = CountFrom(arguments, "group-size", kMaxRanks),
              .group_stride = CountFrom(arguments, "group-stride", kMaxRanks).value_or(1)};
  for (const std::string& size : arguments.List("bytes")) AppendSizes(size, sweep.sizes_bytes);
  WriteTrace(arguments, GenerateSweep(sweep));
  return ExitStatus::kDone;
}

}  // namespace

Command GenerateSweepCommand() {
  return {
      .name = "generate sweep",
      .summary = "Write nccl-tests' patterns as a trace",
      .description =
          "Each op is issued at each size. A size is the larger of a rank's two buffers, as in "
          "nccl-tests, and is rounded down to whole elements for each member.",
      .flags = {{"The sweep",
                 {{"op",
                   "OP,...",
                   "The ops. sendrecv is nccl-tests' ring exchange.",
                   {},
                   Flag::kRepeatable},
                  {"ranks", "N", "The ranks in the job."},
                  {"bytes",
                   "SIZE,...",
                   "Sizes such as 4096 or 64M; 8..1G doubles from 8 to 1 GiB.",
                   {},
                   Flag::kRepeatable},
                  {"dtype", "TYPE", "The element type (float32)."},
                  {"iterations", "N", "The calls at each size (1)."},
                  {"group-size", "N", "Split the ranks into groups of N that run side by side."},
                  {"group-stride", "N", "The distance between a group's members (1)."}}},
                TraceOutputFlags()},
      .examples = {"commreplay generate sweep --op all_reduce --ranks 16 --bytes 8..1G "
                   "-o sweep.ctrace",
                   "commreplay generate sweep --op all_gather,reduce_scatter --ranks 64 "
                   "--group-size 8 --group-stride 8 --bytes 1M,256M -o rails.ctrace"},
      .run = Generate};
}

}  // namespace commreplay
