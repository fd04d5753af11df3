#include "trace/formats/common/format.h"

#include <algorithm>

#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/formats/ctrace/ctrace.h"
#include "trace/formats/ctrace/json.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

struct WholeTrace {
  std::string path;
  Trace trace;
};

template <auto Decode>
WholeTrace Parse(const InputFile& file, const ReadOptions& /*options*/) {
  return {file.path(), Decode(file.bytes())};
}

bool LooksLikeCtraceJson(const InputFile& file) {
  const std::string quoted_key = fmt::format("\"{}\"", kCtraceJsonKey);
  const std::vector<std::string_view> keys = LeadingJsonKeys(file.head());
  if (std::ranges::find(keys, kCtraceJsonKey) != keys.end()) return true;
  // A tool that sorts keys puts the calls, which may be long, in front; damage may hide the keys.
  constexpr size_t kFirstLinesBytes = 200;
  const bool is_sorted = !keys.empty() && keys.front() == "calls";
  const auto has_key = [&](std::string_view text) { return Contains(text, quoted_key); };
  return is_sorted ? AnyPieceOf(file, has_key) : has_key(file.head().substr(0, kFirstLinesBytes));
}

Trace TakeOnlyTrace(std::vector<WholeTrace> files, const ReadOptions& /*options*/) {
  if (files.size() > 1) {
    throw Error("{} and {} each hold a whole trace; give one of them", files[0].path,
                files[1].path);
  }
  Trace& trace = files.front().trace;
  // As from Assemble(), a trace without calls has no ranks.
  if (CountCalls(trace) == 0) trace.ranks.clear();
  return std::move(trace);
}

template <auto Decode>
Format ConvertedFormat(std::string_view name, bool (*recognize)(const InputFile&)) {
  Format format = MakeFormat<Parse<Decode>, TakeOnlyTrace>(name, recognize);
  format.is_converted = true;
  return format;
}

}  // namespace

Format CtraceFormat() {
  return ConvertedFormat<DecodeCtrace>(
      "ctrace", [](const InputFile& file) { return LooksLikeCtrace(file.head()); });
}

Format CtraceJsonFormat() {
  return ConvertedFormat<DecodeCtraceJson>("ctrace-json", LooksLikeCtraceJson);
}

}  // namespace commreplay
