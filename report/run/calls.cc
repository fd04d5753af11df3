#include "report/run/calls.h"

#include "report/summarise/view.h"
#include "trace/base/text.h"
#include "trace/match/unfold.h"

namespace commreplay {
namespace {

constexpr size_t kRowsPerPiece = 4096;

template <typename Number>
Value ValueOf(Maybe<Number> number, double divisor = 1) {
  return KnownIf(number.has_value(), static_cast<double>(number.value_or(0)) / divisor);
}

Value TextOf(std::string text) { return text.empty() ? Value() : Value(std::move(text)); }

Row RowOf(const MatchedTrace& matched, CallRef ref, int64_t operation, Maybe<int32_t> pass,
          CallTime time) {
  const RankTrace& rank = matched.trace.ranks[ref.rank_index];
  const Call& call = CallAt(matched.trace, ref);
  const Group& group = GroupOf(matched.trace, rank, call);
  return {ValueOf(pass),
          static_cast<double>(rank.rank),
          static_cast<double>(ref.call),
          static_cast<double>(operation),
          std::string(Name(call.op)),
          call.dtype == Dtype::kUnknown ? Value() : std::string(Name(call.dtype)),
          ValueOf(call.in_bytes),
          ValueOf(call.out_bytes),
          TextOf(group.name),
          ValueOf(group.size),
          ValueOf(PeerRank(group, call)),
          ValueOf(call.sequence),
          ValueOf(call.stream),
          ValueOf(call.step),
          ValueOf(time.start_ns, 1e3),
          ValueOf(time.duration_ns, 1e3),
          TextOf(Join(matched.trace.blocks.Path(call.block), " > "))};
}

}  // namespace

Table CallsTable() {
  using enum Unit;
  return {.name = "calls",
          .title = "Calls",
          .columns = {{"pass", "pass", kId},
                      {"rank", "rank", kId},
                      {"call", "call", kId},
                      {"operation", "operation", kId},
                      {"op", "op"},
                      {"dtype", "type"},
                      {"in_bytes", "in", kBytes},
                      {"out_bytes", "out", kBytes},
                      {"group", "group"},
                      {"group_size", "ranks", kId},
                      {"peer", "peer", kId},
                      {"sequence", "sequence", kId},
                      {"stream", "stream", kId},
                      {"step", "step", kId},
                      {"start_us", "start", kMicroseconds},
                      {"latency_us", "latency", kMicroseconds},
                      {"blocks", "blocks"}},
          .on_request = true};
}

void ForPiecesOfCallsTable(const MatchedTrace& matched, const Timings& timings,
                           Maybe<int32_t> only_rank,
                           const std::function<void(const Table&)>& take) {
  const RankRange ranks = RanksShown(matched.trace, only_rank);
  const OperationNumbers operations(matched);
  Table piece = CallsTable();
  Maybe<int32_t> number;
  for (const Pass& pass : PassesOrUntimed(timings)) {
    if (!timings.passes.empty()) number = number.value_or(-1) + 1;
    for (int32_t index = ranks.begin; index < ranks.end; ++index) {
      for (CallRef ref{index, 0}; ref.call < std::ssize(matched.operation_of[index]); ++ref.call) {
        piece.rows.push_back(RowOf(matched, ref, operations.Of(ref), number, TimeOf(pass, ref)));
        if (piece.rows.size() < kRowsPerPiece) continue;
        take(piece);
        piece.rows.clear();
      }
    }
  }
  take(piece);
}

}  // namespace commreplay
