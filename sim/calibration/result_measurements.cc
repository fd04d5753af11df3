#include "sim/calibration/result_measurements.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "sim/nccl/variables.h"
#include "sim/nccl/version.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/timings.h"

namespace commreplay {
namespace {

using results::Cell;
using results::OpSummary;
using results::Result;

// Whether it is a plain loop, in which no rank has anything else to do between two operations. A
// result does not tell a ring of sends from a pipeline, but only a generated sweep has no steps.
bool IsPlainLoop(const Result& result) {
  if (result.has_benchmark()) return true;
  if (result.generated() && !result.has_steps()) return true;
  std::set<std::pair<int32_t, int32_t>> groups;
  for (const OpSummary& summary : result.collectives()) {
    if (summary.op() == Name(Op::kSend)) return false;
    for (const Cell& cell : summary.sizes()) groups.emplace(cell.group_size(), cell.group_stride());
  }
  return groups.size() == 1;
}

// Where ranks arrive at different times, only the last one's call is free of waiting.
bool RanksWait(const Result& result) {
  return result.source() == Name(Source::kRecorded) || result.mode() == Name(Mode::kPaced) ||
         (result.mode() == Name(Mode::kChained) && !IsPlainLoop(result));
}

// A call that is timed until its wait is as steady as the compute before that wait.
bool MayIncludeSlack(const Result& result) {
  return std::ranges::any_of(result.notes(), [](const results::Note& note) {
    return NoteIdNamed(note.id()) == NoteId::kAsyncTimesIncludeSlack;
  });
}

// The time of a rank's calls beyond that in which any of them ran.
double OverlapUs(const Result& result) {
  constexpr double kTimerNoiseShare = 1e-3;
  if (!result.has_busy_per_rank_us()) return 0;
  const double overlap_us = result.time_per_rank_us() - result.busy_per_rank_us();
  return overlap_us > kTimerNoiseShare * result.time_per_rank_us() ? overlap_us : 0;
}

// The node and the NCCL that a result ran with, as far as it says. An Error if the simulator cannot
// read one of its variables.
Overrides MachineOf(const Result& result, const System& system) {
  const results::Environment& environment = result.environment();
  Overrides machine;
  if (environment.gpus_per_node() > 0) {
    machine.gpus_per_node = std::min(environment.gpus_per_node(), kMaxGpusPerNode);
  }
  const auto version = environment.versions().find("nccl");
  if (version != environment.versions().end() && !system.nccl.given_version) {
    if (const auto release = ParseNcclRelease(version->second))
      machine.nccl_version = Name(*release);
  }
  for (const auto& [name, value] : environment.settings()) {
    SetNcclVariable(name, value, machine.nccl_variables);
  }
  return machine;
}

// nccl-tests' results name one that is no sum.
Reduction ReductionOf(const Result& result) {
  const auto& settings = result.environment().settings();
  const auto found = settings.find("--op");
  if (found == settings.end()) return Reduction::kUnknown;
  return ParseReduction(found->second).value_or(Reduction::kUnknown);
}

Choice RecordedChoiceOf(const Result& result, const Cell& cell) {
  if (result.source() != Name(Source::kRecorded)) return {};
  return {ParseAlgorithm(cell.algorithm()).value_or(Algorithm::kUnknown),
          ParseProtocol(cell.protocol()).value_or(Protocol::kUnknown),
          static_cast<uint8_t>(std::clamp(cell.channels(), 0, kMaxNcclChannels))};
}

bool RanOnCpus(const Result& result) {
  return result.environment().backend() == "mpi" || result.work_source() == "cpu_profile";
}

// Without every member's time, waiting cannot be told from transfer. But waiting comes and goes, so
// a call that takes nearly its least time in most of its repeats had little of it.
bool IsSteady(Op op, const Cell& cell) {
  constexpr int kLeastRepeats = 4;
  constexpr double kMostMedianOverLeast = 1.2;
  // One end of these may finish before the data arrives.
  if (HasRoot(op) || HasPeer(op)) return false;
  return cell.count() >= kLeastRepeats &&
         cell.latency_us().p50() <= kMostMedianOverLeast * cell.latency_us().min();
}

// Takes from each cell of one result the time of an operation alone, where it has one.
class CellReader {
 public:
  CellReader(const Result& result, const System& system, Overrides machine, Notes& notes)
      : result_(result),
        system_(system),
        notes_(notes),
        ranks_wait_(RanksWait(result)),
        may_include_slack_(MayIncludeSlack(result)),
        machine_(std::move(machine)) {}

