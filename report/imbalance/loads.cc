#include "report/imbalance/loads.h"

#include <numeric>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

Loads SummedInto(int32_t holders, const ExpertCounts& counts) {
  Loads loads{
      .format = counts.format, .has_iterations = counts.has_iterations, .notes = counts.notes};
  std::vector<int32_t> ids(holders);
  std::iota(ids.begin(), ids.end(), 0);
  const int32_t experts_each = counts.experts / holders;
  for (const LayerCounts& layer : counts.layers) {
    LoadSample sample{layer.layer, layer.iteration, ids, std::vector<double>(holders)};
    for (int32_t expert = 0; expert < counts.experts; ++expert) {
      sample.loads[expert / experts_each] += layer.tokens[expert];
    }
    loads.samples.push_back(std::move(sample));
  }
  return loads;
}

}  // namespace

Loads LoadsOfExperts(const ExpertCounts& counts) {
  Loads loads = SummedInto(counts.experts, counts);
  loads.per_expert = true;
  return loads;
}

Loads LoadsOfRanks(const ExpertCounts& counts, Maybe<int32_t> ep_size) {
  if (!ep_size && !counts.ep_size) {
    throw Error(
        "{}'s counts do not tell how many ranks hold the experts; give --ep-size N or "
        "--per-expert",
        counts.format);
  }
  const int32_t ranks = ep_size ? *ep_size : *counts.ep_size;
  if (counts.experts % ranks != 0) {
    throw Error(
        "{} experts cannot be shared equally among {} ranks; give an --ep-size that divides "
        "{}, or --per-expert",
        counts.experts, ranks, counts.experts);
  }
  Loads loads = SummedInto(ranks, counts);
  if (counts.ep_size && ranks != *counts.ep_size) {
    loads.notes.Add(NoteId::kExpertsRespread,
                    fmt::format("The experts are spread over {} ranks; the run had {}.", ranks,
                                *counts.ep_size));
  }
  return loads;
}

Loads ReadLoads(std::span<const std::string> paths, const ImbalanceInput& options,
                const std::function<Trace()>& read_trace) {
  if (paths.empty()) throw Error("imbalance needs expert counts or a trace");
  if (!HoldExpertCounts(paths)) {
    Trace trace = read_trace();
    if (options.ep_size || options.per_expert) {
      throw Error("{}: a trace tells the load of ranks, not of experts; leave out --{}",
                  paths.front(), options.per_expert ? "per-expert" : "ep-size");
    }
    return LoadsOfTrace(std::move(trace));
  }
  if (!options.trace_flag.empty()) {
    throw Error("--{} is for traces, not expert counts", options.trace_flag);
  }
  const ExpertCounts counts = ReadExpertCounts(paths);
  return options.per_expert ? LoadsOfExperts(counts) : LoadsOfRanks(counts, options.ep_size);
}

}  // namespace commreplay
