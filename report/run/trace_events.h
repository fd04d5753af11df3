#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "trace/base/output_file.h"
#include "trace/compute/play.h"
#include "trace/json/writer.h"

namespace commreplay {

// Writes a file of Trace Event JSON in pieces. Nothing appears at the path before Finish.
class TraceEventWriter {
 public:
  TraceEventWriter(const std::string& path, int32_t world_size);

  // The slices that follow are this rank's, and must come in the order of their starts.
  void BeginRank(int32_t rank);
  // `add_arguments` adds keys to an open object.
  void AddSlice(std::string_view track, std::string_view category, std::string_view name,
                ActivityTime time, const std::function<void(JsonWriter&)>& add_arguments);
  void Finish();

 private:
  struct Tracks {
    std::set<int32_t> free;
    std::multimap<int64_t, int32_t> busy;  // By the end of their last slice.
  };

  int32_t FreeTrack(std::string_view name, ActivityTime time);
  void BeginEvent(Maybe<int32_t> track, std::string_view phase, std::string_view name);
  void AddName(Maybe<int32_t> track, std::string_view of_what, std::string_view name);

  OutputFile file_;
  JsonWriter json_;
  int32_t rank_ = 0;
  std::map<std::string, Tracks> tracks_;  // By name.
  int32_t last_track_id_;                 // No track shares a process's id.
};

}  // namespace commreplay
