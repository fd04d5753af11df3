#include "trace/formats/common/format.h"

// One line for each format: the function, in the format's own file, that returns its Format.
// Richer formats come first, and those without a signature of their own last.
// NcclRecorderFormat comes before the one for MPI: in a job that uses both, MPI mostly starts NCCL.
#define COMMREPLAY_FORMATS(X) \
  X(CtraceFormat)             \
  X(CtraceJsonFormat)         \
  X(ExecutionTraceFormat)     \
  X(XplaneFormat)             \
  X(XlaJsonFormat)            \
  X(KinetoFormat)             \
  X(NcclRecorderFormat)       \
  X(MpiRecorderFormat)        \
  X(NsightFormat)             \
  X(ParamFormat)              \
  X(FlightRecorderFormat)     \
  X(NcclInspectorFormat)      \
  X(ChakraFormat)             \
  X(NcclLogFormat)

namespace commreplay {

#define COMMREPLAY_DECLARE(function) Format function();
COMMREPLAY_FORMATS(COMMREPLAY_DECLARE)

std::span<const Format> Formats() {
#define COMMREPLAY_CALL(function) function(),
  static const Format formats[] = {COMMREPLAY_FORMATS(COMMREPLAY_CALL)};
  return formats;
}

}  // namespace commreplay
