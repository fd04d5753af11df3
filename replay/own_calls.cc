#include "replay/own_calls.h"

#include <filesystem>
#include <fstream>

#include "trace/base/error.h"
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

}  // namespace

std::vector<CallTime> TimesNeeded(const RankTrace& rank, const ReplayOptions& options) {
  return options.mode == Mode::kPaced ? rank.times : std::vector<CallTime>();
}

std::optional<OwnCalls> ReadOwnCalls(const ReplayOptions& options, int32_t rank) {
  if (!IsPlainCtrace(options.ctrace_path)) return std::nullopt;
  const InputFile file(options.ctrace_path);
  try {
    Trace trace = DecodeCtraceRank(file.bytes(), rank);
    if (trace.ranks.empty()) return std::nullopt;
    CompleteAlone(trace.groups, trace.programs.front());
    return OwnCalls{std::move(trace.programs.front()), TimesNeeded(trace.ranks.front(), options)};
  } catch (const Error& error) {
    throw Error("{}: {}", file.path(), error.what());
  }
}

}  // namespace commreplay
