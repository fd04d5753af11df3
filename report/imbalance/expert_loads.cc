#include <numeric>

#include "report/imbalance/loads.h"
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

}  // namespace commreplay
