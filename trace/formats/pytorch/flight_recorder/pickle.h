#pragma once

#include <string>
#include <string_view>

namespace commreplay {

// Whether the bytes start as Python's binary pickles do (protocols 2 to 5).
bool IsPickle(std::string_view bytes);

struct Unpickled {
  std::string json;
  bool was_cut = false;
};

// Translates a pickle of plain data: dicts, lists, tuples, strings, numbers, booleans and None. Any
// opcode that imports or calls is an Error, so nothing in a file is ever run. Members named
// `unwanted_key` are left out.
//
// A pickle that ends early is an Error too, unless `salvage` asks for the outer dict with the whole
// items of its last member.
Unpickled PickleToJson(std::string_view bytes, std::string_view unwanted_key, bool salvage);

}  // namespace commreplay
