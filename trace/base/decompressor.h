#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace commreplay {

// Decodes gzip or zstd piece by piece. Either is one or more frames, each whole in itself.
class Decompressor {
 public:
  enum class Status : uint8_t { kInFrame, kFrameEnded, kDamaged, kWindowTooLarge };

  // Null if the first four bytes are not those of compressed data.
  static std::unique_ptr<Decompressor> For(std::string_view start);

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  // After a frame. Anything else is padding, as for gzip itself.
  [[nodiscard]] virtual bool BeginsFrame(char byte) const = 0;
  // Removes what it has read from `input`, and what it has filled from `output`.
  virtual Status Run(std::string_view& input, std::span<char>& output) = 0;
};

bool IsCompressed(std::string_view start);

}  // namespace commreplay
