#include "trace/formats/param/script.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/common/pytorch_buffers.h"
#include "trace/formats/param/entry.h"
#include "trace/json/records.h"

namespace commreplay {
namespace {

// What the name in "comms" asks for.
struct Action {
  enum Kind : uint8_t { kCall, kWait, kDeclareGroup, kIssueQueued, kUnknown };
  Kind kind = kUnknown;
  Op op = Op::kBarrier;
  bool returns_at_once = false;
};

Action ParseAction(std::string_view name) {
  std::string key = SpellingKey(name);
  if (key == "wait") return {Action::kWait};
  if (key == "init") return {Action::kDeclareGroup};
  if (key == "batchisendirecv") return {Action::kIssueQueued};
  key.resize(std::min(key.size(), key.find("object")));  // all_gather_object and the like.
  const std::optional<Op> op = ParseOp(key);
  if (!op || op == Op::kPermute) return {};
  return {Action::kCall, *op, key == "isend" || key == "irecv"};
}

// A file repeats a few names millions of times, so each is parsed once.
template <auto Parse>
class ParsedNames {
 public:
  auto operator[](std::string_view name) {
    auto found = parsed_.find(name);
    if (found == parsed_.end()) found = parsed_.emplace(name, Parse(name)).first;
    return found->second;
  }

 private:
  std::map<std::string, decltype(Parse("")), std::less<>> parsed_;
};

// The number in markers such as "## step 3 ##" and "ProfilerStep#3".
Maybe<int32_t> StepOfMarker(std::string_view marker) {
  const std::string key = SpellingKey(marker);
  for (const std::string_view word : {"step", "profilerstep", "iteration"}) {
    const auto step = key.starts_with(word) ? ParseInteger(key.substr(word.size())) : std::nullopt;
    if (step && *step <= std::numeric_limits<int32_t>::max()) return static_cast<int32_t>(*step);
  }
  return {};
}

int32_t RankOf(JsonValue rank) { return static_cast<int32_t>(rank.Integer(0, kMaxRanks - 1)); }

// An unknown root, or the source of a receive from any, is left out or is -1.
Maybe<int32_t> PeerOf(JsonValue rank) {
  return rank && rank.IfInteger() != -1 ? RankOf(rank) : Maybe<int32_t>();
}

// Scripts that convert from microseconds leave fractions.
Maybe<int64_t> StartNs(JsonValue start) {
  if (!start) return {};
  if (start.IfInteger()) return start.Integer(-kMaxDurationNs, kLatestStartNs);
  if (std::abs(start.Real()) > kMaxDurationNs) start.Refuse("a time in nanoseconds");
  return std::llround(start.Real());
}

Maybe<int64_t> RequestOf(JsonValue request) {
  if (!request || request.IfInteger()) return request.IfInteger();
  return static_cast<int64_t>(std::hash<std::string>()(request.Text()) >> 1);
}

Maybe<int64_t> LatencyNs(const ParamEntry& entry) {
  if (!entry.latency_us) return {};
  const double ns = entry.latency_us.Real() * 1e3;
  if (ns < 0 || ns > kMaxDurationNs) entry.latency_us.Refuse("a time in microseconds");
  return std::llround(ns);
}

class ScriptParser {
 public:
  explicit ScriptParser(const InputFile& file) {
    recording().path = file.path();
    constexpr size_t kShortEntryBytes = 128;
    const size_t calls = file.stored_bytes() / kShortEntryBytes;
    recording().program.calls.reserve(calls);
    recording().times.reserve(calls);
    script_.issues.reserve(calls);
  }

  void Read(JsonValue record) {
    const ParamEntry entry = entry_reader_.Read(record);
    if (!entry.comms) return ReadCompute(entry);
    const Action action = actions_[entry.comms.String()];
    switch (action.kind) {
      case Action::kCall:
        return ReadCall(entry, action);
      case Action::kWait:
        return ReadWait(entry);
      case Action::kDeclareGroup:
        SlotOf(entry, {});
        return;
      case Action::kIssueQueued:
        return IssueQueued(RequestOf(entry.req));
      case Action::kUnknown:
        return Skip(entry.comms.String());
    }
  }

