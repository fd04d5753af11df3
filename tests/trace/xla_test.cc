#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/support/harness.h"
#include "tests/support/stated_work.h"
#include "tests/support/traces.h"
#include "tests/support/wire.h"
#include "trace/base/note_ids.h"
#include "trace/compute/steps.h"
#include "trace/fill/schedule.h"
#include "trace/formats/xla/hlo_scan.h"
#include "trace/formats/xla/instruction.h"

namespace commreplay::xla {
namespace {

TEST(XlaGroups, ReadsEveryForm) {
  const DeviceGroups columns = {{0, 4}, {1, 5}, {2, 6}, {3, 7}};
  for (const char* text :
       {"{{0,4},{1,5}, {2, 6},{3,7}}", "[4,2]<=[2,4]T(1,0)", "mesh['x'=2,'y'=4] {'x'}",
        "mesh['x'=8] {'x':(1)2}", "mesh['x'=4,'y'=2], device_ids=([2,4]T(1,0)) {'y'}",
        "mesh['x'=4,'y'=2], device_ids=(0,4,1,5,2,6,3,7) {'y'}"}) {
    EXPECT_EQ(ParseDeviceGroups(text), columns) << text;
  }
  EXPECT_EQ(ParseDeviceGroups("[2,2]<=[4]"), (DeviceGroups{{0, 1}, {2, 3}}));
  EXPECT_EQ(ParseDeviceGroups("[2,4]<=[2,2,2]T(1,2,0)"),
            (DeviceGroups{{0, 4, 1, 5}, {2, 6, 3, 7}}));
  EXPECT_EQ(ParseDeviceGroups("mesh['x'=2,'y'=2] {'y','x'}"), (DeviceGroups{{0, 2, 1, 3}}));
  EXPECT_EQ(ParseDeviceGroups("{}"), DeviceGroups());
}

TEST(XlaGroups, RefusesImpossibleOnes) {
  for (const char* text :
       {"{{0,1}", "{{0,-1}}", "[3,2]<=[8]", "[0,2]<=[0]", "[2,2]<=[2,2]T(0,0)",
        "[1000000,1000000]<=[1000000,1000000]", "mesh['x'=4] {'y'}", "mesh['x'=4] {'x','x'}",
        "mesh['x'=4] {'x':(2)4}", "mesh['x'=4]", "mesh['x'=4], device_ids=(0,1) {'x'}"}) {
    EXPECT_FALSE(ErrorOf([&] { ParseDeviceGroups(text); }).empty()) << text;
  }
}

TEST(XlaShapes, LayoutsAreNoPartOfTheSize) {
  EXPECT_EQ(DataOfShapes("f32[5,1024,1024,256]{3,2,1,0:T(8,128)}").bytes, int64_t{5} << 30);
  EXPECT_EQ(DataOfShapes("bf16[]{:T(128)S(6)}").bytes, 2);
  EXPECT_EQ(DataOfShapes("s4[<=7]").bytes, 4);
  const Data mixed = DataOfShapes("(pred[3]{0}, /*index=1*/f8e4m3fn[2,2]{1,0}, token[])");
  EXPECT_EQ(mixed.bytes, 7);
  EXPECT_EQ(mixed.dtype, Dtype::kUnknown);
  EXPECT_FALSE(DataOfShapes("f32[2] %a, ...(+9)").bytes);
  EXPECT_TRUE(
      Mentions(ErrorOf([] { DataOfShapes("f32[99999999,99999999,99999999]"); }), {"limit"}));
}

void ExpectCall(std::string_view text, Op op, int64_t in_bytes, int64_t out_bytes) {
  const std::optional<Instruction> instruction = ParseInstruction(text);
  ASSERT_TRUE(instruction) << text;
  EXPECT_EQ(instruction->call.op, op) << text;
  EXPECT_EQ(instruction->call.in_bytes, in_bytes) << text;
  EXPECT_EQ(instruction->call.out_bytes, out_bytes) << text;
}

TEST(XlaInstructions, TheOpcodeGivesTheOpAndAStartsTupleItsBuffers) {
  ExpectCall("%x = (f32[2], f32[3]) all-reduce-start(f32[2] %a, f32[3] %b)", Op::kAllReduce, 20,
             20);
  ExpectCall("%x = (f32[2], f32[8]) all-gather-start(f32[2] %a)", Op::kAllGather, 8, 32);
  ExpectCall("%x = ((f32[8]), f32[2]) reduce-scatter-start(%a)", Op::kReduceScatter, 32, 8);
  ExpectCall("%x = (f32[2], f32[2], u32[], u32[]) collective-permute-start(f32[2] %a)",
             Op::kPermute, 8, 8);
  ExpectCall("%all-to-all-start = ((s8[4]), s8[4]) async-start(%a), calls=%async_computation",
             Op::kAllToAll, 4, 4);
  ExpectCall("%fusion.3 = bf16[4] fusion(bf16[16] %a), kind=kCustom, calls=%all-reduce-scatter.3",
             Op::kReduceScatter, 32, 8);
}

TEST(XlaInstructions, WorkWithinADeviceIsNoCollective) {
  for (const char* text :
       {"%broadcast.2 = f32[4] broadcast(f32[] %all-reduce)", "%r = f32[] reduce(f32[4] %a)",
        "%all_gather.1 = f32[4] bitcast(f32[4] %a)", "%psum.3 = f32[4] fusion(%a), calls=%fused",
        "%s = (f32[4], u32[], token[]) send(%a, %t), is_host_transfer=true"}) {
    EXPECT_FALSE(ParseInstruction(text)) << text;
  }
  for (const char* name : {"gather.1", "scatter", "all-reduce-combiner", "jit__psum(12)"}) {
    EXPECT_FALSE(InstructionFromName(name)) << name;
  }
}

// A process of a trace.json, whose threads are numbered as they are first used.
class JsonProcess {
 public:
  JsonProcess(int pid, std::string_view name) : pid_(pid) { Name("process", 0, name); }

