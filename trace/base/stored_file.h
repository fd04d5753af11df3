#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "trace/base/descriptor.h"

namespace commreplay {

// How far an archive has expanded, with the compressed files and the archives inside it.
struct ArchiveTotals {
  std::atomic<int64_t> packed_bytes = 0;
  std::atomic<int64_t> unpacked_bytes = 0;
};

// Where a file's bytes lie: in a file of their own, or for an archive's member in a scratch file.
struct StoredFile {
  std::string path;  // For errors.
  std::shared_ptr<const Descriptor> descriptor;
  int64_t offset = 0;
  int64_t size_bytes = 0;

  // The rest is for members.
  std::shared_ptr<ArchiveTotals> totals;
  std::shared_ptr<std::atomic<int64_t>> counted_bytes;  // Its own part of the totals so far.
  int depth = 0;                                        // How many archives are around it.
  bool is_repacked = false;                             // It is we who compressed it.
  bool is_cut = false;                                  // The archive ends in it, or after it.
  std::string fault;                                    // Why it cannot be opened.
};

// An Error unless it is a regular file within the limit on size.
StoredFile OpenStoredFile(const std::string& path);

// Fills `into` from `offset` on, as far as the file reaches. Returns how many bytes that were.
size_t ReadStored(const StoredFile& file, int64_t offset, std::span<char> into);

// Errors if the limits on size or expansion are passed: by one file, or by a member's archive now
// that the member has come to `unpacked_bytes`.
void CheckExpansion(const std::string& path, int64_t packed_bytes, int64_t unpacked_bytes);
void CountInArchive(const StoredFile& member, int64_t unpacked_bytes);

}  // namespace commreplay
