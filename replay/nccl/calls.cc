#include "replay/nccl/calls.h"

#include <set>
#include <thread>

#include "replay/plan/windows.h"

namespace commreplay {
namespace {

NcclType TypeOf(Dtype dtype) {
  // clang-format off
  switch (dtype) {
    case Dtype::kInt8: return NcclType::kInt8;
    case Dtype::kInt32: return NcclType::kInt32;
    case Dtype::kUint32: return NcclType::kUint32;
    case Dtype::kInt64: return NcclType::kInt64;
    case Dtype::kUint64: return NcclType::kUint64;
    case Dtype::kFloat8E4m3: return NcclType::kFloat8E4m3;
    case Dtype::kFloat8E5m2: return NcclType::kFloat8E5m2;
    case Dtype::kFloat16: return NcclType::kFloat16;
    case Dtype::kBfloat16: return NcclType::kBfloat16;
    case Dtype::kFloat32: return NcclType::kFloat32;
    case Dtype::kFloat64: return NcclType::kFloat64;
    default: return NcclType::kUint8;
  }
  // clang-format on
}

NcclOp OpOf(Reduction reduction) {
  if (reduction == Reduction::kProduct) return NcclOp::kProduct;
  if (reduction == Reduction::kMax) return NcclOp::kMax;
  if (reduction == Reduction::kMin) return NcclOp::kMin;
  return reduction == Reduction::kAverage ? NcclOp::kAverage : NcclOp::kSum;
}

}  // namespace

int64_t CountNcclCalls(const RankPlan& plan, const PlannedLaunch& launch) {
  int64_t count = 0;
  for (const Transfer& transfer : TransfersOf(plan, launch)) {
    count += CountNcclCalls(transfer.op, plan.communicators[transfer.communicator].size);
  }
  return count;
}

void NcclCalls::Connect(Job& job, Progress& progress) {
  for (int32_t index = 0; index < std::ssize(plan_.communicators); ++index) {
    const Membership& own = plan_.communicators[index];
    progress.At(index);
    NcclId id{};
    if (own.position == 0) nccl_.make_id(&id);
    job.BroadcastWithin(index, id.bytes);
    const std::lock_guard lock(in_nccl_);
    communicators_.push_back(Make(nccl_.join, nccl_.destroy, own.size, id, own.position));
  }
}

void NcclCalls::ConnectPeers(DevicePointer memory, CudaStream stream) {
  std::vector<std::set<std::pair<Op, int32_t>>> routes(communicators_.size());
  for (const Transfer& transfer : plan_.transfers) {
    if (IsPointToPoint(transfer.op))
      routes[transfer.communicator].emplace(transfer.op, transfer.peer);
  }
  const std::lock_guard lock(in_nccl_);
  for (size_t index = 0; index < routes.size(); ++index) {
    nccl_.start_group();
    for (const auto& [op, peer] : routes[index]) {
      const Nccl::Message& post = op == Op::kSend ? nccl_.send : nccl_.recv;
      post(memory, 0, NcclType::kUint8, peer, communicators_[index].get(), stream);
    }
    nccl_.end_group();
  }
}

// A symmetric window waits for all members, so they come in the order in which they connected.
void NcclCalls::Register(DeviceMemory& memory, Progress& progress) {
  for (int32_t index = 0; index < std::ssize(communicators_); ++index) {
    progress.Beat();
    const std::lock_guard lock(in_nccl_);
    memory.RegisterWith(index, communicators_[index].get());
  }
}

void NcclCalls::Issue(const PlannedLaunch& launch, const DeviceMemory& memory, CudaStream stream) {
  const std::span<const Transfer> transfers = TransfersOf(plan_, launch);
  const bool is_group = transfers.size() > 1 || IsMadeOfMessages(transfers.front().op);
  const std::lock_guard lock(in_nccl_);
  if (is_group) nccl_.start_group();
  for (const Transfer& transfer : transfers) IssueCall(transfer, memory, stream);
  if (is_group) nccl_.end_group();
}

void NcclCalls::IssueCall(const Transfer& transfer, const DeviceMemory& memory,
                          CudaStream stream) const {
  const NcclCommunicator group = communicators_[transfer.communicator].get();
  const NcclType type = TypeOf(transfer.arithmetic.dtype);
  const NcclOp op = OpOf(transfer.arithmetic.reduction);
  const size_t count = transfer.share_bytes / ElementBytes(transfer.arithmetic.dtype);
  // A rank with one buffer passes it for both, as PyTorch does.
  DevicePointer in = memory.At(transfer.in_bytes > 0 ? transfer.in_offset : transfer.out_offset);
  DevicePointer out = transfer.out_bytes > 0 ? memory.At(transfer.out_offset) : in;
  switch (transfer.op) {
    case Op::kAllReduce:
    case Op::kBarrier:
      return nccl_.all_reduce(in, out, count, type, op, group, stream);
    case Op::kAllGather:
      return nccl_.all_gather(in, out, count, type, group, stream);
    case Op::kReduceScatter:
      return nccl_.reduce_scatter(in, out, count, type, op, group, stream);
    case Op::kBroadcast:
      return nccl_.broadcast(in, out, count, type, transfer.peer, group, stream);
    case Op::kReduce:
      return nccl_.reduce(in, out, count, type, op, transfer.peer, group, stream);
    case Op::kSend:
      return nccl_.send(in, count, type, transfer.peer, group, stream);
    case Op::kRecv:
      return nccl_.recv(out, count, type, transfer.peer, group, stream);
    default:
      return IssueMessages(transfer, memory, stream);
  }
}

void NcclCalls::IssueMessages(const Transfer& transfer, const DeviceMemory& memory,
                              CudaStream stream) const {
  const int32_t own_position = plan_.communicators[transfer.communicator].position;
  const auto post = [&](const Nccl::Message& function, BufferPart part, int32_t peer) {
    if (part.bytes == 0 || (transfer.in_place && peer == own_position)) return;
    function(memory.At(part.offset), part.bytes, NcclType::kUint8, peer,
             communicators_[transfer.communicator].get(), stream);
  };
  const Op op = transfer.op;
  if (op == Op::kGather || op == Op::kPermute) {
    post(nccl_.send, {transfer.in_offset, transfer.in_bytes}, transfer.peer);
  }
  if (op == Op::kScatter || op == Op::kPermute) {
    post(nccl_.recv, {transfer.out_offset, transfer.out_bytes},
         op == Op::kPermute ? transfer.source : transfer.peer);
  }
  const bool sends_to_all = (op == Op::kAllToAll || op == Op::kScatter) && transfer.in_bytes > 0;
  const bool receives_from_all =
      (op == Op::kAllToAll || op == Op::kGather) && transfer.out_bytes > 0;
  if (!sends_to_all && !receives_from_all) return;
  for (int32_t peer = 0; peer < plan_.communicators[transfer.communicator].size; ++peer) {
    if (sends_to_all) post(nccl_.send, PartSentTo(plan_, transfer, peer), peer);
    if (receives_from_all) post(nccl_.recv, PartReceivedFrom(plan_, transfer, peer), peer);
  }
}

void NcclCalls::CheckHealth() {
  const std::lock_guard lock(in_nccl_);
  for (const Owned<NcclCommunicator>& communicator : communicators_) {
    int code = 0;
    nccl_.get_async_error(communicator.get(), &code);
    nccl_.get_async_error.Check(code);
  }
}

void NcclCalls::Abort() {
  in_nccl_.lock();
  // All at once: aborting one waits for its kernels, which may be queued behind another's.
  std::vector<std::jthread> threads;
  for (const Owned<NcclCommunicator>& communicator : communicators_) {
    threads.emplace_back([&] { nccl_.abort.Try(communicator.get()); });
  }
}

}  // namespace commreplay
