#include "record/mpi/communicators.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "record/mpi/lists.h"

namespace commreplay::record::mpi {
namespace {

constinit NextFunction comm_size("PMPI_Comm_size");
constinit NextFunction comm_rank("PMPI_Comm_rank");
constinit NextFunction comm_test_inter("PMPI_Comm_test_inter");
constinit NextFunction comm_group("PMPI_Comm_group");
constinit NextFunction group_free("PMPI_Group_free");
constinit NextFunction translate_ranks("PMPI_Group_translate_ranks");
constinit NextFunction topology_of("PMPI_Topo_test");
constinit NextFunction cartesian_dimensions("PMPI_Cartdim_get");
constinit NextFunction cartesian_shift("PMPI_Cart_shift");
constinit NextFunction graph_degree("PMPI_Graph_neighbors_count");
constinit NextFunction graph_neighbors("PMPI_Graph_neighbors");
constinit NextFunction distributed_degrees("PMPI_Dist_graph_neighbors_count");
constinit NextFunction distributed_neighbors("PMPI_Dist_graph_neighbors");

uint64_t Mix(uint64_t hash, uint64_t value) {
  const uint64_t mixed = Scatter(static_cast<Word>(Scatter(static_cast<Word>(hash + 1)) ^ value));
  return mixed ^ mixed >> 32;
}

class GroupOf {
 public:
  explicit GroupOf(Word communicator) { comm_group(communicator, &handle_); }
  GroupOf(const GroupOf&) = delete;
  GroupOf& operator=(const GroupOf&) = delete;
  ~GroupOf() { group_free(&handle_); }

  [[nodiscard]] Word get() const { return handle_; }

 private:
  Word handle_ = 0;
};

// Sets the members, and makes the id their hash. Leaves both if one is not in MPI_COMM_WORLD.
void WriteMembers(Word handle, Word world, Writer& writer, CommunicatorRecord& record) {
  const GroupOf group(handle);
  const GroupOf world_group(world);
  ListWriter runs(writer);
  Run run{};
  uint64_t hash = 0;
  std::array<int32_t, 256> positions{};
  std::array<int32_t, 256> ranks{};
  for (int32_t first = 0; first < record.size; first += positions.size()) {
    const int32_t count = std::min<int32_t>(positions.size(), record.size - first);
    std::iota(positions.begin(), positions.end(), first);
    translate_ranks(group.get(), count, positions.data(), world_group.get(), ranks.data());
    for (const int32_t rank : std::span(ranks).first(count)) {
      if (rank < 0) return;
      hash = Mix(hash, rank);
      const auto offset = rank - static_cast<int64_t>(run.first);
      if (run.count == 1) run.stride = offset;
      if (run.count > 0 && offset == static_cast<int64_t>(run.count) * run.stride) {
        ++run.count;
        continue;
      }
      if (run.count > 0) runs.Add(run);
      run = {static_cast<uint64_t>(rank), 1, 0};
    }
  }
  runs.Add(run);
  record.members = runs.Finish();
  record.id = hash;
}

}  // namespace

Communicators::Communicators(const Abi& abi, Writer& writer) : abi_(abi), writer_(writer) {
  CommunicatorRecord world;
  comm_size(abi.comm_world, &world.size);
  comm_rank(abi.comm_world, &world.position);
  writer.SetRank(world.position, world.size);
  ListWriter runs(writer);
  runs.Add(Run{0, static_cast<uint64_t>(world.size), 1});
  world.members = runs.Finish();
  Add(abi.comm_world, world);
}

Communicator* Communicators::FindAnother(Word handle) {
  if (handle == abi_.comm_null || handle == 0) return nullptr;
  if (!by_handle_.contains(handle)) AddOrphan(handle);  // Such as MPI_COMM_SELF.
  latest_handle_ = handle;
  return latest_ = by_handle_[handle].get();
}

CommunicatorRecord Communicators::Describe(Word handle) {
  CommunicatorRecord record;
  int32_t is_inter = 1;
  if (comm_test_inter(handle, &is_inter) && is_inter == 0 && comm_size(handle, &record.size) &&
      comm_rank(handle, &record.position)) {
    WriteMembers(handle, abi_.comm_world, writer_, record);
  }
  return record;
}

void Communicators::Add(Word handle, const CommunicatorRecord& record) {
  Forget(handle);
  Communicator& added = *(by_handle_[handle] = std::make_shared<Communicator>());
  added.record = record;
  added.reference = ReferenceTo(writer_, writer_.Append(record));
}

uint64_t Communicators::NextChildSeed(Word parent) {
  Communicator* const found = Find(parent);
  return found == nullptr ? 0 : Mix(found->record.id, ++found->children);
}

void Communicators::AddChild(Word handle, uint64_t seed) {
  if (handle == abi_.comm_null) return;
  CommunicatorRecord record = Describe(handle);
  record.id = Mix(record.id, seed);
  Add(handle, record);
}

void Communicators::AddDuplicate(Word handle, uint64_t seed, Word parent) {
  CommunicatorRecord record = Find(parent)->record;
  record.id = seed;
  Add(handle, record);
}

void Communicators::AddOrphan(Word handle) {
  if (handle == abi_.comm_null) return;
  CommunicatorRecord record = Describe(handle);
  record.id = Mix(record.id, ++orphans_by_members_[record.id]);
  Add(handle, record);
}

void Communicators::Forget(Word handle) {
  by_handle_.erase(handle);
  latest_handle_ = 0;
  latest_ = nullptr;
}

const Neighbors& Communicators::NeighborsOf(Word handle, Communicator& communicator) const {
  if (!communicator.neighbors) {
    communicator.neighbors = FindNeighbors(abi_, handle, communicator.record.position);
  }
  return *communicator.neighbors;
}

Neighbors FindNeighbors(const Abi& abi, Word handle, int32_t position) {
  Neighbors neighbors;
  auto& [sources, destinations] = neighbors;
  int32_t topology = -1;
  int32_t count = 0;
  topology_of(handle, &topology);
  if (topology == abi.cartesian_topology && cartesian_dimensions(handle, &count)) {
    sources.resize(size_t{2} * count);
    for (int32_t dimension = 0; dimension < count; ++dimension) {
      int32_t* const pair = &sources[size_t{2} * dimension];
      cartesian_shift(handle, dimension, 1, pair, pair + 1);
    }
    destinations = sources;
  } else if (topology == abi.graph_topology) {
    graph_degree(handle, position, &count);
    sources.resize(count);
    if (count > 0) graph_neighbors(handle, position, count, sources.data());
    destinations = sources;
  } else if (topology >= 0) {
    int32_t out_count = 0;
    int32_t is_weighted = 0;
    distributed_degrees(handle, &count, &out_count, &is_weighted);
    // MPI refuses a null array, even an empty one.
    sources.resize(count + 1);
    destinations.resize(out_count + 1);
    std::vector<int32_t> weights(std::max(count, out_count) + 1);
    distributed_neighbors(handle, count, sources.data(), weights.data(), out_count,
                          destinations.data(), weights.data());
    sources.pop_back();
    destinations.pop_back();
  }
  return neighbors;
}

}  // namespace commreplay::record::mpi
