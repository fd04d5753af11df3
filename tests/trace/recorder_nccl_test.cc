// The reader of the NCCL plugin's records, on what the stand-in cannot be made to do.

#include <fmt/core.h>

#include <algorithm>

#include "record/nccl/records.h"
#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"
#include "trace/match/join.h"
#include "trace/match/stall.h"

namespace commreplay {
namespace {

namespace nccl = record::nccl;
using nccl::CallRecord;

constexpr uint8_t kFloat32 = 2;
constexpr int64_t kStartedNs = 1000;
constexpr int64_t kUnixNs = 1'700'000'000'000'000'000;
constexpr uint64_t kFirstStamp = 5'000'000'000'000;

// Times count from the process's start, on the host and on the GPU.
class PluginRecords {
 public:
  explicit PluginRecords(int64_t pid) { header.pid = pid; }

  uint32_t Join(uint64_t id, int32_t position, int32_t size, int32_t device = 0) {
    const uint32_t number = Add(nccl::CommunicatorRecord{.interface_version = 5,
                                                         .has_gpu_times = 1,
                                                         .stamps_are_ticks = has_ticks,
                                                         .device = device,
                                                         .id = id,
                                                         .position = position,
                                                         .size = size});
    ReadClock(number, 0, 0);
    return number;
  }

  void ReadClock(uint32_t communicator, int64_t gpu_ns, int64_t host_ns) {
    Add(nccl::ClockRecord{.communicator = communicator,
                          .stamp = kFirstStamp + gpu_ns,
                          .seen_ns = kStartedNs + host_ns});
  }

  // Launches the calls together. They start and end at these times, if those are not 0.
  void Launch(std::vector<CallRecord> calls, int64_t start_ns = 0, int64_t end_ns = 0) {
    ++launch_ns_;
    for (CallRecord& call : calls) {
      call.launch_ns = launch_ns_;
      call.start_stamp = start_ns == 0 ? 0 : kFirstStamp + start_ns;
      call.end_stamp = end_ns == 0 ? 0 : kFirstStamp + end_ns;
      Add(call);
    }
  }

  template <record::Record T>
  uint32_t Add(const T& record) {
    records_.append(reinterpret_cast<const char*>(&record), sizeof record);
    return static_cast<uint32_t>(records_.size() / sizeof record - 1);
  }

  void StopAfter(size_t records, record::Stop reason) {
    records_.resize(records * record::kRecordBytes);
    header.stop = reason;
  }

  [[nodiscard]] NamedContents File() const {
    record::FileHeader whole = header;
    std::ranges::copy(record::kMagic, whole.magic);
    whole.file_bytes = sizeof whole + records_.size();
    return {fmt::format("host.{}.nccl.crec", header.pid),
            std::string(reinterpret_cast<const char*>(&whole), sizeof whole) + records_};
  }

  uint8_t has_ticks = 0;
  record::FileHeader header{.version = 1,
                            .source = record::Source::kNccl,
                            .launcher_rank = -1,
                            .launcher_size = -1,
                            .rank = -1,
                            .world_size = -1,
                            .started_ns = kStartedNs,
                            .started_unix_ns = kUnixNs,
                            .opened_ns = kStartedNs,
                            .exited_ns = kStartedNs + 1};

