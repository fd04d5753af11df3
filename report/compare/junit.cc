#include "report/compare/junit.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/compare/headlines.h"
#include "report/render/render.h"

namespace commreplay {
namespace {

struct TestCase {
  std::string group;
  // CI follows a test by its name, so a cell's holds the exact size: rounded ones may be equal.
  std::string name;
  std::string_view outcome;  // "failure", "skipped", or empty for a pass.
  std::string message;
};

TestCase CaseOf(const Change& change, const Comparison& comparison) {
  TestCase test{change.has_op() ? std::string(change.op()) : "total", NameOf(change, comparison)};
  if (change.has_bytes()) test.name += fmt::format(" [{:.0f} bytes]", change.bytes());
  return test;
}

std::vector<TestCase> CasesOf(const Comparison& comparison, FailOn fail_on) {
  std::vector<TestCase> tests;
  for (const auto* runs : {&comparison.candidate().failed_runs(), &comparison.regressed_runs()}) {
    for (const results::NamedRun& run : *runs) {
      tests.push_back({"runs", std::string(run.path()), "failure",
                       fmt::format("{}: {}", NameOf(run), run.reason())});
    }
  }
  for (const Change* change : JudgedChanges(comparison)) {
    TestCase& test = tests.emplace_back(CaseOf(*change, comparison));
    if (change->verdict() == Name(Verdict::kInconclusive)) test.outcome = "skipped";
    if (Fails(*change, fail_on)) test.outcome = "failure";
    test.message = fmt::format("{}: {}", change->verdict(), Describe(*change));
    if (change == &comparison.overall() && comparison.partial()) {
      test.message += ". " + DescribeCoverage(comparison);
    }
    if (change->has_runs_needed()) {
      test.message += fmt::format("; about {} runs a side would settle it", change->runs_needed());
    }
  }
  for (const Change& cell : comparison.unmatched_cells()) {
    TestCase& test = tests.emplace_back(CaseOf(cell, comparison));
    test.outcome = "skipped";
    test.message = cell.has_baseline_us() ? "only in the baseline" : "only in the candidate";
  }
  return tests;
}

std::string XmlOf(const TestCase& test) {
  const std::string message = EscapeMarkup(test.message);
  return fmt::format("    <testcase classname=\"commreplay.{}\" name=\"{}\">{}</testcase>\n",
                     EscapeMarkup(test.group), EscapeMarkup(test.name),
                     test.outcome.empty()
                         ? fmt::format("<system-out>{}</system-out>", message)
                         : fmt::format("<{} message=\"{}\"/>", test.outcome, message));
}

}  // namespace

std::string JunitOf(const Comparison& comparison, FailOn fail_on) {
  const std::vector<TestCase> tests = CasesOf(comparison, fail_on);
  const auto count = [&](std::string_view outcome) {
    return std::count_if(tests.begin(), tests.end(),
                         [&](const TestCase& test) { return test.outcome == outcome; });
  };
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"commreplay compare\" tests=\"{}\" failures=\"{}\" errors=\"0\" "
      "skipped=\"{}\">\n",
      tests.size(), count("failure"), count("skipped"));
  for (const TestCase& test : tests) xml += XmlOf(test);
  xml += "    <system-out>";
  for (const Headline& headline : HeadlinesOf(comparison)) {
    xml += EscapeMarkup(headline.text) + "\n";
  }
  for (const results::Note& note : comparison.notes()) xml += EscapeMarkup(note.text()) + "\n";
  return xml + "</system-out>\n  </testsuite>\n</testsuites>\n";
}

}  // namespace commreplay
