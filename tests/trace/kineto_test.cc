#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "tests/support/traces.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"
#include "trace/formats/read.h"

namespace commreplay {
namespace {

using Members = std::vector<int32_t>;

std::string Replaced(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string Floats(std::string_view shape) { return Shapes(R"("float")", shape); }

// A call as PyTorch recorded it in 2023, with shapes and no metadata.
void AddOldCall(ProfileWriter& profile, std::string_view name, double start,
                std::string_view out_shape, std::string_view in_shape, int stream) {
  profile
      .Operator(fmt::format("c10d::{}_", name), start, 60,
                Shapes(R"("float", "float", "")", fmt::format("{}, {}, []", out_shape, in_shape)))
      .Operator("record_param_comms", start, 60)
      .Annotation(fmt::format("nccl:{}", name), start + 10, 40, Floats(in_shape))
      .Kernel(start + 20, start + 100, 10, stream, "ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t");
}

TEST(Kineto, FiveEventsAreOneCallWithItsKernelsTime) {
  ProfileWriter profile(1, 2);
  profile.Event("gpu_user_annotation", "nccl:broadcast", 1099, 9)
      .Kernel(1020, 1100, 7, 24, "ncclKernel_Broadcast_RING_LL_Sum_int8_t")
      .Annotation("nccl:broadcast", 1010, 30)
      .ParamComms("broadcast", 1000, R"("Rank": 1, "dtype": "BFloat16")")
      .Operator("c10d::broadcast_", 990, 80);
  const Trace trace = profile.Read();
  EXPECT_EQ(trace.ranks.at(0).rank, 1);
  EXPECT_EQ(trace.clock, Clock::kDevice);
  EXPECT_EQ(Ops(trace), "broadcast");
  EXPECT_EQ(Each(trace, &Call::in_bytes), Numbers{200});
  EXPECT_EQ(Each(trace, &Call::peer), Numbers{1});
  EXPECT_EQ(Each(trace, &Call::stream), Numbers{24});
  EXPECT_EQ(DurationsUs(trace), Numbers{7});
  EXPECT_TRUE(trace.notes.entries().empty());
}

TEST(Kineto, WithoutMetadataShapesGiveSizesAndStreamsGiveGroups) {
  ProfileWriter profile(0, 16);
  AddOldCall(profile, "_allgather_base", 1000, "[8, 10]", "[10]", 30);
  AddOldCall(profile, "alltoall_base", 2000, "[12]", "[20]", 30);
  AddOldCall(profile, "alltoall_base", 3000, "[]", "[]", 31);
  const Trace trace = profile.Read();
  EXPECT_EQ(Ops(trace), "all_gather all_to_all all_to_all");
  EXPECT_EQ(Each(trace, &Call::in_bytes), (Numbers{40, 80, 4}));
  EXPECT_EQ(Each(trace, &Call::out_bytes), (Numbers{320, 48, 4}));
  EXPECT_FALSE(CallsOf(trace, trace.ranks[0])[1].even);
  EXPECT_EQ(GroupOfCall(trace, 0), Group{.size = 8});
  EXPECT_EQ(GroupOfCall(trace, 1).size, 8);
  EXPECT_EQ(GroupOfCall(trace, 2).size, 16);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kWholeJobAssumed), 1);
}

TEST(Kineto, ConcreteInputsGiveSequenceGroupAndWait) {
  ProfileWriter profile(0, 8);
  const auto add = [&](double start, std::string_view values) {
    profile
        .Operator("record_param_comms", start, 50,
                  Shapes(R"("TensorList", "Scalar", "Scalar", "Scalar", "", "ScalarList", )"
                         R"("ScalarList", "Scalar")",
                         "[[4, 8]]", values))
        .Annotation("nccl:all_reduce", start + 10, 30, Shapes(R"("c10::Half")", "[4, 8]"));
  };
  add(1000, R"("", "337", "9001", "0", "", "[]", "[]", "8")");
  profile.Kernel(1020, 1100, 5);
  add(2000, R"("", "12", "9002", "0", "", "[]", "[]", "1")");
  profile.Operator(
      "record_param_comms", 2100, 5,
      Shapes(R"("Scalar", "Scalar", "Scalar", "", "ScalarList", "ScalarList", "Scalar")", "",
             R"("337", "0", "0", "", "[]", "[]", "1")"));
  add(3000, R"("", "338", "9001", "0", "", "[]", "[]", "8")");
  profile.Kernel(3020, 3100, 6);
  const Trace trace = profile.Read();
  EXPECT_EQ(Each(trace, &Call::in_bytes), (Numbers{64, 64, 64}));
  EXPECT_EQ(Each(trace, &Call::sequence), (Numbers{337, 12, 338}));
  EXPECT_EQ(Each(trace, &Call::wait_after).front(), 1);
  EXPECT_EQ(GroupOfCall(trace, 1).members, Members{0});
  EXPECT_EQ(trace.groups.size(), 2);
  EXPECT_EQ(DurationsUs(trace), (Numbers{5, -1, 6}));
}

TEST(Kineto, MissingSizesStayUnknownAndTheNoteNamesTheSetting) {
  ProfileWriter profile;
  profile.Operator("c10d::allreduce_", 1000, 60)
      .Operator("record_param_comms", 1005, 50)
      .Annotation("nccl:all_reduce", 1010, 30)
      .Kernel(1020, 1100, 5)
      .Operator("record_param_comms", 1070, 4);
  const Trace trace = profile.Read();
  EXPECT_EQ(Each(trace, &Call::in_bytes), Numbers{-1});
  EXPECT_EQ(DurationsUs(trace), Numbers{5});
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kSizesNotRecorded), 1);
}

