#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

// The file that a recorded process writes for each library, HOST.PID.LIBRARY.crec:
//
//   [ FileHeader, 1024 bytes ][ record 0 ][ record 1 ] ... [ zeros, if the process was killed ]
//
// Stored files must open in every later release. So no field moves or changes its meaning, a new
// field takes reserved space and means "unknown" when zero, and readers skip unknown kinds. Only a
// change that older readers would misread raises the version.
namespace commreplay::record {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::string_view kMagic =
    "\x89"
    "CREC\r\n\x1a";
inline constexpr uint32_t kLayoutVersion = 1;
inline constexpr std::string_view kFileExtension = ".crec";

enum class Source : uint32_t { kMpi = 1, kNccl = 2 };

constexpr std::string_view Name(Source source) { return source == Source::kMpi ? "mpi" : "nccl"; }

// Why a process wrote no more records although it went on.
enum class Stop : uint32_t {
  kNone = 0,
  kWindowClosed = 1,
  kCapReached = 2,
  kCannotWrite = 3,  // See FileHeader::stop_errno.
  kUnsupported = 4,  // The library is of a kind or a version that cannot be recorded.
};

// Times are nanoseconds of the host's CLOCK_MONOTONIC.
struct FileHeader {
  char magic[8];
  uint32_t version;
  Source source;

  int64_t pid;
  int32_t launcher_rank;  // From the launcher's variables, or -1.
  int32_t launcher_size;  // Likewise.
  int32_t rank;           // As the library states it, or -1.
  int32_t world_size;     // Likewise.

  int64_t started_ns;
  int64_t started_unix_ns;  // The same moment on CLOCK_REALTIME.
  int64_t opened_ns;        // When the window opened: `started_ns` without one, 0 if it never did.
  int64_t stopped_ns;       // Or 0.
  int64_t exited_ns;        // 0 if the process was killed, or is still running.

  Stop stop;
  int32_t stop_errno;
  uint64_t dropped;       // Records that were refused because of the cap or of a failure.
  uint64_t file_bytes;    // A shorter file was cut afterwards.
  int32_t window_signal;  // The signal that the process takes to open and close the window, or 0.
  char reserved[148];

  char host[256];             // These end in a zero byte.
  char library_version[256];  // As the library states it. May be empty.
  char reserved_text[256];
};
static_assert(sizeof(FileHeader) == 1024 && offsetof(FileHeader, host) == 256);

inline constexpr size_t kRecordBytes = 64;

// A record's first byte. It is stored last, so a record of kind 0 was never completed, and may be
// followed by other threads' records.
using Kind = uint8_t;
inline constexpr Kind kUnwritten = 0;
inline constexpr Kind kFirstMpiKind = 1;     // record/mpi/records.h
inline constexpr Kind kFirstNcclKind = 128;  // record/nccl/records.h

// A record is a struct that starts with `Kind kind = its own;` and has no implicit padding.
template <typename T>
concept Record = sizeof(T) == kRecordBytes&& std::has_unique_object_representations_v<T> &&
                 sizeof(T::kind) == sizeof(Kind) && offsetof(T, kind) == 0;

}  // namespace commreplay::record
