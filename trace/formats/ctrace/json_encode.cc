#include <map>
#include <utility>
#include <vector>

#include "trace/formats/ctrace/container.h"
#include "trace/formats/ctrace/json.h"
#include "trace/formats/ctrace/json_call.h"
#include "trace/formats/ctrace/json_work.h"

namespace commreplay {
namespace {

void WriteCoverage(const Coverage& coverage, JsonWriter& json) {
  json.Key("coverage")
      .BeginObject()
      .Text("end", Name(coverage.end))
      .Boolean("sampled", coverage.sampled)
      .Boolean("groups_guessed", coverage.groups_guessed)
      .Boolean("partial_steps", coverage.partial_steps)
      .Boolean("generated", coverage.generated)
      .Boolean("enqueue_times", coverage.enqueue_times)
      .End();
}

void WriteChanges(const Changes& changes, JsonWriter& json) {
  if (!changes.settings.empty()) {
    json.Key("what_ifs").BeginObject();
    for (const auto& [flag, value] : changes.settings) json.Key(flag).Value(value);
    json.End();
  }
  if (!changes.growth) return;
  json.Key("growth")
      .BeginObject()
      .Text("kind", Name(changes.growth->kind))
      .Number("from_size", changes.growth->from_size)
      .Number("to_size", changes.growth->to_size)
      .Text("role", Name(changes.growth->role))
      .Boolean("communicates", changes.growth->communicates)
      .End();
}

void WriteNotes(const Notes& notes, JsonWriter& json) {
  json.Key("notes").BeginList(JsonLayout::kItemPerLine);
  for (const Note& note : notes.entries()) {
    json.BeginObject()
        .Text("id", Name(note.id))
        .Text("kind", Name(note.kind))
        .Text("text", note.text)
        .Number("count", note.count)
        .End();
  }
  json.End();
}

void WriteTimeouts(const Trace& trace, JsonWriter& json) {
  if (trace.timeouts.empty()) return;
  json.Key("timeouts").BeginList(JsonLayout::kItemPerLine);
  for (const Timeout& timeout : trace.timeouts) {
    json.BeginObject()
        .Number("rank", timeout.rank)
        .Text("group", timeout.group)
        .Text("op", timeout.op)
        .Number("sequence", timeout.sequence)
        .Number("in_elements", timeout.in_elements)
        .Number("out_elements", timeout.out_elements)
        .Number("limit_ms", timeout.limit_ms)
        .End();
  }
  json.End();
}

void WriteGroups(const Trace& trace, JsonWriter& json) {
  json.Key("groups").BeginList(JsonLayout::kItemPerLine);
  for (const Group& group : trace.groups) {
    json.BeginObject().Text("name", group.name);
    if (group.role != GroupRole::kUnknown) json.Text("role", Name(group.role));
    if (group.members.empty()) {
      json.Number("size", group.size);
    } else {
      json.List("members", group.members);
    }
    json.End();
  }
  json.End();
}

// Times and activities stand in their calls' lines, so ranks share a program here only if those are
// equal too. Writes the ranks, and returns the first of each program.
std::vector<const RankTrace*> WriteRanks(const Trace& trace, JsonWriter& json) {
  std::vector<const RankTrace*> firsts;
  std::map<std::pair<int32_t, int32_t>, int32_t> latest_by_program;  // And by graph.
  json.Key("ranks").BeginList(JsonLayout::kItemPerLine);
  for (const RankTrace& rank : trace.ranks) {
    const auto [latest, is_new] =
        latest_by_program.try_emplace({rank.program, rank.work.value_or(-1)});
    if (is_new || firsts[latest->second]->times != rank.times) {
      latest->second = static_cast<int32_t>(firsts.size());
      firsts.push_back(&rank);
    }
    json.BeginObject()
        .Number("rank", rank.rank)
        .Number("program", latest->second)
        .List("groups", rank.groups)
        .Text("host", rank.host)
        .Number("work", rank.work)
        .Number("work_origin_ns", rank.work_origin_ns)
        .End();
  }
  json.End();
  return firsts;
}

void WriteCalls(const Trace& trace, const std::vector<const RankTrace*>& firsts, JsonWriter& json) {
  json.Key("calls").BeginList(JsonLayout::kItemPerLine);
  for (int32_t number = 0; number < std::ssize(firsts); ++number) {
    const RankTrace& rank = *firsts[number];
    const Program& program = trace.programs[rank.program];
    const std::vector<ActivityId> activities =
        rank.work ? CallActivities(trace.work[*rank.work]) : std::vector<ActivityId>();
    for (size_t index = 0; index < program.calls.size(); ++index) {
      json.BeginObject().Number("program", number);
      WriteJsonCall(program.calls[index], rank.times.empty() ? CallTime() : rank.times[index],
                    program, trace.blocks, json);
      if (rank.work) json.Number("activity", activities[index]);
      json.End();
    }
  }
  json.End();
}

}  // namespace

std::string EncodeCtraceJson(const Trace& trace) {
  JsonWriter json;
  json.BeginObject(JsonLayout::kItemPerLine)
      .Number(kCtraceJsonKey, kCtraceVersion)
      .Number("world_size", trace.world_size)
      .Text("source_format", trace.format)
      .Text("nccl_version", trace.nccl_version);
  WriteCoverage(trace.coverage, json);
  WriteChanges(trace.changes, json);
  json.Text("clock", Name(trace.clock)).Text("expert_basis", Name(trace.expert_basis));
  WriteNotes(trace.notes, json);
  WriteTimeouts(trace, json);
  WriteGroups(trace, json);
  WriteCalls(trace, WriteRanks(trace, json), json);
  if (!trace.work.empty()) {
    json.Key("work").BeginList(JsonLayout::kItemPerLine);
    for (const WorkGraph& graph : trace.work) WriteJsonWork(graph, json);
    json.End();
  }
  return json.End().Take();
}

}  // namespace commreplay
