// A replay issues what the job issued: its buffers, its reductions and the compute beside them.

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "tests/replay/launched/spans.h"
#include "tests/replay/paced_graphs.h"
#include "tests/support/paths.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr int kNcclAverage = 4;

int64_t CountLaunches(const Launcher& launcher, std::string_view having, int32_t rank = 0) {
  return std::ranges::count_if(launcher.LogLines(rank, "launch"),
                               [&](const std::string& line) { return Contains(line, having); });
}

// The number that ends each of a rank's lines with this start.
std::vector<int64_t> LastNumbers(const Launcher& launcher, int32_t rank, std::string_view start) {
  std::vector<int64_t> numbers;
  for (const std::string& line : launcher.LogLines(rank, start)) {
    numbers.push_back(ParseInteger(line.substr(line.find_last_of(" =") + 1)).value());
  }
  return numbers;
}

std::vector<Call> EveryOp(int32_t ranks, Buffers buffers) {
  std::vector<Call> calls;
  for (const Op op : {Op::kAllReduce, Op::kAllGather, Op::kReduceScatter, Op::kAllToAll,
                      Op::kBroadcast, Op::kReduce, Op::kGather, Op::kScatter}) {
    for (const int32_t root : {0, ranks - 1}) {
      Call& call = calls.emplace_back(Collective(op, root == 0 ? 28 : 5604, ranks));
      call.buffers = buffers;
      if (HasRoot(op)) call.peer = root;
    }
  }
  return calls;
}

// With a core for each rank, MPI's blocking calls are used.
TEST_P(Backends, ValidatesEveryOpInPlaceAndOutOfPlace) {
  for (const int32_t ranks : {1, 2, 3}) {
    std::vector<Call> calls = EveryOp(ranks, Buffers::kInPlace);
    for (const Call& call : EveryOp(ranks, Buffers::kOutOfPlace)) calls.push_back(call);
    const Launcher launcher = For(OnAllRanks(ranks, calls));
    const Result result = launcher.Succeed({"--validate"});
    const int64_t passes = 4;
    EXPECT_EQ(std::ranges::count_if(launcher.LogLines(ranks - 1, "launch all_"),
                                    [](auto& line) { return Contains(line, "in_place=true"); }),
              passes * (OnNccl() ? 4 : 2));
    // NCCL has no all_to_all in place, and MPI's reduce is only on the first member.
    EXPECT_EQ(CountOfNotes(result, NoteId::kIssuedOutOfPlace), OnNccl() ? 2 : ranks > 1 ? 1 : 0);
  }
}

TEST_P(Backends, FindsWrongDataInPlace) {
  Launcher launcher = For(OnAllRanks(2, {With(AllReduce(64), &Call::buffers, Buffers::kInPlace)}));
  launcher.environment = {"STAND_IN_CORRUPT_RANK=1"};
  EXPECT_EQ(launcher.Run({"--validate"}).status, 1);
  EXPECT_EQ(launcher.SavedResult().status(), "wrong data");
}

TEST(Nccl, ComputesTheReductionThatItIsAskedFor) {
  const Launcher launcher("nccl", OnAllRanks(2, {Collective(Op::kReduceScatter, 64, 2)}));
  const Result result = launcher.Succeed({"--reduction", "reduce_scatter=avg", "--validate"});
  EXPECT_EQ(CountLaunches(launcher, "reduction=" + std::to_string(kNcclAverage)), 4);
  EXPECT_EQ(result.environment().settings().at("reduction"), "reduce_scatter=average");
}

// Only rank 1 is in both pairs, and only rank 0 sends, so no two ranks have the same layout.
Trace JobOfUnlikeRanks() {
  const auto coalesced = [](const Call& call) { return With(call, &Call::coalesced, 0); };
  const std::vector<Call> on_all = {
      With(Collective(Op::kAllGather, 3000, 3), &Call::buffers, Buffers::kInPlace),
      coalesced(Collective(Op::kReduceScatter, 9000, 3)), coalesced(AllReduce(20000))};
  std::vector<std::vector<Call>> calls = {{SendTo(2, 70000), AllReduce(512, 1)},
                                          {AllReduce(512, 1), AllReduce(9000, 2)},
                                          {RecvFrom(0, 70000), AllReduce(9000, 2)}};
  for (std::vector<Call>& own : calls) own.insert(own.end(), on_all.begin(), on_all.end());
  return TraceOf(calls, {{{0, 1}, {2}}, {{0}, {1, 2}}});
}

