// Who reads what. Each rank has a folder of its own here, as if on a host with a disk of its own.

#include <fmt/core.h>

#include "tests/replay/launched/launcher.h"
#include "trace/base/text.h"
#include "trace/formats/ctrace/ctrace.h"

namespace commreplay {
namespace {

constexpr int64_t kCalls = 100;
constexpr int64_t kBytesOfCalls = kCalls * sizeof(Call);
const Words kRunOnce = {"--trace-path", "job.ctrace", "--warmup", "0", "--passes", "1"};

// Three ranks, each with a program of its own. Rank 2's is the last thing in the file.
Trace Job(int64_t bytes) {
  std::vector<std::vector<Call>> ranks;
  for (int32_t rank = 0; rank < 3; ++rank) {
    ranks.emplace_back(kCalls, Collective(Op::kAllReduce, bytes, 3)).front().coalesced = rank;
  }
  return TraceOf(ranks);
}

std::string WithRank2Damaged(std::string file) {
  file.back() ^= 1;
  return file;
}

void PutOnHosts(const Launcher& launcher, const std::vector<NamedContents>& file_by_rank) {
  for (size_t rank = 0; rank < file_by_rank.size(); ++rank) {
    launcher.folder().Write(fmt::format("host{}/{}", rank, file_by_rank[rank].name),
                            file_by_rank[rank].contents);
  }
}

int64_t BytesHandedTo(const Launcher& launcher, int32_t rank) {
  const std::string line = launcher.LogLines(0, fmt::format("inputs {} ", rank)).at(0);
  return ParseInteger(Split(line, ' ').back()).value();
}

void ExpectToHaveIssued(const Launcher& launcher, int32_t rank, std::string_view size) {
  const Words issued = launcher.LogLines(rank, "launch all_reduce");
  EXPECT_EQ(issued.size(), kCalls);
  for (const std::string& line : issued) ASSERT_TRUE(Mentions(line, {size}));
}

TEST_P(Backends, LetsEachRankReadItsOwnCallsAndNoOthers) {
  const Launcher launcher = For(Job(64));
  const std::string file = EncodeCtrace(Job(64));
  PutOnHosts(launcher,
             {{"job.ctrace", file}, {"job.ctrace", WithRank2Damaged(file)}, {"job.ctrace", file}});
  launcher.Succeed(kRunOnce);
  for (const int32_t rank : {1, 2}) {
    if (UnderMpiexec()) {  // Only MPI is spied on.
      EXPECT_LT(BytesHandedTo(launcher, rank), kBytesOfCalls / 4);
    }
    ExpectToHaveIssued(launcher, rank, "bytes=64 ");
  }
}

TEST_P(Backends, SendsItsCallsToARankWithAStaleFileOrNone) {
  const Launcher launcher = For(Job(64));
  PutOnHosts(launcher, {{"job.ctrace", EncodeCtrace(Job(64))},
                        {"job.ctrace", EncodeCtrace(Job(32))},
                        {"unrelated", ""}});
  launcher.Succeed(kRunOnce);
  for (const int32_t rank : {1, 2}) {
    if (UnderMpiexec()) {
      EXPECT_GT(BytesHandedTo(launcher, rank), kBytesOfCalls);
    }
    ExpectToHaveIssued(launcher, rank, "bytes=64 ");
  }
}

TEST_P(Backends, NamesTheRankWhoseCopyIsDamaged) {
  const Launcher launcher = For(Job(64));
  const std::string file = EncodeCtrace(Job(64));
  PutOnHosts(launcher,
             {{"job.ctrace", file}, {"job.ctrace", file}, {"job.ctrace", WithRank2Damaged(file)}});
  const Outcome outcome = launcher.Run(kRunOnce);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(Mentions(outcome.err, {"rank 2 on ", "job.ctrace: is damaged"}));
  EXPECT_TRUE(launcher.LogLines(0, "launch").empty());
}

TEST_P(Backends, LeavesTheFileToRank0IfOnlyAPartIsWanted) {
  const Launcher launcher = For(Job(64));
  const std::string file = EncodeCtrace(Job(64));
  PutOnHosts(launcher,
             {{"job.ctrace", file}, {"job.ctrace", file}, {"job.ctrace", WithRank2Damaged(file)}});
  EXPECT_EQ(launcher.Succeed({"--trace-path", "job.ctrace", "--max-ops", "2"}).total_calls(),
            3 * 2);
}

TEST_P(Backends, ParsesOtherFormatsOnRank0Alone) {
  const Launcher launcher = For(Job(64));
  const NamedContents cut = {"job.json", R"([{"comms": "barr)"};
  PutOnHosts(launcher, {{"job.json", R"([{"comms": "barrier", "world_size": 3}])"}, cut, cut});
  EXPECT_EQ(launcher.Succeed({"--trace-path", "job.json"}).total_calls(), 3);
}

}  // namespace
}  // namespace commreplay