  JsonProcess& On(std::string_view thread) { return Name("thread", ++tid_, thread); }
  JsonProcess& Add(std::string_view name, double start_us, double duration_us,
                   std::string_view args = "") {
    events_ +=
        fmt::format(R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"name":"{}","args":{{{}}}}},)",
                    pid_, tid_, start_us, duration_us, name, args);
    return *this;
  }
  JsonProcess& Hlo(std::string_view text, double start_us, double duration_us,
                   std::string_view args = "") {
    return Add(text.substr(1, text.find(' ') - 1), start_us, duration_us,
               fmt::format(R"({}"long_name":"{}")", args, text));
  }
  [[nodiscard]] std::string text() const { return names_ + events_; }
  [[nodiscard]] std::string names_last() const { return events_ + names_; }

 private:
  JsonProcess& Name(std::string_view kind, int tid, std::string_view name) {
    names_ +=
        fmt::format(R"({{"ph":"M","pid":{},"tid":{},"name":"{}_name","args":{{"name":"{}"}}}},)",
                    pid_, tid, kind, name);
    return *this;
  }

  int pid_;
  int tid_ = 0;
  std::string names_;
  std::string events_;
};

JsonProcess Tpu(int device) {
  return JsonProcess(3 + 8 * device, fmt::format("/device:TPU:{}", device)).On("XLA Ops");
}
std::string Json(const std::string& events) { return R"({"traceEvents":[)" + events + "{}]}"; }
Trace ReadJson(const std::string& events) { return ReadFiles({{"h.trace.json", Json(events)}}); }

std::span<const Call> Calls(const Trace& trace, int index = 0) {
  return CallsOf(trace, trace.ranks[index]);
}

constexpr std::string_view kAllReduce =
    "%all-reduce = f32[8]{0:T(8,128)} all-reduce(f32[8]{0} %a), channel_id=1, "
    "replica_groups=[4,2]<=[2,4]T(1,0), use_global_device_ids=true, to_apply=%add.clone";

