#include "report/step/peers.h"

#include <algorithm>
#include <set>

#include "trace/base/text.h"
#include "trace/compute/breakdown.h"

namespace commreplay {
namespace {

constexpr size_t kMostPeersOfGroup = 8;
constexpr size_t kMostPeers = 32;

// By the names that PyTorch's profiler and Python give these.
Chore HostChore(std::string_view label) {
  if (Contains(label, "DataLoader") || Contains(label, "dataloader")) return Chore::kDataLoader;
  if (Contains(label, "Python GC") || Contains(label, "gc.collect") ||
      Contains(label, "built-in function collect>")) {
    return Chore::kGarbageCollection;
  }
  return Chore::kHost;
}

// The lower of the two in the middle, so that of three ranks two slow ones both stand out.
int64_t LowMedian(std::vector<int64_t>& values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace

std::optional<std::pair<int32_t, Chore>> PeerComparison::Work::Place(
    const Activity& activity) const {
  // Outside whole steps the ranks' recordings cover different work.
  if (IsCommunication(activity.kind) || (has_steps && !activity.step)) return {};
  Chore chore = chore_of_label[activity.label];
  if (chore == Chore::kHost && activity.kind != WorkKind::kHost) {
    chore = activity.kind == WorkKind::kCopy ? Chore::kCopy : Chore::kCompute;
  }
  return std::pair(activity.step.value_or(kWholePass), chore);
}

const PeerComparison::Work& PeerComparison::WorkOf(int32_t rank_index) {
  const WorkGraph& graph = played_.GraphOf(rank_index);
  const auto [entry, is_new] = work_.try_emplace(&graph);
  Work& work = entry->second;
  if (!is_new) return work;
  work.has_steps =
      std::ranges::any_of(graph.activities, [](const Activity& of) { return of.step.has_value(); });
  for (const std::string& label : graph.labels) work.chore_of_label.push_back(HostChore(label));
  std::vector<ChoreTimes> by_label(graph.labels.size());
  for (const Activity& activity : graph.activities) {
    const auto place = work.Place(activity);
    if (!place) continue;
    const auto chore = static_cast<size_t>(place->second);
    work.by_step[place->first][chore] += activity.duration_ns;
    by_label[activity.label][chore] += activity.duration_ns;
  }
  for (size_t label = 0; label < by_label.size(); ++label) {
    for (size_t chore = 0; chore < kChores; ++chore) {
      const int64_t time_ns = by_label[label][chore];
      if (time_ns > 0) work.by_label[chore][graph.labels[label]] += time_ns;
    }
  }
  return work;
}

PeerComparison::Stage PeerComparison::StageOf(int32_t rank_index) {
  const int32_t program = played_.trace().ranks[rank_index].program;
  std::optional<Stage>& known = stages_[program];
  if (known) return *known;
  std::optional<Op> first;
  std::set<std::pair<int32_t, int32_t>> partners;
  for (const Call& call : played_.trace().programs[program].calls) {
    if (!IsPointToPoint(call.op)) continue;
    if (!first) first = call.op;
    partners.emplace(call.group_slot, call.peer.value_or(-1));
  }
  return known.emplace(first, partners.size());
}

const std::vector<int32_t>& PeerComparison::MembersIn(GroupId group, std::optional<Stage> stage) {
  const auto [entry, is_new] = members_.try_emplace({group, stage});
  if (!is_new) return entry->second;
  for (const int32_t member : played_.trace().groups[group].members) {
    const Maybe<int32_t> index = IndexOfRank(played_.trace(), member);
    if (index && (!stage || StageOf(*index) == *stage) && played_.CanPlay(*index)) {
      entry->second.push_back(*index);
    }
  }
  return entry->second;
}

std::vector<int32_t> PeerComparison::PeersOf(int32_t rank_index, Stages stages) {
  std::optional<Stage> stage;
  if (stages == Stages::kOwn) stage = StageOf(rank_index);
  std::set<int32_t> peers;
  for (const GroupId group : played_.trace().ranks[rank_index].groups) {
    const std::vector<int32_t>& members = MembersIn(group, stage);
    auto own = std::ranges::lower_bound(members, rank_index);  // Most groups are in order.
    if (own == members.end() || *own != rank_index) own = std::ranges::find(members, rank_index);
    const auto own_place = static_cast<size_t>(own - members.begin());
    const size_t others = members.size() - (own != members.end() ? 1 : 0);
    const size_t taken = std::min(others, kMostPeersOfGroup);
    for (size_t pick = 0; pick < taken && peers.size() < kMostPeers; ++pick) {
      const size_t place = pick * others / taken;
      peers.insert(members[place < own_place ? place : place + 1]);
    }
  }
  return {peers.begin(), peers.end()};
}

ChoresByStep PeerComparison::ExcessOf(int32_t rank_index, const std::vector<int32_t>& peers) {
  ChoresByStep excess;
  for (const auto& [step, own] : WorkOf(rank_index).by_step) {
    std::array<std::vector<int64_t>, kChores> theirs;
    for (const int32_t peer : peers) {
      const ChoresByStep& by_step = WorkOf(peer).by_step;
      const auto found = by_step.find(step);
      if (found == by_step.end()) continue;
      for (size_t chore = 0; chore < kChores; ++chore)
        theirs[chore].push_back(found->second[chore]);
    }
    if (theirs.front().empty()) continue;
    for (size_t chore = 0; chore < kChores; ++chore) {
      excess[step][chore] = std::max<int64_t>(0, own[chore] - LowMedian(theirs[chore]));
    }
  }
  return excess;
}

std::pair<std::string_view, int64_t> PeerComparison::LabelOfExcess(
    int32_t rank_index, const std::vector<int32_t>& peers, Chore chore) {
  const auto index = static_cast<size_t>(chore);
  std::optional<std::pair<std::string_view, int64_t>> most;
  for (const auto& [label, own_ns] : WorkOf(rank_index).by_label[index]) {
    std::vector<int64_t> theirs;
    for (const int32_t peer : peers) {
      const auto& by_label = WorkOf(peer).by_label[index];
      const auto found = by_label.find(label);
      theirs.push_back(found == by_label.end() ? 0 : found->second);
    }
    const int64_t excess_ns = own_ns - LowMedian(theirs);
    if (!most || excess_ns > most->second) most = {label, excess_ns};
  }
  return most.value_or(std::pair<std::string_view, int64_t>());
}

std::optional<std::pair<int32_t, Chore>> PeerComparison::StepAndChoreOf(int32_t rank_index,
                                                                        const Activity& activity) {
  return WorkOf(rank_index).Place(activity);
}

}  // namespace commreplay
