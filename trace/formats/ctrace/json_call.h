#pragma once

#include "trace/json/value.h"
#include "trace/json/writer.h"
#include "trace/trace.h"

namespace commreplay {

// One line of "calls" in the JSON form, both ways.

void WriteJsonCall(const Call& call, const CallTime& time, const Program& program,
                   const BlockTree& blocks, JsonWriter& object);

// Appends the call to the program, and returns its time.
CallTime ReadJsonCall(JsonValue object, Program& program, BlockTree& blocks);

// A misspelt key would otherwise pass for a value that was not recorded.
void RefuseOtherKeys(JsonValue object, std::initializer_list<std::string_view> keys);

int32_t Int32Of(JsonValue value);

}  // namespace commreplay