  std::optional<Measurement> Read(Op op, const Cell& cell) {
    const Shape shape{op, cell.group_size(), cell.group_stride(), machine_};
    std::string_view flaw = WhatIsMissing(op, cell);
    if (flaw.empty()) flaw = WhyNotAlone(shape, cell);
    if (!flaw.empty()) {
      notes_.Add(NoteId::kCellNotMeasurement, flaw);
      return std::nullopt;
    }
    if (MayHoldWaiting(cell)) {
      notes_.Add(NoteId::kSteadyTimesUsed,
                 "Steady times of groups that were recorded only in part were taken for transfers. "
                 "If another member was always late, they are too long. To simulate that "
                 "recording, give the new file as --recorded-on too.");
    }
    return Measurement{.shape = shape,
                       .bytes = static_cast<int64_t>(cell.bytes()),
                       .time_us = TimeUs(cell),
                       .is_of_cpus = RanOnCpus(result_),
                       .dtype = ParseDtype(cell.dtype()).value_or(Dtype::kUnknown),
                       .reduction = ReductionOf(result_),
                       .recorded = RecordedChoiceOf(result_, cell)};
  }

 private:
  [[nodiscard]] bool MayHoldWaiting(const Cell& cell) const {
    return ranks_wait_ && cell.has_latency_us() && !cell.has_min_latency_us();
  }

  [[nodiscard]] bool IsRecordedTransfer(const Cell& cell) const {
    return result_.source() == Name(Source::kRecorded) && cell.group_size() > 1 && cell.bytes() > 0;
  }

  [[nodiscard]] double TimeUs(const Cell& cell) const {
    // The shortest call of a send or a rooted op is not its transfer, but the bandwidth's time is.
    if (IsRecordedTransfer(cell) && cell.algbw_gbps() > 0 && !MayHoldWaiting(cell)) {
      return cell.bytes() / cell.algbw_gbps() / 1e3;
    }
    return (ranks_wait_ && !MayHoldWaiting(cell) ? cell.min_latency_us() : cell.latency_us()).p50();
  }

  [[nodiscard]] std::string_view WhatIsMissing(Op op, const Cell& cell) const {
    if (!cell.has_bytes() || !(cell.bytes() >= 0 && cell.bytes() <= kMaxMessageBytes)) {
      return "Times without a known size were left out.";
    }
    if (cell.group_size() < 1 || cell.group_stride() < 1 ||
        int64_t{cell.group_size() - 1} * cell.group_stride() >= kMaxRanks) {
      return "Times of groups whose members are unknown or unevenly spaced were left out.";
    }
    if (cell.uneven()) return "Times of alltoallv, whose splits are not known, were left out.";
    if (result_.source() == Name(Source::kRecorded) &&
        BypassesNccl(ParseLibrary(cell.library()).value_or(Library::kBackend))) {
      return "Times of libraries other than NCCL were left out.";
    }
    if (IsRecordedTransfer(cell) && cell.has_latency_us() && !cell.has_algbw_gbps()) {
      return "Times of calls that may only have reached a buffer or a queue were left out; replay "
             "with --mode drained.";
    }
    if (MayHoldWaiting(cell) && may_include_slack_) {
      return "Times that may last until a late wait were left out; record every member of a group.";
    }
    if (MayHoldWaiting(cell) && !IsSteady(op, cell)) {
      return "Times that are not steady, and so may include waiting, were left out; record every "
             "member of a group, or more steps.";
    }
    if (!(TimeUs(cell) >= kLeastTimeUs)) return "Sizes without a time were left out.";
    return {};
  }

  std::string_view WhyNotAlone(const Shape& shape, const Cell& cell) {
    if (result_.benchmark().coalesced_operations() > 1) {
      return "Times of operations that shared a launch (nccl-tests' -m) were left out.";
    }
    // A real root or leaf may finish before its data arrives, so its short call is no transfer.
    if (result_.source() == Name(Source::kReplayed) && HasRoot(shape.op) &&
        result_.mode() != Name(Mode::kDrained)) {
      if (ranks_wait_) {
        return "Times of rooted ops that may include waiting were left out; replay with --mode "
               "drained.";
      }
    } else if (cell.bandwidth_is_lower_bound() && cell.has_min_latency_us()) {
      return "Times of calls that were launched together with others, or that may include waiting, "
             "were left out; replay a sweep.";
    }
    // A result does not say which calls overlapped. Two that do both count that time, so below a
    // quarter, most of the cell's time was spent alone, and its median holds.
    if (4 * OverlapUs(result_) > cell.time_per_rank_us()) {
      return "Times of calls that may have overlapped others were left out; replay with --mode "
             "drained.";
    }
    if (SharesALink(shape)) {
      return "Times of groups that share a NIC or an uplink with groups beside them were left "
             "out; measure one group at a time.";
    }
    return {};
  }

