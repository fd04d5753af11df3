#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace commreplay {

// The bytes around a .ctrace file's messages. Numbers are little-endian.
//
//   file    = magic, u32 version, u64 file size, u64 catalog size, catalog, the other sections
//   section = frames, one after the other
//   frame   = u32 size of the data, u32 CRC-32 of the data, data: one message as one zstd frame

inline constexpr uint32_t kCtraceVersion = 2;

// An Error if `version` is one that this build cannot read.
void CheckCtraceVersion(int64_t version);

[[noreturn]] void ThrowDamagedCtrace(std::string_view cause);

void AppendFrame(std::string_view message, std::string& section);

// Removes the first frame from `section`, and returns its message.
std::string TakeFrame(std::string_view& section);

// Removes so many bytes from the front of `bytes`, and returns them.
std::string_view TakeBytes(std::string_view& bytes, uint64_t count);

std::string JoinSections(std::string_view catalog, std::span<const std::string> others);

struct CtraceSections {
  uint32_t version = 0;
  std::string_view catalog;
  std::string_view others;  // The catalog says where each ends.
};

CtraceSections SplitSections(std::string_view file);

}  // namespace commreplay
