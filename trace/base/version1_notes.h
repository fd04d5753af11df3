#pragma once

#include <string_view>

#include "trace/base/note_ids.h"
#include "trace/base/notes.h"

namespace commreplay {

// The first release stored a note's sentence without its id. NoteId::kOther if it wrote no such
// one.
NoteId IdOfVersion1Note(std::string_view text);

}  // namespace commreplay
