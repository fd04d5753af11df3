#include "cli/flags/trace.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <map>

#include "cli/messages.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/read.h"
#include "trace/transform/edits.h"

namespace commreplay {
namespace {

constexpr double kMaxScale = 1000;
constexpr double kMaxBucketMb = 1e6;

std::string OpNames() {
  std::vector<std::string> names;
  for (int op = 0; op < kOpCount; ++op) names.emplace_back(Name(static_cast<Op>(op)));
  return Join(names, ", ");
}

std::vector<Op> ParseOps(std::span<const std::string> names, std::string_view flag) {
  std::vector<Op> ops;
  for (const std::string& name : names) {
    const std::optional<Op> op =
        SpellingKey(name) == "batchisendirecv" ? Op::kSend : ParseOpOrSendrecv(name);
    if (!op) throw Error("--{}: \"{}\" is not an op; the ops are {}", flag, name, OpNames());
    ops.push_back(*op);
  }
  return ops;
}

// "3", "3-5", or "3:5" as PARAM writes a range.
Selection::StepRange ParseStepRange(std::string_view text) {
  const size_t dash = text.find_first_of("-:");
  const std::optional<int64_t> first = ParseInteger(Trim(text.substr(0, dash)));
  const std::optional<int64_t> last =
      dash == std::string_view::npos ? first : ParseInteger(Trim(text.substr(dash + 1)));
  if (!first || !last || *first > *last || *last > std::numeric_limits<int32_t>::max()) {
    throw Error("--steps takes numbers and ranges such as 3,5-7, not \"{}\"", text);
  }
  return {static_cast<int32_t>(*first), static_cast<int32_t>(*last)};
}

Selection SelectionFrom(const Arguments& arguments) {
  Selection selection;
  // PARAM's users spell out its default, "all", and list waits and inits, which stay anyway.
  std::vector<std::string> ops = arguments.List("ops");
  const auto is_op = [](const std::string& name) {
    return Lowercase(name) != "wait" && Lowercase(name) != "init";
  };
  if (std::ranges::any_of(ops, is_op)) std::erase_if(ops, std::not_fn(is_op));
  if (Lowercase(Join(ops, ",")) != "all") selection.ops = ParseOps(ops, "ops");
  for (const std::string& steps : arguments.List("steps")) {
    selection.steps.push_back(ParseStepRange(steps));
  }
  const int64_t max_ops = arguments.Integer("max-ops", 0, kMaxCalls).value_or(0);
  if (max_ops > 0) selection.max_ops = max_ops;
  return selection;
}

// A value is a list, unless the trace has a block of that very name, commas and all.
std::vector<std::string> BlocksFrom(const Arguments& arguments, const BlockTree& blocks) {
  std::vector<std::string> names;
  for (const std::string& value : arguments.All("blocks")) {
    BlockId block = 1;
    while (block < blocks.size() && blocks.name(block) != value) ++block;
    if (block < blocks.size()) {
      names.push_back(value);
    } else {
      for (const std::string_view name : Split(value, ',')) names.emplace_back(name);
    }
  }
  return names;
}

// From a list of OP=VALUE.
template <typename Value>
std::map<Op, Value> ValuesByOp(const Arguments& arguments, std::string_view flag,
                               std::optional<Value> (*parse)(std::string_view),
                               std::string_view expected) {
  std::map<Op, Value> values;
  for (const std::string& word : arguments.List(flag)) {
    const std::vector<std::string_view> parts = Split(word, '=');
    const Value value = parse(parts.back()).value_or(Value::kUnknown);
    if (parts.size() != 2 || value == Value::kUnknown) {
      throw Error("--{} takes an op and {}, not \"{}\"", flag, expected, word);
    }
    const Op op = ParseOps(std::array{std::string(parts.front())}, flag).front();
    if (!values.emplace(op, value).second) throw Error("--{} names {} twice", flag, Name(op));
  }
  return values;
}

int64_t SizeFrom(const std::string& text) {
  const std::optional<int64_t> bytes = ParseBytes(text);
  if (!bytes || *bytes < 1) throw Error("--fuse-below takes a size such as 1M, not \"{}\"", text);
  return *bytes;
}

Trace Load(const Arguments& arguments, std::span<const std::string> paths, Needs needs,
           WhatIfs what_ifs) {
  // Bad flags are found before a long read.
  Selection selection = SelectionFrom(arguments);
  Trace trace = ReadTrace(paths,
                          {.salvage = arguments.Has("salvage"),
                           .rank_from_name = arguments.Has("rank-from-name"),
                           .timeouts_suffice = needs == Needs::kCallsOrTimeouts},
                          ProgressBar("reading"));
  if (trace.ranks.empty()) return trace;
  selection.blocks = BlocksFrom(arguments, trace.blocks);
  return ApplyEdits(std::move(trace), {.salvage = arguments.Has("salvage"),
                                       .selection = std::move(selection),
                                       .what_ifs = std::move(what_ifs)});
}

}  // namespace

FlagGroup TraceFlags() {
  constexpr Flag::Count kRepeatable = Flag::kRepeatable;
  return {
      "Reading the trace",
      {{"salvage", "", "Keep the whole records of a file that ends early."},
       {"rank-from-name", "", "Take each file's rank from its name, whatever it says inside."},
       {"ops", "OP,...", "Keep only these ops.", {"allow-ops", "allow-list"}, kRepeatable},
       {"blocks", "NAME,...", "Keep only the calls inside these blocks.", {}, kRepeatable},
       {"steps", "N,N-M,...", "Keep only these steps.", {}, kRepeatable},
       {"max-ops", "N", "Keep each rank's first N operations; 0 keeps all.", {"max-msg-cnt"}},
       {"ranks", "N", "Fit the job to N ranks. Calls keep their size, and groups grow or shrink."},
       {"rebalance", "equal", "Give every uneven all_to_all equal splits.", {"rebalance-policy"}}}};
}

FlagGroup WhatIfFlags() {
  constexpr Flag::Count kRepeatable = Flag::kRepeatable;
  return {
      "What if",
      {{"compute-scale", "F", "Multiply the times of kernels by F: 0.5 is twice as fast."},
       {"host-scale", "F", "Multiply the times of the host's work by F."},
       {"without-stragglers", "", "Give each stretch of work its typical time among the ranks."},
       {"bucket-mb", "N", "Fill DDP's buckets as bucket_cap_mb=N would."},
       {"cast", "OP=DTYPE,...", "Send an op's floating-point data in this type.", {}, kRepeatable},
       {"reduction",
        "OP=NAME,...",
        "Have an op compute the sum, product, max, min or avg.",
        {},
        kRepeatable},
       {"fuse-below", "SIZE", "Make one call of neighbouring calls smaller than this."},
       {"overlap", "OP,...", "Run blocking calls beside the compute after them.", {}, kRepeatable},
       {"grow", "replicas|GROUP",
        "What --ranks changes: the number of replicas, or a group, by its name or as data, tensor "
        "or expert."}}};
}

WhatIfs WhatIfsFrom(const Arguments& arguments) {
  const std::optional<std::string> policy = arguments.Text("rebalance");
  if (policy && Lowercase(*policy) != "equal") {
    throw Error("--rebalance has one policy, equal, not \"{}\"", *policy);
  }
  WhatIfs what_ifs{
      .rebalance = policy.has_value(),
      .reductions = ValuesByOp(arguments, "reduction", ParseReduction,
                               "sum, product, max, min or avg, such as reduce_scatter=avg"),
      .without_stragglers = arguments.Has("without-stragglers"),
      .scale = {.compute = arguments.Real("compute-scale", 0, kMaxScale).value_or(1),
                .host = arguments.Real("host-scale", 0, kMaxScale).value_or(1)},
      .casts = ValuesByOp(arguments, "cast", ParseDtype, "a type, such as all_reduce=bfloat16"),
      .overlap = OpsFrom(arguments, "overlap"),
      .ranks = CountFrom(arguments, "ranks", kMaxRanks),
      .grow = arguments.Text("grow").value_or("")};
  if (const auto mb = arguments.Real("bucket-mb", 0, kMaxBucketMb)) what_ifs.bucket_mb = *mb;
  if (const auto size = arguments.Text("fuse-below")) {
    what_ifs.fuse_below_bytes = SizeFrom(*size);
  }
  if (arguments.Has("grow") && !what_ifs.ranks && !arguments.Has("auto-shrink")) {
    throw Error("--grow says which dimension --ranks changes; add --ranks N");
  }
  return what_ifs;
}

Trace LoadTrace(const Arguments& arguments, std::span<const std::string> paths, Needs needs) {
  return Load(arguments, paths, needs, WhatIfsFrom(arguments));
}

Trace LoadRecordedTrace(const Arguments& arguments, std::span<const std::string> paths,
                        Needs needs) {
  return Load(arguments, paths, needs, {});
}

bool ChangesCalls(const Arguments& arguments) {
  return !FlagsOf(WhatIfsFrom(arguments)).empty() ||
         std::ranges::any_of(std::array{"ops", "blocks", "steps", "max-ops"},
                             [&](const char* flag) { return arguments.Has(flag); });
}

Maybe<int32_t> CountFrom(const Arguments& arguments, std::string_view flag, int32_t most) {
  const std::optional<int64_t> count = arguments.Integer(flag, 1, most);
  return count ? static_cast<int32_t>(*count) : Maybe<int32_t>();
}

Dtype DtypeFrom(const Arguments& arguments, std::string_view flag, Dtype otherwise) {
  const std::optional<std::string> name = arguments.Text(flag);
  if (!name) return otherwise;
  const std::optional<Dtype> dtype = ParseDtype(*name);
  if (!dtype) {
    throw Error("--{} takes a type such as float32, bfloat16 or float8_e4m3, not \"{}\"", flag,
                *name);
  }
  return *dtype;
}

std::vector<Op> OpsFrom(const Arguments& arguments, std::string_view flag) {
  return ParseOps(arguments.List(flag), flag);
}

Flag ModeFlag() {
  return {"mode", "drained|chained|paced",
          "drained: each operation in isolation. chained (the default): back to back, with only "
          "the trace's own ordering. paced: chained, within the recorded work."};
}

Mode ModeFrom(const Arguments& arguments) {
  for (const Mode mode : {Mode::kDrained, Mode::kChained, Mode::kPaced}) {
    if (arguments.Text("mode") == Name(mode)) return CheckedMode(arguments, mode);
  }
  return NeedsPacing(WhatIfsFrom(arguments)) ? Mode::kPaced : Mode::kChained;
}

Mode CheckedMode(const Arguments& arguments, Mode asked) {
  if (asked == Mode::kPaced || !NeedsPacing(WhatIfsFrom(arguments))) return asked;
  throw Error(
      "a {} run plays no compute, so a what-if on the work would change nothing; use --mode paced",
      Name(asked));
}

}  // namespace commreplay
