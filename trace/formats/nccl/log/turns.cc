#include "trace/formats/nccl/log/turns.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace commreplay {
namespace {

// Evidence is -ln of the chance that random turns look so. This is a chance of 1 in 10,000.
constexpr double kEnoughEvidence = 9.2;

// A part of the file that holds all the calls of its writers, such as one host's output.
struct Part {
  std::span<const Turn> turns;
  std::vector<const LoggedProcess*> writers;
  size_t calls = 0;
};

std::vector<Part> SplitIntoParts(std::span<const Turn> turns) {
  std::vector<Part> parts;
  size_t first = 0;
  size_t unfinished_writers = 0;
  for (size_t index = 0; index < turns.size(); ++index) {
    const Turn& turn = turns[index];
    if (unfinished_writers == 0) {
      parts.emplace_back();
      first = index;
    }
    Part& part = parts.back();
    part.turns = turns.subspan(first, index - first + 1);
    part.calls += turn.end - turn.begin;
    if (turn.begin == 0) {
      part.writers.push_back(turn.writer);
      ++unfinished_writers;
    }
    if (turn.end == turn.writer->calls().size()) --unfinished_writers;
  }
  return parts;
}

// As with blocking calls: nobody makes a call before all have made the one before.
bool IsInLockStep(const Part& part) {
  size_t position = 0;
  for (const Turn& turn : part.turns) {
    for (size_t call = turn.begin; call < turn.end; ++call) {
      if (position++ / part.writers.size() != call) return false;
    }
  }
  return true;
}

// Members wait for each other, so none gets far ahead. With random turns its lead is a random walk,
// which stays within d with a chance of about exp(-pi^2 variance / 8 d^2).
double EvidenceOfEqualPace(const Part& part) {
  double position = 0;
  double squares = 0;
  double lead = 0;
  for (const Turn& turn : part.turns) {
    const double share =
        static_cast<double>(turn.writer->calls().size()) / static_cast<double>(part.calls);
    const auto length = static_cast<double>(turn.end - turn.begin);
    const double lead_before = static_cast<double>(turn.begin) - share * position;
    lead = std::max({lead, -lead_before, lead_before + (1 - share) * length});
    position += length;
    squares += length * length;
  }
  const auto writers = static_cast<double>(part.writers.size());
  const double variance = squares * (writers - 1) / (writers * writers);
  const double bound = lead + squares / position / 2;  // The walk moves in whole turns.
  return (writers - 1) * std::numbers::pi * std::numbers::pi * variance / (8 * bound * bound);
}

bool AreAlike(const Call& a, const Call& b) { return a.op == b.op && a.in_bytes == b.in_bytes; }

// Random turns seldom give all writers equally many calls. They give all the same calls only where
// each writer goes on with the call that the one before would have made.
double EvidenceOfEqualCalls(const Part& part) {
  const std::span<const Call> calls = part.writers.front()->calls();
  for (const LoggedProcess* writer : part.writers) {
    if (!std::ranges::equal(writer->calls(), calls, AreAlike)) return 0;
  }
  double jumps = 0;
  for (size_t index = 1; index < part.turns.size(); ++index) {
    const size_t next = part.turns[index - 1].end;
    if (next < calls.size() && !AreAlike(calls[next], calls[part.turns[index].begin])) ++jumps;
  }
  const auto writers = static_cast<double>(part.writers.size());
  const double turns_each = static_cast<double>(part.turns.size()) / writers;
  return ((writers - 1) * std::log(2 * std::numbers::pi * turns_each) - std::log(writers)) / 2 +
         jumps * std::numbers::ln2;
}

}  // namespace

bool TurnsRuleOutOverwriting(std::span<const Turn> turns) {
  return std::ranges::all_of(SplitIntoParts(turns), [](const Part& part) {
    return IsInLockStep(part) || EvidenceOfEqualPace(part) >= kEnoughEvidence ||
           EvidenceOfEqualCalls(part) >= kEnoughEvidence;
  });
}

}  // namespace commreplay
