#include "report/run/document.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/run/parts.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

std::string TitleOf(const Result& result) {
  const results::Environment& environment = result.environment();
  std::string title = "Recorded communication";
  if (result.has_breakdown()) title = "Recorded job";
  if (result.generated()) title = "Generated communication";
  if (result.source() == Name(Source::kSimulated)) title = "Simulation";
  if (result.source() == Name(Source::kReplayed)) title = "Replay";
  if (environment.has_system()) title += " on " + environment.system();
  if (environment.has_backend()) title += " with " + environment.backend();
  if (result.has_rank()) {
    title += fmt::format(": rank {} of {}", result.rank(), result.world_size());
  } else if (result.world_size() > 0) {  // A run that died at its start does not tell.
    title += ": " + Plural(result.world_size(), "rank");
  }
  return result.has_label() ? fmt::format("{} ({})", title, result.label()) : title;
}

std::string JoinKnown(std::vector<std::string> parts) {
  std::erase(parts, "");
  return Join(parts, ", ");
}

std::string If(bool known, std::string text) { return known ? std::move(text) : std::string(); }

std::string JoinEntries(const google::protobuf::Map<std::string, std::string>& entries,
                        std::string_view between) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : entries)
    parts.push_back(fmt::format("{}{}{}", name, between, value));
  std::sort(parts.begin(), parts.end());
  return JoinKnown(std::move(parts));
}

std::string HostsOf(const results::Environment& environment) {
  constexpr int kMostListed = 8;
  const int listed = std::min(environment.hosts_size(), kMostListed);
  const int others = environment.hosts_size() - listed;
  return JoinKnown({environment.hosts().begin(), environment.hosts().begin() + listed}) +
         If(others > 0, fmt::format(" and {} more", FormatCount(others)));
}

std::string LayoutOf(const results::Environment& environment) {
  if (!environment.has_topology()) return {};
  std::string layout;
  for (const auto& [ranks, nodes] : CountNodesByRanks(environment)) {
    layout += fmt::format("{}{} of {}", layout.empty() ? "" : " and ", Plural(nodes, "node"),
                          Plural(ranks, "rank"));
  }
  return fmt::format("{} ({})", layout, environment.topology());
}

std::vector<Fact> FactsOf(const Result& result) {
  const results::Environment& environment = result.environment();
  const bool partial = result.has_ranks_present() && result.ranks_present() < result.world_size();
  std::vector<Fact> facts = {
      {"Trace", JoinKnown({result.trace_format(),
                           If(result.total_calls() > 0,
                              Plural(static_cast<int64_t>(result.total_calls()), "call")),
                           If(result.has_steps(), Plural(result.steps(), "step")),
                           If(partial, Plural(result.ranks_present(), "rank") + " recorded"),
                           If(result.has_fingerprint(), "fingerprint " + result.fingerprint())})},
      {"Expert traffic", result.expert_basis()},
      {"Timing", JoinKnown({result.mode(), If(result.has_clock(), result.clock() + " clock"),
                            If(result.passes() > 1, FormatCount(result.passes()) + " passes")})},
      {"Machine", JoinKnown({LayoutOf(environment), environment.gpu_model()})},
      {"Hosts", HostsOf(environment)},
      {"Started", environment.started_at()},
      {"Versions", JoinEntries(environment.versions(), " ")},
      {"Settings", JoinEntries(environment.settings(), "=")},
      {"Notes", If(result.notes_size() > 0, fmt::format("{}, at the end", result.notes_size()))}};
  std::erase_if(facts, [](const Fact& fact) { return fact.value.empty(); });
  return facts;
}

}  // namespace

Document DocumentOf(const Result& result, Tables extent) {
  return {.title = TitleOf(result),
          .headlines = RunHeadlines(result),
          .facts = FactsOf(result),
          .charts = RunCharts(result),
          .tables = RunTables(result, extent),
          .notes = NotesOf(result),
          .default_table = "sizes"};
}

std::string Describe(const Cell& cell) {
  const std::string size = If(cell.has_bytes(), FormatBytes(cell.bytes()));
  const std::string type = If(cell.dtype() != Name(Dtype::kUnknown), cell.dtype());
  const std::string stride =
      cell.group_stride() == 0 ? "uneven stride" : fmt::format("stride {}", cell.group_stride());
  return JoinKnown({std::string(Trim(size + " " + type)),
                    If(cell.has_group_size(), Plural(cell.group_size(), "rank")),
                    If(cell.uneven(), "uneven splits"), cell.library(),
                    If(cell.has_group_stride() && cell.group_stride() != 1, stride)});
}

std::string RanksOfBin(const Result& result, int32_t bin) {
  const int64_t first = int64_t{bin} * result.traffic().ranks_per_bin();
  const int64_t last =
      std::min<int64_t>(first + result.traffic().ranks_per_bin(), result.world_size()) - 1;
  return first >= last ? std::to_string(first) : fmt::format("{}-{}", first, last);
}

}  // namespace commreplay
