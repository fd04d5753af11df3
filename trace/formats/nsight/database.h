#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "trace/base/input_file.h"
#include "trace/base/maybe.h"

struct sqlite3;
struct sqlite3_stmt;

namespace commreplay {

inline constexpr std::string_view kSqliteMagic{"SQLite format 3\0", 16};

// A row of a scan. Its columns are numbered as they were asked for. No Error quotes a value, since
// an export holds its processes' environments.
class SqliteRow {
 public:
  SqliteRow(sqlite3_stmt* statement, std::string_view table,
            std::span<const std::string_view> columns)
      : statement_(statement), table_(table), columns_(columns) {}

  // Unknown for NULL. An Error for anything else that is no whole number.
  [[nodiscard]] Maybe<int64_t> IfInteger(int column) const;
  [[nodiscard]] int64_t Integer(int column) const;
  // Of a text or a blob; good until the next row. Empty for NULL.
  [[nodiscard]] std::string_view Bytes(int column) const;

  [[noreturn]] void Refuse(int column, std::string_view fault) const;

 private:
  sqlite3_stmt* statement_;
  std::string_view table_;
  std::span<const std::string_view> columns_;
};

// An untrusted SQLite file, read a page at a time. Only its stored tables are read: none of its
// views, triggers or expressions runs, and nothing is written to it or beside it.
class SqliteFile {
 public:
  using OnRow = std::function<void(const SqliteRow&)>;

  explicit SqliteFile(const InputFile& file);

  [[nodiscard]] bool Has(std::string_view table) const;
  [[nodiscard]] bool Has(std::string_view table, std::string_view column) const;

  // An absent table has no rows. A column written as "name?" may be absent, and is then NULL.
  void Scan(std::string_view table, std::initializer_list<std::string_view> columns,
            const OnRow& on_row) const;

  // The same for the row whose `key` is `value`. That is quick only if IsKey().
  void Find(std::string_view table, std::string_view key, int64_t value,
            std::initializer_list<std::string_view> columns, const OnRow& on_row) const;
  [[nodiscard]] bool IsKey(std::string_view table, std::string_view column) const;

 private:
  // By lower-cased name: whether it is the table's key.
  using Columns = std::map<std::string, bool, std::less<>>;

  void Open(const std::string& path);
  void Run(const std::string& query, std::string_view table,
           std::span<const std::string_view> columns, const OnRow& on_row) const;
  [[nodiscard]] const Columns& ColumnsOf(std::string_view table) const;
  [[nodiscard]] std::string Select(std::string_view table,
                                   std::span<const std::string_view> columns) const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  int64_t size_bytes_ = 0;
  std::map<std::string, bool, std::less<>> is_stored_;  // By lower-cased table.
  mutable std::map<std::string, Columns, std::less<>> columns_;
};

}  // namespace commreplay
