#include <fmt/core.h>

#include <map>

#include "trace/formats/ctrace/container.h"
#include "trace/formats/ctrace/json.h"
#include "trace/formats/ctrace/json_call.h"

namespace commreplay {
namespace {

// Appends `, "key": [` and then an item to a line.
class ListWriter {
 public:
  ListWriter(std::string_view key, std::string& text) : text_(text) {
    text_ += fmt::format(",\n \"{}\": [", key);
  }

  void Add(const JsonObjectWriter& item) {
    text_.append(text_.ends_with('[') ? "\n  " : ",\n  ").append(item.Finish());
  }
  void Close() { text_ += "]"; }

 private:
  std::string& text_;
};

// Times stand in their calls' lines, so ranks share a program here only if their times are equal
// too. Writes the ranks, and returns the first of each program.
std::vector<const RankTrace*> WriteRanks(const Trace& trace, std::string& text) {
  std::vector<const RankTrace*> firsts;
  std::map<int32_t, int32_t> latest_by_program;
  ListWriter list("ranks", text);
  for (const RankTrace& rank : trace.ranks) {
    const auto [latest, is_new] = latest_by_program.try_emplace(rank.program);
    if (is_new || firsts[latest->second]->times != rank.times) {
      latest->second = static_cast<int32_t>(firsts.size());
      firsts.push_back(&rank);
    }
    list.Add(JsonObjectWriter()
                 .Number("rank", rank.rank)
                 .Number("program", latest->second)
                 .List("groups", rank.groups)
                 .Text("host", rank.host));
  }
  list.Close();
  return firsts;
}

JsonObjectWriter CoverageObject(const Coverage& coverage) {
  return JsonObjectWriter()
      .Text("end", Name(coverage.end))
      .Boolean("sampled", coverage.sampled)
      .Boolean("groups_guessed", coverage.groups_guessed)
      .Boolean("partial_steps", coverage.partial_steps)
      .Boolean("generated", coverage.generated);
}

}  // namespace

std::string EncodeCtraceJson(const Trace& trace) {
  std::string text = "{" + JsonObjectWriter()
                               .Number(kCtraceJsonKey, kCtraceVersion)
                               .Number("world_size", trace.world_size)
                               .Text("source_format", trace.format)
                               .Object("coverage", CoverageObject(trace.coverage))
                               .Text("clock", Name(trace.clock))
                               .Text("expert_basis", Name(trace.expert_basis))
                               .members();
  ListWriter notes("notes", text);
  for (const Note& note : trace.notes.entries()) {
    notes.Add(JsonObjectWriter()
                  .Text("id", Name(note.id))
                  .Text("kind", Name(note.kind))
                  .Text("text", note.text)
                  .Number("count", note.count));
  }
  notes.Close();

  ListWriter groups("groups", text);
  for (const Group& group : trace.groups) {
    JsonObjectWriter object;
    object.Text("name", group.name);
    groups.Add(group.members.empty() ? object.Number("size", group.size)
                                     : object.List("members", group.members));
  }
  groups.Close();

  const std::vector<const RankTrace*> firsts = WriteRanks(trace, text);
  ListWriter calls("calls", text);
  for (int32_t number = 0; number < std::ssize(firsts); ++number) {
    const RankTrace& rank = *firsts[number];
    const Program& program = trace.programs[rank.program];
    for (size_t index = 0; index < program.calls.size(); ++index) {
      JsonObjectWriter object;
      WriteJsonCall(program.calls[index], rank.times.empty() ? CallTime() : rank.times[index],
                    program, trace.blocks, object.Number("program", number));
      calls.Add(object);
    }
  }
  calls.Close();
  return text += "}\n";
}

}  // namespace commreplay