TEST(XlaJson, ReadsATpuOpOnceWithItsDeviceTimeStepAndProgram) {
  JsonProcess tpu = Tpu(1);
  tpu.Hlo(kAllReduce, 10, 7, R"("device_duration_ps":"6500400",)");
  tpu.On("XLA Modules").Add("jit__psum(123)", 9, 9).On("Steps").Add("4", 0, 50);
  const std::string host = JsonProcess(701, "/host:CPU").On("main").Add("all-reduce", 1, 1).text();
  for (const std::string& events : {tpu.text(), tpu.names_last()}) {
    const Trace trace = ReadJson(events + host);
    ASSERT_EQ(CountCalls(trace), 1);
    EXPECT_EQ(trace.world_size, 8);
    EXPECT_EQ(trace.groups[0].members, (std::vector{1, 5}));
    EXPECT_EQ(trace.clock, Clock::kDevice);
    EXPECT_EQ(trace.ranks[0].times[0], (CallTime{10'000, 6500}));
    const Call& call = Calls(trace)[0];
    EXPECT_EQ(call.reduction, Reduction::kSum);
    EXPECT_EQ(call.step, 4);
    EXPECT_EQ(trace.blocks.name(call.block), "jit__psum");
  }
}

TEST(XlaJson, AStartAndItsDoneAreOneCall) {
  const std::string start =
      "%all-gather-start.1 = (f32[2], f32[4]) all-gather-start(%a), replica_groups={{0,1}}";
  const std::string done = "%d = f32[4] all-gather-done((f32[2], f32[4]) %all-gather-start.1)";
  JsonProcess tpu = Tpu(0);
  tpu.Hlo(done, 1, 1).Hlo(start, 10, 1).Hlo(kAllReduce, 12, 3).Hlo(done, 20, 5).Hlo(start, 30, 1);
  const Trace trace = ReadJson(tpu.On("Async XLA Ops").Hlo(start, 10, 15).text());
  ASSERT_EQ(CountCalls(trace), 3);
  EXPECT_EQ(trace.ranks[0].times[0], (CallTime{10'000, 15'000}));
  EXPECT_EQ(Calls(trace)[0].wait_after, 1);
  EXPECT_EQ(Calls(trace)[1].wait_after, 0);
  EXPECT_FALSE(trace.ranks[0].times[2].duration_ns);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kCallsBeforeRecording), 1);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUntimedCalls), 1);
}

