#include "report/imbalance/document.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/result.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using results::HotSpot;
using results::LayerLoad;

Value Number(int32_t number) { return static_cast<double>(number); }

std::string NameOf(const LayerLoad& layer) {
  return layer.has_name() ? std::string(layer.name()) : fmt::format("layer {}", layer.layer());
}

std::string NameOf(const HotSpot& spot) {
  return spot.has_layer() ? fmt::format("expert {} of layer {}", spot.id(), spot.layer())
                          : fmt::format("rank {}", spot.id());
}

Unit UnitOfLoad(const Imbalance& imbalance) {
  return imbalance.load_unit() == "bytes" ? Unit::kBytes : Unit::kNumber;
}

std::vector<Column> StatisticsColumns(const Imbalance& imbalance) {
  return {{"mean", "mean", UnitOfLoad(imbalance)},
          {"std", "std", UnitOfLoad(imbalance)},
          {"imbalance", "imbalance", Unit::kNumber, Column::kAlways, /*with_bar=*/true}};
}

Row StatisticsRow(const auto& of) { return {of.mean(), of.std(), of.imbalance()}; }

Table LayersTable(const Imbalance& imbalance) {
  const std::string_view per = imbalance.per();
  Table table{
      .name = "layers",
      .title = "Layers",
      .caption = fmt::format("Load per {}, in {}. Imbalance is max / mean - 1. Each is taken per "
                             "iteration, then averaged.",
                             per, imbalance.load_unit()),
      .columns = Concat<Column>({{{"layer", "layer", Unit::kId}, {"name", "block"}},
                                 StatisticsColumns(imbalance),
                                 {{"hottest", fmt::format("hottest {}", per), Unit::kId},
                                  {"iterations", "iterations", Unit::kCount, Column::kDataOnly}}})};
  table.brief_rows = 96;  // A whole model.
  for (const LayerLoad& layer : imbalance.layers()) {
    table.rows.push_back(Concat<Value>(
        {{Number(layer.layer()), layer.has_name() ? Value(std::string(layer.name())) : Value()},
         StatisticsRow(layer),
         {KnownIf(layer.has_hottest(), layer.hottest()), Number(layer.iterations())}}));
    table.row_weights.push_back(layer.imbalance());
  }
  return table;
}

Table HottestTable(const Imbalance& imbalance) {
  Table table{.name = "hottest",
              .title = fmt::format("Hottest {}s", imbalance.per()),
              .caption = "Load over the mean. Hottest: how often it alone had most.",
              .columns = {{std::string(imbalance.per()), std::string(imbalance.per()), Unit::kId},
                          {"layer", "layer", Unit::kId},
                          {"relative_load", "load", Unit::kRatio, Column::kAlways, true},
                          {"peak_relative_load", "peak", Unit::kRatio},
                          {"hottest_share", "hottest", Unit::kShare}}};
  for (const HotSpot& spot : imbalance.hottest()) {
    table.rows.push_back({Number(spot.id()), KnownIf(spot.has_layer(), spot.layer()),
                          spot.relative_load(), spot.peak_relative_load(), spot.hottest_share()});
  }
  return table;
}

Table IterationsTable(const Imbalance& imbalance) {
  Table table{.name = "iterations",
              .title = "Iterations",
              .caption = "Averaged over layers.",
              .columns = Concat<Column>(
                  {{{"iteration", "iteration", Unit::kId}}, StatisticsColumns(imbalance)}),
              .on_request = true};
  for (const results::IterationLoad& iteration : imbalance.iterations()) {
    table.rows.push_back(
        Concat<Value>({{Number(iteration.iteration())}, StatisticsRow(iteration)}));
  }
  return table;
}

Table LoadsTable(const Imbalance& imbalance, std::string_view requested_table) {
  Table table{.name = "loads",
              .title = "Loads",
              .caption = "Over the layer's mean, averaged over iterations.",
              .columns = {{"layer", "layer", Unit::kId},
                          {std::string(imbalance.per()), std::string(imbalance.per()), Unit::kId},
                          {"relative_load", "load", Unit::kRatio}},
              .on_request = true};
  if (Lowercase(requested_table) != table.name) return table;
  for (const LayerLoad& layer : imbalance.layers()) {
    for (int index = 0; index < layer.ids_size(); ++index) {
      table.rows.push_back(
          {Number(layer.layer()), Number(layer.ids(index)), layer.relative_loads(index)});
    }
  }
  return table;
}

// Where neighbours share a cell it shows the hottest, which a mean would hide.
Chart LoadMap(const Imbalance& imbalance) {
  constexpr int kMostBins = 128;
  int32_t ids = 0;
  for (const LayerLoad& layer : imbalance.layers()) ids = std::max(ids, *layer.ids().rbegin() + 1);
  const int ids_per_bin = (ids + kMostBins - 1) / kMostBins;
  const int layers_per_bin = (imbalance.layers_size() + kMostBins - 1) / kMostBins;
  HeatMap map{std::string(imbalance.per()), "layer", {"load over the mean", Unit::kRatio}};
  for (int id = 0; id < ids; id += ids_per_bin) map.column_labels.push_back(std::to_string(id));
  const size_t columns = map.column_labels.size();
  for (int row = 0; row < imbalance.layers_size(); ++row) {
    const LayerLoad& layer = imbalance.layers(row);
    if (row % layers_per_bin == 0) {
      map.row_labels.push_back(std::to_string(layer.layer()));
      map.values.resize(map.values.size() + columns);
    }
    const std::span<double> cells = std::span(map.values).last(columns);
    for (int index = 0; index < layer.ids_size(); ++index) {
      double& cell = cells[layer.ids(index) / ids_per_bin];
      cell = std::max(cell, layer.relative_loads(index));
    }
  }
  const bool binned = ids_per_bin > 1 || layers_per_bin > 1;
  return {fmt::format("Load by layer and {}", imbalance.per()),
          binned ? "A cell shows the hottest of the neighbours that share it." : "",
          std::move(map)};
}

