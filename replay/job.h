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
#include "replay/options.h"
#include "replay/watch/progress.h"

namespace commreplay {

// Where this process is among those that the launcher started.
struct Place {
  int32_t rank = 0;
  int32_t ranks = 1;
  int32_t host = 0;          // Hosts are numbered in order of their first ranks.
  int32_t rank_on_host = 0;  // It chooses the GPU. A launcher may give it, as LOCAL_RANK.
  int32_t ranks_on_host = 1;
  // Some machine has more ranks than cores, so whoever waits must yield.
  bool crowded = false;
};

// The ranks of a replay, and what they tell each other outside the timed calls: through MPI for
// either back end, or through sockets for nccl. Unless it says otherwise, a method is called on all
// ranks.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] bool is_leader() const { return place_.rank == 0; }
  // Empty in a job without MPI.
  [[nodiscard]] virtual std::string MpiVersion() const = 0;

  // The ranks leave it within microseconds of each other, unless they are crowded.
  virtual void Barrier() = 0;
  // Every rank gets rank 0's bytes.
  virtual std::string Broadcast(std::string bytes) = 0;
  // Rank 0 gets each rank's bytes, and the others nothing.
  virtual std::vector<std::string> Gather(std::string bytes) = 0;
  // Each rank gets its own part. Rank 0 makes them in order of rank, and holds few at a time.
  virtual std::string Scatter(const std::function<std::string(int32_t rank)>& part_for) = 0;

  // These three are made of those above.
  int32_t Min(int32_t value);
  int64_t SumOnHost(int64_t value);
  // The text of the lowest rank that has one, or nothing.
  std::string FirstOf(std::string text);

  // The next three need this to have been called.
  virtual void MakeCommunicators(const RankPlan& plan, Progress& progress) = 0;
  // Among a communicator's members, from the first.
  virtual void BroadcastWithin(int32_t communicator, std::span<char> bytes) = 0;
  // Returns once the other members of the aligned transfers have come here with theirs.
  virtual void Align(std::span<const Transfer> transfers) = 0;
  // Only in a job with MPI.
  virtual std::unique_ptr<Backend> MakeMpiBackend(Progress& progress) = 0;

  // For one rank that waits for something else: keeps messages moving.
  virtual void Idle() {}

  // The orderly end. Back ends must be gone by then.
  virtual void Finish(Progress& progress) = 0;

  // The last two are for one rank, and any of its threads. A job has one or the other.

  // Has the launcher end all ranks, frozen ones too.
  virtual void Abort(int /*exit_status*/) {}
  // Where no launcher does: a neighbour that has ended before its time.
  [[nodiscard]] virtual Maybe<int32_t> LostRank() const { return {}; }

 protected:
  // Completes `place_`, whose rank and ranks are set. Ranks of one host give the same identity.
  void Locate(const std::string& host_identity);

  Place place_;
};

bool IsBuiltWithMpi();

// An Error that says what to install, if the program was built without MPI.
std::unique_ptr<Job> JoinMpiJob();

// Joins through MPI if the back end needs it or the launcher offers it, and else through sockets.
std::unique_ptr<Job> JoinJob(const ReplayOptions& options = {});

// Thrown on all ranks at the same point, so that they can shut down in order. Rank 0's says why.
struct AgreedError {
  std::exception_ptr reason;
};

// Does `work` on all ranks. If it throws on any, all throw an AgreedError for the lowest of those.
void RunOnAllRanks(Job& job, const std::function<void()>& work);

}  // namespace commreplay
