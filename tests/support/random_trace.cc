#include "tests/support/random_trace.h"

#include <algorithm>
#include <random>

#include "trace/compute/infer.h"
#include "trace/fill/matrix.h"

namespace commreplay {
namespace {

// The standard's distributions differ between libraries; its engines do not.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int32_t Below(int64_t count) { return static_cast<int32_t>(engine_() % count); }
  bool OneIn(int64_t count) { return Below(count) == 0; }
  int64_t Bits(int count) { return static_cast<int64_t>(engine_() >> (64 - count)); }

 private:
  std::mt19937_64 engine_;
};

// All ranks take their calls from one sequence of operations, which is why none can deadlock.
class RandomJob {
 public:
  RandomJob(uint64_t seed, const RandomTraceOptions& options) : dice_(seed), options_(options) {
    trace_.world_size = options.ranks.value_or(1 + dice_.Below(12));
    trace_.format = "generated";
    trace_.programs.resize(trace_.world_size);
    for (int32_t rank = 0; rank < trace_.world_size; ++rank) {
      trace_.ranks.push_back({.rank = rank, .program = rank});
    }
  }

  Trace Build() {
    // The job, and the rows and the columns of a grid.
    const int32_t ranks = trace_.world_size;
    int32_t width = 1 + dice_.Below(ranks);
    while (ranks % width != 0) --width;
    const std::vector<GroupId> partitions[] = {AddPartition("job", 1, ranks),
                                               AddPartition("row", 1, width),
                                               AddPartition("column", width, ranks / width)};
    const int32_t operations = 1 + dice_.Below(options_.most_operations);
    for (int32_t number = 0; number < operations; ++number) {
      const Call pattern = RandomPattern(number);
      for (const GroupId group : partitions[pattern.group_slot]) {
        AddOperation(pattern, trace_.groups[group].members);
      }
    }
    for (int swap = 0; options_.disorder && swap < 2; ++swap) {
      std::vector<Call>& calls = trace_.programs[dice_.Below(ranks)].calls;
      if (calls.size() < 2) continue;
      const int32_t first = dice_.Below(std::ssize(calls) - 1);
      std::swap(calls[first], calls[first + 1]);
    }
    StateWork(RandomCompute(), trace_);
    Compact(trace_);
    Validate(trace_);
    return std::move(trace_);
  }

 private:
  std::vector<GroupId> AddPartition(const std::string& name, int32_t stride, int32_t size) {
    std::vector<GroupId> ids;
    for (int32_t first = 0; first < trace_.world_size; ++first) {
      if (first / stride % size != 0) continue;
      ids.push_back(static_cast<GroupId>(trace_.groups.size()));
      trace_.groups.push_back(StridedGroup(name, first, stride, size));
      for (const int32_t member : trace_.groups.back().members) {
        trace_.ranks[member].groups.push_back(ids.back());
      }
    }
    return ids;
  }

  Call RandomPattern(int32_t number) {
    Call call{.op = static_cast<Op>(dice_.Below(kOpCount)), .group_slot = dice_.Below(3)};
    if (call.op != Op::kBarrier) call.dtype = static_cast<Dtype>(dice_.Below(kDtypeCount));
    if (Reduces(call.op)) {
      const bool is_ordered = call.dtype != Dtype::kComplex64 && call.dtype != Dtype::kComplex128;
      call.reduction = is_ordered ? static_cast<Reduction>(1 + dice_.Below(5)) : Reduction::kSum;
    }
    call.even = call.op == Op::kAllToAll && dice_.OneIn(2);
    if (dice_.OneIn(3)) call.wait_after = dice_.Below(4);
    if (dice_.OneIn(4)) call.stream = dice_.Below(3);
    if (call.op == Op::kRecv) call.coalesced = number;
    call.step = number / 8;
    while (dice_.OneIn(2)) {
      const char* names[] = {"forward", "layer \"1\"", "a\\b, c", "größe"};
      call.block = trace_.blocks.Enter(call.block, names[dice_.Below(std::ssize(names))]);
    }
    return call;
  }

