#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

struct Value {
  std::string type;
  std::string json;
};
using Values = std::vector<Value>;

Value Int(int64_t number) { return {"Int", std::to_string(number)}; }
Value Text(std::string_view text) { return {"String", fmt::format(R"("{}")", text)}; }
Value Json(std::string_view json) { return {"Tuple", std::string(json)}; }

Value Tensor(int elements, std::string_view type = "float", int width = 4) {
  return {fmt::format("Tensor({})", type),
          fmt::format(R"([7, 8, 0, {}, {}, "cuda:0"])", elements, width)};
}

std::string Listed(const Values& values, std::string Value::*part, std::string_view quote = {}) {
  std::vector<std::string> parts;
  for (const Value& value : values) parts.push_back(fmt::format("{0}{1}{0}", quote, value.*part));
  return "[" + Join(parts, ",") + "]";
}

Value List(const Values& items) {
  return {"GenericList" + Listed(items, &Value::type), Listed(items, &Value::json)};
}

Values operator+(Values first, const Values& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

constexpr int kRoot = 1;

// Writes an execution trace of process 500. A node's id is also its record id.
class TraceWriter {
 public:
  explicit TraceWriter(bool is_flat = false) : is_flat_(is_flat) {}

  int Node(std::string_view name, int parent, const Values& inputs = {}, const Values& outputs = {},
           int thread = 1) {
    const int id = next_id_++;
    const int scope = name.starts_with("c10d") || name.starts_with("record_") ? 0 : 7;
    const auto side = [&](std::string_view key, const Values& values) {
      const std::string json = Listed(values, &Value::json);
      const std::string types = Listed(values, &Value::type, "\"");
      return is_flat_ ? fmt::format(R"("{0}s": {1}, "{0}_types": {2})", key, json, types)
                      : fmt::format(R"("{}s": {{"values": {}, "types": {}}})", key, json, types);
    };
    const std::string fields =
        is_flat_
            ? fmt::format(R"("parent": {}, "rf_id": {}, "scope": {}, "tid": {})", parent, id, scope,
                          thread)
            : fmt::format(R"("ctrl_deps": {}, "attrs": [{{"name": "rf_id", "value": {}}}, )"
                          R"({{"name": "scope", "value": {}}}, {{"name": "tid", "value": {}}}])",
                          parent, id, scope, thread);
    Raw(fmt::format(R"({{"id": {}, "name": "{}", {}, {}, {}}})", id, name, fields,
                    side("input", inputs), side("output", outputs)));
    return id;
  }

  void Raw(std::string node) { nodes_.push_back(std::move(node)); }

  void Declare(std::string_view table) {
    std::string quoted;
    for (const char c : table) quoted += c == '"' ? std::string("\\\"") : std::string(1, c);
    Node("## process_group:init ##", kRoot, {Text(quoted)});
  }

  // The three nodes of an all_reduce on the group at address 9001; returns the innermost.
  int AllReduce(int parent, int elements, int sequence, const Values& tail = {Int(2)},
                int thread = 1) {
    const Values tensors = {List({Tensor(elements)})};
    const Values facts = {Int(sequence), Int(9001), Int(0), Text("allreduce"), List({}), List({})};
    parent = Node("c10d::allreduce_", parent, tensors, {}, thread);
    parent = Node("record_param_comms", parent, tensors + facts + tail, tensors, thread);
    return Node("nccl:all_reduce", parent, {Tensor(elements)}, {}, thread);
  }

  // A node is written when it ends, so the file is not in the order of ids.
  [[nodiscard]] std::string Contents() const {
    const std::vector<std::string> reversed(nodes_.rbegin(), nodes_.rend());
    return fmt::format(R"({{"schema": "1.0.1", "pid": 500, "nodes": [{}]}})",
                       Join(reversed, ",\n"));
  }
  [[nodiscard]] Trace Read() const { return ReadFiles({{"host.pt.trace.json", Contents()}}); }

 private:
  bool is_flat_;
  int next_id_ = kRoot + 1;
  std::vector<std::string> nodes_;
};

// The arguments of record_param_comms from its sequence number on, as PyTorch 2.5 has them.
Values Modern(std::string_view sequence, int rank, std::string_view op) {
  return {Json(sequence), Json(R"(["0", "default_pg"])"),
          Int(rank),      Text(op),
          List({}),       List({}),
          Int(0),         Int(1),
          Int(2)};
}

TEST(ExecutionTrace, EveryLayoutGivesTheSameCalls) {
  for (const bool is_flat : {true, false}) {
    for (const Values& tail : {Values(), Values{Int(2)}, Values{Int(0), Int(1), Int(2)}}) {
      TraceWriter writer(is_flat);
      writer.AllReduce(kRoot, 10, 41, tail);
      writer.AllReduce(kRoot, 20, 42, tail);
      const Trace trace = ReadFiles({{"et_0.json", writer.Contents()}});
      EXPECT_EQ(trace.format, "pytorch-et");
      EXPECT_EQ(trace.clock, Clock::kNone);
      EXPECT_EQ(Each(trace, &Call::in_bytes), (Numbers{40, 80}));
      EXPECT_EQ(Each(trace, &Call::sequence), (Numbers{41, 42}));
      EXPECT_EQ(GroupOfCall(trace, 0).size, tail.empty() ? Maybe<int32_t>() : 2);
    }
  }
}

TEST(ExecutionTrace, StoragesShowWhetherAGatherIsInPlace) {
  const auto tensor = [](int storage, int offset, int elements) {
    return Value{"Tensor(float)",
                 fmt::format(R"([7, {}, {}, {}, 4, "cuda:0"])", storage, offset, elements)};
  };
  TraceWriter writer;
  for (const Value& input : {tensor(8, 110, 10), tensor(8, 120, 10), tensor(9, 110, 10)}) {
    writer.Node("c10d::_allgather_base_", kRoot, {tensor(8, 100, 20), input});
  }
  std::vector<Buffers> found;
  const Trace trace = writer.Read();
  for (const Call& call : trace.programs[0].calls) found.push_back(call.buffers);
  EXPECT_EQ(found, (std::vector{Buffers::kInPlace, Buffers::kOutOfPlace, Buffers::kOutOfPlace}));
}

TEST(ExecutionTrace, AWaitNamesItsCallWhichMayLieBeforeTheWindow) {
  TraceWriter writer(true);
  const auto wait = [&](int sequence) {
    writer.Node("record_param_comms", kRoot,
                {Int(sequence), Int(0), Int(0), Text("wait"), List({}), List({}), Int(1)});
  };
  writer.AllReduce(kRoot, 1, 41);
  wait(39);
  writer.AllReduce(kRoot, 1, 42);
  wait(42);
  writer.AllReduce(kRoot, 1, 43);
  wait(41);
  writer.AllReduce(kRoot, 1, 44);
  const Trace trace = writer.Read();
  EXPECT_EQ(Each(trace, &Call::wait_after), (Numbers{2, 0, 1, 0}));
  EXPECT_EQ(trace.groups.size(), 1);
}

TEST(ExecutionTrace, AddressesDifferBetweenRanksButTheGroupIsOne) {
  std::vector<NamedContents> files;
  for (const int rank : {0, 1}) {
    TraceWriter writer(true);
    const Value in = List({Int(1), Int(rank == 0 ? 3 : 5)});
    const Value out = List({Int(rank == 0 ? 1 : 3), Int(rank == 0 ? 1 : 5)});
    writer.Node("record_param_comms", kRoot,
                {Tensor(rank == 0 ? 4 : 6), Int(7), Int(9000 + rank), Int(rank),
                 Text("all_to_allv"), in, out},
                {Tensor(rank == 0 ? 2 : 8)});
    files.push_back({fmt::format("et_{}.json", rank), writer.Contents()});
  }
  const Trace trace = ReadFiles(files);
  EXPECT_EQ(trace.programs[0].splits, (std::vector<Splits>{{{4, 12}, {4, 4}}}));
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 1);
}

