#include "replay/socket/variables.h"

#include <initializer_list>
#include <limits>
#include <optional>

#include "trace/base/error.h"
#include "trace/base/hasher.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr int32_t kLastPort = std::numeric_limits<uint16_t>::max();
constexpr int32_t kTorchrunsDefaultPort = 29500;
// Below the ports that the kernel hands out by itself.
constexpr int32_t kFirstSlurmPort = 20000;
constexpr int32_t kSlurmPorts = 9000;
// Not 1, since people give neighbouring ports to the jobs of one host.
constexpr int32_t kBetweenPorts = 101;
constexpr int32_t kPortsTried = 4;

class Variables {
 public:
  explicit Variables(const EnvironmentLookup& lookup) : lookup_(lookup) {}

  [[nodiscard]] std::string_view Text(const char* name) const {
    const char* text = lookup_(name);
    return text != nullptr ? Trim(text) : "";
  }
  [[nodiscard]] bool Has(const char* name) const { return !Text(name).empty(); }

  [[nodiscard]] Maybe<int32_t> Number(const char* name, int32_t least = 0,
                                      int32_t most = std::numeric_limits<int32_t>::max()) const {
    if (!Has(name)) return {};
    const int64_t number = ParseInteger(Text(name)).value_or(-1);
    if (number >= least && number <= most) return static_cast<int32_t>(number);
    throw Error("{} is \"{}\"; set it to a number from {} to {}", name, Text(name), least, most);
  }

  void AddTo(Hasher& hasher, std::initializer_list<const char*> names) const {
    for (const char* name : names) {
      for (const char letter : Text(name)) hasher.Add(letter);
      hasher.Add(0);
    }
  }

 private:
  const EnvironmentLookup& lookup_;
};

// Under another launcher, RANK may be left over from a script. But it also may come from a launcher
// that the other one has started on each host, and then counts more ranks.
bool FollowsTorchrun(const Variables& variables, const std::optional<LaunchedAs>& launched) {
  if (variables.Has("TORCHELASTIC_RUN_ID")) return true;
  if (!variables.Has("RANK")) return false;
  if (!launched || launched->kind == LauncherKind::kTorchrun || !launched->ranks) return true;
  return variables.Has("LOCAL_RANK") &&
         variables.Number("WORLD_SIZE").value_or(0) > *launched->ranks;
}

SocketStart StartAsTorchrun(const Variables& variables) {
  const int32_t ranks = variables.Number("WORLD_SIZE", 1, kMaxRanks).value_or(1);
  if (!variables.Has("WORLD_SIZE") && variables.Text("RANK") != "0") {
    throw Error("RANK is set, but WORLD_SIZE is not; set it to the number of ranks");
  }
  return {.job = {.ranks = ranks,
                  .attempt = variables.Number("TORCHELASTIC_RESTART_COUNT").value_or(0),
                  .agent = variables.Number("GROUP_RANK").value_or(0)},
          .rank = variables.Number("RANK", 0, ranks - 1).value_or(0),
          .local_rank = variables.Number("LOCAL_RANK")};
}

SocketStart StartAs(const LaunchedAs& launched) {
  const int64_t ranks = launched.ranks.value_or(1);
  if (launched.rank < 0 || launched.rank >= ranks || ranks > kMaxRanks) {
    throw Error(
        "{} started this process as rank {}, but gives no number of ranks that fits; set RANK, "
        "WORLD_SIZE, MASTER_ADDR and MASTER_PORT",
        launched.launcher, launched.rank);
  }
  return {.job = {.ranks = static_cast<int32_t>(ranks)},
          .rank = static_cast<int32_t>(launched.rank)};
}

bool IsSlurmTask(const Variables& variables, const SocketStart& start) {
  return variables.Number("SLURM_PROCID") == start.rank &&
         variables.Number("SLURM_STEP_NUM_TASKS") == start.job.ranks;
}

std::string SlurmsFirstHost(const Variables& variables) {
  // Slurm's name for a node need not be one that resolves.
  if (variables.Text("SLURM_STEP_NUM_NODES") == "1") return "localhost";
  for (const char* name : {"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST"}) {
    if (!variables.Has(name)) continue;
    std::string host = FirstOfHostList(variables.Text(name));
    if (!host.empty()) return host;
    throw Error("{} is \"{}\", which is no host list; set MASTER_ADDR to rank 0's host", name,
                variables.Text(name));
  }
  return {};
}

std::string MasterAddress(const Variables& variables) {
  const std::string_view text = variables.Text("MASTER_ADDR");
  const bool is_bracketed = text.starts_with('[') && text.ends_with(']');
  return std::string(is_bracketed ? text.substr(1, text.size() - 2) : text);
}

std::vector<uint16_t> PortsFrom(int32_t first, bool first_is_taken) {
  const int32_t step =
      first + kPortsTried * kBetweenPorts > kLastPort ? -kBetweenPorts : kBetweenPorts;
  std::vector<uint16_t> ports;
  for (int32_t index = first_is_taken ? 1 : 0; index < kPortsTried; ++index) {
    ports.push_back(static_cast<uint16_t>(first + index * step));
  }
  return ports;
}

}  // namespace

SocketStart ReadSocketStart(const EnvironmentLookup& lookup) {
  const Variables variables(lookup);
  const std::optional<LaunchedAs> launched = FindLauncher(lookup);
  const bool follows_torchrun = FollowsTorchrun(variables, launched);
  if (!follows_torchrun && !launched) return {};
  SocketStart start = follows_torchrun ? StartAsTorchrun(variables) : StartAs(*launched);
  if (start.job.ranks == 1) return start;

  const bool is_torchrun = variables.Has("TORCHELASTIC_RUN_ID") ||
                           variables.Text("TORCHELASTIC_USE_AGENT_STORE") == "True";
  Hasher name;
  variables.AddTo(name, {"COMMREPLAY_JOB_ID", "TORCHELASTIC_RUN_ID", "MASTER_PORT"});
  int32_t port = kTorchrunsDefaultPort;
  start.leader_host = MasterAddress(variables);
  if (!is_torchrun && IsSlurmTask(variables, start)) {
    variables.AddTo(name, {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"});
    port = kFirstSlurmPort + static_cast<int32_t>(name.value() % kSlurmPorts);
    if (!start.local_rank) start.local_rank = variables.Number("SLURM_LOCALID");
    if (start.leader_host.empty()) start.leader_host = SlurmsFirstHost(variables);
  }
  if (start.leader_host.empty()) {
    throw Error(
        "this process is rank {} of {}, and no MPI joins it to the others; set MASTER_ADDR to rank "
        "0's host, and MASTER_PORT to a free port there",
        start.rank, start.job.ranks);
  }
  start.job.name_hash = name.value();
  start.ports = PortsFrom(variables.Number("MASTER_PORT", 1, kLastPort).value_or(port),
                          /*first_is_taken=*/is_torchrun);
  return start;
}

std::string FirstOfHostList(std::string_view list) {
  std::string host;
  while (true) {
    const size_t end = list.find_first_of("[], ");
    host += list.substr(0, end);
    if (end == std::string_view::npos || list[end] == ',' || list[end] == ' ') return host;
    const size_t close = list.find(']', end + 1);
    if (list[end] == ']' || close == std::string_view::npos) return {};
    const std::string_view ranges = list.substr(end + 1, close - end - 1);
    const std::string_view first = ranges.substr(0, ranges.find_first_of(",-"));
    if (!ParseInteger(first)) return {};
    host += first;
    list.remove_prefix(close + 1);
  }
}

}  // namespace commreplay