  // By program. Ranks with equally many calls compute alike.
  std::vector<std::vector<StatedCompute>> RandomCompute() {
    const int64_t seed = dice_.Bits(32);
    std::vector<std::vector<StatedCompute>> by_program;
    for (const Program& program : trace_.programs) {
      Dice dice(seed);
      std::vector<StatedCompute>& stated = by_program.emplace_back();
      for (int32_t call = 0; call < std::ssize(program.calls); ++call) {
        if (dice.OneIn(3)) stated.push_back({call, dice.Below(20'000)});
        if (dice.OneIn(9)) stated.push_back({call + 1, dice.Below(7000), /*overlaps=*/true});
      }
    }
    return by_program;
  }

  int32_t RandomElements() { return dice_.Below(options_.most_elements + 1); }

  // A send stands for one between two members, and a receive for a ring of batched exchanges.
  void AddOperation(Call call, std::span<const int32_t> members) {
    const auto size = static_cast<int32_t>(members.size());
    const int64_t share_bytes = MessageBytes(RandomElements(), call.dtype);
    const auto add = [&](int32_t position, Op op, Maybe<int32_t> peer) -> Call& {
      Call& added = trace_.programs[members[position]].calls.emplace_back(call);
      added.op = op;
      added.peer = peer;
      SetBuffers(added, share_bytes, size);
      return added;
    };
    if (IsPointToPoint(call.op) && size == 1) call.op = Op::kBroadcast;
    const int32_t chosen = dice_.Below(size);
    const int32_t shift = size == 1 ? 0 : 1 + dice_.Below(size - 1);
    if (call.op == Op::kSend) {
      add(chosen, Op::kSend, (chosen + shift) % size);
      add((chosen + shift) % size, Op::kRecv, chosen);
      return;
    }
    ElementMatrix matrix(size, std::vector<int64_t>(size));
    for (std::vector<int64_t>& row : matrix)
      std::ranges::generate(row, [&] { return RandomElements(); });
    for (int32_t position = 0; position < size; ++position) {
      const int32_t next = (position + shift) % size;
      const int32_t previous = (position + size - shift) % size;
      if (call.op == Op::kRecv) {
        add(position, Op::kSend, next);
        add(position, Op::kRecv, previous);
      } else if (call.op == Op::kPermute) {
        add(position, call.op, next).source = previous;
      } else {
        Call& added = add(position, call.op, HasRoot(call.op) ? chosen : Maybe<int32_t>());
        if (call.op != Op::kAllToAll || call.even) continue;
        SetSplits(SplitsOfMember(matrix, position, call.dtype), added,
                  trace_.programs[members[position]]);
      }
    }
  }

  Dice dice_;
  RandomTraceOptions options_;
  Trace trace_;
};

void ForgetSomeValues(Program& program, Dice& dice) {
  for (Call& call : program.calls) {
    if (!call.splits && dice.OneIn(6)) call.in_bytes = {};
    if (!call.splits && dice.OneIn(6)) call.out_bytes = {};
    if (dice.OneIn(6)) call.peer = {};
    if (dice.OneIn(6)) call.step = {};
    if (dice.OneIn(2)) call.sequence = dice.Bits(63) - dice.Bits(62);
  }
}

void SayHowSomeCallsRan(Program& program, Dice& dice) {
  for (Call& call : program.calls) {
    if (dice.OneIn(2)) continue;
    call.choice = {static_cast<Algorithm>(dice.Below(static_cast<int>(Algorithm::kDirect) + 1)),
                   static_cast<Protocol>(dice.Below(4)), static_cast<uint8_t>(dice.Below(256))};
    call.buffers = static_cast<Buffers>(dice.Below(3));
  }
}

}  // namespace

Trace RandomTrace(uint64_t seed, const RandomTraceOptions& options) {
  return RandomJob(seed, options).Build();
}

Trace RandomRecording(uint64_t seed) {
  Trace trace = RandomTrace(seed, {.most_elements = 1 << 30});
  Dice dice(~seed);
  trace.clock = dice.OneIn(2) ? Clock::kHost : Clock::kDevice;
  trace.expert_basis = static_cast<ExpertBasis>(dice.Below(3));
  trace.notes.Add(static_cast<NoteId>(dice.Below(5)), "A \"note\".", dice.Below(3));
  if (trace.ranks.size() > 2) trace.ranks.erase(trace.ranks.begin() + dice.Below(trace.world_size));
  for (Program& program : trace.programs) ForgetSomeValues(program, dice);
  for (Group& group : trace.groups) {
    if (dice.OneIn(4))
      group = {.name = group.name, .size = dice.OneIn(2) ? group.size : Maybe<int32_t>()};
  }
  for (RankTrace& rank : trace.ranks) {
    if (dice.OneIn(4)) continue;
    rank.host = "node" + std::to_string(rank.rank / 4);
    rank.times.resize(CallsOf(trace, rank).size());
    for (CallTime& time : rank.times) {
      if (!dice.OneIn(6)) time.start_ns = dice.OneIn(2) ? dice.Bits(61) : -dice.Bits(20);
      if (!time.start_ns || !dice.OneIn(6)) time.duration_ns = dice.Bits(30);
    }
  }
  for (Program& program : trace.programs) SayHowSomeCallsRan(program, dice);
  if (dice.OneIn(2)) trace.nccl_version = "2.27.3";
  Compact(trace);
  Validate(trace);
  return trace;
}

}  // namespace commreplay
