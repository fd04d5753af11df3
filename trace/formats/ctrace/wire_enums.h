#pragma once

#include <algorithm>
#include <array>

#include "trace/base/error.h"
#include "trace/trace.h"

namespace commreplay {

// Each value stands at the number that proto/ctrace.proto gives it, so the C++ enums can be
// reordered without changing what files mean. New values go at the end.
template <typename Enum>
inline constexpr auto kByWireNumber = std::array<Enum, 0>();
template <>
inline constexpr auto kByWireNumber<Op> =
    std::array{Op::kAllReduce, Op::kAllGather, Op::kReduceScatter, Op::kAllToAll,
               Op::kBroadcast, Op::kReduce,    Op::kGather,        Op::kScatter,
               Op::kSend,      Op::kRecv,      Op::kPermute,       Op::kBarrier};
template <>
inline constexpr auto kByWireNumber<Dtype> = std::array{
    Dtype::kUnknown,    Dtype::kBool,       Dtype::kInt8,      Dtype::kUint8,    Dtype::kInt16,
    Dtype::kUint16,     Dtype::kInt32,      Dtype::kUint32,    Dtype::kInt64,    Dtype::kUint64,
    Dtype::kFloat8E4m3, Dtype::kFloat8E5m2, Dtype::kFloat16,   Dtype::kBfloat16, Dtype::kFloat32,
    Dtype::kFloat64,    Dtype::kComplex64,  Dtype::kComplex128};
template <>
inline constexpr auto kByWireNumber<Reduction> =
    std::array{Reduction::kUnknown, Reduction::kSum, Reduction::kProduct,
               Reduction::kMax,     Reduction::kMin, Reduction::kAverage};
template <>
inline constexpr auto kByWireNumber<Library> = std::array{
    Library::kBackend,     Library::kDirectNccl,      Library::kDeepEp, Library::kHybridEp,
    Library::kNvshmem,     Library::kSymmetricMemory, Library::kVllm,   Library::kSglang,
    Library::kTensorRtLlm, Library::kFlashInfer,      Library::kAiter,  Library::kTransformerEngine,
    Library::kPeerCopies,  Library::kCustomKernels};
template <>
inline constexpr auto kByWireNumber<Algorithm> = std::array{
    Algorithm::kUnknown,      Algorithm::kTree,  Algorithm::kRing,     Algorithm::kCollNetDirect,
    Algorithm::kCollNetChain, Algorithm::kNvls,  Algorithm::kNvlsTree, Algorithm::kPat,
    Algorithm::kSymmetric,    Algorithm::kLocal, Algorithm::kDirect};
template <>
inline constexpr auto kByWireNumber<Protocol> =
    std::array{Protocol::kUnknown, Protocol::kLl, Protocol::kLl128, Protocol::kSimple};
template <>
inline constexpr auto kByWireNumber<Buffers> =
    std::array{Buffers::kUnknown, Buffers::kInPlace, Buffers::kOutOfPlace};
template <>
inline constexpr auto kByWireNumber<Clock> = std::array{Clock::kNone, Clock::kHost, Clock::kDevice};
template <>
inline constexpr auto kByWireNumber<ExpertBasis> =
    std::array{ExpertBasis::kUnknown, ExpertBasis::kPerAssignment, ExpertBasis::kRankDeduplicated};
template <>
inline constexpr auto kByWireNumber<RecordingEnd> =
    std::array{RecordingEnd::kWindow, RecordingEnd::kSnapshot, RecordingEnd::kProcessExit};
template <>
inline constexpr auto kByWireNumber<GroupRole> =
    std::array{GroupRole::kUnknown, GroupRole::kData, GroupRole::kTensor, GroupRole::kExpert,
               GroupRole::kPipeline};
template <>
inline constexpr auto kByWireNumber<Growth::Kind> =
    std::array{Growth::kAllGroups, Growth::kDimension, Growth::kReplicas, Growth::kCut};
template <>
inline constexpr auto kByWireNumber<NoteKind> =
    std::array{NoteKind::kSkipped, NoteKind::kRepaired, NoteKind::kAssumed, NoteKind::kChanged,
               NoteKind::kCaution};
template <>
inline constexpr auto kByWireNumber<WorkKind> =
    std::array{WorkKind::kHost, WorkKind::kCompute, WorkKind::kCopy, WorkKind::kCall,
               WorkKind::kFixedCommunication};
template <>
inline constexpr auto kByWireNumber<WorkSource> = std::array{
    WorkSource::kInferred, WorkSource::kStated, WorkSource::kCpuProfile, WorkSource::kGpuProfile};

static_assert(kByWireNumber<Op>.size() == kOpCount && kByWireNumber<Dtype>.size() == kDtypeCount);

template <typename Enum>
int WireNumber(Enum value) {
  const auto& values = kByWireNumber<Enum>;
  return static_cast<int>(std::find(values.begin(), values.end(), value) - values.begin());
}

template <typename Enum>
Enum FromWireNumber(int64_t number) {
  if (number < 0 || number >= std::ssize(kByWireNumber<Enum>)) {
    throw Error("holds an op, type or kind (number {}) that this commreplay lacks; upgrade it",
                number);
  }
  return kByWireNumber<Enum>[number];
}

}  // namespace commreplay
