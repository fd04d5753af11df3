#include "trace/formats/ctrace/ctrace.h"

#include "tests/support/harness.h"
#include "tests/support/paths.h"
#include "tests/support/stated_work.h"
#include "tests/support/traces.h"
#include "trace/base/error.h"
#include "trace/formats/ctrace/json.h"

namespace commreplay {
namespace {

// "ctrace" and "json" hold the same trace, with every op, type and field but the one that
// "overlap.ctrace" has. Never write them anew.
std::string Version1(const std::string& extension) {
  return ContentsOf(SourcePath("tests/fixtures/trace_v1." + extension));
}

TEST(Ctrace, OpensVersion1) {
  const Trace trace = ReadFiles({{"old", Version1("ctrace")}});
  EXPECT_EQ(trace, ReadFiles({{"old", Version1("json")}}));
  EXPECT_EQ(CountCalls(trace), 18);
  EXPECT_EQ(trace.groups[1].members, (std::vector{5, 0, 2}));
  EXPECT_EQ(trace.ranks[0].times[0], (CallTime{1'700'000'000'000'000'000, 12'000}));
  EXPECT_EQ(trace.programs[0].calls[3].out_bytes, 16);
  EXPECT_EQ(trace.programs[0].calls[5].in_bytes, int64_t{5} << 30);
  EXPECT_EQ(ReadyTimesNs(trace).front(), 1500);
  const WorkGraph overlap = DecodeCtrace(Version1("overlap.ctrace")).work.at(0);
  const ActivityId call = CallActivities(overlap).front();
  EXPECT_EQ(overlap.activities.at(call + 1).duration_ns, 700);
  EXPECT_TRUE(std::ranges::equal(DependenciesOf(overlap, call), DependenciesOf(overlap, call + 1)));
}

TEST(Ctrace, EveryCutAndEveryAlteredByteIsRefused) {
  const std::string whole = Version1("ctrace");
  for (size_t at = 1; at < whole.size(); ++at) {
    const std::string cut = whole.substr(0, at);
    EXPECT_TRUE(LooksLikeCtrace(cut));
    EXPECT_TRUE(Mentions(ErrorOf([&] { DecodeCtrace(cut); }), {"ends early"}));
  }
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string altered = whole;
    altered[at] ^= static_cast<char>(1 << (at % 8));
    EXPECT_TRUE(LooksLikeCtrace(altered));
    EXPECT_THROW(DecodeCtrace(altered), Error) << "at offset " << at;
  }
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         ReadFiles({{"long.ctrace", whole + "x"}});
                       }),
                       {"long.ctrace", "damaged"}));
}

TEST(Ctrace, ANewerVersionIsRefusedByName) {
  std::string newer = Version1("ctrace");
  newer[8] = 9;
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         ReadFiles({{"new.ctrace", newer}});
                       }),
                       {"new.ctrace", "version 9", "upgrade"}));
}

TEST(Ctrace, AFieldThatItsOpLacksIsRefused) {
  for (const Call& call :
       {Call{.op = Op::kAllReduce, .peer = 0}, Call{.op = Op::kBroadcast, .source = 0},
        Call{.op = Op::kRecv, .in_bytes = 4}, Call{.op = Op::kBarrier, .out_bytes = 4}}) {
    const std::string bytes = EncodeCtrace(TraceOf({{call}}));
    EXPECT_TRUE(Mentions(ErrorOf([&] { DecodeCtrace(bytes); }), {"does not take"}));
  }
}

TEST(Ctrace, RefusesTheContradictionsThatTheJsonFormDoes) {
  const auto error_of = [](const Trace& trace) {
    return ErrorOf([&] { DecodeCtrace(EncodeCtrace(trace)); });
  };
  Trace split = TraceOf({{Collective(Op::kAllToAll, 4, 1)}});
  split.programs[0].splits = {{{4}, {4}}};
  split.programs[0].calls[0].splits = 0;
  split.programs[0].calls[0].even = true;
  EXPECT_TRUE(Mentions(error_of(split), {"does not take splits"}));

  Trace timed = TraceOf({{Collective(Op::kAllReduce, 4, 1)}});
  timed.ranks[0].times = {{.duration_ns = 1}};
  EXPECT_TRUE(Mentions(error_of(timed), {"no clock"}));
}

TEST(Ctrace, TwoFilesAreNotOneTrace) {
  const std::string whole = Version1("ctrace");
  EXPECT_TRUE(Mentions(ErrorOf([&] {
                         ReadFiles({{"a.ctrace", whole}, {"b.ctrace", whole}});
                       }),
                       {"a.ctrace", "b.ctrace"}));
}

