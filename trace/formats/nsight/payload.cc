#include "trace/formats/nsight/payload.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <iterator>

namespace commreplay {
namespace {

constexpr size_t kMostFields = 64;
constexpr uint64_t kMostPayloads = 16;

struct IntegerType {
  size_t bytes = 0;  // 0 if the type is no integer.
  bool is_signed = false;
};

// NVTX's NVTX_PAYLOAD_ENTRY_TYPE numbers. Signed and unsigned take turns from char to uint64_t.
IntegerType IntegerOfType(int64_t type) {
  constexpr size_t kBytes[] = {1, 2, 4, 8, 8, 1, 2, 4, 8};
  constexpr int64_t kSize = 22;
  constexpr int64_t kAddress = 23;
  constexpr int64_t kStringId = 80;
  constexpr int64_t kFirstOwnType = 1 << 24;  // An enum, unless it is a schema.
  if (type >= 1 && type <= 2 * std::ssize(kBytes)) return {kBytes[(type - 1) / 2], type % 2 == 1};
  if (type == kSize || type == kAddress || type == kStringId) return {8, false};
  return type >= kFirstOwnType ? IntegerType{4, true} : IntegerType();
}

std::optional<int64_t> IntegerAt(std::string_view bytes, uint64_t offset,
                                 IntegerType type = {8, false}) {
  if (offset > bytes.size() || type.bytes > bytes.size() - offset) return std::nullopt;
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data() + offset, type.bytes);
  const size_t unused_bits = 64 - 8 * type.bytes;
  return type.is_signed ? static_cast<int64_t>(bits << unused_bits) >> unused_bits
                        : static_cast<int64_t>(bits);
}

// Hashes use all 64 bits, and addresses are written as "0x10".
std::optional<int64_t> BitsOf(std::string_view text) {
  const bool is_hex = text.starts_with("0x");
  uint64_t bits = 0;
  const char* end = text.data() + text.size();
  const auto [stop, fault] =
      std::from_chars(text.data() + (is_hex ? 2 : 0), end, bits, is_hex ? 16 : 10);
  if (fault != std::errc() || stop != end) return std::nullopt;
  return static_cast<int64_t>(bits);
}

void AddText(std::string_view key, std::string_view text, NcclPayload& payload) {
  if (key == "Datatype") {
    payload.dtype = ParseDtype(text).value_or(Dtype::kUnknown);
  } else if (key == "Reduction operation") {
    payload.reduction = ParseReduction(text).value_or(payload.reduction);
  } else if (key == "Algorithm") {
    payload.choice.algorithm = ParseAlgorithm(text).value_or(Algorithm::kUnknown);
  } else if (key == "Protocol") {
    payload.choice.protocol = ParseProtocol(text).value_or(Protocol::kUnknown);
  }
}

// Later numbers are reductions that the program made itself.
Reduction ReductionOfNumber(int64_t number) {
  constexpr Reduction kReductions[] = {Reduction::kSum, Reduction::kProduct, Reduction::kMax,
                                       Reduction::kMin, Reduction::kAverage};
  return number >= 0 && number < std::ssize(kReductions) ? kReductions[number]
                                                         : Reduction::kUnknown;
}

constexpr std::pair<std::string_view, Maybe<int32_t> NcclPayload::*> kCounts[] = {
    {"No. of ranks", &NcclPayload::size},  {"No. of devices", &NcclPayload::size},
    {"NumRanks", &NcclPayload::size},      {"Rank", &NcclPayload::position},
    {"CUDA device", &NcclPayload::device}, {"Root", &NcclPayload::root},
    {"Peer rank", &NcclPayload::peer},     {"Peer", &NcclPayload::peer},
};

constexpr std::pair<std::string_view, Maybe<int64_t> NcclPayload::*> kNumbers[] = {
    {"Message size [bytes]", &NcclPayload::bytes},
    {"Bytes", &NcclPayload::bytes},
    {"Count", &NcclPayload::count},
    {"Key", &NcclPayload::key},
    {"Stream", &NcclPayload::stream},
    {"ApiGroupId", &NcclPayload::api_group},
    {"GroupId", &NcclPayload::run},
};

}  // namespace