TEST(ExecutionTrace, DeclarationsGiveTheWorldTheMembersAndTheRank) {
  TraceWriter writer;
  writer.Declare(R"([{"pg_name": "0", "backend_id": 8, "ranks": [], "group_size": 8}, )"
                 R"({"pg_name": "3", "backend_id": 9001, "ranks": [5, 7], "group_size": 2}, )"
                 R"({"pg_name": "4", "ran)");
  writer.AllReduce(kRoot, 1, 1);
  const Trace trace = ReadFiles({{"schema-1.0.2.json", writer.Contents()}});
  EXPECT_EQ(trace.world_size, 8);
  EXPECT_EQ(trace.ranks[0].rank, 5);
  EXPECT_EQ(GroupOfCall(trace, 0), (Group{"3", 2, {5, 7}}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kGroupTableCut), 1);
}

TEST(ExecutionTrace, TensorsComeInListsOfListsAndOfMixedTypes) {
  TraceWriter writer;
  writer.Node("record_param_comms", kRoot, Values{List({Tensor(3)})} + Modern("1", 0, "all_gather"),
              {List({List({Tensor(3), Tensor(3)})})});
  writer.Node("record_param_comms", kRoot, Values{List({})} + Modern("2", 1, "scatter"),
              {List({Tensor(5, "long int", 8)})});
  const Values mixed = {List({Tensor(3), Tensor(5, "c10::Half", 2)})};
  writer.Node("record_param_comms", kRoot, mixed + Modern("3", 0, "allreduce_coalesced"), mixed);
  const Trace trace = writer.Read();
  EXPECT_EQ(Each(trace, &Call::in_bytes), (Numbers{12, 80, 22}));
  EXPECT_EQ(Each(trace, &Call::out_bytes), (Numbers{24, 40, 22}));
  EXPECT_EQ(Each(trace, &Call::peer), (Numbers{-1, 1, -1}));
}