TEST(XlaJson, ComputeHidesAnAsynchronousCallAndWaitsForOthers) {
  JsonProcess tpu = Tpu(0);
  tpu.Add("while.1", 0, 900).Add("fusion.1", 0, 100).Hlo(kAllReduce, 100, 200);
  tpu.Hlo("%all-gather-start.1 = (f32[2], f32[4]) all-gather-start(%a), replica_groups={{0,1}}",
          300, 1);
  tpu.Add("fusion.2", 301, 399);
  tpu.Hlo("%d = f32[4] all-gather-done((f32[2], f32[4]) %all-gather-start.1)", 700, 100);
  tpu.Add("fusion.3", 800, 100);
  const Trace trace = ReadJson(tpu.On("Steps").Add("4", 0, 900).text());
  EXPECT_EQ(RecordedStepTimeNs(trace), 900'000.0);
  EXPECT_NEAR(ReadyTimesNs(trace, 50'000).back(), (100 + 50 + 400 + 100) * 1000, 11'000);
  EXPECT_NEAR(ReadyTimesNs(trace, 1'000'000).back(), (100 + 1000 + 1000 + 100) * 1000, 11'000);
}

TEST(XlaJson, AGpusStreamWaitsForTheCallThatLeftItIdle) {
  JsonProcess gpu(1, "/device:GPU:0");
  gpu.On("Stream #1(Compute)").Add("gemm", 0, 100).Add("gemm", 100, 50).Add("gemm", 400, 100);
  gpu.On("Stream #2(Collectives)").Add("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 100, 300);
  const Trace trace = ReadJson(gpu.text());
  EXPECT_EQ(ReadyTimesNs(trace, 10'000), (std::vector<int64_t>{100'000, 250'000}));
  EXPECT_EQ(ReadyTimesNs(trace, 600'000).back(), 800'000);
}

TEST(XlaJson, APermutesGroupIsWhatItsPairsConnect) {
  std::string events;
  for (int device = 0; device < 5; ++device) {
    events +=
        Tpu(device)
            .Hlo("%p = f32[2] collective-permute(%a), source_target_pairs={{0,2},{1,3},{3,1}}", 1,
                 1)
            .text();
  }
  const Trace trace = ReadJson(events);
  EXPECT_EQ(GroupOf(trace, trace.ranks[0], Calls(trace)[0]).members, (std::vector{0, 2}));
  EXPECT_EQ(Calls(trace, 0)[0].peer, 1);
  EXPECT_FALSE(Calls(trace, 0)[0].source);
  EXPECT_EQ(Calls(trace, 3)[0].source, 0);
  EXPECT_TRUE(Calls(trace, 4).empty());
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 2);
}

TEST(XlaJson, SendsAndReceivesThatAreOpenTogetherAreOneBatch) {
  const std::string pairs =
      ", frontend_attributes={_xla_send_recv_source_target_pairs={{0,1},{1,0}}}";
  std::string events;
  for (int device = 0; device < 2; ++device) {
    events += Tpu(device)
                  .Hlo("%r = (f32[2], u32[], token[]) recv(%t)" + pairs, 1, 1)
                  .Hlo("%s = (f32[2], u32[], token[]) send(%a, %t)" + pairs, 2, 1)
                  .Hlo("%rd = (f32[2], token[]) recv-done(%r)", 3, 1)
                  .Hlo("%sd = token[] send-done(%s)", 4, 1)
                  .text();
  }
  const Trace trace = ReadJson(events);
  EXPECT_EQ(Calls(trace)[0].out_bytes, 8);
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 2);
}

TEST(XlaJson, TheGroupTellsTheSizeOfAnOperandWithoutAType) {
  const Trace trace = ReadJson(
      Tpu(0)
          .Hlo("%x = f32[8] all-gather(%a), replica_groups=mesh['x'=4] {'x'}, dimensions={0}", 1, 1)
          .text());
  EXPECT_EQ(Calls(trace)[0].in_bytes, 8);
}

TEST(XlaJson, TheCpuBackendGivesNamesAndHostTimes) {
  JsonProcess host(701, "/host:CPU");
  host.On("python").Add("train", 0, 99, R"("step_num":"2")").On("worker");
  for (const char* name : {"psum.7", "all_gather.3", "ppermute.3", "all-to-all", "wrapped_slice"}) {
    for (const int device : {0, 1}) {
      host.Add(name, 1, 2, fmt::format(R"("device_ordinal":"{}","hlo_op":"{}")", device, name));
      host.Add(std::string("end: ") + name, 3, 0);
    }
  }
  const Trace trace = ReadJson(host.text());
  EXPECT_EQ(CountCalls(trace), 8);
  EXPECT_EQ(trace.clock, Clock::kHost);
  EXPECT_EQ(Calls(trace)[2].op, Op::kPermute);
  EXPECT_EQ(Calls(trace)[0].step, 2);
  EXPECT_FALSE(Bytes(Calls(trace)[0]));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kSizesNotRecorded), 1);
}

TEST(XlaJson, SaysSoIfHostEventsDoNotNameTheirDevice) {
  JsonProcess host(701, "/host:CPU");
  host.On("worker").Add("psum.1", 1, 2, R"("hlo_op":"psum.1")");
  EXPECT_TRUE(Mentions(ErrorOf([&] { ReadJson(host.text()); }), {"do not name their device"}));
}

TEST(XlaJson, AGpusKernelsAreTimedAndTakeTheHloAboveThem) {
  JsonProcess gpu(1, "/device:GPU:0");
  gpu.On("XLA Ops").Hlo(kAllReduce, 1, 20).On("Stream #35(Compute)");
  gpu.Add("MemcpyD2D", 1, 2, R"("hlo_op":"all-reduce")");
  gpu.Add("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgs)", 5, 16,
          R"("hlo_op":"all-reduce")");
  gpu.Add("ncclDevKernel_AllGather_RING_LL()", 30, 1, R"("hlo_op":"command_buffer")");
  gpu.Add("ncclDevKernel_SendRecv()", 40, 1, R"("hlo_op":"command_buffer")");
  const Trace trace = ReadJson(gpu.text());
  ASSERT_EQ(CountCalls(trace), 2);
  EXPECT_EQ(trace.ranks[0].times[0], (CallTime{5000, 16'000}));
  EXPECT_EQ(Calls(trace)[0].in_bytes, 32);
  EXPECT_EQ(Calls(trace)[0].stream, 35);
  EXPECT_EQ(Calls(trace)[1].op, Op::kAllGather);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUnnamedKernelsSkipped), 1);
}

TEST(XlaJson, AFileThatJaxStoppedWritingNeedsSalvage) {
  std::string events = Tpu(0).Hlo(kAllReduce, 1, 1).text();
  for (int count = 1; count < 1'000'000; ++count) events += R"({"ph":"X","pid":99},)";
  const std::vector<NamedContents> files = {{"w.trace.json", Json(events)}};
  EXPECT_TRUE(
      Mentions(ErrorOf([&] { ReadFiles(files); }), {"w.trace.json", "xplane.pb", "--salvage"}));
  EXPECT_EQ(CountCalls(ReadFiles(files, {.salvage = true})), 1);
}

TEST(XlaJson, EachHostsDevicesFollowThoseOfTheOneBefore) {
  const std::string host =
      Json(Tpu(0).Hlo(kAllReduce, 1, 1).text() + Tpu(3).Hlo(kAllReduce, 1, 1).text());
  const Trace trace = ReadFiles(
      {{"w-9.trace.json", host}, {"w-10.trace.json", host}, {"perfetto_trace.json", host}});
  ASSERT_EQ(trace.ranks.size(), 4);
  EXPECT_EQ(trace.ranks[3].rank, 7);
  EXPECT_EQ(trace.ranks[3].host, "w-10");
  EXPECT_EQ(ReadFiles({{"w-1.trace.json", host}}, {.rank_from_name = true}).ranks[0].rank, 4);
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         ReadFiles({{"a.trace.json", host}, {"a.trace.json.1", host}});
                       }),
                       {"same host", "one capture"}));
}

