#include "trace/formats/unreadable.h"

#include <algorithm>
#include <cctype>

#include "trace/base/text.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

struct Signature {
  size_t offset = 0;
  std::string_view bytes;
  std::string_view advice;
};

constexpr std::string_view kArchive = "is an archive; unpack it, and give the folder";
constexpr std::string_view kCompressed =
    "is compressed with something other than one pass of gzip or zstd; decompress it";

constexpr Signature kSignatures[] = {
    {0, "PK\x03\x04", kArchive},
    {257, "ustar", kArchive},
    {0, "\x1F\x8B", kCompressed},
    {0, "\x28\xB5\x2F\xFD", kCompressed},  // zstd
    {1, "7zXZ", kCompressed},
    {4, "1AY&SY", kCompressed},  // bzip2
    {0, "version https://git-lfs", "is a Git LFS pointer; fetch the file with git lfs pull"},
};

// A comment, a title or a Markdown fence, and then a line that opens an object with a key.
bool HasTextBeforeJson(std::string_view head) {
  if (Trim(head).find_first_of("{[") == 0) return false;
  for (TakeLine(head); !head.empty(); TakeLine(head)) {
    if (!LeadingJsonKeys(head).empty()) return true;
  }
  return false;
}

// One word for a shell, which no program takes for a flag.
std::string AsShellArgument(std::string_view path) {
  std::string word = path.starts_with('-') ? "./" : "";
  for (const char c : path)
    word += c == '\'' ? std::string_view(R"('\'')") : std::string_view(&c, 1);
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || Contains("+,-./:@_", std::string(1, static_cast<char>(c)));
  };
  return std::ranges::all_of(word, is_plain) ? word : "'" + word + "'";
}

}  // namespace

bool IsExampleProfilerDump(std::string_view head) {
  constexpr std::string_view kOwnKeys[] = {R"("CommHash")", R"("groupId")", R"("groupApiId")"};
  constexpr std::string_view kOwnCategories[] = {R"("COLL")", R"("P2P")", R"("GROUP")",
                                                 R"("GROUP_API")"};
  const auto is_in_head = [&](std::string_view word) { return Contains(head, word); };
  return Trim(head).starts_with('[') && is_in_head(R"("ph")") &&
         std::ranges::any_of(kOwnKeys, is_in_head) &&
         std::ranges::any_of(kOwnCategories, is_in_head);
}

std::string WhyNoReaderTakes(std::string_view path, std::string_view head) {
  if (head.starts_with("NVIDIA Tegra Profiler Report") || path.ends_with(".nsys-rep")) {
    return "is an Nsight Systems report; give the .sqlite file that this makes of it: nsys export "
           "-t sqlite --include-json true " +
           AsShellArgument(path);
  }
  if (IsExampleProfilerDump(head)) {
    return "is from NCCL's example profiler plugin, which keeps only a few calls and not the "
           "communicators' sizes; record with the Inspector plugin, or with NCCL_DEBUG=INFO and "
           "NCCL_DEBUG_SUBSYS=INIT,COLL";
  }
  for (const auto& [offset, bytes, advice] : kSignatures) {
    if (head.substr(std::min(offset, head.size())).starts_with(bytes)) return std::string(advice);
  }
  constexpr size_t kMaxPreambleBytes = 2048;
  if (HasTextBeforeJson(head.substr(0, kMaxPreambleBytes))) {
    return "has other text before its JSON, such as a comment or a Markdown fence; remove that";
  }
  return {};
}

}  // namespace commreplay
