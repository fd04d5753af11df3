#include "trace/formats/ctrace/container.h"

#include <isa-l/crc.h>
#include <zstd.h>

#include <array>
#include <bit>
#include <cstring>

#include "trace/base/error.h"
#include "trace/base/units.h"
#include "trace/formats/ctrace/ctrace.h"

namespace commreplay {
namespace {

static_assert(std::endian::native == std::endian::little);

// As in PNG, the first and last bytes show up a transfer that took the file for text.
constexpr std::string_view kMagic =
    "\x89"
    "CTRACE\n";
constexpr size_t kHeaderBytes = kMagic.size() + sizeof(uint32_t) + 2 * sizeof(uint64_t);
constexpr size_t kMaxFrameMessageBytes = size_t{32} << 20;

template <typename Number>
void AppendNumber(Number number, std::string& bytes) {
  const auto raw = std::bit_cast<std::array<char, sizeof number>>(number);
  bytes.append(raw.data(), raw.size());
}

template <typename Number>
Number TakeNumber(std::string_view& bytes) {
  Number number = 0;
  std::memcpy(&number, TakeBytes(bytes, sizeof number).data(), sizeof number);
  return number;
}

// zstd's own checksum covers only what comes out, so it would let some altered bytes pass.
uint32_t Checksum(std::string_view data) {
  return crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(data.data()), data.size());
}

}  // namespace

bool LooksLikeCtrace(std::string_view bytes) {
  if (bytes.size() < kMagic.size()) return !bytes.empty() && kMagic.starts_with(bytes);
  size_t differences = 0;
  for (size_t at = 0; at < kMagic.size(); ++at) differences += bytes[at] == kMagic[at] ? 0 : 1;
  return differences <= 1;
}

void CheckCtraceVersion(int64_t version) {
  if (version < 1) throw Error("there is no format version {}; the first is 1", version);
  if (version > kCtraceVersion) {
    throw Error("has format version {}, and this commreplay reads up to version {}; upgrade it",
                version, kCtraceVersion);
  }
}

void ThrowDamagedCtrace(std::string_view cause) {
  throw Error("is damaged: {}; copy or convert it again", cause);
}

std::string_view TakeBytes(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) ThrowDamagedCtrace("a part is longer than the space that it has");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

void AppendFrame(std::string_view message, std::string& section) {
  if (message.size() > kMaxFrameMessageBytes) {
    throw Error("a name or list in the trace is longer than {}, the limit of a .ctrace message",
                FormatBytes(kMaxFrameMessageBytes));
  }
  std::string data(ZSTD_compressBound(message.size()), '\0');
  const size_t size =
      ZSTD_compress(data.data(), data.size(), message.data(), message.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0) throw Error("zstd: {}", ZSTD_getErrorName(size));
  data.resize(size);
  AppendNumber(static_cast<uint32_t>(size), section);
  AppendNumber(Checksum(data), section);
  section += data;
}

std::string TakeFrame(std::string_view& section) {
  const auto data_bytes = TakeNumber<uint32_t>(section);
  const auto checksum = TakeNumber<uint32_t>(section);
  const std::string_view data = TakeBytes(section, data_bytes);
  if (Checksum(data) != checksum) ThrowDamagedCtrace("a checksum does not match");
  // zstd's codes for an unknown size and for an error are past the limit too.
  const uint64_t size = ZSTD_getFrameContentSize(data.data(), data.size());
  if (size > kMaxFrameMessageBytes) ThrowDamagedCtrace("a message is past the size limit");
  std::string message(size, '\0');
  if (ZSTD_decompress(message.data(), size, data.data(), data.size()) != size) {
    ThrowDamagedCtrace("a message does not decompress");
  }
  return message;
}

std::string JoinSections(std::string_view catalog, std::span<const std::string> others) {
  uint64_t file_bytes = kHeaderBytes + catalog.size();
  for (const std::string& section : others) file_bytes += section.size();
  std::string file(kMagic);
  file.reserve(file_bytes);
  AppendNumber(kCtraceVersion, file);
  AppendNumber(file_bytes, file);
  AppendNumber(uint64_t{catalog.size()}, file);
  file += catalog;
  for (const std::string& section : others) file += section;
  return file;
}

CtraceSections SplitSections(std::string_view file) {
  if (file.size() < kHeaderBytes) {
    throw Error("ends early, at offset {}, within its header; copy or convert it again",
                file.size());
  }
  std::string_view rest = file;
  if (TakeBytes(rest, kMagic.size()) != kMagic) ThrowDamagedCtrace("its magic number is wrong");
  const auto version = TakeNumber<uint32_t>(rest);
  CheckCtraceVersion(version);
  const auto file_bytes = TakeNumber<uint64_t>(rest);
  if (file.size() < file_bytes) {
    throw Error("ends early, at offset {} of {}; copy or convert it again", file.size(),
                file_bytes);
  }
  if (file.size() > file_bytes) ThrowDamagedCtrace("it is longer than its header says");
  const auto catalog_bytes = TakeNumber<uint64_t>(rest);
  const std::string_view catalog = TakeBytes(rest, catalog_bytes);
  return {version, catalog, rest};
}

}  // namespace commreplay