TEST(Kineto, KernelsAreJoinedByCorrelationAndStraysAreCounted) {
  ProfileWriter profile;
  profile.Event("kernel", "ncclDevKernel_Generic", 900, 99, R"("correlation": 3, "stream": 20)")
      .Call("allreduce", 1000, "", 11)
      .Call("allreduce", 2000, "", 0)
      .ParamComms("allreduce", 3000, R"("External id": 77)")
      .Event("kernel", "ncclDevKernel_Generic", 3100, 13, R"("External id": 77, "correlation": 5)")
      .ParamComms("allreduce", 4000)
      .Event("cuda_driver", "cuLaunchKernelEx", 4020, 2, R"("correlation": 6)")
      .Event("kernel", "void rcclGenericKernel<2>()", 4100, 14, R"("correlation": 6)")
      .Kernel(4030, 4050, 30, 20, "void at::native::copy_kernel()")
      .Kernel(5000, 5100, 99);
  const Trace trace = profile.Read();
  EXPECT_EQ(DurationsUs(trace), (Numbers{11, -1, 13, 14}));
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kKernelsBeforeRecording), 1);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUnnamedKernels), 1);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUntimedCalls), 1);
}

TEST(Kineto, MetadataOnTheKernelAloneStillCounts) {
  ProfileWriter profile;
  profile.Annotation("nccl:all_reduce", 1000, 30)
      .Event("cuda_runtime", "hipLaunchKernel", 1010, 2, R"("correlation": 6)")
      .Event("kernel", "allreduce7", 1100, 14,
             R"("correlation": 6, "Collective name": "allreduce", "In msg nelems": 8, )"
             R"("dtype": "Half")");
  EXPECT_EQ(Each(profile.Read(), &Call::in_bytes), Numbers{16});
  EXPECT_EQ(DurationsUs(profile.Read()), Numbers{14});
}

TEST(Kineto, ABarrierIsNotAlsoItsAllReduce) {
  ProfileWriter profile;
  profile.Operator("c10d::barrier", 990, 200)
      .ParamComms("barrier", 995)
      .Call("allreduce", 1000)
      .ParamComms("init", 1001);
  const Trace trace = profile.Read();
  EXPECT_EQ(Ops(trace), "barrier");
  EXPECT_EQ(Each(trace, &Call::in_bytes), Numbers{-1});
  EXPECT_EQ(DurationsUs(trace), Numbers{10});
}

TEST(Kineto, SplitsCountRowsAndAShortenedListIsNoList) {
  ProfileWriter profile;
  profile.Call("all_to_allv", 1000)
      .Call("all_to_allv", 2000,
            R"("In msg nelems": 32, "Out msg nelems": 48, "In split size": "[1, 3]", )"
            R"("Out split size": "[1, 5]")")
      .Call("all_to_allv", 3000, R"("In split size": "[30, 70]")")
      .Call("all_to_allv", 4000, R"("In split size": "[1, ...]", "Out split size": "[1, ...]")");
  const Trace trace = profile.Read();
  const Program& program = trace.programs[0];
  EXPECT_TRUE(program.calls[0].even);
  EXPECT_EQ(program.splits, (std::vector<Splits>{{{32, 96}, {32, 160}}, {{120, 280}, {200, 200}}}));
  EXPECT_FALSE(program.calls[3].even || program.calls[3].splits);
}

