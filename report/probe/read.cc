#include <google/protobuf/util/json_util.h>

#include <string_view>

#include "report/probe/probe.h"
#include "report/result.h"
#include "trace/base/file_error.h"
#include "trace/base/input_file.h"
#include "trace/base/text.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

bool HasWholeFindings(const Probe& probe) {
  int first = 0;
  while (first < probe.suspects_size()) {
    const int candidates = probe.suspects(first).candidates();
    if (candidates < 1 || candidates > probe.suspects_size() - first) return false;
    first += candidates;
  }
  return true;
}

}  // namespace

std::optional<Probe> ReadProbe(const std::string& path) {
  const InputFile file(path);
  if (!HasLeadingJsonKey(file.head(), {"report"}) || !Contains(file.head(), "\"probe\"")) {
    return std::nullopt;
  }
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  Probe probe;
  const std::string_view json = file.bytes();
  const bool is_parsed =
      google::protobuf::util::JsonStringToMessage({json.data(), json.size()}, &probe, options).ok();
  if (!probe.report().empty() && probe.report() != "probe") return std::nullopt;
  if (probe.format_version() > kResultFormatVersion) {
    throw FileError(path, "a later commreplay wrote this probe; upgrade commreplay");
  }
  if (!is_parsed || probe.verdict().empty() || !HasWholeFindings(probe)) {
    throw FileError(path, "this report is damaged; write it again");
  }
  return probe;
}

}  // namespace commreplay
