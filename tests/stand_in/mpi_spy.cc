// Stands between the replay and MPI, through MPI's profiling interface.

#include <mpi.h>

#include "replay/mpi/library.h"
#include "tests/stand_in/settings.h"

namespace {

using commreplay::MpiCount;

// Returns an error code to fail with, or 0.
int Spy(const void* in, const void* out, MpiCount count, MPI_Datatype type) {
  static int calls = 0;
  const bool in_place = in == MPI_IN_PLACE;
  if (in_place) in = out;
  int element_bytes = 0;
  PMPI_Type_size(type, &element_bytes);
  const auto bytes = static_cast<size_t>(count) * element_bytes;
  stand_in::Log(fmt::format("launch all_reduce bytes={} in_place={} in={}", bytes, in_place, in));
  if (bytes > 0 && stand_in::IsChosen("STAND_IN_CORRUPT_RANK")) {
    const_cast<char*>(static_cast<const char*>(in))[bytes - 1] ^= 1;
  }
  const bool fails =
      ++calls == stand_in::kFailingCall && stand_in::IsChosen("STAND_IN_FAILING_RANK");
  return fails ? MPI_ERR_OTHER : 0;
}

}  // namespace

int COMMREPLAY_MPI_LARGE(MPI_Allreduce)(const void* in, void* out, MpiCount count,
                                        MPI_Datatype type, MPI_Op op, MPI_Comm group) {
  if (const int code = Spy(in, out, count, type); code != 0) return code;
  return COMMREPLAY_MPI_LARGE(PMPI_Allreduce)(in, out, count, type, op, group);
}

int COMMREPLAY_MPI_LARGE(MPI_Iallreduce)(const void* in, void* out, MpiCount count,
                                         MPI_Datatype type, MPI_Op op, MPI_Comm group,
                                         MPI_Request* request) {
  if (const int code = Spy(in, out, count, type); code != 0) return code;
  return COMMREPLAY_MPI_LARGE(PMPI_Iallreduce)(in, out, count, type, op, group, request);
}

int COMMREPLAY_MPI_LARGE(MPI_Isend)(const void* in, MpiCount count, MPI_Datatype type, int peer,
                                    int tag, MPI_Comm group, MPI_Request* request) {
  if (tag == commreplay::kFromLeaderTag) {
    stand_in::Log(fmt::format("inputs {} {}", peer, count));
    if (stand_in::Setting("STAND_IN_UNREACHABLE_RANK", -1) == peer) return MPI_ERR_OTHER;
  }
  return COMMREPLAY_MPI_LARGE(PMPI_Isend)(in, count, type, peer, tag, group, request);
}
