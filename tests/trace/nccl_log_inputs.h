#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/traces.h"

// Lines of NCCL's log. A process is "HOST:PID".
namespace commreplay::nccl_log {

struct Comm {
  std::string address = "0xa0";
  int size = 2;
};

struct Arguments {
  int64_t count = 8;
  int datatype = 7;
  int reduction = 0;
  int root = 0;
  int op_count = 0;
};

std::string Info(std::string_view process, std::string_view text, int device = 0);

// `origin` is the commId, or the parent and color.
std::string Init(std::string_view process, const Comm& comm, int rank,
                 std::string_view origin = "commId 0xf00d", int device = 0);

std::string CallText(std::string_view op, const Comm& comm = {}, const Arguments& arguments = {});

// One process's all_reduces, with these opCounts and a size that follows from each.
std::string Counted(std::string_view process, const std::vector<int>& op_counts);

Trace Read(const std::string& log, const ReadOptions& options = {});

std::span<const Call> Calls(const Trace& trace, size_t rank_index = 0);

}  // namespace commreplay::nccl_log