  ParamScript Finish() {
    script_.notes.Add(NoteId::kUnclosedBatch,
                      "Sends and receives with use_batch that no batch_isend_irecv follows are "
                      "issued at the end.",
                      std::ssize(queued_));
    IssueQueued({});
    script_.notes.Add(NoteId::kUntimedComputeEntries,
                      "Compute entries give no time, so they leave no gap.", untimed_computes_);
    for (const auto& [name, count] : skipped_) {
      script_.notes.Add(NoteId::kUnknownOp,
                        fmt::format("Skipped entries with {}, which is not an op.", name), count);
    }
    if (!any_time_) recording().times = {};
    return std::move(script_);
  }

 private:
  struct ParsedCall {
    Call call;
    CallTime time;
    ParamScript::Issue issue;
  };

  RankRecording& recording() { return script_.recording; }

  void Skip(std::string_view name) {
    constexpr size_t kMaxNames = 8;
    const std::string quoted = fmt::format("the name \"{}\"", Printable(name));
    ++skipped_[skipped_.size() < kMaxNames || skipped_.contains(quoted) ? quoted : "another name"];
  }

  void ReadCompute(const ParamEntry& entry) {
    if (!entry.compute) throw Error("an entry needs \"comms\" or \"compute\"");
    if (const Maybe<int64_t> ns = LatencyNs(entry)) {
      script_.computes.push_back(
          {static_cast<int32_t>(script_.issues.size()), script_.waits.size(), *ns});
    } else {
      ++untimed_computes_;
    }
  }

  void ReadWait(const ParamEntry& entry) {
    const auto group = entry.pg_id ? slots_.find(entry.pg_id.Text()) : slots_.end();
    script_.waits.push_back({static_cast<int32_t>(script_.issues.size()),
                             group == slots_.end() ? Maybe<int32_t>() : group->second,
                             RequestOf(entry.req)});
  }

  void ReadCall(const ParamEntry& entry, const Action& action) {
    ParsedCall parsed{
        .call = {.op = action.op, .buffers = BuffersInPytorch(action.op)},
        .time = {StartNs(entry.start_time_ns), LatencyNs(entry)},
        .issue = {.returns_at_once = action.returns_at_once, .request = RequestOf(entry.req)}};
    Call& call = parsed.call;
    if (call.op != Op::kBarrier) {
      if (!entry.dtype) throw Error("{} needs a \"dtype\"", Name(call.op));
      call.dtype = DtypeOf(entry.dtype);
      ReadParamSizes(entry, call, recording().program, script_.notes);
      if (entry.exact_dtype) call.dtype = DtypeOf(entry.exact_dtype);
    }
    if (Reduces(call.op)) call.reduction = ReductionOf(entry);
    if (HasRoot(call.op)) call.peer = PeerOf(entry.root);
    if (IsPointToPoint(call.op)) {
      const bool sends = call.op == Op::kSend;
      const JsonValue own = sends ? entry.src_rank : entry.dst_rank;
      const JsonValue other = sends ? entry.dst_rank : entry.src_rank;
      if (own) parsed.issue.only_rank = RankOf(own);
      call.peer = PeerOf(other);
    }
    call.group_slot = SlotOf(entry, call.splits);
    ReadMarkers(entry.markers, call);

    const bool is_queued = IsPointToPoint(call.op) && entry.use_batch &&
                           (entry.use_batch.is_number() ? entry.use_batch.Integer(0, 1) == 1
                                                        : entry.use_batch.Boolean());
    is_queued ? queued_.push_back(parsed) : Issue(parsed);
  }

  Dtype DtypeOf(JsonValue name) {
    const std::optional<Dtype> dtype = dtypes_[name.String()];
    if (!dtype) name.Refuse("a type such as float, bfloat16 or long");
    return *dtype;
  }

  Reduction ReductionOf(const ParamEntry& entry) {
    if (!entry.reduction_op) return Reduction::kSum;
    const std::optional<Reduction> reduction = reductions_[entry.reduction_op.String()];
    if (!reduction) entry.reduction_op.Refuse("sum, product, max, min or average");
    return *reduction;
  }

