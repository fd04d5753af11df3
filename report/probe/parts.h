#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "report/suspects/suspects.h"
#include "trace/base/notes.h"
#include "trace/generate/probe.h"
#include "trace/rank_fault.h"
#include "trace/timings.h"

// The steps of JudgeProbe.
namespace commreplay {

// The rank's GPU by its bus id or, if the run ended before that was known, by its slot.
std::string GpuNameOf(const Environment& environment, int32_t rank, int32_t slot);

// One for each test, without a time.
std::vector<Observation> ObserveTests(const ProbePlan& plan, const Environment& environment);

struct TimedTests {
  struct Test {
    double time_us = 0;
    bool is_judged = false;
    Standing standing;
  };
  std::vector<Test> tests;  // As in the plan.
  std::vector<Suspect> suspects;
};

// There must be a pass.
TimedTests JudgeTimes(const ProbePlan& plan, const Timings& timings, Notes& notes);

// What is to blame for a run that hung, failed or gave wrong data.
std::vector<Suspect> SuspectsOfFailure(const ProbePlan& plan, const Environment& environment,
                                       std::span<const RankFault> faults, Notes& notes);

// The GPUs that NVML shows to be slow, which little traffic would.
std::vector<Suspect> ThrottledGpus(const ProbePlan& plan, const Environment& environment);

}  // namespace commreplay
