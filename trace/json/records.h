#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "trace/base/notes.h"
#include "trace/json/value.h"

namespace commreplay {

class InputFile;

// A document that is an array of records, or an object with such an array among its members.
struct JsonRecords {
  std::string_view array_key;
  bool salvage = false;  // If the text ends early or is zeroed, keep the whole records before.
  bool repair = false;   // Mend what PyTorch writes wrongly, rather than refuse it.

  // With `repair`: whether a record that is past mending may be left out, given its text.
  bool (*is_dispensable)(std::string_view) = nullptr;
  // A value is good only during the call. An Error thrown here gets its place put in front.
  // Calls come one at a time and in order, though not all from the caller's thread.
  std::function<void(JsonValue)> on_record;
  std::function<void(JsonValue)> on_member;  // The object's other members, if wanted.
  // If not empty, only these members are wanted. The rest take no memory, however large.
  std::span<const std::string_view> member_keys;
};

// Reads a text of any size in little memory, at simdjson's speed. Returns notes on what was
// salvaged or repaired.
Notes ReadJsonRecords(std::string_view text, const JsonRecords& records);
Notes ReadJsonRecords(const InputFile& file, const JsonRecords& records);

}  // namespace commreplay
