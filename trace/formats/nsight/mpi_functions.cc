#include "trace/formats/nsight/mpi_functions.h"

#include <algorithm>
#include <string>

#include "trace/base/text.h"

namespace commreplay {
namespace {

using Kind = MpiFunction::Kind;
using Mode = MpiFunction::Mode;

using record::mpi::Function;

struct Blocking {
  std::string_view name;
  Function function{};
};

constexpr Blocking kBlocking[] = {
    {"allreduce", Function::kAllreduce},
    {"allgather", Function::kAllgather},
    {"reduce_scatter_block", Function::kReduceScatterBlock},
    {"alltoall", Function::kAlltoall},
    {"bcast", Function::kBcast},
    {"reduce", Function::kReduce},
    {"gather", Function::kGather},
    {"scatter", Function::kScatter},
    {"barrier", Function::kBarrier},
    {"send", Function::kSend},
    {"ssend", Function::kSynchronousSend},
    {"bsend", Function::kBufferedSend},
    {"rsend", Function::kSend},
    {"recv", Function::kRecv},
    {"mrecv", Function::kRecv},
    {"alltoallv", Function::kAlltoallv},
    {"alltoallw", Function::kAlltoallv},
    {"allgatherv", Function::kAllgatherv},
    {"reduce_scatter", Function::kReduceScatter},
    {"gatherv", Function::kGatherv},
    {"scatterv", Function::kScatterv},
};

constexpr std::string_view kUnreplayable[] = {
    "scan",         "exscan",           "put",         "rput",           "get",
    "rget",         "accumulate",       "raccumulate", "get_accumulate", "rget_accumulate",
    "fetch_and_op", "compare_and_swap", "psend",       "precv"};

}  // namespace

MpiFunction MpiFunctionNamed(std::string_view name) {
  const std::string lowered = Lowercase(name);
  std::string_view stem = lowered;
  if (stem.starts_with("wait") || stem.starts_with("test")) return {Kind::kWait};
  if (stem == "start" || stem == "startall") return {Kind::kStart};
  if (stem.ends_with("_c")) stem.remove_suffix(2);  // With large counts.
  Mode mode = Mode::kBlocking;
  if (stem.ends_with("_init")) {
    mode = Mode::kPersistent;
    stem.remove_suffix(5);
  } else if (stem.starts_with('i')) {
    mode = Mode::kNonBlocking;
    stem.remove_prefix(1);
  }
  if (stem.starts_with("sendrecv")) return {Kind::kSendrecv, Function::kSend, mode};
  if (const auto* known = std::ranges::find(kBlocking, stem, &Blocking::name);
      known != std::end(kBlocking)) {
    return {Kind::kCall, known->function, mode};
  }
  const bool communicates =
      stem.starts_with("neighbor_") || std::ranges::count(kUnreplayable, stem) > 0;
  return {communicates ? Kind::kUnreplayable : Kind::kLocal};
}

}  // namespace commreplay
