#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "trace/base/notes.h"

// A number in a file's name may be a process id, a year or a step as well as a rank.
namespace commreplay {

// Whether the name gives this rank by a bare number, unlike "rank-3.json", and the rank lies far
// beyond the `ranks_shown` that the files' number and contents call for.
bool IsUnlikelyRank(std::string_view path, int32_t rank, int32_t ranks_shown);

// For the highest rank of a job that does not state its size. Where that size would rest on a bare
// number alone, adds a note, or throws an Error if the rank is unlikely.
void DoubtSizeFromName(const std::string& path, int32_t rank, int32_t ranks_shown, Notes& notes);

}  // namespace commreplay
