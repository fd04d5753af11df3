#include "report/compare/context.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "report/compare/contrasts.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

Traits TraitsAndTrafficOf(const Result& result) {
  Traits traits = TraitsOf(result);
  if (!result.label().empty()) traits["label"] = result.label();
  if (!result.fingerprint().empty()) traits[std::string(kTrafficDifference)] = result.fingerprint();
  return traits;
}

// A folder may well hold runs at several scales. Only runs that share a cell must be alike.
std::set<std::string> MixedWithinCells(const Side& side) {
  std::set<std::vector<const LoadedResult*>> pools;
  for (const auto& [key, samples] : side.cells) {
    std::vector<const LoadedResult*> pool;
    for (const Sample& sample : samples) pool.push_back(sample.run);
    pools.insert(std::move(pool));
  }
  std::set<std::string> mixed;
  for (const std::vector<const LoadedResult*>& pool : pools) {
    for (const auto& [name, values] : ValuesAmong(pool, TraitsOf)) {
      if (values.size() > 1) mixed.insert(fmt::format("{} ({})", name, Join(values, ", ")));
    }
  }
  return mixed;
}

// No two measured runs agree to the last digit.
void WarnOfCopies(const Side& side, Comparison& comparison) {
  if (IsAll(side, Source::kSimulated)) return;
  std::map<std::vector<double>, const LoadedResult*> seen;
  for (const LoadedResult* run : side.kept) {
    std::vector<double> times_us = {run->result.total_time_us()};
    for (const auto& [key, cell] : CellsOf(run->result)) {
      times_us.push_back(cell->latency_us().mean());
    }
    const auto [first, is_new] = seen.emplace(std::move(times_us), run);
    if (is_new) continue;
    comparison.add_warnings(
        fmt::format("{} and {} hold the same times. A copy is no rerun, and hides the noise.",
                    first->second->path, run->path));
    return;
  }
}

void WarnOfUnlikeReruns(const Side& side, Comparison& comparison) {
  if (const std::set<std::string> mixed = MixedWithinCells(side); !mixed.empty()) {
    comparison.add_warnings(fmt::format("The {}'s runs are taken as reruns, but differ in {}.",
                                        side.name,
                                        Join(std::vector(mixed.begin(), mixed.end()), " and ")));
  }
  WarnOfCopies(side, comparison);
  for (const LoadedResult* run : side.kept) {
    if (const std::string ranks = SlowGpusOf(run->result); !ranks.empty()) {
      comparison.add_warnings(fmt::format("{} ran with a slow GPU on {}.", run->path, ranks));
    }
  }
}

void WarnOfPrior(Comparison& comparison) {
  const auto rests_on_prior = [](const Change* change) {
    return change->noise_basis() == Name(NoiseBasis::kPrior);
  };
  if (std::ranges::none_of(JudgedChanges(comparison), rests_on_prior)) return;
  comparison.add_warnings(fmt::format(
      "One run a side cannot show how much runs differ, so they are taken to drift by {:g}%. Give "
      "more runs, or your own figure with --assume-noise.",
      Prior().drift * 100));
}

void WarnOfRecording(const Side& recorded, const Side& other, Comparison& comparison) {
  const int64_t with_waiting =
      std::count_if(recorded.cells.begin(), recorded.cells.end(), [&](const auto& entry) {
        return other.cells.contains(entry.first) && !HaveShortest(entry.second) &&
               !MayBeBuffered(entry.first, entry.second);
      });
  if (with_waiting > 0) {
    comparison.add_warnings(fmt::format(
        "In {}, not every member was recorded, so the recorded time includes waiting and is only "
        "an upper bound on the transfer.",
        Plural(with_waiting, "cell")));
  }
  const int64_t buffered = std::ranges::count_if(recorded.cells, [&](const auto& entry) {
    return other.cells.contains(entry.first) && MayBeBuffered(entry.first, entry.second);
  });
  if (buffered > 0) {
    comparison.add_warnings(fmt::format(
        "In {}, the recorded calls may only have reached a buffer, so the transfer may be longer.",
        Plural(buffered, "cell")));
  }
  if (IsAll(other, Source::kSimulated) && recorded.kept.front()->result.clock() == "host") {
    comparison.add_warnings(
        "The recording has host time, which for a GPU job covers only the launches.");
  }
}

void WarnOfOtherFiles(std::span<const std::string> paths, Comparison& comparison) {
  if (paths.empty()) return;
  comparison.add_warnings(fmt::format(
      "Skipped in the candidate: {} without a run ({}{}). Check that no run is missing.",
      Plural(std::ssize(paths), "file"), paths.front(), paths.size() > 1 ? ", ..." : ""));
}

}  // namespace

void AddDifferences(const Sides& sides, Comparison& comparison) {
  auto before = ValuesAmong(sides.baseline.kept, TraitsAndTrafficOf);
  auto after = ValuesAmong(sides.candidate.kept, TraitsAndTrafficOf);
  for (const auto& [name, values] : after) before.try_emplace(name);
  for (const auto& [name, old_values] : before) {
    const std::vector<std::string>& new_values = after[name];
    if (std::is_permutation(old_values.begin(), old_values.end(), new_values.begin(),
                            new_values.end())) {
      continue;
    }
    results::Difference& difference = *comparison.add_differences();
    difference.set_name(name);
    for (const std::string& value : old_values) difference.add_baseline(value);
    for (const std::string& value : new_values) difference.add_candidate(value);
  }
}

void AddWarnings(const Sides& sides, const LoadedResults& candidate_files, Comparison& comparison) {
  const auto& [baseline, candidate] = sides;
  if (!comparison.has_prediction()) WarnOfPrior(comparison);
  if (comparison.has_overall()) {
    const Side* recording = MetricFor(baseline, candidate).lone_recording;
    if (recording == &baseline) WarnOfRecording(baseline, candidate, comparison);
    if (recording == &candidate) WarnOfRecording(candidate, baseline, comparison);
  } else if (comparison.has_pass_time()) {
    comparison.add_warnings(
        "Calls were not timed on both sides, so only whole passes are compared.");
  }
  WarnOfUnlikeReruns(baseline, comparison);
  WarnOfUnlikeReruns(candidate, comparison);
  WarnOfOtherFiles(candidate_files.other_files, comparison);
}

void AddNotes(const Side& side, const LoadedResults& files, Comparison& comparison) {
  Notes own = NotesOnOtherFiles(files);
  own.Add(NoteId::kUntimedCells, "Cells without a time were left out.", side.untimed_cells);
  for (const LoadedResult* run : side.kept) own.Merge(NotesOf(run->result));
  Notes notes;
  for (const Note& note : own.entries()) {
    notes.Add(
        Note{note.id, note.kind, fmt::format("In the {}: {}", side.name, note.text), note.count});
  }
  StoreNotes(notes, *comparison.mutable_notes());
}

}  // namespace commreplay
