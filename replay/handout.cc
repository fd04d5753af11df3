#include "replay/handout.h"

#include <functional>
#include <string>
#include <type_traits>

#include "replay/wire.h"

namespace commreplay {
namespace {

// With padding, equal calls could have unequal bytes.
static_assert(std::has_unique_object_representations_v<Call> &&
              std::has_unique_object_representations_v<CallTime>);

size_t Hash(const auto& value) { return std::hash<std::string>()(Pack(value)); }

}  // namespace

std::optional<Digest> DigestOf(const std::optional<OwnCalls>& read) {
  if (!read) return std::nullopt;
  return Digest{Hash(read->program), Hash(read->times)};
}

Handouts::Handouts(const Schedule& schedule, const ReplayOptions& options,
                   const Planner::Substitute& substitute, Notes& notes)
    : trace_(schedule.trace),
      options_(options),
      planner_(schedule, options, substitute, notes),
      program_digests_(trace_.programs.size()) {}

size_t Handouts::DigestOfProgram(int32_t program) {
  std::optional<size_t>& digest = program_digests_[program];
  if (!digest) digest = Hash(trace_.programs[program]);
  return *digest;
}

Handout Handouts::For(int32_t rank, std::optional<Digest> read) {
  const RankTrace& proved = trace_.ranks[rank];
  std::vector<CallTime> times = TimesNeeded(proved, options_);
  Handout handout{.brief = planner_.BriefOf(rank)};
  if (!read || *read != Digest{DigestOfProgram(proved.program), Hash(times)}) {
    handout.calls = OwnCalls{trace_.programs[proved.program], std::move(times)};
  }
  return handout;
}

RankPlan MakePlan(const Handout& handout, const std::optional<OwnCalls>& read,
                  const ReplayOptions& options) {
  const OwnCalls& own = handout.calls ? *handout.calls : read.value();
  return MakePlan(own.program, own.times, handout.brief, options);
}

}  // namespace commreplay
