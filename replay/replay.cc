#include "replay/replay.h"

#include <algorithm>
#include <ctime>
#include <mutex>
#include <optional>
#include <string>

#include "replay/allocation.h"
#include "replay/collector.h"
#include "replay/distribution.h"
#include "replay/engine.h"
#include "replay/job.h"
#include "replay/launcher.h"
#include "replay/nccl/backend.h"
#include "replay/placement.h"
#include "replay/shown_variables.h"
#include "replay/validation.h"
#include "replay/watch/exit_timer.h"
#include "replay/watch/watchdog.h"
#include "replay/wire.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"

namespace commreplay {
namespace {

void RequireRanks(const Trace& trace, int32_t launched) {
  if (trace.world_size == launched) return;
  throw Error(
      "the trace has {0}, but the job has {1}; start {2} with `mpiexec -n {2}`{3}, srun or "
      "torchrun, or add --auto-shrink to fit the trace to the job",
      Plural(trace.world_size, "rank"), launched, trace.world_size,
      launched == 1 ? " (the launcher of the MPI that commreplay was built with)" : "");
}

// A rank with bad flags looks for the others only briefly, since a person who tries a command in a
// shell of the job has the job's variables too.
constexpr double kRefusalWaitsSeconds = 5;
constexpr unsigned kStartWithinSeconds = 600;

enum class Purpose : uint8_t { kReplay, kDryRun };

// Paths and interfaces may differ from host to host.
std::string PackWhatRanksShare(Purpose purpose, const ReplayOptions& options) {
  return Pack(purpose, options.backend, options.mode, options.warmup_passes, options.timed_passes,
              options.validate, options.time_calls, options.calls_per_batch, options.coalesce,
              options.cuda_graph, options.share_gpu, options.registered_buffers,
              options.runs_products);
}

bool HasPeersInMpi(const std::optional<LaunchedAs>& launched) {
  return IsBuiltWithMpi() && launched && launched->kind == LauncherKind::kMpi &&
         launched->ranks != 1;
}

// One rank's way through a replay.
class Session {
 public:
  Session(const ReplayClient& client, Purpose purpose)
      : client_(client), purpose_(purpose), crash_reporter_(client.print), collector_(client) {}

  void Run() {
    std::exception_ptr refusal;
    try {
      Join();
      if (purpose_ == Purpose::kReplay) {
        Prepare();
        Play();
      }
    } catch (const AgreedError& refused) {
      refusal = refused.reason;
    } catch (const std::exception& error) {
      if (watchdog_) watchdog_->Fail(error.what());
      throw;
    }
    ShutDown();
    if (!job_->is_leader()) return;
    if (refusal) std::rethrow_exception(refusal);
    if (!wrong_data_) {
      collector_.Report(std::nullopt);
      return;
    }
    ReportWithoutThrowing(*wrong_data_);
    throw Finding("{}", wrong_data_->message);
  }

 private:
  void Join() {
    // Before MPI starts, since it may set a launcher's variables itself.
    const std::optional<LaunchedAs> launched = FindLauncher();
    const std::exception_ptr bad_options = TakeOptions();
    // Sockets wait for --timeout to meet and again to connect, and then have more to say than this.
    const ExitTimer exit_timer(
        std::max(kStartWithinSeconds, static_cast<unsigned>(2 * options_.timeout_seconds) + 10),
        "commreplay: not all ranks started in time\n");
    try {
      job_ = JoinJob(options_);
    } catch (const std::exception&) {
      std::rethrow_exception(bad_options ? bad_options : std::current_exception());
    }
    RunOnAllRanks(*job_, [&] {
      if (bad_options) std::rethrow_exception(bad_options);
      if (purpose_ == Purpose::kDryRun) return;
      if (const std::string mpi = job_->MpiVersion(); !mpi.empty()) {
        RequireMpiToHaveJoined(launched, job_->place().ranks, mpi);
      }
      channel_.emplace(job_->place(), options_.network_interface);
    });
    const std::string own = PackWhatRanksShare(purpose_, options_);
    const std::string of_leader = job_->Broadcast(own);
    RunOnAllRanks(*job_, [&] {
      if (own == of_leader) return;
      throw Error("its flags for the run differ from rank 0's; start all ranks with the same");
    });
    if (purpose_ == Purpose::kReplay) StartWatchdog();
  }

  // Returns what is wrong with them, for all ranks to agree on.
  std::exception_ptr TakeOptions() {
    try {
      options_ = client_.options();
      CheckOptions(options_);
      return nullptr;
    } catch (const std::exception&) {
      options_ = {.timeout_seconds = kRefusalWaitsSeconds};
      return std::current_exception();
    }
  }

