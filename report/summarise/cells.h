#pragma once

#include <compare>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "report/result.h"
#include "report/statistics.h"
#include "report/summarise/choices.h"
#include "report/summarise/transfers.h"
#include "report/summarise/view.h"

namespace commreplay {

// Sorts operations into cells, and gives a result its `collectives`.
class CellTally {
 public:
  CellTally(const Trace& trace, const Timings& timings, Divisors divisors);

  // Only a recording has a `transfer`.
  void Add(const TimedOperation& operation, const std::optional<TransferTime>& transfer);
  void EndPass();
  void Finish(Result& result);

 private:
  // A cell's identity, with both buffers where the cell has only the larger. Unknown is -1.
  struct Shape {
    Op op = Op::kBarrier;
    Dtype dtype = Dtype::kUnknown;
    int32_t group_size = -1;
    int32_t group_stride = -1;
    int64_t in_bytes = -1;
    int64_t out_bytes = -1;
    Library library = Library::kBackend;

    friend auto operator<=>(const Shape&, const Shape&) = default;
  };
  struct ShapeHash {
    size_t operator()(const Shape& shape) const;
  };

  // One pass's samples follow another's. A folded run has only one.
  struct Samples {
    CountedSamples values_us;
    size_t pass_begin = 0;

    Maybe<double> EndPass();  // Returns the pass's median.
  };

  struct CellSums {
    Cell cell;  // Holds the figures for each pass so far.
    int64_t count = 0;
    int64_t buffered = 0;
    bool shares_links = false;
    bool local = false;
    Samples latency;
    Samples shortest;
    Samples skew;
    // Of recorded operations and replayed sends: within which the data is known to have moved.
    std::vector<double> exact_us;
    std::vector<double> at_most_us;
    bool group_is_guessed = false;
    double time_us = 0;
    double pass_time_us = 0;
    double transfer_us = 0;
    double waiting_us = 0;
    std::map<int32_t, double> latency_us_by_explanation;
    ChoiceTally choices;
  };

  struct ShapeSums {
    CellSums* cell = nullptr;
    int64_t count = 0;
  };

  void AddCalls(const TimedOperation& operation, std::span<const TimedCall> calls,
                const std::optional<TransferTime>& transfer);
  CellSums& CountShape(const TimedOperation& operation, std::span<const TimedCall> calls);
  void SetRunBandwidths(Op op, CellSums& sums, Cell& cell) const;
  Cell FinishCell(const Shape& key, CellSums& sums) const;
  void AddBuffers(Op op, OpSummary& summary) const;
  void AddTimes(std::span<CellSums* const> cells, OpSummary& summary) const;

  const Timings& timings_;
  Divisors divisors_;
  std::vector<Shape> shape_of_group_;
  std::unordered_map<Shape, ShapeSums, ShapeHash> shapes_;
  std::map<Shape, CellSums> cells_;  // Both buffers of a key hold the larger.
};

}  // namespace commreplay