TEST(Ctrace, ARankIsReadWithoutTouchingTheOthers) {
  const Trace trace =
      TraceOf({{SendTo(1, 8, 1)}, {RecvFrom(0, 8, 1)}, {Collective(Op::kBarrier, 0, 1, 1)}},
              {{{0, 1}, {2}}});
  std::string bytes = EncodeCtrace(trace);
  bytes.back() ^= 1;  // In rank 2's calls.
  const Trace own = DecodeCtraceRank(bytes, 1);
  ASSERT_EQ(own.ranks.size(), 1);
  EXPECT_EQ(own.world_size, 3);
  EXPECT_EQ(own.programs, std::vector{trace.programs[1]});
  EXPECT_EQ(GroupOf(own, own.ranks[0], own.programs[0].calls[0]).members, (std::vector{0, 1}));
  EXPECT_THROW(DecodeCtraceRank(bytes, 2), Error);
  EXPECT_TRUE(DecodeCtraceRank(Version1("ctrace"), 1).ranks.empty());
}

TEST(Ctrace, ALongTraceTakesUnderEightBytesACall) {
  constexpr int kCalls = 20'000;  // More than one message holds.
  std::vector<Call> calls;
  std::vector<CallTime> times;
  for (int64_t index = 0; index < kCalls; ++index) {
    calls.push_back(Collective(Op::kAllReduce, 4 << (index * index % 23), 2));
    calls.back().sequence = index;
    times.push_back({index * 90'000 + index * index % 1009, 20'000 + index * index % 4099});
  }
  Trace trace = TraceOf({calls});
  trace.ranks[0].times = times;
  trace.clock = Clock::kDevice;
  const std::string bytes = EncodeCtrace(trace);
  EXPECT_LT(bytes.size(), 8 * kCalls);
  EXPECT_TRUE(DecodeCtrace(bytes) == trace);
}

TEST(CtraceJson, IsWrittenOneCallToALine) {
  EXPECT_EQ(EncodeCtraceJson(DecodeCtrace(Version1("ctrace"))),
            ContentsOf(SourcePath("tests/fixtures/trace_v2.json")));
}

std::string WithCalls(const std::string& calls) {
  return R"({"commreplay_trace": 1, "world_size": 2, "groups": [{"members": [0, 1]}],
"ranks": [{"rank": 1, "groups": [0]}, {"rank": 0, "groups": [0]}], "calls": [
)" + calls +
         "]}";
}

TEST(CtraceJson, AShortFileFromAnEditorIsRead) {
  const Trace trace = ReadFiles(
      {{"t.json", "\xEF\xBB\xBF" + WithCalls(R"({"op": "AllReduce", "bytes": 64})") + "\r\n"}});
  ASSERT_EQ(CountCalls(trace), 2);
  EXPECT_EQ(trace.programs[0].calls[0],
            (Call{.op = Op::kAllReduce, .in_bytes = 64, .out_bytes = 64}));
}

TEST(CtraceJson, SortedKeysAreRead) {
  std::string calls = R"({"op": "barrier"})";
  while (calls.size() < 70'000) calls += R"(, {"op": "barrier"})";
  const Trace trace = ReadFiles({{"t.json", R"({"calls": [)" + calls + R"(], "commreplay_trace": 1,
      "groups": [{}], "ranks": [{"groups": [0], "rank": 0}], "world_size": 1})"}});
  EXPECT_GT(CountCalls(trace), 3000);
}

TEST(CtraceJson, ASlipIsNamedWithItsPlace) {
  const std::vector<std::vector<std::string>> slips = {
      {R"({"op": "all_reduce", "byts": 4})", "line 3", "\"byts\""},
      {R"({"op": "all_reduse"})", "line 3", "all_reduse"},
      {R"({"op": "all_reduce", "bytes": "4K"})", "line 3", "whole number"},
      {R"({"op": "all_gather", "bytes": 8})", "line 3", "in_bytes"},
      {R"({"op": "barrier", "bytes": 8})", "line 3", "takes no"},
      {R"({"op": "send", "peer": 1, "out_bytes": 8})", "line 3", "out_bytes"},
      {R"({"op": "broadcast", "peer": 0})", "line 3", "root"},
      {R"({"op": "barrier"} {"op": "barrier"})", "line 3", "comma"},
      {R"({"op": "send", "peer": 2})", "call 0", "not in its group"},
      {R"({"op": "barrier", "group_slot": 1})", "call 0", "group"},
      {R"({"op": "all_to_all", "send_bytes": [4], "recv_bytes": [4]})", "call 0", "splits"},
      {R"({"op": "barrier", "program": 3})", "program 3", "no rank"},
      {R"({"op": "barrier", "duration_ns": 5})", "duration_ns", "clock"}};
  for (const auto& slip : slips) {
    EXPECT_TRUE(Mentions(ErrorOf([&] {
                           ReadFiles({{"t.json", WithCalls(slip[0])}});
                         }),
                         {"t.json", slip[1], slip[2]}));
  }
  EXPECT_TRUE(
      Mentions(ErrorOf([] { DecodeCtraceJson(R"({"commreplay_trace": 9})"); }), {"version 9"}));
  EXPECT_TRUE(Mentions(ErrorOf([] { DecodeCtraceJson(R"({"ranks": [{"rank": 0}]})"); }),
                       {"\"ranks\"[0]", "\"groups\" is missing"}));
}

}  // namespace
}  // namespace commreplay