TEST(XlaJson, RefusesBadInputWithThePlace) {
  const auto error = [](std::string_view text, double duration_us = 1) {
    return ErrorOf([&] { ReadJson(Tpu(0).Hlo(text, 1, duration_us).text()); });
  };
  EXPECT_TRUE(Mentions(error("%x = f32[8] all-reduce(f32[8] %a"), {"h.trace.json", "HLO of x"}));
  EXPECT_TRUE(Mentions(error("%x = f32[8] all-reduce(%a), replica_groups=[3,2]<=[8]"),
                       {"h.trace.json", "groups of x"}));
  EXPECT_TRUE(Mentions(error(kAllReduce, -1), {"line 1", "dur"}));
  EXPECT_TRUE(Mentions(error("%x = f32[8] add(%a, %b)"), {"no communication"}));
  const std::string cut = R"({"traceEvents":[)" + Tpu(0).Hlo(kAllReduce, 1, 1).text() + "{\"ph";
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         ReadFiles({{"cut.json", cut}});
                       }),
                       {"cut.json", "ends early"}));
  EXPECT_EQ(CountCalls(ReadFiles({{"cut.json", cut}}, {.salvage = true})), 1);
}

// Every plane here numbers its stats alike.
enum StatKind { kHloOp = 1, kProgramId, kHloProto, kDeviceDuration, kStartTime };

std::string Plane(std::string_view name, const std::string& contents) {
  std::string plane = NumberField(1, 18) + BytesField(2, name) + contents;
  int id = 0;
  for (const char* stat :
       {"hlo_op", "program_id", "Hlo Proto", "device_duration_ps", "profile_start_time"}) {
    plane += BytesField(5, NumberField(1, ++id) + BytesField(2, BytesField(2, stat)));
  }
  return BytesField(1, plane);
}
std::string EventKind(int id, std::string_view name, const std::string& stat = "") {
  return BytesField(4,
                    NumberField(1, id) + BytesField(2, BytesField(2, name) + BytesField(5, stat)));
}
std::string Line(std::string_view name, const std::string& events) {
  return BytesField(3, BytesField(2, name) + NumberField(3, 1000) + events);
}
std::string Event(int kind, int64_t start_ns, int64_t duration_ns, const std::string& stats = "") {
  return BytesField(4, NumberField(1, kind) + NumberField(2, start_ns * 1000) +
                           NumberField(3, duration_ns * 1000) + stats);
}

