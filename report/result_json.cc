#include <google/protobuf/util/json_util.h>

#include <vector>

#include "report/result.h"
#include "trace/base/error.h"
#include "trace/base/file_error.h"
#include "trace/base/text.h"
#include "trace/base/version1_notes.h"

namespace commreplay {
namespace {

namespace protobuf = google::protobuf;

// Far above any time or size, and low enough to convert to an integer.
constexpr double kLargestNumber = 9e18;

// The start of what follows the first `key` and its colon.
std::string_view TextAfterKey(std::string_view json, std::string_view key) {
  const size_t place = json.find(key);
  if (place == std::string_view::npos) return {};
  const std::string_view rest = Trim(json.substr(place + key.size()));
  return rest.starts_with(':') ? Trim(rest.substr(1)) : std::string_view();
}

bool IsSource(std::string_view name) {
  return name == Name(Source::kRecorded) || name == Name(Source::kSimulated) ||
         name == Name(Source::kReplayed);
}

// Read apart from the rest, whose layout a newer version may have changed.
void RefuseNewerVersion(std::string_view json, std::string_view path) {
  const std::string_view text = TextAfterKey(json, "\"format_version\"");
  const auto version = ParseInteger(text.substr(0, text.find_first_not_of("0123456789")));
  if (version > kResultFormatVersion) {
    throw FileError(
        path,
        "this result has format version {}, and this commreplay reads up to {}; upgrade "
        "commreplay",
        *version, kResultFormatVersion);
  }
}

// No number in a result is negative, and JSON's "NaN" and "Infinity" have no place in one.
void CheckNumbers(const protobuf::Message& message) {
  const protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const protobuf::FieldDescriptor* field : fields) {
    const bool repeated = field->is_repeated();
    for (int index = 0; index < (repeated ? reflection.FieldSize(message, field) : 1); ++index) {
      double number = 0;
      if (field->cpp_type() == protobuf::FieldDescriptor::CPPTYPE_MESSAGE) {
        CheckNumbers(repeated ? reflection.GetRepeatedMessage(message, field, index)
                              : reflection.GetMessage(message, field));
      } else if (field->cpp_type() == protobuf::FieldDescriptor::CPPTYPE_DOUBLE) {
        number = repeated ? reflection.GetRepeatedDouble(message, field, index)
                          : reflection.GetDouble(message, field);
      } else if (field->cpp_type() == protobuf::FieldDescriptor::CPPTYPE_INT32 && !repeated) {
        number = reflection.GetInt32(message, field);
      }
      if (!(number >= 0 && number <= kLargestNumber)) {
        throw Error("\"{}\" cannot be {}", field->name(), number);
      }
    }
  }
}

void CheckResult(const Result& result) {
  if (result.format_version() == 0) throw Error("it has no \"format_version\"");
  if (!IsSource(result.source())) {
    throw Error("its \"source\" is not recorded, simulated or replayed");
  }
  if (result.status().empty()) throw Error("it has no \"status\"");
  CheckNumbers(result);
  for (const OpSummary& summary : result.collectives()) {
    const std::optional<Op> op = ParseOp(summary.op());
    if (!op || Name(*op) != summary.op()) throw Error("\"{}\" is not an op", summary.op());
  }
  const results::Traffic& traffic = result.traffic();
  if (traffic.bytes_size() != int64_t{traffic.bins()} * traffic.bins()) {
    throw Error("its \"traffic\" does not hold {0} by {0} numbers", traffic.bins());
  }
}

// The first release stored sentences and a format's name, where there are now ids and a fact.
void AddMissingIds(Result& result) {
  for (results::Note& note : *result.mutable_notes()) {
    if (!note.has_id()) note.set_id(std::string(Name(IdOfVersion1Note(note.text()))));
  }
  if (!result.has_generated() && result.trace_format() == "generated") result.set_generated(true);
  if (!result.has_benchmark() && result.environment().backend() == "nccl-tests") {
    const auto& settings = result.environment().settings();
    const auto flag = settings.find("--agg_iters");
    const int64_t coalesced = flag == settings.end() ? 1 : ParseInteger(flag->second).value_or(1);
    result.mutable_benchmark()->set_coalesced_operations(static_cast<int32_t>(coalesced));
  }
}

}  // namespace

bool LooksLikeResult(std::string_view head) {
  if (!Trim(head).starts_with('{')) return false;
  const std::string_view source = TextAfterKey(head, "\"source\"");
  if (source.starts_with('"') && IsSource(source.substr(1, source.find('"', 1) - 1))) return true;
  // A tool that sorts keys moves the source far back.
  return TextAfterKey(head, "\"collectives\"").starts_with('[') && Contains(head, "\"sizes\"");
}

Result ParseResult(std::string_view json, std::string_view path) {
  protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  Result result;
  RefuseNewerVersion(json, path);
  try {
    const auto status =
        protobuf::util::JsonStringToMessage({json.data(), json.size()}, &result, options);
    const std::string message(status.message());
    if (!status.ok()) throw Error("{}", Trim(message.substr(0, message.find('\n'))));
    CheckResult(result);
  } catch (const Error& error) {
    throw FileError(path, "this result is damaged ({}); write it again", error.what());
  }
  AddMissingIds(result);
  return result;
}

}  // namespace commreplay
