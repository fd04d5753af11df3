#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/run/parts.h"
#include "report/run/tabulate.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

using enum Unit;
using enum Column::Shown;

constexpr Figures kNoFigures = {kDataOnly, kDataOnly, kDataOnly, kDataOnly,
                                kDataOnly, kDataOnly, kDataOnly};
constexpr Figures kMedianAndTail = {kDataOnly, kDataOnly, kDataOnly, kAlways,
                                    kDataOnly, kIfRoom,   kDataOnly};
constexpr Figures kAllFigures = {kAlways, kAlways, kIfRoom, kAlways, kAlways, kAlways, kAlways};

void AddOp(RowWriter& row, std::string_view op) { row.Add({"op", "op"}, std::string(op)); }

constexpr int kMostBriefRows = 1000;  // More than any format shows unasked.

void AddCount(RowWriter& row, double count) { row.Add({"count", "count", kCount}, count); }

void AddTimePerRank(RowWriter& row, const auto& of) {
  row.Add({"time_per_rank_us", "time/rank", kMicroseconds},
          KnownIf(of.has_time_per_rank_us(), of.time_per_rank_us()));
}

void AddLatency(RowWriter& row, const auto& of, const Figures& shown) {
  row.Add("latency", "", kMicroseconds, shown, of.has_latency_us(), of.latency_us());
}

void AddShortestAndSkew(RowWriter& row, const auto& of, const Figures& shortest,
                        const Figures& skew) {
  row.Add("min_latency", "shortest", kMicroseconds, shortest, of.has_min_latency_us(),
          of.min_latency_us());
  row.Add("skew", "skew", kMicroseconds, skew, of.has_skew_us(), of.skew_us());
}

void AddTransferAndWaiting(RowWriter& row, const OpSummary& op, Column::Shown shown) {
  row.Add({"transfer_per_rank_us", "transfer/rank", kMicroseconds, shown},
          KnownIf(op.has_transfer_per_rank_us(), op.transfer_per_rank_us()));
  row.Add({"waiting_per_rank_us", "waiting/rank", kMicroseconds, shown},
          KnownIf(op.has_waiting_per_rank_us(), op.waiting_per_rank_us()));
}

Table CollectivesTable(const Result& result) {
  return Tabulate(
      {"collectives", "Time and latency by op"}, result.collectives(),
      [](RowWriter& row, const OpSummary& op) {
        AddOp(row, op.op());
        AddCount(row, op.count());
        AddTimePerRank(row, op);
        row.Add({"time_share", "share", kShare}, KnownIf(op.has_time_share(), op.time_share()));
        AddTransferAndWaiting(row, op, kDataOnly);
        AddLatency(row, op, {kDataOnly, kAlways, kIfRoom, kAlways, kAlways, kAlways, kAlways});
        AddShortestAndSkew(row, op, kNoFigures, kNoFigures);
        row.Add("in", "", kBytes, kNoFigures, op.has_in_bytes(), op.in_bytes());
        row.Add("out", "", kBytes, kNoFigures, op.has_out_bytes(), op.out_bytes());
      });
}

Table WaitingTable(const Result& result) {
  Table table = Tabulate({"waiting", "Transfer and waiting",
                          "An operation's shortest call is the transfer; the skew, longest minus "
                          "shortest, is waiting."},
                         result.collectives(), [](RowWriter& row, const OpSummary& op) {
                           AddOp(row, op.op());
                           AddTransferAndWaiting(row, op, kAlways);
                           AddShortestAndSkew(row, op, kMedianAndTail, kMedianAndTail);
                         });
  std::erase_if(table.rows, [](const Row& row) { return row[1] == Value(); });
  const auto& ops = result.collectives();
  table.on_request =
      std::none_of(ops.begin(), ops.end(), [](auto& op) { return op.skew_us().max() > 0; });
  return table;
}

