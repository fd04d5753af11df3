#include "replay/distribution.h"

#include <functional>
#include <string_view>
#include <type_traits>

#include "trace/base/hasher.h"

namespace commreplay {
namespace {

template <typename T>
size_t Hash(const std::vector<T>& values) {
  static_assert(std::has_unique_object_representations_v<T>, "equal values need equal bytes");
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

size_t Hash(const Program& program) {
  Hasher hasher;
  hasher.Add(Hash(program.calls));
  for (const Splits& splits : program.splits) {
    hasher.Add(Hash(splits.send_bytes), Hash(splits.recv_bytes));
  }
  return hasher.value();
}

}  // namespace

std::optional<Digest> DigestOf(const std::optional<OwnCalls>& read) {
  if (!read) return std::nullopt;
  return Digest{Hash(read->program), Hash(read->times)};
}

PlanDistributor::PlanDistributor(const Schedule& schedule, const ReplayOptions& options,
                                 const Planner::Substitute& substitute, Notes& notes)
    : trace_(schedule.trace),
      options_(options),
      planner_(schedule, options, substitute, notes),
      program_digests_(trace_.programs.size()) {}

size_t PlanDistributor::DigestOfProgram(int32_t program) {
  std::optional<size_t>& digest = program_digests_[program];
  if (!digest) digest = Hash(trace_.programs[program]);
  return *digest;
}

PlanInputs PlanDistributor::For(int32_t rank, std::optional<Digest> read) {
  const RankTrace& proved = trace_.ranks[rank];
  std::vector<CallTime> times = TimesNeeded(proved, options_);
  PlanInputs inputs{.assignment = planner_.AssignmentOf(rank)};
  if (!read || *read != Digest{DigestOfProgram(proved.program), Hash(times)}) {
    inputs.calls = OwnCalls{trace_.programs[proved.program], std::move(times)};
  }
  return inputs;
}

RankPlan MakePlan(const PlanInputs& inputs, const std::optional<OwnCalls>& read,
                  const ReplayOptions& options) {
  const OwnCalls& own = inputs.calls ? *inputs.calls : read.value();
  return MakePlan(own.program, own.times, inputs.assignment, options);
}

}  // namespace commreplay
