#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/formats/ctrace/container.h"
#include "trace/formats/ctrace/json.h"
#include "trace/formats/ctrace/json_call.h"
#include "trace/formats/ctrace/json_work.h"
#include "trace/formats/ctrace/version1.h"
#include "trace/formats/ctrace/wire_enums.h"
#include "trace/json/records.h"

namespace commreplay {
namespace {

std::vector<int32_t> Int32sOf(JsonValue list) {
  std::vector<int32_t> numbers;
  for (const JsonValue& item : list.Array()) numbers.push_back(Int32Of(item));
  return numbers;
}

// Calls read(item) for each, and says in an Error which one it was.
void ForEachItem(JsonValue list, const auto& read) {
  int64_t index = 0;
  for (const JsonValue& item : list.Array()) {
    try {
      read(item);
    } catch (const Error& error) {
      throw Error("\"{}\"[{}]: {}", list.key(), index, error.what());
    }
    ++index;
  }
}

class JsonDecoder {
 public:
  Trace Decode(std::string_view text) {
    ReadJsonRecords(text, {.array_key = "calls",
                           .on_record = [&](JsonValue call) { ReadCall(call); },
                           .on_member = [&](JsonValue member) { ReadMember(member); }});
    if (trace_.world_size == 0) throw Error("\"world_size\" is missing");
    if (version_ == 1) MigrateFromVersion1(trace_);
    LinkPrograms();
    LinkWork();
    Compact(trace_);
    return std::move(trace_);
  }

 private:
  struct TimedProgram {
    Program program;
    std::vector<CallLine> lines;
    std::vector<CallTime> times;  // Once a rank runs it.
    Maybe<int32_t> index;         // In the trace, once a rank runs it.
  };

  void ReadCall(JsonValue call) {
    const JsonValue number = call.Object()["program"];
    TimedProgram& into = programs_[number ? Int32Of(number) : 0];
    into.lines.push_back(ReadJsonCall(call, into.program, trace_.blocks));
  }

  void ReadMember(JsonValue member) {
    const std::string_view key = member.key();
    if (key == kCtraceJsonKey) {
      version_ = member.Integer();
      CheckCtraceVersion(version_);
    } else if (key == "world_size") {
      trace_.world_size = static_cast<int32_t>(member.Integer(1, kMaxRanks));
    } else if (key == "source_format") {
      trace_.format = Printable(member.String());
    } else if (key == "nccl_version") {
      trace_.nccl_version = Printable(member.String());
    } else if (key == "coverage") {
      ReadCoverage(member);
    } else if (key == "what_ifs") {
      for (const JsonValue& setting : member.Object()) {
        trace_.changes.settings[Printable(setting.key())] = Printable(setting.String());
      }
    } else if (key == "growth") {
      ReadGrowth(member);
    } else if (key == "clock") {
      trace_.clock = EnumOf<Clock>(member);
    } else if (key == "expert_basis") {
      trace_.expert_basis = EnumOf<ExpertBasis>(member);
    } else if (key == "notes") {
      ForEachItem(member, [&](JsonValue note) { ReadNote(note); });
    } else if (key == "timeouts") {
      ForEachItem(member, [&](JsonValue timeout) { ReadTimeout(timeout); });
    } else if (key == "groups") {
      ForEachItem(member, [&](JsonValue group) { ReadGroup(group); });
    } else if (key == "work") {
      ForEachItem(member, [&](JsonValue object) {
        const WorkGraph& graph = graphs_.emplace_back(ReadJsonWork(object));
        Validate(graph, std::ssize(CallActivities(graph)));
      });
    } else if (key == "ranks") {
      ForEachItem(member, [&](JsonValue rank) { ReadRank(rank); });
    } else {
      throw Error("\"{}\" is not a key of a trace; see docs/ctrace.md", Printable(key));
    }
  }

  void ReadCoverage(JsonValue object) {
    RefuseOtherKeys(object, {"end", "sampled", "groups_guessed", "partial_steps", "generated",
                             "enqueue_times"});
    const auto holds = [&](std::string_view key) { return object[key] && object[key].Boolean(); };
    trace_.coverage = {
        .end = object["end"] ? EnumOf<RecordingEnd>(object["end"]) : RecordingEnd::kWindow,
        .sampled = holds("sampled"),
        .groups_guessed = holds("groups_guessed"),
        .partial_steps = holds("partial_steps"),
        .generated = holds("generated"),
        .enqueue_times = holds("enqueue_times")};
  }

  void ReadGrowth(JsonValue object) {
    RefuseOtherKeys(object, {"kind", "from_size", "to_size", "role", "communicates"});
    trace_.changes.growth = {.kind = EnumOf<Growth::Kind>(object["kind"]),
                             .from_size = Int32Of(object["from_size"]),
                             .to_size = Int32Of(object["to_size"]),
                             .role = EnumOf<GroupRole>(object["role"]),
                             .communicates = object["communicates"].Boolean()};
  }

  void ReadNote(JsonValue note) {
    RefuseOtherKeys(note, {"id", "kind", "text", "count"});
    trace_.notes.Add(Note{NoteIdNamed(note["id"].Text()), EnumOf<NoteKind>(note["kind"]),
                          Printable(note["text"].String()),
                          note["count"].Integer(1, kMaxFileBytes)});
  }

