#include "replay/shown_variables.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <optional>
#include <vector>

#include "replay/wire.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/variables.h"

namespace commreplay {
namespace {

void AddSettings(std::map<std::string, std::string>& settings) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const size_t equals = assignment.find('=');
    if (equals == std::string_view::npos || !IsSettingToRecord(assignment.substr(0, equals)))
      continue;
    settings[Printable(assignment.substr(0, equals))] = Printable(assignment.substr(equals + 1));
  }
}

}  // namespace

void DescribeVariables(Job& job, std::span<const std::string> names, Timings& timings) {
  using Values = std::vector<std::optional<std::string>>;
  if (job.is_leader()) AddSettings(timings.environment.settings);
  // Rank 0's list counts, so that ranks with other flags cannot part ways here.
  const auto shown = Unpack<std::vector<std::string>>(
      job.Broadcast(Pack(std::vector(names.begin(), names.end()))));
  if (shown.empty()) return;
  Values own;
  for (const std::string& name : shown) {
    const char* const value = std::getenv(name.c_str());
    own.push_back(value != nullptr ? std::optional<std::string>(value) : std::nullopt);
  }
  std::vector<Values> by_rank;
  for (const std::string& bytes : job.Gather(Pack(own))) by_rank.push_back(Unpack<Values>(bytes));
  if (!job.is_leader()) return;

  for (size_t index = 0; index < shown.size(); ++index) {
    std::vector<int32_t> unlike;
    for (int32_t rank = 0; rank < std::ssize(by_rank); ++rank) {
      if (by_rank[rank][index] != own[index]) unlike.push_back(rank);
    }
    if (!unlike.empty()) {
      timings.environment.settings.erase(Printable(shown[index]));
      timings.notes.Add(NoteId::kVariableDiffers,
                        fmt::format("{} is not as on rank 0 on {}.", Printable(shown[index]),
                                    FormatRanks(unlike)));
    } else if (own[index]) {
      timings.environment.settings[Printable(shown[index])] = Printable(*own[index]);
    }
  }
}

}  // namespace commreplay
