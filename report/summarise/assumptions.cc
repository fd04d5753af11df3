#include "report/summarise/assumptions.h"

#include <fmt/core.h>

#include "trace/base/text.h"

namespace commreplay {

void StoreAssumptions(const Assumptions& assumptions, const Changes& changes, Result& result) {
  results::Assumptions stored;
  if (const auto& recorded = assumptions.recorded) {
    stored.set_recorded_total_time_us(recorded->total_ns / 1e3);
    if (recorded->step_ns) stored.set_recorded_step_time_us(*recorded->step_ns / 1e3);
  }
  if (!assumptions.compute_gpu.empty()) stored.set_compute_gpu(Printable(assumptions.compute_gpu));
  if (assumptions.kept_share > 0) stored.set_kept_share(assumptions.kept_share);
  if (assumptions.unseen_wait_share > 0) {
    stored.set_recorded_on(Printable(assumptions.recorded_on));
    stored.set_unseen_waiting_share(assumptions.unseen_wait_share);
  }
  for (const auto& [flag, value] : changes.settings) {
    stored.add_what_ifs(
        Printable(value == "on" ? "--" + flag : fmt::format("--{} {}", flag, value)));
  }
  if (changes.growth) stored.set_growth(Describe(*changes.growth));
  if (stored.ByteSizeLong() > 0) *result.mutable_assumptions() = stored;
}

}  // namespace commreplay
