#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "record/mpi/records.h"

// This library includes no mpi.h and links no MPI, so that one build serves MPICH and Open MPI and
// can be preloaded anywhere. That works because on 64-bit Linux every argument of the functions
// that it wraps takes one register or stack slot, whether it is an int, a handle or a pointer.
namespace commreplay::record::mpi {

using Word = intptr_t;
static_assert(sizeof(Word) == 8);

inline constexpr int kSuccess = 0;

// Spreads handles over the top bits, from which tables take their index.
constexpr uint64_t Scatter(Word handle) {
  return static_cast<uint64_t>(handle) * 0x9e3779b97f4a7c15;
}

// A function of the job's MPI: the definition that would be called if this library were not there.
class NextFunction {
 public:
  constexpr explicit NextFunction(const char* name) : name_(name) {}

  [[nodiscard]] const char* name() const { return name_; }

  [[nodiscard]] bool was_found() const { return address_ != nullptr; }

  // Null if no library has it.
  void* address() {
    void* const known = address_.load(std::memory_order_relaxed);
    return known != nullptr ? known : Find();
  }

  // Whether it exists and succeeded.
  template <typename... Argument>
  bool operator()(Argument... arguments) {
    const auto function = reinterpret_cast<int (*)(Argument...)>(address());
    return function != nullptr && function(arguments...) == kSuccess;
  }

 private:
  void* Find();

  const char* name_;
  std::atomic<void*> address_ = nullptr;
};

// What a finished receive's MPI_Status says.
struct Status {
  int32_t source = 0;
  int32_t tag = 0;
  int64_t bytes = 0;
  bool is_cancelled = false;
};

inline constexpr size_t kLargestStatusBytes = 24;

// What differs between the two families' mpi.h.
struct Abi {
  bool is_open_mpi = false;  // Its handles are pointers, and MPICH's are ints.
  Word comm_world = 0;
  Word comm_null = 0;
  Word datatype_null = 0;
  std::array<Word, 4> operators{};  // In the order of Operator, from kSum.
  Word in_place = 0;
  Word status_ignore = 0;  // And MPI_STATUSES_IGNORE.
  size_t status_bytes = 0;
  int32_t any_source = 0;
  int32_t proc_null = 0;
  int32_t named_combiner = 0;
  int32_t graph_topology = 0;
  int32_t cartesian_topology = 0;

  // The upper half of an int's register holds anything.
  [[nodiscard]] Word Handle(Word argument) const {
    return is_open_mpi ? argument : static_cast<int32_t>(argument);
  }
  [[nodiscard]] Word HandleAt(const void* handles, int64_t index = 0) const {
    return is_open_mpi ? static_cast<const Word*>(handles)[index]
                       : static_cast<const int32_t*>(handles)[index];
  }
  [[nodiscard]] Operator OperatorOf(Word argument) const;
  [[nodiscard]] Status StatusAt(const void* statuses, int64_t index = 0) const;
};

// The first line of MPI_Get_library_version, or else the library's path.
std::string LibraryVersion();

// Nothing if the job's MPI is of neither family.
std::optional<Abi> AbiOf(const std::string& library_version);

}  // namespace commreplay::record::mpi