Table BuffersTable(const Result& result) {
  struct Buffer {
    std::string op;
    std::string side;
    Distribution bytes;
  };
  std::vector<Buffer> buffers;
  for (const OpSummary& op : result.collectives()) {
    if (op.has_in_bytes()) buffers.push_back({op.op(), "in", op.in_bytes()});
    if (op.has_out_bytes()) buffers.push_back({op.op(), "out", op.out_bytes()});
  }
  return Tabulate({"buffers", "Input and output sizes"}, buffers,
                  [](RowWriter& row, const Buffer& buffer) {
                    AddOp(row, buffer.op);
                    row.Add({"buffer", "buffer"}, buffer.side);
                    row.Add("size", "", kBytes, kAllFigures, true, buffer.bytes);
                  });
}

Table HistogramTable(const Result& result) {
  using OpBin = std::pair<std::string_view, results::SizeBin>;
  std::vector<OpBin> bins;
  Table table{.name = "histogram", .title = "Size histogram"};
  for (const OpSummary& op : result.collectives()) {
    for (const results::SizeBin& bin : op.histogram()) {
      bins.emplace_back(op.op(), bin);
      table.row_weights.push_back(bin.count());
    }
  }
  return Tabulate(std::move(table), bins, [](RowWriter& row, const OpBin& item) {
    const auto& [op, bin] = item;
    AddOp(row, op);
    row.Add({"min_bytes", "from", kBytes}, bin.min_bytes());
    row.Add({"below_bytes", "to under", kBytes}, std::max(1.0, 2 * bin.min_bytes()));
    row.Add({"count", "count", kCount, kAlways, true}, bin.count());
  });
}

struct OpCell {
  std::string_view op;
  const Cell* cell = &Cell::default_instance();
  size_t place = 0;
};

// The cells that `wanted` accepts, each weighed by its time or, without times, by its bytes.
std::vector<OpCell> CellsFor(Table& table, const Result& result, Tables extent,
                             bool (*wanted)(const Cell&)) {
  std::vector<OpCell> cells;
  for (const OpSummary& op : result.collectives()) {
    for (const Cell& cell : op.sizes()) {
      if (wanted(cell)) cells.push_back({op.op(), &cell, cells.size()});
    }
  }
  const auto weight = [&](const OpCell& item) {
    return result.has_time_per_rank_us() ? item.cell->time_per_rank_us()
                                         : item.cell->bytes() * item.cell->count();
  };
  if (extent == Tables::kBrief && std::ssize(cells) > kMostBriefRows) {
    table.rows_left_out = std::ssize(cells) - kMostBriefRows;
    std::ranges::stable_sort(cells, std::greater(), weight);
    cells.resize(kMostBriefRows);
    std::ranges::sort(cells, {}, &OpCell::place);
  }
  for (const OpCell& item : cells) table.row_weights.push_back(weight(item));
  return cells;
}

void AddIdentity(RowWriter& row, const OpCell& item, bool show_stride) {
  const Cell& cell = *item.cell;
  AddOp(row, item.op);
  row.Add({"bytes", "size", kBytes}, KnownIf(cell.has_bytes(), cell.bytes()));
  row.Add({"dtype", "type"}, TextIf(cell.dtype() != Name(Dtype::kUnknown), cell.dtype()));
  row.Add({"group_size", "ranks", kId}, KnownIf(cell.has_group_size(), cell.group_size()));
  row.Add({"group_stride", "stride", kId, show_stride ? kAlways : kDataOnly},
          KnownIf(cell.has_group_stride(), cell.group_stride()));
}

void AddExplanation(RowWriter& row, const Cell& cell, Column::Shown shown) {
  row.Add({"algorithm", "algorithm", kText, shown}, TextIf(cell.has_algorithm(), cell.algorithm()));
  row.Add({"protocol", "protocol", kText, shown}, TextIf(cell.has_protocol(), cell.protocol()));
  row.Add({"limiting_link", "limiting link", kText, shown},
          TextIf(cell.has_limiting_link(), cell.limiting_link()));
}

void AddChannels(RowWriter& row, const Cell& cell, Column::Shown shown) {
  row.Add({"channels", "channels", kCount, shown}, KnownIf(cell.has_channels(), cell.channels()));
}

void AddLatencyRange(RowWriter& row, const Cell& cell, Column::Shown shown) {
  row.Add("latency", shown, cell.has_latency_range_us(), cell.latency_range_us());
}

void AddLibrary(RowWriter& row, const Cell& cell) {
  row.Add({"library", "library"}, TextIf(cell.has_library(), cell.library()));
}

