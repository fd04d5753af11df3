#include "trace/transform/resize.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/compute/infer.h"
#include "trace/edit.h"
#include "trace/fill/matrix.h"
#include "trace/splits.h"

namespace commreplay {
namespace {

class Resizer {
 public:
  Resizer(const Schedule& schedule, const GridAxis& axis)
      : schedule_(schedule),
        old_(schedule.trace),
        axis_(axis),
        new_{.world_size = old_.world_size / axis.size * axis.new_size,
             .work = old_.work,
             .blocks = old_.blocks,
             .format = old_.format,
             .nccl_version = old_.nccl_version,
             .coverage = old_.coverage,
             .clock = old_.clock,
             .expert_basis = old_.expert_basis,
             .notes = old_.notes,
             .timeouts = old_.timeouts} {
    for (const Group& group : old_.groups) spans_.push_back(Spans(group, axis, old_.world_size));
  }

  Trace Resize() {
    if (CountCalls(old_) / old_.world_size > kMaxCalls / new_.world_size) ThrowTooManyCalls();
    for (int32_t rank = 0; rank < new_.world_size; ++rank) AddRank(rank);
    DropImpliedWork(new_);
    const int64_t dropped = KeepCalls(new_, [&](int32_t rank, int32_t call) {
      const Call& kept = CallAt(new_, {rank, call});
      return !IsPointToPoint(kept.op) || kept.peer;
    });
    new_.notes.Add(NoteId::kTransfersWithoutPeer,
                   "Sends and receives whose peer is gone were left out.", dropped);
    new_.notes.Add(NoteId::kSplitsResampled,
                   "Uneven all_to_all operations were resampled as matrices.",
                   std::ssize(matrix_of_operation_));
    Compact(new_);
    return std::move(new_);
  }

 private:
  [[noreturn]] void ThrowTooManyCalls() const {
    throw Error("the trace has too many calls for {}; take fewer with --steps or --max-ops",
                Plural(new_.world_size, "rank"));
  }

  // Which repetition of the old slices a new rank is in.
  [[nodiscard]] int32_t CopyOf(int32_t rank) const { return axis_.NewSliceOf(rank) / axis_.size; }

  [[nodiscard]] Maybe<int32_t> RankInCopy(int32_t old_rank, int32_t copy) const {
    const int32_t slice = copy * axis_.size + axis_.SliceOf(old_rank);
    return slice < axis_.new_size ? axis_.NewRank(old_rank, slice) : Maybe<int32_t>();
  }

  GroupId NewGroup(GroupId old_id, int32_t rank) {
    const int32_t first_copy = spans_[old_id] ? 0 : CopyOf(rank);
    const auto [entry, is_new] = groups_.try_emplace({old_id, first_copy}, new_.groups.size());
    if (!is_new) return entry->second;
    const Group& old = old_.groups[old_id];
    Group group{.name = old.name, .role = old.role};
    const int32_t last_copy = spans_[old_id] ? (axis_.new_size - 1) / axis_.size : first_copy;
    for (int32_t copy = first_copy; copy <= last_copy; ++copy) {
      for (const int32_t old_member : old.members) {
        if (const auto member = RankInCopy(old_member, copy)) group.members.push_back(*member);
      }
    }
    if (std::ranges::is_sorted(old.members)) std::ranges::sort(group.members);
    group.size = static_cast<int32_t>(group.members.size());
    is_reshaped_.push_back(group.size != old.size || Stride(group) != Stride(old));
    new_.groups.push_back(std::move(group));
    return entry->second;
  }

  void AddRank(int32_t number) {
    const RankTrace& old = old_.ranks[axis_.OldRank(number)];
    RankTrace rank{
        .rank = number, .times = old.times, .work = old.work, .work_origin_ns = old.work_origin_ns};
    for (const GroupId id : old.groups) rank.groups.push_back(NewGroup(id, number));
    Program program{.calls = old_.programs[old.program].calls};
    SplitsPool pool(program);
    for (int32_t index = 0; index < std::ssize(program.calls); ++index) {
      FitCall(old, index, rank, program.calls[index], pool);
    }
    // Most ranks that shared a program still do. Compact() finds the rest.
    Maybe<int32_t>& latest = latest_program_[old.program];
    if (!latest || new_.programs[*latest] != program) {
      stored_calls_ += std::ssize(program.calls);
      if (stored_calls_ > kMaxCallsPerRank) ThrowTooManyCalls();
      latest = static_cast<int32_t>(new_.programs.size());
      new_.programs.push_back(std::move(program));
    }
    rank.program = *latest;
    new_.ranks.push_back(std::move(rank));
  }

