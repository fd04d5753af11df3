// The graph of the work around a profile's calls.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>
#include <optional>

#include "tests/support/traces.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/compute/play.h"

namespace commreplay {
namespace {

constexpr int64_t kUs = 1000;
constexpr int kCompute = 7;

const WorkGraph& WorkOf(const Trace& trace) { return trace.work.at(*trace.ranks.front().work); }

// By label, the last start on the profile's clock. The calls take these times, or else their own.
std::map<std::string, int64_t> StartsUs(const Trace& trace, const Numbers& calls_us = {}) {
  std::vector<CallTime> calls;
  for (const int64_t duration_us : calls_us) calls.push_back({{}, duration_us * kUs});
  const WorkGraph& graph = WorkOf(trace);
  const std::vector<ActivityTime> times =
      PlayWork(graph, *trace.ranks.front().work_origin_ns, calls);
  std::map<std::string, int64_t> starts_us;
  for (size_t id = 0; id < times.size(); ++id) {
    starts_us[graph.labels[graph.activities[id].label]] = times[id].start_ns / kUs;
  }
  return starts_us;
}

int64_t TotalUs(const Trace& trace, WorkKind kind, std::optional<std::string_view> label = {}) {
  int64_t total_ns = 0;
  for (const Activity& activity : WorkOf(trace).activities) {
    if (activity.kind != kind || (label && WorkOf(trace).labels[activity.label] != label)) continue;
    total_ns += activity.duration_ns;
  }
  return total_ns / kUs;
}

Numbers StepsOf(const Trace& trace) {
  Numbers steps;
  for (const Activity& activity : WorkOf(trace).activities) {
    if (activity.kind == WorkKind::kCompute) steps.push_back(activity.step.value_or(-1));
  }
  return steps;
}

TEST(KinetoWork, DeepEpsSpinForItsCountsIsNoHostWork) {
  const auto host_us = [](std::string_view kernel) {
    ProfileWriter profile;
    profile.Kernel(1000, 1010, 500, kCompute, "gemm")
        .Kernel(1020, 1510, 100, 20, kernel)
        .Kernel(1600, 1620, 10, kCompute, "after");
    return TotalUs(
        ReadFiles({{"a.json", profile.Text(R"("distributedInfo": {"rank": 0, "world_size": 2})")}}),
        WorkKind::kHost);
  };
  EXPECT_LT(host_us("void deep_ep::internode::notify_dispatch<false, 8>(int*)"), 50);
  EXPECT_GT(host_us("void deep_ep::internode::cached_notify<false>(int*)"), 550);
}

TEST(KinetoWork, ItPlaysBackAsRecordedWithWhatWasLaunchedBefore) {
  ProfileWriter profile;
  profile.Event("kernel", "early", 900, 50, R"("stream": 7, "correlation": 1)")
      .Kernel(1000, 1007, 80, kCompute, "void at::(anonymous namespace)::gemm<4>(float*)")
      .Call("allreduce", 1010, "", 300)
      .Event("gpu_memset", "Memset (Device)", 1500, 4, R"("stream": 7)");
  const Trace trace =
      ReadFiles({{"a.json", profile.Text(R"("deviceProperties": [{"name": "H9"}])")}});
  EXPECT_EQ(StartsUs(trace).at("early"), 900);
  EXPECT_EQ(StartsUs(trace).at("at::gemm"), 1007);
  EXPECT_EQ(StartsUs(trace).at("Memset"), 1500);
  EXPECT_EQ(TotalUs(trace, WorkKind::kCall), 300);
  EXPECT_EQ(WorkOf(trace).gpu_model, "H9");
}

TEST(KinetoWork, WithoutComputeThereIsNoGraph) {
  EXPECT_FALSE(ProfileWriter().Call("allreduce", 1000).Read().ranks.front().work);
}

TEST(KinetoWork, ARecordedWaitHoldsTheNextKernelBackOnlyIfTheCallIsSlow) {
  ProfileWriter profile;
  profile.Kernel(900, 905, 10, kCompute, "before")
      .Call("allreduce", 1000, "", 50)
      .Kernel(1200, 1205, 10, kCompute, "beside")
      .ParamComms("wait", 1300)
      .Kernel(2000, 2005, 10, kCompute, "after");
  const Trace trace = profile.Read();
  EXPECT_EQ(StartsUs(trace, {1}).at("after"), 2005);
  EXPECT_EQ(StartsUs(trace, {5000}).at("beside"), 1205);
  EXPECT_EQ(StartsUs(trace, {5000}).at("after"), 6110);
}

TEST(KinetoWork, BucketsAreAwaitedAfterTheLastOneAndGradientsFollowTheirKernels) {
  ProfileWriter profile;
  profile.Kernel(100, 105, 10, kCompute, "forward")
      .OnThread(9)
      .Kernel(900, 905, 10, kCompute, "first")
      .Operator("torch::autograd::AccumulateGrad", 950, 5, Shapes(R"("float")", "[5, 20]"))
      .Call("allreduce", 1000, "", 50)
      .Kernel(1500, 1505, 10, kCompute, "second")
      .Call("allreduce", 2000, "", 50)
      .OnThread(500)
      .Kernel(3000, 3005, 10, kCompute, "optimizer");
  const Trace trace = profile.Read();
  EXPECT_EQ(StartsUs(trace, {9000, 50}).at("second"), 1505);
  EXPECT_GT(StartsUs(trace, {9000, 50}).at("optimizer"), 10100);
  // The threads take turns, so the host is busy only once.
  EXPECT_EQ(TotalUs(trace, WorkKind::kHost), 2900);
  const WorkGraph& graph = WorkOf(trace);
  ASSERT_EQ(graph.gradients.size(), 1);
  EXPECT_EQ(graph.gradients[0].bytes, 400);
  EXPECT_EQ(graph.labels[graph.activities[graph.gradients[0].after].label], "first");
}

TEST(KinetoWork, MegatronsOperatorsShowThatAGroupIsTensorParallel) {
  const auto role_within = [](const std::string& name) {
    ProfileWriter profile;
    profile.Kernel(100, 105, 10, kCompute, "forward")
        .Operator(name, 900, 2000)
        .Call("allreduce", 1000, "", 50);
    return profile.Read().groups.at(0).role;
  };
  EXPECT_EQ(role_within("_ReduceFromModelParallelRegion"), GroupRole::kTensor);
  EXPECT_EQ(role_within("_AllReduce"), GroupRole::kUnknown);
}

TEST(KinetoWork, AStatedWaitPassesThroughAStreamThatRunsNothing) {
  ProfileWriter profile;
  const auto wait = [&](int at, int stream, int awaited) {
    const std::string args =
        fmt::format(R"("correlation": {0}, "stream": {1}, "wait_on_stream": {2}, )"
                    R"("wait_on_cuda_event_record_corr_id": {0})",
                    at, stream, awaited);
    profile.Event("cuda_runtime", "cudaStreamWaitEvent", at, 1, args)
        .Event("cuda_sync", "Stream Wait Event", at, 1, args);
  };
  profile.Call("allreduce", 1000, "", 50).Kernel(1200, 1205, 10, kCompute, "beside");
  wait(1100, 30, 20);
  wait(1300, kCompute, 30);
  const Trace trace = profile.Kernel(2000, 2005, 10, kCompute, "after").Read();
  EXPECT_EQ(StartsUs(trace, {5000}).at("beside"), 1205);
  EXPECT_EQ(StartsUs(trace, {5000}).at("after"), 6110);
}

TEST(KinetoWork, TheHostsWaitsAreNoWork) {
  for (const char* name : {"cudaStreamSynchronize", "hipDeviceSynchronize", "cudaEventSynchronize",
                           "cudaMemcpyAsync"}) {
    ProfileWriter profile;
    profile.Call("allreduce", 1000, "", 5000, kCompute)
        .Event("cuda_runtime", name, 1200, 4910, R"("correlation": 1)")
        .Kernel(6200, 6205, 10, kCompute, "after");
    const Trace trace = profile.Read();
    EXPECT_EQ(TotalUs(trace, WorkKind::kHost), 178 + 102) << name;
    EXPECT_EQ(StartsUs(trace, {1000}).at("after"), 2205) << name;
  }
}

TEST(KinetoWork, ALaunchWaitsWhileTheQueueIsFull) {
  ProfileWriter profile;
  profile.Call("allreduce", 1000, "", 9000, kCompute);
  for (int index = 0; index < 300; ++index) {
    profile.Kernel(1100 + 3 * index, 10100 + 20 * index, 20, kCompute, "queued");
  }
  profile.Event("cuda_runtime", "cudaLaunchKernel", 2000, 8105, R"("correlation": 1)")
      .Event("kernel", "last", 16100, 20, R"("correlation": 1, "stream": 7)");
  EXPECT_EQ(TotalUs(profile.Read(), WorkKind::kHost), 978 + 5);
}

ProfileWriter ThreeSteps(int start_us) {
  ProfileWriter profile;
  profile.Annotation("ProfilerStep#0", start_us, 1000)
      .Kernel(start_us + 10, start_us + 15, 10, kCompute, "gemm")
      .Call("allreduce", start_us + 100)
      .Annotation("ProfilerStep#1", start_us + 1000, 1000)
      .Kernel(start_us + 1010, start_us + 1015, 10, kCompute, "gemm")
      .Kernel(start_us + 1020, start_us + 1025, 10, kCompute, "gemm")
      .Annotation("ProfilerStep#2", start_us + 2000, 100)
      .Kernel(start_us + 2010, start_us + 2015, 10, kCompute, "gemm");
  return profile;
}

TEST(KinetoWork, AStepWithoutACallIsWholeButOneThatWasCutIsNot) {
  EXPECT_EQ(StepsOf(ThreeSteps(1000).Read()), (Numbers{0, 1, 1, -1}));
}

TEST(KinetoWork, CapturesAreJoinedWithoutTheirPause) {
  const Trace trace =
      ReadFiles({{"a.json", ThreeSteps(1000).Text()}, {"b.json", ThreeSteps(900000).Text()}});
  EXPECT_EQ(StepsOf(trace), (Numbers{0, 1, 1, -1, 2, 3, 3, -1}));
  EXPECT_EQ(StartsUs(trace).at("gemm"), 3100 + 2015);
}

TEST(KinetoWork, ACallsSiteIsTheUsersFunctionOrElseItsModuleOrAnnotation) {
  ProfileWriter profile;
  profile.Kernel(10, 15, 10, kCompute, "gemm")
      .Annotation("forward", 900, 3000)
      .Event("python_function", "nn.Module: Attention_0", 950, 2000)
      .Event("python_function", "train.py(3): step", 960, 500)
      .Event("python_function", "model.py(7): sync", 970, 400)
      .Event("python_function", "torch/distributed/c10d.py(9): all_reduce", 980, 300)
      .Event("python_function", "<built-in function collect>", 1500, 200);
  for (const int start : {1000, 2000, 3000}) profile.Call("allreduce", start);
  const Trace trace = profile.Read();
  const WorkGraph& graph = WorkOf(trace);
  std::vector<std::string> sites;
  for (const ActivityId id : CallActivities(graph))
    sites.push_back(graph.labels[graph.activities[id].label]);
  EXPECT_EQ(sites,
            (std::vector<std::string>{"model.py(7): sync", "nn.Module: Attention_0", "forward"}));
  EXPECT_EQ(TotalUs(trace, WorkKind::kHost, "garbage collection"), 200);
}

ProfileWriter& GlooCall(ProfileWriter& profile, int start_us, int duration_us) {
  return profile.Operator("c10d::allreduce_", start_us, 20)
      .OnThread(9)
      .Annotation("gloo:all_reduce", start_us + 10, duration_us)
      .OnThread(500);
}

TEST(KinetoWork, OnCpusOperatorsAreComputeAndASilenceUntilACallEndsIsAWait) {
  ProfileWriter profile;
  profile.Annotation("enumerate(DataLoader)#__next__", 0, 900).Operator("aten::stack", 0, 500);
  GlooCall(profile, 1000, 50000)
      .Operator("aten::linear", 1100, 20000)
      .Operator("aten::mm", 1200, 19000)
      .Operator("aten::add", 51100, 100);
  const Trace trace = profile.Read();
  EXPECT_EQ(WorkOf(trace).source, WorkSource::kCpuProfile);
  EXPECT_EQ(TotalUs(trace, WorkKind::kCompute), 20100);
  EXPECT_EQ(TotalUs(trace, WorkKind::kHost, "enumerate(DataLoader)#__next__"), 900);
  EXPECT_EQ(StartsUs(trace).at("aten::add"), 51100);
  EXPECT_EQ(StartsUs(trace, {1000}).at("aten::add"), 21190);
  EXPECT_EQ(StartsUs(trace, {90000}).at("aten::linear"), 1100);
}

TEST(KinetoWork, OnCpusABlockingCallIsAwaitedHoweverLongTheThreadThenSleeps) {
  ProfileWriter profile;
  GlooCall(profile, 1000, 100).Operator("aten::add", 90000, 100);
  EXPECT_EQ(StartsUs(profile.Read(), {5100}).at("aten::add"), 95000);
}

TEST(KinetoWork, OnCpusAReceiveIsAwaitedWhereItsAnnotationEnds) {
  ProfileWriter profile;
  profile.Operator("c10d::recv_", 1000, 20)
      .Annotation("gloo:recv", 1010, 20150)
      .Operator("aten::mm", 1100, 20000)
      .Operator("aten::add", 21200, 100)
      .Event("cuda_runtime", "cudaGetDeviceCount", 30000, 5, R"("correlation": 1)");
  const Trace trace = profile.Read();
  EXPECT_EQ(StartsUs(trace, {50000}).at("aten::mm"), 1100);
  EXPECT_EQ(StartsUs(trace, {50000}).at("aten::add"), 51050);
}

TEST(KinetoWork, OnCpusAPauseInBackwardIsNoWaitForABucket) {
  const std::string engine = "autograd::engine::evaluate_function: ";
  ProfileWriter profile;
  profile.Operator(engine + "torch::autograd::AccumulateGrad", 900, 200);
  GlooCall(profile, 1000, 3000)
      .Operator(engine + "MmBackward0", 4100, 30000)
      .Operator("aten::mm", 4100, 30000)
      .Operator("aten::copy_", 34200, 100);
  const Trace trace = profile.Read();
  EXPECT_EQ(StartsUs(trace, {90000}).at("MmBackward0"), 4100);
  EXPECT_GT(StartsUs(trace, {90000}).at("aten::copy_"), 91000);
}

}  // namespace
}  // namespace commreplay
