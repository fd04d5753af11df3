#include "trace/formats/nsight/capture.h"

#include <utility>

#include "trace/base/text.h"

namespace commreplay {
namespace {

// Each launcher's variables for the rank and the job's size. An inner launcher comes first.
constexpr std::pair<std::string_view, std::string_view> kRankVariables[] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_NTASKS"},
    {"RANK", ""},
    {"PMIX_RANK", ""},
    {"PMI_RANK", ""},
    {"PALS_RANKID", ""},
};

Maybe<int32_t> NumberIn(std::span<const std::string_view> variables, std::string_view name) {
  for (const std::string_view variable : variables) {
    if (variable.starts_with(name) && variable.substr(name.size()).starts_with('=')) {
      return AsSmallCount(ParseInteger(variable.substr(name.size() + 1)).value_or(-1));
    }
  }
  return {};
}

// These two numbers are all that is taken from the environment.
void TakeRank(std::string_view environment, NsightCapture& capture) {
  const std::vector<std::string_view> variables = Split(environment, ';');
  for (const auto& [rank_name, size_name] : kRankVariables) {
    const Maybe<int32_t> rank = NumberIn(variables, rank_name);
    const Maybe<int32_t> size = NumberIn(variables, size_name);
    // A batch script is task 0 of 1, whatever it starts.
    if (!rank || (!size_name.empty() && (size.value_or(0) < 2 || *rank >= *size))) continue;
    capture.rank = rank;
    if (!size_name.empty()) capture.world_size = size;
    return;
  }
}

void ReadMachine(const SqliteFile& database, NsightCapture& capture) {
  constexpr size_t kLongestName = 255;
  database.Scan("TARGET_INFO_SYSTEM_ENV", {"name", "value"}, [&](const SqliteRow& row) {
    if (row.Bytes(0) == "Hostname") capture.host = Printable(row.Bytes(1).substr(0, kLongestName));
    if (row.Bytes(0) == "DeviceEnvironment") TakeRank(row.Bytes(1), capture);
  });
  database.Scan("TARGET_INFO_GPU", {"id?", "name?"}, [&](const SqliteRow& row) {
    capture.gpu_models[AsSmallCount(row.IfInteger(0)).value_or(0)] =
        Printable(row.Bytes(1).substr(0, kLongestName));
  });
}

}  // namespace

NsightCapture ReadCapture(NsightTables& tables) {
  NsightCapture capture;
  ReadMachine(tables.database(), capture);
  ReadNvtxTables(tables, capture);
  ReadCudaTables(tables, capture);
  ReadMpiTables(tables, capture);
  capture.origin_ns = tables.origin_ns();
  return capture;
}

CapturedProcess& ProcessOf(NsightCapture& capture, Maybe<int64_t> global_id) {
  const int64_t id = ProcessOfGlobalId(global_id.value_or(0));
  CapturedProcess& process = capture.processes[id];
  process.pid = LastPartOfGlobalId(id);
  return process;
}

NameId NameIdOf(CapturedProcess& process, std::string_view name) {
  std::vector<std::string>& names = process.host.names;
  const auto [entry, is_new] = process.name_ids.try_emplace(std::string(name), names.size());
  if (is_new) names.push_back(Printable(name));
  return entry->second;
}

}  // namespace commreplay
