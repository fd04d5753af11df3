#pragma once

#include <cstdint>
#include <string_view>

#include "record/mpi/records.h"

namespace commreplay {

struct MpiFunction {
  enum class Kind : uint8_t {
    kLocal,  // It moves no data.
    kCall,
    kSendrecv,  // Two rows: the send, and then the receive.
    kStart,     // Of a persistent request.
    kWait,
    kUnreplayable,
  };
  enum class Mode : uint8_t { kBlocking, kNonBlocking, kPersistent };

  Kind kind = Kind::kLocal;
  record::mpi::Function function{};
  Mode mode = Mode::kBlocking;
};

// By a name without "MPI_".
MpiFunction MpiFunctionNamed(std::string_view name);

}  // namespace commreplay
