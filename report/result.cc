#include "report/result.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "report/timestamp.h"
#include "trace/base/text.h"
#include "trace/work.h"

namespace commreplay {
namespace {

void StoreGpu(const GpuHealth& health, results::Gpu& gpu) {
  gpu.set_rank(health.rank);
  if (health.median_sm_clock_mhz) gpu.set_median_sm_clock_mhz(*health.median_sm_clock_mhz);
  if (health.median_memory_clock_mhz) {
    gpu.set_median_memory_clock_mhz(*health.median_memory_clock_mhz);
  }
  if (health.throttled_share) gpu.set_throttled_share(*health.throttled_share);
  for (const std::string& reason : health.throttle_reasons) gpu.add_throttle_reasons(reason);
  gpu.set_slow(health.slow);
}

void StoreEnvironment(const Environment& from, results::Environment& to) {
  if (!from.system.empty()) to.set_system(Printable(from.system));
  if (!from.backend.empty()) to.set_backend(from.backend);
  if (from.nodes) to.set_nodes(*from.nodes);
  if (from.gpus_per_node) to.set_gpus_per_node(*from.gpus_per_node);
  if (from.nvlink_domain_size) to.set_nvlink_domain_size(*from.nvlink_domain_size);
  SetRanksPerNode(from.ranks_per_node, to);
  if (from.nodes && from.gpus_per_node) to.set_topology(TopologyName(to));
  for (const std::string& host : from.hosts) to.add_hosts(Printable(host));
  if (!from.gpu_model.empty()) to.set_gpu_model(Printable(from.gpu_model));
  for (const auto& [name, version] : from.versions) {
    (*to.mutable_versions())[name] = Printable(version);
  }
  for (const auto& [name, value] : from.settings) {
    (*to.mutable_settings())[Printable(name)] = Printable(value);
  }
  for (const GpuHealth& health : from.gpus) StoreGpu(health, *to.add_gpus());
  for (const RankPlace& place : from.places) {
    results::Place& stored = *to.add_places();
    stored.set_host(Printable(place.host));
    if (!place.gpu.empty()) stored.set_gpu(Printable(place.gpu));
  }
  if (from.started_unix_s) to.set_started_at(FormatTimestamp(*from.started_unix_s));
}

std::string OnOneLine(std::string_view text, std::string_view separator) {
  std::vector<std::string> lines;
  while (!text.empty()) lines.push_back(Printable(Trim(TakeLine(text))));
  return Join(lines, separator);
}

NoteKind KindNamed(std::string_view name) {
  using enum NoteKind;
  for (const NoteKind kind : {kSkipped, kRepaired, kAssumed, kChanged}) {
    if (Name(kind) == name) return kind;
  }
  return kCaution;
}

void SortCells(OpSummary& summary) {
  const auto key = [](const Cell* cell) {
    return std::tuple(!cell->has_bytes(), cell->bytes(), std::string_view{cell->dtype()},
                      cell->group_size(), cell->group_stride());
  };
  std::stable_sort(summary.mutable_sizes()->pointer_begin(), summary.mutable_sizes()->pointer_end(),
                   [&](const Cell* a, const Cell* b) { return key(a) < key(b); });
}

void DeriveHistogram(OpSummary& summary) {
  std::map<double, double> counts;
  for (const Cell& cell : summary.sizes()) {
    if (!cell.has_bytes()) continue;
    counts[cell.bytes() < 1 ? 0 : std::ldexp(1.0, std::ilogb(cell.bytes()))] += cell.count();
  }
  summary.clear_histogram();
  for (const auto& [min_bytes, count] : counts) {
    results::SizeBin& bin = *summary.add_histogram();
    bin.set_min_bytes(min_bytes);
    bin.set_count(count);
  }
}

}  // namespace

void StoreConditions(const Timings& timings, Result& result) {
  result.set_source(std::string(Name(timings.source)));
  result.set_status(timings.status);
  if (!timings.failure.empty()) result.set_failure(OnOneLine(timings.failure, ". "));
  if (timings.mode) result.set_mode(std::string(Name(*timings.mode)));
  if (timings.clock != Clock::kNone) result.set_clock(std::string(Name(timings.clock)));
  StoreEnvironment(timings.environment, *result.mutable_environment());
  StoreNotes(timings.notes, result);
}

void StoreNotes(const Notes& notes, Result& result) { StoreNotes(notes, *result.mutable_notes()); }

Notes NotesOf(const Result& result) { return NotesOf(result.notes()); }

void StoreNotes(const Notes& notes, StoredNotes& stored_notes) {
  for (const Note& note : notes.entries()) {
    results::Note& stored = *stored_notes.Add();
    stored.set_text(OnOneLine(note.text, " "));
    stored.set_count(static_cast<double>(note.count));
    stored.set_id(std::string(Name(note.id)));
    stored.set_kind(std::string(Name(note.kind)));
  }
}

Notes NotesOf(const StoredNotes& stored_notes) {
  Notes notes;
  for (const results::Note& note : stored_notes) {
    notes.Add(Note{NoteIdNamed(note.id()), KindNamed(note.kind()), note.text(),
                   std::llround(note.count())});
  }
  return notes;
}

bool LacksCompute(const Result& result) {
  const std::string& work = result.work_source();
  return result.mode() == Name(Mode::kPaced) && result.breakdown().compute_us() == 0 &&
         (work == Name(WorkSource::kStated) || work == Name(WorkSource::kInferred));
}

void SetBandwidthsFrom(double time_us, bool is_lower_bound, Op op, Cell& cell) {
  const bool moves_nothing = cell.group_size() == 1;
  if (!cell.has_bytes() || time_us <= 0 || moves_nothing) return;
  cell.set_algbw_gbps(cell.bytes() / time_us / 1e3);
  if (cell.has_group_size() || IsPointToPoint(op)) {
    cell.set_busbw_gbps(cell.algbw_gbps() * BusFactor(op, std::max(cell.group_size(), 1)));
  }
  if (is_lower_bound) cell.set_bandwidth_is_lower_bound(true);
}

void FinishResult(Result& result) {
  auto& summaries = *result.mutable_collectives();
  // Times that differ only by the order in which they were summed, as a send's and its receive's
  // may, are equal as floats.
  std::stable_sort(summaries.pointer_begin(), summaries.pointer_end(),
                   [](const OpSummary* a, const OpSummary* b) {
                     return static_cast<float>(a->time_per_rank_us()) >
                            static_cast<float>(b->time_per_rank_us());
                   });
  result.clear_time_per_rank_us();
  for (OpSummary& summary : summaries) {
    SortCells(summary);
    DeriveHistogram(summary);
    if (!summary.has_time_per_rank_us()) continue;
    result.set_time_per_rank_us(result.time_per_rank_us() + summary.time_per_rank_us());
  }
  for (OpSummary& summary : summaries) {
    if (!summary.has_time_per_rank_us() || result.time_per_rank_us() <= 0) continue;
    summary.set_time_share(summary.time_per_rank_us() / result.time_per_rank_us());
  }
}

void SetRanksPerNode(std::span<const int32_t> ranks_per_node, results::Environment& environment) {
  if (std::ranges::adjacent_find(ranks_per_node, std::not_equal_to()) == ranks_per_node.end())
    return;
  environment.mutable_ranks_per_node()->Assign(ranks_per_node.begin(), ranks_per_node.end());
}

NodesByRanks CountNodesByRanks(const results::Environment& environment) {
  NodesByRanks nodes;
  for (const int32_t ranks : environment.ranks_per_node()) ++nodes[ranks];
  if (nodes.empty()) nodes[environment.gpus_per_node()] = environment.nodes();
  return nodes;
}

std::string TopologyName(const results::Environment& environment) {
  if (!environment.has_nodes() || !environment.has_gpus_per_node()) return {};
  std::string name;
  for (const auto& [ranks, nodes] : CountNodesByRanks(environment)) {
    name += fmt::format("{}{}x{}", name.empty() ? "" : "+", nodes, ranks);
  }
  if (environment.has_nvlink_domain_size()) {
    name += fmt::format("/d{}", environment.nvlink_domain_size());
  }
  return name;
}

}  // namespace commreplay
