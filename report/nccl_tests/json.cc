#include "report/nccl_tests/json.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "report/timestamp.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/json/records.h"
#include "trace/json/scan.h"
#include "trace/variables.h"

namespace commreplay {
namespace {

// nccl-tests writes booleans as strings.
bool Is(JsonValue value, std::string_view truth) { return value.Text() == truth; }

// No accessor here throws, since an error would quote the value.
void ReadEnvironment(JsonValue environment, NcclTestsTable& table) {
  for (const JsonValue& entry : environment) {
    const std::string_view assignment = entry.IfString();
    const size_t equals = assignment.find('=');
    if (equals == std::string_view::npos || !IsSettingToRecord(assignment.substr(0, equals)))
      continue;
    table.settings[Printable(assignment.substr(0, equals))] =
        Printable(assignment.substr(equals + 1));
  }
}

// The program, and the flags that change times but that "config" lacks.
void ReadArguments(JsonValue arguments, NcclTestsTable& table) {
  struct Flag {
    std::string_view letter;
    const char* name;
    int64_t usual;
  };
  constexpr std::array<Flag, 5> kFlags = {{{"-a", "--average", 1},
                                           {"-R", "--local_register", 0},
                                           {"-x", "--cta_policy", -1},
                                           {"-D", "--device_implementation", 0},
                                           {"-z", "--blocking", 1}}};
  const std::string path = Lowercase(arguments.at(0).IfString());
  table.program = ProgramIn(std::string_view{path}.substr(path.rfind('/') + 1));
  std::string_view previous;
  for (const JsonValue& argument : arguments) {
    const std::string_view word = argument.IfString();
    for (const auto& [letter, name, usual] : kFlags) {
      const std::string joined = std::string(name) + "=";
      std::string_view value;
      if (previous == letter || previous == name) value = word;
      if (word.starts_with(letter)) value = word.substr(letter.size());
      if (word.starts_with(joined)) value = word.substr(joined.size());
      // The loop's mode tells -z 0 from -z 1.
      const int64_t number = ParseInteger(value).value_or(usual);
      if (letter != "-z" || number != 0) KeepFlag(table, name, number, usual);
    }
    previous = word;
  }
}

void ReadConfiguration(JsonValue config, NcclTestsTable& table) {
  const auto count = [&](std::string_view key) {
    return config[key] ? config[key].Integer(1, kMaxRanks) : 1;
  };
  KeepFlag(table, "--nthreads", count("nthreads"), 1);
  KeepFlag(table, "--ngpus", count("ngpus"), 1);
  KeepFlag(table, "--cudagraph", config["graph"].IfInteger().value_or(0), 0);
  KeepFlag(table, "--per_iter_timing", Is(config["per_iter_timing"], "true") ? 1 : 0, 0);
  SetCoalesced(table, config["aggregated_iterations"].IfInteger().value_or(1));
  table.loop.blocking = Is(config["blocking_collectives"], "true");
  // Only the first GPU of each process is listed.
  const int64_t gpus = std::min<int64_t>(count("nthreads") * count("ngpus"), kMaxRanks);
  for (const JsonValue& device : config["devices"]) {
    const int64_t first = device["rank"].Integer(0, kMaxRanks - 1) / gpus * gpus;
    if (table.devices.contains(static_cast<int32_t>(first))) continue;
    for (int64_t rank = first; rank < std::min<int64_t>(first + gpus, kMaxRanks); ++rank) {
      table.devices[static_cast<int32_t>(rank)] = {
          static_cast<int32_t>(device["group"].IfInteger().value_or(0)),
          Printable(device["hostname"].IfString()), Printable(device["device_info"].IfString())};
    }
  }
}

void ReadRow(JsonValue record, NcclTestsTable& table) {
  NcclTestsRow row{.bytes = record["size"].Integer(),
                   .elements = record["count"].IfInteger().value_or(0),
                   .reduction = ReductionIn(record["redop"].IfString())};
  const auto read = [&](JsonValue placement) -> std::optional<NcclTestsFigures> {
    const bool on_cpu = placement["cpu_time"].is_number();
    const Maybe<double> time_us = placement[on_cpu ? "cpu_time" : "time"].IfReal();
    if (placement["nwrong"].IfReal().value_or(0) > 0) row.has_wrong_values = true;
    if (!time_us) return std::nullopt;
    table.loop.cpu_time = on_cpu;
    return NcclTestsFigures{*time_us, placement["alg_bw"].IfReal().value_or(0),
                            placement["bus_bw"].IfReal().value_or(0)};
  };
  row.out_of_place = read(record["out_of_place"]);
  row.in_place = read(record["in_place"]);
  if (row.out_of_place || row.in_place) {
    AddRow(table, row, record["type"].String());
  } else {
    table.notes.Add(NoteId::kGarbledRows, kGarbledRowsText);
  }
}

void ReadMember(JsonValue member, NcclTestsTable& table) {
  const std::string_view key = member.key();
  if (key == "args") ReadArguments(member, table);
  if (key == "start_time") table.started_unix_s = FindTimestamp(member.IfString());
  if (key == "env") ReadEnvironment(member, table);
  if (key == "config") ReadConfiguration(member, table);
  if (key == "nccl_version") table.versions["nccl"] = NcclVersionName(member.Integer());
  if (key == "out_of_bounds" && Is(member["okay"], "false")) {
    Fail(table, kStatusWrongData, "\"out_of_bounds\" is not 0");
  }
  // The first version misspells the key.
  if (key.starts_with("average_bus_bandwid") && Is(member["okay"], "false")) {
    Fail(table, kStatusFailed, "the average bus bandwidth is below NCCL_TESTS_MIN_BW");
  }
}

}  // namespace

bool LooksLikeNcclTestsJson(std::string_view head) {
  const std::vector<std::string_view> keys = LeadingJsonKeys(head);
  const auto has = [&](std::string_view key) { return std::ranges::count(keys, key) > 0; };
  // A long environment pushes the later keys out of the head.
  return has("args") && (has("nccl_version") || (has("env") && Contains(head, "_perf")));
}

NcclTestsTable ParseNcclTestsJson(std::string_view text) {
  NcclTestsTable table;
  bool has_ending = false;
  // A size of 0 bytes may have the bandwidth inf, which is not JSON.
  const Notes notes =
      ReadJsonRecords(text, {.array_key = "results",
                             .salvage = true,
                             .repair = true,
                             .on_record = [&](JsonValue record) { ReadRow(record, table); },
                             .on_member =
                                 [&](JsonValue member) {
                                   has_ending = has_ending || member.key() == "out_of_bounds";
                                   ReadMember(member, table);
                                 }});
  // A run that stops on an error closes its brackets, but writes no totals.
  if (!has_ending) Fail(table, kStatusIncomplete, "the file ends before the run's totals");
  table.notes.Merge(notes);
  KeepOneReduction(table);
  return table;
}

}  // namespace commreplay
