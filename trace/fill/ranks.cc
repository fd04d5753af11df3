#include "trace/fill/ranks.h"

#include <algorithm>
#include <map>
#include <queue>
#include <set>
#include <tuple>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/compute/infer.h"
#include "trace/edit.h"
#include "trace/fill/stages.h"
#include "trace/fill/tiling.h"

namespace commreplay {
namespace {

// One of a recorded rank's groups, as a pattern for its copies.
struct Slot {
  const Tiling* tiling = nullptr;
  int32_t position = 0;
  std::optional<Stages> stages;
  bool has_peers = false;
  int32_t twins_before = 0;  // The rank's earlier groups with the same members.
};

using Model = std::vector<Slot>;  // By group slot.

Model ModelOf(const Trace& trace, const RankTrace& rank, const StageFinder& stages,
              Tilings& tilings) {
  Model model;
  std::map<const Tiling*, int32_t> groups_so_far;
  for (const GroupId group : rank.groups) {
    const Tiling& tiling = tilings.Around(trace.groups[group]);
    model.push_back({.tiling = &tiling,
                     .position = *tiling.position_of_rank[rank.rank],
                     .stages = stages.Find(rank, group),
                     .twins_before = groups_so_far[&tiling]++});
  }
  for (const Call& call : CallsOf(trace, rank)) {
    if (IsPointToPoint(call.op) || call.op == Op::kPermute) model[call.group_slot].has_peers = true;
  }
  return model;
}

bool CoversJob(const Model& model) {
  return std::ranges::all_of(model, [](const Slot& slot) { return slot.tiling->covers_job; });
}

bool IsInStage(const Model& model, int32_t rank) {
  return std::all_of(model.begin(), model.end(), [&](const Slot& slot) {
    const Maybe<int32_t> position = slot.tiling->position_of_rank[rank];
    return !slot.stages ||
           (position && slot.stages->StageOf(*position) == slot.stages->StageOf(slot.position));
  });
}

// Decides which recorded rank each absent one copies. Members of a tight group, such as a
// tensor-parallel one, agree on most, so models spread through the tightest groups first.
class ModelChooser {
 public:
  ModelChooser(const Trace& trace, std::span<const Model> models)
      : trace_(trace), models_(models), model_of_rank_(trace.world_size) {}

  std::vector<Maybe<int32_t>> Choose() {
    for (int32_t index = 0; index < std::ssize(trace_.ranks); ++index) {
      Assign(trace_.ranks[index].rank, index);
    }
    for (int32_t rank = 0; rank < trace_.world_size; ++rank) {
      Spread();
      if (model_of_rank_[rank]) continue;
      const Maybe<int32_t> nearest = NearestInStage(rank);
      if (!nearest) ThrowMissingStages(rank);
      Assign(rank, *nearest);
    }
    return std::move(model_of_rank_);
  }

 private:
  struct PendingTile {
    int32_t span = 0;
    size_t order = 0;
    const Tiling* tiling = nullptr;
    int32_t rank = 0;

    bool operator<(const PendingTile& other) const {
      return std::tie(span, order) > std::tie(other.span, other.order);
    }
  };

  void Assign(int32_t rank, int32_t model) {
    model_of_rank_[rank] = model;
    for (const Slot& slot : models_[model]) {
      const Tiling& tiling = *slot.tiling;
      if (slot.stages || !tiling.position_of_rank[rank] ||
          std::ssize(tiling.offsets) == trace_.world_size) {
        continue;
      }
      if (seen_tiles_.emplace(&tiling, tiling.TileOf(rank)).second) {
        pending_.push({tiling.span, seen_tiles_.size(), &tiling, rank});
      }
    }
  }

  void Spread() {
    while (!pending_.empty()) {
      const PendingTile tile = pending_.top();
      pending_.pop();
      const int32_t model = *model_of_rank_[tile.rank];
      for (const int32_t member : tile.tiling->Members(tile.tiling->TileOf(tile.rank))) {
        if (!model_of_rank_[member] && IsInStage(models_[model], member)) Assign(member, model);
      }
    }
  }