bool AnyCell(const std::vector<OpCell>& cells, bool (*test)(const Cell&)) {
  return std::any_of(cells.begin(), cells.end(), [&](auto& item) { return test(*item.cell); });
}

bool IsStrided(const Cell& cell) { return cell.has_group_stride() && cell.group_stride() != 1; }

// nccl-tests times each size out of place and in place, and rccl-tests may skip either.
void AddBenchmarkFacts(RowWriter& row, const Cell& cell, const Result& result) {
  row.Add({"placement", "buffers"},
          TextIf(result.has_benchmark(), cell.in_place() ? "in place" : "out of place"));
  row.Add({"in_place_latency_p50_us", "in place", kMicroseconds, kIfRoom},
          KnownIf(cell.has_in_place_latency_us(), cell.in_place_latency_us().p50()));
  row.Add({"splits", "splits"}, TextIf(cell.uneven(), "uneven"));
}

Table SizesTable(const Result& result, Tables extent) {
  Table table{.name = "sizes", .title = "By size"};
  const std::vector<OpCell> cells =
      CellsFor(table, result, extent, [](const Cell&) { return true; });
  const bool strided = AnyCell(cells, IsStrided);
  const bool skewed = AnyCell(cells, [](const Cell& cell) { return cell.skew_us().max() > 0; });
  const bool bounded =
      AnyCell(cells, [](const Cell& cell) { return cell.bandwidth_is_lower_bound(); });
  if (skewed && result.mode() != Name(Mode::kDrained)) {
    table.caption = "Bandwidths leave out waiting for the last member. ";
  }
  if (bounded)
    table.caption +=
        "* Lower bounds: the time may include waiting, or other calls of the same launch. ";
  const bool lacks_some = AnyCell(cells, [](const Cell& cell) {
    return cell.has_bytes() && cell.has_latency_us() && cell.group_size() != 1 &&
           !cell.has_algbw_gbps();
  });
  if (lacks_some && result.source() == Name(Source::kRecorded)) {
    table.caption += "Calls that may only have reached a buffer or a queue have no bandwidth.";
  }
  table.caption = std::string(Trim(table.caption));
  return Tabulate(std::move(table), cells, [&](RowWriter& row, const OpCell& item) {
    const Cell& cell = *item.cell;
    AddIdentity(row, item, strided);
    AddCount(row, cell.count());
    AddTimePerRank(row, cell);
    AddLatency(row, cell, kMedianAndTail);
    AddShortestAndSkew(row, cell, skewed ? kMedianOnly : kNoFigures, kNoFigures);
    row.Add({"algbw_gbps", "algbw", kGigabytesPerSecond},
            KnownIf(cell.has_algbw_gbps(), cell.algbw_gbps()));
    row.Add({"busbw_gbps", "busbw", kGigabytesPerSecond},
            KnownIf(cell.has_busbw_gbps(), cell.busbw_gbps()));
    row.Add({"bandwidth_is_lower_bound", "", kFootnote, bounded ? kAlways : kDataOnly},
            cell.bandwidth_is_lower_bound() ? 1.0 : 0.0);
    AddExplanation(row, cell, kDataOnly);
    AddBenchmarkFacts(row, cell, result);
    AddLibrary(row, cell);
    AddChannels(row, cell, kDataOnly);
    AddLatencyRange(row, cell, kDataOnly);
  });
}

Table AlgorithmsTable(const Result& result, Tables extent) {
  Table table{.name = "algorithms", .title = "Algorithm and protocol"};
  const std::vector<OpCell> cells = CellsFor(table, result, extent, [](const Cell& cell) {
    return cell.has_algorithm() || cell.has_protocol() || cell.has_limiting_link();
  });
  const bool strided = AnyCell(cells, IsStrided);
  return Tabulate(std::move(table), cells, [&](RowWriter& row, const OpCell& item) {
    AddIdentity(row, item, strided);
    AddExplanation(row, *item.cell, kAlways);
    AddLibrary(row, *item.cell);
    AddChannels(row, *item.cell, kIfRoom);
  });
}

