#include "sim/scenarios.h"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <new>
#include <numeric>
#include <utility>

#include "sim/conditions.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/parallel.h"

namespace commreplay {
namespace {

// Of all the scenarios that run at once. At about 100 bytes a call, that is 4 GB.
constexpr double kMostCallsAtOnce = 40e6;

// Holds a scenario back until there is room for its calls. One that is too large runs alone.
class CallBudget {
 public:
  class Lease {
   public:
    Lease(CallBudget& budget, double calls)
        : budget_(budget), calls_(static_cast<int64_t>(std::min(calls, kMostCallsAtOnce))) {
      std::unique_lock lock(budget_.mutex_);
      budget_.returned_.wait(lock, [&] { return budget_.free_calls_ >= calls_; });
      budget_.free_calls_ -= calls_;
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() {
      const std::lock_guard lock(budget_.mutex_);
      budget_.free_calls_ += calls_;
      budget_.returned_.notify_all();
    }

   private:
    CallBudget& budget_;
    int64_t calls_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable returned_;
  int64_t free_calls_ = static_cast<int64_t>(kMostCallsAtOnce);
};

std::optional<std::string> FailureOf(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  } catch (const Finding& finding) {
    return finding.what();
  } catch (const std::bad_alloc&) {
    return "it needs more memory than there is; select fewer calls with --steps or --max-ops";
  }
  return std::nullopt;
}

}  // namespace

ScenarioRunner::ScenarioRunner(Trace trace, std::span<const DryRunSetup> setups,
                               const std::optional<System>& recorded_on)
    : setups_(setups),
      recorded_ranks_(trace.world_size),
      calls_per_rank_(static_cast<double>(CountCalls(trace)) /
                      static_cast<double>(std::max<size_t>(trace.ranks.size(), 1))),
      has_work_(!trace.work.empty()) {
  const Mode mode = setups.front().options.simulation.mode;
  if (mode == Mode::kPaced && !recorded_on && std::ssize(trace.ranks) < trace.world_size) {
    unexamined_ = trace;
  }
  std::vector<System> targets(setups.size());
  std::ranges::transform(setups, targets.begin(), &DryRunSetup::system);
  job_ = ExamineJob(std::move(trace), mode, recorded_on, targets);
  if (job_.system || job_.assumptions.recorded_on.empty()) unexamined_.reset();
}

int32_t ScenarioRunner::RanksOf(size_t index) const {
  return setups_[index].options.what_ifs.ranks.value_or(recorded_ranks_);
}

Prediction ScenarioRunner::Run(size_t index) const {
  const System& system = setups_[index].system;
  PredictionOptions options = setups_[index].options;
  options.side_by_side = std::ssize(setups_) < UsableCores();
  return unexamined_ ? Predict(*unexamined_, system, options) : Predict(job_, system, options);
}

std::vector<std::optional<std::string>> ScenarioRunner::RunAll(
    const std::function<void(size_t, Prediction&)>& take, const ProgressCallback& progress) const {
  // The largest go first, so that none of them is left to run alone at the end.
  std::vector<size_t> order(setups_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return RanksOf(index); });

  std::vector<std::optional<std::string>> failures(setups_.size());
  CallBudget budget;
  std::mutex progress_mutex;
  int64_t done = 0;
  ParallelFor(order.size(), [&](size_t place) {
    const size_t index = order[place];
    failures[index] = FailureOf([&] {
      const CallBudget::Lease lease(budget,
                                    calls_per_rank_ * std::max(RanksOf(index), recorded_ranks_));
      Prediction prediction = Run(index);
      take(index, prediction);
    });
    const std::lock_guard lock(progress_mutex);
    if (progress) progress(++done, std::ssize(setups_));
  });
  return failures;
}

Notes ScenarioRunner::Cautions() const {
  Notes notes;
  const Environment first = EnvironmentOf(setups_.front().system, recorded_ranks_);
  const auto is_other_machine = [&](const DryRunSetup& setup) {
    const Environment other = EnvironmentOf(setup.system, recorded_ranks_);
    return other.gpus_per_node != first.gpus_per_node || other.settings != first.settings;
  };
  if (unexamined_ && std::ranges::any_of(setups_, is_other_machine)) {
    notes.Add(NoteId::kEachScenarioRecordedOnItself,
              "Nothing says where the job was recorded, so each scenario takes its own machine for "
              "that one, which hides their differences. Name it with --recorded-on.");
  }
  if (setups_.front().options.simulation.mode != Mode::kPaced) {
    notes.Add(
        NoteId::kPlanLeavesOutWork,
        fmt::format(
            "Times, throughput and scaling are those of the calls alone. For whole steps, {}.",
            has_work_ ? "add --mode paced" : "give a profile and --mode paced"));
  }
  return notes;
}

}  // namespace commreplay
