#include <utility>

#include "record/mpi/lists.h"
#include "record/mpi/recorder.h"

namespace commreplay::record::mpi {
namespace {

// The numbers of the arguments that describe one side of a collective with shares.
struct Side {
  int count = 0;
  int type = 0;
  bool has_counts = true;  // An array with one for each member or neighbour, and
  bool has_types = false;  // likewise.
};

// Turns a collective's arguments into its record. It reads no argument that MPI would ignore, such
// as a root's on other members, since those may hold anything.
class Collective {
 public:
  Collective(Recorder& recorder, Invocation& call)
      : recorder_(recorder),
        call_(call),
        record_{.function = call.function, .start_ns = NowNs()},
        lock_(recorder.Lock()),
        // The communicator is the blocking form's last argument, and the root the one before.
        communicator_argument_(call.last() - static_cast<int>(call.form)),
        handle_(recorder.abi.Handle(call.arguments[communicator_argument_])),
        communicator_(recorder.communicators.Find(handle_)) {}

  // Calls `describe` if the description can be of use.
  int Perform(const auto& describe) {
    if (communicator_ == nullptr ||
        (call_.form != Form::kPersistent && !recorder_.writer.InWindow(record_.start_ns))) {
      if (communicator_ != nullptr) ++communicator_->collectives;
      lock_ = {};
      return call_.Forward();
    }
    if (communicator_->is_replayable()) describe();
    return recorder_.Perform(call_, record_, communicator_, std::move(lock_));
  }

  // These two also put what they find in the record.
  bool IsRoot() {
    record_.peer = call_.Int(communicator_argument_ - 1);
    return record_.peer == communicator_->record.position;
  }
  bool IsInPlace(int buffer) {
    if (call_.arguments[buffer] == recorder_.abi.in_place) record_.flags |= CallRecord::kInPlace;
    return (record_.flags & CallRecord::kInPlace) != 0;
  }

  void SetData(int count, int type) {
    recorder_.SetData(record_, call_.Count(count), call_.arguments[type]);
  }
  void SetReduction(int op) { record_.reduction = recorder_.abi.OperatorOf(call_.arguments[op]); }

  // Null stands for a side that the arguments do not list.
  void SetShares(const Side* sent, const Side* received) {
    ListWriter shares(recorder_.writer);
    for (int32_t member = 0; member < communicator_->record.size; ++member) {
      if (sent != nullptr) AddShare(shares, *sent, member, member, false);
      if (received != nullptr) AddShare(shares, *received, member, member, true);
    }
    record_.tag = static_cast<int32_t>(shares.Finish());
  }

  void SetNeighborShares(const Side& sent, const Side& received) {
    const auto& [sources, destinations] =
        recorder_.communicators.NeighborsOf(handle_, *communicator_);
    ListWriter shares(recorder_.writer);
    for (int32_t index = 0; index < std::ssize(destinations); ++index) {
      AddShare(shares, sent, index, destinations[index], false);
    }
    for (int32_t index = 0; index < std::ssize(sources); ++index) {
      AddShare(shares, received, index, sources[index], true);
    }
    record_.tag = static_cast<int32_t>(shares.Finish());
  }

 private:
  void AddShare(ListWriter& shares, const Side& side, int32_t index, int32_t position,
                bool is_received) {
    const int64_t count =
        side.has_counts ? call_.CountAt(side.count, index) : call_.Count(side.count);
    if (position < 0 || count <= 0) return;
    CallRecord data;
    recorder_.SetData(data, count,
                      side.has_types ? recorder_.abi.HandleAt(call_.Pointer(side.type), index)
                                     : call_.arguments[side.type]);
    if (!side.has_types) {
      record_.element = data.element;
      record_.element_bytes = data.element_bytes;
    }
    shares.Add(
        Share{static_cast<uint64_t>(position), is_received, static_cast<uint64_t>(data.bytes)});
  }

