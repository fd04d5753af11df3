#include "record/mpi/narrowing.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "record/mpi/communicators.h"

namespace commreplay::record::mpi {
namespace {

constinit NextFunction comm_size("PMPI_Comm_size");
constinit NextFunction comm_rank("PMPI_Comm_rank");
constinit NextFunction comm_test_inter("PMPI_Comm_test_inter");
constinit NextFunction comm_remote_size("PMPI_Comm_remote_size");

// The leading arguments: 'c' is a count, and 's' and 'r' are arrays for each member that is sent to
// or received from. The first part of a name that fits decides.
std::string_view ArgumentsOf(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kForms[] = {
      {"_at", "...c"},
      {"File_", "..c"},
      {"Win_create", "..c"},
      {"Win_", ".c"},
      {"et_accumulate", ".c..c...c"},
      {"ccumulate", ".c...c"},
      {"Get", ".c...c"},
      {"Rget", ".c...c"},
      {"Put", ".c...c"},
      {"Rput", ".c...c"},
      {"_replace", ".c"},
      {"endrecv", ".c....c"},
      {"eighbor_alltoallw", ".s...r"},
      {"lltoallw", ".ss..rr"},
      {"lltoallv", ".ss..rr"},
      {"atherv", ".c..rr"},
      {"catterv", ".ss..c"},
      {"_scatter_block", "..c"},
      {"educe_scatter", "..r"},
      {"educe", "..c"},
      {"can", "..c"},
      {"ather", ".c..c"},
      {"catter", ".c..c"},
      {"lltoall", ".c..c"}};
  for (const auto& [part, arguments] : kForms) {
    if (name.find(part) != std::string_view::npos) return arguments;
  }
  return ".c";
}

// Of a vector collective's arrays, on the sending or the receiving side. 0 if MPI ignores them.
int32_t LengthOf(const Invocation& call, bool is_sent) {
  static const Abi abi = AbiOf(LibraryVersion()).value_or(Abi());
  const int argument = call.last() - static_cast<int>(call.form);
  const Word communicator = call.arguments[argument];
  int32_t is_inter = 0;
  int32_t position = 0;
  int32_t length = 0;
  comm_test_inter(communicator, &is_inter);
  comm_rank(communicator, &position);
  if (call.function == Function::kNeighbors) {
    const Neighbors neighbors = FindNeighbors(abi, communicator, position);
    return static_cast<int32_t>((is_sent ? neighbors.destinations : neighbors.sources).size());
  }
  if (call.function == Function::kGatherv || call.function == Function::kScatterv) {
    const int32_t root = call.Int(argument - 1);
    if (is_inter != 0 ? root >= 0 || root == abi.proc_null : root != position) return 0;
  }
  if (call.function == Function::kAlltoallv && is_sent && call.arguments[0] == abi.in_place) {
    return 0;
  }
  const bool is_remote = is_inter != 0 && call.function != Function::kReduceScatter;
  (is_remote ? comm_remote_size : comm_size)(communicator, &length);
  return length;
}

// MPI may read a request's arrays until it ends, so each distinct one stays.
const std::vector<int32_t>& Keep(std::vector<int32_t> array) {
  static std::mutex mutex;
  static auto& kept = *new std::set<std::vector<int32_t>>;
  const std::lock_guard lock(mutex);
  return *kept.insert(std::move(array)).first;
}

}  // namespace

bool Narrowing::Apply(std::string_view name, Invocation& call) {
  const std::string_view arguments = ArgumentsOf(name);
  for (int index = 0; index < std::ssize(arguments); ++index) {
    const char kind = arguments[index];
    if (kind == 'c' && !std::in_range<int32_t>(call.arguments[index])) return false;
    if ((kind == 's' || kind == 'r') && !NarrowArray(call, index, LengthOf(call, kind == 's'))) {
      return false;
    }
  }
  call.has_large_counts = false;
  return true;
}

bool Narrowing::NarrowArray(Invocation& call, int argument, int32_t length) {
  const int64_t* const wide = call.Pointer<int64_t>(argument);
  if (wide == nullptr || length == 0) return true;
  if (!std::all_of(wide, wide + length, [](int64_t n) { return std::in_range<int32_t>(n); }))
    return false;
  std::vector<int32_t> narrow(wide, wide + length);
  const std::vector<int32_t>& array = call.form == Form::kBlocking
                                          ? arrays_.emplace_back(std::move(narrow))
                                          : Keep(std::move(narrow));
  call.arguments[argument] = reinterpret_cast<Word>(array.data());
  return true;
}

}  // namespace commreplay::record::mpi
