#include "trace/base/notes.h"

#include <fmt/core.h>

#include <type_traits>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "trace/base/note_ids.h"
#include "trace/fill/schedule.h"
#include "trace/formats/ctrace/ctrace.h"
#include "trace/formats/ctrace/json.h"

namespace commreplay {
namespace {

static_assert(!std::is_constructible_v<Schedule, MatchedTrace>, "only PrepareToRun proves");

Trace Version1(std::string_view format, std::string_view note = "Typed by hand.") {
  return DecodeCtraceJson(fmt::format(
      R"({{"commreplay_trace": 1, "world_size": 1, "source_format": "{}",
           "notes": [{{"kind": "assumed", "text": "{}", "count": 3}}],
           "groups": [{{"members": [0]}}], "ranks": [{{"rank": 0, "groups": [0]}}],
           "calls": [{{"op": "barrier"}}]}})",
      format, note));
}

TEST(Notes, EveryIdHasANameOfItsOwn) {
#define COMMREPLAY_LIST_ID(id, name, kind) NoteId::id,
  for (const NoteId id : {COMMREPLAY_NOTES(COMMREPLAY_LIST_ID)}) {
    EXPECT_EQ(NoteIdNamed(Name(id)), id) << Name(id);
  }
#undef COMMREPLAY_LIST_ID
  EXPECT_EQ(NoteIdNamed("from_a_later_release"), NoteId::kOther);
}

TEST(Notes, EqualNotesAddUpAndTakeTheirKindFromTheTable) {
  Notes notes;
  notes.Add(NoteId::kUnknownOp, "a", 2);
  notes.Add(NoteId::kUnknownOp, "b");
  notes.Add(NoteId::kUnknownOp, "a");
  notes.Add(NoteId::kFileCut, "never", 0);
  ASSERT_EQ(notes.entries().size(), 2);
  EXPECT_EQ(notes.entries()[0], (Note{NoteId::kUnknownOp, NoteKind::kSkipped, "a", 3}));
  EXPECT_EQ(notes.Count(NoteId::kUnknownOp), 4);
}

TEST(Version1, TheFormatsNameBecomesCoverage) {
  EXPECT_EQ(Version1("kineto").coverage, Coverage());
  EXPECT_EQ(Version1("flight-recorder").coverage, Coverage{.end = RecordingEnd::kSnapshot});
  EXPECT_EQ(Version1("nccl-log").coverage, Coverage{.end = RecordingEnd::kProcessExit});
  EXPECT_EQ(Version1("nccl-inspector").coverage, Coverage{.sampled = true});
  EXPECT_EQ(Version1("generated").coverage, Coverage{.generated = true});
}

TEST(Version1, SentencesBecomeIdsAndCoverage) {
  const Trace cut =
      Version1("kineto", "--max-ops ends within a step, so no time is given for a step.");
  EXPECT_EQ(cut.notes.Count(NoteId::kStepCut), 3);
  EXPECT_TRUE(cut.coverage.partial_steps);
  EXPECT_TRUE(Version1("kineto", "The job has subgroups, but some calls do not say which group")
                  .coverage.groups_guessed);
  EXPECT_TRUE(Version1("kineto", "No kernel was recorded, so the times").coverage.enqueue_times);
  EXPECT_EQ(Version1("kineto").notes.entries().at(0),
            (Note{NoteId::kOther, NoteKind::kAssumed, "Typed by hand.", 3}));
}

TEST(Coverage, IsStoredApartFromNamesAndSentences) {
  Trace trace = TraceOf({{Collective(Op::kAllReduce, 4, 1)}});
  trace.format = "flight-recorder";
  trace.notes.Add(NoteId::kOther, "--max-ops ends within a step");
  for (const Coverage& coverage :
       {Coverage(), Coverage{RecordingEnd::kProcessExit, true, true, true, true, true}}) {
    trace.coverage = coverage;
    EXPECT_EQ(DecodeCtrace(EncodeCtrace(trace)), trace);
    EXPECT_EQ(DecodeCtraceJson(EncodeCtraceJson(trace)), trace);
  }
}

}  // namespace
}  // namespace commreplay