TEST(Nccl, RegistersWindowsWithTheSameOffsetsOnUnlikeRanks) {
  Launcher launcher("nccl", JobOfUnlikeRanks());
  launcher.environment = {"STAND_IN_FULL_RANK=2"};
  const Result result = launcher.Succeed({"--register-buffers", "--validate", "--passes", "6"});
  EXPECT_EQ(result.environment().settings().at("register-buffers"), "on");
  EXPECT_EQ(CountLaunches(launcher, "memory=window"), 8 * 3);
  EXPECT_EQ(CountLaunches(launcher, "memory=plain"), 0);
  launcher.Succeed({"--register-buffers", "--cuda-graph", "--warmup", "2"});
}

TEST(Nccl, RegistersAsFarAsAnOldLibraryCan) {
  Launcher launcher("nccl", OnAllRanks(2, {AllReduce(64)}));
  launcher.environment = {"STAND_IN_NCCL_VERSION=22105"};
  launcher.Succeed({"--register-buffers", "--validate"});
  EXPECT_EQ(CountLaunches(launcher, "memory=registered"), 4);
  launcher.environment = {"STAND_IN_NCCL_VERSION=21805"};
  const Outcome refused = launcher.Run({"--register-buffers"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_TRUE(Mentions(refused.err, {"--register-buffers", "2.19", "2.18.5"}));
}

TEST(Nccl, RegistersByDefaultOnlyWhatRanAsSymmetricKernels) {
  const Call symmetric = With(AllReduce(64), &Call::choice, Choice{Algorithm::kSymmetric});
  Launcher launcher("nccl", TraceOf({{symmetric, AllReduce(64)}, {AllReduce(64), AllReduce(64)}}));
  EXPECT_EQ(launcher.Succeed().environment().settings().at("register-buffers"), "as recorded");
  EXPECT_EQ(CountLaunches(launcher, "memory=window", 1), 3);
  EXPECT_EQ(CountLaunches(launcher, "memory=plain", 1), 3);

  const Result off = launcher.Succeed({"--no-register-buffers"});
  EXPECT_EQ(off.environment().settings().at("register-buffers"), "off");
  EXPECT_EQ(CountLaunches(launcher, "memory=plain"), 6);

  launcher.environment = {"STAND_IN_NCCL_VERSION=21805"};
  EXPECT_EQ(CountOfNotes(launcher.Succeed({"--validate"}), NoteId::kNoSymmetricKernels), 1);
}

// Puts the stand-in on the library path with another ending to its version line.
void UseStandInBuiltWith(std::string_view ending, Launcher& launcher) {
  std::string library = ContentsOf(BuildPath("stand_in/libstand_in.so"));
  library.replace(library.find("+cuda12.9"), ending.size(), ending);
  const TempFolder& folder = launcher.folder();
  folder.Write("lib/libnccl.so.2", library);
  std::filesystem::create_symlink("libnccl.so.2", folder.PathOf("lib/libcuda.so.1"));
  launcher.environment = {"LD_LIBRARY_PATH=" + folder.PathOf("lib")};
}

TEST(Nccl, SaysWhenItsOwnBuildCostsTheOverlap) {
  const auto result_with = [](std::string_view ending) {
    Launcher launcher("nccl", TwoGroupsAndALateRank(/*first_waits_after=*/1));
    UseStandInBuiltWith(ending, launcher);
    return launcher.Succeed();
  };
  EXPECT_EQ(CountOfNotes(result_with("+cuda12.2"), NoteId::kStreamsSerialised, "12.2"), 1);
  const Result recent = result_with("+cuda12.3");
  EXPECT_EQ(CountOfNotes(recent, NoteId::kStreamsSerialised), 0);
  EXPECT_EQ(CountOfNotes(recent, NoteId::kNcclBuildUnknown), 0);
  EXPECT_EQ(CountOfNotes(result_with("+unknown"), NoteId::kNcclBuildUnknown), 1);
}

TEST(Nccl, StartsNoCallBeforeASlowPeerHasQueuedIt) {
  constexpr size_t kCalls = 140;
  // Rank 0's first calls put its own windows out of step with rank 1's.
  constexpr size_t kOwnCalls = 10;
  std::vector<std::vector<Call>> calls = {std::vector(kOwnCalls, AllReduce(8, 1)), {}};
  for (std::vector<Call>& own : calls) own.insert(own.end(), kCalls, AllReduce(8));
  for (const char* start : {"nccl", "sockets"}) {
    Launcher launcher(start, TraceOf(calls, {{{0}, {1}}}));
    launcher.environment = {"STAND_IN_SLOW_HOST_RANK=1"};
    // On a busy machine the watchdog may open a gate.
    for (int run = 1; CountOfNotes(launcher.Succeed({"--passes", "1"}), NoteId::kHostStalled) > 0;
         ++run) {
      ASSERT_LT(run, 20) << "the host stalls in every run";
    }
    const std::vector<int64_t> started = LastNumbers(launcher, 0, "started");
    const std::vector<int64_t> queued = LastNumbers(launcher, 1, "queued");
    ASSERT_EQ(started.size(), 2 * (kOwnCalls + kCalls));
    ASSERT_EQ(queued.size(), 2 * kCalls);
    for (size_t back = 0; back < kCalls; ++back) {
      ASSERT_GT(started.rbegin()[back], queued.rbegin()[back]) << start << ", call -" << back;
    }
  }
}

// Rank 0 has a kernel beside a call for which rank 1 is late, and another after it.
Trace JobWithKernels(int64_t kernel_ns) {
  Trace trace = OnAllRanks(2, {AllReduce(64), AllReduce(64)});
  WorkGraph own;
  AddCall(own);
  AddCompute(own, kernel_ns);
  AddCompute(own, kernel_ns, {{AddCall(own)}});
  SetWork(own, 0, trace);
  WorkGraph late;
  AddCall(late, {{AddActivity(late, {.kind = WorkKind::kHost, .duration_ns = kHoldNs}, {})}});
  AddCall(late);
  SetWork(late, 1, trace);
  return trace;
}

TEST(Nccl, RunsProductsOnlyWhileTheRecordedKernelsRan) {
  constexpr int64_t kKernelUs = 150'000;
  const Launcher launcher("nccl", JobWithKernels(kKernelUs * 1000));
  const Result result = launcher.Succeed({"--compute", "gemm", "--validate", "--passes", "1"});
  EXPECT_EQ(result.mode(), "paced");
  EXPECT_EQ(result.environment().settings().at("compute"), "gemm");
  EXPECT_EQ(launcher.LogLines(1, "product"), Words()) << "its host worked, and not its GPU";
  for (const char* beside : {"product calls=2", "product calls=0"}) {
    int64_t total_us = 0;
    for (const int64_t time_us : LastNumbers(launcher, 0, beside)) total_us += time_us;
    EXPECT_GT(total_us, 0) << beside;
    EXPECT_LE(total_us, 2 * kKernelUs * 1.1) << beside << ", in two passes";
  }
}

TEST(Nccl, SaysWhatProductsNeed) {
  const auto refusal = [](const Launcher& launcher, Words flags) {
    flags.insert(flags.end(), {"--compute", "gemm"});
    const Outcome outcome = launcher.Run(flags);
    EXPECT_EQ(outcome.status, 2);
    return outcome.err;
  };
  const Launcher launcher("nccl", JobWithKernels(1000));
  EXPECT_TRUE(Mentions(refusal(launcher, {"--cublas-library", "/absent/libcublas.so"}),
                       {"cuBLAS is missing", "/absent/libcublas.so"}));
  EXPECT_TRUE(Mentions(refusal(launcher, {"--mode", "chained"}), {"--mode paced"}));
  EXPECT_TRUE(Mentions(refusal({"mpi", JobWithKernels(1000)}, {}), {"--backend nccl"}));
  EXPECT_TRUE(Mentions(refusal({"nccl", OnAllRanks(2, {AllReduce(8)})}, {}), {"the compute"}));
}

}  // namespace
}  // namespace commreplay