 private:
  std::string records_;
  int64_t launch_ns_ = kStartedNs;
};

CallRecord Launched(uint8_t function, uint64_t count, uint32_t sequence,
                    uint32_t communicator = 0) {
  return {.function = function,
          .type = kFloat32,
          .flags = nccl::kLaunched,
          .channels = 1,
          .communicator = communicator,
          .peer = 0,
          .count = count,
          .stream = communicator + 1,
          .sequence = sequence};
}

CallRecord Transfer(uint8_t function, int32_t peer, uint64_t count, uint32_t number = 0) {
  CallRecord call = Launched(function, count, 0);
  call.peer = peer;
  call.transfer_number = number;
  return call;
}

CallRecord Unreported(CallRecord call, uint8_t flags = nccl::kReturned) {
  call.flags = flags;
  call.channels = 0;
  return call;
}

CallRecord OfKind(record::Kind kind, CallRecord call) {
  call.kind = kind;
  return call;
}

// One process for each member of one communicator, which is record 0.
std::vector<PluginRecords> JobOf(int32_t size) {
  std::vector<PluginRecords> job;
  for (int32_t rank = 0; rank < size; ++rank)
    job.emplace_back(100 - rank).Join(7, rank, size, rank);
  return job;
}

Trace Read(std::span<const PluginRecords> job, const ReadOptions& options = {}) {
  std::vector<NamedContents> files;
  for (const PluginRecords& process : job) files.push_back(process.File());
  return ReadFiles(files, options);
}

std::string Spell(const Trace& trace, int32_t rank) {
  std::string text;
  for (const Call& call : CallsOf(trace, trace.ranks[rank])) {
    text +=
        fmt::format("{}{}:{}", text.empty() ? "" : " ", Name(call.op), Bytes(call).value_or(-1));
  }
  return text;
}

TEST(NcclRecords, TellTheGpusOfOneProcessApart) {
  for (const bool knows_devices : {true, false}) {
    PluginRecords process(1);
    const uint32_t second = process.Join(7, 1, 2, knows_devices ? 3 : -1);
    const uint32_t first = process.Join(7, 0, 2, knows_devices ? 5 : -1);
    process.Launch(
        {Launched(nccl::kAllReduce, 2, 0, first), Launched(nccl::kAllReduce, 2, 0, second)}, 10,
        20);
    const Trace trace = Read({&process, 1});
    ASSERT_EQ(trace.ranks.size(), 2);
    EXPECT_EQ(Spell(trace, 1), "all_reduce:8");
    EXPECT_FALSE(CallsOf(trace, trace.ranks[0])[0].coalesced);
    EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kGpusToldByPosition), knows_devices ? 0 : 1);
  }
}

TEST(NcclRecords, TakeTheLaunchersRanksOnlyIfEachHasItsOwn) {
  for (const bool are_distinct : {true, false}) {
    std::vector<PluginRecords> job = JobOf(2);
    for (int32_t position : {0, 1}) {
      job[position].header.launcher_rank = are_distinct ? 3 - 2 * position : 0;
      job[position].header.launcher_size = 4;
      job[position].Launch({Launched(nccl::kAllReduce, 2, 0)}, 10, 20);
    }
    const Trace trace = Read(job);
    EXPECT_EQ(trace.world_size, are_distinct ? 4 : 2);
    EXPECT_EQ(trace.groups[0].members, are_distinct ? (std::vector{3, 1}) : (std::vector{0, 1}));
  }
}

TEST(NcclRecords, RebuildAnUnevenAllToAllOnAllMembersOrNone) {
  const int64_t counts[3][3] = {{1, 2, 0}, {3, 0, 4}, {5, 6, 0}};
  for (const int32_t issuing : {3, 2}) {
    std::vector<PluginRecords> job = JobOf(3);
    for (int32_t rank = 0; rank < issuing; ++rank) {
      std::vector<CallRecord> calls;
      for (int32_t peer = 0; peer < 3; ++peer) {
        if (counts[rank][peer] > 0)
          calls.push_back(Transfer(nccl::kSend, peer, counts[rank][peer]));
        if (counts[peer][rank] > 0)
          calls.push_back(Transfer(nccl::kRecv, peer, counts[peer][rank]));
      }
      job[rank].Launch(calls, 10, 30);
    }
    const Trace trace = Read(job);
    const Program& program = trace.programs[trace.ranks[1].program];
    if (issuing == 2) {
      EXPECT_EQ(Spell(trace, 1), "send:12 recv:8 send:16 recv:24");
      continue;
    }
    EXPECT_EQ(Spell(trace, 1), "all_to_all:32");
    EXPECT_EQ(program.splits, (std::vector<Splits>{{{12, 0, 16}, {8, 0, 24}}}));
    EXPECT_EQ(trace.ranks[1].times[0].duration_ns, 20);
    EXPECT_EQ(JoinCalls(trace).mismatches.count, 0);
  }
}

TEST(NcclRecords, LeaveAPipelinesExchangeAsItIs) {
  std::vector<PluginRecords> job = JobOf(2);
  for (int32_t rank : {0, 1}) {
    job[rank].Launch({Transfer(nccl::kSend, 1 - rank, 2), Transfer(nccl::kRecv, 1 - rank, 2)}, 10,
                     20);
  }
  EXPECT_EQ(Spell(Read(job), 0), "send:8 recv:8");
}

