#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tests/support/harness.h"
#include "trace/trace.h"

namespace commreplay {

// Builds an export of Nsight Systems from SQL. Times are in microseconds.
class ExportBuilder {
 public:
  ExportBuilder();

  // The rows that follow are this thread's, on this device.
  ExportBuilder& On(int64_t pid, int64_t thread, int device = 0);
  ExportBuilder& Sql(std::string_view statements);
  ExportBuilder& Environment(std::string_view variables);

  // `blob` is in hex.
  ExportBuilder& Range(std::string_view name, int64_t start, int64_t end,
                       std::string_view json = {}, std::string_view blob = {}, int type = 59);
  ExportBuilder& Annotation(std::string_view name, int64_t start, int64_t end);
  // Its correlation id is its start.
  ExportBuilder& Runtime(std::string_view name, int64_t start, int64_t end);
  // Of the runtime call that started at `launched`.
  ExportBuilder& Kernel(std::string_view name, int64_t launched, int64_t start, int64_t end,
                        int stream, int64_t graph_node = 0);
  ExportBuilder& Launch(std::string_view kernel, int64_t launched, int64_t start, int64_t end,
                        int stream);
  // A row with these further columns and values, besides the times, the thread and the name.
  ExportBuilder& Mpi(std::string_view table, std::string_view function, int64_t start, int64_t end,
                     std::string_view columns, std::string_view values);

  int64_t StringId(std::string_view text);
  [[nodiscard]] int64_t global_pid() const;
  [[nodiscard]] int64_t global_tid() const { return global_pid() + thread_; }

  [[nodiscard]] std::string Bytes() const;
  [[nodiscard]] Trace Read() const;

 private:
  std::string sql_;
  int64_t strings_ = 0;
  int64_t pid_ = 100;
  int64_t thread_ = 100;
  int device_ = 0;
};

}  // namespace commreplay
