#include "report/probe/document.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "report/probe/hosts.h"
#include "report/result.h"
#include "report/suspects/document.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

void AddSuspectHeadlines(const Probe& probe, std::vector<Headline>& headlines) {
  constexpr int64_t kMostNamed = 8;
  const std::vector<std::string> sentences = SentencesOn(probe.suspects(), "test");
  for (int64_t index = 0; index < std::min(std::ssize(sentences), kMostNamed); ++index) {
    headlines.push_back({Tone::kBad, sentences[index]});
  }
  if (const int64_t more = std::ssize(sentences) - kMostNamed; more > 0) {
    headlines.push_back(
        {Tone::kBad, fmt::format("--table suspects has {}.", Plural(more, "more finding"))});
  }
}

std::vector<Headline> HeadlinesOf(const Probe& probe) {
  std::vector<Headline> headlines;
  AddSuspectHeadlines(probe, headlines);
  if (probe.has_failure()) {
    headlines.push_back({Tone::kBad, "The probe was not completed: " + probe.failure()});
  }
  if (probe.verdict() == kProbeInconclusive) {
    headlines.push_back({Tone::kWarning,
                         "The data came through right, but no time could be judged. Probe more "
                         "hosts or give --system, with no more ranks than cores or GPUs."});
  }
  if (probe.verdict() != kProbeHealthy) return headlines;
  int64_t judged = 0;
  int64_t slow = 0;
  for (const results::ProbeKind& kind : probe.kinds()) {
    judged += kind.judged();
    slow += kind.slow();
  }
  const results::Environment& environment = probe.environment();
  headlines.push_back(
      {Tone::kGood, fmt::format("No part stands out from its peers{} in {}.",
                                environment.has_system() ? " or from " + environment.system() : "",
                                Plural(judged, "test"))});
  if (slow > 0) {
    headlines.push_back({Tone::kWarning, fmt::format("But {} took long, in parts that were "
                                                     "otherwise normal; see --table tests.",
                                                     Plural(slow, "test"))});
  }
  return headlines;
}

std::vector<Fact> FactsOf(const Probe& probe) {
  const results::Environment& environment = probe.environment();
  std::vector<Fact> facts = {
      {"Run", fmt::format("{} of {} calls; timed passes: {}", Plural(probe.rounds(), "round"),
                          FormatBytes(probe.bytes()), probe.passes())}};
  if (environment.has_topology()) facts.push_back({"Topology", environment.topology()});
  if (environment.has_gpu_model()) facts.push_back({"GPU", environment.gpu_model()});
  if (environment.has_system()) facts.push_back({"System", environment.system()});
  if (environment.has_started_at()) facts.push_back({"Started", environment.started_at()});
  return facts;
}

Table KindsTable(const Probe& probe) {
  Table table{.name = "kinds",
              .title = "Tests by kind",
              .caption = "A slowdown below \"slow from\" would not have been found.",
              .columns = {{"kind", "kind"},
                          {"tests", "tests", Unit::kCount},
                          {"judged", "judged", Unit::kCount},
                          {"slow", "slow", Unit::kCount},
                          {"median_us", "median", Unit::kMicroseconds},
                          {"median_algbw_gbps", "algbw", Unit::kGigabytesPerSecond},
                          {"slowest_us", "slowest", Unit::kMicroseconds, Column::kIfRoom},
                          {"expected_us", "expected", Unit::kMicroseconds},
                          {"slow_from", "slow from", Unit::kRatio}}};
  for (const results::ProbeKind& kind : probe.kinds()) {
    table.rows.push_back({kind.kind(), static_cast<double>(kind.tests()),
                          static_cast<double>(kind.judged()), static_cast<double>(kind.slow()),
                          kind.median_us(), kind.median_algbw_gbps(), kind.slowest_us(),
                          KnownIf(kind.has_expected_us(), kind.expected_us()),
                          KnownIf(kind.has_slow_from(), kind.slow_from())});
  }
  return table;
}

Table TestsTable(const Probe& probe) {
  Table table{.name = "tests",
              .title = "Tests",
              .columns = {{"round", "round", Unit::kId},
                          {"name", "test"},
                          {"kind", "kind", Unit::kText, Column::kDataOnly},
                          {"host", "host", Unit::kText, Column::kDataOnly},
                          {"peer_host", "peer", Unit::kText, Column::kDataOnly},
                          {"rail", "rail", Unit::kId, Column::kDataOnly},
                          {"time_us", "time", Unit::kMicroseconds},
                          {"algbw_gbps", "algbw", Unit::kGigabytesPerSecond, Column::kIfRoom},
                          {"expected_us", "expected", Unit::kMicroseconds, Column::kIfRoom},
                          {"slowdown", "slowdown", Unit::kRatio},
                          {"state", "state"}},
              .on_request = true};
  for (const results::ProbeTest& test : probe.tests()) {
    table.rows.push_back({static_cast<double>(test.round()), test.name(), test.kind(), test.host(),
                          test.has_peer_host() ? Value(test.peer_host()) : Value(),
                          KnownIf(test.has_rail(), test.rail()), test.time_us(), test.algbw_gbps(),
                          KnownIf(test.has_expected_us(), test.expected_us()),
                          KnownIf(test.has_slowdown(), test.slowdown()), test.state()});
  }
  return table;
}

}  // namespace

Document DocumentOf(const Probe& probe) {
  const results::Environment& environment = probe.environment();
  Document document{
      .title = fmt::format("Probe of {} on {}{}", Plural(probe.world_size(), "rank"),
                           Plural(environment.nodes(), "host"),
                           environment.has_backend() ? ", through " + environment.backend() : ""),
      .headlines = HeadlinesOf(probe),
      .facts = FactsOf(probe),
      .tables = {SuspectsTable(probe.suspects()), KindsTable(probe), ProbedHostsTable(probe),
                 TestsTable(probe)},
      .notes = NotesOf(probe.notes()),
      .default_table = "tests"};
  if (Chart chart = ProbedHostsChart(probe); SaysSomething(chart)) {
    document.charts.push_back(std::move(chart));
  }
  return document;
}

}  // namespace commreplay
