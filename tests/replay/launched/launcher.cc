#include "tests/replay/launched/launcher.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "tests/replay/free_port.h"
#include "tests/support/paths.h"
#include "trace/base/text.h"
#include "trace/formats/ctrace/ctrace.h"

namespace commreplay {
namespace {

constexpr const char* kResultName = "run/result.json";

// $0 is the run's folder.
constexpr const char* kRankScript = R"(set -e
rank=${PMI_RANK:-${PMIX_RANK:-$RANK}}
echo $$ > "$0/pid.$rank"
if [ -d "$0/../host$rank" ]; then cd "$0/../host$rank"; fi
exec env "$@"
)";

// Starts $0 ranks as Kubernetes would, and ends none. It returns the highest status, once no
// process is left that could write to standard error.
constexpr const char* kStartRanks = R"(set -o pipefail
export WORLD_SIZE=$0 MASTER_ADDR=${MASTER_ADDR:-localhost}
start_and_wait() {
  for rank in ${STARTED_RANKS:-$(seq $(($0 - 1)) -1 0)}; do
    RANK=$rank "$@" 2>&1 >&3 &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do
    wait "$pid"
    highest=$(($? > ${highest:-0} ? $? : ${highest:-0}))
  done 2>/dev/null
  return "$highest"
}
{ start_and_wait "$@" | cat >&2; } 3>&1
)";

#ifdef MPIEXEC
constexpr std::string_view kMpiexec = MPIEXEC;
const Words kBackends = {"mpi", "nccl", "sockets"};
#else
constexpr std::string_view kMpiexec;
const Words kBackends = {"sockets"};
#endif

void Append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(All, Backends, testing::ValuesIn(kBackends),
                         [](const auto& backend) { return backend.param; });

Launcher::Launcher(std::string backend, const Trace& trace, std::string command)
    : ranks(trace.world_size),
      uses_mpiexec_(backend != "sockets" && HasMpi()),
      backend_(backend == "sockets" ? "nccl" : std::move(backend)),
      command_(std::move(command)) {
  folder_.Write("trace.ctrace", EncodeCtrace(trace));
  std::filesystem::create_directory(folder_.PathOf("run"));
}

bool Launcher::HasMpi() { return !kMpiexec.empty(); }

bool Launcher::IsMpich() {
  return HasMpi() && Contains(RunProgram({std::string(kMpiexec), "--version"}).out, "HYDRA");
}

Words Launcher::RankCommand(const Words& flags) const {
  // A library that is preloaded comes before a sanitizer's, which does no harm here.
  Words words = {"sh",
                 "-c",
                 kRankScript,
                 folder_.PathOf("run"),
                 "STAND_IN_FOLDER=" + folder_.PathOf("run"),
                 "LD_LIBRARY_PATH=" + BuildPath("stand_in"),
                 "ASAN_OPTIONS=verify_asan_link_order=0"};
  if (uses_mpiexec_) words.push_back("LD_PRELOAD=" + BuildPath("stand_in/libmpi_spy.so"));
  Append(words, environment);
  Append(words, {BuildPath("commreplay"), command_, "--backend", backend_});
  const auto unless_given = [&](const Words& spellings, const Words& otherwise) {
    if (std::ranges::find_first_of(flags, spellings) == flags.end()) Append(words, otherwise);
  };
  unless_given({"--format"}, {"-o", folder_.PathOf(kResultName)});
  if (command_ == "replay") {
    unless_given({"--trace-path"}, {folder_.PathOf("trace.ctrace")});
    unless_given({"--warmup", "--warmup-iter"}, {"--warmup", "1"});
  }
  unless_given({"--passes", "--num-replays"}, {"--passes", "2"});
  unless_given({"--timeout"}, {"--timeout", "60"});
  Append(words, flags);
  return words;
}

