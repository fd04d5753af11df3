// Compiles only if record/tuner/ agrees with the headers in NCCL's source.

#if __has_include(<nccl_tuner.h>)

#include <nccl_tuner.h>

#include "record/tuner/table.h"
#include "record/tuner/tuner_api.h"
#include "tests/declarations/same_abi.h"

namespace commreplay {

using namespace record::tuner;

template <typename Ours, typename Theirs>
void CheckEntryPoints() {
  static_assert(sizeof(Ours) == sizeof(Theirs));
  SAME_FIELD(Ours, name, Theirs, name);
  SAME_FIELD(Ours, init, Theirs, init);
  SAME_FIELD(Ours, choose, Theirs, getCollInfo);
}

// The plugin never calls it.
template <>
struct NvidiaTwin<Logger> {
  using Type = ncclDebugLogger_t;
};

#ifdef TUNER_V5_H_
template <>
struct NvidiaTwin<NvlinkDomains> {
  using Type = ncclNvlDomainInfo_v5_t;
};
template <>
struct NvidiaTwin<ModelConstants> {
  using Type = ncclTunerConstants_v5_t;
};
#endif

void CheckVersions() {
  CheckEntryPoints<TunerV3, ncclTuner_v3_t>();
  SAME_FIELD(TunerV3, finalize, ncclTuner_v3_t, destroy);
  CheckEntryPoints<TunerV4, ncclTuner_v4_t>();
  SAME_FIELD(TunerV4, finalize, ncclTuner_v4_t, destroy);
#ifdef TUNER_V5_H_
  CheckEntryPoints<TunerV5, ncclTuner_v5_t>();
  SAME_FIELD(TunerV5, finalize, ncclTuner_v5_t, finalize);
#endif
}

static_assert(kBarred == NCCL_ALGO_PROTO_IGNORE && kInvalidArgument == ncclInvalidArgument);
static_assert(kFunctions[ncclFuncBroadcast] == "broadcast" &&
              kFunctions[ncclFuncReduce] == "reduce" &&
              kFunctions[ncclFuncAllGather] == "all_gather" &&
              kFunctions[ncclFuncReduceScatter] == "reduce_scatter" &&
              kFunctions[ncclFuncAllReduce] == "all_reduce");
static_assert(kAlgorithms[NCCL_ALGO_TREE] == "tree" && kAlgorithms[NCCL_ALGO_RING] == "ring" &&
              kAlgorithms[NCCL_ALGO_COLLNET_DIRECT] == "collnet_direct" &&
              kAlgorithms[NCCL_ALGO_COLLNET_CHAIN] == "collnet_chain" &&
              kAlgorithms[NCCL_ALGO_NVLS] == "nvls" &&
              kAlgorithms[NCCL_ALGO_NVLS_TREE] == "nvls_tree" &&
              kAlgorithms[NCCL_ALGO_PAT] == "pat");
static_assert(kProtocols[NCCL_PROTO_LL] == "ll" && kProtocols[NCCL_PROTO_LL128] == "ll128" &&
              kProtocols[NCCL_PROTO_SIMPLE] == "simple");

}  // namespace commreplay

#endif
