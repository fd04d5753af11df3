// Fits the built-in systems to a table of nccl-tests times, writes them and their ranges, and
// prints their errors in Markdown.
#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "bench/fit_systems/errors.h"
#include "bench/fit_systems/joint_fit.h"
#include "sim/system_file.h"
#include "trace/base/output_file.h"
#include "trace/base/parallel.h"

namespace commreplay {
namespace {

template <typename Row>
std::vector<Row> Those(const std::vector<Row>& rows, const auto& is_wanted) {
  std::vector<Row> wanted;
  std::ranges::copy_if(rows, std::back_inserter(wanted), is_wanted);
  return wanted;
}

// Larger runs of a "scaling" machine are kept to test calibration on.
bool MayBeFitted(const SweepRow& row) {
  constexpr int32_t kMostScalingRanks = 32;
  return row.use != "scaling" || row.measurement.shape.ranks <= kMostScalingRanks;
}

// PCIe machines of other layouts would blur the one that a system describes. They count for ranges.
bool IsFitted(const SweepRow& row, std::span<const StartingSystem> starts) {
  return MayBeFitted(row) && (row.use != "evidence" || !starts[row.system].system.is_pcie());
}

void WriteSystems(std::span<const System> systems, const std::string& folder) {
  for (const System& system : systems) {
    const auto base = std::ranges::find(systems, system.base, &System::name);
    WriteFile(fmt::format("{}/{}.toml", folder, system.name),
              base == systems.end() ? FormatSystem(system) : FormatSystem(system, *base));
  }
}

// Each site, with systems that were fitted without it.
std::vector<PredictedRow> PredictLeftOutSites(std::span<const StartingSystem> starts,
                                              const std::vector<SweepRow>& rows) {
  std::set<std::string> names;
  for (const SweepRow& row : rows) names.insert(row.site);
  const std::vector<std::string> sites(names.begin(), names.end());
  std::vector<PredictedRow> predictions(rows.size());
  ParallelFor(sites.size(), [&](size_t at) {
    const std::vector<System> systems =
        FitJointly(starts, Those(rows, [&](const SweepRow& row) {
                     return row.site != sites[at] && IsFitted(row, starts);
                   }));
    for (size_t index = 0; index < rows.size(); ++index) {
      const SweepRow& row = rows[index];
      if (row.site == sites[at]) predictions[index] = PredictRow(row, systems[row.system]);
    }
  });
  return predictions;
}

// Each site's from the other sites' errors.
std::vector<ErrorBand> BandsFromOtherSites(const std::vector<PredictedRow>& predictions) {
  std::map<std::string, std::vector<ErrorBand>> by_site;
  std::vector<ErrorBand> bands;
  for (const PredictedRow& prediction : predictions) {
    const auto [entry, is_new] = by_site.try_emplace(prediction.row.site);
    if (is_new) {
      entry->second = BandsOf(Those(predictions, [&](const PredictedRow& other) {
        return other.row.site != prediction.row.site;
      }));
    }
    bands.push_back(entry->second[prediction.error_case.index()]);
  }
  return bands;
}

void Run(const std::string& table, const std::string& folder) {
  const std::vector<StartingSystem> starts = StartingSystems();
  const std::vector<SweepRow> rows = Those(ReadSweeps(table, starts), MayBeFitted);
  const std::vector<System> systems =
      FitJointly(starts, Those(rows, [&](const SweepRow& row) { return IsFitted(row, starts); }));
  WriteSystems(systems, folder);
  const std::vector<PredictedRow> left_out = PredictLeftOutSites(starts, rows);
  const std::vector<ErrorBand> bands = BandsOf(left_out);
  WriteFile(folder + "/errors.inc", FormatBands(bands));

  std::vector<PredictedRow> fitted;
  std::vector<ErrorBand> own_bands;
  for (const SweepRow& row : rows) {
    own_bands.push_back(
        bands[fitted.emplace_back(PredictRow(row, systems[row.system])).error_case.index()]);
  }
  const auto place = [&](const SweepRow& row) -> std::string {
    if (row.use != "preset") return "";
    if (row.is_across_nodes()) return "Across nodes";
    return systems[row.system].is_pcie() ? "Within a node, on PCIe"
                                         : "Within a node or NVLink domain";
  };
  const auto site = [](const SweepRow& row) { return row.is_across_nodes() ? row.site : ""; };
  const std::vector<ErrorBand> others_bands = BandsFromOtherSites(left_out);
  fmt::print("{}{}{}", ErrorTable("Fitted", fitted, own_bands, place),
             ErrorTable("Site left out", left_out, others_bands, place),
             ErrorTable("Left out, across nodes", left_out, others_bands, site));
}

}  // namespace
}  // namespace commreplay

int main(int argc, char** argv) try {
  if (argc != 3) {
    fmt::print(stderr, "usage: fit_systems SWEEPS.csv sim/systems\n");
    return 2;
  }
  commreplay::Run(argv[1], argv[2]);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
