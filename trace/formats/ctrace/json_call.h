#pragma once

#include <string>
#include <vector>
#include "trace/base/text.h"
#include "trace/formats/ctrace/compute_around.h"
#include "trace/formats/ctrace/wire_enums.h"
#include "trace/json/value.h"
#include "trace/json/writer.h"
#include "trace/trace.h"

namespace commreplay {

// One line of "calls" in the JSON form, both ways.

void WriteJsonCall(const Call& call, const CallTime& time, const Program& program,
                   const BlockTree& blocks, JsonWriter& object);

// What a line says beyond the Call.
struct CallLine {
  CallTime time;
  ComputeAround compute;
  Maybe<ActivityId> activity;
};

// Appends the call to the program.
CallLine ReadJsonCall(JsonValue object, Program& program, BlockTree& blocks);

// A misspelt key would otherwise pass for a value that was not recorded.
void RefuseOtherKeys(JsonValue object, std::initializer_list<std::string_view> keys);

int32_t Int32Of(JsonValue value);

template <typename Enum>
Enum EnumOf(JsonValue name) {
  const std::string lowercase = Lowercase(name.String());
  for (const Enum value : kByWireNumber<Enum>) {
    if (lowercase == Name(value)) return value;
  }
  std::vector<std::string> names;
  for (const Enum value : kByWireNumber<Enum>) names.emplace_back(Name(value));
  name.Refuse("one of " + Join(names, ", "));
}

}  // namespace commreplay
