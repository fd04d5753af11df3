#pragma once

#include <optional>
#include <string_view>

#include "trace/formats/pytorch/event_fields.h"
#include "trace/json/value.h"

namespace commreplay {

// What a host event says of a call, from its name and its "args".
std::optional<ParsedEvent> ParseHostEvent(std::string_view name, JsonValue args);

// An operator's first argument that is a tensor of a known type. Of kind kOther if there is none.
Argument FirstTensor(JsonValue args);

// Whether a kernel is the communication library's.
bool RunsCall(std::string_view kernel_name, JsonValue args);

// What such a kernel says. Since 2024 the profiler copies a call's metadata to its kernel.
ParsedEvent ParseKernel(std::string_view name, JsonValue args);

}  // namespace commreplay
