#include "trace/fill/complete.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/hasher.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/fill/arguments.h"
#include "trace/fill/exchange.h"
#include "trace/fill/matrix.h"
#include "trace/match/agree.h"
#include "trace/splits.h"

namespace commreplay {
namespace {

struct Permutation {
  std::vector<Maybe<int32_t>> destinations;
  std::vector<Maybe<int32_t>> sources;
};

// All that BuildTraffic reads of each member. Operations that are equal in it share a matrix.
using MatrixKey =
    std::vector<std::tuple<ExchangeMember::Origin, const Splits*, int64_t, int64_t, bool, int>>;

struct Resolved {
  std::vector<CommonArguments> arguments;  // By operation.
  std::vector<TrafficMatrix> matrices;
  std::vector<Permutation> permutations;
};

class ArgumentResolver {
 public:
  ArgumentResolver(MatchedTrace& matched, std::span<const int32_t> originals)
      : matched_(matched), trace_(matched.trace), originals_(originals) {}

  Resolved ResolveAll() {
    resolved_.arguments.reserve(matched_.operations.size());
    for (const Operation& operation : matched_.operations) {
      resolved_.arguments.push_back(Resolve(operation));
    }
    return std::move(resolved_);
  }

 private:
  CommonArguments Resolve(const Operation& operation) {
    const std::span<const CallRef> members = MembersOf(matched_, operation);
    const Op op = CallAt(trace_, members.front()).op;
    weight_ = WeightOf(matched_, operation);
    CommonArguments arguments = RecordedArguments(members, *trace_.groups[operation.group].size);
    if (op == Op::kAllToAll) {
      ResolveSplits(operation, arguments);
      return arguments;
    }
    arguments.unsized = !arguments.share_bytes;
    AssumeArguments(op, arguments, trace_.notes, weight_);
    if (op == Op::kPermute) arguments.table = ResolvePairs(operation);
    return arguments;
  }

  // Matching compared each member with one other, so two may differ in what that one lacks.
  [[nodiscard]] CommonArguments RecordedArguments(std::span<const CallRef> members,
                                                  int32_t group_size) {
    CommonArguments arguments;
    std::vector<CallRef> sources;  // The members that first recorded an argument.
    const Call* previous = nullptr;
    bool is_cut = false;
    for (const CallRef member : members) {
      const Call& call = CallAt(trace_, member);
      if (std::exchange(previous, &call) == &call) continue;
      is_cut |= MustBeCut(member, group_size);
      for (const CallRef source : sources) {
        if (Agree(call, CallAt(trace_, source), group_size)) continue;
        throw Finding("mismatch: {}", DescribeDisagreement(trace_, member, source));
      }
      const CommonArguments before = arguments;
      TakeRecordedArguments(call, group_size, arguments);
      if (members.size() > 2 && (before.root != arguments.root || before.dtype != arguments.dtype ||
                                 before.reduction != arguments.reduction)) {
        sources.push_back(member);
      }
    }
    trace_.notes.Add(NoteId::kReduceScatterCut,
                     "A reduce_scatter's input that does not divide evenly is cut to whole shares.",
                     is_cut ? weight_ : 0);
    return arguments;
  }

  // A Finding if the call's two buffers do not fit together in any other way.
  [[nodiscard]] bool MustBeCut(CallRef member, int32_t group_size) const {
    const Call& call = CallAt(trace_, member);
    if (HasRoot(call.op) || IsPointToPoint(call.op) || call.op == Op::kAllToAll ||
        call.op == Op::kBarrier || call.in_bytes.value_or(0) == 0 ||
        call.out_bytes.value_or(0) == 0) {
      return false;
    }
    Call fitting = call;
    SetBuffers(fitting, *ShareBytes(call, group_size), group_size);
    if (fitting.in_bytes == call.in_bytes && fitting.out_bytes == call.out_bytes) return false;
    // Generators do not pad a buffer so that it divides among the members.
    if (call.op == Op::kReduceScatter && *call.in_bytes / group_size == *call.out_bytes) {
      return true;
    }
    throw Finding("mismatch: {} has {} bytes in and {} out, which cannot both hold on {}",
                  DescribeCall(trace_, member), *call.in_bytes, *call.out_bytes,
                  Describe(GroupOf(trace_, trace_.ranks[member.rank_index], call)));
  }

