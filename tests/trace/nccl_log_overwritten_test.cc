#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <random>

#include "tests/support/harness.h"
#include "tests/trace/nccl_log_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"

namespace commreplay::nccl_log {
namespace {

TEST(NcclLog, AFileThatProcessesOverwroteIsRefused) {
  const std::string counted =
      Counted("n:1", {1, 2}) + Counted("n:2", {3, 4}) + Counted("n:1", {5, 6});
  const std::string stuck = Init("n:1", {}, 0) + Counted("n:1", {0, 0}) + Counted("n:2", {0});
  for (const std::string& log : {counted, stuck}) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { Read(log); }), {"job.log", "%p", "--salvage"}));
    EXPECT_EQ(CountOfNotes(Read(log, {.salvage = true}).notes, NoteId::kOverwrittenLog), 1);
  }
  // CUDA graphs leave the same gaps on all ranks.
  EXPECT_FALSE(Read(Counted("n:1", {1, 2, 5, 6}) + Counted("n:2", {1, 2, 5, 6})).coverage.sampled);
}

// Four processes log the same 60 calls, each at its own offset in one file and at its own pace.
std::string WrittenOver(uint32_t seed, bool counts, bool equal_lines) {
  constexpr int kCalls = 60;
  std::mt19937 random(seed);
  std::array<int, 4> done{};
  std::array<size_t, 4> offsets{};
  std::string file;
  for (int call = 0; call < kCalls; call += 3) {
    std::array<int, 4> order = {0, 1, 2, 3};
    std::ranges::shuffle(order, random);
    for (const int rank : order) {
      for (; done[rank] < call + 3; ++done[rank]) {
        const std::string line =
            Info(fmt::format("node:{}", equal_lines ? 700 + rank : 998 + rank),
                 CallText("AllReduce", {fmt::format("0xa{}", rank), 4},
                          {.count = 100 + done[rank] % 7, .op_count = counts ? done[rank] : 0}),
                 rank);
        file.replace(offsets[rank], line.size(), line);
        offsets[rank] += line.size();
      }
    }
  }
  return file;
}

TEST(NcclLog, OverwritingShowsWithoutInitLinesOrOpCounts) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    const std::string log = WrittenOver(seed, seed % 2 == 0, seed % 4 < 2);
    EXPECT_TRUE(Mentions(ErrorOf([&] { Read(log); }), {"%p", "--salvage"})) << seed;
  }
  const std::string in_turn =
      Counted("n:1", {1, 2, 3, 4, 5, 6}) + Counted("n:2", {7, 8, 9, 10, 11, 12});
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(in_turn); }), {"%p"}));
}

TEST(NcclLog, AJobThatStoppedIsNotTakenForAnOverwrittenFile) {
  const std::string log = Counted("n:1", {0, 0, 0, 0, 0, 0, 0, 0}) + Counted("n:2", {0, 0, 0, 0});
  EXPECT_EQ(Read(log + "loss 2.31\n").ranks.size(), 2);
  EXPECT_EQ(Read(log + Counted("n:2", {0, 0, 0})).ranks.size(), 2);
  EXPECT_FALSE(Read(log, {.timeouts_suffice = true}).coverage.sampled);
}

TEST(NcclLog, WholeLogsMatchAlthoughOpCountJumpsOnOneRank) {
  std::string log = Init("n:1", {}, 0) + Init("n:2", {}, 1);
  for (const int op_count : {0, 1, 2}) {
    log += Info("n:1", CallText("AllReduce", {}, {.op_count = op_count})) +
           Info("n:2", CallText("AllReduce", {}, {.op_count = 3 * op_count}));
  }
  EXPECT_EQ(PrepareToRun(Read(log)).operations.size(), 3);
}

std::string Version(std::string_view process, std::string_view version) {
  return Info(process, fmt::format("NCCL version {}+cuda12.4", version));
}

// A call for each digit, by the process of that number. Each process goes through `sizes` sizes.
std::string InTurns(std::string_view writers, int sizes = 1) {
  std::array<int, 10> done{};
  const int processes = std::ranges::max(writers) - '0';
  std::string log;
  for (const char writer : writers) {
    log += Info(fmt::format("n:{}", writer), CallText("AllReduce", {.size = processes},
                                                      {.count = 1 + done[writer - '0']++ % sizes}));
  }
  return log;
}

