#include <fmt/core.h>

#include <bit>
#include <random>

#include "record/mpi/records.h"
#include "report/check/check.h"
#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/compute/pacing.h"
#include "trace/fill/schedule.h"

namespace commreplay {
namespace {

using record::mpi::CallRecord;
using record::mpi::Function;

constexpr int64_t kMs = 1'000'000;

// One process's file. Times are in milliseconds after MPI_Init, and 0 is "never".
class File {
 public:
  File(int32_t rank, int32_t size) {
    header = {.version = 1,
              .source = record::Source::kMpi,
              .rank = rank,
              .world_size = size,
              .started_ns = 1,
              .started_unix_ns = 1000 * kMs,
              .opened_ns = 1,
              .exited_ns = 1};
    record::kMagic.copy(header.magic, sizeof header.magic);
    Add(record::mpi::ListRecord{
        .count = 1,
        .items = {std::bit_cast<uint64_t>(record::mpi::Run{0, static_cast<uint64_t>(size), 1})}});
    Add(record::mpi::CommunicatorRecord{.members = 1, .size = size, .position = rank});
  }

  File& Blocking(Function function, int32_t peer, int32_t tag, int64_t bytes, int64_t start,
                 int64_t end) {
    CallRecord call = Described(function, peer, tag, bytes, start);
    call.returned_ns = Time(end);
    return Add(call);
  }

  File& Posted(Function function, int32_t peer, int32_t tag, int64_t bytes, int64_t start,
               int64_t awaited, int64_t completed) {
    CallRecord call = Described(function, peer, tag, bytes, start);
    call.flags |= CallRecord::kNonBlocking;
    call.returned_ns = call.start_ns;
    call.awaited_ns = Time(awaited);
    call.completed_ns = Time(completed);
    return Add(call);
  }

  File& Barrier(int64_t start, int64_t end) {
    return Blocking(Function::kBarrier, 0, 0, 0, start, end);
  }

  File& Add(const auto& record) {
    records_.append(reinterpret_cast<const char*>(&record), sizeof record);
    header.file_bytes = sizeof header + records_.size();
    return *this;
  }

  [[nodiscard]] NamedContents Contents() const {
    return {fmt::format("host.{}.mpi.crec", 100 + header.rank),
            std::string(reinterpret_cast<const char*>(&header), sizeof header) + records_};
  }

  record::FileHeader header{};

 private:
  static int64_t Time(int64_t ms) { return ms == 0 ? 0 : 1 + ms * kMs; }

  CallRecord Described(Function function, int32_t peer, int32_t tag, int64_t bytes, int64_t start) {
    return {.function = function,
            .flags = CallRecord::kResolved,
            .communicator = 2,
            .peer = peer,
            .tag = tag,
            .sequence = IsCollective(function) ? collectives_++ : 0,
            .bytes = bytes,
            .start_ns = Time(start)};
  }

