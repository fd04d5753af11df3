#include "report/nccl_tests/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/trace.h"

namespace commreplay {
namespace {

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

void PlaceOnDevices(const std::map<int32_t, NcclTestsDevice>& devices, RankLayout& layout) {
  Group first_group;
  std::map<std::string, int32_t> gpus_on_host;
  for (const auto& [rank, device] : devices) {
    if (device.group == devices.begin()->second.group) first_group.members.push_back(rank);
    if (gpus_on_host[device.host]++ == 0) layout.hosts.push_back(device.host);
  }
  for (const std::string& host : layout.hosts) layout.ranks_per_host.push_back(gpus_on_host[host]);
  layout.group_size = static_cast<int32_t>(first_group.members.size());
  first_group.size = layout.group_size;
  layout.group_stride = *Stride(first_group);
}

// The ratio of the two printed bandwidths follows from op and ranks, so it exposes a wrong guess.
bool FitsBusFactor(const NcclTestsTable& table, Op op, int32_t group_size) {
  constexpr double kRoundingGbps = 0.02;
  constexpr double kTolerance = 0.005;
  const NcclTestsFigures& row = FastestRow(table).figures();
  const double expected_gbps = row.algbw_gbps * BusFactor(op, group_size);
  // Versions before 2021 applied the factor to both columns for some ops.
  const bool factor_in_both = op != Op::kAllReduce && row.algbw_gbps == row.busbw_gbps;
  return factor_in_both ||
         std::abs(row.busbw_gbps - expected_gbps) <= kRoundingGbps + kTolerance * expected_gbps;
}

// rccl-tests' records tell neither the hosts nor which ranks make a group.
RankLayout StatedLayout(const NcclTestsTable& table, std::optional<Op> op) {
  RankLayout layout{.world_size = *table.world_size,
                    .group_size = table.group_size.value_or(*table.world_size)};
  if (op && !table.rows.empty() && !FitsBusFactor(table, *op, layout.group_size)) {
    layout.group_size = layout.world_size;
  }
  if (layout.group_size < layout.world_size) layout.group_stride = {};
  return layout;
}

// Where the list of ranks may go on, it stands only if the bandwidths rule out a longer one.
bool ListMayGoOn(const NcclTestsTable& table, std::optional<Op> op) {
  if (!table.devices_may_be_cut || !op || table.rows.empty()) return false;
  const int32_t listed = table.devices.rbegin()->first + 1;
  return FitsBusFactor(table, *op, 2 * listed);
}

RankLayout LoggedLayout(const NcclTestsTable& table, std::optional<Op> op) {
  const Maybe<int32_t> shares = GroupSizeFromShares(table);
  if (!shares && ListMayGoOn(table, op)) return {.gpu_model = table.devices.begin()->second.model};
  const int32_t listed = table.devices.empty() ? 0 : table.devices.rbegin()->first + 1;
  RankLayout layout;
  layout.world_size = std::max(listed, shares.value_or(0));
  layout.group_size = shares.value_or(layout.world_size);
  if (listed == 0) return layout;
  if (std::ssize(table.devices) == layout.world_size) PlaceOnDevices(table.devices, layout);
  layout.gpu_model = table.devices.begin()->second.model;
  return layout;
}

// People shorten a long list of ranks. If they cut its end, only the bandwidths show it.
bool AssumedRanksWin(const NcclTestsTable& table, std::optional<Op> op, const RankLayout& logged,
                     int32_t ranks) {
  if (table.world_size || GroupSizeFromShares(table)) return false;
  if (logged.hosts.empty() && ranks > logged.world_size) return true;
  return op && !table.rows.empty() && FitsBusFactor(table, *op, ranks) &&
         !FitsBusFactor(table, *op, logged.group_size);
}

}  // namespace

RankLayout RankLayoutOf(const NcclTestsTable& table, std::optional<Op> op,
                        Maybe<int32_t> assumed_ranks, Notes& notes) {
  RankLayout logged = table.world_size ? StatedLayout(table, op) : LoggedLayout(table, op);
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

void CheckBusFactor(const NcclTestsTable& table, Op op, const RankLayout& layout,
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

}  // namespace commreplay
