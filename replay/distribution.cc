#include "replay/distribution.h"

#include <filesystem>
#include <fstream>
#include <functional>
#include <string_view>
#include <type_traits>

#include "trace/base/error.h"
#include "trace/base/hasher.h"
#include "trace/base/input_file.h"
#include "trace/fill/complete.h"
#include "trace/formats/ctrace/ctrace.h"

namespace commreplay {
namespace {

// Not through InputFile, with which every rank would unzip the whole of a gzipped file.
bool IsPlainCtrace(const std::string& path) {
  std::error_code counts_as_absent;
  if (!std::filesystem::is_regular_file(path, counts_as_absent)) return false;
  std::string head(16, '\0');
  return std::ifstream(path).read(head.data(), std::ssize(head)) && LooksLikeCtrace(head);
}

template <typename T>
size_t Hash(const std::vector<T>& values) {
  static_assert(std::has_unique_object_representations_v<T>, "equal values need equal bytes");
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

size_t Hash(const Program& program) {
  Hasher hasher;
  // A Call has padding, so its bytes will not do. The binding stops compiling if a field is added.
  for (const auto& [op, dtype, reduction, even, library, choice, buffers, group_slot, in_bytes,
                    out_bytes, peer, source, splits, stream, coalesced, wait_after, step, block,
                    sequence] : program.calls) {
    hasher.Add(op, dtype, reduction, even, library, buffers, group_slot, block);
    hasher.Add(choice.algorithm, choice.protocol, choice.channels);
    const auto add = [&](auto... figures) { hasher.Add(figures.value_or(-1)...); };
    add(in_bytes, out_bytes, peer, source, splits, stream, coalesced, wait_after, step, sequence);
  }
  for (const Splits& splits : program.splits) {
    hasher.Add(Hash(splits.send_bytes), Hash(splits.recv_bytes));
  }
  return hasher.value();
}

}  // namespace

std::optional<Program> ReadOwnCalls(const ReplayOptions& options, int32_t rank) {
  if (!IsPlainCtrace(options.ctrace_path)) return std::nullopt;
  const InputFile file(options.ctrace_path);
  try {
    Trace trace = DecodeCtraceRank(file.bytes(), rank);
    if (trace.ranks.empty()) return std::nullopt;
    CompleteAlone(trace.groups, trace.programs.front());
    return std::move(trace.programs.front());
  } catch (const Error& error) {
    throw Error("{}: {}", file.path(), error.what());
  }
}

std::optional<Digest> DigestOf(const std::optional<Program>& read) {
  if (!read) return std::nullopt;
  return Hash(*read);
}

PlanDistributor::PlanDistributor(const Schedule& schedule, const ReplayOptions& options,
                                 const Planner::Substitute& substitute, Notes& notes)
    : trace_(schedule.trace),
      planner_(schedule, options, substitute, notes),
      program_digests_(trace_.programs.size()) {}

Digest PlanDistributor::DigestOfProgram(int32_t program) {
  std::optional<Digest>& digest = program_digests_[program];
  if (!digest) digest = Hash(trace_.programs[program]);
  return *digest;
}

PlanInputs PlanDistributor::For(int32_t rank, std::optional<Digest> read) {
  const int32_t proved = trace_.ranks[rank].program;
  PlanInputs inputs{.assignment = planner_.AssignmentOf(rank)};
  if (!read || *read != DigestOfProgram(proved)) inputs.calls = trace_.programs[proved];
  return inputs;
}

RankPlan MakePlan(const PlanInputs& inputs, const std::optional<Program>& read,
                  const ReplayOptions& options) {
  return MakePlan(inputs.calls ? *inputs.calls : read.value(), inputs.assignment, options);
}

}  // namespace commreplay