TEST(Kineto, ScattersBuffersAreRightInEitherOrder) {
  ProfileWriter profile;
  profile.Call("scatter", 1000, R"("In msg nelems": 20, "Out msg nelems": 10)")
      .Call("scatter", 2000, R"("In msg nelems": 10, "Out msg nelems": 20)");
  EXPECT_EQ(Each(profile.Read(), &Call::in_bytes), (Numbers{80, 80}));
  EXPECT_EQ(Each(profile.Read(), &Call::out_bytes), (Numbers{40, 40}));
}

TEST(Kineto, ShortenedRanksComeFromTheTableOrTheStride) {
  ProfileWriter profile(1, 16, R"("pg_config": [{"pg_name": "5", "ranks": [1, 2, 3, 9]}])");
  const auto group = [](std::string_view name, std::string_view ranks, int stride) {
    return fmt::format(
        R"("Process Group Name": "{}", "Process Group Ranks": "{}", "Group size": 4,)"
        R"( "Global rank start": 1, "Global rank stride": {})",
        name, ranks, stride);
  };
  profile.Call("allreduce", 1000, group("5", "[1, 2, ...]", -1))
      .Call("allreduce", 2000, group("6", "[1, ...]", 4))
      .Call("allreduce", 3000, group("7", "[1, 3, ..., 7]", -1))
      .Call("allreduce", 4000, group("8", "[1, 3, ..., 8]", -1));
  const Trace trace = profile.Read();
  EXPECT_EQ(GroupOfCall(trace, 0).members, (Members{1, 2, 3, 9}));
  EXPECT_EQ(GroupOfCall(trace, 1).members, (Members{1, 5, 9, 13}));
  EXPECT_EQ(GroupOfCall(trace, 2).members, (Members{1, 3, 5, 7}));
  EXPECT_EQ(GroupOfCall(trace, 3).members, Members());
}

// Each rank sends first, which deadlocks unless the two calls are coalesced.
std::string Exchange(int rank, bool is_marked) {
  ProfileWriter profile(rank, 2);
  const std::string peer = fmt::format(R"("Rank": {})", 1 - rank);
  profile.ParamComms("allreduce", 500, R"("In msg nelems": 0)")
      .ParamComms("send", 1000, peer)
      .ParamComms("recv", 1100, peer);
  if (is_marked) profile.Annotation("nccl:coalesced", 1200, 50);
  return profile.Kernel(1210, 1300, 40).ParamComms("wait", 1260).Call("allreduce", 2000).Text();
}

TEST(Kineto, CoalescedSendsAndReceivesShareTheKernelThatFollowsThem) {
  for (const bool is_marked : {true, false}) {
    const Trace trace =
        ReadFiles({{"a.json", Exchange(0, is_marked)}, {"b.json", Exchange(1, is_marked)}});
    EXPECT_EQ(Ops(trace), "all_reduce send recv all_reduce");
    EXPECT_EQ(Each(trace, &Call::coalesced), (Numbers{-1, 0, 0, -1}));
    EXPECT_EQ(Each(trace, &Call::in_bytes), (Numbers{0, 400, -1, 400}));
    EXPECT_EQ(DurationsUs(trace), (Numbers{-1, 40, 40, 10}));
    EXPECT_EQ(PrepareToRun(trace).operations.size(), 4);
  }
}

TEST(Kineto, CollectivesInACoalescingRegionAreCoalesced) {
  ProfileWriter profile;
  profile.Call("allreduce", 500)
      .ParamComms("broadcast", 1000)
      .ParamComms("allgather_into_tensor_coalesced", 1100, R"("Out msg nelems": 200)")
      .Annotation("nccl:coalesced", 1200, 50)
      .Kernel(1210, 1300, 40)
      .Kernel(1220, 1340, 5);
  const Trace trace = profile.Read();
  EXPECT_EQ(Ops(trace), "all_reduce broadcast all_gather");
  EXPECT_EQ(Each(trace, &Call::coalesced), (Numbers{-1, 0, 0}));
  EXPECT_EQ(DurationsUs(trace), (Numbers{10, 45, 45}));
}

