#include "trace/formats/nsight/database.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <new>
#include <vector>

#include "trace/base/content_stream.h"
#include "trace/base/descriptor.h"
#include "trace/base/error.h"
#include "trace/base/temporary_path.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExportAgain = "copy it again, or export the report again";

// SQLite's own message may quote the file, so only its code is told.
void Check(int status) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  if (status == SQLITE_NOMEM) throw std::bad_alloc();
  throw Error("the database is cut or damaged ({}); {}", sqlite3_errstr(status), kExportAgain);
}

// An immutable file gets no lock, journal or shared memory.
std::string ImmutableUri(const std::string& path) {
  std::string uri = "file:";
  for (const unsigned char byte : fs::absolute(path).string()) uri += fmt::format("%{:02X}", byte);
  return uri + "?immutable=1";
}

bool StartsAsDatabase(const std::string& path) {
  std::string start(kSqliteMagic.size(), ' ');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kSqliteMagic;
}

// Only its owner may read the copy, since it holds environments.
bool Unpack(const InputFile& file, const std::string& path) {
  const Descriptor copy(
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!copy.is_open()) return false;
  constexpr size_t kPieceBytes = 1 << 20;
  ContentStream contents = file.Stream();
  for (std::string piece; !(piece = contents.Read(kPieceBytes)).empty();) {
    for (std::string_view rest = piece; !rest.empty();) {
      const ssize_t written = write(copy.get(), rest.data(), rest.size());
      if (written <= 0) return false;
      rest.remove_prefix(written);
    }
  }
  return true;
}

void RefuseUnfinishedWrites(const std::string& path) {
  std::error_code absent;
  if (fs::file_size(path + "-wal", absent) == 0 || absent) return;
  throw Error(
      "a part of the database is still in the -wal file beside it; close the program that has it "
      "open, or export the report again");
}

}  // namespace

Maybe<int64_t> SqliteRow::IfInteger(int column) const {
  constexpr double kLargestExact = 0x1p53;
  const int type = sqlite3_column_type(statement_, column);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return sqlite3_column_int64(statement_, column);
  // Tools that trim an export may change its columns' types.
  if (type == SQLITE_FLOAT) {
    const double real = sqlite3_column_double(statement_, column);
    if (std::abs(real) <= kLargestExact && real == std::floor(real)) return std::llround(real);
  } else if (const std::optional<int64_t> number = ParseInteger(Bytes(column))) {
    return *number;
  }
  Refuse(column, "is not a whole number");
}

int64_t SqliteRow::Integer(int column) const {
  const Maybe<int64_t> number = IfInteger(column);
  if (!number) Refuse(column, "is missing");
  return *number;
}

std::string_view SqliteRow::Bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

void SqliteRow::Refuse(int column, std::string_view fault) const {
  const std::string_view name = columns_[column];
  throw Error("table {}: a row's {} {}; {}", table_, name.substr(0, name.find('?')), fault,
              kExportAgain);
}

SqliteFile::SqliteFile(const InputFile& file) : connection_(nullptr, sqlite3_close) {
  if (StartsAsDatabase(file.path())) {
    RefuseUnfinishedWrites(file.path());
    Open(file.path());
  } else {
    // SQLite seeks, so it needs an unpacked copy. That lasts without a name while it is open.
    std::error_code no_folder;
    const TemporaryPath copy(fs::temp_directory_path(no_folder));
    if (no_folder || !Unpack(file, copy.get())) {
      throw Error("cannot be unpacked; set TMPDIR to a folder with room for it");
    }
    Open(copy.get());
  }
  constexpr std::string_view kColumns[] = {"name", "rootpage"};
  Run("SELECT name, rootpage FROM sqlite_master WHERE type IN ('table', 'view')", "sqlite_master",
      kColumns, [&](const SqliteRow& row) {
        is_stored_[Lowercase(row.Bytes(0))] = row.IfInteger(1).value_or(0) > 0;
      });
}

