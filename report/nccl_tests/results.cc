#include "report/nccl_tests/results.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "report/nccl_tests/json.h"
#include "report/nccl_tests/layout.h"
#include "report/nccl_tests/log.h"
#include "report/nccl_tests/rccl_records.h"
#include "report/statistics.h"
#include "report/timestamp.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/timings.h"

namespace commreplay {
namespace {

constexpr std::string_view kNcclTestsBackend = "nccl-tests";

struct SampleKey {
  Op op = Op::kAllReduce;
  int64_t bytes = 0;
  Dtype dtype = Dtype::kUnknown;
  bool uneven = false;

  friend auto operator<=>(const SampleKey&, const SampleKey&) = default;
};

struct Samples {
  std::vector<double> out_of_place_us;
  std::vector<double> in_place_us;
};

// The tables of one run.
struct Run {
  const NcclTestsTable* first = nullptr;
  RankLayout layout;
  std::map<SampleKey, Samples> samples;
  std::string status = kStatusOk;
  std::string failure;
  Notes notes;
};

// A table, with what the file and the user's assumptions together tell of it.
struct SettledTable {
  const NcclTestsTable* table = nullptr;
  std::optional<Op> op;
  bool uneven = false;
  RankLayout layout;
  Notes notes;
  std::string fault;  // Why its times cannot be used, and the remedy.
};

std::string FaultOf(const SettledTable& settled) {
  const NcclTestsTable& table = *settled.table;
  if (table.rows.empty()) {
    if (table.status != kStatusOk) return {};
    if (!table.unreadable.empty()) return table.unreadable;
    // A run that finished and measured nothing must not pass for a good one.
    std::string fault =
        fmt::format("line {}: this table has no row with a time; remove it, or give the whole log.",
                    table.line);
    for (const Note& note : table.notes.entries()) {
      if (note.kind == NoteKind::kSkipped) fault += " " + note.text;
    }
    return fault;
  }
  if (!settled.op && !table.program.empty()) {
    return fmt::format(
        "line {}: {} is no op that commreplay knows; if it is one by another name, give this "
        "table alone, with --assume-op OP",
        table.line, table.program);
  }
  const bool has_ranks = settled.layout.world_size > 0;
  if (settled.op && has_ranks) return {};
  const std::string_view missing = settled.op  ? "how many ranks ran; give --assume-ranks N"
                                   : has_ranks ? "which op was measured; give --assume-op OP"
                                               : "which op was measured on how many ranks; give "
                                                 "--assume-op OP and --assume-ranks N";
  return fmt::format("line {}: this nccl-tests table does not tell {}", table.line, missing);
}

// --assume-op is for the tables without a name. Only where all have one name does it explain that.
SettledTable Settle(const NcclTestsTable& table, const LogAssumptions& assumed, bool is_only_name) {
  SettledTable settled{.table = &table,
                       .op = ParseNcclTestsOp(table.program),
                       .uneven = SpellingKey(table.program) == "alltoallv",
                       .notes = table.notes};
  if (assumed.op && !settled.op && (table.program.empty() || is_only_name)) {
    settled.op = assumed.op;
    settled.notes.Add(NoteId::kOpFromFlag, "A table's op comes from --assume-op.");
  } else if (assumed.op && settled.op && settled.op != assumed.op) {
    settled.notes.Add(NoteId::kAssumeOpUnused,
                      "--assume-op was not used where the log names another op.");
  }
  if (settled.uneven) {
    settled.notes.Add(NoteId::kUnevenBenchmark,
                      "alltoallv's splits are uneven, and a size is the busiest rank's. Its times "
                      "are kept apart from those of an even all_to_all.");
  }
  settled.layout = RankLayoutOf(table, settled.op, assumed.ranks, settled.notes);
  settled.fault = FaultOf(settled);
  if (settled.fault.empty() && !table.rows.empty()) {
    CheckBusFactor(table, *settled.op, settled.layout, assumed.ranks, settled.notes);
  }
  return settled;
}

bool Continues(const Run& run, const SettledTable& next) {
  const NcclTestsTable& table = *next.table;
  const auto measured_before = [&](const NcclTestsRow& row) {
    return run.samples.contains({*next.op, row.bytes, row.dtype, next.uneven});
  };
  const auto conditions = [](const NcclTestsTable& of) {
    return std::tie(of.loop, of.versions, of.settings);
  };
  // Nothing tells which run a table without rows was to be a part of.
  return !table.rows.empty() && !run.samples.empty() && run.layout == next.layout &&
         conditions(*run.first) == conditions(table) &&
         std::ranges::none_of(table.rows, measured_before);
}

void AddTable(const SettledTable& next, std::vector<Run>& runs) {
  const NcclTestsTable& table = *next.table;
  const bool has_times = next.fault.empty();
  if (runs.empty() || !has_times || !Continues(runs.back(), next)) {
    runs.push_back({&table, next.layout});
  }
  Run& run = runs.back();
  run.notes.Merge(next.notes);
  if (run.status == kStatusOk) {
    run.status = table.status;
    run.failure = table.failure;
  }
  if (!has_times) return;
  for (const NcclTestsRow& row : table.rows) {
    const auto add_as = [&](Op op) {
      Samples& samples = run.samples[{op, row.bytes, row.dtype, next.uneven}];
      if (row.out_of_place) samples.out_of_place_us.push_back(row.out_of_place->time_us);
      if (row.in_place) samples.in_place_us.push_back(row.in_place->time_us);
    };
    add_as(*next.op);
    if (next.op == Op::kSend) add_as(Op::kRecv);
  }
}

// A table that cannot be used is left out if another can, though its failure still counts.
std::vector<Run> RunsOf(const std::vector<NcclTestsTable>& tables, const LogAssumptions& assumed) {
  const bool has_one_name = std::ranges::all_of(
      tables, [&](const NcclTestsTable& table) { return table.program == tables[0].program; });
  std::vector<Run> runs;
  std::vector<std::string> faults;
  for (const NcclTestsTable& table : tables) {
    const SettledTable settled = Settle(table, assumed, has_one_name);
    if (!settled.fault.empty()) faults.push_back(settled.fault);
    if (settled.fault.empty() || table.status != kStatusOk) AddTable(settled, runs);
  }
  const auto timed =
      std::ranges::find_if(runs, [](const Run& run) { return !run.samples.empty(); });
  for (const std::string& fault : faults) {
    if (timed == runs.end()) throw Error("{}", fault);
    timed->notes.Add(NoteId::kTableLeftOut, "A table was left out: " + fault);
  }
  return runs;
}

Cell CellOf(const SampleKey& key, Samples samples, const RankLayout& layout) {
  Cell cell;
  cell.set_bytes(static_cast<double>(key.bytes));
  cell.set_dtype(std::string(Name(key.dtype)));
  cell.set_group_size(layout.group_size);
  if (layout.group_stride) cell.set_group_stride(*layout.group_stride);
  if (key.uneven) cell.set_uneven(true);
  // One pass is one operation of each size in each group; in the ring exchange, one on each rank.
  cell.set_count(IsPointToPoint(key.op) ? layout.world_size
                                        : std::max(layout.world_size / layout.group_size, 1));
  const auto distribution_of = [&](std::vector<double>& times_us) {
    Distribution distribution = DistributionOf(times_us);
    distribution.set_total(distribution.mean() * cell.count());
    return distribution;
  };
  cell.set_in_place(samples.out_of_place_us.empty());
  std::vector<double>& times_us = cell.in_place() ? samples.in_place_us : samples.out_of_place_us;
  if (times_us.size() > 1) {
    cell.mutable_pass_latency_p50_us()->Add(times_us.begin(), times_us.end());
  }
  *cell.mutable_latency_us() = distribution_of(times_us);
  if (!cell.in_place() && !samples.in_place_us.empty()) {
    *cell.mutable_in_place_latency_us() = distribution_of(samples.in_place_us);
  }
  cell.set_time_per_rank_us(cell.latency_us().mean());
  SetBandwidthsFrom(cell.latency_us().p50(), /*is_lower_bound=*/false, key.op, cell);
  return cell;
}

void AddOp(Op op, const Run& run, Result& result) {
  OpSummary summary;
  std::vector<RepeatedSample> in_bytes;
  std::vector<RepeatedSample> out_bytes;
  std::vector<RepeatedSample> latencies_us;
  for (const auto& [key, samples] : run.samples) {
    if (key.op != op) continue;
    const Cell& cell = *summary.add_sizes() = CellOf(key, samples, run.layout);
    const auto count = static_cast<int64_t>(cell.count());
    // An op's buffers are the whole size or one member's share of it.
    Call call{.op = op};
    SetBuffers(call, 1, run.layout.group_size);
    const double share_bytes = cell.bytes() / static_cast<double>(*Bytes(call));
    const auto buffer_of = [&](int64_t shares) {
      return RepeatedSample{share_bytes * static_cast<double>(shares), count};
    };
    if (call.in_bytes) in_bytes.push_back(buffer_of(*call.in_bytes));
    if (call.out_bytes) out_bytes.push_back(buffer_of(*call.out_bytes));
    latencies_us.push_back({cell.latency_us().mean(), count});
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
  const RankLayout& layout = run.layout;
  results::Environment environment;
  environment.set_backend(std::string(kNcclTestsBackend));
  if (!layout.hosts.empty()) {
    environment.set_nodes(static_cast<int32_t>(layout.hosts.size()));
    environment.set_gpus_per_node(std::ranges::max(layout.ranks_per_host));
    SetRanksPerNode(layout.ranks_per_host, environment);
    environment.set_topology(TopologyName(environment));
  }
  for (const std::string& host : layout.hosts) environment.add_hosts(host);
  if (!layout.gpu_model.empty()) environment.set_gpu_model(layout.gpu_model);
  environment.mutable_versions()->insert(run.first->versions.begin(), run.first->versions.end());
  environment.mutable_settings()->insert(run.first->settings.begin(), run.first->settings.end());
  if (const Maybe<int64_t> unix_s = run.first->started_unix_s) {
    environment.set_started_at(FormatTimestamp(*unix_s));
  }
  return environment;
}

Result ResultOf(const Run& run) {
  Result result;
  result.set_format_version(kResultFormatVersion);
  result.set_source(std::string(Name(Source::kReplayed)));
  result.set_status(run.status);
  if (!run.failure.empty()) result.set_failure(run.failure);
  result.set_mode(std::string(Name(run.first->loop.blocking ? Mode::kDrained : Mode::kChained)));
  // The usual time is read on the host, but around a whole loop of kernels.
  result.set_clock(std::string(Name(run.first->loop.cpu_time ? Clock::kHost : Clock::kDevice)));
  result.set_world_size(run.layout.world_size);
  result.set_total_calls(static_cast<double>(std::ssize(run.samples) * run.layout.world_size));
  result.set_trace_format(std::string(kNcclTestsBackend));
  result.mutable_benchmark()->set_coalesced_operations(run.first->loop.coalesced);
  result.set_passes(run.samples.empty() ? 0 : 1);
  *result.mutable_environment() = EnvironmentOf(run);
  for (int op = 0; op < kOpCount; ++op) AddOp(static_cast<Op>(op), run, result);
  StoreNotes(run.notes, result);
  FinishResult(result);
  return result;
}

std::vector<NcclTestsTable> TablesIn(std::string_view text) {
  if (LooksLikeNcclTestsJson(text)) return {ParseNcclTestsJson(text)};
  return LooksLikeRcclRecords(text) ? ParseRcclRecords(text) : ParseNcclTestsLog(text);
}

}  // namespace

std::optional<Op> ParseNcclTestsOp(std::string_view name) {
  std::string key = SpellingKey(name);
  if (key.ends_with("perf")) key.resize(key.size() - std::string_view("perf").size());
  const std::optional<Op> op = ParseOpOrSendrecv(key);
  if (op == Op::kBarrier || op == Op::kPermute) return std::nullopt;
  return op == Op::kRecv ? Op::kSend : op;
}

bool LooksLikeNcclTestsData(std::string_view head) {
  return LooksLikeNcclTestsJson(head) || LooksLikeRcclRecords(head);
}

std::vector<Result> ResultsOfNcclTestsLog(std::string_view text, const LogAssumptions& assumed) {
  const std::vector<NcclTestsTable> tables = TablesIn(text);
  std::vector<Result> results;
  for (const Run& run : RunsOf(tables, assumed)) results.push_back(ResultOf(run));
  return results;
}

}  // namespace commreplay
