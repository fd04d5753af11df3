#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "trace/trace.h"

// Lays the work of like ranks side by side. All of it points into the trace.
namespace commreplay {

// Work of one kind and step that leads up to one call. Ranks' activities do not correspond one to
// one, but these do.
using StretchKey = std::tuple<WorkKind, int32_t, int32_t>;

struct Stretch {
  double total_ns = 0;
  std::map<std::string_view, double> by_label_ns;
  std::vector<ActivityId> activities;
  const Stretch* typical = nullptr;  // The median among the other ranks.
};

// A graph counts once, however many ranks were filled in with it.
struct StageMember {
  WorkGraph* graph = nullptr;
  std::vector<int32_t> ranks;
  std::map<StretchKey, Stretch> stretches;
  double step_ns = 0;
};

// A stage is the ranks with the same calls. Every rank must have its graph.
std::vector<std::vector<StageMember>> StagesOf(Trace& trace);

// Gives the members their stretches, and those that another has too their typical one.
void CompareStretches(std::span<StageMember> stage);

}  // namespace commreplay
