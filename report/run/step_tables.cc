#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "report/run/parts.h"
#include "report/run/tabulate.h"

namespace commreplay {
namespace {

using enum Unit;
using enum Column::Shown;
using results::Breakdown;

constexpr size_t kBriefRows = 8;

void AddParts(RowWriter& row, const Breakdown& parts) {
  row.Add({"span_us", "time", kMicroseconds}, parts.span_us());
  row.Add({"compute_us", "compute", kMicroseconds}, parts.compute_us());
  row.Add({"exposed_us", "exposed", kMicroseconds}, parts.exposed_us());
  row.Add({"exposed_transfer_us", "(transfer", kMicroseconds},
          KnownIf(parts.has_exposed_transfer_us(), parts.exposed_transfer_us()));
  row.Add({"exposed_waiting_us", "waiting)", kMicroseconds},
          KnownIf(parts.has_exposed_waiting_us(), parts.exposed_waiting_us()));
  row.Add({"memory_us", "copies", kMicroseconds}, parts.memory_us());
  row.Add({"idle_us", "idle", kMicroseconds}, parts.idle_us());
  row.Add({"comm_us", "all communication", kMicroseconds, kIfRoom}, parts.comm_us());
}

Table StepsTable(const Result& result) {
  Table table{.name = "steps",
              .title = "By step",
              .caption = "Communication is exposed while no compute runs beside it.",
              .on_request = result.breakdown_by_step_size() == 1,
              .brief_rows = kBriefRows};
  for (const Breakdown& step : result.breakdown_by_step()) {
    table.row_weights.push_back(step.span_us());
  }
  return Tabulate(std::move(table), result.breakdown_by_step(),
                  [](RowWriter& row, const Breakdown& step) {
                    row.Add({"step", "step", kId}, static_cast<double>(step.step()));
                    AddParts(row, step);
                  });
}

Table RanksTable(const Result& result) {
  Table table{.name = "ranks",
              .title = "By rank",
              .caption = "Each rank's whole pass.",
              .on_request = result.breakdown_by_rank_size() == 1,
              .brief_rows = kBriefRows};
  // A straggler is the rank that waits least, so the rows furthest from the mean matter most.
  for (const Breakdown& rank : result.breakdown_by_rank()) {
    table.row_weights.push_back(std::abs(rank.exposed_us() - result.breakdown().exposed_us()));
  }
  return Tabulate(
      std::move(table), result.breakdown_by_rank(), [](RowWriter& row, const Breakdown& rank) {
        row.Add({"rank", "rank", kId}, static_cast<double>(rank.rank()));
        row.Add({"last_rank", "to", kId}, KnownIf(rank.has_last_rank(), rank.last_rank()));
        AddParts(row, rank);
      });
}

// One of the three ways in which the critical path is divided.
Table PathTable(Table table, const Column& name, const Result& result, const auto& parts) {
  const double total_us = result.critical_path().total_us();
  return Tabulate(std::move(table), parts,
                  [&](RowWriter& row, const results::CriticalPath::Part& part) {
                    row.Add(name, part.name());
                    row.Add({"time_us", "time", kMicroseconds}, part.time_us());
                    row.Add({"share", "of the path", kShare, kAlways, true},
                            KnownIf(total_us > 0, part.time_us() / total_us));
                  });
}

Table CallSitesTable(const Result& result) {
  const double exposed_us = result.breakdown().exposed_us();
  return Tabulate(
      {.name = "call_sites",
       .title = "Exposed communication by call site",
       .caption = "For the whole pass and the average rank. Calls side by side share their time.",
       .brief_rows = kBriefRows},
      result.call_sites(), [&](RowWriter& row, const results::CallSite& site) {
        row.Add({"op", "op"}, TextIf(!site.op().empty(), site.op()));
        row.Add({"calls", "calls", kCount}, site.calls());
        row.Add({"time_us", "time", kMicroseconds, kIfRoom}, site.time_us());
        row.Add({"exposed_us", "exposed", kMicroseconds}, site.exposed_us());
        row.Add({"exposed_share", "share", kShare},
                KnownIf(exposed_us > 0, site.exposed_us() / exposed_us));
        row.Add({"name", "call site"},
                site.others() ? Value("(all others)") : TextIf(!site.name().empty(), site.name()));
      });
}

}  // namespace

std::vector<Table> StepTables(const Result& result) {
  const results::CriticalPath& path = result.critical_path();
  return {StepsTable(result),
          RanksTable(result),
          PathTable({.name = "critical_path",
                     .title = "Critical path by kind of work",
                     .caption = "The chain of work, through all ranks, that sets the pass's time."},
                    {"kind", "kind"}, result, path.by_kind()),
          PathTable({.name = "critical_ops", .title = "Critical path by op"}, {"op", "op"}, result,
                    path.by_op()),
          PathTable({.name = "critical_work",
                     .title = "Critical path by kernel and host work",
                     .on_request = true},
                    {"name", "name"}, result, path.by_label()),
          CallSitesTable(result)};
}

}  // namespace commreplay