TEST(NcclRecords, FindTheCopyThatAGatherInPlaceSkips) {
  std::vector<PluginRecords> job = JobOf(2);
  job[0].Launch({Transfer(nccl::kSend, 1, 2)}, 10, 20);
  job[1].Launch({Unreported(Transfer(nccl::kSend, -1, 2), 0), Transfer(nccl::kRecv, 0, 2),
                 Unreported(Transfer(nccl::kRecv, -1, 2))},
                10, 20);
  const Trace trace = Read(job);
  EXPECT_EQ(Spell(trace, 0), "gather:16");
  EXPECT_EQ(CallsOf(trace, trace.ranks[1])[0].peer, 1);
  EXPECT_EQ(CallsOf(trace, trace.ranks[1])[0].buffers, Buffers::kInPlace);
}

// Rank 0's host ran ahead of the replay, and rank 1's did not. The broadcast has no launch event.
TEST(NcclRecords, PutReplaysInTheGpusOrder) {
  std::vector<PluginRecords> job = JobOf(2);
  const CallRecord replay = OfKind(nccl::kReplayedKind, Launched(nccl::kAllReduce, 1, 0));
  for (int32_t rank : {0, 1}) {
    job[rank].Launch({OfKind(nccl::kCapturedKind, replay)});
    if (rank == 1) job[rank].Launch({replay}, 10, 20);
    job[rank].Launch({Unreported(Launched(nccl::kBroadcast, 2, rank))});
    job[rank].Launch({Launched(nccl::kAllGather, 3, 1)}, 30, 40);
    if (rank == 0) job[rank].Launch({replay}, 10, 20);
  }
  const Trace trace = Read(job);
  EXPECT_EQ(Spell(trace, 0), "all_reduce:4 broadcast:8 all_gather:24");
  EXPECT_EQ(trace.ranks[0].program, trace.ranks[1].program);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kUntimedCalls), 2);
}

TEST(NcclRecords, CountOnWhenNumbersWrap) {
  std::vector<PluginRecords> job = JobOf(1);
  job[0].Launch({Launched(nccl::kAllReduce, 1, 0xffffffff)}, 10, 20);
  job[0].Launch({Launched(nccl::kAllReduce, 1, 0)}, 30, 40);
  EXPECT_EQ(Read(job).programs[0].calls[1].sequence, int64_t{1} << 32);
}

