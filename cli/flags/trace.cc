#include "cli/flags/trace.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

#include "cli/messages.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/formats/read.h"
#include "trace/transform/edits.h"

namespace commreplay {
namespace {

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

Trace LoadTrace(const Arguments& arguments, std::span<const std::string> paths, Needs needs) {
  // Bad flags are found before a long read.
  Selection selection = SelectionFrom(arguments);
  const Maybe<int32_t> ranks = CountFrom(arguments, "ranks", kMaxRanks);
  const std::optional<std::string> policy = arguments.Text("rebalance");
  if (policy && Lowercase(*policy) != "equal") {
    throw Error("--rebalance has one policy, equal, not \"{}\"", *policy);
  }
  Trace trace = ReadTrace(paths,
                          {.salvage = arguments.Has("salvage"),
                           .rank_from_name = arguments.Has("rank-from-name"),
                           .timeouts_suffice = needs == Needs::kCallsOrTimeouts},
                          ProgressBar("reading"));
  if (trace.ranks.empty()) return trace;
  selection.blocks = BlocksFrom(arguments, trace.blocks);
  return ApplyEdits(std::move(trace), {.salvage = arguments.Has("salvage"),
                                       .selection = std::move(selection),
                                       .rebalance = policy.has_value(),
                                       .ranks = ranks});
}

bool ChangesCalls(const Arguments& arguments) {
  return std::ranges::any_of(std::array{"ops", "blocks", "steps", "max-ops", "ranks", "rebalance"},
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
          "the trace's own ordering. paced: chained, with the recorded compute gaps."};
}

Mode ModeFrom(const Arguments& arguments) {
  for (const Mode mode : {Mode::kDrained, Mode::kPaced}) {
    if (arguments.Text("mode") == Name(mode)) return mode;
  }
  return Mode::kChained;
}

}  // namespace commreplay
