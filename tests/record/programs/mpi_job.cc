// An MPI program whose calls are known. Usage: mpi_job SCENARIO; mpi_test.cc has what each must
// give.
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

int rank = 0;
int size = 0;
std::array<double, 1 << 16> in;
std::array<double, 1 << 16> out;

int Next() { return (rank + 1) % size; }
int Previous() { return (rank + size - 1) % size; }

void Require(bool condition) {
  if (!condition) MPI_Abort(MPI_COMM_WORLD, 3);
}

void Collectives() {
  const MPI_Comm world = MPI_COMM_WORLD;
  const bool is_root = rank == 1;
  MPI_Request request = MPI_REQUEST_NULL;
  in[0] = rank;
  MPI_Allreduce(MPI_IN_PLACE, in.data(), 3, MPI_DOUBLE, MPI_MAX, world);
  Require(in[0] == size - 1);
  MPI_Ireduce(in.data(), out.data(), 5, MPI_UNSIGNED_SHORT, MPI_PROD, 1, world, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Bcast(in.data(), 7, MPI_BYTE, 1, world);
  // Arguments that MPI ignores hold nonsense.
  MPI_Gather(is_root ? MPI_IN_PLACE : in.data(), is_root ? -1 : 2,
             is_root ? MPI_DATATYPE_NULL : MPI_INT, out.data(), is_root ? 2 : -1,
             is_root ? MPI_INT : MPI_DATATYPE_NULL, 1, world);
  MPI_Scatter(in.data(), 3, MPI_FLOAT, out.data(), 3, MPI_FLOAT, 1, world);
  MPI_Allgather(in.data(), 1, MPI_INT64_T, out.data(), 1, MPI_INT64_T, world);
  MPI_Alltoall(in.data(), 2, MPI_CHAR, out.data(), 2, MPI_CHAR, world);
  MPI_Reduce_scatter_block(in.data(), out.data(), 4, MPI_INT, MPI_MIN, world);
  MPI_Scan(in.data(), out.data(), 1, MPI_LONG, MPI_SUM, world);
  MPI_Barrier(world);
}

// On three ranks.
void Vectors() {
  const MPI_Comm world = MPI_COMM_WORLD;
  const std::array offsets = {0, 64, 128};
  const std::array equal = {2, 2, 2};
  const std::array rising = {1, 2, 3};
  const std::array own = {rank + 1, rank + 1, rank + 1};
  const std::array<MPI_Datatype, 3> types = {MPI_CHAR, MPI_SHORT, MPI_INT};
  const std::array<MPI_Datatype, 3> own_types = {types[rank], types[rank], types[rank]};
  for (const std::array<int, 3>& counts : {equal, rising}) {
    const int* const at_root = rank == 0 ? counts.data() : nullptr;
    MPI_Gatherv(in.data(), counts[rank], MPI_INT, out.data(), at_root, offsets.data(), MPI_INT, 0,
                world);
    MPI_Scatterv(in.data(), at_root, offsets.data(), MPI_INT, out.data(), counts[rank], MPI_INT, 0,
                 world);
    MPI_Allgatherv(in.data(), counts[rank], MPI_INT, out.data(), counts.data(), offsets.data(),
                   MPI_INT, world);
    MPI_Reduce_scatter(in.data(), out.data(), counts.data(), MPI_INT, MPI_SUM, world);
  }
  MPI_Alltoallv(in.data(), rising.data(), offsets.data(), MPI_INT, out.data(), own.data(),
                offsets.data(), MPI_INT, world);
  MPI_Alltoallw(in.data(), equal.data(), offsets.data(), types.data(), out.data(), equal.data(),
                offsets.data(), own_types.data(), world);
  MPI_Comm line = MPI_COMM_NULL;
  const int is_periodic = 0;
  MPI_Cart_create(world, 1, &size, &is_periodic, 0, &line);
  MPI_Neighbor_alltoall(in.data(), 5, MPI_INT, out.data(), 5, MPI_INT, line);
  MPI_Comm ring = MPI_COMM_NULL;
  const int source = Previous();
  const int destination = Next();
  MPI_Dist_graph_create_adjacent(world, 1, &source, MPI_UNWEIGHTED, 1, &destination, MPI_UNWEIGHTED,
                                 MPI_INFO_NULL, 0, &ring);
  MPI_Neighbor_allgather(in.data(), 6, MPI_INT, out.data(), 6, MPI_INT, ring);
}

// Every way to send and to receive, each with a size of its own: 1 to 8 bytes.
void Messages() {
  const MPI_Comm world = MPI_COMM_WORLD;
  std::array<MPI_Request, 2> requests{};
  const auto post = [&] {
    MPI_Irecv(out.data(), 99, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, world, requests.data());
  };
  MPI_Status status{};
  int flag = 0;
  int index = 0;
  post();
  MPI_Barrier(world);
  MPI_Rsend(in.data(), 1, MPI_CHAR, Next(), 11, world);
  MPI_Wait(requests.data(), &status);
  Require(status.MPI_TAG == 11);
  post();
  MPI_Issend(in.data(), 2, MPI_CHAR, Next(), 0, world, &requests[1]);
  for (flag = 0; flag == 0;) MPI_Testall(2, requests.data(), &flag, MPI_STATUSES_IGNORE);
  post();
  MPI_Isend(in.data(), 3, MPI_CHAR, Next(), 0, world, &requests[1]);
  for (int ended = 0; ended < 2; ++ended)
    MPI_Waitany(2, requests.data(), &index, MPI_STATUS_IGNORE);
  std::vector<char> buffer(4096);
  MPI_Buffer_attach(buffer.data(), 4096);
  MPI_Bsend(in.data(), 4, MPI_CHAR, Next(), 0, world);
  MPI_Probe(MPI_ANY_SOURCE, 0, world, &status);
  MPI_Recv(out.data(), 99, MPI_CHAR, status.MPI_SOURCE, 0, world, MPI_STATUS_IGNORE);
  MPI_Bsend(in.data(), 5, MPI_CHAR, Next(), 0, world);
  MPI_Message message = MPI_MESSAGE_NULL;
  for (flag = 0; flag == 0;) MPI_Improbe(Previous(), 0, world, &flag, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(out.data(), 99, MPI_CHAR, &message, MPI_STATUS_IGNORE);
  void* detached = nullptr;
  MPI_Buffer_detach(&detached, &index);
  MPI_Sendrecv(in.data(), 6, MPI_CHAR, Next(), 0, out.data(), 99, MPI_CHAR, Previous(), 0, world,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(in.data(), 7, MPI_CHAR, rank, 0, rank, 0, world, MPI_STATUS_IGNORE);
  MPI_Recv_init(out.data(), 99, MPI_CHAR, Previous(), 0, world, requests.data());
  MPI_Send_init(in.data(), 8, MPI_CHAR, Next(), 0, world, &requests[1]);
  for (int round = 0; round < 2; ++round) {
    MPI_Startall(2, requests.data());
    std::array<int, 2> indices{};
    for (int ended = 0; ended < 2; ended += index) {
      MPI_Waitsome(2, requests.data(), &index, indices.data(), MPI_STATUSES_IGNORE);
    }
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
  MPI_Send(in.data(), 9, MPI_CHAR, MPI_PROC_NULL, 0, world);
  post();
  MPI_Cancel(requests.data());
  MPI_Wait(requests.data(), MPI_STATUS_IGNORE);
}

void Communicators() {
  std::array<MPI_Comm, 3> made{};
  MPI_Comm_split(MPI_COMM_WORLD, rank == 1 ? MPI_UNDEFINED : 0, -rank, made.data());
  MPI_Comm_dup(MPI_COMM_WORLD, &made[1]);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_idup(MPI_COMM_WORLD, &made[2], &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (MPI_Comm& communicator : made) {
    if (communicator == MPI_COMM_NULL) continue;
    MPI_Barrier(communicator);
    MPI_Comm_free(&communicator);
  }
  MPI_Comm_dup(MPI_COMM_WORLD, made.data());  // Likely under a handle that was freed.
  MPI_Barrier(made[0]);
  MPI_Barrier(MPI_COMM_SELF);
}

// Each type likely gets the handle of the one before.
void Types() {
  const auto broadcast = [](MPI_Datatype type) {
    MPI_Type_commit(&type);
    MPI_Bcast(in.data(), 2, type, 0, MPI_COMM_WORLD);
    MPI_Type_free(&type);
  };
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Datatype column = MPI_DATATYPE_NULL;
  MPI_Type_vector(10, 1, 4, MPI_FLOAT, &column);
  MPI_Type_contiguous(3, column, &type);
  broadcast(type);
  const std::array lengths = {1, 1};
  const std::array<MPI_Aint, 2> offsets = {0, 8};
  const std::array<MPI_Datatype, 2> fields = {MPI_DOUBLE, MPI_INT};
  MPI_Type_create_struct(2, lengths.data(), offsets.data(), fields.data(), &type);
  broadcast(type);
  broadcast(column);
#if MPI_VERSION >= 4
  MPI_Type_contiguous_c(5, MPI_SHORT, &type);
  broadcast(type);
  const std::array<MPI_Count, 2> counts = {1, 2};
  const std::array<MPI_Aint, 2> places = {0, 8};
  MPI_Allgatherv_c(in.data(), rank + 1, MPI_INT, out.data(), counts.data(), places.data(), MPI_INT,
                   MPI_COMM_WORLD);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Allreduce_init_c(in.data(), out.data(), 3, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &request);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  MPI_Isendrecv(in.data(), 7, MPI_CHAR, Next(), 0, out.data(), 99, MPI_CHAR, Previous(), 0,
                MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
#endif
}

void Unreplayable() {
  MPI_Win window = MPI_WIN_NULL;
  void* memory = nullptr;
  MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
  MPI_Win_fence(0, window);
  MPI_Put(in.data(), 1, MPI_DOUBLE, Next(), 0, 1, MPI_DOUBLE, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  MPI_Comm between = MPI_COMM_NULL;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, Next(), 0, &between);
  MPI_Barrier(between);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  Require(MPI_Send(in.data(), 1, MPI_INT, size, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
  MPI_Barrier(MPI_COMM_WORLD);
}

void Threads() {
  const auto exchange = [](int tag) {
    for (int round = 0; round < 15; ++round) {
      MPI_Sendrecv(in.data(), tag, MPI_DOUBLE, Next(), tag, &out[size_t{8} * tag], tag, MPI_DOUBLE,
                   Previous(), tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  };
  const std::jthread first(exchange, 1);
  const std::jthread second(exchange, 2);
}

// Rank 0 waits for a message that rank 1 never sends.
void Hang() {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) pause();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(out.data(), 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// Messages of 1 to 12 bytes. Rank 0's window holds those from 3 to 8, and rank 1's 5 to 10.
void Window() {
  for (int bytes = 1; bytes <= 12; ++bytes) {
    if (bytes == 3 + 2 * rank || bytes == 9 + 2 * rank) raise(SIGUSR2);
    MPI_Sendrecv(in.data(), bytes, MPI_CHAR, Next(), 0, out.data(), 99, MPI_CHAR, MPI_ANY_SOURCE, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(in.data(), bytes, MPI_CHAR, 0, MPI_COMM_WORLD);
  }
}

// Calls of this rank alone, until the file that JOB_END names exists.
void Idle() {
  while (access(std::getenv("JOB_END"), F_OK) != 0) {
    MPI_Barrier(MPI_COMM_SELF);
    usleep(1000);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenarios = {{"collectives", Collectives},
                                                       {"vectors", Vectors},
                                                       {"messages", Messages},
                                                       {"communicators", Communicators},
                                                       {"types", Types},
                                                       {"unreplayable", Unreplayable},
                                                       {"threads", Threads},
                                                       {"hang", Hang},
                                                       {"window", Window},
                                                       {"idle", Idle}};
  const auto scenario = scenarios.at(argc == 2 ? argv[1] : "");
  int level = 0;
  MPI_Init_thread(&argc, &argv, scenario == Threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  scenario();
  if (rank == 0) std::printf("MPI %d\n", MPI_VERSION);
  MPI_Finalize();
}
