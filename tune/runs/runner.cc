#include "tune/runs/runner.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <fstream>
#include <utility>

#include "report/tuning/document.h"
#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay::tune {
namespace {

namespace fs = std::filesystem;

constexpr double kSecondsBetweenMessages = 60;

// Our own message if there is one, since a launcher buries that under its own. Else the last lines.
std::string ReasonIn(const std::string& log_path) {
  constexpr size_t kLastLines = 3;
  constexpr size_t kMostBytes = 600;
  constexpr std::string_view kOurs = "commreplay: ";
  std::deque<std::string> last;
  std::ifstream log(log_path);
  for (std::string line; std::getline(log, line);) {
    if (const size_t at = line.find(kOurs); at != std::string::npos) {
      return line.substr(at + kOurs.size(), kMostBytes);
    }
    const std::string_view text = Trim(line).substr(0, kMostBytes);
    if (!text.empty() && std::ranges::count(last, text) == 0) last.emplace_back(text);
    if (last.size() > kLastLines) last.pop_front();
  }
  return Join(Words(last.begin(), last.end()), " ");
}

// NFS remembers that a file was absent, for up to a minute, unless its folder is opened anew.
bool ExistsNow(const fs::path& path) {
  std::error_code unreadable;
  const fs::directory_iterator opened(path.parent_path(), unreadable);
  return fs::exists(path, unreadable);
}

std::string OnOneLine(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return Printable(text);
}

// What keeps a result with the status "ok" from counting.
std::optional<std::string> FlawOf(const Result& result, const Settings& settings) {
  const auto& seen = result.environment().settings();
  for (const auto& [name, value] : settings) {
    if (name == kLibrary) continue;
    const auto entry = seen.find(name);
    if (entry != seen.end() && entry->second == Printable(value)) continue;
    return fmt::format("the result does not show {}={} on every rank", name, value);
  }
  if (result.total_time_us() <= 0) return "the result holds no time for a pass";
  return std::nullopt;
}

}  // namespace

Measurement MeasurementOf(const Result& result) {
  Measurement measurement{.pass_us = result.total_time_us()};
  for (const OpSummary& summary : result.collectives()) {
    for (const Cell& cell : summary.sizes()) {
      if (!cell.has_bytes() || cell.time_per_rank_us() <= 0) continue;
      const CallShape shape{*ParseOp(summary.op()), cell.group_size(),
                            static_cast<int64_t>(cell.bytes())};
      measurement.time_per_rank_us[shape] += cell.time_per_rank_us();
    }
  }
  return measurement;
}

Runner::Runner(ReplayRecipe recipe, RunFolder& folder, MessageCallback print)
    : recipe_(std::move(recipe)), folder_(folder), print_(std::move(print)) {}

std::optional<Measurement> Runner::Run(const RunOrder& order) {
  std::optional<KeptRun> run = folder_.Find(order.key);
  if (run && (!run->failure_status.empty() || fs::exists(folder_.ResultPath(order.key)))) {
    ++resumed_runs_;
  } else {
    run = Replay(order);
    if (!run) return std::nullopt;
    folder_.Keep(*run);
    quiet_seconds_ += run->wall_seconds;
  }
  ++runs_;
  wall_seconds_ += run->wall_seconds;
  if (quiet_seconds_ >= kSecondsBetweenMessages) {
    print_(fmt::format("{} runs so far, in {:.0f} s", runs_, wall_seconds_));
    quiet_seconds_ = 0;
  }
  Measurement measurement = run->failure_status.empty()
                                ? MeasurementOf(ResultOf(order.key))
                                : Measurement{run->failure_status, run->failure};
  measurement.wall_seconds = run->wall_seconds;
  return measurement;
}

Result Runner::ResultOf(const std::string& key) const {
  const std::string path = folder_.ResultPath(key);
  return ParseResult(ReadOwnFile(path), path);
}

std::optional<KeptRun> Runner::Replay(const RunOrder& order) {
  const std::string name = NameOfSettings(order.settings);
  const std::string result_path = folder_.ResultPath(order.key);
  std::error_code absent;
  fs::remove(result_path, absent);
  Words more = {"--label=" + name, "--output=" + result_path, folder_.TracePath()};
  if (order.validate && std::ranges::count(recipe_.flags, "--validate") == 0) {
    more.emplace_back("--validate");
  }
  // The launcher gets them too, since some variables are its own.
  Settings variables = order.settings;
  variables.erase(kLibrary);
  const bool budget_ends_first =
      order.seconds_left && (!limit_seconds_ || *order.seconds_left < *limit_seconds_);

  ProcessEnd end;
  try {
    end = supervisor_.Run(CommandFor(recipe_, order.settings, more), variables,
                          folder_.LogPath(order.key),
                          budget_ends_first ? order.seconds_left : limit_seconds_);
  } catch (const Error& error) {
    if (order.settings.empty()) throw;
    // A candidate's PATH may lack the launcher.
    print_(fmt::format("{}: {}", name, error.what()));
    return KeptRun{order.key, 0, kStatusFailed, OnOneLine(error.what())};
  }
  if (end.cause == ProcessEnd::kInterrupt ||
      (end.cause == ProcessEnd::kDeadline && budget_ends_first)) {
    fs::remove(result_path, absent);
    return std::nullopt;
  }
  KeptRun run = Examine(order, end);
  if (!run.failure_status.empty()) print_(fmt::format("{}: {}", name, run.failure));
  return run;
}

KeptRun Runner::Examine(const RunOrder& order, const ProcessEnd& end) const {
  const auto failed = [&](std::string status, std::string failure) {
    return KeptRun{order.key, end.wall_seconds, std::move(status), OnOneLine(std::move(failure))};
  };
  if (end.cause == ProcessEnd::kDeadline) {
    return failed(kStatusTimedOut, fmt::format("it was ended after {:.1f} s (--run-timeout)",
                                               limit_seconds_.value_or(0)));
  }
  std::optional<Result> result;
  try {
    if (ExistsNow(folder_.ResultPath(order.key))) result = ResultOf(order.key);
  } catch (const Error& damage) {
    return failed(kStatusFailed, damage.what());
  }
  if (result && result->status() != kStatusOk) return failed(result->status(), result->failure());
  if (end.exit_status != 0) {
    const std::string reason = ReasonIn(folder_.LogPath(order.key));
    return failed(kStatusFailed, fmt::format("the launcher exited with {}{}", end.exit_status,
                                             reason.empty() ? "" : ": " + reason));
  }
  if (!result) {
    return failed(kStatusFailed,
                  fmt::format("it left no result in {}; give --runs a folder that rank 0's host "
                              "shares with this one",
                              folder_.path()));
  }
  if (const auto flaw = FlawOf(*result, order.settings)) return failed(kStatusFailed, *flaw);
  return {order.key, end.wall_seconds};
}

}  // namespace commreplay::tune