TEST(ExecutionTrace, ABatchEndsAtItsAnnotationAndHasOneWait) {
  TraceWriter writer;
  const auto transfer = [&](std::string_view op, std::string_view sequence) {
    const Values tensors = {List({Tensor(4)})};
    const int call = writer.Node(op == "send" ? "c10d::send" : "c10d::recv_", kRoot, tensors);
    return writer.Node("record_param_comms", call, tensors + Modern(sequence, 1, op), tensors);
  };
  writer.Node("nccl:send 0->1", transfer("send", "[5, true]"));
  transfer("send", "[6, true]");
  transfer("recv", "[6, true]");
  writer.Node("nccl:coalesced", kRoot);
  writer.Node("record_param_comms", kRoot,
              Values{List({Tensor(4)})} + Modern("[6, false]", 0, "allreduce"));
  writer.Node("record_param_comms", kRoot, Modern("[6, true]", 0, "wait"));
  transfer("recv", "[7, true]");
  const Trace trace = writer.Read();
  EXPECT_EQ(Ops(trace), "send send recv all_reduce recv");
  EXPECT_EQ(Each(trace, &Call::coalesced), (Numbers{-1, 0, 0, -1, -1}));
  EXPECT_EQ(Each(trace, &Call::wait_after), (Numbers{4, 2, 1, 1, 0}));
  EXPECT_EQ(Each(trace, &Call::sequence), (Numbers{-1, -1, -1, 6, -1}));
}

