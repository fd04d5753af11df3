#include "trace/formats/ctrace/json_work.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/work_edit.h"

namespace commreplay {
namespace {

void WriteColumn(std::string_view key, const auto& rows, JsonWriter& json, const auto& write) {
  json.Key(key).BeginList();
  for (const auto& row : rows) write(row);
  json.End();
}

// Calls read(item, row) for each item of the list, which has one for each row.
void ReadColumn(JsonValue list, auto& rows, const auto& read) {
  size_t count = 0;
  for (const JsonValue& item : list.Array()) {
    if (count < rows.size()) read(item, rows[count]);
    ++count;
  }
  if (count == rows.size()) return;
  throw Error("\"{}\" has {} items, but needs {}", list.key(), count, rows.size());
}

std::vector<std::string> NamesOf(JsonValue list) {
  std::vector<std::string> names;
  for (const JsonValue& name : list.Array()) names.push_back(Printable(name.String()));
  return names;
}

// By line, its activity if the line stands in its place: the most lines whose activities rise.
std::vector<Maybe<ActivityId>> PlacesOf(const WorkGraph& graph, std::span<const CallLine> lines) {
  std::vector<int32_t> last_lines;  // Of the best such run of each length.
  std::vector<Maybe<int32_t>> previous(lines.size());
  for (int32_t line = 0; line < std::ssize(lines); ++line) {
    const ActivityId id = lines[line].activity.value_or(-1);
    if (id < 0 || id >= std::ssize(graph.activities)) continue;
    if (graph.activities[id].kind != WorkKind::kCall) continue;
    const auto place = std::ranges::partition_point(
        last_lines, [&](int32_t last) { return *lines[last].activity < id; });
    if (place != last_lines.begin()) previous[line] = place[-1];
    if (place == last_lines.end()) {
      last_lines.push_back(line);
    } else if (lines[*place].activity != id) {
      *place = line;
    }
  }
  std::vector<Maybe<ActivityId>> places(lines.size());
  Maybe<int32_t> line = last_lines.empty() ? Maybe<int32_t>() : last_lines.back();
  for (; line; line = previous[*line]) places[*line] = lines[*line].activity;
  return places;
}

class LineFitter {
 public:
  LineFitter(const WorkGraph& graph, std::span<const CallLine> lines)
      : old_(graph),
        lines_(lines),
        places_(PlacesOf(graph, lines)),
        new_(WithoutActivities(graph)) {}

  WorkGraph Fit() && {
    std::vector<ActivityId> ends;  // By old activity: what to wait for in its place.
    for (ActivityId id = 0; id < std::ssize(old_.activities); ++id) {
      std::vector<Dependency> after;
      for (const auto& [on, lag_ns] : DependenciesOf(old_, id)) {
        after.push_back({on == kStartOfWork ? on : ends[on], lag_ns});
      }
      const Activity& activity = old_.activities[id];
      ends.push_back(activity.kind == WorkKind::kCall ? AddInPlaceOf(id, std::move(after))
                                                      : AddActivity(new_, activity, after));
    }
    std::vector<Dependency> after = {{ends.empty() ? kStartOfWork : ends.back()}};
    AddNewLines({.kind = WorkKind::kCall}, after);
    for (const auto& [id, bytes] : old_.gradients) new_.gradients.push_back({ends[id], bytes});
    return std::move(new_);
  }

 private:
  ActivityId AddInPlaceOf(ActivityId id, std::vector<Dependency> after) {
    Activity call = old_.activities[id];
    AddNewLines(call, after);
    if (next_ < lines_.size() && places_[next_] == id) {
      AddLine(call, after);
      AddNewLines(call, after);
      return after.front().on;
    }
    call.kind = WorkKind::kFixedCommunication;
    call.duration_ns = 0;
    return AddActivity(new_, call, after);
  }

  // These leave in `after` what to wait for next.
  void AddNewLines(Activity neighbour, std::vector<Dependency>& after) {
    while (next_ < lines_.size() && !places_[next_]) {
      neighbour.duration_ns = lines_[next_].time.duration_ns.value_or(0);
      AddLine(neighbour, after);
    }
  }

