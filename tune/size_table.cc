#include "tune/size_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "record/tuner/table.h"
#include "sim/nccl/variables.h"
#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay::tune {
namespace {

namespace tuner = record::tuner;

// A row needs only to be likely: the table as a whole is raced and confirmed like any option.
constexpr double kRowTail = 0.05;

// In the order of the plugin's names.
constexpr std::array kAlgorithms = {
    Algorithm::kTree,         Algorithm::kRing, Algorithm::kCollNetDirect,
    Algorithm::kCollNetChain, Algorithm::kNvls, Algorithm::kNvlsTree,
    Algorithm::kPat};
constexpr std::array kProtocols = {Protocol::kLl, Protocol::kLl128, Protocol::kSimple};

std::string_view Spell(auto value, const auto& values, const auto& names) {
  const auto place = std::ranges::find(values, value);
  return place == values.end() ? tuner::kAny : names.at(place - values.begin());
}

std::string Spell(Choice choice) {
  return fmt::format("{}:{}", Spell(choice.algorithm, kAlgorithms, tuner::kAlgorithms),
                     Spell(choice.protocol, kProtocols, tuner::kProtocols));
}

std::string RowForAllCalls(Choice choice) {
  return fmt::format("{0}:{0}:{0}:{1}", tuner::kAny, Spell(choice));
}

Option OptionWith(const std::string& plugin_path, const std::string& table) {
  // These two bar what the table may ask for.
  return {{{kTunerPluginVariable, plugin_path}, {tuner::kTableVariable, table}},
          {"NCCL_ALGO", "NCCL_PROTO"}};
}

// The one that is allowed, or else kUnknown.
template <typename Kind, size_t kCount>
Kind OnlyAllowed(const AllowedChoices& allowed, Op op, const std::array<Kind, kCount>& kinds) {
  const auto is_allowed = [&](Kind kind) { return allowed.Allows(op, kind); };
  return std::ranges::count_if(kinds, is_allowed) == 1 ? *std::ranges::find_if(kinds, is_allowed)
                                                       : Kind::kUnknown;
}

// All unknown if the settings force nothing on this op.
Choice ChoiceForcedBy(const Settings& settings, Op op) {
  if (const auto table = settings.find(tuner::kTableVariable); table != settings.end()) {
    for (const Algorithm algorithm : kAlgorithms) {
      for (const Protocol protocol : kProtocols) {
        if (table->second == RowForAllCalls({algorithm, protocol})) return {algorithm, protocol};
      }
    }
    return {};
  }
  try {
    NcclVariables variables;
    for (const auto& [name, value] : settings) SetNcclVariable(name, value, variables);
    const AllowedChoices allowed(variables);
    return {OnlyAllowed(allowed, op, kAlgorithms), OnlyAllowed(allowed, op, kProtocols)};
  } catch (const Error&) {
    return {};  // A later NCCL knows names that we do not.
  }
}

// By round. Empty if any run lacks the shape.
std::vector<double> TimesOf(const Entrant& entrant, const CallShape& shape) {
  std::vector<double> times_us;
  for (const Measurement& run : entrant.runs) {
    const auto time = run.time_per_rank_us.find(shape);
    if (time == run.time_per_rank_us.end()) return {};
    times_us.push_back(time->second);
  }
  return times_us;
}

// All unknown if nothing beats NCCL's own.
Choice BestFor(const CallShape& shape, const Heat& race, double threshold) {
  const std::vector<double> reference_us = TimesOf(race.entrants.front(), shape);
  Choice best;
  double best_gain = threshold;
  for (const Entrant& entrant : std::span(race.entrants).subspan(1)) {
    const Choice choice = ChoiceForcedBy(entrant.settings, shape.op);
    const std::vector<double> times_us = TimesOf(entrant, shape);
    if (entrant.failed_run || choice == Choice() ||
        std::min(times_us.size(), reference_us.size()) < kLeastRoundsForGain) {
      continue;
    }
    const Gain gain = GainOf(times_us, reference_us, kRowTail);
    if (gain.low <= 0 || gain.estimate < best_gain) continue;
    best = choice;
    best_gain = gain.estimate;
  }
  return best;
}

}  // namespace

std::vector<SizeRow> BestBySize(const Heat& race, double threshold) {
  const std::vector<Measurement>& runs = race.entrants.front().runs;
  if (runs.empty()) return {};
  std::vector<SizeRow> rows;
  for (const auto& [shape, time_us] : runs.front().time_per_rank_us) {
    if (shape.ranks < 2 || std::ranges::count(tuner::kFunctions, Name(shape.op)) == 0) continue;
    const Choice choice = BestFor(shape, race, threshold);
    if (!rows.empty() && rows.back().op == shape.op && rows.back().ranks == shape.ranks &&
        rows.back().choice == choice) {
      rows.back().last_bytes = shape.bytes;
    } else {
      rows.push_back({shape.op, shape.ranks, shape.bytes, shape.bytes, choice});
    }
  }
  const auto is_as_first = [&](const SizeRow& row) { return row.choice == rows.front().choice; };
  if (std::ranges::all_of(rows, is_as_first)) return {};
  std::erase_if(rows, [](const SizeRow& row) { return row.choice == Choice(); });
  return rows;
}

Option TunerOption(const std::string& plugin_path, std::span<const SizeRow> rows) {
  std::vector<std::string> texts;
  for (const SizeRow& row : rows) {
    texts.push_back(fmt::format("{}:{}:{}-{}:{}", Name(row.op), row.ranks, row.first_bytes,
                                row.last_bytes, Spell(row.choice)));
  }
  return OptionWith(plugin_path, Join(texts, ","));
}

Option TunerOption(const std::string& plugin_path, Choice choice) {
  return OptionWith(plugin_path, RowForAllCalls(choice));
}

}  // namespace commreplay::tune