TEST(ExecutionTrace, WithGlooTheOperatorsAreTheCalls) {
  TraceWriter writer;
  const Value group = Text("<Object>");
  writer.Declare(R"([{"pg_name": "0", "ranks": [], "group_size": 2}])");
  writer.Node("c10d::reduce_scatter_", kRoot,
              {List({Tensor(6)}), List({List({Tensor(6), Tensor(6)})})});
  writer.Node("gloo:all_reduce", kRoot, {Tensor(6)});
  writer.Node("gloo:all_reduce", kRoot, {Tensor(6)});
  writer.Node("c10d::alltoall_base_", kRoot,
              {Tensor(6), Tensor(4), group, List({Int(1), Int(5)}), List({Int(1), Int(3)})});
  writer.Node("c10d::reduce_", kRoot, {List({Tensor(2)}), group, group, Int(1), Int(0)});
  // While a send is under way, the next call is recorded as its child.
  const int send = writer.Node("c10d::send", kRoot, {List({Tensor(7)}), group, Int(1), Int(0)});
  writer.Node("gloo:send", send, {Tensor(7)});
  writer.Node("c10d::recv_any_source_", send, {List({Tensor(8)}), group, Int(0)});
  writer.Node("c10d::barrier", kRoot, {Tensor(1)});
  const Trace trace = writer.Read();
  EXPECT_EQ(Ops(trace), "reduce_scatter all_to_all reduce send recv barrier");
  EXPECT_EQ(Each(trace, &Call::out_bytes), (Numbers{24, 24, 8, -1, 32, -1}));
  EXPECT_EQ(Each(trace, &Call::peer), (Numbers{-1, -1, 1, 1, -1, -1}));
  EXPECT_EQ(trace.programs[0].splits, (std::vector<Splits>{{{4, 12}, {4, 20}}}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kTransfersCoalesced), 1);
}

TEST(ExecutionTrace, TheBackwardThreadsCallsAreInTheMainThreadsBlocks) {
  TraceWriter writer;
  const int step = writer.Node("ProfilerStep#4", kRoot);
  writer.Node("backward", step);
  writer.AllReduce(kRoot, 1, 1, {Int(2)}, 2);
  writer.AllReduce(step, 1, 2);
  writer.AllReduce(kRoot, 1, 3);
  const Trace trace = writer.Read();
  EXPECT_EQ(BlocksOf(trace, 0), "ProfilerStep#4 backward");
  EXPECT_EQ(BlocksOf(trace, 1), "ProfilerStep#4");
  EXPECT_EQ(Each(trace, &Call::step), (Numbers{4, 4, -1}));
}

TEST(ExecutionTrace, ALinkedTraceHasNewIdsAndItsKernelsTimes) {
  TraceWriter writer;
  writer.Raw(R"({"id": 20, "rf_id": 6, "parent": 22, "tid": 1, "name": "nccl:all_reduce", )"
             R"x("inputs": [[1, 2, 0, 9, 4, "cuda:0"]], "input_types": ["Tensor(float)"]})x");
  writer.Raw(R"({"id": 21, "parent": 20, "tid": 84, "cat": "kernel", "ts": 1000, "dur": 246, )"
             R"("name": "ncclKernel_SendRecv", "args": {"stream": 84}})");
  writer.Raw(R"({"id": 22, "rf_id": 5, "parent": 23, "tid": 1, "name": "record_param_comms", )"
             R"("dur": 80})");
  writer.Raw(R"({"id": 23, "rf_id": 4, "parent": 1, "tid": 1, "name": "c10d::allreduce_"})");
  const Trace trace = writer.Read();
  EXPECT_EQ(Each(trace, &Call::in_bytes), Numbers{36});
  EXPECT_EQ(Each(trace, &Call::stream), Numbers{84});
  EXPECT_EQ(DurationsUs(trace), Numbers{246});
}

std::string TwoAllReduces() {
  TraceWriter writer;
  writer.AllReduce(kRoot, 100, 1);  // Record id 2.
  writer.AllReduce(kRoot, 100, 2);  // Record id 5.
  return writer.Contents();
}

Trace ReadWithProfile(const ProfileWriter& profile) {
  return ReadFiles({{"host.json", TwoAllReduces()}, {"profile.json", profile.Text()}});
}