Outcome Launcher::Run(const Words& flags) const {
  std::filesystem::remove_all(folder_.PathOf("run"));
  std::filesystem::create_directory(folder_.PathOf("run"));
  // Open MPI wants leave to run as root, as in a container, and on fewer cores than ranks.
  Words words = {"env", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                 "OMPI_MCA_rmaps_base_oversubscribe=1",
                 "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"};
  Append(words, before_launcher);
  if (uses_mpiexec_) {
    words.emplace_back(kMpiexec);
    Append(words, launcher_flags);
    words.emplace_back("-n");
  } else {
    Append(words, InOwnNetwork());
    Append(words, {"env", fmt::format("MASTER_PORT={}", FreePort()),
                   "COMMREPLAY_JOB_ID=" + folder_.path(), "bash", "-c", kStartRanks});
  }
  words.push_back(std::to_string(ranks));
  Append(words, RankCommand(flags));
  Outcome outcome = RunProgram(words);
  EXPECT_FALSE(Mentions(outcome.err, {"stand-in: breach"}));
  return outcome;
}

Result Launcher::Succeed(const Words& flags) const {
  const Outcome outcome = Run(flags);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  Result result = SavedResult();
  EXPECT_EQ(result.status(), "ok");
  return result;
}

std::future<Outcome> Launcher::StartEndless(Words flags) const {
  Append(flags, {"--passes", "1000000"});
  std::future<Outcome> job = std::async(std::launch::async, [=, this] { return Run(flags); });
  RunsUntil(job, [&] {
    return std::filesystem::exists(folder_.PathOf(kResultName)) && SavedResult().passes() > 0;
  });
  return job;
}

void Launcher::Signal(int32_t rank, int signal) const {
  const std::string text = ContentsOf(folder_.PathOf(fmt::format("run/pid.{}", rank)));
  ASSERT_EQ(kill(static_cast<pid_t>(ParseInteger(Trim(text)).value()), signal), 0);
}

std::string Launcher::SavedPath() const { return folder_.PathOf(kResultName); }

Result Launcher::SavedResult() const {
  return ParseResult(ContentsOf(folder_.PathOf(kResultName)), kResultName);
}

Words Launcher::LogLines(int32_t rank, std::string_view start) const {
  const std::string path = folder_.PathOf(fmt::format("run/log.{}", rank));
  const std::string log = std::filesystem::exists(path) ? ContentsOf(path) : "";
  Words lines;
  for (std::string_view rest = log; !rest.empty();) {
    if (const std::string_view line = TakeLine(rest); line.starts_with(start))
      lines.emplace_back(line);
  }
  return lines;
}

Words InOwnNetwork() {
  static const Words words = [] {
    const Words prefix = {"unshare",
                          "--user",
                          "--map-root-user",
                          "--net",
                          "--mount",
                          "sh",
                          "-c",
                          R"(ip link set lo up && exec "$@")",
                          "sh"};
    Words probe = prefix;
    probe.emplace_back("true");
    return RunProgram(probe).status == 0 ? prefix : Words();
  }();
  return words;
}

int CountMessages(std::string_view text) {
  int count = 0;
  while (!text.empty()) count += TakeLine(text).starts_with("commreplay: ") ? 1 : 0;
  return count;
}

bool RunsUntil(const std::future<Outcome>& job, const std::function<bool()>& condition) {
  while (job.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout) {
    if (condition()) return true;
  }
  return false;
}

Trace OnAllRanks(int32_t ranks, const std::vector<Call>& calls) {
  return TraceOf(std::vector(ranks, calls));
}

int32_t CountOf(const Result& result, std::string_view op) {
  for (const OpSummary& summary : result.collectives()) {
    if (summary.op() == op) return static_cast<int32_t>(summary.count());
  }
  return 0;
}

int64_t CountOfNotes(const Result& result, NoteId id, std::string_view naming) {
  return CountOfNotes(NotesOf(result), id, naming);
}

}  // namespace commreplay