TEST(NcclRecords, FollowTheDriftOfAGpusTimerPastLateReadings) {
  constexpr int64_t kSecond = 1'000'000'000;
  std::vector<PluginRecords> job = JobOf(1);
  for (int64_t second = 1; second <= 100; ++second) {
    const int64_t delay_ns = second % 10 == 5 ? 0 : 3'000'000;
    job[0].ReadClock(0, second * kSecond, second * (kSecond + 50'000) + delay_ns);
  }
  job[0].Launch({Launched(nccl::kAllReduce, 1, 0)}, 100 * kSecond, 101 * kSecond);
  EXPECT_EQ(Read(job).ranks[0].times[0],
            (CallTime{kUnixNs + 100 * (kSecond + 50'000), kSecond + 50'000}));
}

TEST(NcclRecords, MeasureTicksOrElseGiveNoTimes) {
  for (const int64_t span_ns : {2'000'000'000, 1'000'000}) {
    PluginRecords process(1);
    process.has_ticks = 1;
    process.ReadClock(process.Join(7, 0, 1), span_ns / 10, span_ns);
    process.Launch({Launched(nccl::kAllReduce, 1, 0)}, 100, 150);
    EXPECT_EQ(Read({&process, 1}).ranks[0].times[0].duration_ns,
              span_ns > 1'000'000 ? 500 : Maybe<int64_t>());
  }
}

TEST(NcclRecords, DropStampsThatALaterCallOverwrote) {
  std::vector<PluginRecords> job = JobOf(1);
  job[0].Launch({Launched(nccl::kAllReduce, 1, 0)}, 10, 60);
  job[0].Launch({Launched(nccl::kAllReduce, 1, 1)}, 30, 40);
  job[0].Launch({Launched(nccl::kAllReduce, 1, 2)}, 50, 60);
  const Trace trace = Read(job);
  EXPECT_EQ(trace.ranks[0].times[0], CallTime());
  EXPECT_EQ(trace.ranks[0].times[1].duration_ns, 10);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kGpuStampsOverwritten), 1);
}

TEST(NcclRecords, WaitForACallOnlyOnceItHasEnded) {
  std::vector<PluginRecords> job = JobOf(1);
  const uint32_t other = job[0].Join(8, 0, 1);
  job[0].Launch({Launched(nccl::kAllReduce, 1, 0)}, 10, 100);
  job[0].Launch({Launched(nccl::kAllReduce, 1, 0, other)}, 20, 30);
  job[0].Launch({Launched(nccl::kAllReduce, 1, 1, other)}, 40, 50);
  job[0].Launch({Launched(nccl::kAllReduce, 1, 2, other)}, 110, 120);
  const std::vector<Call> calls = Read(job).programs[0].calls;
  EXPECT_EQ(calls[0].wait_after, 2);
  EXPECT_EQ(calls[1].wait_after, 0);
}

// Rank 0 is stuck on the GPU with a call queued behind, rank 1 in NCCL on the host, and rank 2 in
// no call, after one that gets no stamps.
TEST(NcclRecords, ShowWhereAKilledJobStood) {
  std::vector<PluginRecords> job = JobOf(3);
  for (PluginRecords& process : job) {
    process.header.exited_ns = 0;
    process.Launch({Launched(nccl::kAllReduce, 1, 0)}, 10, 20);
    process.Launch({Unreported(Launched(nccl::kBroadcast, 1, 1))});
  }
  job[0].Launch({Launched(nccl::kAllGather, 1, 2)}, 30);
  job[0].Launch({Unreported(Launched(nccl::kBroadcast, 1, 3))});
  job[1].Launch({Unreported(Launched(nccl::kAllGather, 1, 2), 0)});
  const Trace trace = Read(job);
  EXPECT_EQ(CountUnfinished(trace), 3);
  const Stall stall = ExplainStall(JoinCalls(trace).matched);
  ASSERT_EQ(stall.waits.listed.size(), 1);
  EXPECT_TRUE(Mentions(stall.waits.listed[0], {"ranks 0-1", "for rank 2", "all_gather"}));
}

TEST(NcclRecords, OfAKilledJobAreSalvagedAsFarAsAllRanksCame) {
  std::vector<PluginRecords> job = JobOf(2);
  for (PluginRecords& process : job) {
    process.header.exited_ns = 0;
    process.Launch({Launched(nccl::kAllReduce, 1, 0)}, 10, 20);
  }
  job[0].Launch({Transfer(nccl::kSend, 1, 2)}, 30, 40);
  job[0].Launch({Launched(nccl::kAllReduce, 3, 1)}, 50);
  EXPECT_TRUE(Mentions(std::string(MismatchCaveat(JoinCalls(Read(job)))), {"--salvage"}));
  const Schedule schedule = PrepareToRun(Read(job, {.salvage = true}));
  for (const int32_t rank : {0, 1}) EXPECT_EQ(Spell(schedule.trace, rank), "all_reduce:4");
}

TEST(NcclRecords, PairTransfersByNumberInALateWindow) {
  std::vector<PluginRecords> job = JobOf(2);
  job[1].header.opened_ns += 1;
  job[0].Launch({Transfer(nccl::kSend, 1, 1, 40)}, 10, 20);
  job[0].Launch({Transfer(nccl::kSend, 1, 2, 41)}, 30, 40);
  job[1].Launch({Transfer(nccl::kRecv, 0, 2, 41)}, 30, 40);
  const Trace trace = Read(job);
  EXPECT_EQ(Spell(trace, 0), "send:8");
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kTransfersOutsideWindow), 1);
}

// An all_reduce, an all_to_all, the first all_gather on another communicator, and a broadcast.
std::vector<PluginRecords> JobWithAnAllToAll() {
  std::vector<PluginRecords> job = JobOf(3);
  for (int32_t rank = 0; rank < 3; ++rank) {
    const uint32_t other = job[rank].Join(8, rank, 3, rank);
    job[rank].Launch({Launched(nccl::kAllReduce, 1, 0)}, 10, 20);
    std::vector<CallRecord> exchange;
    for (int32_t peer = 0; peer < 3; ++peer) {
      for (const uint8_t function : {nccl::kSend, nccl::kRecv}) {
        exchange.emplace_back(Transfer(function, peer, 1)).sequence = 1;
      }
    }
    job[rank].Launch(exchange, 30, 40);
    job[rank].Launch({Launched(nccl::kAllGather, 1, 0, other)}, 50, 60);
    job[rank].Launch({Launched(nccl::kBroadcast, 1, 1)}, 70, 80);
  }
  return job;
}