std::string Repeated(std::string_view text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST(NcclLog, ALoneVersionLineShowsOverwritingHoweverEvenTheShares) {
  const std::string rccl = Info("n:2", "RCCL version : 2.22.3-HEAD:7d8d67c") +
                           "HIP version  : 6.4.4\nROCm version : 6.4.0\nHostname     : n\n"
                           "Librccl path : /opt/rocm/lib/librccl.so.1\n";
  for (const std::string& head : {Version("n:1", "2.28.9"), rccl}) {
    for (const char* writers : {"12", "111111222222", "121212121212"}) {
      const std::string log = head + InTurns(writers);
      EXPECT_TRUE(Mentions(ErrorOf([&] { Read(log, {.timeouts_suffice = true}); }),
                           {"job.log", "have overwritten", "%p", "--salvage"}));
    }
  }
  const std::string idle = Version("n:1", "2.28.9") + Init("n:2", {}, 1) + Counted("n:1", {0, 0});
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(idle); }), {"have overwritten"}));
  // Before 2.22, only rank 0 prints one.
  EXPECT_EQ(CountCalls(Read(Version("n:1", "2.21.5") + InTurns("111111222222"))), 12);
}

TEST(NcclLog, LinesOfDifferentCommunicatorsDoNotVouchForEachOther) {
  const Comm other{"0xb0"};
  const std::string inits = Init("n:1", {}, 0) + Init("n:2", other, 1, "commId 0x2");
  std::string calls;
  for (int step = 0; step < 12; ++step) {
    calls += Info(step % 2 == 0 ? "n:1" : "n:2", CallText("AllReduce", {}, {.op_count = step})) +
             Info(step % 2 == 0 ? "n:2" : "n:1", CallText("AllGather", other, {.op_count = step}));
  }
  for (const std::string& log : {calls, inits + calls}) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { Read(log); }), {"%p", "--salvage"}));
  }
}

TEST(NcclLog, EqualSharesInRandomTurnsNeedASignThatTheFileIsWhole) {
  const std::string calls = InTurns("11121222221121122112");
  for (const bool is_check : {false, true}) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { Read(calls, {.timeouts_suffice = is_check}); }),
                         {"job.log", "may have overwritten", "%p", "--salvage"}));
  }
  const Trace salvaged = Read(calls, {.salvage = true});
  EXPECT_EQ(CountCalls(salvaged), 20);
  EXPECT_EQ(CountOfNotes(salvaged.notes, NoteId::kOverwrittenLog), 1);

  for (const std::string& sign :
       {Version("n:1", "2.28.9") + Version("n:2", "2.28.9"),
        Init("n:1", {}, 0) + Init("n:2", {}, 1), std::string("NCCL version 2.18.1+cuda12.1\n"),
        std::string("loss 2.31\n")}) {
    EXPECT_EQ(CountCalls(Read(sign + calls)), 20) << sign;
  }
}

TEST(NcclLog, SharedOpCountsShowThatAShortExcerptIsWhole) {
  const std::string excerpt = Counted("n:1", {7, 8, 9, 10}) +
                              Counted("n:2", {5, 6, 7, 8, 9, 10, 11}) + Counted("n:1", {11, 12}) +
                              Counted("n:2", {12});
  EXPECT_EQ(CountCalls(Read(excerpt)), 14);
}

TEST(NcclLog, TurnsTooOrderlyForChanceShowThatAnExcerptIsWhole) {
  const auto is_whole = [](const std::string& writers, int sizes = 1) {
    return CountCalls(Read(InTurns(writers, sizes))) == std::ssize(writers);
  };
  EXPECT_TRUE(is_whole("111111222222"));                           // cat
  EXPECT_TRUE(is_whole("1221211221121"));                          // Blocking calls, cut short.
  EXPECT_TRUE(is_whole("122121344343"));                           // cat of two hosts' output
  EXPECT_TRUE(is_whole(Repeated("111222222111", 20)));             // A wait in each step.
  EXPECT_TRUE(is_whole(Repeated("11121222221121122112", 2), 20));  // Each repeats the other.
  std::string round = "12345678";
  for (char writer = '1'; writer <= '8'; ++writer) round.append(10, writer);
  EXPECT_TRUE(is_whole(round + round));  // Many equal shares.

  const std::string remnant = "eam 0x5\n";
  EXPECT_EQ(CountCalls(Read(remnant + InTurns("111111222222"))), 12);
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(InTurns("111111222222") + remnant); }), {"%p"}));
}

}  // namespace
}  // namespace commreplay::nccl_log
