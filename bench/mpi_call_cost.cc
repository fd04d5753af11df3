// Prints what an MPI call takes, in nanoseconds, in each of three loops on one rank. No other rank
// is waited for, so the difference under `commreplay record` is what recording costs.
// Usage: mpi_call_cost CALLS
#include <mpi.h>

#include <array>
#include <iostream>
#include <string>

namespace {

void Time(const char* name, int calls, int calls_per_turn, const auto& turn) {
  const int turns = calls / calls_per_turn;
  const double begin_seconds = MPI_Wtime();
  for (int done = 0; done < turns; ++done) turn();
  std::cout << name << '\t' << (MPI_Wtime() - begin_seconds) * 1e9 / (turns * calls_per_turn)
            << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: mpi_call_cost CALLS\n";
    return 2;
  }
  const int calls = std::stoi(argv[1]);
  MPI_Init(nullptr, nullptr);  // MPI ends the job on any error.
  const double in = 0;
  double out = 0;
  Time("MPI_Allreduce", calls, 1,
       [&] { MPI_Allreduce(&in, &out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); });
  Time("MPI_Irecv, MPI_Send, MPI_Wait", calls, 3, [&] {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&out, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
  Time("MPI_Irecv, MPI_Isend, MPI_Waitall", calls, 3, [&] {
    std::array<MPI_Request, 2> requests{};
    MPI_Irecv(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, requests.data());
    MPI_Isend(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  });
  MPI_Finalize();
}
