#include "report/nccl_tests/results.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "report/nccl_tests/log.h"
#include "report/statistics.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/timings.h"

namespace commreplay {
namespace {

// Where a table's ranks ran, as far as the log shows it.
struct Layout {
  int32_t world_size = 0;  // Zero if unknown.
  int32_t group_size = 0;
  int32_t group_stride = 1;
  std::vector<std::string> hosts;
  Maybe<int32_t> gpus_per_node;
  std::string gpu_model;

  friend bool operator==(const Layout&, const Layout&) = default;
};

using SampleKey = std::tuple<Op, int64_t, Dtype>;

// The tables of one run.
struct Run {
  const NcclTestsTable* first = nullptr;
  Layout layout;
  std::map<SampleKey, std::vector<double>> times_us;
  Timings outcome;  // Its status, environment and notes.
};

// Ops that hand each member a share print the share's element count beside the whole size.
Maybe<int32_t> GroupSizeFromShares(const NcclTestsTable& table) {
  if (table.rows.empty()) return {};
  const NcclTestsRow& row = table.rows.back();
  if (row.elements == 0 || row.elements > row.bytes) return {};
  const int64_t share_bytes = row.elements * ElementBytes(row.dtype);
  const int64_t shares = row.bytes / share_bytes;
  if (row.bytes % share_bytes != 0 || shares < 2 || shares > kMaxRanks) return {};
  return static_cast<int32_t>(shares);
}

void PlaceOnDevices(const std::map<int32_t, NcclTestsDevice>& devices, Layout& layout) {
  Group first_group;
  std::map<std::string, int32_t> gpus_on_host;
  for (const auto& [rank, device] : devices) {
    if (device.group == devices.begin()->second.group) first_group.members.push_back(rank);
    if (gpus_on_host[device.host]++ == 0) layout.hosts.push_back(device.host);
    layout.gpus_per_node = std::max(layout.gpus_per_node.value_or(0), gpus_on_host[device.host]);
  }
  layout.group_size = static_cast<int32_t>(first_group.members.size());
  first_group.size = layout.group_size;
  layout.group_stride = *Stride(first_group);
}

// The ratio of the two printed bandwidths follows from op and ranks, so it exposes a wrong guess.
bool FitsBusFactor(const NcclTestsTable& table, Op op, int32_t group_size) {
  constexpr double kRoundingGbps = 0.02;
  constexpr double kTolerance = 0.005;
  // Rounding blurs the ratio least in the fastest row.
  const NcclTestsRow& row = *std::ranges::max_element(table.rows, {}, &NcclTestsRow::algbw_gbps);
  const double expected_gbps = row.algbw_gbps * BusFactor(op, group_size);
  // Versions before 2021 applied the factor to both columns for some ops.
  const bool factor_in_both = op != Op::kAllReduce && row.algbw_gbps == row.busbw_gbps;
  return factor_in_both ||
         std::abs(row.busbw_gbps - expected_gbps) <= kRoundingGbps + kTolerance * expected_gbps;
}

Layout LoggedLayout(const NcclTestsTable& table) {
  const Maybe<int32_t> shares = GroupSizeFromShares(table);
  const int32_t listed = table.devices.empty() ? 0 : table.devices.rbegin()->first + 1;
  Layout layout;
  layout.world_size = std::max(listed, shares.value_or(0));
  layout.group_size = shares.value_or(layout.world_size);
  if (listed == 0) return layout;
  if (std::ssize(table.devices) == layout.world_size) PlaceOnDevices(table.devices, layout);
  layout.gpu_model = table.devices.begin()->second.model;
  return layout;
}

// People shorten a long list of ranks. If they cut its end, only the bandwidths show it.
bool AssumedRanksWin(const NcclTestsTable& table, std::optional<Op> op, const Layout& logged,
                     int32_t ranks) {
  if (GroupSizeFromShares(table)) return false;
  if (logged.hosts.empty() && ranks > logged.world_size) return true;
  return op && !table.rows.empty() && FitsBusFactor(table, *op, ranks) &&
         !FitsBusFactor(table, *op, logged.group_size);
}

Layout LayoutOf(const NcclTestsTable& table, std::optional<Op> op, Maybe<int32_t> assumed_ranks,
                Notes& notes) {
  Layout logged = LoggedLayout(table);
  if (!assumed_ranks || *assumed_ranks == logged.world_size) return logged;
  if (!AssumedRanksWin(table, op, logged, *assumed_ranks)) {
    notes.Add(NoteId::kAssumeRanksUnused,
              "--assume-ranks was not used where the log shows other ranks.");
    return logged;
  }
  notes.Add(NoteId::kRanksFromFlag, "The number of ranks comes from --assume-ranks.");
  return {
      .world_size = *assumed_ranks, .group_size = *assumed_ranks, .gpu_model = logged.gpu_model};
}

std::optional<Op> OpOf(const NcclTestsTable& table, std::optional<Op> assumed, Notes& notes) {
  if (table.program.empty()) {
    if (assumed) notes.Add(NoteId::kOpFromFlag, "A table's op comes from --assume-op.");
    return assumed;
  }
  const std::optional<Op> op = ParseNcclTestsOp(table.program);
  if (op && assumed && op != assumed) {
    notes.Add(NoteId::kAssumeOpUnused, "--assume-op was not used where the log names another op.");
  }
  return op ? op : assumed;
}

void RequireOpAndRanks(const NcclTestsTable& table, bool has_op, bool has_ranks) {
  if (has_op && has_ranks) return;
  const std::string_view missing = has_op      ? "how many ranks ran; give --assume-ranks N"
                                   : has_ranks ? "which op was measured; give --assume-op OP"
                                               : "which op was measured on how many ranks; give "
                                                 "--assume-op OP and --assume-ranks N";
  throw Error("line {}: this nccl-tests table does not tell {}", table.line, missing);
}

// Figures that the log contradicts are given only for the number of ranks that the user states.
void CheckBusFactor(const NcclTestsTable& table, Op op, const Layout& layout,
                    Maybe<int32_t> assumed_ranks, Notes& notes) {
  if (FitsBusFactor(table, op, layout.group_size)) return;
  const std::string misfit =
      fmt::format("busbw does not fit {} on {} ranks", Name(op), layout.group_size);
  if (assumed_ranks != layout.world_size) {
    throw Error(
        "line {}: this table's {}, so its list of ranks may be shortened or its op another; check "
        "the op, and give the true number with --assume-ranks N",
        table.line, misfit);
  }
  notes.Add(NoteId::kBusBandwidthMisfit,
            fmt::format("The log's {}; check the op and the ranks.", misfit));
}

bool Continues(const Run& run, const NcclTestsTable& table, Op op, const Layout& layout) {
  const auto measured_before = [&](const NcclTestsRow& row) {
    return run.times_us.contains({op, row.bytes, row.dtype});
  };
  const auto conditions = [](const NcclTestsTable& of) {
    return std::tie(of.blocking, of.cpu_time, of.versions, of.settings);
  };
  // Nothing tells which run a table without rows was to be a part of.
  return !table.rows.empty() && !run.times_us.empty() && run.layout == layout &&
         conditions(*run.first) == conditions(table) &&
         std::none_of(table.rows.begin(), table.rows.end(), measured_before);
}

void AddTable(const NcclTestsTable& table, const LogAssumptions& assumed, std::vector<Run>& runs) {
  Notes notes = table.notes;
  const std::optional<Op> op = OpOf(table, assumed.op, notes);
  const Layout layout = LayoutOf(table, op, assumed.ranks, notes);
  if (!table.rows.empty()) {
    RequireOpAndRanks(table, op.has_value(), layout.world_size > 0);
    CheckBusFactor(table, *op, layout, assumed.ranks, notes);
  }
  if (runs.empty() || !op || !Continues(runs.back(), table, *op, layout)) {
    runs.push_back({&table, layout});
  }
  Run& run = runs.back();
  run.outcome.notes.Merge(notes);
  if (run.outcome.status == kStatusOk) {
    run.outcome.status = table.status;
    run.outcome.failure = table.failure;
  }
  for (const NcclTestsRow& row : table.rows) {
    run.times_us[{*op, row.bytes, row.dtype}].push_back(row.time_us);
    if (op == Op::kSend) run.times_us[{Op::kRecv, row.bytes, row.dtype}].push_back(row.time_us);
  }
}

// One pass is one operation of each size in each group; in the ring exchange, one on each rank.
int32_t OperationsPerSize(Op op, const Layout& layout) {
  return IsPointToPoint(op) ? layout.world_size : layout.world_size / layout.group_size;
}

Cell CellOf(const SampleKey& key, std::vector<double> times_us, const Layout& layout) {
  const auto [op, bytes, dtype] = key;
  Cell cell;
  cell.set_bytes(static_cast<double>(bytes));
  cell.set_dtype(std::string(Name(dtype)));
  cell.set_group_size(layout.group_size);
  cell.set_group_stride(layout.group_stride);
  cell.set_count(OperationsPerSize(op, layout));
  if (times_us.size() > 1)
    cell.mutable_pass_latency_p50_us()->Add(times_us.begin(), times_us.end());
  Distribution& latency = *cell.mutable_latency_us() = DistributionOf(times_us);
  latency.set_total(latency.mean() * cell.count());
  cell.set_time_per_rank_us(latency.mean());
  SetBandwidths(op, /*may_include_waiting=*/false, cell);
  return cell;
}

void AddOp(Op op, const Run& run, Result& result) {
  OpSummary summary;
  std::vector<RepeatedSample> in_bytes;
  std::vector<RepeatedSample> out_bytes;
  std::vector<RepeatedSample> latencies_us;
  for (const auto& [key, times_us] : run.times_us) {
    if (std::get<Op>(key) != op) continue;
    const Cell& cell = *summary.add_sizes() = CellOf(key, times_us, run.layout);
    // An op's buffers are the whole size or one member's share of it.
    Call call{.op = op};
    SetBuffers(call, 1, run.layout.group_size);
    const double share_bytes = cell.bytes() / static_cast<double>(*Bytes(call));
    const auto buffer_of = [&](int64_t shares) {
      return RepeatedSample{share_bytes * static_cast<double>(shares), cell.count()};
    };
    if (call.in_bytes) in_bytes.push_back(buffer_of(*call.in_bytes));
    if (call.out_bytes) out_bytes.push_back(buffer_of(*call.out_bytes));
    latencies_us.push_back({cell.latency_us().mean(), cell.count()});
    summary.set_count(summary.count() + cell.count());
    summary.set_time_per_rank_us(summary.time_per_rank_us() + cell.time_per_rank_us());
  }
  if (summary.sizes().empty()) return;
  summary.set_op(std::string(Name(op)));
  if (!in_bytes.empty()) *summary.mutable_in_bytes() = DistributionOf(in_bytes);
  if (!out_bytes.empty()) *summary.mutable_out_bytes() = DistributionOf(out_bytes);
  *summary.mutable_latency_us() = DistributionOf(latencies_us);
  *result.add_collectives() = std::move(summary);
}

results::Environment EnvironmentOf(const Run& run) {
  const Layout& layout = run.layout;
  results::Environment environment;
  environment.set_backend(std::string(kNcclTestsBackend));
  if (layout.gpus_per_node) {
    environment.set_nodes(static_cast<int32_t>(layout.hosts.size()));
    environment.set_gpus_per_node(*layout.gpus_per_node);
    environment.set_topology(TopologyName(environment));
  }
  for (const std::string& host : layout.hosts) environment.add_hosts(host);
  if (!layout.gpu_model.empty()) environment.set_gpu_model(layout.gpu_model);
  environment.mutable_versions()->insert(run.first->versions.begin(), run.first->versions.end());
  environment.mutable_settings()->insert(run.first->settings.begin(), run.first->settings.end());
  return environment;
}

// A run that finished and measured nothing must not pass for a good one.
void RequireTimes(const Run& run) {
  if (run.outcome.status != kStatusOk || !run.times_us.empty()) return;
  std::string reasons;
  for (const Note& note : run.outcome.notes.entries()) {
    if (note.kind == NoteKind::kSkipped) reasons += " " + note.text;
  }
  throw Error("line {}: this table has no row with a time; remove it, or give the whole log.{}",
              run.first->line, reasons);
}

Result ResultOf(const Run& run) {
  RequireTimes(run);
  Result result;
  result.set_format_version(kResultFormatVersion);
  result.set_source(std::string(Name(Source::kReplayed)));
  result.set_status(run.outcome.status);
  if (!run.outcome.failure.empty()) result.set_failure(run.outcome.failure);
  result.set_mode(std::string(Name(run.first->blocking ? Mode::kDrained : Mode::kChained)));
  // The usual time is read on the host, but around a whole loop of kernels.
  result.set_clock(std::string(Name(run.first->cpu_time ? Clock::kHost : Clock::kDevice)));
  result.set_world_size(run.layout.world_size);
  result.set_total_calls(
      static_cast<int32_t>(std::min(std::ssize(run.times_us) * run.layout.world_size, kMaxCalls)));
  result.set_trace_format(std::string(kNcclTestsBackend));
  result.set_passes(run.times_us.empty() ? 0 : 1);
  *result.mutable_environment() = EnvironmentOf(run);
  for (int op = 0; op < kOpCount; ++op) AddOp(static_cast<Op>(op), run, result);
  StoreNotes(run.outcome.notes, result);
  FinishResult(result);
  return result;
}

}  // namespace

std::optional<Op> ParseNcclTestsOp(std::string_view name) {
  std::string key = SpellingKey(name);
  if (key.ends_with("perf")) key.resize(key.size() - std::string_view("perf").size());
  const std::optional<Op> op = ParseOpOrSendrecv(key);
  if (op == Op::kBarrier || op == Op::kPermute) return std::nullopt;
  return op == Op::kRecv ? Op::kSend : op;
}

std::vector<Result> ResultsOfNcclTestsLog(std::string_view text, const LogAssumptions& assumed) {
  const std::vector<NcclTestsTable> tables = ParseNcclTestsLog(text);
  std::vector<Run> runs;
  for (const NcclTestsTable& table : tables) AddTable(table, assumed, runs);
  std::vector<Result> results;
  results.reserve(runs.size());
  for (const Run& run : runs) results.push_back(ResultOf(run));
  return results;
}

}  // namespace commreplay
