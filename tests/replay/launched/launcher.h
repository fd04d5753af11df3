#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <string>
#include <vector>

#include "report/result.h"
#include "tests/support/harness.h"
#include "tests/support/traces.h"

namespace commreplay {

using Words = std::vector<std::string>;

// Runs `commreplay replay` with the stand-ins of tests/stand_in in place. The back ends "mpi" and
// "nccl" start under mpiexec. "sockets", and "nccl" in a build without MPI, is nccl with only RANK
// and its like set. Rank R starts in the folder's "hostR", if a test has made one.
class Launcher {
 public:
  Launcher(std::string backend, const Trace& trace, std::string command = "replay");

  // These apply to the runs that follow.
  int32_t ranks;
  Words environment;      // "NAME=value".
  Words before_launcher;  // A command that runs its arguments.
  Words launcher_flags;   // For mpiexec.

  // With one warm-up pass and two timed ones, unless `flags` say otherwise.
  [[nodiscard]] Outcome Run(const Words& flags = {}) const;
  // The same, and the test fails unless the replay succeeds.
  Result Succeed(const Words& flags = {}) const;
  // Starts a replay without end, and returns once it has saved a pass.
  [[nodiscard]] std::future<Outcome> StartEndless(Words flags = {}) const;
  void Signal(int32_t rank, int signal) const;

  // Of the latest run.
  [[nodiscard]] std::string SavedPath() const;
  [[nodiscard]] Result SavedResult() const;
  [[nodiscard]] Words LogLines(int32_t rank, std::string_view start) const;

  [[nodiscard]] const TempFolder& folder() const { return folder_; }
  // What follows `mpiexec -n N`.
  [[nodiscard]] Words RankCommand(const Words& flags) const;
  [[nodiscard]] bool uses_mpiexec() const { return uses_mpiexec_; }
  [[nodiscard]] static bool HasMpi();
  [[nodiscard]] static bool IsMpich();

 private:
  bool uses_mpiexec_;
  std::string backend_;
  std::string command_;
  TempFolder folder_;
};

// One suite for both back ends, and both ways to start.
class Backends : public testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] static bool OnNccl() { return GetParam() != "mpi"; }
  [[nodiscard]] static bool UnderMpiexec() { return GetParam() != "sockets"; }
  [[nodiscard]] static Launcher For(const Trace& trace) { return {GetParam(), trace}; }
};

// A command that runs its arguments with a network and mounts of their own. Empty where namespaces
// are not allowed.
Words InOwnNetwork();

// Of commreplay's own, in what it wrote to standard error.
int CountMessages(std::string_view text);

// Waits for the condition. False if the job ends first.
bool RunsUntil(const std::future<Outcome>& job, const std::function<bool()>& condition);

// A job in which every rank makes these calls.
Trace OnAllRanks(int32_t ranks, const std::vector<Call>& calls);

int32_t CountOf(const Result& result, std::string_view op);
int64_t CountOfNotes(const Result& result, NoteId id, std::string_view naming = {});

}  // namespace commreplay
