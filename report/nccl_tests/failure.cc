#include "report/nccl_tests/failure.h"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "report/nccl_tests/pasted.h"
#include "trace/base/input_file.h"
#include "trace/base/text.h"
#include "trace/timings.h"

namespace commreplay {

std::optional<std::string_view> FailureToldBy(std::string_view lower) {
  const auto has_any = [&](std::initializer_list<std::string_view> signs) {
    return std::ranges::any_of(signs, [&](std::string_view sign) { return Contains(lower, sign); });
  };
  if (has_any({"test timeout", "due to time limit", "job killed: walltime"}))
    return kStatusTimedOut;
  // srun also calls some warnings errors, and then runs the job.
  const bool srun_gave_up =
      Contains(lower, "srun: error:") && has_any({": task", "unable to", "node failure"});
  if (srun_gave_up ||
      has_any({"test nccl failure", "test cuda failure", "test hip failure", ": test failure",
               "exited on signal", "segmentation fault", "(core dumped)", "non-zero exit code",
               "bad termination", " cancelled at ", "oom-kill", "oom_kill",
               "error while loading shared libraries"})) {
    return kStatusFailed;
  }
  return std::nullopt;
}

std::optional<RunFailure> FindFailure(std::string_view text) {
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string line = PlainLine(TakeLine(text));
    if (const std::optional<std::string_view> status = FailureToldBy(Lowercase(line))) {
      return RunFailure{std::string(*status),
                        fmt::format("line {}: {}", number, Printable(Trim(line)))};
    }
  }
  return std::nullopt;
}

bool IsDocumentOrScript(std::string_view path, std::string_view text) {
  constexpr std::string_view kBeginnings[] = {"readme", "notes", "changelog", "todo"};
  constexpr std::string_view kEndings[] = {".md",   ".rst",  ".html", ".xml", ".csv", ".tsv",
                                           ".toml", ".yaml", ".yml",  ".sh",  ".py",  ".sbatch"};
  const std::string name = Lowercase(FileName(path));
  return text.starts_with("#!") ||
         std::ranges::any_of(kBeginnings, [&](auto part) { return name.starts_with(part); }) ||
         std::ranges::any_of(kEndings, [&](auto part) { return name.ends_with(part); });
}

Result ResultOfDeadRun(const RunFailure& failure) {
  Result result;
  result.set_format_version(kResultFormatVersion);
  result.set_source(std::string(Name(Source::kReplayed)));
  result.set_status(failure.status);
  result.set_failure(failure.reason);
  return result;
}

}  // namespace commreplay