  [[nodiscard]] Maybe<int32_t> NearestInStage(int32_t rank) const {
    const std::vector<RankTrace>& ranks = trace_.ranks;
    auto above = std::partition_point(ranks.begin(), ranks.end(),
                                      [&](const RankTrace& other) { return other.rank < rank; });
    for (auto below = above; below != ranks.begin() || above != ranks.end();) {
      const bool go_down = above == ranks.end() ||
                           (below != ranks.begin() && rank - below[-1].rank <= above->rank - rank);
      const auto index = static_cast<int32_t>((go_down ? --below : above++) - ranks.begin());
      if (IsInStage(models_[index], rank)) return index;
    }
    return {};
  }

  // Names one rank of each stage that is missing from the first pipeline with a gap.
  [[noreturn]] void ThrowMissingStages(int32_t first_missing) const {
    std::set<int32_t> missing;
    for (size_t index = 0; index < models_.size() && missing.empty(); ++index) {
      for (const Slot& slot : models_[index]) {
        if (!slot.stages) continue;
        const std::vector<int32_t> members =
            slot.tiling->Members(slot.tiling->TileOf(trace_.ranks[index].rank));
        for (int32_t position = slot.position % slot.stages->width; position < slot.stages->period;
             position += slot.stages->width) {
          if (!NearestInStage(members[position])) missing.insert(members[position]);
        }
      }
    }
    if (missing.empty()) missing.insert(first_missing);
    throw Error(
        "a pipeline stage was not recorded, and stages differ, so it cannot be filled in; also "
        "profile {}, or use --ops to leave sends and receives out",
        FormatRanks(std::vector(missing.begin(), missing.end())));
  }

  const Trace& trace_;
  std::span<const Model> models_;
  std::vector<Maybe<int32_t>> model_of_rank_;
  std::priority_queue<PendingTile> pending_;
  std::set<std::pair<const Tiling*, int32_t>> seen_tiles_;
};

// Makes the copies' groups and programs, and shares those that are equal.
class Copier {
 public:
  Copier(Trace& trace, std::span<const Model> models, bool copies_times)
      : trace_(trace), models_(models), copies_times_(copies_times) {
    for (size_t index = 0; index < models.size(); ++index) {
      const RankTrace& rank = trace.ranks[index];
      for (size_t slot = 0; slot < rank.groups.size(); ++slot) {
        groups_.try_emplace(KeyOf(models[index][slot], rank.rank), rank.groups[slot]);
      }
    }
  }

  RankTrace Copy(int32_t model_index, int32_t rank) {
    const RankTrace& original = trace_.ranks[model_index];
    RankTrace copy{.rank = rank, .work = original.work, .work_origin_ns = original.work_origin_ns};
    if (copies_times_) copy.times = original.times;
    std::vector<int32_t> shifts;
    for (const Slot& slot : models_[model_index]) {
      const Maybe<int32_t> position = slot.tiling->position_of_rank[rank];
      const int32_t size = static_cast<int32_t>(slot.tiling->offsets.size());
      shifts.push_back(position && slot.has_peers ? (*position - slot.position + size) % size : 0);
      copy.groups.push_back(GroupFor(slot, original.groups[copy.groups.size()], original, rank));
    }
    copy.program = ShiftedProgram(original, std::move(shifts));
    return copy;
  }

 private:
  using GroupKey = std::tuple<const Tiling*, int32_t, int32_t>;

  static GroupKey KeyOf(const Slot& slot, int32_t rank) {
    return {slot.tiling, slot.tiling->TileOf(rank), slot.twins_before};
  }

  // Names differ from tile to tile, so a group is known by its members and its place among twins.
  GroupId GroupFor(const Slot& slot, GroupId original_id, const RankTrace& original, int32_t rank) {
    const auto new_id = static_cast<GroupId>(trace_.groups.size());
    if (!slot.tiling->position_of_rank[rank]) {
      trace_.groups.push_back(StridedGroup("", rank, 1, 1));
      return new_id;
    }
    const int32_t tile = slot.tiling->TileOf(rank);
    if (tile == slot.tiling->TileOf(original.rank)) return original_id;
    const auto [entry, is_new] = groups_.try_emplace(KeyOf(slot, rank), new_id);
    if (is_new) {
      const Group& model = trace_.groups[original_id];
      trace_.groups.push_back({"", model.size, slot.tiling->Members(tile), model.role});
    }
    return entry->second;
  }