  [[nodiscard]] std::vector<ExchangeMember> ExchangeMembers(const Operation& operation) const {
    std::vector<ExchangeMember> members;
    for (const CallRef ref : MembersOf(matched_, operation)) {
      const RankTrace& rank = trace_.ranks[ref.rank_index];
      const Call& call = CallAt(trace_, ref);
      ExchangeMember member{.call = &call};
      if (call.splits) member.splits = &trace_.programs[rank.program].splits[*call.splits];
      if (!originals_.empty() && originals_[rank.rank] != rank.rank) {
        const RankTrace& original = trace_.ranks[originals_[rank.rank]];
        const Maybe<int32_t> place =
            PositionInGroup(GroupOf(trace_, original, call), original.rank);
        member.origin =
            *place == std::ssize(members) ? ExchangeMember::kSamePlace : ExchangeMember::kCopy;
      }
      members.push_back(member);
    }
    return members;
  }

  void ResolveSplits(const Operation& operation, CommonArguments& arguments) {
    const std::vector<ExchangeMember> members = ExchangeMembers(operation);
    const auto all = [&](auto holds) { return std::all_of(members.begin(), members.end(), holds); };
    const int element_bytes = ElementBytes(arguments.dtype);
    const Maybe<int64_t> share_bytes = std::exchange(arguments.share_bytes, {});
    if (all([&](const ExchangeMember& member) { return HasUsableSplits(member, element_bytes); }))
      return;
    if (all([](const ExchangeMember& member) { return !Bytes(*member.call) && !member.splits; })) {
      arguments.unsized = true;
      return;
    }
    const int64_t bytes = share_bytes.value_or(0) * *trace_.groups[operation.group].size;
    if (share_bytes.value_or(0) % element_bytes == 0 && all([&](const ExchangeMember& member) {
          return !member.splits && member.call->in_bytes.value_or(bytes) == bytes &&
                 member.call->out_bytes.value_or(bytes) == bytes;
        })) {
      arguments.share_bytes = share_bytes;
      if (!all([](const ExchangeMember& member) { return member.call->even; })) {
        trace_.notes.Add(NoteId::kEqualSplitsAssumed,
                         "Where an all_to_all's splits were not recorded and all ranks' totals are "
                         "equal, so are the splits.",
                         weight_);
      }
      return;
    }
    arguments.table = MatrixFor(operation, members, element_bytes);
    if (!all([](const ExchangeMember& member) {
          return member.origin == ExchangeMember::kRecorded && (member.splits || member.call->even);
        })) {
      trace_.notes.Add(NoteId::kSplitsFromTotals,
                       "Splits of an all_to_all that were not recorded are built from the ranks' "
                       "totals; ranks that were filled in absorb any difference.",
                       weight_);
    }
  }

  static bool HasUsableSplits(const ExchangeMember& member, int element_bytes) {
    const auto whole = [&](const std::vector<int64_t>& shares) {
      return std::all_of(shares.begin(), shares.end(),
                         [&](int64_t bytes) { return bytes % element_bytes == 0; });
    };
    return member.origin == ExchangeMember::kRecorded && member.splits != nullptr &&
           whole(member.splits->send_bytes) && whole(member.splits->recv_bytes);
  }

  int32_t MatrixFor(const Operation& operation, const std::vector<ExchangeMember>& members,
                    int element_bytes) {
    MatrixKey key;
    for (const ExchangeMember& member : members) {
      key.emplace_back(member.origin, member.splits, member.call->in_bytes.value_or(-1),
                       member.call->out_bytes.value_or(-1), member.call->even, element_bytes);
    }
    const auto [entry, is_new] = matrix_ids_.try_emplace(std::move(key), resolved_.matrices.size());
    if (!is_new) return entry->second;
    const std::string call = DescribeCall(trace_, MembersOf(matched_, operation).front());
    built_splits_ += std::ssize(members) * std::ssize(members);
    if (built_splits_ > kMaxBuiltSplits) {
      throw Error(
          "{}: more than {} splits would have to be built, the limit; use --rebalance equal, "
          "or take fewer calls with --steps",
          call, FormatCount(kMaxBuiltSplits));
    }
    resolved_.matrices.push_back(BuildTraffic(members, element_bytes));
    if (resolved_.matrices.back().empty()) {
      throw Finding("mismatch: {}: the members' totals and splits on {} contradict each other",
                    call, Describe(trace_.groups[operation.group]));
    }
    return entry->second;
  }