std::string TpuPlane() {
  const std::string device_time =
      BytesField(4, NumberField(1, kDeviceDuration) + NumberField(3, 69'000));
  return Plane("/device:TPU:2",
               EventKind(1, kAllReduce) + Line("XLA Ops", Event(1, 5, 70, device_time)));
}

TEST(Xplane, ReadsATpuByContent) {
  const std::string start = BytesField(6, NumberField(1, kStartTime) + NumberField(3, 7'000'000));
  const Trace trace = ReadFiles(
      {{"profile", Plane("/device:TPU:0", "") + TpuPlane() + Plane("Task Environment", start)}});
  EXPECT_EQ(trace.format, "xplane");
  ASSERT_EQ(trace.ranks.size(), 1);
  EXPECT_EQ(trace.groups[0].members, (std::vector{2, 6}));
  EXPECT_EQ(trace.ranks[0].times[0], (CallTime{7'001'005, 69}));
}

std::string HloInstruction(int id, std::string_view name, std::string_view opcode, int floats,
                           const std::string& rest = "") {
  return BytesField(2, BytesField(1, name) + BytesField(2, opcode) + NumberField(35, id) +
                           BytesField(3, NumberField(2, 11) + NumberField(3, floats)) + rest);
}

// A reduce-scatter inside an async-start, in a program that runs on devices 3, 1, 2 and 0.
Trace ReadGpuProfile(const std::string& groups) {
  const std::string reducer =
      NumberField(5, 1) + NumberField(6, 1) + HloInstruction(1, "m", "maximum", 1);
  const std::string wrapped = NumberField(5, 2) + HloInstruction(2, "p", "parameter", 8) +
                              HloInstruction(3, "inner", "reduce-scatter", 4,
                                             NumberField(36, 2) + NumberField(38, 1) + groups);
  const std::string entry =
      NumberField(5, 3) + HloInstruction(4, "call-start", "async-start", 1, NumberField(38, 2));
  std::string assignment;
  for (const int device : {3, 1, 2, 0}) assignment += BytesField(3, NumberField(1, device));
  const std::string hlo = BytesField(1, BytesField(3, reducer) + BytesField(3, wrapped) +
                                            BytesField(3, entry) + BytesField(15, assignment));
  const std::string stats = BytesField(4, NumberField(1, kHloOp) + BytesField(5, "call-start")) +
                            BytesField(4, NumberField(1, kProgramId) + NumberField(4, 15));
  const std::string kernels =
      Line("Stream #7(Kernel)", Event(1, 0, 9, stats) + Event(1, 20, 9, stats));
  return ReadFiles(
      {{"h.xplane.pb",
        Plane("/device:GPU:1", EventKind(1, "ncclDevKernel_Generic()") + kernels) +
            Plane("/host:metadata",
                  EventKind(1, "jit_step(15)", NumberField(1, kHloProto) + BytesField(6, hlo)))}});
}

TEST(Xplane, AGpusSizesAndGroupsComeFromTheProgram) {
  const auto pair = [](int first) { return NumberField(1, first) + NumberField(1, first + 1); };
  const std::string iota = NumberField(1, 2) + NumberField(2, 2) + NumberField(3, 4);
  const std::string axis = BytesField(1, NumberField(2, 2));
  for (const std::string& groups :
       {BytesField(49, pair(0)) + BytesField(49, pair(2)),
        BytesField(87, BytesField(1, pair(0)) + BytesField(1, pair(2))),
        BytesField(87, BytesField(2, iota)), BytesField(92, iota),
        BytesField(93, BytesField(1, axis + axis) + BytesField(2, NumberField(1, 1)))}) {
    const Trace trace = ReadGpuProfile(groups);
    ASSERT_EQ(CountCalls(trace), 2);
    EXPECT_EQ(trace.groups[0].members, (std::vector{3, 1}));
    const Call& call = Calls(trace)[1];
    EXPECT_EQ(call.op, Op::kReduceScatter);
    EXPECT_EQ(call.reduction, Reduction::kMax);
    EXPECT_EQ(call.in_bytes, 32);
    EXPECT_EQ(call.out_bytes, 16);
    EXPECT_EQ(trace.ranks[0].times[1], (CallTime{1020, 9}));
  }
}

TEST(Xplane, RefusesBadInputWithThePlace) {
  const auto error = [](const std::string& bytes) {
    return ErrorOf([&] { ReadFiles({{"h.xplane.pb", bytes}}); });
  };
  const std::string cut = TpuPlane() + TpuPlane().substr(0, 30);
  EXPECT_TRUE(Mentions(error(cut), {"h.xplane.pb", "offset", "--salvage"}));
  EXPECT_EQ(CountCalls(ReadFiles({{"h.xplane.pb", cut}}, {.salvage = true})), 1);
  EXPECT_TRUE(Mentions(error("text"), {"offset 0", "damaged"}));
  EXPECT_TRUE(Mentions(error(Plane("/device:TPU:0", BytesField(3, "\xFF"))), {"TPU:0", "damaged"}));
  EXPECT_TRUE(
      Mentions(error(Plane("/device:TPU:0", Line("XLA Ops", Event(9, 0, 1)))), {"metadata 9"}));
  EXPECT_TRUE(Mentions(error(Plane("/device:GPU:0", "")), {"no communication"}));
}

}  // namespace
}  // namespace commreplay::xla