Table RangesTable(const Result& result, Tables extent) {
  Table table{.name = "ranges",
              .title = "Ranges by size",
              .caption = "80% of real runs should have their p50 between low and high."};
  const std::vector<OpCell> cells =
      CellsFor(table, result, extent, [](const Cell& cell) { return cell.has_latency_range_us(); });
  const bool strided = AnyCell(cells, IsStrided);
  return Tabulate(std::move(table), cells, [&](RowWriter& row, const OpCell& item) {
    AddIdentity(row, item, strided);
    row.Add({"latency_p50_us", "p50", kMicroseconds}, item.cell->latency_us().p50());
    AddLatencyRange(row, *item.cell, kAlways);
    AddLibrary(row, *item.cell);
  });
}

Table TotalsTable(const Result& result) {
  struct Total {
    std::string_view of;
    double time_us = 0;
    const results::Range* range_us = nullptr;
  };
  std::vector<Total> totals;
  if (result.has_total_time_us()) {
    totals.push_back({"pass", result.total_time_us(),
                      result.has_total_time_range_us() ? &result.total_time_range_us() : nullptr});
  }
  if (result.has_step_time_us()) {
    totals.push_back({"step", result.step_time_us(),
                      result.has_step_time_range_us() ? &result.step_time_range_us() : nullptr});
  }
  return Tabulate({.name = "totals", .title = "A pass and a step", .on_request = true}, totals,
                  [](RowWriter& row, const Total& total) {
                    const bool is_known = total.range_us != nullptr;
                    row.Add({"of", "of"}, std::string(total.of));
                    row.Add({"time_us", "time", kMicroseconds}, total.time_us);
                    row.Add("time", kAlways, is_known,
                            is_known ? *total.range_us : results::Range());
                  });
}

Table StragglersTable(const Result& result, Tables extent) {
  const int all = result.stragglers_size();
  const int made = extent == Tables::kBrief ? std::min(all, kMostBriefRows) : all;
  return Tabulate(
      {.name = "stragglers",
       .title = "Stragglers",
       .caption = result.has_rank()
                      ? fmt::format("Only the waiting of rank {} counts here.", result.rank())
                      : "Waiting is summed over the ranks that waited, in one pass.",
       .rows_left_out = all - made,
       .on_request = result.mode() == Name(Mode::kDrained),
       .brief_rows = 8},
      std::vector(result.stragglers().begin(), result.stragglers().begin() + made),
      [](RowWriter& row, const results::Straggler& straggler) {
        row.Add({"rank", "rank", kId}, static_cast<double>(straggler.rank()));
        row.Add({"host", "host"}, TextIf(straggler.has_host(), straggler.host()));
        row.Add({"arrived_last", "arrived last", kCount, kIfRoom}, straggler.arrived_last());
        row.Add({"arrived_last_share", "of its operations", kShare},
                straggler.arrived_last_share());
        row.Add({"waiting_caused_us", "waiting caused", kMicroseconds, kAlways, true},
                straggler.waiting_caused_us());
        row.Add({"cause_us", "lost", kMicroseconds},
                KnownIf(straggler.has_cause_us(), straggler.cause_us()));
        row.Add({"cause", "cause"}, TextIf(straggler.has_cause(), straggler.cause()));
        row.Add({"cause_kind", "", kText, kDataOnly},
                TextIf(straggler.has_cause_kind(), straggler.cause_kind()));
      });
}

Table BlocksTable(const Result& result) {
  Table table{.name = "blocks", .title = "Blocks", .brief_rows = 16};
  for (const results::Block& block : result.blocks()) {
    table.row_weights.push_back(result.has_time_per_rank_us() ? block.time_per_rank_us()
                                                              : block.count());
  }
  return Tabulate(
      std::move(table), result.blocks(), [](RowWriter& row, const results::Block& block) {
        row.Add({"name", "block"}, block.name());
        AddCount(row, block.count());
        AddTimePerRank(row, block);
        AddLatency(row, block,
                   {kDataOnly, kDataOnly, kDataOnly, kAlways, kIfRoom, kDataOnly, kAlways});
      });
}

