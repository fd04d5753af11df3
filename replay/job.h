#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "replay/backend.h"
#include "replay/watch/progress.h"

namespace commreplay {

// Where this process is among those that the launcher started.
struct Place {
  int32_t rank = 0;
  int32_t ranks = 1;
  int32_t rank_on_host = 0;
  int32_t ranks_on_host = 1;
  // Some host has more ranks than cores, so whoever waits must yield.
  bool crowded = false;
};

// The ranks of a replay, and what they tell each other outside the timed calls. MPI provides it,
// for either back end. Unless it says otherwise, a method is called on all ranks.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  [[nodiscard]] virtual const Place& place() const = 0;
  [[nodiscard]] bool is_leader() const { return place().rank == 0; }
  [[nodiscard]] virtual std::string LibraryVersion() const = 0;

  virtual void Barrier() = 0;
  virtual int32_t Min(int32_t value) = 0;
  virtual int64_t SumOnHost(int64_t value) = 0;
  virtual std::string Broadcast(std::string bytes, int32_t root) = 0;
  // Rank 0 gets each rank's bytes, and the others nothing.
  virtual std::vector<std::string> Gather(std::string bytes) = 0;
  // From rank 0 to one other.
  virtual void SendTo(int32_t rank, std::string_view bytes) = 0;
  virtual std::string ReceiveFromLeader() = 0;

  // The next three need this to have been called.
  virtual void MakeCommunicators(const RankPlan& plan, Progress& progress) = 0;
  // Among a communicator's members, from the first.
  virtual void BroadcastWithin(int32_t communicator, std::span<char> bytes) = 0;
  // Returns once the other members of the aligned transfers have come here with theirs.
  virtual void Align(std::span<const Transfer> transfers) = 0;
  virtual std::unique_ptr<Backend> MakeMpiBackend(Progress& progress) = 0;

  // For one rank that waits for something else: keeps messages moving.
  virtual void Idle() = 0;

  // The orderly end. Back ends must be gone by then.
  virtual void Finish(Progress& progress) = 0;
  // Has the launcher end all ranks, frozen ones too. For one rank, and any of its threads.
  virtual void Abort(int exit_status) = 0;
};

bool IsBuiltWithMpi();

// An Error that says what to install, if the program was built without MPI.
std::unique_ptr<Job> JoinJob();

// Thrown on all ranks at the same point, so that they can shut down in order. Rank 0's says why.
struct AgreedError {
  std::exception_ptr reason;
};

// Does `work` on all ranks. If it throws on any, all throw an AgreedError for the lowest of those.
void RunOnAllRanks(Job& job, const std::function<void()>& work);

}  // namespace commreplay
