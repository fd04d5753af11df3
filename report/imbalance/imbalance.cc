#include "report/imbalance/imbalance.h"

#include <algorithm>
#include <map>
#include <set>

#include "report/result.h"
#include "report/statistics.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

using Samples = std::vector<const LoadSample*>;

// The mean of several sets of statistics.
class Averager {
 public:
  void Add(double mean, double std, double imbalance) {
    mean_ += mean;
    std_ += std;
    imbalance_ += imbalance;
    ++count_;
  }

  void Add(const LoadSample& sample) {
    const double mean = Mean(sample.loads);
    Add(mean, SampleStandardDeviation(sample.loads),
        *std::max_element(sample.loads.begin(), sample.loads.end()) / mean - 1);
  }

  void Store(auto& message) const {
    message.set_mean(mean_ / count_);
    message.set_std(std_ / count_);
    message.set_imbalance(imbalance_ / count_);
  }

 private:
  double mean_ = 0;
  double std_ = 0;
  double imbalance_ = 0;
  int count_ = 0;
};

// One rank's or expert's loads over the mean.
struct Heat {
  double sum = 0;
  double peak = 0;
  int samples = 0;
  int hottest = 0;

  [[nodiscard]] double mean() const { return sum / samples; }
};

void AddHeat(const LoadSample& sample, std::map<int32_t, Heat>& heats) {
  const double mean = Mean(sample.loads);
  const double most = *std::max_element(sample.loads.begin(), sample.loads.end());
  const bool tied = std::count(sample.loads.begin(), sample.loads.end(), most) > 1;
  for (size_t index = 0; index < sample.ids.size(); ++index) {
    Heat& heat = heats[sample.ids[index]];
    heat.sum += sample.loads[index] / mean;
    heat.peak = std::max(heat.peak, sample.loads[index] / mean);
    ++heat.samples;
    if (!tied && sample.loads[index] == most) ++heat.hottest;
  }
}

// Adds to the hot spots, and keeps the hottest.
void AddHotSpots(const std::map<int32_t, Heat>& heats, Maybe<int32_t> layer, Imbalance& imbalance) {
  constexpr int kMostHotSpots = 16;
  auto& spots = *imbalance.mutable_hottest();
  for (const auto& [id, heat] : heats) {
    if (heat.peak <= 1) continue;
    results::HotSpot& spot = *spots.Add();
    spot.set_id(id);
    if (layer) spot.set_layer(*layer);
    spot.set_relative_load(heat.mean());
    spot.set_peak_relative_load(heat.peak);
    spot.set_hottest_share(static_cast<double>(heat.hottest) / heat.samples);
  }
  std::stable_sort(spots.pointer_begin(), spots.pointer_end(),
                   [](const results::HotSpot* a, const results::HotSpot* b) {
                     return a->relative_load() > b->relative_load();
                   });
  while (spots.size() > kMostHotSpots) spots.RemoveLast();
}

Samples InRange(const Loads& loads, IterationRange range) {
  if (!loads.has_iterations && (range.start || range.stop)) {
    throw Error("the input holds totals and no iterations; leave out --iter-start and --iter-stop");
  }
  Samples samples;
  std::set<int32_t> iterations;
  for (const LoadSample& sample : loads.samples) {
    iterations.insert(sample.iteration);
    if (range.start && sample.iteration < *range.start) continue;
    if (!range.stop || sample.iteration < *range.stop) samples.push_back(&sample);
  }
  if (samples.empty() && !iterations.empty()) {
    throw Error(
        "no iteration is in that range; the input has {} to {}, and --iter-stop is the "
        "first to leave out",
        *iterations.begin(), *iterations.rbegin());
  }
  return samples;
}

// max / mean has no value where there is no load.
std::map<int32_t, Samples> LoadedByLayer(const Samples& samples, Notes& notes) {
  constexpr size_t kMostNamed = 8;
  std::map<int32_t, Samples> layers;
  std::map<int32_t, int64_t> idle_iterations;
  for (const LoadSample* sample : samples) {
    if (Mean(sample->loads) > 0) {
      layers[sample->layer].push_back(sample);
    } else {
      ++idle_iterations[sample->layer];
    }
  }
  std::vector<std::string> idle_layers;
  for (const auto& [layer, count] : idle_iterations) {
    if (layers.contains(layer)) {
      notes.Add(NoteId::kIdleIterations, "Iterations in which a layer had no load were left out.",
                count);
    } else {
      idle_layers.push_back(std::to_string(layer));
    }
  }
  const auto named = std::span(idle_layers).first(std::min(idle_layers.size(), kMostNamed));
  notes.Add(NoteId::kIdleLayers,
            fmt::format("Layers with no load were left out: {}{}", Join(named, ", "),
                        named.size() < idle_layers.size() ? " and others." : "."),
            std::ssize(idle_layers));
  if (layers.empty()) throw Error("no layer has any load; take iterations in which tokens ran");
  return layers;
}

const results::LayerLoad& AddLayer(const Loads& loads, const Samples& samples,
                                   Imbalance& imbalance) {
  results::LayerLoad& layer = *imbalance.add_layers();
  layer.set_layer(samples.front()->layer);
  if (!loads.layer_names.empty()) layer.set_name(loads.layer_names[layer.layer()]);
  layer.set_iterations(static_cast<int32_t>(samples.size()));
  Averager over_iterations;
  std::map<int32_t, Heat> heats;
  for (const LoadSample* sample : samples) {
    over_iterations.Add(*sample);
    AddHeat(*sample, heats);
  }
  over_iterations.Store(layer);
  double most = 1;
  for (const auto& [id, heat] : heats) {
    layer.add_ids(id);
    layer.add_relative_loads(heat.mean());
    if (heat.mean() > most) layer.set_hottest(id);
    most = std::max(most, heat.mean());
  }
  // Experts with one number in different layers have nothing to do with each other.
  if (loads.per_expert) AddHotSpots(heats, layer.layer(), imbalance);
  return layer;
}

}  // namespace

Imbalance ImbalanceOf(const Loads& loads, IterationRange range) {
  Imbalance imbalance;
  imbalance.set_report("imbalance");
  imbalance.set_format_version(kResultFormatVersion);
  imbalance.set_input_format(loads.format);
  imbalance.set_per(loads.per_expert ? "expert" : "rank");
  imbalance.set_load_unit(loads.in_bytes ? "bytes" : "tokens");

  Notes notes = loads.notes;
  Averager over_layers;
  std::map<int32_t, Averager> iterations;
  std::map<int32_t, Heat> ranks;
  for (const auto& [number, samples] : LoadedByLayer(InRange(loads, range), notes)) {
    const results::LayerLoad& layer = AddLayer(loads, samples, imbalance);
    over_layers.Add(layer.mean(), layer.std(), layer.imbalance());
    for (const LoadSample* sample : samples) {
      if (loads.has_iterations) iterations[sample->iteration].Add(*sample);
      if (!loads.per_expert) AddHeat(*sample, ranks);
    }
  }
  over_layers.Store(*imbalance.mutable_average());
  for (const auto& [number, averager] : iterations) {
    results::IterationLoad& iteration = *imbalance.add_iterations();
    iteration.set_iteration(number);
    averager.Store(iteration);
  }
  AddHotSpots(ranks, {}, imbalance);
  StoreNotes(notes, *imbalance.mutable_notes());
  return imbalance;
}

}  // namespace commreplay