  int32_t ResolvePairs(const Operation& operation) {
    Permutation pairs{.destinations = BuildDestinations(ExchangeMembers(operation))};
    const auto size = static_cast<int32_t>(pairs.destinations.size());
    const bool unrecorded =
        std::count(pairs.destinations.begin(), pairs.destinations.end(), Maybe<int32_t>()) == size;
    trace_.notes.Add(NoteId::kPermuteRingAssumed,
                     "A permute whose pairs were not recorded passes data round a ring.",
                     unrecorded ? weight_ : 0);
    pairs.sources.resize(size);
    for (int32_t from = 0; from < size; ++from) {
      if (unrecorded) pairs.destinations[from] = (from + 1) % size;
      if (pairs.destinations[from]) pairs.sources[*pairs.destinations[from]] = from;
    }
    resolved_.permutations.push_back(std::move(pairs));
    return static_cast<int32_t>(resolved_.permutations.size()) - 1;
  }

  const MatchedTrace& matched_;
  Trace& trace_;
  std::span<const int32_t> originals_;
  Resolved resolved_;
  int32_t weight_ = 1;  // Of the operation at hand.
  std::map<MatrixKey, int32_t> matrix_ids_;
  int64_t built_splits_ = 0;
};

Splits SplitsAt(const TrafficMatrix& matrix, int32_t position) {
  Splits splits{.send_bytes = matrix[position]};
  for (const std::vector<int64_t>& row : matrix) splits.recv_bytes.push_back(row[position]);
  return splits;
}

// Writes the rank's program with the resolved arguments into `program`, and returns a hash of it.
uint64_t Rewrite(const MatchedTrace& matched, const RankTrace& rank, const Resolved& resolved,
                 Program& program) {
  const Trace& trace = matched.trace;
  const Program& recorded = trace.programs[rank.program];
  program.calls = recorded.calls;
  program.splits.clear();
  SplitsPool pool(program);
  Hasher hasher;
  hasher.Add(rank.program);
  const OperationId* operation = matched.operation_of[rank.rank].data();
  for (Call& call : program.calls) {
    const CommonArguments& arguments = resolved.arguments[*operation++];
    const Group& group = GroupOf(trace, rank, call);
    ApplyArguments(arguments, *group.size, call);
    if (call.op == Op::kAllToAll && arguments.table) {
      const int32_t position = *PositionInGroup(group, rank.rank);
      pool.Set(SplitsAt(resolved.matrices[*arguments.table], position), call);
      hasher.Add(*arguments.table, position);
    } else if (!arguments.share_bytes && !arguments.unsized) {
      pool.Set(recorded.splits[*call.splits], call);
    } else if (call.op == Op::kPermute) {
      const int32_t position = *PositionInGroup(group, rank.rank);
      call.peer = resolved.permutations[*arguments.table].destinations[position];
      call.source = resolved.permutations[*arguments.table].sources[position];
      hasher.Add(call.peer.value_or(-1));
    }
  }
  return hasher.value();
}

}  // namespace

void CompleteCalls(MatchedTrace& matched, std::span<const int32_t> originals) {
  const Resolved resolved = ArgumentResolver(matched, originals).ResolveAll();
  Trace& trace = matched.trace;
  std::vector<Program> programs;
  std::unordered_multimap<uint64_t, int32_t> by_hash;
  Program program;
  std::vector<int32_t> program_of_class;
  for (const RankClass& one : RankClasses(matched.folding(), trace.ranks.size())) {
    const uint64_t hash = Rewrite(matched, trace.ranks[one.rank_index], resolved, program);
    const auto [first, end] = by_hash.equal_range(hash);
    const auto same = std::find_if(
        first, end, [&](const auto& entry) { return programs[entry.second] == program; });
    if (same != end) {
      program_of_class.push_back(same->second);
    } else {
      program_of_class.push_back(by_hash.emplace(hash, programs.size())->second);
      programs.push_back(program);
    }
  }
  for (RankTrace& rank : trace.ranks) {
    rank.program = program_of_class[ClassOfRank(matched.folding(), rank.rank)];
  }
  trace.programs = std::move(programs);
}

void CompleteAlone(std::span<const Group> groups, Program& program) {
  const std::vector<Splits> recorded = std::exchange(program.splits, {});
  SplitsPool pool(program);
  Notes noted_elsewhere;
  for (Call& call : program.calls) {
    if (call.splits) {
      pool.Set(recorded[*call.splits], call);
    } else if (const Maybe<int32_t> group_size = groups[call.group_slot].size) {
      CommonArguments arguments;
      TakeRecordedArguments(call, *group_size, arguments);
      AssumeArguments(call.op, arguments, noted_elsewhere);
      ApplyArguments(arguments, *group_size, call);
    }
  }
}

}  // namespace commreplay
