#include "tests/replay/launched/spans.h"

#include <algorithm>

#include "tests/support/stated_work.h"
#include "trace/base/text.h"

namespace commreplay {

Call AllReduce(int64_t bytes, int32_t group_slot) {
  return Collective(Op::kAllReduce, bytes, 0, group_slot);
}

std::vector<Span> SpansOfRank0(const Launcher& launcher, Words flags) {
  flags.insert(flags.end(),
               {"--passes", "1", "--rank", "0", "--table", "calls", "--format", "csv"});
  const Outcome outcome = launcher.Run(flags);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  std::string_view table = outcome.out;
  const std::vector<std::string_view> header = Split(TakeLine(table), ',');
  std::vector<Span> spans;
  while (!table.empty()) {
    const std::vector<std::string_view> row = Split(TakeLine(table), ',');
    const auto number = [&](std::string_view column) {
      return ParseReal(row.at(std::ranges::find(header, column) - header.begin())).value();
    };
    spans.push_back({number("start_us"), number("start_us") + number("latency_us")});
  }
  return spans;
}

Trace TwoGroupsAndALateRank(int32_t first_waits_after) {
  return WithCompute(
      TraceOf({{With(AllReduce(64, 1), &Call::wait_after, first_waits_after), AllReduce(64, 2)},
               {AllReduce(64, 1)},
               {AllReduce(64, 2)}},
              {{{0, 1}, {2}}, {{0, 2}, {1}}}),
      {{0, kHoldNs}}, 1);
}

}  // namespace commreplay
