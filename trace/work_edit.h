#pragma once

#include <cstdint>
#include <span>

#include "trace/work.h"

// Keeps a graph in step with edits to its program. Calls are given by their old indices.
namespace commreplay {

// The calls that are not among `kept`, which is sorted, become fixed communication. That takes its
// recorded time in a profile, and none in other graphs.
void LeaveCallsOut(std::span<const int32_t> kept, WorkGraph& graph);

// `order` holds every call once. Work that a call needs no longer waits for the calls that it has
// overtaken, only for what those waited for.
WorkGraph WithCallsInOrder(const WorkGraph& graph, std::span<const int32_t> order);

// The graph's source, lanes and labels, for an edited copy to start from.
WorkGraph WithoutActivities(const WorkGraph& graph);

}  // namespace commreplay