TEST(NcclRecords, LeaveOutALaunchWhereverTheCapOrTheDiskCutsIt) {
  constexpr size_t kBeforeExchange = 5;
  constexpr size_t kBeforeAllGather = 11;
  for (const record::Stop reason : {record::Stop::kCapReached, record::Stop::kCannotWrite}) {
    for (size_t kept = kBeforeExchange + 1; kept <= kBeforeAllGather + 1; ++kept) {
      for (const int32_t full_ranks : {1, 2, 3}) {
        SCOPED_TRACE(fmt::format("{} records on {} ranks", kept, full_ranks));
        std::vector<PluginRecords> job = JobWithAnAllToAll();
        for (int32_t rank = 0; rank < full_ranks; ++rank) job[rank].StopAfter(kept, reason);
        const Trace trace = Read(job);
        EXPECT_EQ(JoinCalls(trace).mismatches.count, 0);
        EXPECT_GT(CountOfNotes(trace.notes, NoteId::kRaggedEndsDropped), 0);
        const Schedule schedule = PrepareToRun(trace);
        for (const int32_t rank : {0, 1, 2}) {
          EXPECT_EQ(Spell(schedule.trace, rank),
                    kept > kBeforeAllGather ? "all_reduce:4 all_to_all:12" : "all_reduce:4");
        }
      }
    }
  }
}

TEST(NcclRecords, LeaveOutAllOfAnAllToAllThatOneWindowMissed) {
  std::vector<PluginRecords> job = JobWithAnAllToAll();
  job[0].StopAfter(5, record::Stop::kWindowClosed);
  const Trace trace = Read(job);
  EXPECT_EQ(Spell(trace, 0), "all_reduce:4");
  EXPECT_EQ(Spell(trace, 1), "all_reduce:4 broadcast:4");
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kTransfersOutsideWindow), 12);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kRaggedEndsDropped), 2);
  EXPECT_EQ(JoinCalls(trace).mismatches.count, 0);
}

TEST(NcclRecords, KeepTheOthersCollectivesIfOneWindowNeverOpened) {
  std::vector<PluginRecords> job = JobOf(2);
  job[0].header.opened_ns = 0;
  job[1].Launch({Launched(nccl::kAllReduce, 1, 0)}, 10, 20);
  EXPECT_EQ(Spell(Read(job), 1), "all_reduce:4");
}

TEST(NcclRecords, CountWhatTheyDoNotKnow) {
  std::vector<PluginRecords> job = JobOf(1);
  CallRecord untyped = Launched(nccl::kAllReduce, 1, 0);
  untyped.type = 200;
  job[0].Launch({untyped, Launched(200, 1, 1), OfKind(250, untyped), OfKind(0, untyped)}, 10, 20);
  const Trace trace = Read(job);
  EXPECT_EQ(Spell(trace, 0), "all_reduce:-1");
  for (const NoteId id :
       {NoteId::kUnknownDatatype, NoteId::kUnknownOp, NoteId::kUnknownRecordKind}) {
    EXPECT_EQ(CountOfNotes(trace.notes, id), 1) << Name(id);
  }
}

TEST(NcclRecords, AreRefusedWithTheirPlaceIfDamaged) {
  for (const CallRecord& damaged :
       {Launched(nccl::kAllReduce, 1, 0, 9), Transfer(nccl::kSend, 1, 1),
        Launched(nccl::kAllReduce, uint64_t{1} << 63, 0)}) {
    std::vector<PluginRecords> job = JobOf(1);
    job[0].Launch({damaged});
    EXPECT_TRUE(Mentions(ErrorOf([&] { Read(job); }), {"host.100.nccl.crec", "record 2"}));
  }
}

TEST(NcclRecords, OfTwoRunsAreRefused) {
  std::vector<PluginRecords> job;
  for (const int64_t run : {1, 2}) {
    nccl::CommunicatorRecord communicator{
        .device = 0, .id = static_cast<uint64_t>(run), .size = 2, .bus_id = "0000:01:00.0"};
    job.emplace_back(run).Add(communicator);
    job.back().Launch({Launched(nccl::kAllReduce, 1, 0)});
  }
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(job); }), {"host.1.nccl.crec", "host.2.nccl.crec"}));
}

}  // namespace
}  // namespace commreplay