  std::string records_;
  uint32_t collectives_ = 0;
};

Trace Read(const std::vector<File>& files, const ReadOptions& options = {}) {
  std::vector<NamedContents> contents;
  for (const File& file : files) contents.push_back(file.Contents());
  return ReadFiles(contents, options);
}

// Such as "send8 [recv4 send4] barrier".
std::string LaunchesOf(const Trace& trace, int32_t rank) {
  const Program& program = trace.programs[trace.ranks[rank].program];
  std::string text;
  for (const Launch& launch : Launches(program)) {
    std::string calls;
    for (int32_t index = launch.first_call; index < launch.end_call; ++index) {
      const Call& call = program.calls[index];
      calls += fmt::format("{}{}{}", calls.empty() ? "" : " ", Name(call.op),
                           Bytes(call) ? std::to_string(*Bytes(call)) : "");
    }
    text += (text.empty() ? "" : " ") + (launch.call_count() > 1 ? '[' + calls + ']' : calls);
  }
  return text;
}

// When the rank's work ends if every launch takes so long.
int64_t EndMs(const Trace& trace, int32_t rank, int64_t launch_ms) {
  const RankTrace& traced = trace.ranks[rank];
  const Pacing pacing =
      PacingOf(trace.work[*traced.work], Launches(trace.programs[traced.program]));
  std::vector<int32_t> ready;
  PacingWalk walk(pacing, 0, ready);
  for (int32_t launch = 0; launch < pacing.launches; ++launch) {
    walk.End(launch, *walk.ReadyNs(launch) + launch_ms * kMs, ready);
  }
  return *walk.EndOfWorkNs() / kMs;
}

using enum Function;

TEST(RecordedMpi, MessagesThatOvertakePairByTag) {
  const Trace trace =
      Read({File(0, 2).Posted(kSend, 1, 7, 70, 1, 9, 10).Posted(kSend, 1, 8, 80, 2, 9, 10),
            File(1, 2).Blocking(kRecv, 0, 8, 80, 3, 4).Blocking(kRecv, 0, 7, 70, 5, 6)});
  EXPECT_EQ(LaunchesOf(trace, 0), "send80 send70");
  EXPECT_EQ(LaunchesOf(trace, 1), "recv80 recv70");
  EXPECT_EQ(CheckTrace(trace).verdict(), "ok");
}

TEST(RecordedMpi, AnEarlyReceiveTakesItsPlaceWithItsMessage) {
  const Trace trace = Read({File(0, 2).Posted(kRecv, 1, 0, 4, 1, 5, 7).Barrier(2, 3),
                            File(1, 2).Barrier(2, 3).Blocking(kSend, 0, 0, 4, 6, 7)});
  EXPECT_EQ(LaunchesOf(trace, 0), "barrier recv4");
  EXPECT_EQ(CheckTrace(trace).verdict(), "ok");
}

TEST(RecordedMpi, SendsThatWereBufferedAreNoDeadlock) {
  for (const int64_t bytes : {4, 1 << 20}) {
    std::vector<File> files;
    for (const int32_t rank : {0, 1}) {
      files.emplace_back(rank, 2)
          .Blocking(kSend, 1 - rank, 0, bytes, 1, 2)
          .Blocking(kRecv, 1 - rank, 0, bytes, 3, 4);
      files.back().header.host[0] = static_cast<char>('a' + rank);
    }
    EXPECT_EQ(CheckTrace(Read(files)).verdict(), "ok");
  }
}

TEST(RecordedMpi, WorkOverlapsWhatIsNotAwaitedAndLeavesOutWaits) {
  const auto halo = [](int32_t rank) {
    return File(rank, 2)
        .Posted(kRecv, 1 - rank, 0, 4, 10, 30, 50)
        .Posted(kSend, 1 - rank, 0, 4, 10, 30, 50)
        .Blocking(kOneSided, 0, 0, 0, 50, 53)
        .Blocking(kFinalize, 0, 0, 0, 60, 99);
  };
  const Trace trace = Read({halo(0), halo(1)});
  EXPECT_EQ(LaunchesOf(trace, 0), "[recv4 send4]");
  EXPECT_EQ(EndMs(trace, 0, 40), 60);
  EXPECT_EQ(EndMs(trace, 0, 15), 40);
  EXPECT_EQ(EndMs(trace, 0, 100), 120);
  EXPECT_EQ(LaunchesOf(Read({halo(1)}), 0), "[recv4 send4]");
}

TEST(RecordedMpi, AnExchangeAsksForItsMessagesBeforeItSends) {
  const auto sendrecv = [](int32_t rank, int64_t start) {
    return File(rank, 2)
        .Blocking(kSend, 1 - rank, 0, 100'000, start, 50)
        .Blocking(kRecv, 1 - rank, 0, 100'000, start, 50);
  };
  const Trace trace = Read({sendrecv(0, 10), sendrecv(1, 30)});
  for (const int32_t rank : {0, 1}) EXPECT_EQ(LaunchesOf(trace, rank), "[recv100000 send100000]");
}

TEST(RecordedMpi, TimeInAProbeIsWaitingForItsMessage) {
  const Trace trace =
      Read({File(0, 2).Blocking(kProbe, 1, 0, 4, 1, 50).Blocking(kRecv, 1, 0, 4, 52, 53),
            File(1, 2).Blocking(kSend, 0, 0, 4, 49, 50)});
  EXPECT_EQ(EndMs(trace, 0, 0), 3);
}

TEST(RecordedMpi, AKilledJobShowsWhoWaitsForWhom) {
  std::vector<File> files = {File(0, 3), File(1, 3), File(2, 3)};
  files[0].Posted(kSend, 1, 0, 4, 1, 3, 0).Posted(kRecv, 2, 0, 4, 2, 3, 0);
  files[1].Blocking(kRecv, 0, 0, 4, 1, 2).Posted(kRecv, record::mpi::kAny, 0, 4, 3, 0, 0);
  for (File& file : files) file.header.exited_ns = 0;
  const Check check = CheckTrace(Read(files));
  ASSERT_EQ(check.waits().listed_size(), 1);
  EXPECT_TRUE(Mentions(check.waits().listed(0), {"rank 0", "for rank 2"}));
}

TEST(RecordedMpi, AReceiveFromAnySourceWaitsForAllOthers) {
  std::vector<File> files = {File(0, 3), File(1, 3), File(2, 3)};
  for (File& file : files) file.Barrier(1, 2).header.exited_ns = 0;
  files[0].Blocking(kRecv, record::mpi::kAny, 0, 4, 3, 0);
  const Check check = CheckTrace(Read(files));
  ASSERT_EQ(check.waits().listed_size(), 1);
  EXPECT_TRUE(Mentions(check.waits().listed(0), {"rank 0", "any of ranks 1-2"}));
}

// Each rank posts its messages in an order of its own, and waits for them some time later.
std::vector<File> RandomJob(std::mt19937& random) {
  struct Post {
    Function function;
    int32_t peer, tag;
    int64_t start, completed;
  };
  constexpr int32_t kRanks = 4;
  std::vector<std::vector<Post>> posts(kRanks);
  const auto below = [&](int32_t end) { return static_cast<int32_t>(random() % end); };
  for (int32_t tag = 0; tag < 40; ++tag) {
    const int64_t sent = 100 + below(40);
    const int64_t posted = 80 + below(80);
    const int64_t met = std::max(sent, posted);
    const int32_t from = below(kRanks);
    const int32_t to = below(kRanks);
    posts[from].push_back({kSend, to, tag, sent, (below(2) == 0 ? sent : met) + 1 + below(5)});
    posts[to].push_back({kRecv, from, tag, posted, met + 1 + below(20)});
  }
  std::vector<File> files;
  for (int32_t rank = 0; rank < kRanks; ++rank) {
    File& file = files.emplace_back(rank, kRanks);
    file.header.started_unix_ns += below(2) * below(100) * kMs;  // Its clock is wrong.
    file.Posted(kBarrier, 0, 0, 0, 90 + below(30), 120, 121 + below(30));
    for (const auto& [function, peer, tag, start, completed] : posts[rank]) {
      file.Posted(function, peer, tag, tag, start, completed - below(2), completed);
    }
  }
  return files;
}

TEST(RecordedMpi, AnyJobThatEndedCanBeRun) {
  std::mt19937 random(1);
  for (int job = 0; job < 40; ++job) {
    const Schedule schedule = PrepareToRun(Read(RandomJob(random)));
    EXPECT_EQ(schedule.operations.size(), 41);
    EXPECT_EQ(CountOfNotes(schedule.trace.notes, NoteId::kCallsReordered), 0);
  }
}

TEST(RecordedMpi, DamageIsAnErrorUnlessSalvaged) {
  const File whole = File(0, 1).Barrier(1, 2).Barrier(3, 4);
  NamedContents cut = whole.Contents();
  cut.contents.resize(cut.contents.size() - 10);
  const NamedContents wrong_peer =
      File(0, 1).Barrier(1, 2).Blocking(kSend, 5, 0, 4, 3, 4).Contents();
  for (const NamedContents& file : {cut, wrong_peer}) {
    EXPECT_TRUE(Mentions(ErrorOf([&] { ReadFiles({file}); }), {file.name, "--salvage"}));
    EXPECT_EQ(CountCalls(ReadFiles({file}, {.salvage = true})), 1);
  }
  File later = whole;
  later.header.version = 2;
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read({later}); }), {"later"}));
}

// The "messages" scenario of programs/mpi_job.cc, as the first layout stored it.
TEST(RecordedMpi, FilesOfTheFirstLayoutOpen) {
  const Trace trace = ReadTrace(std::vector{SourcePath("tests/fixtures/recorded_v1.0.mpi.crec"),
                                            SourcePath("tests/fixtures/recorded_v1.1.mpi.crec")});
  EXPECT_EQ(CountCalls(trace), 38);
  EXPECT_EQ(CheckTrace(trace).verdict(), "ok");
}

TEST(RecordedMpi, RecordsOfALaterReleaseAreCounted) {
  const Trace trace = Read({File(0, 1).Add(CallRecord{.kind = 99}).Barrier(1, 2)});
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUnknownRecordKind), 1);
}

}  // namespace
}  // namespace commreplay