NcclPayloadDecoder::NcclPayloadDecoder(NsightTables& tables) : tables_(tables) {
  constexpr size_t kLongestKey = 64;
  tables.database().Scan(
      "NVTX_PAYLOAD_SCHEMA_ENTRIES", {"domainId", "schemaId", "type", "name?", "offset?"},
      [&](const SqliteRow& row) {
        Schema& schema = schemas_[{row.IfInteger(0).value_or(0), row.Integer(1)}];
        if (schema.size() >= kMostFields) return;
        schema[{row.IfInteger(4).value_or(0), std::string(row.Bytes(3).substr(0, kLongestKey))}] =
            row.IfInteger(2).value_or(0);
      });
}

NcclPayload NcclPayloadDecoder::Decode(int64_t domain, std::string_view blob,
                                       std::string_view json) {
  NcclPayload payload;
  if (!blob.empty() && !AddBlob(domain, blob, payload)) {
    payload = {};
    damaged_ += json.empty() ? 1 : 0;
  }
  // The JSON may lack a reduction that the blob has.
  if (!json.empty()) {
    const JsonValue value = parser_.TryParse(json);
    damaged_ += value ? 0 : 1;
    AddJson(value, payload);
  }
  return payload;
}

// A count, and for each payload its schema, length and offset, all as 64-bit words.
bool NcclPayloadDecoder::AddBlob(int64_t domain, std::string_view blob, NcclPayload& payload) {
  const auto word = [&](uint64_t index) { return IntegerAt(blob, 8 * index).value_or(-1); };
  const auto payloads = static_cast<uint64_t>(word(0));
  if (payloads > kMostPayloads) return false;
  for (uint64_t index = 0; index < payloads; ++index) {
    const auto schema = schemas_.find({domain, word(3 * index + 1)});
    const auto length = static_cast<uint64_t>(word(3 * index + 2));
    const auto offset = static_cast<uint64_t>(word(3 * index + 3));
    if (schema == schemas_.end() || offset > blob.size() || length > blob.size() - offset ||
        !AddFields(domain, schema->second, blob.substr(offset, length), false, payload)) {
      return false;
    }
  }
  return true;
}

bool NcclPayloadDecoder::AddFields(int64_t domain, const Schema& schema, std::string_view bytes,
                                   bool is_nested, NcclPayload& payload) {
  for (const auto& [field, type] : schema) {
    const auto& [offset, key] = field;
    if (const auto inner = schemas_.find({domain, type}); inner != schemas_.end()) {
      if (is_nested) continue;
      if (offset > bytes.size() ||
          !AddFields(domain, inner->second, bytes.substr(offset), true, payload)) {
        return false;
      }
    } else if (const IntegerType integer = IntegerOfType(type); integer.bytes > 0) {
      const std::optional<int64_t> number = IntegerAt(bytes, offset, integer);
      if (!number) return false;
      AddNumber(key, *number, payload);
    }
  }
  return true;
}

// Keys mean the same at any depth.
void NcclPayloadDecoder::AddJson(JsonValue value, NcclPayload& payload) {
  if (value.is_array() || value.is_object()) {
    for (const JsonValue part : value) AddJson(part, payload);
    return;
  }
  const std::string text = value.Text();
  if (const std::optional<int64_t> bits = BitsOf(text)) {
    AddNumber(value.key(), *bits, payload);
  } else if (const Maybe<int64_t> number = value.IfInteger()) {
    AddNumber(value.key(), *number, payload);
  } else if (text == "true") {
    AddNumber(value.key(), 1, payload);
  } else {
    AddText(value.key(), text, payload);
  }
}

void NcclPayloadDecoder::AddNumber(std::string_view key, int64_t number, NcclPayload& payload) {
  for (const auto& [name, field] : kCounts) {
    if (key == name) payload.*field = AsSmallCount(number);
  }
  for (const auto& [name, field] : kNumbers) {
    if (key == name) payload.*field = number;
  }
  if (key == "NCCL communicator ID" || key == "Hash") {
    payload.communicator = static_cast<uint64_t>(number);
  } else if (key == "Parent NCCL communicator ID") {
    payload.parent = static_cast<uint64_t>(number);
  } else if (key == "ApiId") {
    payload.call_id = static_cast<uint64_t>(number);
  } else if (key == "Reduction operation") {
    payload.reduction = ReductionOfNumber(number);
  } else if (key == "NChannels") {
    payload.choice.channels = static_cast<uint8_t>(std::clamp<int64_t>(number, 0, UINT8_MAX));
  } else if (key == "GraphCaptured") {
    payload.is_captured = number != 0;
  } else if (key == "ChannelId") {
    payload.is_on_gpu = true;
  } else if (key == "Datatype" || key == "Algorithm" || key == "Protocol") {
    AddText(key, tables_.String(number), payload);
  }
}

}  // namespace commreplay
