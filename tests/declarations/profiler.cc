// Compiles only if record/nccl/profiler_api.h agrees with the headers in NCCL's source, for each
// version of the interface that the source has.

#if __has_include(<nccl_profiler.h>)

#include <nccl.h>
#include <sys/types.h>

#include "record/nccl/profiler_api.h"
#include "tests/declarations/same_abi.h"

using ncclDebugLogger_t = void (*)();
#include <nccl_profiler.h>

namespace commreplay {

using namespace record::nccl;

template <typename Ours, typename Theirs>
void CheckCallFields() {
  SAME_FIELD(Ours, function, Theirs, func);
  SAME_FIELD(Ours, count, Theirs, count);
  SAME_FIELD(Ours, type, Theirs, datatype);
}

template <typename Theirs>
void CheckCollectiveFields() {
  CheckCallFields<CollectiveEvent, Theirs>();
  SAME_FIELD(CollectiveEvent, number, Theirs, seqNumber);
  SAME_FIELD(CollectiveEvent, input, Theirs, sendBuff);
  SAME_FIELD(CollectiveEvent, output, Theirs, recvBuff);
  SAME_FIELD(CollectiveEvent, root, Theirs, root);
}

template <typename Ours, typename Theirs>
void CheckVersion4Events() {
  SAME_FIELD(Ours, type, Theirs, type);
  SAME_FIELD(Ours, parent, Theirs, parentObj);
  SAME_FIELD(Ours, rank, Theirs, rank);
  static_assert(offsetof(Ours, collective) == offsetof(Theirs, coll));

  using Coll = decltype(Theirs::coll);
  CheckCollectiveFields<Coll>();
  SAME_FIELD(CollectiveEvent, channels, Coll, nChannels);
  SAME_FIELD(CollectiveEvent, warps, Coll, nWarps);
  SAME_FIELD(CollectiveEvent, algorithm, Coll, algo);
  SAME_FIELD(CollectiveEvent, protocol, Coll, proto);

  using P2p = decltype(Theirs::p2p);
  CheckCallFields<TransferEvent, P2p>();
  SAME_FIELD(TransferEvent, buffer, P2p, buff);
  SAME_FIELD(TransferEvent, peer, P2p, peer);
  SAME_FIELD(TransferEvent, channels, P2p, nChannels);

  using KernelCh = decltype(Theirs::kernelCh);
  SAME_FIELD(ChannelEvent, channel, KernelCh, channelId);
  SAME_FIELD(ChannelEvent, start_stamp, KernelCh, pTimer);
}

template <typename Theirs>
void CheckVersion5Events() {
  using Coll = decltype(Theirs::coll);
  SAME_FIELD(CollectiveEvent, kernel, Coll, parentGroup);

  using CollApi = decltype(Theirs::collApi);
  CheckCallFields<CollectiveCallEvent, CollApi>();
  SAME_FIELD(CollectiveCallEvent, root, CollApi, root);
  SAME_FIELD(CollectiveCallEvent, stream, CollApi, stream);
  SAME_FIELD(CollectiveCallEvent, is_captured, CollApi, graphCaptured);

  using P2pApi = decltype(Theirs::p2pApi);
  CheckCallFields<TransferCallEvent, P2pApi>();
  SAME_FIELD(TransferCallEvent, stream, P2pApi, stream);
  SAME_FIELD(TransferCallEvent, is_captured, P2pApi, graphCaptured);
}

template <typename Ours, typename Theirs>
void CheckEntryPoints() {
  static_assert(sizeof(Ours) == sizeof(Theirs));
  SAME_FIELD(Ours, name, Theirs, name);
  SAME_FIELD(Ours, init, Theirs, init);
  SAME_FIELD(Ours, stop_event, Theirs, stopEvent);
  SAME_FIELD(Ours, finalize, Theirs, finalize);
  static_assert(offsetof(Ours, start_event) == offsetof(Theirs, startEvent));
  static_assert(offsetof(Ours, record_state) == offsetof(Theirs, recordEventState));
}

// The two structs' types follow from the functions that take them.
template <int kVersion, typename Ours, typename Theirs, typename State>
void CheckEvents(int (* /*ours*/)(void*, void**, Ours*),
                 ncclResult_t (* /*theirs*/)(void*, void**, Theirs*),
                 ncclResult_t (* /*record*/)(void*, ncclProfilerEventState_t, State*)) {
  using KernelCh = decltype(State::kernelCh);
  static_assert(offsetof(State, kernelCh) == 0);
  SAME_FIELD(StateArguments, end_stamp, KernelCh, pTimer);
  CheckVersion4Events<Ours, Theirs>();
  if constexpr (kVersion >= 5) CheckVersion5Events<Theirs>();
  if constexpr (kVersion >= 6) CheckCollectiveFields<decltype(Theirs::ceColl)>();
  if constexpr (kVersion >= 7) {
    using Coll = decltype(Theirs::coll);
    SAME_FIELD(CollectiveEvent, variant, Coll, kernelVariant);
    SAME_FIELD(CollectiveEvent, is_symmetric, Coll, isSymColl);
  }
}

template <int kVersion, typename Ours, typename Theirs>
void CheckVersion() {
  CheckEntryPoints<Ours, Theirs>();
  CheckEvents<kVersion>(Ours().start_event, Theirs().startEvent, Theirs().recordEventState);
}

void CheckVersions() {
  CheckEntryPoints<ProfilerV1, ncclProfiler_v1_t>();
  CheckVersion<4, ProfilerV4, ncclProfiler_v4_t>();
  static_assert(kKernel == ncclProfileGroup && kCollective == ncclProfileColl &&
                kTransfer == ncclProfileP2p && kChannel == ncclProfileKernelCh &&
                kChannelEnded == ncclProfilerKernelChStop);
#ifdef PROFILER_V5_H_
  CheckVersion<5, ProfilerV5, ncclProfiler_v5_t>();
  static_assert(kUserGroup == ncclProfileGroupApi && kCollectiveCall == ncclProfileCollApi &&
                kTransferCall == ncclProfileP2pApi);
#endif
#ifdef PROFILER_V6_H_
  CheckVersion<6, ProfilerV5, ncclProfiler_v6_t>();
  static_assert(kCopyEngineCollective == ncclProfileCeColl);
#endif
#ifdef PROFILER_V7_H_
  CheckVersion<7, ProfilerV5, ncclProfiler_v7_t>();
#endif
}

}  // namespace commreplay

#endif