  void ReadTimeout(JsonValue object) {
    RefuseOtherKeys(object,
                    {"rank", "group", "op", "sequence", "in_elements", "out_elements", "limit_ms"});
    const auto number = [&](std::string_view key) {
      return object[key] ? object[key].Integer() : Maybe<int64_t>();
    };
    trace_.timeouts.push_back({.rank = Int32Of(object["rank"]),
                               .group = Printable(object["group"].Text()),
                               .op = Printable(object["op"].Text()),
                               .sequence = number("sequence"),
                               .in_elements = number("in_elements"),
                               .out_elements = number("out_elements"),
                               .limit_ms = number("limit_ms")});
  }

  void ReadGroup(JsonValue object) {
    RefuseOtherKeys(object, {"name", "role", "size", "members"});
    Group& group = trace_.groups.emplace_back(Group{.name = Printable(object["name"].Text())});
    if (object["role"]) group.role = EnumOf<GroupRole>(object["role"]);
    if (object["members"]) {
      group.members = Int32sOf(object["members"]);
      group.size = static_cast<int32_t>(group.members.size());
    }
    if (object["size"]) group.size = Int32Of(object["size"]);
  }

  void ReadRank(JsonValue object) {
    RefuseOtherKeys(object, {"rank", "program", "groups", "host", "work", "work_origin_ns"});
    trace_.ranks.push_back({.rank = Int32Of(object["rank"]),
                            .program = object["program"] ? Int32Of(object["program"]) : 0,
                            .groups = Int32sOf(object["groups"]),
                            .host = Printable(object["host"].Text())});
    RankTrace& rank = trace_.ranks.back();
    if (object["work"]) rank.work = Int32Of(object["work"]);
    if (object["work"] && object["work_origin_ns"])
      rank.work_origin_ns = object["work_origin_ns"].Integer();
  }

  // A program whose every line was deleted is empty, not missing.
  void LinkPrograms() {
    std::ranges::stable_sort(trace_.ranks, {}, &RankTrace::rank);
    int64_t times = 0;
    for (RankTrace& rank : trace_.ranks) {
      TimedProgram& source = programs_[rank.program];
      if (!source.index) {
        source.index = static_cast<int32_t>(trace_.programs.size());
        trace_.programs.push_back(std::move(source.program));
        if (std::ranges::any_of(source.lines,
                                [](const CallLine& line) { return line.time != CallTime(); })) {
          for (const CallLine& line : source.lines) source.times.push_back(line.time);
        }
        lines_.push_back(std::move(source.lines));
      }
      times += std::ssize(source.times);
      if (times > kMaxCalls) throw Error("its ranks have more calls in all than the limit");
      rank.program = *source.index;
      rank.times = source.times;
    }
    for (const auto& [number, source] : programs_) {
      if (!source.index) {
        throw Error("no rank runs program {}; add one to \"ranks\", or delete its calls", number);
      }
      const auto is_timed = [](const CallTime& time) { return time.duration_ns.has_value(); };
      if (trace_.clock == Clock::kNone && std::ranges::any_of(source.times, is_timed)) {
        throw Error("calls have a \"duration_ns\", so \"clock\" must be host or device");
      }
    }
  }

  // Validates the trace too. A rank without a graph gets one if its lines state compute.
  void LinkWork() {
    std::map<std::pair<int32_t, int32_t>, int32_t> fitted;  // By graph and program.
    int64_t activities = 0;
    for (RankTrace& rank : trace_.ranks) {
      if (!rank.work) continue;
      if (*rank.work < 0 || *rank.work >= std::ssize(graphs_)) {
        throw Error("\"work\" has no item {}; delete that key from rank {}", *rank.work, rank.rank);
      }
      const auto [entry, is_new] =
          fitted.try_emplace({*rank.work, rank.program}, trace_.work.size());
      if (is_new) {
        trace_.work.push_back(FitToLines(graphs_[*rank.work], lines_[rank.program]));
        activities += std::ssize(trace_.work.back().activities);
        if (activities > kMaxCallsPerRank) throw Error("its ranks have more work than the limit");
      }
      rank.work = entry->second;
    }
    Validate(trace_);
    std::vector<std::vector<StatedCompute>> stated(lines_.size());
    for (size_t program = 0; program < lines_.size(); ++program) {
      int32_t call = 0;
      for (const CallLine& line : lines_[program]) Append(line.compute, call++, stated[program]);
    }
    const size_t stored_graphs = trace_.work.size();
    StateWork(stated, trace_);
    if (trace_.work.size() > stored_graphs) Validate(trace_);
  }

  int64_t version_ = kCtraceVersion;
  Trace trace_;
  std::map<int32_t, TimedProgram> programs_;  // By their numbers in the file.
  std::vector<std::vector<CallLine>> lines_;  // By program in the trace.
  std::vector<WorkGraph> graphs_;             // As the file has them.
};

}  // namespace

Trace DecodeCtraceJson(std::string_view text) { return JsonDecoder().Decode(text); }

}  // namespace commreplay
