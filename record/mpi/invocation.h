#pragma once

#include <cstdint>

#include "record/mpi/abi.h"

namespace commreplay::record::mpi {

// The value is how many arguments a collective gains. In the later two, the last is the request.
enum class Form : uint8_t { kBlocking = 0, kNonBlocking = 1, kPersistent = 2 };

// A call of the job's, on its way to MPI. Its arguments are numbered as in the standard's C
// binding, from 0, and may be replaced before it is forwarded.
struct Invocation {
  Word* arguments = nullptr;
  int (*forward)(void* next, const Word* arguments) = nullptr;
  void* next = nullptr;
  int count = 0;  // Of the arguments.
  Function function{};
  Form form = Form::kBlocking;
  bool has_large_counts = false;

  [[nodiscard]] int Forward() const { return forward(next, arguments); }

  [[nodiscard]] int32_t Int(int index) const { return static_cast<int32_t>(arguments[index]); }
  [[nodiscard]] int64_t Count(int index) const {
    return has_large_counts ? arguments[index] : Int(index);
  }
  [[nodiscard]] int64_t CountAt(int index, int32_t member) const {
    return has_large_counts ? Pointer<int64_t>(index)[member] : Pointer<int32_t>(index)[member];
  }
  template <typename T = void>
  [[nodiscard]] T* Pointer(int index) const {
    return reinterpret_cast<T*>(arguments[index]);
  }
  [[nodiscard]] int last() const { return count - 1; }
};

class Recorder;

// Each of these forwards the call once, records it, and returns MPI's code.
using Handler = int(Recorder&, Invocation&);

// collectives.cc
Handler OnCollective;
Handler OnAlltoallw;
Handler OnNeighborAlltoall;  // And MPI_Neighbor_allgather, whose arguments mean the same here.
Handler OnNeighborAllgatherv;
Handler OnNeighborAlltoallv;
Handler OnNeighborAlltoallw;

// messages.cc
Handler OnSend;
Handler OnRecv;
Handler OnSendrecv;
Handler OnSendrecvReplace;
Handler OnProbe;
Handler OnMatchingProbe;
Handler OnMatchedRecv;

// completion.cc. The tests are the waits' non-blocking forms.
Handler OnStart;
Handler OnStartAll;
Handler OnWait;
Handler OnWaitAll;
Handler OnWaitAny;
Handler OnWaitSome;
Handler OnRequestFree;

// lifetimes.cc
int OnInit(const Invocation& call);
Handler OnFinalize;
Handler OnNewCommunicator;       // All members of the first argument call it.
Handler OnNewGroupCommunicator;  // Only the new one's members do.
Handler OnCommunicatorFree;
Handler OnTypeFree;
Handler OnUnreplayable;

}  // namespace commreplay::record::mpi