  void StartWatchdog() {
    channel_->Introduce(*job_);
    DescribeHosts(*job_, hosts_);
    if (job_->is_leader() && client_.placed) client_.placed(hosts_.places);
    if (job_->is_leader()) collector_.Expect(job_->place().ranks, options_.mode);
    watchdog_.emplace(*job_, *channel_, crash_reporter_, progress_, plan_, options_.timeout_seconds,
                      Watchdog::Hooks{.nudge = [this] { WithBackend(&Backend::Nudge); },
                                      .stop_traffic = [this] { WithBackend(&Backend::Abort); },
                                      .report = [this](const Failure& why) { ReportFailure(why); },
                                      .print = client_.print});
  }

  void Prepare() {
    RunOnAllRanks(*job_, [&] {
      std::unique_ptr<Backend> backend = options_.backend == BackendKind::kMpi
                                             ? job_->MakeMpiBackend(progress_)
                                             : MakeNcclBackend(*job_, options_, progress_);
      const std::lock_guard lock(backend_mutex_);
      backend_ = std::move(backend);
    });
    Timings timings{.source = Source::kReplayed, .mode = options_.mode, .environment = hosts_};
    MakePlans(timings.notes);
    DescribeJob(timings);
    RunOnAllRanks(*job_, [&] { backend_->Describe(timings); });
    if (job_->is_leader()) collector_.Open(*schedule_, std::move(timings));

    progress_.Enter(Phase::kConnecting);
    job_->MakeCommunicators(plan_, progress_);
    backend_->Connect();
    progress_.Enter(Phase::kAllocating);
    RunOnAllRanks(*job_, [&] { layout_ = AllocateBuffers(*job_, *backend_, plan_); });
    backend_->RegisterBuffers();
  }

  // See replay/distribution.h.
  void MakePlans(Notes& notes) {
    std::optional<PlanDistributor> distributor;
    std::optional<Program> read;
    std::optional<Digest> digest;
    RunOnAllRanks(*job_, [&] {
      if (job_->is_leader()) {
        progress_.Enter(Phase::kReading);
        schedule_ = client_.load(job_->place().ranks);
        RequireRanks(schedule_->trace, job_->place().ranks);
        distributor.emplace(
            *schedule_, options_, [&](Arithmetic wanted) { return backend_->Substitute(wanted); },
            notes);
      } else {
        progress_.Enter(Phase::kReadingOwnCalls);
        read = ReadOwnCalls(options_, job_->place().rank);
        digest = DigestOf(read);
      }
      progress_.Enter(Phase::kStarting);
    });
    const std::vector<std::string> digests = job_->Gather(Pack(digest));
    std::optional<PlanInputs> own;  // Rank 0's are not packed.
    const std::string packed = job_->Scatter([&](int32_t rank) {
      progress_.Beat();
      PlanInputs inputs = distributor->For(rank, Unpack<std::optional<Digest>>(digests[rank]));
      if (rank > 0) return Pack(inputs);
      own = std::move(inputs);
      return std::string();
    });
    if (!own) own = Unpack<PlanInputs>(packed);
    RunOnAllRanks(*job_, [&] {
      plan_ = MakePlan(*own, read, options_);
      backend_->Adopt(plan_);
    });
  }

  void DescribeJob(Timings& timings) {
    Environment& environment = timings.environment;
    environment.started_unix_s = started_unix_s_;
    DescribeVariables(*job_, options_.shown_variables, timings);
    if (job_->is_leader()) NoteSeparatedRanks(schedule_->trace, environment.places, timings.notes);
    if (const std::string mpi = job_->MpiVersion(); !mpi.empty()) environment.versions["mpi"] = mpi;
    if (options_.coalesce) environment.settings["coalesce"] = "on";
    if (!options_.time_calls) environment.settings["no-call-timing"] = "on";
    timings.notes.Add(NoteId::kHostOversubscribed,
                      "A host ran more ranks than it has cores, so the times mean little.",
                      job_->place().crowded ? 1 : 0);
    timings.notes.Add(NoteId::kNoWarmup,
                      "There was no warm-up, so the first pass includes making connections.",
                      options_.warmup_passes == 0 && !options_.validate ? 1 : 0);
  }

  void Play() {
    Checkpoint();
    if (options_.validate && !Validate()) return;
    progress_.Enter(Phase::kAllocating);
    ClearBuffers(*backend_, *layout_, progress_);
    Engine engine(*job_, *backend_, plan_, options_, progress_);
    for (int32_t pass = -options_.warmup_passes; pass < options_.timed_passes; ++pass) {
      const bool is_timed = pass >= 0;
      progress_.Enter(is_timed ? Phase::kTiming : Phase::kWarmingUp,
                      is_timed ? pass : pass + options_.warmup_passes);
      layout_->Rotate(plan_);
      const PassReport own = engine.RunPass();
      // A rank that is through must not disturb those that are not.
      job_->Barrier();
      if (job_->is_leader() && client_.progress) {
        client_.progress(options_.warmup_passes + pass + 1,
                         options_.warmup_passes + options_.timed_passes);
      }
      // Either keeps rank 0's writing out of the next pass.
      is_timed ? GatherPass(own) : job_->Barrier();
    }
  }

