// An MPI that is neither MPICH nor Open MPI, with a job that uses it.
#include <dlfcn.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>

extern "C" {

int MPI_Init(int* /*count*/, char*** /*words*/) { return 0; }

int PMPI_Get_library_version(char* version, int* /*length*/) {
  std::strcpy(version, "Third MPI 1.0");
  return 0;
}

int MPI_Barrier(const int* communicator) { return *communicator; }

int MPI_Bcast(void* /*data*/, int count, int /*type*/, int /*root*/, int /*communicator*/) {
  return count;
}

// This MPI lacks it. Like mpi4py, the job uses it if the symbol exists.
[[gnu::weak]] int MPI_Bcast_c(void* data, int64_t count, int type, int root, int communicator);

int RunJob() {
  for (const char* lacked : {"MPI_Allreduce_init", "PMPI_Isendrecv_c", "MPI_Psend_init"}) {
    if (dlsym(RTLD_DEFAULT, lacked) != nullptr) return 1;
  }
  const int communicator = 40;
  const int code = MPI_Init(nullptr, nullptr);
  return code + MPI_Barrier(&communicator) +
         (MPI_Bcast_c != nullptr ? MPI_Bcast_c(nullptr, 2, 0, 0, 0)
                                 : MPI_Bcast(nullptr, 2, 0, 0, 0));
}
}