  // A group is what was last said about its pg_id. Without one, it is what the entry says.
  int32_t SlotOf(const ParamEntry& entry, Maybe<int32_t> splits) {
    Group group{.name = entry.pg_id.Text()};
    if (entry.global_ranks) {
      for (const JsonValue& rank : entry.global_ranks.Array()) {
        group.members.push_back(RankOf(rank));
      }
    }
    if (!group.members.empty()) {
      group.size = static_cast<int32_t>(group.members.size());
    } else if (entry.world_size) {
      group.size = static_cast<int32_t>(entry.world_size.Integer(1, kMaxRanks));
    } else if (splits) {
      group.size = static_cast<int32_t>(recording().program.splits[*splits].send_bytes.size());
    }
    if (splits) RequireShareForEach(recording().program.splits[*splits], *group.size);
    if (!entry.pg_id && group.members.empty() && group.size) {
      recording().world_size = std::max(*group.size, recording().world_size.value_or(0));
    }

    const auto known = slots_.find(group.name);
    if (known != slots_.end()) {
      Group& last = recording().groups[known->second];
      if (last == group || (entry.pg_id && group.members.empty() && last.size)) {
        return known->second;
      }
      if (entry.pg_id && !last.size) {
        last = group;
        return known->second;
      }
    }
    return slots_[group.name] = GroupSlot(recording(), group);
  }

  void ReadMarkers(JsonValue markers, Call& call) {
    const auto enter = [&](std::string_view name) {
      const BlockId parent = call.block;
      call.block = recording().blocks.Enter(parent, name);
      if (call.block < std::ssize(step_of_block_)) return;
      const Maybe<int32_t> step = StepOfMarker(name);
      step_of_block_.push_back(step ? step : step_of_block_[parent]);
    };
    if (markers.is_string()) {
      enter(markers.String());
    } else if (markers) {
      for (const JsonValue& marker : markers.Array()) enter(marker.String());
    }
    call.step = step_of_block_[call.block];
  }

  void IssueQueued(Maybe<int64_t> request) {
    for (ParsedCall& parsed : queued_) {
      parsed.call.coalesced = coalesced_launches_;
      parsed.issue.returns_at_once = false;
      if (request) parsed.issue.request = request;
      Issue(parsed);
    }
    queued_.clear();
    ++coalesced_launches_;
  }

  void Issue(const ParsedCall& parsed) {
    if (script_.issues.size() == kMaxCallsPerRank) throw Error("a rank has too many calls");
    recording().program.calls.push_back(parsed.call);
    recording().times.push_back(parsed.time);
    script_.issues.push_back(parsed.issue);
    recording().least_world_size =
        std::max({recording().least_world_size, parsed.issue.only_rank.value_or(0) + 1,
                  parsed.call.peer.value_or(0) + 1});
    any_time_ = any_time_ || parsed.time != CallTime();
    if (parsed.time.duration_ns) recording().clock = Clock::kHost;
  }

  ParamScript script_;
  ParamEntryReader entry_reader_;
  ParsedNames<ParseAction> actions_;
  ParsedNames<ParseDtype> dtypes_;
  ParsedNames<ParseReduction> reductions_;
  std::map<std::string, int32_t> slots_;  // By pg_id.
  std::vector<Maybe<int32_t>> step_of_block_ = {{}};
  std::vector<ParsedCall> queued_;
  int32_t coalesced_launches_ = 0;
  bool any_time_ = false;
  int64_t untimed_computes_ = 0;
  std::map<std::string, int64_t> skipped_;
};

}  // namespace

ParamScript ParseParamScript(const InputFile& file, const ReadOptions& options) {
  if (!Trim(file.head()).starts_with('[')) {
    throw Error("line 1: a PARAM trace is one JSON list, and starts with [");
  }
  ScriptParser parser(file);
  const Notes notes = ReadJsonRecords(
      file,
      {.salvage = options.salvage, .on_record = [&](JsonValue record) { parser.Read(record); }});
  ParamScript script = parser.Finish();
  script.notes.Merge(notes);
  return script;
}

}  // namespace commreplay