  bool SharesALink(const Shape& shape) {
    // In a drained replay, groups still run side by side. The simulator keeps them apart, except
    // for coalesced calls, such as a ring exchange's.
    if (result_.source() == Name(Source::kSimulated) && result_.mode() == Name(Mode::kDrained) &&
        shape.op != Op::kSend) {
      return false;
    }
    const auto [entry, is_new] = shares_a_link_.try_emplace(shape);
    if (is_new) {
      entry->second = GroupsShareALink(system_, shape, std::min(result_.world_size(), kMaxRanks));
    }
    return entry->second;
  }

  const Result& result_;
  const System& system_;
  Notes& notes_;
  bool ranks_wait_;
  bool may_include_slack_;
  Overrides machine_;
  std::map<Shape, bool> shares_a_link_;
};

// Whether a result's times may be used. Notes say why not, or what to beware of.
bool IsUsable(const Result& result, std::string_view path, Notes& notes) {
  const bool is_log = result.has_benchmark();
  if (is_log && result.clock() == Name(Clock::kHost)) {
    notes.Add(NoteId::kLaunchTimesOnly,
              fmt::format("{} was left out, as it times only the launches (-C 1).", path));
    return false;
  }
  if (is_log && result.status() == kStatusIncomplete) {
    notes.Add(NoteId::kMeasuredLogCut,
              fmt::format("{} is cut short; its whole rows were used.", path));
  } else if (result.status() != kStatusOk) {
    notes.Add(NoteId::kFailedRunLeftOut, fmt::format("{} was left out, as its status is \"{}\".",
                                                     path, Printable(result.status())));
    return false;
  }
  if (result.source() == Name(Source::kSimulated)) {
    notes.Add(NoteId::kSimulationAsMeasurement, "A simulated result was taken for a measurement.");
  }
  for (const results::Note& note : result.notes()) {
    if (note.has_kind() && note.kind() != Name(NoteKind::kCaution)) continue;
    notes.Add(
        Note{NoteIdNamed(note.id()), NoteKind::kCaution, note.text(), std::llround(note.count())});
  }
  if (OverlapUs(result) > 0) {
    notes.Add(NoteId::kMeasuredCallsOverlapped,
              "Some calls overlapped, and may have slowed each other; a replay with --mode drained "
              "times each alone.");
  }
  return true;
}

// A run may have had what the model lacks, as with NCCL_ALGO=CollNetDirect. That is no reason to
// give up on the other runs.
bool FollowsVariables(std::string_view path, Notes& notes, const auto& attempt) {
  try {
    attempt();
  } catch (const Error& error) {
    notes.Add(NoteId::kMeasuredVariablesNotFollowed,
              fmt::format("{} was left out, as the simulator cannot follow its variables: {}.",
                          path, Printable(error.what())));
    return false;
  }
  return true;
}

}  // namespace

void AddMeasurementsOf(const Result& result, std::string_view path, const System& system,
                       Evidence& evidence) {
  if (!IsUsable(result, path, evidence.notes)) return;
  Overrides machine;
  if (!FollowsVariables(path, evidence.notes, [&] { machine = MachineOf(result, system); })) return;
  CellReader reader(result, system, machine, evidence.notes);
  std::vector<Measurement> measurements;
  for (const OpSummary& summary : result.collectives()) {
    const std::optional<Op> op = ParseOp(summary.op());
    if (!op) throw Error("{}: \"{}\" is not an op", path, summary.op());
    if (op == Op::kRecv) continue;  // The same operations as the sends.
    for (const Cell& cell : summary.sizes()) {
      if (const auto measurement = reader.Read(*op, cell)) measurements.push_back(*measurement);
    }
  }
  if (machine.nccl_variables == NcclVariables() || FollowsVariables(path, evidence.notes, [&] {
        Predictor(system, measurements).Costs(system);
      })) {
    evidence.measurements.insert(evidence.measurements.end(), measurements.begin(),
                                 measurements.end());
  }
}

}  // namespace commreplay
