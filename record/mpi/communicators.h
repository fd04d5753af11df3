#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "record/mpi/abi.h"
#include "record/writer.h"

namespace commreplay::record::mpi {

// Positions, in the order of a neighbourhood collective's buffers. Some may be MPI_PROC_NULL.
struct Neighbors {
  std::vector<int32_t> sources;
  std::vector<int32_t> destinations;
};

Neighbors FindNeighbors(const Abi& abi, Word handle, int32_t position);

struct Communicator : std::enable_shared_from_this<Communicator> {
  CommunicatorRecord record;
  Reference reference = 0;
  uint32_t collectives = 0;
  uint64_t children =
      0;  // Calls that made communicators of it, also those that left this rank out.
  std::optional<Neighbors> neighbors;

  [[nodiscard]] bool is_replayable() const { return record.members != 0; }
};

// Gives each communicator an id on which its members agree without a message, since a message would
// hang a job of which only some ranks are recorded. The id is a hash of the members, of the
// parent's id, and of how many children the parent had before.
class Communicators {
 public:
  Communicators(const Abi& abi, Writer& writer);

  // Null for MPI_COMM_NULL.
  Communicator* Find(Word handle) {
    return handle == latest_handle_ ? latest_ : FindAnother(handle);
  }

  // Call this before the child is made: its order among its siblings may depend on threads later.
  uint64_t NextChildSeed(Word parent);
  void AddChild(Word handle, uint64_t seed);
  // MPI may not be asked about a duplicate that is still being made.
  void AddDuplicate(Word handle, uint64_t seed, Word parent);
  // One that has no parent which all its members share.
  void AddOrphan(Word handle);
  void Forget(Word handle);

  const Neighbors& NeighborsOf(Word handle, Communicator& communicator) const;

 private:
  Communicator* FindAnother(Word handle);
  CommunicatorRecord Describe(Word handle);
  void Add(Word handle, const CommunicatorRecord& record);

  const Abi& abi_;
  Writer& writer_;
  std::unordered_map<Word, std::shared_ptr<Communicator>> by_handle_;
  std::unordered_map<uint64_t, uint64_t> orphans_by_members_;
  Word latest_handle_ = 0;
  Communicator* latest_ = nullptr;
};

}  // namespace commreplay::record::mpi
