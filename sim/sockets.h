#pragma once

#include <cstdint>

#include "sim/system.h"
#include "trace/match/matched_trace.h"

// How gloo moves a message between two ranks on CPUs. The receiver asks for it, behind whatever it
// is itself sending to that peer. The sender then writes, and returns when the socket has taken the
// last byte:
//
//   send   [ waiting            ][ writing ]
//   recv         [ asking       ][ transfer         ]
namespace commreplay {

// NCCL's few channels to one peer reach only part of a NIC's rate, but one socket fills it.
System WithSockets(System system);

// The part of a transfer for which its sender is held.
double WritingUs(int64_t bytes, double transfer_us);

// The operation of the rank's previous call with the peer of this receive, if that is a send.
Maybe<OperationId> SendBefore(const MatchedTrace& matched, CallRef receive);

}  // namespace commreplay
