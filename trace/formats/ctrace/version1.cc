#include "trace/formats/ctrace/version1.h"

#include "trace/base/note_ids.h"
#include "trace/base/version1_notes.h"

namespace commreplay {

void MigrateFromVersion1(Trace& trace) {
  Notes notes;
  for (Note note : trace.notes.entries()) {
    note.id = IdOfVersion1Note(note.text);
    notes.Add(note);
  }
  const auto has = [&](NoteId id) { return notes.Count(id) > 0; };
  trace.coverage = {.sampled = trace.format == "nccl-inspector",
                    .groups_guessed = has(NoteId::kGroupsGuessed),
                    .partial_steps = has(NoteId::kStepCut) || has(NoteId::kDroppedCallsKeepTime),
                    .generated = trace.format == "generated",
                    .enqueue_times = has(NoteId::kEnqueueTimesOnly)};
  // Only dumps have unfinished calls, whatever a JSON file has since been made to call its source.
  if (trace.format == "flight-recorder" || has(NoteId::kUnfinishedCalls)) {
    trace.coverage.end = RecordingEnd::kSnapshot;
  } else if (trace.format == "nccl-log") {
    trace.coverage.end = RecordingEnd::kProcessExit;
  }
  trace.notes = std::move(notes);
}

}  // namespace commreplay
