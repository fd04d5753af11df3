#include "trace/transform/cast.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/splits.h"

namespace commreplay {
namespace {

struct Counts {
  int64_t cast = 0;
  int64_t unknown = 0;  // Without a type or a size.
};

Counts CastProgram(Op op, Dtype dtype, Program& program) {
  Counts counts;
  const std::vector<Splits> old_splits = std::exchange(program.splits, {});
  SplitsPool pool(program);
  for (Call& call : program.calls) {
    const bool is_named = call.op == op || (IsPointToPoint(call.op) && IsPointToPoint(op));
    const bool is_known = call.dtype != Dtype::kUnknown && Bytes(call);
    const bool changes = is_named && is_known && IsFloatingPoint(call.dtype) && call.dtype != dtype;
    counts.cast += changes ? 1 : 0;
    counts.unknown += is_named && !is_known ? 1 : 0;
    const auto resized = [&](int64_t bytes) {
      return changes ? MessageBytes(bytes / ElementBytes(call.dtype), dtype) : bytes;
    };
    if (call.in_bytes) call.in_bytes = resized(*call.in_bytes);
    if (call.out_bytes) call.out_bytes = resized(*call.out_bytes);
    if (call.splits) {
      Splits splits = old_splits[*call.splits];
      for (int64_t& bytes : splits.send_bytes) bytes = resized(bytes);
      for (int64_t& bytes : splits.recv_bytes) bytes = resized(bytes);
      pool.Set(splits, call);
    }
    if (!changes) continue;
    call.dtype = dtype;
    call.choice = {};
  }
  return counts;
}

}  // namespace

void CastCalls(Op op, Dtype dtype, Trace& trace) {
  if (!IsFloatingPoint(dtype)) {
    throw Error("--cast takes a floating-point type such as bfloat16, not {}", Name(dtype));
  }
  std::vector<Counts> by_program;
  for (Program& program : trace.programs) by_program.push_back(CastProgram(op, dtype, program));
  Counts total;
  for (const RankTrace& rank : trace.ranks) {
    total.cast += by_program[rank.program].cast;
    total.unknown += by_program[rank.program].unknown;
  }
  if (total.cast == 0 && total.unknown > 0 && op != Op::kBarrier) {
    throw Error(
        "--cast needs the types and sizes of the {} calls, which the trace lacks; record the job "
        "with PyTorch's profiler and record_shapes=True, or with NCCL's log",
        Name(op));
  }
  trace.notes.Add(NoteId::kCast,
                  fmt::format("Floating-point {} calls now send {}. The casts are taken to cost "
                              "nothing.{}",
                              Name(op), Name(dtype),
                              total.unknown > 0 ? " Calls without a type or a size stay." : ""),
                  total.cast);
  if (total.cast == 0) {
    trace.notes.Add(NoteId::kNothingToChange,
                    fmt::format("--cast finds no {} call of a floating-point type other than {}.",
                                Name(op), Name(dtype)));
  }
}

}  // namespace commreplay
