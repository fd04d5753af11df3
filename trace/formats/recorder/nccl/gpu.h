#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/formats/common/communicators.h"
#include "trace/formats/recorder/file.h"

// The reader of the NCCL plugin's records, in the order of its stages:
//
//   parse.cc      a file's records become each GPU's calls
//   stamps.cc     the GPU's stamps become times on the host's clock
//   order.cc      graphs' replays take their place, and calls get their numbers, ends and waits
//   exchanges.cc  across ranks, sends and receives become the collectives that they made up
namespace commreplay {

struct PluginCall {
  Call call;  // Its sequence is set on transfers too; see record::nccl::CallRecord.
  int64_t launch_ns = 0;
  int64_t transfer_number = 0;
  uint64_t start_stamp = 0;  // 0 if there is none.
  uint64_t end_stamp = 0;
  CallTime time;

  bool is_replay = false;
  bool was_launched = false;
  bool has_returned = false;  // The host came back from its launch.
  bool expects_stamps = false;
  bool sequence_is_settled = true;
  bool is_unfinished = false;
  bool is_dropped = false;
};

struct PluginGpu {
  NcclRank rank;                  // Its program has the splits, but no calls yet.
  std::vector<PluginCall> calls;  // Those of a launch are neighbours.
};

struct PluginFile {
  RecordedProcess process;
  std::vector<PluginGpu> gpus;
  Notes notes;
};

PluginFile ParsePluginFile(const InputFile& file, const ReadOptions& options);

// A stamp of the GPU, and a time on the host soon after it.
struct ClockReading {
  uint64_t stamp = 0;
  int64_t seen_ns = 0;
};

// Calls are in the order of their launches on the host.
void TimeByStamps(std::span<PluginCall> calls, std::vector<ClockReading> readings,
                  bool stamps_are_ticks, Notes& notes);

std::vector<std::span<PluginCall>> SplitIntoLaunches(std::span<PluginCall> calls);

// The host reports a graph's replay only when the GPU is about to run it, by when the job may have
// issued many later calls. So where there are replays, the GPU's order counts.
void PlaceReplays(std::vector<PluginCall>& calls);

// Numbers the calls that NCCL launched without a report, from their neighbours.
void SettleSequences(std::span<PluginCall> calls);

// For a job that was stopped or still runs.
void FindUnfinished(std::span<PluginCall> calls);

// Takes a launch to be waited for before the first one that, like all after it, started once it
// had ended. Returns the number of calls whose wait was set.
int64_t InferWaitsFromTimes(std::span<PluginCall> calls);

struct RecordingWindow {
  bool opens_late = false;
  bool closes_early = false;
};

// NCCL runs an all_to_all, a gather and a scatter as sends and receives, and reports only those.
// This also drops the transfers and the collectives of which a rank's window holds only part.
void RebuildExchanges(std::span<PluginGpu> gpus, RecordingWindow window, Notes& notes);

}  // namespace commreplay