  Recorder& recorder_;
  Invocation& call_;
  CallRecord record_;
  std::unique_lock<std::mutex> lock_;
  const int communicator_argument_;
  const Word handle_;
  Communicator* const communicator_;
};

void DescribeRooted(Function function, Collective& call) {
  const bool is_root = call.IsRoot();
  if (is_root && function != Function::kBcast) {
    call.IsInPlace(function == Function::kScatter ? 3 : function == Function::kScatterv ? 4 : 0);
  }
  static constexpr Side kGathered{4, 6};
  static constexpr Side kScattered{1, 3};
  switch (function) {
    case Function::kReduce:  // sendbuf, recvbuf, count, type, op
      call.SetReduction(4);
      return call.SetData(2, 3);
    case Function::kGather:  // sendbuf, count, type, recvbuf, count, type
      return is_root ? call.SetData(4, 5) : call.SetData(1, 2);
    case Function::kScatter:
      return is_root ? call.SetData(1, 2) : call.SetData(4, 5);
    case Function::kGatherv:  // sendbuf, count, type, recvbuf, counts, displacements, type
      return is_root ? call.SetShares(nullptr, &kGathered) : call.SetData(1, 2);
    case Function::kScatterv:  // sendbuf, counts, displacements, type, recvbuf, count, type
      return is_root ? call.SetShares(&kScattered, nullptr) : call.SetData(5, 6);
    default:  // buffer, count, type
      return call.SetData(1, 2);
  }
}

// sendbuf, counts, displacements, type, recvbuf, counts, displacements, type
void DescribeAlltoallv(Collective& call, bool has_types) {
  const Side sent{.count = 1, .type = 3, .has_types = has_types};
  const Side received{.count = 5, .type = 7, .has_types = has_types};
  call.SetShares(call.IsInPlace(0) ? &received : &sent, &received);
}

void Describe(Function function, Collective& call) {
  static constexpr Side kGathered{4, 6};
  static constexpr Side kReduced{2, 3};
  switch (function) {
    case Function::kBarrier:
      return;
    case Function::kAllreduce:  // sendbuf, recvbuf, count, type, op
    case Function::kScan:
    case Function::kReduceScatterBlock:
      call.IsInPlace(0);
      call.SetReduction(4);
      return call.SetData(2, 3);
    case Function::kReduceScatter:
      call.IsInPlace(0);
      call.SetReduction(4);
      return call.SetShares(&kReduced, nullptr);
    case Function::kAllgather:  // sendbuf, count, type, recvbuf, count, type
    case Function::kAlltoall:
      call.IsInPlace(0);
      return call.SetData(4, 5);
    case Function::kAllgatherv:  // sendbuf, count, type, recvbuf, counts, displacements, type
      call.IsInPlace(0);
      return call.SetShares(nullptr, &kGathered);
    case Function::kAlltoallv:
      return DescribeAlltoallv(call, /*has_types=*/false);
    default:
      return DescribeRooted(function, call);
  }
}

int OnNeighbors(Recorder& recorder, Invocation& call, const Side& sent, const Side& received) {
  Collective collective(recorder, call);
  return collective.Perform([&] { collective.SetNeighborShares(sent, received); });
}

}  // namespace

int OnCollective(Recorder& recorder, Invocation& call) {
  Collective collective(recorder, call);
  return collective.Perform([&] { Describe(call.function, collective); });
}

int OnAlltoallw(Recorder& recorder, Invocation& call) {
  Collective collective(recorder, call);
  return collective.Perform([&] { DescribeAlltoallv(collective, /*has_types=*/true); });
}

int OnNeighborAlltoall(Recorder& recorder, Invocation& call) {
  return OnNeighbors(recorder, call, {1, 2, /*has_counts=*/false}, {4, 5, /*has_counts=*/false});
}

int OnNeighborAllgatherv(Recorder& recorder, Invocation& call) {
  return OnNeighbors(recorder, call, {1, 2, /*has_counts=*/false}, {4, 6});
}

int OnNeighborAlltoallv(Recorder& recorder, Invocation& call) {
  return OnNeighbors(recorder, call, {1, 3}, {5, 7});
}

int OnNeighborAlltoallw(Recorder& recorder, Invocation& call) {
  return OnNeighbors(recorder, call, {.count = 1, .type = 3, .has_types = true},
                     {.count = 5, .type = 7, .has_types = true});
}

}  // namespace commreplay::record::mpi
