#include "replay/job.h"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <utility>

#include "replay/host.h"
#include "replay/launcher.h"
#include "replay/socket/job.h"
#include "replay/wire.h"
#include "trace/base/error.h"

namespace commreplay {
namespace {

struct RankOnHost {
  std::string host_identity;
  std::string kernel_identity;
  cpu_set_t cores{};  // A launcher may have bound each rank to cores of its own.

  static void Fields(auto& self, const auto& visit) {
    visit(self.host_identity, self.kernel_identity, self.cores);
  }
};

std::vector<Place> PlacesOf(const std::vector<std::string>& gathered) {
  // Containers on one machine are hosts of their own, but share its cores.
  struct Machine {
    int32_t ranks = 0;
    cpu_set_t cores{};
  };
  std::map<std::string, Machine> machines;
  std::map<std::string, int32_t> numbers;
  std::vector<int32_t> ranks_on_host;
  std::vector<Place> places;
  for (const std::string& bytes : gathered) {
    const auto rank = Unpack<RankOnHost>(bytes);
    const int32_t number = numbers.try_emplace(rank.host_identity, numbers.size()).first->second;
    ranks_on_host.resize(numbers.size());
    Machine& machine = machines[rank.kernel_identity];
    ++machine.ranks;
    CPU_OR(&machine.cores, &machine.cores, &rank.cores);
    places.push_back({static_cast<int32_t>(places.size()), static_cast<int32_t>(gathered.size()),
                      number, ranks_on_host[number]++});
  }
  const bool crowded = std::ranges::any_of(machines, [](const auto& entry) {
    return CPU_COUNT(&entry.second.cores) < entry.second.ranks;
  });
  for (Place& place : places) {
    place.ranks_on_host = ranks_on_host[place.host];
    place.crowded = crowded;
  }
  return places;
}

SocketStart OwnSocketStart() {
  return ReadSocketStart([](const char* variable) { return std::getenv(variable); });
}

// How else to start, if the launcher has started several ranks and MPI has left this one alone.
std::optional<SocketStart> StartWithoutMpi(const Job& mpi_job, const LaunchedAs& launched) {
  if (mpi_job.place().ranks > 1 || launched.ranks.value_or(1) == 1) return std::nullopt;
  try {
    return OwnSocketStart();
  } catch (const Error&) {
    return std::nullopt;  // RequireMpiToHaveJoined names both remedies.
  }
}

}  // namespace

int32_t Job::Min(int32_t value) {
  for (const std::string& bytes : Gather(Pack(value))) {
    value = std::min(value, Unpack<int32_t>(bytes));
  }
  return Unpack<int32_t>(Broadcast(Pack(value)));
}

int64_t Job::SumOnHost(int64_t value) {
  struct Term {
    int64_t host = 0;
    int64_t value = 0;
  };
  std::vector<int64_t> sums;
  for (const std::string& bytes : Gather(Pack(Term{place_.host, value}))) {
    const auto term = Unpack<Term>(bytes);
    sums.resize(std::max<size_t>(sums.size(), term.host + 1));
    sums[term.host] += term.value;
  }
  return Unpack<std::vector<int64_t>>(Broadcast(Pack(sums)))[place_.host];
}

std::string Job::FirstOf(std::string text) {
  std::vector<std::string> texts = Gather(std::move(text));
  std::erase(texts, "");
  return Broadcast(texts.empty() ? "" : texts.front());
}

void Job::Locate(const std::string& host_identity) {
  const std::string kernel = KernelIdentity();
  RankOnHost own{host_identity, kernel.empty() ? host_identity : kernel};
  sched_getaffinity(0, sizeof own.cores, &own.cores);
  const std::vector<Place> places = PlacesOf(Gather(Pack(own)));
  place_ = Unpack<std::vector<Place>>(Broadcast(Pack(places)))[place_.rank];
}

std::unique_ptr<Job> JoinJob(const ReplayOptions& options) {
  if (options.backend == BackendKind::kMpi) return JoinMpiJob();
  const std::optional<LaunchedAs> launched = FindLauncher();
  if (!IsBuiltWithMpi() || !launched || !MayOfferMpi(launched->kind)) {
    return JoinSocketJob(OwnSocketStart(), options.timeout_seconds);
  }
  std::unique_ptr<Job> job = JoinMpiJob();
  const std::optional<SocketStart> start = StartWithoutMpi(*job, *launched);
  if (!start) return job;
  Progress unwatched;
  job->Finish(unwatched);
  return JoinSocketJob(*start, options.timeout_seconds);
}

void RunOnAllRanks(Job& job, const std::function<void()>& work) {
  std::exception_ptr own_reason;
  std::string message;
  try {
    work();
  } catch (const std::exception& error) {
    own_reason = std::current_exception();
    message = fmt::format("rank {} on {}: {}", job.place().rank, HostName(), error.what());
  }
  message = job.FirstOf(std::move(message));
  if (message.empty()) return;
  throw AgreedError{own_reason ? own_reason : std::make_exception_ptr(Error("{}", message))};
}

}  // namespace commreplay
