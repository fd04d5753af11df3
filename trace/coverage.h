#pragma once

#include <cstdint>
#include <string_view>

namespace commreplay {

// How the ranks' recordings ended, which decides what a call that only some members made means.
enum class RecordingEnd : uint8_t {
  // Each rank closed its own window, as a profiler does. The call lies outside the others'.
  kWindow,
  // All ranks were dumped at one moment, usually in a hang. The call is the fault itself.
  kSnapshot,
  // A log runs until its process stops, and nothing in it tells a killed job from a hung one.
  kProcessExit,
};

std::string_view Name(RecordingEnd end);

// What a trace may lack of a healthy job, which is then no fault of the job's. Code asks these
// facts, never the name of the format or the text of a note.
struct Coverage {
  RecordingEnd end = RecordingEnd::kWindow;
  bool sampled = false;         // Calls are missing anywhere, and other ones on each rank.
  bool groups_guessed = false;  // The reader guessed the groups, so mismatches may be false.
  bool partial_steps = false;   // A pass is not a whole number of steps.
  bool generated = false;       // No job was recorded.
  bool enqueue_times = false;   // The times are those of queueing the calls, not of running them.

  friend bool operator==(const Coverage&, const Coverage&) = default;
};

}  // namespace commreplay
