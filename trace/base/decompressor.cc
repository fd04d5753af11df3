#include "trace/base/decompressor.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <limits>
#include <new>

namespace commreplay {
namespace {

constexpr std::string_view kGzipMagic = "\x1F\x8B";
constexpr std::string_view kZstdMagic = "\x28\xB5\x2F\xFD";

// pzstd begins with a frame that decoders skip.
bool BeginsSkippableFrame(char byte) { return (byte & 0xF0) == 0x50; }

bool IsZstd(std::string_view start) {
  return start.starts_with(kZstdMagic) || (!start.empty() && BeginsSkippableFrame(start.front()) &&
                                           start.substr(1).starts_with("\x2A\x4D\x18"));
}

class Gzip final : public Decompressor {
 public:
  Gzip() { BeginFrame(); }

  [[nodiscard]] std::string_view name() const override { return "gzip"; }
  [[nodiscard]] bool BeginsFrame(char byte) const override { return byte == kGzipMagic.front(); }

  Status Run(std::string_view& input, std::span<char>& output) override {
    const auto offered = [](size_t size) {
      return static_cast<uint32_t>(std::min<size_t>(size, std::numeric_limits<int32_t>::max()));
    };
    // ISA-L only reads its input.
    state_.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(input.data()));
    state_.avail_in = offered(input.size());
    state_.next_out = reinterpret_cast<uint8_t*>(output.data());
    state_.avail_out = offered(output.size());
    const Status status = Inflate();
    input.remove_prefix(offered(input.size()) - state_.avail_in);
    output = output.subspan(offered(output.size()) - state_.avail_out);
    if (status == Status::kFrameEnded) BeginFrame();
    return status;
  }

 private:
  void BeginFrame() {
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP_NO_HDR_VER;
    isal_gzip_header_init(&header_);
    is_in_header_ = true;
  }

  // isal_inflate() could read the header too, but forgets its flags if it comes in two pieces.
  Status Inflate() {
    if (is_in_header_) {
      const int status = isal_read_gzip_header(&state_, &header_);
      if (status != ISAL_DECOMP_OK) return status < 0 ? Status::kDamaged : Status::kInFrame;
      is_in_header_ = false;
    }
    if (isal_inflate(&state_) != ISAL_DECOMP_OK) return Status::kDamaged;
    return state_.block_state == ISAL_BLOCK_FINISH ? Status::kFrameEnded : Status::kInFrame;
  }

  inflate_state state_{};
  isal_gzip_header header_{};
  bool is_in_header_ = true;
};

class Zstd final : public Decompressor {
 public:
  Zstd() {
    if (!context_) throw std::bad_alloc();
  }

  [[nodiscard]] std::string_view name() const override { return "zstd"; }
  [[nodiscard]] bool BeginsFrame(char byte) const override {
    return byte == kZstdMagic.front() || BeginsSkippableFrame(byte);
  }

  Status Run(std::string_view& input, std::span<char>& output) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t code = ZSTD_decompressStream(context_.get(), &to, &from);
    input.remove_prefix(from.pos);
    output = output.subspan(to.pos);
    switch (ZSTD_getErrorCode(code)) {
      case ZSTD_error_no_error:
        return code == 0 ? Status::kFrameEnded : Status::kInFrame;
      case ZSTD_error_frameParameter_windowTooLarge:
        return Status::kWindowTooLarge;
      case ZSTD_error_memory_allocation:
        throw std::bad_alloc();
      default:
        return Status::kDamaged;
    }
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::For(std::string_view start) {
  if (start.starts_with(kGzipMagic)) return std::make_unique<Gzip>();
  if (IsZstd(start)) return std::make_unique<Zstd>();
  return nullptr;
}

bool IsCompressed(std::string_view start) { return start.starts_with(kGzipMagic) || IsZstd(start); }

}  // namespace commreplay
