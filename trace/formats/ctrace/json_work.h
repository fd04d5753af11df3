#pragma once

#include <span>

#include "trace/formats/ctrace/json_call.h"
#include "trace/json/value.h"
#include "trace/json/writer.h"
#include "trace/work.h"

namespace commreplay {

// One item of "work" in the JSON form, both ways. It is read unchecked.
void WriteJsonWork(const WorkGraph& graph, JsonWriter& json);
WorkGraph ReadJsonWork(JsonValue object);

// A valid graph, made to fit a program whose lines may have been edited. A call whose line is gone
// takes no time. A line that is new, copied or moved runs right after the line above it, and what
// waited for that one waits for both.
WorkGraph FitToLines(const WorkGraph& graph, std::span<const CallLine> lines);

}  // namespace commreplay
