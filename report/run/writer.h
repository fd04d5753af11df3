#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "report/output.h"
#include "report/summarise/summarise.h"
#include "trace/match/matched_trace.h"
#include "trace/timings.h"

namespace commreplay {

// All that is to be written about one run.
struct RunOutputs {
  Output report;
  SummaryOptions summary;
  std::optional<std::string> label;
  std::optional<std::string> timeline_path;
};

// Each throws the Error that writing would, so that no long run is wasted. The first needs no
// trace.
void CheckRunOutputs(const RunOutputs& outputs);
void CheckRunOutputs(const RunOutputs& outputs, const Trace& trace, int64_t passes = 1);

// Summarises a run and writes its outputs. If one fails the others are still written, the report
// goes to standard output, and then an Error names each failure.
void WriteRunOutputs(const RunOutputs& outputs, const MatchedTrace& matched, const Timings& timings,
                     const MessageCallback& print);

// Only the timeline, whose path must be set.
void WriteTimelineOf(const RunOutputs& outputs, const MatchedTrace& matched, const Timings& timings,
                     const MessageCallback& print);

// The files of PARAM's --output-path.
struct ParamOutput {
  std::string folder;
  std::vector<int32_t> ranks;
};

// A replay's outputs, whose run costs cluster time and may end at any moment. Until it has
// completed a pass, it leaves alone a file that was there when this object was made.
class ReplayWriter {
 public:
  ReplayWriter(RunOutputs outputs, MessageCallback print);

  void MeasureRecording(const Trace& trace);  // For a paced run, before any what-if.
  void Assume(const Assumptions& assumptions) { outputs_.summary.assumptions = assumptions; }
  // Before the first call: CheckRunOutputs, and whether the disks have room.
  void Prepare(const MatchedTrace& matched, int64_t passes, std::optional<ParamOutput> param);
  // Saves the passes so far, if the report is a result file, which a later one can replace.
  void Checkpoint(const MatchedTrace& matched, const Timings& timings) const;
  // As WriteRunOutputs. For a run that failed it may be called during Prepare.
  void Write(const MatchedTrace& matched, const Timings& timings) const;

 private:
  [[nodiscard]] bool KeepsEarlierFile(const Timings& timings) const;

  RunOutputs outputs_;
  MessageCallback print_;
  bool has_earlier_file_;
  std::optional<ParamOutput> param_;
};

}  // namespace commreplay