void SqliteFile::Open(const std::string& path) {
  constexpr int kLongestValueBytes = 64 << 20;
  sqlite3* connection = nullptr;
  const int status =
      sqlite3_open_v2(ImmutableUri(path).c_str(), &connection,
                      SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  Check(status);
  size_bytes_ = static_cast<int64_t>(fs::file_size(path));
  Check(sqlite3_db_config(connection, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr));
  for (const int feature : {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_VIEW,
                            SQLITE_DBCONFIG_ENABLE_TRIGGER}) {
    Check(sqlite3_db_config(connection, feature, 0, nullptr));
  }
  sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, kLongestValueBytes);
  Check(sqlite3_exec(connection, "PRAGMA cell_size_check = ON; PRAGMA cache_size = -2048", nullptr,
                     nullptr, nullptr));
}

void SqliteFile::Run(const std::string& query, std::string_view table,
                     std::span<const std::string_view> columns, const OnRow& on_row) const {
  constexpr int64_t kSmallestRowBytes = 4;
  sqlite3_stmt* statement = nullptr;
  Check(sqlite3_prepare_v2(connection_.get(), query.c_str(), -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  const SqliteRow row(statement, table, columns);
  int status = SQLITE_OK;
  for (int64_t rows = 0; (status = sqlite3_step(statement)) == SQLITE_ROW; ++rows) {
    // A damaged tree can lead to the same pages again and again.
    if (rows > size_bytes_ / kSmallestRowBytes) Check(SQLITE_CORRUPT);
    on_row(row);
  }
  Check(status);
}

bool SqliteFile::Has(std::string_view table) const { return is_stored_.contains(Lowercase(table)); }

bool SqliteFile::Has(std::string_view table, std::string_view column) const {
  return Has(table) && ColumnsOf(table).contains(Lowercase(column));
}

const SqliteFile::Columns& SqliteFile::ColumnsOf(std::string_view table) const {
  if (const auto known = columns_.find(table); known != columns_.end()) return known->second;
  if (!is_stored_.at(Lowercase(table))) {
    throw Error("{} is a view or a virtual table, which no export has; export the report again",
                table);
  }
  // This list leaves out generated columns, so they count as absent.
  constexpr std::string_view kColumns[] = {"cid", "name", "type", "notnull", "dflt_value", "pk"};
  Columns& columns = columns_[std::string(table)];
  Run(fmt::format("PRAGMA table_info({})", table), table, kColumns,
      [&](const SqliteRow& row) { columns[Lowercase(row.Bytes(1))] = row.Integer(5) == 1; });
  return columns;
}

std::string SqliteFile::Select(std::string_view table,
                               std::span<const std::string_view> columns) const {
  std::vector<std::string> terms;
  for (const std::string_view column : columns) {
    const std::string_view name = column.substr(0, column.find('?'));
    const bool is_present = ColumnsOf(table).contains(Lowercase(name));
    if (!is_present && name == column) {
      throw Error("table {} has no column {}; export the report again", table, name);
    }
    terms.push_back(is_present ? fmt::format("[{}]", name) : "NULL");
  }
  return fmt::format("SELECT {} FROM {}", Join(terms, ", "), table);
}

void SqliteFile::Scan(std::string_view table, std::initializer_list<std::string_view> columns,
                      const OnRow& on_row) const {
  if (Has(table)) Run(Select(table, columns) + " NOT INDEXED", table, columns, on_row);
}

void SqliteFile::Find(std::string_view table, std::string_view key, int64_t value,
                      std::initializer_list<std::string_view> columns, const OnRow& on_row) const {
  if (!Has(table)) return;
  Run(fmt::format("{} WHERE [{}] = {} LIMIT 1", Select(table, columns), key, value), table, columns,
      on_row);
}

bool SqliteFile::IsKey(std::string_view table, std::string_view column) const {
  return Has(table, column) && ColumnsOf(table).at(Lowercase(column));
}

}  // namespace commreplay
