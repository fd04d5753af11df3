#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace commreplay {

// Finds things in JSON text without building values: where one ends, or where it goes wrong.

inline constexpr std::string_view kJsonEndsEarly = "the text ends early";
inline constexpr std::string_view kTextAfterJson = "more text follows the end of the value";

struct JsonScan {
  size_t end = 0;           // Just past the value, or at the fault.
  std::string_view fault;   // Empty if the value is well formed.
  bool ends_early = false;  // The fault is that the text ends inside the value.
};

size_t SkipJsonSpace(std::string_view text, size_t at);
JsonScan ScanJsonValue(std::string_view text, size_t at);

// "line 12, offset 3456".
std::string PlaceInText(std::string_view text, size_t offset);
[[noreturn]] void ThrowJsonFault(std::string_view place, std::string_view fault);
[[noreturn]] void ThrowJsonFault(std::string_view text, size_t offset, std::string_view fault);

// For recognising a format from InputFile::head(): the keys of the first object, be it the
// document or the first item of an array. They stop where the text ends or goes wrong.
std::vector<std::string_view> LeadingJsonKeys(std::string_view head);
bool HasLeadingJsonKey(std::string_view head, std::initializer_list<std::string_view> any_of);

}  // namespace commreplay