  int32_t ShiftedProgram(const RankTrace& original, std::vector<int32_t> shifts) {
    if (std::count(shifts.begin(), shifts.end(), 0) == std::ssize(shifts)) return original.program;
    const auto [entry, is_new] =
        programs_.try_emplace({original.rank, std::move(shifts)}, trace_.programs.size());
    if (!is_new) return entry->second;
    Program program = trace_.programs[original.program];
    RequireRoomForCalls(shifted_calls_ += std::ssize(program.calls));
    for (Call& call : program.calls) {
      if (!IsPointToPoint(call.op) && call.op != Op::kPermute) continue;
      const int32_t shift = entry->first.second[call.group_slot];
      const int32_t size = *GroupOf(trace_, original, call).size;
      if (call.peer) call.peer = (*call.peer + shift) % size;
      if (call.source) call.source = (*call.source + shift) % size;
    }
    trace_.programs.push_back(std::move(program));
    return entry->second;
  }

  Trace& trace_;
  std::span<const Model> models_;
  bool copies_times_;
  int64_t shifted_calls_ = 0;
  std::map<GroupKey, GroupId> groups_;
  std::map<std::pair<int32_t, std::vector<int32_t>>, int32_t> programs_;
};

// An Error past the limit.
int64_t CountCallsOfAll(const Trace& trace, std::span<const Maybe<int32_t>> model_of_rank) {
  int64_t calls = 0;
  for (const Maybe<int32_t> model : model_of_rank) {
    calls += std::ssize(CallsOf(trace, trace.ranks[*model]));
  }
  if (calls <= kMaxJobCalls) return calls;
  throw Error("{} would make {}, past the limit of {}; take fewer with --steps or --max-ops",
              Plural(trace.world_size, "rank"), Plural(calls, "call"), FormatCount(kMaxJobCalls));
}

}  // namespace

std::vector<int32_t> FillRanks(Trace& trace) {
  Tilings tilings(trace.world_size);
  std::vector<Model> models;
  const StageFinder stages(trace);
  for (const RankTrace& rank : trace.ranks) {
    models.push_back(ModelOf(trace, rank, stages, tilings));
  }
  const std::vector<Maybe<int32_t>> model_of_rank = ModelChooser(trace, models).Choose();
  const bool copies_times = CountCallsOfAll(trace, model_of_rank) <= kMostCopiedTimes;
  if (!copies_times) InferMissingWork(trace);

  Copier copier(trace, models, copies_times);
  std::vector<RankTrace> ranks;
  std::vector<int32_t> originals;
  for (int32_t rank = 0; rank < trace.world_size; ++rank) {
    const RankTrace& original = trace.ranks[*model_of_rank[rank]];
    originals.push_back(original.rank);
    ranks.push_back(original.rank == rank ? original : copier.Copy(*model_of_rank[rank], rank));
  }
  trace.notes.Add(
      NoteId::kRanksFilled,
      "Ranks that were not recorded copy a recorded one, with groups of the same shape.",
      trace.world_size - std::ssize(trace.ranks));
  trace.ranks = std::move(ranks);

  if (std::ranges::all_of(models, CoversJob)) return originals;
  const int64_t dropped = KeepCalls(trace, [&](int32_t rank, int32_t call) {
    const Slot& slot =
        models[*model_of_rank[rank]][CallsOf(trace, trace.ranks[rank])[call].group_slot];
    return slot.tiling->position_of_rank[rank].has_value();
  });
  trace.notes.Add(NoteId::kLeftoverRanksIdle,
                  "Where groups of a recorded shape do not cover the job, the ranks left over make "
                  "no calls on one.",
                  dropped);
  return originals;
}

}  // namespace commreplay
