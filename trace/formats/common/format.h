#pragma once

#include <any>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/base/input_file.h"
#include "trace/formats/common/recording.h"

namespace commreplay {

// A trace format. Make one with MakeFormat, and add a line to registry.cc.
struct Format {
  std::string_view name;
  // Offered every file, so it should be quick. It should also claim a damaged or cut file of its
  // kind, so that the user hears what is wrong with it.
  bool (*recognize)(const InputFile&);
  // Runs on many files at once. The file is unloaded afterwards, so the part must own its data.
  // An Error gives the place and the cause; the caller puts the path in front.
  std::any (*parse)(const InputFile&, const ReadOptions&);
  // Joins the parts of all files, in the order of their names. An Error names its own files.
  Trace (*join)(std::vector<std::any>, const ReadOptions&);
  // Says how to record sizes, for a trace that lacks them.
  std::string_view how_to_record_sizes;
  // Files of later formats that parse to the same type are joined with these, if there are any.
  bool joins_later_formats = false;
  // A file is a converted trace, which may hold any part of the files beside it, or another job.
  bool is_converted = false;
  // Gives the parts' time-outs to a trace that was read from richer files. False if they have none.
  bool (*add_timeouts)(std::span<const std::any* const>, Trace&) = nullptr;
};

// The join of a format whose files each stand alone and parse to a Recording.
Trace AssembleFiles(std::vector<Recording> files, const ReadOptions& options);

// `Parse` is `Part(const InputFile&, const ReadOptions&)`, and `Join` is
// `Trace(std::vector<Part>, const ReadOptions&)`, which usually ends in Assemble().
template <auto Parse, auto Join = AssembleFiles>
Format MakeFormat(std::string_view name, bool (*recognize)(const InputFile&),
                  std::string_view how_to_record_sizes = {}) {
  using Part = decltype(Parse(std::declval<const InputFile&>(), ReadOptions()));
  const auto parse = [](const InputFile& file, const ReadOptions& options) -> std::any {
    return Parse(file, options);
  };
  const auto join = [](std::vector<std::any> erased, const ReadOptions& options) -> Trace {
    std::vector<Part> parts;
    parts.reserve(erased.size());
    for (std::any& part : erased) parts.push_back(std::any_cast<Part>(std::move(part)));
    return Join(std::move(parts), options);
  };
  return {name, recognize, parse, join, how_to_record_sizes};
}

// Every format. The first to recognise a file reads it, and where a folder holds several, the
// first with any calls is used.
std::span<const Format> Formats();

}  // namespace commreplay
