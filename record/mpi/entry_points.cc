// The functions that the job calls in place of MPI's. Each has its PMPI_ twin as well, since
// Fortran's bindings, and other tools' wrappers, call those.

#include <array>
#include <boost/preprocessor/arithmetic/add.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <utility>

#include "record/mpi/invocation.h"
#include "record/mpi/narrowing.h"
#include "record/mpi/recorder.h"

namespace commreplay::record::mpi {
namespace {

constexpr int kErrorCount = 2;   // MPI_ERR_COUNT in both families.
constexpr int kErrorOther = 15;  // MPI_ERR_OTHER in MPICH, and some error in any MPI.

// A PMPI_ call from within another call is MPI's own doing, or the same call passed on.
[[gnu::tls_model("initial-exec")]] thread_local bool is_in_mpi = false;

template <size_t... kIndex>
int Forward(void* next, const Word* arguments) {
  return reinterpret_cast<int (*)(decltype(Word{kIndex})...)>(next)(arguments[kIndex]...);
}

template <size_t... kIndex>
constexpr auto ForwarderOf(std::index_sequence<kIndex...> /*indices*/) {
  return Forward<kIndex...>;
}

// A null handler stands for OnInit, which runs before there is a recorder.
int Enter(NextFunction& next, Handler* handler, Invocation& call) {
  call.next = next.address();
  if (call.next == nullptr) {
    Say("the program calls %s, which none of its libraries has; record with --only nccl",
        next.name());
    return kErrorOther;
  }
  Recorder* const recorder = Recorder::Active();
  const bool was_in_mpi = std::exchange(is_in_mpi, true);
  int code = 0;
  if (was_in_mpi && (next.name()[0] == 'P' || handler == nullptr)) {
    code = call.Forward();
  } else if (handler == nullptr) {
    code = OnInit(call);
  } else {
    code = recorder != nullptr ? handler(*recorder, call) : call.Forward();
  }
  is_in_mpi = was_in_mpi;
  return code;
}

int EnterLarge(NextFunction& next, NextFunction& plain, Handler* handler, Invocation& call) {
  if (!plain.was_found() && next.address() != nullptr) return Enter(next, handler, call);
  Narrowing narrowing;
  return narrowing.Apply(plain.name(), call) ? Enter(plain, handler, call) : kErrorCount;
}

}  // namespace

// clang-format off
#define DEFINE(symbol, name, plain_name, arity, handler, kind, how, large)                        \
  extern "C" [[gnu::visibility("default")]] int symbol(BOOST_PP_ENUM_PARAMS(arity, Word word)) {  \
    static constinit NextFunction next(#name);                                                    \
    std::array<Word, arity> words = {BOOST_PP_ENUM_PARAMS(arity, word)};                          \
    Invocation call{words.data(), ForwarderOf(std::make_index_sequence<arity>()), nullptr, arity, \
                    Function::kind, Form::how, large};                                            \
    static constinit NextFunction plain(#plain_name);                                             \
    return large ? EnterLarge(next, plain, handler, call) : Enter(next, handler, call);           \
  }

#define MPI3(name, ...) DEFINE(name, name, __VA_ARGS__)

// The job's MPI may lack a function of MPI 4, and a program that asks dlsym must then not find ours.
// dlsym skips a version that is not the default, while a linked call takes the library's first.
#define MPI4(name, ...)                      \
  DEFINE(_linked_##name, name, __VA_ARGS__)  \
  asm(".symver _linked_" #name ", " #name "@LINKED");

#define PLAIN_OF(ENTRY, name, arity, handler, kind, how)          \
  ENTRY(MPI_##name, MPI_##name, arity, handler, kind, how, false) \
  ENTRY(PMPI_##name, PMPI_##name, arity, handler, kind, how, false)

// With the large-count form, for which the plain one can stand in.
#define COUNTED_OF(ENTRY, name, arity, handler, kind, how)           \
  PLAIN_OF(ENTRY, name, arity, handler, kind, how)                   \
  ENTRY(MPI_##name##_c, MPI_##name, arity, handler, kind, how, true) \
  ENTRY(PMPI_##name##_c, PMPI_##name, arity, handler, kind, how, true)

#define PLAIN(...) PLAIN_OF(MPI3, __VA_ARGS__)
#define COUNTED(...) COUNTED_OF(MPI3, __VA_ARGS__)

#define COLLECTIVE(name, non_blocking, arity, handler, kind)                 \
  COUNTED(name, arity, handler, kind, kBlocking)                             \
  COUNTED(non_blocking, BOOST_PP_ADD(arity, 1), handler, kind, kNonBlocking) \
  COUNTED_OF(MPI4, name##_init, BOOST_PP_ADD(arity, 2), handler, kind, kPersistent)

#define SEND(name, non_blocking, kind)                 \
  COUNTED(name, 6, OnSend, kind, kBlocking)            \
  COUNTED(non_blocking, 7, OnSend, kind, kNonBlocking) \
  COUNTED(name##_init, 7, OnSend, kind, kPersistent)

// For handlers that do not look at the kind.
#define HANDLED(name, arity, handler, how) PLAIN(name, arity, handler, kMakeCommunicator, how)
#define TIMED(name, arity, kind) PLAIN(name, arity, OnUnreplayable, kind, kBlocking)
#define TIMED_COUNTED(name, arity, kind) COUNTED(name, arity, OnUnreplayable, kind, kBlocking)

HANDLED(Init, 2, nullptr, kBlocking)
HANDLED(Init_thread, 4, nullptr, kBlocking)
PLAIN(Finalize, 0, OnFinalize, kFinalize, kBlocking)
HANDLED(Type_free, 1, OnTypeFree, kBlocking)

PLAIN(Barrier, 1, OnCollective, kBarrier, kBlocking)
PLAIN(Ibarrier, 2, OnCollective, kBarrier, kNonBlocking)
PLAIN_OF(MPI4, Barrier_init, 3, OnCollective, kBarrier, kPersistent)
COLLECTIVE(Bcast, Ibcast, 5, OnCollective, kBcast)
COLLECTIVE(Reduce, Ireduce, 7, OnCollective, kReduce)
COLLECTIVE(Allreduce, Iallreduce, 6, OnCollective, kAllreduce)
COLLECTIVE(Scan, Iscan, 6, OnCollective, kScan)
COLLECTIVE(Exscan, Iexscan, 6, OnCollective, kScan)
COLLECTIVE(Gather, Igather, 8, OnCollective, kGather)
COLLECTIVE(Scatter, Iscatter, 8, OnCollective, kScatter)
COLLECTIVE(Allgather, Iallgather, 7, OnCollective, kAllgather)
COLLECTIVE(Alltoall, Ialltoall, 7, OnCollective, kAlltoall)
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, 6, OnCollective, kReduceScatterBlock)
COLLECTIVE(Gatherv, Igatherv, 9, OnCollective, kGatherv)
COLLECTIVE(Scatterv, Iscatterv, 9, OnCollective, kScatterv)
COLLECTIVE(Allgatherv, Iallgatherv, 8, OnCollective, kAllgatherv)
COLLECTIVE(Reduce_scatter, Ireduce_scatter, 6, OnCollective, kReduceScatter)
COLLECTIVE(Alltoallv, Ialltoallv, 9, OnCollective, kAlltoallv)
COLLECTIVE(Alltoallw, Ialltoallw, 9, OnAlltoallw, kAlltoallv)
COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, 7, OnNeighborAlltoall, kNeighbors)
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, 7, OnNeighborAlltoall, kNeighbors)
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, 8, OnNeighborAllgatherv, kNeighbors)
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, 9, OnNeighborAlltoallv, kNeighbors)
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, 9, OnNeighborAlltoallw, kNeighbors)

SEND(Send, Isend, kSend)
SEND(Rsend, Irsend, kSend)
SEND(Ssend, Issend, kSynchronousSend)
SEND(Bsend, Ibsend, kBufferedSend)
COUNTED(Recv, 7, OnRecv, kRecv, kBlocking)
COUNTED(Irecv, 7, OnRecv, kRecv, kNonBlocking)
COUNTED(Recv_init, 7, OnRecv, kRecv, kPersistent)
COUNTED(Sendrecv, 12, OnSendrecv, kSend, kBlocking)
COUNTED_OF(MPI4, Isendrecv, 12, OnSendrecv, kSend, kNonBlocking)
COUNTED(Sendrecv_replace, 9, OnSendrecvReplace, kSend, kBlocking)
COUNTED_OF(MPI4, Isendrecv_replace, 9, OnSendrecvReplace, kSend, kNonBlocking)
PLAIN(Probe, 4, OnProbe, kProbe, kBlocking)
PLAIN(Iprobe, 5, OnProbe, kProbe, kNonBlocking)
PLAIN(Mprobe, 5, OnMatchingProbe, kProbe, kBlocking)
PLAIN(Improbe, 6, OnMatchingProbe, kProbe, kNonBlocking)
COUNTED(Mrecv, 5, OnMatchedRecv, kRecv, kBlocking)
COUNTED(Imrecv, 5, OnMatchedRecv, kRecv, kNonBlocking)

HANDLED(Start, 1, OnStart, kBlocking)
HANDLED(Startall, 2, OnStartAll, kBlocking)
HANDLED(Wait, 2, OnWait, kBlocking)
HANDLED(Test, 3, OnWait, kNonBlocking)
HANDLED(Waitall, 3, OnWaitAll, kBlocking)
HANDLED(Testall, 4, OnWaitAll, kNonBlocking)
HANDLED(Waitany, 4, OnWaitAny, kBlocking)
HANDLED(Testany, 5, OnWaitAny, kNonBlocking)
HANDLED(Waitsome, 5, OnWaitSome, kBlocking)
HANDLED(Testsome, 5, OnWaitSome, kNonBlocking)
HANDLED(Request_free, 1, OnRequestFree, kBlocking)

HANDLED(Comm_dup, 2, OnNewCommunicator, kBlocking)
HANDLED(Comm_dup_with_info, 3, OnNewCommunicator, kBlocking)
HANDLED(Comm_idup, 3, OnNewCommunicator, kNonBlocking)
PLAIN_OF(MPI4, Comm_idup_with_info, 4, OnNewCommunicator, kMakeCommunicator, kNonBlocking)
HANDLED(Comm_create, 3, OnNewCommunicator, kBlocking)
HANDLED(Comm_split, 4, OnNewCommunicator, kBlocking)
HANDLED(Comm_split_type, 5, OnNewCommunicator, kBlocking)
HANDLED(Cart_create, 6, OnNewCommunicator, kBlocking)
HANDLED(Cart_sub, 3, OnNewCommunicator, kBlocking)
HANDLED(Graph_create, 6, OnNewCommunicator, kBlocking)
HANDLED(Dist_graph_create, 9, OnNewCommunicator, kBlocking)
HANDLED(Dist_graph_create_adjacent, 10, OnNewCommunicator, kBlocking)
HANDLED(Comm_create_group, 4, OnNewGroupCommunicator, kBlocking)
PLAIN_OF(MPI4, Comm_create_from_group, 5, OnNewGroupCommunicator, kMakeCommunicator, kBlocking)
HANDLED(Intercomm_create, 6, OnNewGroupCommunicator, kBlocking)
HANDLED(Intercomm_merge, 3, OnNewGroupCommunicator, kBlocking)
HANDLED(Comm_free, 1, OnCommunicatorFree, kBlocking)
HANDLED(Comm_disconnect, 1, OnCommunicatorFree, kBlocking)
TIMED(Comm_spawn, 8, kMakeCommunicator)
TIMED(Comm_spawn_multiple, 9, kMakeCommunicator)
TIMED(Comm_accept, 5, kMakeCommunicator)
TIMED(Comm_connect, 5, kMakeCommunicator)

TIMED_COUNTED(Put, 8, kOneSided)
TIMED_COUNTED(Get, 8, kOneSided)
TIMED_COUNTED(Accumulate, 9, kOneSided)
TIMED_COUNTED(Get_accumulate, 12, kOneSided)
TIMED_COUNTED(Rput, 9, kOneSided)
TIMED_COUNTED(Rget, 9, kOneSided)
TIMED_COUNTED(Raccumulate, 10, kOneSided)
TIMED_COUNTED(Rget_accumulate, 13, kOneSided)
TIMED(Fetch_and_op, 7, kOneSided)
TIMED(Compare_and_swap, 7, kOneSided)
TIMED_COUNTED(Win_create, 6, kOneSided)
TIMED_COUNTED(Win_allocate, 6, kOneSided)
TIMED_COUNTED(Win_allocate_shared, 6, kOneSided)
TIMED(Win_create_dynamic, 3, kOneSided)
TIMED(Win_free, 1, kOneSided)
TIMED(Win_fence, 2, kOneSided)
TIMED(Win_start, 3, kOneSided)
TIMED(Win_complete, 1, kOneSided)
TIMED(Win_post, 3, kOneSided)
TIMED(Win_wait, 1, kOneSided)
TIMED(Win_lock, 4, kOneSided)
TIMED(Win_unlock, 2, kOneSided)
TIMED(Win_lock_all, 2, kOneSided)
TIMED(Win_unlock_all, 1, kOneSided)
TIMED(Win_flush, 2, kOneSided)
TIMED(Win_flush_all, 1, kOneSided)
TIMED(Win_flush_local, 2, kOneSided)
TIMED(Win_flush_local_all, 1, kOneSided)

PLAIN_OF(MPI4, Psend_init, 9, OnUnreplayable, kPartitioned, kBlocking)
PLAIN_OF(MPI4, Precv_init, 9, OnUnreplayable, kPartitioned, kBlocking)
PLAIN_OF(MPI4, Pready, 2, OnUnreplayable, kPartitioned, kBlocking)
PLAIN_OF(MPI4, Pready_range, 3, OnUnreplayable, kPartitioned, kBlocking)
PLAIN_OF(MPI4, Pready_list, 3, OnUnreplayable, kPartitioned, kBlocking)

#define FILE_ACCESS(verb)                             \
  TIMED_COUNTED(File_##verb, 5, kFile)                \
  TIMED_COUNTED(File_##verb##_all, 5, kFile)          \
  TIMED_COUNTED(File_##verb##_shared, 5, kFile)       \
  TIMED_COUNTED(File_##verb##_at, 6, kFile)           \
  TIMED_COUNTED(File_##verb##_at_all, 6, kFile)
#define SPLIT_FILE_ACCESS(verb)                       \
  TIMED_COUNTED(File_##verb##_ordered, 5, kFile)      \
  TIMED_COUNTED(File_##verb##_all_begin, 4, kFile)    \
  TIMED_COUNTED(File_##verb##_at_all_begin, 5, kFile) \
  TIMED_COUNTED(File_##verb##_ordered_begin, 4, kFile)

FILE_ACCESS(read)
FILE_ACCESS(write)
FILE_ACCESS(iread)
FILE_ACCESS(iwrite)
SPLIT_FILE_ACCESS(read)
SPLIT_FILE_ACCESS(write)
TIMED(File_open, 5, kFile)
TIMED(File_close, 1, kFile)
TIMED(File_set_view, 6, kFile)
TIMED(File_set_size, 2, kFile)
TIMED(File_preallocate, 2, kFile)
TIMED(File_sync, 1, kFile)
// clang-format on

}  // namespace commreplay::record::mpi
