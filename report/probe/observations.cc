#include <fmt/core.h>

#include <iterator>

#include "report/probe/parts.h"

namespace commreplay {

std::string GpuNameOf(const Environment& environment, int32_t rank, int32_t slot) {
  const bool is_known =
      rank < std::ssize(environment.places) && !environment.places[rank].gpu.empty();
  return is_known ? environment.places[rank].gpu : std::to_string(slot);
}

std::vector<Observation> ObserveTests(const ProbePlan& plan, const Environment& environment) {
  std::vector<Observation> observations;
  observations.reserve(plan.tests.size());
  for (const ProbeTest& test : plan.tests) {
    Observation& observation = observations.emplace_back();
    observation.source = Describe(plan, test);
    observation.kind = Name(test.kind);
    if (test.kind == ProbeTest::kHost)
      observation.kind += fmt::format(" of {}", test.members.size());
    for (const ProbeTest::Member& member : test.members) {
      UsedPart& part = observation.parts.emplace_back(UsedPart{plan.hosts[member.host].name});
      if (plan.options.has_gpus) part.gpu = GpuNameOf(environment, member.rank, member.slot);
      if (test.kind == ProbeTest::kRail) part.rail = std::to_string(member.slot);
    }
  }
  return observations;
}

}  // namespace commreplay
