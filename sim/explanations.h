#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "sim/cost.h"
#include "sim/error_band.h"
#include "trace/choice.h"
#include "trace/timings.h"

namespace commreplay {

// Why an operation took its time, and how sure that time is.
struct Reason {
  Choice choice;
  Limit limit = Limit::kLatency;
  ErrorBand band = {};
};

// Numbers the reasons of a simulation, for Timings::explanations. Bands are rounded to thousandths,
// so that operations of many sizes still have few reasons.
class ReasonTable {
 public:
  int32_t NumberOf(const Reason& reason);
  [[nodiscard]] Reason At(int32_t number) const { return reasons_[number]; }

  [[nodiscard]] std::vector<Explanation> Explanations() const;

 private:
  std::vector<Reason> reasons_;
  std::unordered_map<uint64_t, int32_t> numbers_;
};

}  // namespace commreplay
