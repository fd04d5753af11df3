#include "report/check/timeouts.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "trace/base/units.h"

namespace commreplay {
namespace {

using results::TimedOutOperation;

std::string RanksOf(const google::protobuf::RepeatedField<int32_t>& ranks) {
  return FormatRanks(std::vector(ranks.begin(), ranks.end()));
}

// Sizes are left out where they may differ between the members of a healthy operation.
Timeout CommonPart(Timeout timeout) {
  const std::optional<Op> op = ParseOp(timeout.op);
  if (!op || op == Op::kAllToAll || op == Op::kGather || op == Op::kScatter) {
    timeout.in_elements = timeout.out_elements = {};
  }
  return timeout;
}

TimedOutOperation OperationOf(const Timeout& timeout) {
  TimedOutOperation operation;
  if (const std::optional<Op> op = ParseOp(timeout.op)) operation.set_op(std::string(Name(*op)));
  if (!timeout.op.empty()) operation.set_pytorch_op(timeout.op);
  if (!timeout.group.empty()) operation.set_group(timeout.group);
  if (timeout.sequence) operation.set_sequence(static_cast<double>(*timeout.sequence));
  if (timeout.in_elements) operation.set_in_elements(static_cast<double>(*timeout.in_elements));
  if (timeout.out_elements) operation.set_out_elements(static_cast<double>(*timeout.out_elements));
  if (timeout.limit_ms) operation.set_limit_ms(static_cast<double>(*timeout.limit_ms));
  return operation;
}

// In order of group and sequence number.
void GatherOperations(std::span<const Timeout> timeouts, Check& check) {
  using Key = std::tuple<std::string, int64_t, std::string, int64_t, int64_t>;
  std::map<Key, std::pair<Timeout, std::set<int32_t>>> alike;
  for (const Timeout& timeout : timeouts) {
    const Timeout common = CommonPart(timeout);
    const Key key(common.group, common.sequence.value_or(-1), common.op,
                  common.in_elements.value_or(-1), common.out_elements.value_or(-1));
    auto& [first, ranks] = alike.try_emplace(key, timeout, std::set<int32_t>()).first->second;
    if (first.in_elements != timeout.in_elements || first.out_elements != timeout.out_elements)
      first = common;
    ranks.insert(timeout.rank);
  }
  for (const auto& [key, entry] : alike) {
    TimedOutOperation& operation = *check.add_timeouts() = OperationOf(entry.first);
    operation.mutable_ranks()->Add(entry.second.begin(), entry.second.end());
  }
}

bool IsCollective(const TimedOutOperation& operation) {
  const std::optional<Op> op = ParseOp(operation.op());
  return op && !IsPointToPoint(*op);
}

bool HasDifferentCallsAtOneNumber(const Check& check) {
  const auto& operations = check.timeouts();
  return std::adjacent_find(operations.begin(), operations.end(), [](const auto& a, const auto& b) {
           return IsCollective(a) && IsCollective(b) && a.has_sequence() && b.has_sequence() &&
                  a.sequence() == b.sequence() && a.group() == b.group();
         }) != operations.end();
}

void Advise(const Trace& trace, Check& check) {
  if (HasDifferentCallsAtOneNumber(check)) {
    check.add_summary(
        "Ranks are in different calls with one sequence number. If those are on one group, that "
        "mismatch is the cause.");
  }
  if (!check.ranks_without_timeout().empty()) {
    const std::string silent = RanksOf(check.ranks_without_timeout());
    check.add_summary(
        trace.coverage.sampled
            ? fmt::format("The log shows no time-out on {}, but it has lost lines.", silent)
            : fmt::format(
                  "Look first at {}, which logged no time-out. A rank that is held up outside "
                  "communication logs none; nor does one that was killed first, or whose "
                  "output was not given.",
                  silent));
  } else if (check.timeouts_size() == 1) {
    check.add_summary(
        "Every rank that the log shows timed out on one operation. Unless the job has more ranks, "
        "suspect the network or a GPU.");
  } else {
    check.add_summary(
        "Every rank that the log shows timed out, on different operations. Look first at the "
        "lowest sequence number of each group, and for calls that come in different orders.");
  }
  if (trace.coverage.end == RecordingEnd::kSnapshot) return;
  check.add_summary(
      "Flight Recorder dumps show who waited for whom: set TORCH_FR_BUFFER_SIZE and "
      "TORCH_NCCL_DUMP_ON_TIMEOUT.");
}

}  // namespace

void ExplainTimeouts(const Trace& trace, Check& check) {
  std::set<int32_t> timed_out;
  for (const Timeout& timeout : trace.timeouts) timed_out.insert(timeout.rank);
  if (timed_out.empty()) return;
  check.set_world_size(std::max(trace.world_size, *timed_out.rbegin() + 1));
  for (int32_t rank = 0; rank < check.world_size(); ++rank) {
    if (!timed_out.contains(rank)) check.add_ranks_without_timeout(rank);
  }
  GatherOperations(trace.timeouts, check);
  check.add_summary(fmt::format("PyTorch's watchdog timed out on {}.",
                                FormatRanks(std::vector(timed_out.begin(), timed_out.end()))));
  Advise(trace, check);
}

std::string Describe(const TimedOutOperation& operation) {
  std::string text = RanksOf(operation.ranks()) + " timed out";
  if (operation.has_limit_ms()) text += fmt::format(" after {:g} s", operation.limit_ms() / 1e3);
  if (operation.has_op()) {
    text += fmt::format(" in {} ({})", operation.op(), operation.pytorch_op());
  } else {
    text += operation.has_pytorch_op() ? " in " + std::string(operation.pytorch_op())
                                       : " in a call that the log does not name";
  }
  if (operation.has_in_elements() && operation.has_out_elements()) {
    text += fmt::format(", {:.0f} elements in and {:.0f} out", operation.in_elements(),
                        operation.out_elements());
  }
  if (operation.has_sequence())
    text += fmt::format(", sequence number {:.0f}", operation.sequence());
  if (operation.has_group()) text += fmt::format(", on group \"{}\"", operation.group());
  return text;
}

}  // namespace commreplay