TEST(ExecutionTrace, TakesTimesFromALongerProfileByRecordId) {
  ProfileWriter profile;
  profile.Call("allreduce", 1000, R"("Record function id": 2)", 11)
      .Call("allreduce", 2000, R"("Record function id": 5)", 12)
      .Call("allreduce", 3000, R"("Record function id": 8)", 13);
  const Trace trace = ReadWithProfile(profile);
  EXPECT_EQ(trace.format, "pytorch-et");
  EXPECT_EQ(trace.clock, Clock::kDevice);
  EXPECT_EQ(DurationsUs(trace), (Numbers{11, 12}));
  EXPECT_EQ(Each(trace, &Call::stream), (Numbers{20, 20}));
}

TEST(ExecutionTrace, TakesTheWorkAndOtherLibrariesCallsFromItsProfile) {
  ProfileWriter profile;
  profile.Call("allreduce", 1000, R"("Record function id": 2)", 11)
      .Kernel(1500, 1505, 7, 7, "vllm::cross_device_reduce_1stage")
      .Kernel(1600, 1605, 9, 7, "gemm")
      .Call("allreduce", 2000, R"("Record function id": 5)", 12)
      .Call("allreduce", 3000, R"("Record function id": 8)", 13);
  const Trace trace = ReadWithProfile(profile);
  EXPECT_EQ(DurationsUs(trace), (Numbers{11, 7, 12}));
  ASSERT_EQ(trace.work.size(), 1);
  // The call that only the profile saw.
  EXPECT_EQ(trace.work[0].activities.back().kind, WorkKind::kFixedCommunication);
  EXPECT_EQ(trace.work[0].activities.back().duration_ns, 13000);
}

TEST(ExecutionTrace, TakesTimesByOrderOnlyWhereTheCallsFitInOnePlace) {
  ProfileWriter profile;
  profile.Call("broadcast", 1000).Call("allreduce", 2000, "", 12).Call("allreduce", 3000, "", 13);
  EXPECT_EQ(DurationsUs(ReadWithProfile(profile)), (Numbers{12, 13}));
  const Trace ambiguous = ReadWithProfile(profile.Call("allreduce", 4000));
  EXPECT_EQ(ambiguous.clock, Clock::kNone);
  EXPECT_EQ(CountOfNotes(ambiguous.notes, NoteId::kExecutionTraceUntimed), 1);
}

TEST(ExecutionTrace, TakesNoTimesFromAnotherProcess) {
  const Trace trace = ReadWithProfile(ProfileWriter(1).Call("allreduce", 0).Call("allreduce", 500));
  EXPECT_EQ(trace.clock, Clock::kNone);
}

TEST(ExecutionTrace, GivesWayToProfilesOfMoreRanks) {
  const Trace trace = ReadFiles({{"host.json", TwoAllReduces()},
                                 {"a.json", ProfileWriter(0).Call("allreduce", 0).Text()},
                                 {"b.json", ProfileWriter(1).Call("allreduce", 0).Text()}});
  EXPECT_EQ(trace.format, "kineto");
  EXPECT_EQ(trace.ranks.size(), 2);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kExecutionTracesLeftOut), 1);
}

TEST(ExecutionTrace, OneThatWasNeverClosedNeedsSalvage) {
  const std::string whole = TwoAllReduces();
  const std::string open = whole.substr(0, whole.size() - 2) + ",";
  EXPECT_TRUE(Mentions(ErrorOf([&] { ReadFiles({{"et.json", open}}); }), {"et.json", "--salvage"}));
  EXPECT_EQ(Ops(ReadFiles({{"et.json", open}}, {.salvage = true})), "all_reduce all_reduce");
}

TEST(ExecutionTrace, AnImpossibleTensorIsRefusedWithItsPlace) {
  TraceWriter writer;
  writer.AllReduce(kRoot, -5, 1);
  EXPECT_TRUE(
      Mentions(ErrorOf([&] { (void)writer.Read(); }), {"host.pt.trace.json", "line 1", "-5"}));
}

}  // namespace
}  // namespace commreplay
