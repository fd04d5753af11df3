#include "tests/trace/nsight_inputs.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <memory>
#include <vector>

#include "trace/formats/read.h"

namespace commreplay {

ExportBuilder::ExportBuilder()
    : sql_(R"(PRAGMA page_size = 512;
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE TARGET_INFO_SYSTEM_ENV (name, value);
CREATE TABLE NVTX_EVENTS (start, end, eventType, globalTid, domainId, text, textId, jsonText,
                          binaryData);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, deviceId, streamId, correlationId,
                                         shortName, graphNodeId, gridX);
INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('Hostname', 'node1');
)") {}

ExportBuilder& ExportBuilder::On(int64_t pid, int64_t thread, int device) {
  pid_ = pid;
  thread_ = thread;
  device_ = device;
  return *this;
}

ExportBuilder& ExportBuilder::Sql(std::string_view statements) {
  sql_ += fmt::format("{};\n", statements);
  return *this;
}

ExportBuilder& ExportBuilder::Environment(std::string_view variables) {
  return Sql(fmt::format("INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES ('DeviceEnvironment', '{}')",
                         variables));
}

ExportBuilder& ExportBuilder::Range(std::string_view name, int64_t start, int64_t end,
                                    std::string_view json, std::string_view blob, int type) {
  return Sql(
      fmt::format("INSERT INTO NVTX_EVENTS VALUES ({}000, {}000, {}, {}, 1, NULL, {}, '{}', X'{}')",
                  start, end, type, global_tid(), StringId(name), json, blob));
}

ExportBuilder& ExportBuilder::Annotation(std::string_view name, int64_t start, int64_t end) {
  return Sql(fmt::format(
      "INSERT INTO NVTX_EVENTS VALUES ({}000, {}000, 59, {}, 0, '{}', NULL, NULL, NULL)", start,
      end, global_tid(), name));
}

ExportBuilder& ExportBuilder::Runtime(std::string_view name, int64_t start, int64_t end) {
  return Sql(
      fmt::format("INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES ({}000, {}000, {}, {}, {})",
                  start, end, global_tid(), start, StringId(name)));
}

ExportBuilder& ExportBuilder::Kernel(std::string_view name, int64_t launched, int64_t start,
                                     int64_t end, int stream, int64_t graph_node) {
  return Sql(fmt::format(
      "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES ({}000, {}000, {}, {}, {}, {}, {}, {}, 4)",
      start, end, global_pid(), device_, stream, launched, StringId(name), graph_node));
}

ExportBuilder& ExportBuilder::Launch(std::string_view kernel, int64_t launched, int64_t start,
                                     int64_t end, int stream) {
  return Runtime("cuLaunchKernelEx", launched, launched + 1)
      .Kernel(kernel, launched, start, end, stream);
}

ExportBuilder& ExportBuilder::Mpi(std::string_view table, std::string_view function, int64_t start,
                                  int64_t end, std::string_view columns, std::string_view values) {
  return Sql(fmt::format(
      "CREATE TABLE IF NOT EXISTS MPI_{0}_EVENTS (start, end, globalTid, textId, commHandle, "
      "rootRank, remoteRank, tag, size, recvSize, requestHandle); INSERT INTO MPI_{0}_EVENTS "
      "(start, end, globalTid, textId, {1}) VALUES ({2}000, {3}000, {4}, {5}, {6})",
      table, columns, start, end, global_tid(), StringId(fmt::format("MPI_{}", function)), values));
}

int64_t ExportBuilder::StringId(std::string_view text) {
  Sql(fmt::format("INSERT INTO StringIds VALUES ({}, '{}')", ++strings_, text));
  return strings_;
}

int64_t ExportBuilder::global_pid() const { return (int64_t{1} << 48) + (pid_ << 24); }

std::string ExportBuilder::Bytes() const {
  sqlite3* connection = nullptr;
  EXPECT_EQ(sqlite3_open(":memory:", &connection), SQLITE_OK);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> owner(connection, sqlite3_close);
  EXPECT_EQ(sqlite3_exec(connection, sql_.c_str(), nullptr, nullptr, nullptr), SQLITE_OK)
      << sqlite3_errmsg(connection);
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      sqlite3_serialize(connection, "main", &size, 0), sqlite3_free);
  return {bytes.get(), bytes.get() + size};
}

Trace ExportBuilder::Read() const {
  const TempFolder folder;
  return ReadTrace(std::vector{folder.Write("report.sqlite", Bytes())});
}

}  // namespace commreplay
