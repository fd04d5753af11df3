#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "trace/call.h"
#include "trace/formats/nsight/tables.h"
#include "trace/json/value.h"

namespace commreplay {

// What NCCL, or Nsight's plugin for it, attached to an NVTX range. Each range has only some.
struct NcclPayload {
  uint64_t communicator = 0;  // A hash that all members share, or 0.
  Maybe<int32_t> size;        // These two are the parent's, if there is one.
  Maybe<int32_t> position;
  Maybe<int32_t> device;
  uint64_t parent = 0;  // These two are of a split.
  Maybe<int64_t> key;

  Maybe<int64_t> bytes;  // These two are one member's share.
  Maybe<int64_t> count;
  Dtype dtype = Dtype::kUnknown;
  Reduction reduction = Reduction::kUnknown;
  Choice choice;
  Maybe<int32_t> root;
  Maybe<int32_t> peer;
  Maybe<int64_t> stream;  // An address.

  // Only from the plugin.
  std::optional<uint64_t> call_id;
  Maybe<int64_t> api_group;  // Equal for coalesced calls.
  Maybe<int64_t> run;        // On the rows of a call's execution, equal for one launch.
  bool is_on_gpu = false;
  bool is_captured = false;  // Into a CUDA graph.
};

// Decodes payloads from JSON, and from blobs by the export's own schemas.
class NcclPayloadDecoder {
 public:
  explicit NcclPayloadDecoder(NsightTables& tables);

  // Either may be empty. One that is damaged adds nothing, and is counted.
  NcclPayload Decode(int64_t domain, std::string_view blob, std::string_view json);

  [[nodiscard]] int64_t damaged() const { return damaged_; }

 private:
  // A field's type, by its offset and name.
  using Schema = std::map<std::pair<uint64_t, std::string>, int64_t>;

  bool AddBlob(int64_t domain, std::string_view blob, NcclPayload& payload);
  bool AddFields(int64_t domain, const Schema& schema, std::string_view bytes, bool is_nested,
                 NcclPayload& payload);
  void AddJson(JsonValue value, NcclPayload& payload);
  void AddNumber(std::string_view key, int64_t number, NcclPayload& payload);

  NsightTables& tables_;
  std::map<std::pair<int64_t, int64_t>, Schema> schemas_;  // By domain and id.
  JsonParser parser_;
  int64_t damaged_ = 0;
};

}  // namespace commreplay