// Past so many points, each stands for the worst of its neighbours.
Chart TrendChart(const std::string& what, const std::vector<LineChart::Point>& points) {
  constexpr size_t kMostPoints = 1000;
  const size_t stride = (points.size() + kMostPoints - 1) / kMostPoints;
  LineChart plot{{what, Unit::kId}, {"max / mean - 1", Unit::kNumber}, {{"imbalance"}}};
  std::vector<LineChart::Point>& drawn = plot.series.front().points;
  for (size_t index = 0; index < points.size(); ++index) {
    if (index % stride == 0) drawn.push_back(points[index]);
    if (points[index].y > drawn.back().y) drawn.back() = points[index];
  }
  return {"Imbalance by " + what, stride > 1 ? "A point is the worst of its neighbours." : "",
          std::move(plot)};
}

std::vector<Chart> ChartsOf(const Imbalance& imbalance) {
  std::vector<Chart> charts{LoadMap(imbalance)};
  std::vector<LineChart::Point> layers;
  std::vector<LineChart::Point> iterations;
  for (const LayerLoad& layer : imbalance.layers()) {
    layers.push_back({static_cast<double>(layer.layer()), layer.imbalance()});
  }
  for (const results::IterationLoad& iteration : imbalance.iterations()) {
    iterations.push_back({static_cast<double>(iteration.iteration()), iteration.imbalance()});
  }
  if (layers.size() > 1) charts.push_back(TrendChart("layer", layers));
  if (iterations.size() > 1) charts.push_back(TrendChart("iteration", iterations));
  return charts;
}

std::vector<Headline> HeadlinesOf(const Imbalance& imbalance) {
  constexpr double kNoticeable = 0.2;
  constexpr int kMostNamed = 3;
  if (imbalance.hottest().empty()) {
    return {{Tone::kGood, fmt::format("Every {} has the same load.", imbalance.per())}};
  }
  const double average = imbalance.average().imbalance();
  std::vector<Headline> headlines{
      {average > kNoticeable ? Tone::kWarning : Tone::kGood,
       fmt::format("The average imbalance is {}: a layer's busiest {} has {} the mean load.",
                   FormatNumber(average, Unit::kNumber), imbalance.per(),
                   FormatNumber(average + 1, Unit::kRatio))}};
  std::vector<std::string> spots;
  for (const HotSpot& spot : imbalance.hottest()) {
    if (std::ssize(spots) == kMostNamed || spot.relative_load() <= 1) break;
    spots.push_back(
        fmt::format("{} ({})", NameOf(spot), FormatNumber(spot.relative_load(), Unit::kRatio)));
  }
  if (!spots.empty()) {
    headlines.push_back({Tone::kPlain, "Hottest on average: " + Join(spots, ", ") + "."});
  }
  if (const auto& layers = imbalance.layers(); layers.size() > 1) {
    const LayerLoad& worst = *std::max_element(
        layers.begin(), layers.end(),
        [](const LayerLoad& a, const LayerLoad& b) { return a.imbalance() < b.imbalance(); });
    headlines.push_back(
        {Tone::kPlain, fmt::format("The worst is {}, at {}.", NameOf(worst),
                                   FormatNumber(worst.imbalance(), Unit::kNumber))});
  }
  return headlines;
}

std::vector<Fact> FactsOf(const Imbalance& imbalance) {
  const results::LoadStatistics& average = imbalance.average();
  const auto& iterations = imbalance.iterations();
  const std::string_view unit = imbalance.load_unit() == "bytes" ? "" : " tokens";
  return {{"Input", std::string(imbalance.input_format())},
          {"Layers", FormatCount(imbalance.layers_size())},
          {"Iterations",
           iterations.empty()
               ? "only totals"
               : fmt::format("{} ({} to {})", FormatCount(iterations.size()),
                             iterations.begin()->iteration(), iterations.rbegin()->iteration())},
          {fmt::format("Load per {}", imbalance.per()),
           fmt::format("mean {}{}, std {}", FormatNumber(average.mean(), UnitOfLoad(imbalance)),
                       unit, FormatNumber(average.std(), UnitOfLoad(imbalance)))}};
}

}  // namespace

Document DocumentOf(const Imbalance& imbalance, std::string_view requested_table) {
  return {.title = "Load imbalance",
          .headlines = HeadlinesOf(imbalance),
          .facts = FactsOf(imbalance),
          .charts = ChartsOf(imbalance),
          .tables = {HottestTable(imbalance), LayersTable(imbalance), IterationsTable(imbalance),
                     LoadsTable(imbalance, requested_table)},
          .notes = NotesOf(imbalance.notes()),
          .default_table = "layers"};
}

}  // namespace commreplay
