#include "report/suspects/document.h"

#include <fmt/core.h>

#include <algorithm>

#include "trace/base/text.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

std::string NameOfPart(const results::Suspect& suspect) {
  if (suspect.has_peer_host()) {
    return fmt::format("the link between {} and {}{}", suspect.host(), suspect.peer_host(),
                       suspect.has_rail() ? " on rail " + suspect.rail() : "");
  }
  if (suspect.has_gpu()) return fmt::format("GPU {} of {}", suspect.gpu(), suspect.host());
  if (suspect.has_rail()) return fmt::format("rail {} of {}", suspect.rail(), suspect.host());
  return "host " + suspect.host();
}

// "took 1.31x the normal time, in 3 of 3 runs".
std::string EvidenceOn(const results::Suspect& suspect, std::string_view noun) {
  std::string evidence =
      suspect.has_slowdown()
          ? fmt::format("took {} the normal time", FormatNumber(suspect.slowdown(), Unit::kRatio))
          : "had " + suspect.symptom();
  if (!suspect.slow_in().empty()) {
    evidence += fmt::format(", in {} of {}", suspect.slow_in_size(),
                            Plural(suspect.slow_in_size() + suspect.normal_in_size(), noun));
  }
  if (suspect.has_slowdown() && suspect.has_symptom()) evidence += ", and had " + suspect.symptom();
  return evidence;
}

Value TextOrUnknown(const std::string& text) { return text.empty() ? Value() : Value(text); }

}  // namespace

std::vector<std::string> SentencesOn(const Suspects& suspects, std::string_view noun) {
  constexpr int kMostNamed = 4;
  std::vector<std::string> sentences;
  for (int first = 0; first < suspects.size(); first += std::max(suspects[first].candidates(), 1)) {
    const results::Suspect& suspect = suspects[first];
    const std::string evidence = EvidenceOn(suspect, noun);
    if (suspect.candidates() <= 1) {
      sentences.push_back(fmt::format("Suspect: {} {}.", NameOfPart(suspect), evidence));
      continue;
    }
    std::vector<std::string> names;
    for (int index = 0; index < std::min(suspect.candidates(), kMostNamed); ++index) {
      names.push_back(NameOfPart(suspects[first + index]));
    }
    if (suspect.candidates() > kMostNamed) {
      names.push_back(fmt::format("one of {} more", suspect.candidates() - kMostNamed));
    }
    sentences.push_back(
        fmt::format("Suspect: {}. Together they {}; run each with other partners to tell which.",
                    Join(names, " or "), evidence));
  }
  return sentences;
}

Table SuspectsTable(const Suspects& suspects) {
  Table table{.name = "suspects",
              .title = "Suspects",
              .caption = "Of the rows that share a finding, any one may be to blame.",
              .columns = {{"finding", "finding", Unit::kId},
                          {"part", "part"},
                          {"host", "host"},
                          {"gpu", "GPU"},
                          {"rail", "rail"},
                          {"peer_host", "peer"},
                          {"slowdown", "slowdown", Unit::kRatio},
                          {"slow", "slow", Unit::kCount},
                          {"normal", "normal", Unit::kCount},
                          {"first_slow_in", "first slow in", Unit::kText, Column::kIfRoom},
                          {"symptom", "symptom"}}};
  for (const results::Suspect& suspect : suspects) {
    table.rows.push_back(
        {static_cast<double>(suspect.finding()), suspect.part(), suspect.host(),
         TextOrUnknown(suspect.gpu()), TextOrUnknown(suspect.rail()),
         TextOrUnknown(suspect.peer_host()), KnownIf(suspect.has_slowdown(), suspect.slowdown()),
         static_cast<double>(suspect.slow_in_size()), static_cast<double>(suspect.normal_in_size()),
         TextOrUnknown(suspect.slow_in().empty() ? "" : suspect.slow_in(0)),
         TextOrUnknown(suspect.symptom())});
  }
  return table;
}

}  // namespace commreplay
