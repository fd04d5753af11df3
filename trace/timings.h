#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trace/folding.h"
#include "trace/trace.h"

namespace commreplay {

enum class Source : uint8_t { kRecorded, kSimulated, kReplayed };
enum class Mode : uint8_t { kDrained, kChained, kPaced };

std::string_view Name(Source source);
std::string_view Name(Mode mode);

// One rank in one pass.
struct RankTimes {
  // One per call, or none. Starts count from the start of the pass.
  std::vector<CallTime> calls;
  // The whole pass. If unknown, it runs from the first start to the last end.
  Maybe<int64_t> total_ns;
  // Where batches were timed and calls were not; otherwise they follow from the calls.
  std::vector<int64_t> batches_ns;
  // Paced replay: how long after its recorded start each launch was issued.
  std::vector<int64_t> late_ns;
  // Simulated: how many times as long as its graph says the rank's work took.
  double slowdown = 1;
};

struct Pass {
  std::vector<RankTimes> ranks;            // As in Trace::ranks or, folded, by class.
  std::shared_ptr<const Folding> folding;  // That of the simulated schedule, or null.

  // Null if the pass has no times for the rank.
  [[nodiscard]] const RankTimes* Find(int32_t rank_index) const {
    const size_t place = ClassOfRank(folding.get(), rank_index);
    return place < ranks.size() ? &ranks[place] : nullptr;
  }
};

// Why the simulator gave an operation its time.
struct Explanation {
  std::string algorithm;
  std::string protocol;
  std::string limiting_link;
  int32_t channels = 0;  // 0 where they are not modelled.
  // What its price is multiplied by for the range that should hold 80% of real runs.
  double low_factor = 1;
  double high_factor = 1;
};

// A rank's GPU over the timed passes.
struct GpuHealth {
  int32_t rank = 0;
  Maybe<double> median_sm_clock_mhz;
  Maybe<double> median_memory_clock_mhz;
  Maybe<double> throttled_share;  // Of the timed passes.
  std::vector<std::string> throttle_reasons;
  bool slow = false;
};

struct RankPlace {
  std::string host;
  std::string gpu;  // Its PCI bus id; empty on CPUs.
};

// Where a run took place, as far as it is known.
struct Environment {
  std::string system;   // Simulated.
  std::string backend;  // Replayed.
  Maybe<int32_t> nodes;
  Maybe<int32_t> gpus_per_node;         // On the fullest.
  std::vector<int32_t> ranks_per_node;  // May be empty if all nodes hold as many.
  Maybe<int32_t> nvlink_domain_size;
  std::vector<std::string> hosts;
  std::string gpu_model;
  std::map<std::string, std::string> versions;  // Of "driver", "cuda", "nccl" and "mpi".
  std::map<std::string, std::string> settings;  // NCCL_* variables, and flags that change times.
  std::vector<GpuHealth> gpus;
  std::vector<RankPlace> places;  // Replayed: by rank.
  Maybe<int64_t> started_unix_s;
};

// How a run ended. Results store these words, so they stay as they are.
inline constexpr const char* kStatusOk = "ok";
inline constexpr const char* kStatusFailed = "failed";
inline constexpr const char* kStatusTimedOut = "timed out";
inline constexpr const char* kStatusWrongData = "wrong data";
inline constexpr const char* kStatusLostRank = "lost rank";
inline constexpr const char* kStatusInterrupted = "interrupted";
inline constexpr const char* kStatusKilled =
    "killed";  // Rank 0 died, and left its last checkpoint.
inline constexpr const char* kStatusIncomplete = "incomplete";  // A log ends early.

// The times of a schedule's calls, whether recorded, simulated or replayed.
struct Timings {
  Source source = Source::kRecorded;
  std::optional<Mode> mode;  // A recording has none.
  Clock clock = Clock::kNone;
  std::string status = kStatusOk;
  std::string failure;       // The full message, if the status is not "ok".
  std::vector<Pass> passes;  // Those that were completed.

  std::vector<Explanation> explanations;
  std::vector<int32_t> explanation_of_operation;  // By OperationId, or empty.

  Environment environment;
  Notes notes;  // Beyond the trace's own.
};

// The times that the trace itself holds, as one pass.
Timings RecordedTimings(const Trace& trace);

}  // namespace commreplay
