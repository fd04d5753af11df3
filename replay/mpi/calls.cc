#include "replay/mpi/calls.h"

#include <algorithm>
#include <cstring>

#include "replay/numbers.h"

namespace commreplay {
namespace {

MPI_Datatype BuiltInType(Dtype dtype) {
  // clang-format off
  switch (dtype) {
    case Dtype::kInt8: return MPI_INT8_T;
    case Dtype::kInt16: return MPI_INT16_T;
    case Dtype::kUint16: return MPI_UINT16_T;
    case Dtype::kInt32: return MPI_INT32_T;
    case Dtype::kUint32: return MPI_UINT32_T;
    case Dtype::kInt64: return MPI_INT64_T;
    case Dtype::kUint64: return MPI_UINT64_T;
    case Dtype::kFloat32: return MPI_FLOAT;
    case Dtype::kFloat64: return MPI_DOUBLE;
    default: return MPI_UINT8_T;
  }
  // clang-format on
}

MPI_Op BuiltInOp(Reduction reduction) {
  if (reduction == Reduction::kMax) return MPI_MAX;
  if (reduction == Reduction::kMin) return MPI_MIN;
  return reduction == Reduction::kProduct ? MPI_PROD : MPI_SUM;
}

// MPI passes a user's operation nothing of its own, so each arithmetic needs its own function.
template <Dtype kDtype, Reduction kReduction>
void ReduceNarrow(void* operand, void* accumulator, MpiCount* count, MPI_Datatype* /*type*/) {
  ReduceNarrowReals({kDtype, kReduction}, operand, accumulator, *count);
}

template <Dtype kDtype>
auto ReducerOf(Reduction reduction) {
  if (reduction == Reduction::kMax) return ReduceNarrow<kDtype, Reduction::kMax>;
  if (reduction == Reduction::kMin) return ReduceNarrow<kDtype, Reduction::kMin>;
  if (reduction == Reduction::kProduct) return ReduceNarrow<kDtype, Reduction::kProduct>;
  return ReduceNarrow<kDtype, Reduction::kSum>;
}

auto ReducerOf(Arithmetic arithmetic) {
  const auto [dtype, reduction] = arithmetic;
  if (dtype == Dtype::kFloat8E4m3) return ReducerOf<Dtype::kFloat8E4m3>(reduction);
  if (dtype == Dtype::kFloat8E5m2) return ReducerOf<Dtype::kFloat8E5m2>(reduction);
  if (dtype == Dtype::kFloat16) return ReducerOf<Dtype::kFloat16>(reduction);
  return ReducerOf<Dtype::kBfloat16>(reduction);
}

int PeerOrNobody(int32_t position) { return position == kNobody ? MPI_PROC_NULL : position; }

// Calls a blocking function, or its non-blocking twin if there is a request to pass.
template <typename... Request>
auto Either(auto blocking, auto non_blocking, Request... request) {
  return [=](auto... arguments) {
    if constexpr (sizeof...(Request) == 0) {
      return blocking(arguments...);
    } else {
      return non_blocking(arguments..., request...);
    }
  };
}

int ReceiveBlocking(void* out, MpiCount count, MPI_Datatype type, int peer, int tag,
                    MPI_Comm group) {
  return COMMREPLAY_MPI_LARGE(MPI_Recv)(out, count, type, peer, tag, group, MPI_STATUS_IGNORE);
}

int PermuteBlocking(void* in, void* out, MpiCount count, MPI_Datatype type, int to, int from,
                    MPI_Comm group) {
  return COMMREPLAY_MPI_LARGE(MPI_Sendrecv)(in, count, type, to, kPermuteTag, out, count, type,
                                            from, kPermuteTag, group, MPI_STATUS_IGNORE);
}

int PostPermute(void* in, void* out, MpiCount count, MPI_Datatype type, int to, int from,
                MPI_Comm group, MPI_Request* requests) {
  CheckMpi(COMMREPLAY_MPI_LARGE(MPI_Irecv)(out, count, type, from, kPermuteTag, group, requests));
  return COMMREPLAY_MPI_LARGE(MPI_Isend)(in, count, type, to, kPermuteTag, group, requests + 1);
}

}  // namespace

MpiCalls::MpiCalls(const RankPlan& plan, const std::vector<MpiCommunicator>& communicators)
    : plan_(plan), communicators_(communicators) {
  for (const Transfer& transfer : plan.transfers) elements_.push_back(ElementsOf(transfer));
  for (const SplitOffsets& splits : plan.splits) {
    uneven_.push_back({SideOf(splits.send), SideOf(splits.recv)});
  }
}

MpiCalls::UnevenSide MpiCalls::SideOf(const std::vector<int64_t>& offsets) {
  UnevenSide side;
  for (size_t member = 0; member + 1 < offsets.size(); ++member) {
    side.counts.push_back(ToMpiCount(offsets[member + 1] - offsets[member]));
    side.offsets.push_back(ToMpiCount(offsets[member]));
  }
  return side;
}

MpiCalls::Elements MpiCalls::ElementsOf(const Transfer& transfer) {
  if (!Reduces(transfer.op)) {
    // Words go eight times as far as bytes where counts have 32 bits.
    return transfer.share_bytes % 8 == 0
               ? Elements{ToMpiCount(transfer.share_bytes / 8), MPI_INT64_T}
               : Elements{ToMpiCount(transfer.share_bytes), MPI_BYTE};
  }
  const auto [dtype, reduction] = transfer.arithmetic;
  const MpiCount count = ToMpiCount(transfer.share_bytes / ElementBytes(dtype));
  if (!IsNarrowReal(dtype)) return {count, BuiltInType(dtype), BuiltInOp(reduction)};
  const Custom& custom = CustomFor(transfer.arithmetic);
  return {count, custom.type.get(), custom.op.get()};
}

const MpiCalls::Custom& MpiCalls::CustomFor(Arithmetic arithmetic) {
  const auto known = std::ranges::find(customs_, arithmetic, &Custom::arithmetic);
  if (known != customs_.end()) return *known;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  CheckMpi(
      COMMREPLAY_MPI_CALL(MPI_Type_contiguous)(ElementBytes(arithmetic.dtype), MPI_BYTE, &type));
  CheckMpi(COMMREPLAY_MPI_CALL(MPI_Type_commit)(&type));
  MPI_Op op = MPI_OP_NULL;
  CheckMpi(COMMREPLAY_MPI_LARGE(MPI_Op_create)(ReducerOf(arithmetic), /*commute=*/1, &op));
  customs_.push_back({arithmetic, decltype(Custom::type)(type), decltype(Custom::op)(op)});
  return customs_.back();
}

#define EITHER(blocking, non_blocking) \
  Either(COMMREPLAY_MPI_LARGE(blocking), COMMREPLAY_MPI_LARGE(non_blocking), request...)

template <typename... Request>
int MpiCalls::Issue(int32_t call, std::byte* memory, Request... request) const {
  const Transfer& transfer = plan_.transfers[call];
  const auto [count, type, op] = elements_[call];
  const MPI_Comm group = communicators_[transfer.communicator].get();
  const int peer = PeerOrNobody(transfer.peer);
  // MPI refuses an input and an output at one address, even if it will not use one of them.
  void* in = transfer.in_bytes > 0 ? memory + transfer.in_offset : nullptr;
  void* out = transfer.out_bytes > 0 ? memory + transfer.out_offset : nullptr;
  if (transfer.in_place) (transfer.op == Op::kScatter ? out : in) = MPI_IN_PLACE;
  switch (transfer.op) {
    case Op::kAllReduce:
      return EITHER(MPI_Allreduce, MPI_Iallreduce)(in, out, count, type, op, group);
    case Op::kAllGather:
      return EITHER(MPI_Allgather, MPI_Iallgather)(in, count, type, out, count, type, group);
    case Op::kReduceScatter:
      return EITHER(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block)(in, out, count, type, op,
                                                                         group);
    case Op::kAllToAll:
      if (transfer.splits) {
        const auto& [send, recv] = uneven_[*transfer.splits];
        return EITHER(MPI_Alltoallv, MPI_Ialltoallv)(in, send.counts.data(), send.offsets.data(),
                                                     MPI_BYTE, out, recv.counts.data(),
                                                     recv.offsets.data(), MPI_BYTE, group);
      }
      return EITHER(MPI_Alltoall, MPI_Ialltoall)(in, count, type, out, count, type, group);
    case Op::kBroadcast:
      // MPI's has one buffer, so a root that has two copies as NCCL would.
      if (in != nullptr && out != nullptr) std::memcpy(out, in, transfer.in_bytes);
      return EITHER(MPI_Bcast, MPI_Ibcast)(in != nullptr ? in : out, count, type, peer, group);
    case Op::kReduce:
      return EITHER(MPI_Reduce, MPI_Ireduce)(in, out, count, type, op, peer, group);
    case Op::kGather:
      return EITHER(MPI_Gather, MPI_Igather)(in, count, type, out, count, type, peer, group);
    case Op::kScatter:
      return EITHER(MPI_Scatter, MPI_Iscatter)(in, count, type, out, count, type, peer, group);
    case Op::kSend:
      return EITHER(MPI_Send, MPI_Isend)(in, count, type, peer, kMessageTag, group);
    case Op::kRecv:
      return Either(ReceiveBlocking, COMMREPLAY_MPI_LARGE(MPI_Irecv), request...)(
          out, count, type, peer, kMessageTag, group);
    case Op::kPermute:
      return Either(PermuteBlocking, PostPermute, request...)(in, out, count, type, peer,
                                                              PeerOrNobody(transfer.source), group);
    case Op::kBarrier:
      break;
  }
  return Either(COMMREPLAY_MPI_CALL(MPI_Barrier), COMMREPLAY_MPI_CALL(MPI_Ibarrier),
                request...)(group);
}

#undef EITHER

void MpiCalls::Run(int32_t call, std::byte* memory) const { CheckMpi(Issue(call, memory)); }

void MpiCalls::Post(int32_t call, std::byte* memory, std::vector<MPI_Request>& requests) const {
  const size_t first = requests.size();
  requests.resize(first + (plan_.transfers[call].op == Op::kPermute ? kMostRequests : 1));
  CheckMpi(Issue(call, memory, &requests[first]));
}

}  // namespace commreplay
