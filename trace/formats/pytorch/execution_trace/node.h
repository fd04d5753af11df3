#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "trace/formats/pytorch/event_fields.h"
#include "trace/json/value.h"

namespace commreplay {

// A node of an execution trace, in either layout. Schema 1.0.1 has every field as a member; later
// ones have most in a list of "attrs".
class TraceNode {
 public:
  explicit TraceNode(JsonValue node) : node_(node.Object()) {}

  [[nodiscard]] std::string_view name() const { return node_["name"].IfString(); }
  [[nodiscard]] int64_t id() const;
  [[nodiscard]] int64_t parent() const;
  // Rises from node to node as they begin. So does the id, unless the trace was linked.
  [[nodiscard]] int64_t order() const;
  [[nodiscard]] JsonValue Field(std::string_view key) const;
  [[nodiscard]] JsonValue InputValues() const;

  // What it says of a call, if it is part of one.
  [[nodiscard]] std::optional<ParsedEvent> Parse() const;

 private:
  JsonValue node_;
};

}  // namespace commreplay
