#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/formats/common/mpi/operations.h"

// A trace's sends and receives pair in order, and none ends before its partner has started. MPI is
// looser: tags let messages overtake, a receive may be posted long before its message is sent, and
// a small send returns at once. So the job is played through by MPI's rules, in the order of its
// recorded times, and each operation takes its place on all its members when the last one arrives:
//
//   rank 0   post recv A ............ barrier ......................... wait A
//   rank 1   ........................ barrier ...... send A
//   order                             barrier,       A
//
// That order is the same on all ranks, so it cannot deadlock. It follows from who waited for whom,
// and so stays valid however far the hosts' clocks are apart.
namespace commreplay::mpi_recording {

struct Event {
  enum Kind : uint8_t {
    kPost,
    kMeet,   // The last member of the call's operation has posted its own.
    kAwait,  // The wait for a call ends, after its kMeet.
    kLeave,  // It ends before that, as MPI buffered the data, or for a call that is not replayed.
  };

  Kind kind = kPost;
  int32_t call = 0;
};

// By process. An operation that is not whole has no kMeet.
std::vector<std::vector<Event>> PlayHistory(std::span<const Process> processes,
                                            std::span<const MpiOperation> operations);

}  // namespace commreplay::mpi_recording
