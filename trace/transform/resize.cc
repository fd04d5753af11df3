#include "trace/transform/resize.h"

#include <algorithm>
#include <map>
#include <set>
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

// One call for each way in which a program names other members: by group, op, peer and source.
std::vector<Call> SampleCalls(const Program& program) {
  std::set<std::tuple<int32_t, Op, int32_t, int32_t, bool>> seen;
  std::vector<Call> samples;
  for (const Call& call : program.calls) {
    const std::tuple key(call.group_slot, call.op, call.peer.value_or(-1), call.source.value_or(-1),
                         call.splits.has_value());
    if ((call.peer || call.source || call.splits) && seen.insert(key).second)
      samples.push_back(call);
  }
  return samples;
}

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
    for (const Program& program : old_.programs) samples_.push_back(SampleCalls(program));
    groups_.resize(old_.groups.size());
  }

  Trace Resize() {
    const int64_t calls = CountCalls(old_) / old_.world_size * new_.world_size;
    if (calls > kMaxJobCalls) ThrowTooManyCalls();
    const bool copies_times = calls <= kMostCopiedTimes;
    new_.ranks.reserve(new_.world_size);
    for (int32_t rank = 0; rank < new_.world_size; ++rank) AddRank(rank, copies_times);
    if (copies_times) DropImpliedWork(new_);
    DropTransfersWithoutPeer();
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

  void DropTransfersWithoutPeer() {
    const auto is_kept = [](const Call& call) { return !IsPointToPoint(call.op) || call.peer; };
    if (std::ranges::all_of(new_.programs, [&](const Program& program) {
          return std::ranges::all_of(program.calls, is_kept);
        })) {
      return;
    }
    const int64_t dropped = KeepCalls(new_, [&](int32_t rank, int32_t call) {
      return is_kept(CallAt(new_, {rank, call}));
    });
    new_.notes.Add(NoteId::kTransfersWithoutPeer,
                   "Sends and receives whose peer is gone were left out.", dropped);
  }

  // Which repetition of the old slices a new rank is in.
  [[nodiscard]] int32_t CopyOf(int32_t rank) const { return axis_.NewSliceOf(rank) / axis_.size; }

  [[nodiscard]] Maybe<int32_t> RankInCopy(int32_t old_rank, int32_t copy) const {
    const int32_t slice = copy * axis_.size + axis_.SliceOf(old_rank);
    return slice < axis_.new_size ? axis_.NewRank(old_rank, slice) : Maybe<int32_t>();
  }

  GroupId NewGroup(GroupId old_id, int32_t rank) {
    const int32_t first_copy = spans_[old_id] ? 0 : CopyOf(rank);
    std::vector<Maybe<GroupId>>& copies = groups_[old_id];
    if (first_copy >= std::ssize(copies)) copies.resize(first_copy + 1);
    if (copies[first_copy]) return *copies[first_copy];
    copies[first_copy] = static_cast<GroupId>(new_.groups.size());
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
    return *copies[first_copy];
  }

  void AddRank(int32_t number, bool copies_times) {
    const RankTrace& old = old_.ranks[axis_.OldRank(number)];
    RankTrace rank{.rank = number, .work = old.work, .work_origin_ns = old.work_origin_ns};
    if (copies_times || CopyOf(number) == 0) rank.times = old.times;
    rank.groups.reserve(old.groups.size());
    for (const GroupId id : old.groups) rank.groups.push_back(NewGroup(id, number));
    SetProgramKey(old, rank);
    const auto [entry, is_new] = programs_.try_emplace(program_key_);
    if (is_new) entry->second = AddProgram(old, rank);
    rank.program = entry->second;
    new_.ranks.push_back(std::move(rank));
  }

  // All that the rank's new program depends on, so that each is made once.
  void SetProgramKey(const RankTrace& old, const RankTrace& rank) {
    program_key_.assign({old.program});
    for (size_t slot = 0; slot < rank.groups.size(); ++slot) {
      program_key_.push_back(*old_.groups[old.groups[slot]].size);
      program_key_.push_back(*new_.groups[rank.groups[slot]].size);
      program_key_.push_back(is_reshaped_[rank.groups[slot]] ? 1 : 0);
    }
    for (Call call : samples_[old.program]) {
      FitPeers(old, rank, call);
      program_key_.insert(program_key_.end(), {call.peer.value_or(-1), call.source.value_or(-1)});
      const Group& group = GroupOf(new_, rank, call);
      if (call.splits && group.size != GroupOf(old_, old, call).size) {
        program_key_.insert(program_key_.end(), {old.rank, *PositionInGroup(group, rank.rank)});
      }
    }
  }

  int32_t AddProgram(const RankTrace& old, const RankTrace& rank) {
    Program program{.calls = old_.programs[old.program].calls};
    SplitsPool pool(program);
    for (int32_t index = 0; index < std::ssize(program.calls); ++index) {
      FitPeers(old, rank, program.calls[index]);
      FitSize(old, index, rank, program.calls[index], pool);
    }
    // Most ranks that shared a program still do. Compact() finds the rest.
    Maybe<int32_t>& latest = latest_program_[old.program];
    if (!latest || new_.programs[*latest] != program) {
      stored_calls_ += std::ssize(program.calls);
      if (stored_calls_ > kMaxCallsPerRank) ThrowTooManyCalls();
      latest = static_cast<int32_t>(new_.programs.size());
      new_.programs.push_back(std::move(program));
    }
    return *latest;
  }

  void FitPeers(const RankTrace& old, const RankTrace& rank, Call& call) const {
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
  }

  void FitSize(const RankTrace& old, int32_t index, const RankTrace& rank, Call& call,
               SplitsPool& pool) {
    const Group& old_group = GroupOf(old_, old, call);
    const Group& group = GroupOf(new_, rank, call);
    if (group.size == old_group.size) {
      if (call.splits) pool.Set(old_.programs[old.program].splits[*call.splits], call);
    } else if (call.splits) {
      const ElementMatrix& matrix = MatrixOf(schedule_.operation_of[old.rank][index],
                                             old.groups[call.group_slot], *group.size);
      pool.Set(SplitsOfMember(matrix, *PositionInGroup(group, rank.rank), call.dtype), call);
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

  const ElementMatrix& MatrixOf(OperationId operation, GroupId old_group, int32_t size) {
    const ElementMatrix*& known = matrix_of_operation_[{operation, old_group}];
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
  std::vector<bool> spans_;                           // By old group.
  std::vector<std::vector<Maybe<GroupId>>> groups_;   // By old group, then by copy.
  std::vector<std::vector<Call>> samples_;            // By old program.
  std::map<int32_t, Maybe<int32_t>> latest_program_;  // By old program.
  std::vector<bool> is_reshaped_;                     // By new group.
  std::vector<int32_t> program_key_;
  std::map<std::vector<int32_t>, int32_t> programs_;  // By key.
  // With the old group, since one of a folded schedule's operations stands for those of many.
  std::map<std::pair<OperationId, GroupId>, const ElementMatrix*> matrix_of_operation_;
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