  void AddLine(const Activity& call, std::vector<Dependency>& after) {
    const ComputeAround& compute = lines_[next_++].compute;
    const auto add_compute = [&](int64_t duration_ns) {
      return AddActivity(
          new_, {.kind = WorkKind::kCompute, .step = call.step, .duration_ns = duration_ns}, after);
    };
    if (compute.compute_ns) after = {{add_compute(*compute.compute_ns)}};
    ActivityId end = AddActivity(new_, call, after);
    if (compute.overlap_ns) {
      const std::array both = {Dependency{end}, Dependency{add_compute(*compute.overlap_ns)}};
      end = AddActivity(new_, {.step = call.step}, both);
    }
    after = {{end}};
  }

  const WorkGraph& old_;
  std::span<const CallLine> lines_;
  std::vector<Maybe<ActivityId>> places_;
  WorkGraph new_;
  size_t next_ = 0;  // The next line to add.
};

}  // namespace

void WriteJsonWork(const WorkGraph& graph, JsonWriter& json) {
  const auto numbers = [&](std::string_view key, const auto& rows, auto field) {
    WriteColumn(key, rows, json, [&](const auto& row) { json.Value(row.*field); });
  };
  json.BeginObject(JsonLayout::kItemPerLine)
      .Text("source", Name(graph.source))
      .Text("gpu_model", graph.gpu_model)
      .List("lanes", graph.lanes)
      .List("labels", graph.labels);
  WriteColumn("kind", graph.activities, json,
              [&](const Activity& row) { json.Value(Name(row.kind)); });
  numbers("lane", graph.activities, &Activity::lane);
  numbers("label", graph.activities, &Activity::label);
  WriteColumn("step", graph.activities, json, [&](const Activity& row) {
    row.step ? json.Value(*row.step) : json.Literal("null");
  });
  numbers("duration_ns", graph.activities, &Activity::duration_ns);
  numbers("end_dependency", graph.activities, &Activity::end_dependency);
  numbers("on", graph.dependencies, &Dependency::on);
  numbers("lag_ns", graph.dependencies, &Dependency::lag_ns);
  numbers("gradient_after", graph.gradients, &Gradient::after);
  numbers("gradient_bytes", graph.gradients, &Gradient::bytes);
  json.End();
}

WorkGraph ReadJsonWork(JsonValue object) {
  RefuseOtherKeys(object, {"source", "gpu_model", "lanes", "labels", "kind", "lane", "label",
                           "step", "duration_ns", "end_dependency", "on", "lag_ns",
                           "gradient_after", "gradient_bytes"});
  const auto numbers = [&]<typename Row, typename Number>(
                           std::string_view key, std::vector<Row>& rows, Number Row::*field) {
    constexpr Number kMost = std::numeric_limits<Number>::max();
    ReadColumn(object[key], rows, [&](JsonValue item, Row& row) {
      row.*field = static_cast<Number>(item.Integer(-kMost, kMost));
    });
  };
  WorkGraph graph{.source = EnumOf<WorkSource>(object["source"]),
                  .gpu_model = Printable(object["gpu_model"].Text()),
                  .lanes = NamesOf(object["lanes"]),
                  .labels = NamesOf(object["labels"])};
  for (const JsonValue& kind : object["kind"].Array()) {
    graph.activities.push_back({.kind = EnumOf<WorkKind>(kind)});
  }
  numbers("lane", graph.activities, &Activity::lane);
  numbers("label", graph.activities, &Activity::label);
  ReadColumn(object["step"], graph.activities, [](JsonValue item, Activity& row) {
    if (item) row.step = Int32Of(item);
  });
  numbers("duration_ns", graph.activities, &Activity::duration_ns);
  numbers("end_dependency", graph.activities, &Activity::end_dependency);
  for (const JsonValue& on : object["on"].Array()) graph.dependencies.push_back({Int32Of(on)});
  numbers("lag_ns", graph.dependencies, &Dependency::lag_ns);
  for (const JsonValue& after : object["gradient_after"].Array()) {
    graph.gradients.push_back({Int32Of(after)});
  }
  numbers("gradient_bytes", graph.gradients, &Gradient::bytes);
  return graph;
}

WorkGraph FitToLines(const WorkGraph& graph, std::span<const CallLine> lines) {
  return LineFitter(graph, lines).Fit();
}

}  // namespace commreplay