  bool Validate() {
    progress_.Enter(Phase::kValidating);
    layout_->Rotate(plan_);
    const auto [fault, wrong_calls] = ValidatePass(*backend_, plan_, progress_);
    const std::string first = job_->FirstOf(
        fault ? fmt::format("wrong data on rank {}, in {}", job_->place().rank, *fault) : "");
    if (first.empty()) return true;
    wrong_data_ = {kStatusWrongData, first};
    const std::vector<std::string> gathered = job_->Gather(Pack(wrong_calls));
    for (int32_t rank = 0; rank < std::ssize(gathered); ++rank) {
      for (const int32_t call : Unpack<std::vector<int32_t>>(gathered[rank])) {
        wrong_data_->faults.push_back({RankFault::kWrongData, rank, call});
      }
    }
    return false;
  }

  void GatherPass(const PassReport& own) {
    std::vector<PassReport> reports;
    for (const std::string& bytes : job_->Gather(Pack(own))) {
      reports.push_back(Unpack<PassReport>(bytes));
    }
    if (job_->is_leader()) collector_.AddPass(std::move(reports));
    if (progress_.pass() + 1 < options_.timed_passes) Checkpoint();
  }

  void Checkpoint() {
    if (job_->is_leader()) {
      const Phase phase = progress_.phase();
      const int32_t pass = progress_.pass();
      progress_.Enter(Phase::kSaving);
      collector_.CheckpointIfDue();
      progress_.Enter(phase, pass);
    }
    job_->Barrier();
  }

  void ShutDown() {
    progress_.Enter(Phase::kFinishing);
    std::unique_ptr<Backend> backend;
    {
      const std::lock_guard lock(backend_mutex_);
      backend = std::move(backend_);
    }
    backend.reset();
    job_->Finish(progress_);
    watchdog_.reset();
    crash_reporter_.Disarm();
  }

  // The failure matters more than an output that could not be written.
  void ReportWithoutThrowing(const Failure& failure) {
    try {
      collector_.Report(failure);
    } catch (const std::exception& error) {
      client_.print(error.what());
    }
  }

  // The rest is for the watchdog's thread.
  void WithBackend(void (Backend::*action)()) {
    const std::lock_guard lock(backend_mutex_);
    if (backend_) (*backend_.*action)();
  }

  void ReportFailure(const Failure& failure) {
    ReportWithoutThrowing(failure);
    // Last, since any output makes MPICH's launcher notice a dead rank and kill the rest.
    client_.print(failure.message);
  }

  const ReplayClient& client_;
  Purpose purpose_;
  int64_t started_unix_s_ = std::time(nullptr);
  CrashReporter crash_reporter_;
  ReplayOptions options_;
  Progress progress_;
  std::unique_ptr<Job> job_;
  Environment hosts_;
  std::optional<Schedule> schedule_;  // These two are used on rank 0.
  ResultCollector collector_;
  RankPlan plan_;
  std::mutex backend_mutex_;  // Held to set `backend_`, and by the watchdog to use it.
  std::unique_ptr<Backend> backend_;
  std::optional<BufferLayout> layout_;
  std::optional<Failure> wrong_data_;
  std::optional<SideChannel> channel_;
  std::optional<Watchdog> watchdog_;
};

}  // namespace

void Replay(const ReplayClient& client) { Session(client, Purpose::kReplay).Run(); }

void RefuseOnAllRanks(const Error& error, const std::function<void(std::string_view)>& print) {
  if (const auto launched = FindLauncher(); !launched || launched->ranks == 1) throw error;
  Replay({.options = [&]() -> ReplayOptions { throw error; }, .print = print});
}

bool AgreeOnDryRun(const std::function<void(std::string_view)>& print) {
  const std::optional<LaunchedAs> launched = FindLauncher();
  if (HasPeersInMpi(launched)) {
    const ReplayClient client{.options = [] { return ReplayOptions{.backend = BackendKind::kMpi}; },
                              .print = print};
    Session(client, Purpose::kDryRun).Run();
  }
  if (!launched || launched->rank == 0) return true;
  // Without MPI, nothing shows that a rank 0 is running the same command.
  if (launched->kind != LauncherKind::kMpi) {
    print(fmt::format("rank {} leaves the dry run to rank 0; `simulate` runs on any",
                      launched->rank));
  }
  return false;
}

}  // namespace commreplay
