#include "tune/proposals.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "report/summarise/summarise.h"
#include "sim/catalog.h"
#include "sim/job_nccl.h"
#include "sim/nccl/communicator.h"
#include "sim/nccl/variables.h"
#include "sim/predict.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "tune/runs/runner.h"
#include "tune/size_table.h"

namespace commreplay::tune {
namespace {

// A choice that the model finds this much slower than NCCL's own may yet be the faster.
constexpr double kModelError = 0.2;
constexpr size_t kMostOptions = 8;

using Times = std::map<CallShape, double>;

struct Proposal {
  Option option;
  Settings simulated;  // The variables under which the simulator does as the option would.
  Times times_us;
  double promise = 0;  // The share of the calls' time that it could save.
};

// No variable here names LL128, or leaves it on by a ^: NCCL would then use it even on links where
// it corrupts data. The plugin asks for it only where NCCL trusts it.
std::vector<Proposal> Catalogue(NcclRelease release, const std::optional<std::string>& plugin) {
  std::vector<Proposal> proposals;
  const auto add = [&](const char* name, const std::string& value) {
    proposals.push_back({.option = {{{name, value}}}, .simulated = {{name, value}}});
  };
  // Until 2.24, ops that lack the algorithm fall back on rings. From then on they fail.
  const std::string only_all_reduce = release.minor >= 24 ? "allreduce:" : "";
  add("NCCL_ALGO", "Ring");
  for (const char* algorithm : {"Tree", "NVLS", "NVLSTree"}) {
    add("NCCL_ALGO", only_all_reduce + algorithm);
  }
  add("NCCL_ALGO", "^NVLS,NVLSTree");
  for (const char* protocols : {"Simple", "LL", "LL,Simple"}) add("NCCL_PROTO", protocols);
  for (const char* channels : {"16", "32", "64"}) add("NCCL_MIN_NCHANNELS", channels);
  for (const char* channels : {"4", "8", "16"}) add("NCCL_MAX_NCHANNELS", channels);
  if (!plugin) return proposals;
  for (const Algorithm algorithm : {Algorithm::kRing, Algorithm::kTree}) {
    const std::string ops = algorithm == Algorithm::kTree ? only_all_reduce : "";
    for (const Protocol protocol : {Protocol::kLl, Protocol::kLl128, Protocol::kSimple}) {
      proposals.push_back({.option = TunerOption(*plugin, {algorithm, protocol}),
                           .simulated = {{"NCCL_ALGO", ops + std::string(Name(algorithm))},
                                         {"NCCL_PROTO", ops + std::string(Name(protocol))}}});
    }
  }
  return proposals;
}

System With(const System& system, const auto& variables) {
  Overrides overrides;
  for (const auto& [name, value] : variables) {
    SetNcclVariable(name, value, overrides.nccl_variables);
  }
  return WithOverrides(system, overrides);
}

// Sizes are judged one by one, since a table can take a gain at one and leave a loss at another.
double PromiseOf(const Times& times_us, const Times& unchanged_us) {
  double total_us = 0;
  double saved_us = 0;
  for (const auto& [shape, before_us] : unchanged_us) {
    total_us += before_us;
    const auto after = times_us.find(shape);
    if (after == times_us.end() || std::abs(after->second - before_us) < 1e-3 * before_us) continue;
    saved_us += std::max(0.0, before_us - after->second / (1 + kModelError));
  }
  return total_us > 0 ? saved_us / total_us : 0;
}

}  // namespace

System SystemOfRun(const Result& baseline, const std::optional<System>& given,
                   const std::optional<System>& recorded_on) {
  const results::Environment& environment = baseline.environment();
  std::optional<System> system = given ? given : BuiltInSystemOf(environment.gpu_model());
  if (!system) system = recorded_on;
  if (!system) {
    throw Error(
        "no built-in system has the GPU \"{}\", so the simulator cannot choose what to try; give "
        "--system or --try",
        environment.gpu_model());
  }
  Overrides overrides;
  if (environment.gpus_per_node() > 0) overrides.gpus_per_node = environment.gpus_per_node();
  if (environment.versions().contains("nccl")) {
    overrides.nccl_version = environment.versions().at("nccl");
  }
  System as_run = WithOverrides(*system, overrides);
  for (const auto& [name, value] : environment.settings()) {
    try {
      as_run = With(as_run, Settings{{name, value}});
    } catch (const Error&) {
      // NCCL ran with it, so it is ignored there, or newer than the model.
    }
  }
  return as_run;
}

std::vector<Option> ProposeOptions(const Trace& trace, const WhatIfs& what_ifs,
                                   const System& system, double threshold,
                                   const std::optional<std::string>& plugin_path, Notes& notes) {
  // A replay does not keep the recorded choices, so neither may these.
  Trace job = trace;
  for (Program& program : job.programs) {
    for (Call& call : program.calls) call.choice = {};
  }
  PredictionOptions chained;
  chained.what_ifs = what_ifs;
  const auto simulate = [&](const System& target) {
    const Prediction prediction = Predict(job, target, chained);
    return MeasurementOf(Summarise(prediction.schedule, prediction.timings)).time_per_rank_us;
  };
  const Times unchanged_us = simulate(system);
  const std::vector<Proposal> catalogue =
      Catalogue(ReleaseOf(WithNcclOf(job, system)), plugin_path);
  std::vector<Proposal> promising;
  for (Proposal proposal : catalogue) {
    try {
      proposal.times_us = simulate(With(system, proposal.simulated));
    } catch (const Error&) {
      continue;  // NCCL would have no way to run some call.
    }
    proposal.promise = PromiseOf(proposal.times_us, unchanged_us);
    const bool is_new = std::ranges::count(promising, proposal.times_us, &Proposal::times_us) == 0;
    if (is_new && proposal.promise > 0 && proposal.promise >= threshold) {
      promising.push_back(std::move(proposal));
    }
  }
  std::ranges::stable_sort(promising, std::greater(), &Proposal::promise);
  std::vector<Option> options;
  for (const Proposal& proposal : promising) {
    if (options.size() < kMostOptions) options.push_back(proposal.option);
  }
  notes.Add(NoteId::kCandidatesSimulated,
            fmt::format("Of {} NCCL settings, the simulator finds {} worth trying on {}. Give "
                        "others with --try.",
                        catalogue.size(), options.size(), system.name));
  return options;
}

}  // namespace commreplay::tune