Table BatchesTable(const Result& result) {
  return Tabulate({"batches", "Batches"},
                  std::span(&result.batches(), result.has_batches() ? 1 : 0),
                  [](RowWriter& row, const results::Batches& batches) {
                    row.Add({"colls_per_batch", "operations in each", kCount},
                            static_cast<double>(batches.colls_per_batch()));
                    AddCount(row, batches.count());
                    AddLatency(row, batches, kAllFigures);
                  });
}

Table GpusTable(const Result& result) {
  Table table{.name = "gpus", .title = "GPUs", .brief_rows = 8};
  for (const results::Gpu& gpu : result.environment().gpus()) {
    table.row_weights.push_back(gpu.slow() ? 1 : 0);
  }
  return Tabulate(
      std::move(table), result.environment().gpus(), [](RowWriter& row, const results::Gpu& gpu) {
        const std::vector<std::string> reasons(gpu.throttle_reasons().begin(),
                                               gpu.throttle_reasons().end());
        row.Add({"rank", "rank", kId}, static_cast<double>(gpu.rank()));
        row.Add({"median_sm_clock_mhz", "SM MHz", kCount},
                KnownIf(gpu.has_median_sm_clock_mhz(), gpu.median_sm_clock_mhz()));
        row.Add({"median_memory_clock_mhz", "memory MHz", kCount},
                KnownIf(gpu.has_median_memory_clock_mhz(), gpu.median_memory_clock_mhz()));
        row.Add({"throttled_share", "throttled", kShare},
                KnownIf(gpu.has_throttled_share(), gpu.throttled_share()));
        row.Add({"throttle_reasons", "because of"}, TextIf(!reasons.empty(), Join(reasons, ", ")));
        row.Add({"slow", "slow"}, gpu.slow() ? "yes" : "no");
      });
}

Table PlacesTable(const Result& result) {
  int32_t rank = -1;  // A blank row goes first.
  return Tabulate({.name = "places", .title = "Where each rank ran", .on_request = true},
                  result.environment().places(), [&](RowWriter& row, const results::Place& place) {
                    row.Add({"rank", "rank", kId}, static_cast<double>(rank++));
                    row.Add({"host", "host"}, place.host());
                    row.Add({"gpu", "GPU"}, TextIf(place.has_gpu(), place.gpu()));
                  });
}

Table PassesTable(const Result& result) {
  Table table{.name = "passes",
              .title = "Passes",
              .columns = {{"pass", "pass", kId}, {"total_time_us", "time", kMicroseconds}},
              .on_request = true};
  for (const double time_us : result.pass_total_time_us()) {
    table.rows.push_back({static_cast<double>(table.rows.size()), time_us});
  }
  return table;
}

Table TrafficTable(const Result& result, Tables extent) {
  Table table{.name = "traffic",
              .title = "Traffic between ranks",
              .columns = {{"from_ranks", "from"}, {"to_ranks", "to"}, {"bytes", "size", kBytes}},
              .on_request = true};
  if (extent == Tables::kBrief) return table;
  const results::Traffic& traffic = result.traffic();
  std::vector<std::string> ranks(traffic.bins());
  for (int32_t bin = 0; bin < traffic.bins(); ++bin) ranks[bin] = RanksOfBin(result, bin);
  for (int32_t index = 0; index < traffic.bytes_size(); ++index) {
    if (traffic.bytes(index) == 0) continue;
    table.rows.push_back(
        {ranks[index / traffic.bins()], ranks[index % traffic.bins()], traffic.bytes(index)});
  }
  return table;
}

}  // namespace

std::vector<Table> RunTables(const Result& result, Tables extent) {
  std::vector<Table> tables = StepTables(result);
  for (const auto make : {CollectivesTable, WaitingTable}) tables.push_back(make(result));
  for (const auto make : {SizesTable, RangesTable, AlgorithmsTable}) {
    tables.push_back(make(result, extent));
  }
  for (const auto make : {BuffersTable, HistogramTable}) tables.push_back(make(result));
  tables.push_back(StragglersTable(result, extent));
  for (const auto make :
       {BlocksTable, BatchesTable, GpusTable, PlacesTable, TotalsTable, PassesTable}) {
    tables.push_back(make(result));
  }
  tables.push_back(TrafficTable(result, extent));
  return tables;
}

}  // namespace commreplay
