#include "tests/trace/nccl_log_inputs.h"

#include <fmt/core.h>

namespace commreplay::nccl_log {

std::string Info(std::string_view process, std::string_view text, int device) {
  return fmt::format("{}:7 [{}] NCCL INFO {}\n", process, device, text);
}

std::string Init(std::string_view process, const Comm& comm, int rank, std::string_view origin,
                 int device) {
  const std::string facts =
      fmt::format("comm {} rank {} nranks {} cudaDev {} busId {}{} {}", comm.address, rank,
                  comm.size, device, process, device, origin);
  return Info(process, facts + " - Init START") + Info(process, facts + " - Init COMPLETE");
}

std::string CallText(std::string_view op, const Comm& comm, const Arguments& arguments) {
  return fmt::format(
      "{}: opCount {:x} sendbuff (nil) recvbuff 0x7f00 count {} datatype {} op {} root {} comm {} "
      "[nranks={}] stream 0x5",
      op, arguments.op_count, arguments.count, arguments.datatype, arguments.reduction,
      arguments.root, comm.address, comm.size);
}

std::string Counted(std::string_view process, const std::vector<int>& op_counts) {
  std::string log;
  for (const int op_count : op_counts) {
    log += Info(process,
                CallText("mscclFuncAllReduce", {}, {.count = op_count + 1, .op_count = op_count}));
  }
  return log;
}

Trace Read(const std::string& log, const ReadOptions& options) {
  return ReadFiles({{"job.log", log}}, options);
}

std::span<const Call> Calls(const Trace& trace, size_t rank_index) {
  return CallsOf(trace, trace.ranks.at(rank_index));
}

}  // namespace commreplay::nccl_log
