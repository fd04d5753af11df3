#include <fmt/core.h>

#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "tests/support/stated_work.h"
#include "tests/support/traces.h"
#include "tests/trace/chakra_fields.h"
#include "trace/base/note_ids.h"
#include "trace/compute/serial_work.h"
#include "trace/compute/steps.h"
#include "trace/export/chakra.h"
#include "trace/formats/read.h"
#include "trace/match/matched_trace.h"

namespace commreplay {
namespace {

Trace WriteAndRead(const Trace& trace, Notes& notes) {
  const TempFolder folder;
  WriteChakra(trace, folder.PathOf("job"), notes);
  return ReadTrace(std::vector{folder.path()});
}

// Waits and gaps come back in another form, and blocks and NCCL's choices not at all.
void ExpectSameCalls(const Trace& written, const Trace& read) {
  EXPECT_EQ(read.world_size, written.world_size);
  ASSERT_EQ(read.ranks.size(), written.ranks.size());
  for (int rank = 0; rank < std::ssize(read.ranks); ++rank) {
    EXPECT_EQ(read.ranks[rank].times, written.ranks[rank].times);
    ASSERT_EQ(Calls(read, rank).size(), Calls(written, rank).size());
    for (size_t index = 0; index < Calls(read, rank).size(); ++index) {
      const Call& original = Calls(written, rank)[index];
      Call call = Calls(read, rank)[index];
      EXPECT_EQ(GroupOf(read, read.ranks[rank], call).members,
                GroupOf(written, written.ranks[rank], original).members);
      call.wait_after = original.wait_after;
      call.block = original.block;
      call.choice = original.choice;
      call.buffers = original.buffers;
      call.group_slot = original.group_slot;
      EXPECT_TRUE(call == original) << "rank " << rank << ", call " << index;
    }
  }
}

TEST(WriteChakra, EveryOpComesBack) {
  std::vector<std::vector<Call>> ranks(4);
  for (int rank = 0; rank < 4; ++rank) {
    for (int number = 0; number < kOpCount; ++number) {
      Call call = Collective(static_cast<Op>(number), 24, 2, 1);
      const int32_t other = 1 - rank / 2;
      if (HasRoot(call.op)) call.peer = 1;
      if (IsPointToPoint(call.op)) call.coalesced = 7;
      if (IsPointToPoint(call.op) || call.op == Op::kPermute) call.peer = other;
      if (call.op == Op::kPermute) call.source = other;
      if (call.op == Op::kGather && other == 1) call.out_bytes = 0;
      ranks[rank].push_back(call);
    }
    ranks[rank].push_back({.op = Op::kAllReduce, .step = 3});
    ranks[rank].push_back({.op = Op::kAllToAll, .in_bytes = 10, .out_bytes = 4});
  }
  Trace trace = TraceOf(ranks, {{{0, 2}, {1, 3}}});
  for (Program& program : trace.programs) {
    program.splits = {{{1, 2, 3, 4}, {1, 1, 1, 1}}};
    program.calls.back().splits = 0;
  }
  Notes notes;
  const Trace read = WriteAndRead(trace, notes);
  ExpectSameCalls(trace, read);
  EXPECT_EQ(read.programs[0].splits, trace.programs[0].splits);
  EXPECT_EQ(CountOfNotes(notes, NoteId::kAstraSimLacksRootedOps), 12);
}

TEST(WriteChakra, ComputeComesBackOnItsSideOfTheWait) {
  const Trace trace = WithCompute(TraceOf({std::vector(2, Collective(Op::kAllReduce, 8, 1))}),
                                  {Overlap(0, 30'000), {1, 4000}, {2, 9000}});
  Notes notes;
  const Trace read = WriteAndRead(trace, notes);
  EXPECT_EQ(ReadyTimesNs(read, 1000), (Numbers{0, 34'000, 44'000}));
  EXPECT_EQ(ReadyTimesNs(read, 50'000), (Numbers{0, 54'000, 113'000}));
}

TEST(WriteChakra, ComputeComesBackInItsStep) {
  std::vector<Call> calls(2, Collective(Op::kAllReduce, 8, 1));
  SerialWork work(WorkSource::kStated);
  for (const int32_t step : {0, 1}) {
    calls[step].step = step;
    work.EnterStep(step);
    work.Issue();
    work.Await(step);
    work.Compute(5000);
  }
  Trace trace = TraceOf({calls});
  trace.work = {std::move(work).Finish()};
  trace.ranks[0].work = 0;
  Notes notes;
  const WorkGraph read = WriteAndRead(trace, notes).work.at(0);
  EXPECT_EQ(DeviceSteps(read, PlayWork(read, 0)),
            (std::vector<StepTime>{{0, 0, 5000}, {1, 5000, 10'000}}));
}

TEST(WriteChakra, TheSamplesComeBack) {
  for (const char* sample : {"traces/ddp-gloo", "traces/fsdp-nccl", "traces/pipeline-param"}) {
    SCOPED_TRACE(sample);
    const Trace trace = ReadTrace(std::vector{SourcePath(sample)});
    Notes notes;
    const Trace read = WriteAndRead(trace, notes);
    ExpectSameCalls(trace, read);
    EXPECT_EQ(read.clock, trace.clock);
  }
}

TEST(WriteChakra, KeepsGapsOverlapAndIdleRanks) {
  std::vector<Call> calls(3, Collective(Op::kAllReduce, 8, 1, 1));
  calls[0].wait_after = 1;
  calls[1].wait_after = 1;
  Notes notes;
  const Trace read = WriteAndRead(
      WithCompute(TraceOf({calls, {}}, {{{0}, {1}}}), {{0, 1500}, {1, 1500}, {2, 1500}}, 0), notes);
  EXPECT_EQ(ReadyTimesNs(read), (Numbers{1000, 3000, 4000, 4000}));
  EXPECT_EQ(Column(read, &Call::wait_after), (Numbers{1, 1, 0}));
  EXPECT_EQ(read.ranks.size(), 2);
}

TEST(WriteChakra, WritesTheEncodingsThatAstraSimReads) {
  const TempFolder folder;
  Notes notes;
  const Call gather = Collective(Op::kAllGather, 64, 2, 1);
  WriteChakra(
      TraceOf({{gather, SendTo(1, 32, 1)}, {}, {gather, RecvFrom(0, 32, 1)}}, {{{0, 2}, {1}}}),
      folder.PathOf("job"), notes);
  EXPECT_TRUE(Mentions(
      ContentsOf(folder.PathOf("job.0.et")),
      {Number("comm_type", 2), Number("comm_size", 64), InGroup("2"),
       Attribute("comm_dst", NumberField(7, 2)), Attribute("is_cpu_op", NumberField(27, 0))}));
  EXPECT_TRUE(Mentions(ContentsOf(folder.PathOf("job.groups.json")), {"\"2\": [0, 2]"}));
}

// Checks that the calls come back, and returns each rank's file.
std::vector<std::string> FilesOf(const Trace& trace) {
  const TempFolder folder;
  Notes notes;
  WriteChakra(trace, folder.PathOf("job"), notes);
  const Trace read = ReadTrace(std::vector{folder.path()});
  ExpectSameCalls(trace, read);
  EXPECT_EQ(CountOfNotes(read.notes, NoteId::kComputeOutsideGaps), 0);
  std::vector<std::string> files;
  for (const RankTrace& rank : trace.ranks) {
    files.push_back(ContentsOf(folder.PathOf("job." + std::to_string(rank.rank) + ".et")));
  }
  return files;
}

TEST(WriteChakra, NamesTheWholeJobOnlyBesideOtherGroups) {
  const Call on_job = Collective(Op::kAllReduce, 8, 3);
  const Call on_pair = Collective(Op::kAllReduce, 8, 2, 1);
  EXPECT_FALSE(Mentions(FilesOf(TraceOf({{on_job}, {on_job}, {on_job}}))[2], {"pg_name"}));
  const Trace mixed = TraceOf({{on_pair, on_job}, {on_pair, on_job}, {on_job}}, {{{0, 1}, {2}}});
  EXPECT_TRUE(Mentions(FilesOf(mixed)[2], {InGroup("1")}));
}

TEST(WriteChakra, MembersStateOneSizeForAnUnevenAllToAll) {
  const auto exchange = [](int64_t in_bytes, int64_t out_bytes) {
    return Call{.op = Op::kAllToAll, .in_bytes = in_bytes, .out_bytes = out_bytes};
  };
  const Trace trace =
      TraceOf({{exchange(10, 30), exchange(0, 100)}, {exchange(30, 10), exchange(100, 0)}});
  for (const std::string& file : FilesOf(trace)) {
    EXPECT_TRUE(Mentions(file, {Number("comm_size", 20), Number("comm_size", 50)}));
  }
}

TEST(WriteChakra, ACollectiveCannotOvertakeASendThatIsBehindAReceive) {
  const Call reduce = Collective(Op::kAllReduce, 8, 2);
  std::vector<Call> calls = {RecvFrom(1, 8), SendTo(1, 8), reduce};
  calls[0].wait_after = 2;
  calls[1].wait_after = 1;
  const Trace trace = TraceOf({calls, {SendTo(0, 8), RecvFrom(0, 8), reduce}});
  const std::string collective_after_node_1 = NumberField(3, 7) + BytesField(4, "\1");
  EXPECT_TRUE(Mentions(FilesOf(trace)[0], {collective_after_node_1}));
  Notes notes;
  const Trace read = WriteAndRead(trace, notes);
  EXPECT_EQ(Calls(read, 0)[1].wait_after, 1);  // The send still overlaps the collective.
  EXPECT_EQ(CountOfNotes(read.notes, NoteId::kControlDependenciesIgnored), 0);
}

TEST(WriteChakra, StatesWhatAstraSimCannotEndAsWhatItCan) {
  const Call barrier{.op = Op::kBarrier};
  EXPECT_TRUE(Mentions(FilesOf(TraceOf({{barrier}, {barrier}}))[0],
                       {Number("comm_type", 0), Number("comm_size", 4)}));
  const std::vector<std::string> files =
      FilesOf(TraceOf({{Collective(Op::kAllGather, 8, 1, 1)}, {}}, {{{0}, {1}}}));
  EXPECT_TRUE(Mentions(files[0], {Number("comm_type", 5)}));
  EXPECT_TRUE(Mentions(files[1], {"compute"}));
}

}  // namespace
}  // namespace commreplay