TEST(Kineto, AnUnevenAllGatherIsItsBroadcasts) {
  ProfileWriter profile;
  profile.ParamComms("all_gather", 1000, R"("In msg nelems": 3, "Out msg nelems": 6, "Rank": 0)")
      .Annotation("nccl:_broadcast_oop", 1005, 5, Floats("[3]"))
      .Annotation("nccl:_broadcast_oop", 1015, 5, Floats("[7]"))
      .Annotation("nccl:ALLGATHER_coalesced", 1025, 20)
      .Kernel(1030, 1100, 9);
  const Trace trace = profile.Read();
  EXPECT_EQ(Ops(trace), "broadcast broadcast");
  EXPECT_EQ(Each(trace, &Call::out_bytes), (Numbers{12, 28}));
  EXPECT_EQ(Each(trace, &Call::peer), (Numbers{0, 1}));
  EXPECT_EQ(Each(trace, &Call::coalesced), (Numbers{0, 0}));
}

TEST(Kineto, APeerComesFromTheAnnotationsNameAndIsAPositionInTheGroup) {
  ProfileWriter profile(0, 4);
  profile.Annotation("nccl:send 0->3", 1000, 30, Floats("[5]"))
      .Annotation("nccl:recv 0<-2", 2000, 30, Floats("[6]"))
      .Call("send", 3000, R"("Dst Rank": 2, "Group size": 2, "Process Group Ranks": "[0, 2]")");
  EXPECT_EQ(Each(profile.Read(), &Call::peer), (Numbers{3, 2, 1}));
  EXPECT_EQ(Each(profile.Read(), &Call::out_bytes), (Numbers{-1, 24, -1}));
}

TEST(Kineto, NumbersThatSendsMayHaveDrawnOnAreDropped) {
  const auto numbered = [](int number) {
    return Shapes(R"("float", "Scalar", "", "Scalar")", "[100]",
                  fmt::format(R"("", "{}", "", "1")", number));
  };
  ProfileWriter shared;
  shared.Call("send", 1000, numbered(4)).Call("allreduce", 2000, numbered(5));
  EXPECT_EQ(Each(shared.Read(), &Call::sequence), (Numbers{-1, -1}));
  ProfileWriter apart;
  apart.Call("send", 1000, R"("Seq": 9)")
      .Call("allreduce", 2000, R"("Seq": 5, "Comms Id": 18446744073709551000)");
  EXPECT_EQ(Each(apart.Read(), &Call::sequence), (Numbers{-1, 5}));
}

TEST(Kineto, AnUnnumberedWaitIsForTheOldestCallOnTheLatestStream) {
  ProfileWriter profile;
  profile.Call("allreduce", 1000, "", 10, 30)
      .Call("_allgather_base", 2000)
      .Call("_allgather_base", 3000)
      .ParamComms("wait", 3500, R"("Group size": 1, "Process Group Ranks": "[]")")
      .Call("_allgather_base", 4000)
      .Call("_allgather_base", 5000);
  const Trace trace = profile.Read();
  EXPECT_EQ(Each(trace, &Call::wait_after), (Numbers{4, 1, 2, 1, 0}));
  EXPECT_EQ(trace.groups.size(), 1);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kWaitsInferred), 1);
}

TEST(Kineto, AWaitIsPutOffPastTheCallsThatOverlapped) {
  const std::string blocking = R"("Is asynchronized op": false)";
  ProfileWriter profile;
  profile.Call("_allgather_base", 1000, blocking, 1500, 18)
      .Call("_reduce_scatter_base", 2000, blocking, 10, 22)
      .Call("allreduce", 3000, blocking)
      .Call("allreduce", 4000, blocking);
  EXPECT_EQ(Each(profile.Read(), &Call::wait_after), (Numbers{1, 0, 0, 0}));
}

TEST(Kineto, ACallOnTheComputeStreamBlocksAndOthersEndWithTheirStep) {
  ProfileWriter profile;
  profile.Annotation("ProfilerStep#1", 0, 3500)
      .Annotation("ProfilerStep#2", 3500, 2000)
      .Kernel(100, 200, 10, 7, "gemm")
      .Call("allreduce", 1000, "", 10, 7)
      .Call("allreduce", 2000)
      .Call("allreduce", 3000)
      .Call("allreduce", 4000);
  EXPECT_EQ(Each(profile.Read(), &Call::wait_after), (Numbers{0, 1, 0, 0}));
}