  void FitCall(const RankTrace& old, int32_t index, const RankTrace& rank, Call& call,
               SplitsPool& pool) {
    const Group& old_group = GroupOf(old_, old, call);
    const Group& group = GroupOf(new_, rank, call);
    const auto position_of = [&](Maybe<int32_t> member) {
      return member ? PositionInGroup(group, *member) : Maybe<int32_t>();
    };
    const auto fit_peer = [&](Maybe<int32_t>& peer, bool sends) {
      if (peer) peer = position_of(NewPeer(rank.rank, old_group.members[*peer], sends));
    };
    if (is_reshaped_[rank.groups[call.group_slot]]) call.choice = {};
    const bool had_peer = call.peer || call.source;
    if (HasRoot(call.op)) {
      const int32_t copy = spans_[old.groups[call.group_slot]] ? 0 : CopyOf(rank.rank);
      call.peer = position_of(RankInCopy(old_group.members[*call.peer], copy))
                      .value_or(*call.peer % *group.size);
    } else {
      fit_peer(call.peer, call.op != Op::kRecv);
      fit_peer(call.source, false);
    }
    // A permute without any pair would pass for one whose pairs were not recorded.
    if (call.op == Op::kPermute && had_peer && !call.peer && !call.source) {
      call.peer = call.source = position_of(rank.rank);
    }
    if (group.size == old_group.size) {
      if (call.splits) pool.Set(old_.programs[old.program].splits[*call.splits], call);
    } else if (call.splits) {
      const ElementMatrix& matrix = MatrixOf(schedule_.operation_of[old.rank][index], *group.size);
      pool.Set(SplitsOfMember(matrix, *position_of(rank.rank), call.dtype), call);
    } else if (call.op != Op::kBarrier && Bytes(call)) {
      SetBytesRoundingUp(call, *Bytes(call), *group.size);
    }
  }

  [[nodiscard]] Maybe<int32_t> NewPeer(int32_t rank, int32_t old_peer, bool sends) const {
    if (axis_.kind != GridAxis::kRing) return RankInCopy(old_peer, CopyOf(rank));
    // The shorter way round. Half way round, data flows forwards.
    const int32_t slice = axis_.NewSliceOf(rank);
    int32_t hops = (axis_.SliceOf(old_peer) - slice % axis_.size + axis_.size) % axis_.size;
    if (2 * hops > axis_.size || (2 * hops == axis_.size && !sends)) hops -= axis_.size;
    const int32_t new_hops = hops % axis_.new_size;
    const int32_t peer =
        axis_.NewRank(old_peer, (slice + new_hops + axis_.new_size) % axis_.new_size);
    return hops != 0 && peer == rank ? Maybe<int32_t>() : peer;
  }

  const ElementMatrix& MatrixOf(OperationId operation, int32_t size) {
    const ElementMatrix*& known = matrix_of_operation_[operation];
    if (known != nullptr) return *known;
    const std::span<const CallRef> members = MembersOf(schedule_, schedule_.operations[operation]);
    const int element_bytes = ElementBytes(CallAt(old_, members.front()).dtype);
    std::vector<const Splits*> rows;
    for (const CallRef member : members) {
      const Program& program = old_.programs[old_.ranks[member.rank_index].program];
      rows.push_back(&program.splits[*CallAt(old_, member).splits]);
    }
    ElementMatrix& matrix = matrices_[{rows, element_bytes, size}];
    known = &matrix;
    if (!matrix.empty()) return matrix;
    shares_ += int64_t{size} * size;
    if (shares_ > kMaxBuiltSplits) {
      throw Error(
          "the splits of an uneven all_to_all on {} would not fit in memory; even them out with "
          "--rebalance equal, or take fewer calls with --max-ops",
          Plural(size, "rank"));
    }
    ElementMatrix old_matrix;
    for (const Splits* row : rows) {
      for (int64_t& share : old_matrix.emplace_back(row->send_bytes)) share /= element_bytes;
    }
    return matrix = Resample(old_matrix, size);
  }

  const Schedule& schedule_;
  const Trace& old_;
  GridAxis axis_;
  Trace new_;
  std::vector<bool> spans_;                                // By old group.
  std::vector<bool> is_reshaped_;                          // By new group.
  std::map<std::pair<GroupId, int32_t>, GroupId> groups_;  // By old group and copy.
  std::map<int32_t, Maybe<int32_t>> latest_program_;       // By old program.
  std::map<OperationId, const ElementMatrix*> matrix_of_operation_;
  // By the members' old splits, the bytes of an element and the new size.
  std::map<std::tuple<std::vector<const Splits*>, int, int32_t>, ElementMatrix> matrices_;
  int64_t stored_calls_ = 0;
  int64_t shares_ = 0;
};

}  // namespace

Trace ResizeAxis(const Schedule& schedule, const GridAxis& axis) {
  return Resizer(schedule, axis).Resize();
}

}  // namespace commreplay
