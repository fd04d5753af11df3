#include "trace/formats/nsight/mpi_functions.h"

#include <algorithm>
#include <string>

#include "trace/base/text.h"

namespace commreplay {
namespace {

using Kind = MpiFunction::Kind;
using Mode = MpiFunction::Mode;

struct Blocking {
  std::string_view name;
  Op op = Op::kBarrier;
  bool is_uneven = false;
};

constexpr Blocking kBlocking[] = {
    {"allreduce", Op::kAllReduce},
    {"allgather", Op::kAllGather},
    {"reduce_scatter_block", Op::kReduceScatter},
    {"alltoall", Op::kAllToAll},
    {"bcast", Op::kBroadcast},
    {"reduce", Op::kReduce},
    {"gather", Op::kGather},
    {"scatter", Op::kScatter},
    {"barrier", Op::kBarrier},
    {"send", Op::kSend},
    {"ssend", Op::kSend},
    {"bsend", Op::kSend},
    {"rsend", Op::kSend},
    {"recv", Op::kRecv},
    {"mrecv", Op::kRecv},
    {"alltoallv", Op::kAllToAll, true},
    {"alltoallw", Op::kAllToAll, true},
    {"allgatherv", Op::kAllGather, true},
    {"reduce_scatter", Op::kReduceScatter, true},
    {"gatherv", Op::kGather, true},
    {"scatterv", Op::kScatter, true},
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
  if (stem.starts_with("sendrecv")) return {Kind::kSendrecv, Op::kSend, mode};
  if (const auto* known = std::ranges::find(kBlocking, stem, &Blocking::name);
      known != std::end(kBlocking)) {
    return {Kind::kCall, known->op, mode, known->is_uneven};
  }
  const bool communicates =
      stem.starts_with("neighbor_") || std::ranges::count(kUnreplayable, stem) > 0;
  return {communicates ? Kind::kUnreplayable : Kind::kLocal};
}

}  // namespace commreplay
