#include "record/mpi/abi.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

namespace commreplay::record::mpi {
namespace {

struct MpichStatus {
  uint32_t count_low;
  uint32_t count_high_and_cancelled;
  int32_t source;
  int32_t tag;
  int32_t error;
};

struct OpenMpiStatus {
  int32_t source;
  int32_t tag;
  int32_t error;
  int32_t cancelled;
  int64_t count;
};
static_assert(sizeof(OpenMpiStatus) == kLargestStatusBytes);

Dl_info ObjectOf(const void* address) {
  Dl_info object{};
  dladdr(address, &object);
  return object;
}

// Python loads mpi4py, and with it MPI, where a search of the global scope does not look.
void* FindInAnyObject(const char* name) {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths);
  const void* const own_base = ObjectOf(reinterpret_cast<void*>(ObjectOf)).dli_fbase;
  for (const std::string& path : paths) {
    void* const object = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (object == nullptr) continue;
    void* const address = dlsym(object, name);
    // The object that has it stays open, so that the address stays valid.
    if (address != nullptr && ObjectOf(address).dli_fbase != own_base) return address;
    dlclose(object);
  }
  return nullptr;
}

// The program may hold a copy of a library's variable, and then the copy is the one in use.
Word AddressOf(const char* variable) {
  void* const global = dlsym(RTLD_DEFAULT, variable);
  return reinterpret_cast<Word>(global != nullptr ? global : FindInAnyObject(variable));
}

std::string_view LibraryPath() {
  const char* const path = ObjectOf(NextFunction("PMPI_Comm_rank").address()).dli_fname;
  return path != nullptr ? path : "a library without MPI's profiling interface";
}

Abi OpenMpi() {
  return {.is_open_mpi = true,
          .comm_world = AddressOf("ompi_mpi_comm_world"),
          .comm_null = AddressOf("ompi_mpi_comm_null"),
          .datatype_null = AddressOf("ompi_mpi_datatype_null"),
          .operators = {AddressOf("ompi_mpi_op_sum"), AddressOf("ompi_mpi_op_prod"),
                        AddressOf("ompi_mpi_op_max"), AddressOf("ompi_mpi_op_min")},
          .in_place = 1,
          .status_ignore = 0,
          .status_bytes = sizeof(OpenMpiStatus),
          .any_source = -1,
          .proc_null = -2,
          .named_combiner = 0,
          .graph_topology = 2,
          .cartesian_topology = 1};
}

constexpr Abi kMpich = {.comm_world = 0x44000000,
                        .comm_null = 0x04000000,
                        .datatype_null = 0x0c000000,
                        .operators = {0x58000003, 0x58000004, 0x58000001, 0x58000002},
                        .in_place = -1,
                        .status_ignore = 1,
                        .status_bytes = sizeof(MpichStatus),
                        .any_source = -2,
                        .proc_null = -1,
                        .named_combiner = 1,
                        .graph_topology = 1,
                        .cartesian_topology = 2};

}  // namespace

void* NextFunction::Find() {
  void* found = dlsym(RTLD_NEXT, name_);
  if (found == nullptr) found = FindInAnyObject(name_);
  address_ = found;
  return found;
}

Operator Abi::OperatorOf(Word argument) const {
  const auto* const found = std::ranges::find(operators, Handle(argument));
  return found == operators.end() ? Operator::kOther
                                  : static_cast<Operator>(found - operators.begin() + 1);
}

Status Abi::StatusAt(const void* statuses, int64_t index) const {
  const char* const place = static_cast<const char*>(statuses) + index * status_bytes;
  if (is_open_mpi) {
    OpenMpiStatus status;
    std::memcpy(&status, place, sizeof status);
    return {status.source, status.tag, status.count, status.cancelled != 0};
  }
  MpichStatus status;
  std::memcpy(&status, place, sizeof status);
  const int64_t count_high = status.count_high_and_cancelled >> 1;
  return {status.source, status.tag, count_high << 32 | status.count_low,
          (status.count_high_and_cancelled & 1) != 0};
}

std::string LibraryVersion() {
  constexpr size_t kLongestVersion = 8192;  // MPICH's limit, the largest.
  std::string version(kLongestVersion, '\0');
  int length = 0;
  if (!NextFunction("PMPI_Get_library_version")(version.data(), &length)) {
    return std::string(LibraryPath());
  }
  version.resize(std::strcspn(version.c_str(), ",\n"));
  std::ranges::replace(version, '\t', ' ');
  return version;
}

std::optional<Abi> AbiOf(const std::string& library_version) {
  // Either family can also be built for MPI 5's standard ABI, which is a third.
  if (LibraryPath().find("libmpi_abi") != std::string_view::npos) return std::nullopt;
  for (const char* name : {"MPICH", "Intel(R) MPI", "MVAPICH", "MPI VERSION    : CRAY MPICH"}) {
    if (library_version.starts_with(name)) return kMpich;
  }
  if (library_version.starts_with("Open MPI") && AddressOf("ompi_mpi_comm_world") != 0) {
    return OpenMpi();
  }
  return std::nullopt;
}

}  // namespace commreplay::record::mpi
