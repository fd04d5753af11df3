#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "trace/trace.h"

namespace commreplay {

// The native file, which holds all of a Trace. docs/ctrace.md describes it.

std::string EncodeCtrace(const Trace& trace);

// Also true of a file that is cut or altered within its magic number.
bool LooksLikeCtrace(std::string_view bytes);

// A cut or altered file, or one of a newer version, is an Error; the caller puts the path in front.
Trace DecodeCtrace(std::string_view bytes);

// The same trace with one rank, its program and its groups in order of slot, or without ranks if
// that one was not recorded. It has no work. Other ranks' calls and times are not touched, so those
// of a mapped file are not read.
Trace DecodeCtraceRank(std::string_view bytes, int32_t rank);

}  // namespace commreplay