TEST(Kineto, ACallOnAnotherThreadIsInTheMainThreadsBlocksToo) {
  ProfileWriter profile;
  profile.Annotation("backward", 1500, 2000)
      .Annotation("ProfilerStep#7", 0, 4000)
      .Call("allreduce", 1000)
      .Call("allreduce", 5000)
      .OnThread(2)
      .Annotation("hook", 1900, 500)
      .Call("allreduce", 2000)
      .OnThread(3)
      .Annotation("loader", 0, 9000);
  const Trace trace = profile.Read();
  EXPECT_EQ(BlocksOf(trace, 0), "ProfilerStep#7");
  EXPECT_EQ(BlocksOf(trace, 1), "ProfilerStep#7 backward hook");
  EXPECT_EQ(Each(trace, &Call::step), (Numbers{7, 7, -1}));
}

TEST(Kineto, StartsAreUnixTimesWhereverTheOriginStands) {
  const std::string origin = R"("baseTimeNanoseconds": 1700000000000000000)";
  const Trace trace =
      ReadFiles({{"a.json", ProfileWriter(0, 3).Call("allreduce", 7e12 + 0.125).Text(origin)},
                 {"b.json", ProfileWriter(1, 3).Call("allreduce", 7e12 + 1).Text()},
                 {"c.json", ProfileWriter(2, 3).Call("allreduce", 1707e12 + 3).Text()}});
  EXPECT_EQ(trace.ranks[0].times[0].start_ns, 1'707'000'000'000'100'125);
  EXPECT_EQ(trace.ranks[1].times[0].start_ns, 1'707'000'000'000'101'000);
  EXPECT_EQ(trace.ranks[2].times[0].start_ns, 1'707'000'000'000'103'000);
}

TEST(Kineto, AMergedFileOfKernelsAloneGivesEveryRank) {
  std::string events;
  for (const int rank : {1, 0}) {
    events += fmt::format(
        R"({{"ph": "X", "cat": "kernel", "name": "ncclDevKernel_Generic", "pid": 5, "tid": 4, )"
        R"("ts": 10, "dur": {}, "args": {{"rank": {}, "stream": 4, "Collective name": "allreduce",)"
        R"( "In msg nelems": 8, "dtype": "Long", "Process Group Name": "0", "Group size": 2, )"
        R"("Process Group Ranks": "[0, 1]"}}}},)",
        20 + rank, rank);
  }
  const Trace trace = ReadFiles({{"merged-9.json", R"({"traceEvents": [)" + events + "{}]}"}});
  EXPECT_EQ(trace.world_size, 2);
  EXPECT_EQ(Each(trace, &Call::out_bytes, 1), Numbers{64});
  EXPECT_EQ(DurationsUs(trace), Numbers{20});
}

TEST(Kineto, KernelsOfACudaGraphGiveCountsAndTimesButNoSizes) {
  ProfileWriter profile;
  profile.Kernel(10, 100, 8, 7, "ncclDevKernel_AllReduce_Sum_f32_RING_LL(Args)")
      .Kernel(20, 200, 9, 7, "ncclDevKernel_SendRecv(Args)");
  const Trace trace = profile.Read();
  EXPECT_EQ(Ops(trace), "all_reduce");
  EXPECT_EQ(Each(trace, &Call::in_bytes), Numbers{-1});
  EXPECT_EQ(DurationsUs(trace), Numbers{8});
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUnnamedKernels), 1);
}

TEST(Kineto, WithoutKernelsTheTimesAreTheHostsAndSaySo) {
  const Trace trace = ProfileWriter().ParamComms("allreduce", 1000).Read();
  EXPECT_EQ(trace.clock, Clock::kHost);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kEnqueueTimesOnly), 1);
}

TEST(Kineto, GloosWorkersGiveTypesAndTimes) {
  const std::string list = R"("TensorList")";
  ProfileWriter profile;
  profile.Operator("c10d::allreduce_", 100, 10, Shapes(list, "[[50]]"))
      .Operator("c10d::allreduce_", 120, 10, Shapes(list, "[[9]]"))
      .Operator("c10d::reduce_scatter_", 1000, 10, Shapes(list + R"(, "")", "[[6]], []"))
      .OnThread(2)
      .Annotation("gloo:all_reduce", 150, 300, Shapes(R"("double")", "[50]"))
      .Annotation("gloo:all_reduce", 1020, 30, Floats("[6]"))
      .OnThread(3)
      .Annotation("gloo:all_reduce", 140, 20, Floats("[9]"))
      .Annotation("gloo:all_reduce", 1030, 50, Floats("[6]"));
  const Trace trace = profile.Read();
  EXPECT_EQ(trace.clock, Clock::kHost);
  EXPECT_EQ(Ops(trace), "all_reduce all_reduce reduce_scatter");
  EXPECT_EQ(Each(trace, &Call::in_bytes), (Numbers{400, 36, 48}));
  EXPECT_EQ(DurationsUs(trace), (Numbers{300, 20, 60}));
  EXPECT_EQ(Each(trace, &Call::wait_after), (Numbers{1, 0, 0}));
}

