// Prints what an MPI call takes, in nanoseconds elapsed and of CPU time, in each of three loops on
// one rank. No other rank is waited for, so the difference under `commreplay record` is its cost.
// Usage: mpi_call_cost CALLS
#include <mpi.h>

#include <array>
#include <ctime>
#include <iostream>
#include <string>

namespace {

void Time(const char* name, int calls, int calls_per_turn, const auto& turn) {
  const int turns = calls / calls_per_turn;
  const double begin_seconds = MPI_Wtime();
  const std::clock_t begin_ticks = std::clock();
  for (int done = 0; done < turns; ++done) turn();
  const double cpu_seconds = static_cast<double>(std::clock() - begin_ticks) / CLOCKS_PER_SEC;
  const double elapsed_seconds = MPI_Wtime() - begin_seconds;
  const double to_call_ns = 1e9 / (turns * calls_per_turn);
  std::cout << name << '\t' << elapsed_seconds * to_call_ns << '\t' << cpu_seconds * to_call_ns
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
