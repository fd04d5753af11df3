#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/run/parts.h"
#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

using results::Breakdown;

// Smaller shares of a step, or of its critical path, are left to the tables.
constexpr double kSmallestPart = 0.005;
constexpr double kNotablePart = 0.05;
// Healthy ranks differ by several percent.
constexpr double kNotableStraggling = 0.1;

// "a, b and c".
std::string Listed(std::vector<std::string> parts) {
  if (parts.size() < 2) return Join(parts, "");
  const std::string last = std::move(parts.back());
  parts.pop_back();
  return Join(parts, ", ") + " and " + last;
}

std::string PartsOf(const Breakdown& parts, std::string_view source) {
  const bool inferred = source == Name(WorkSource::kInferred);
  const double split_us = parts.exposed_transfer_us() + parts.exposed_waiting_us();
  const std::vector<std::pair<std::string_view, double>> named = {
      {inferred ? "between calls" : "compute", parts.compute_us()},
      {"exposed transfer", parts.exposed_transfer_us()},
      {"exposed waiting", parts.exposed_waiting_us()},
      {split_us > 0 ? "other exposed communication" : "exposed communication",
       parts.exposed_us() - split_us},
      {"copies", parts.memory_us()},
      {source == Name(WorkSource::kCpuProfile) ? "outside operators" : "idle", parts.idle_us()}};
  std::vector<std::string> listed;
  for (const auto& [name, time_us] : named) {
    if (time_us < kSmallestPart * parts.span_us()) continue;
    listed.push_back(fmt::format("{} {} ({})", FormatMicroseconds(time_us), name,
                                 WholePercent(time_us / parts.span_us())));
  }
  return Listed(std::move(listed));
}

std::string StepSentence(const Result& result, const Breakdown& parts) {
  const std::string time = FormatMicroseconds(parts.span_us());
  std::string text = fmt::format("With no whole step marked, the work spans {}", time);
  if (result.has_step_breakdown()) {
    const int steps = result.breakdown_by_step_size();
    text = fmt::format("A step takes {}{}", time,
                       steps > 1 ? fmt::format(" (the mean of {})", FormatCount(steps)) : "");
  }
  const bool is_mean = result.breakdown_by_rank_size() > 1;
  text += fmt::format("{} {}.", is_mean ? ". The average rank has" : ":",
                      PartsOf(parts, result.work_source()));
  const double hidden_us = parts.comm_us() - parts.exposed_us();
  if (hidden_us >= kSmallestPart * parts.span_us()) {
    text += fmt::format(" Another {} of communication overlaps compute.",
                        FormatMicroseconds(hidden_us));
  }
  return text;
}

bool HasNotableStraggler(const results::CriticalPath& path) {
  return path.has_straggler_rank() && path.straggler_us() >= kNotableStraggling * path.total_us();
}

std::string BoundWords(const results::CriticalPath& path) {
  const std::string& bound = path.bound_by();
  if (bound == "host" || bound == "network") return "the " + bound;
  if (bound == "communication") return "communication, be it the network or a late rank";
  if (bound == "launch") return "gaps between its kernels that the trace does not explain";
  if (bound != "straggler") return bound;
  return HasNotableStraggler(path) ? "a straggler"
                                   : "waiting, taken to be for ranks that were not recorded";
}

std::string BoundSentence(const results::CriticalPath& path) {
  std::vector<std::string> kinds;
  for (const results::CriticalPath::Part& part : path.by_kind()) {
    if (part.time_us() < kNotablePart * path.total_us()) continue;
    kinds.push_back(
        fmt::format("{} {}", WholePercent(part.time_us() / path.total_us()), part.name()));
  }
  const bool host_keeps_up = path.bound_by() == "compute" && !path.by_kind().empty() &&
                             path.by_kind(0).name() == "host" &&
                             path.by_kind(0).time_us() > path.total_us() / 2;
  std::string text = fmt::format(
      "The job is bound by {}{} its critical path is {}.", BoundWords(path),
      host_keeps_up ? ", since the GPU hardly rests, although" : ":", Listed(std::move(kinds)));
  if (HasNotableStraggler(path)) {
    text += fmt::format(" {} of it is work that other ranks do faster, most on rank {}.",
                        WholePercent(path.straggler_us() / path.total_us()), path.straggler_rank());
  }
  return text;
}

}  // namespace

bool PathNames(const Result& result, const results::Straggler& straggler) {
  const results::CriticalPath& path = result.critical_path();
  return HasNotableStraggler(path) && path.straggler_rank() == straggler.rank();
}

std::string CauseSentence(const Result& result, const results::Straggler& straggler) {
  if (!straggler.has_cause()) return {};
  const int steps = result.breakdown_by_step_size();
  const bool recurs = steps > 1 && straggler.cause_kind() != "late_start";
  return fmt::format(" Rank {} loses {}{} to {}.", straggler.rank(),
                     FormatMicroseconds(straggler.cause_us()),
                     recurs ? " in " + Plural(steps, "step") : "", straggler.cause());
}

std::vector<Headline> StepHeadlines(const Result& result) {
  const Breakdown& whole = result.breakdown();
  const Breakdown& parts = result.has_step_breakdown() ? result.step_breakdown() : whole;
  if (parts.span_us() <= 0) return {};
  if (LacksCompute(result)) {
    return {{Tone::kWarning,
             "The trace holds no compute times, so these are the times of its calls alone. They "
             "do not say how long a step takes, or what bounds it."}};
  }
  std::vector<Headline> headlines = {{Tone::kPlain, StepSentence(result, parts)}};
  if (const results::CriticalPath& path = result.critical_path(); path.total_us() > 0) {
    headlines.push_back({Tone::kPlain, BoundSentence(path)});
    for (const results::Straggler& straggler : result.stragglers()) {
      if (PathNames(result, straggler)) headlines.back().text += CauseSentence(result, straggler);
    }
  }
  if (result.call_sites().empty() || whole.exposed_us() <= kNotablePart * whole.span_us()) {
    return headlines;
  }
  if (const results::CallSite& site = result.call_sites(0); !site.name().empty()) {
    // Communication that is no call has its kernel's name.
    const std::string what =
        site.op().empty() ? site.name() : fmt::format("{}, from \"{}\"", site.op(), site.name());
    headlines.push_back(
        {Tone::kPlain, fmt::format("{} of the exposed time is {}.",
                                   WholePercent(site.exposed_us() / whole.exposed_us()), what)});
  }
  return headlines;
}

}  // namespace commreplay