TEST(Kineto, GloosOverlappingTransfersAreCoalesced) {
  const std::string to_one = Shapes(R"("TensorList", "", "Scalar")", "[[5]]", R"("", "", "1")");
  ProfileWriter profile;
  profile.Operator("c10d::recv_", 100, 10, to_one)
      .Annotation("gloo:recv", 105, 200, Floats("[5]"))
      .Operator("c10d::send", 120, 10, to_one)
      .Annotation("gloo:send", 125, 20, Floats("[5]"))
      .Operator("c10d::send", 400, 10, to_one)
      .Annotation("gloo:send", 405, 20, Floats("[5]"));
  EXPECT_EQ(Each(profile.Read(), &Call::coalesced), (Numbers{0, 0, -1}));
  EXPECT_EQ(Each(profile.Read(), &Call::peer), (Numbers{1, 1, 1}));
}

TEST(Kineto, GloosAnnotationsAloneAreCallsButNotBesideNccls) {
  ProfileWriter profile;
  profile.Annotation("gloo:all_reduce", 100, 70, Floats("[5]"));
  EXPECT_EQ(DurationsUs(profile.Read()), Numbers{70});
  const Trace mixed = profile.Call("broadcast", 1000).Read();
  EXPECT_EQ(Ops(mixed), "broadcast");
  EXPECT_EQ(CountOfNotes(mixed.notes, NoteId::kNonNcclCalls), 1);
}

TEST(Kineto, InvalidJsonGivesTheCleanFilesCallsAndANote) {
  ProfileWriter profile;
  profile.Call("allreduce", 1000, R"("Process Group Description": "tp")")
      .Event("python_function", "FRAME", 1500, 3)
      .Call("allreduce", 2000);
  const std::string clean = profile.Text(R"("traceName": "PATH")");
  const std::string broken =
      Replaced(Replaced(Replaced(clean, R"("tp")", ""), "FRAME", "say \"hi\",\n\x01 twice"), "PATH",
               R"(C:\users\me)");
  const Trace trace = ReadFiles({{"t.json", "\xEF\xBB\xBF" + Replaced(broken, "\n", "\r\n")}});
  EXPECT_EQ(trace.programs, profile.Read().programs);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kRecordRepaired), 3);
}

TEST(Kineto, ACutFileIsRefusedOrSalvaged) {
  const std::string whole = ProfileWriter().Call("allreduce", 1000).Call("broadcast", 2000).Text();
  const std::string cut = whole.substr(0, whole.find("broadcast"));
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         ReadFiles({{"cut.json", cut}});
                       }),
                       {"cut.json", fmt::format("offset {}", cut.size()), "--salvage"}));
  EXPECT_EQ(Ops(ReadFiles({{"cut.json", cut}}, {.salvage = true})), "all_reduce");
}

TEST(Kineto, ImpossibleValuesAreRefusedWithTheirFile) {
  for (const std::string_view args :
       {R"("In msg nelems": 4000000000000000000)", R"("In msg nelems": "many")",
        R"("In msg nelems": 10000000000000)", R"("Group size": 3)",
        R"("Process Group Ranks": "[0, -4]")", R"("In split size": "[-1, 5]")",
        R"("In split size": "[20, 30, 50]")"}) {
    const ProfileWriter profile = ProfileWriter().Call("all_to_allv", 1000, args);
    EXPECT_TRUE(Mentions(ErrorOf([&] { (void)profile.Read(); }), {"profile.json"})) << args;
  }
}

TEST(Kineto, TheRecordedFsdpSampleMatchesAndIsTimed) {
  const std::string path = SourcePath("traces/fsdp-nccl");
  const Trace trace = ReadTrace({&path, 1});
  EXPECT_EQ(trace.clock, Clock::kDevice);
  // A layer has 512 x 513 bfloat16 parameters.
  EXPECT_EQ(Each(trace, &Call::out_bytes).front(), 512 * 513 * 2);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUntimedCalls), 0);
  EXPECT_EQ(PrepareToRun(trace).operations.size(), 30);
}

}  // namespace
}  // namespace commreplay
