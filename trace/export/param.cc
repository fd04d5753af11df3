#include "trace/export/param.h"

#include <algorithm>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/output_file.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/json/writer.h"
#include "trace/launch.h"

namespace commreplay {
namespace {

// The types that PARAM knows, by its names.
constexpr std::pair<Dtype, std::string_view> kDtypeNames[] = {
    {Dtype::kBool, "bool"},     {Dtype::kInt8, "int8"},         {Dtype::kUint8, "byte"},
    {Dtype::kInt16, "short"},   {Dtype::kInt32, "int"},         {Dtype::kInt64, "long"},
    {Dtype::kFloat16, "half"},  {Dtype::kBfloat16, "bfloat16"}, {Dtype::kFloat32, "float"},
    {Dtype::kFloat64, "double"}};

// Empty for a type that PARAM lacks.
std::string_view NameInParam(Dtype dtype) {
  for (const auto& [known, name] : kDtypeNames) {
    if (known == dtype) return name;
  }
  return {};
}

std::string NameInParam(const Call& call, bool returns_at_once) {
  const std::string name(Name(call.op));
  if (IsPointToPoint(call.op) && returns_at_once) return "i" + name;
  if (call.op == Op::kAllGather || call.op == Op::kReduceScatter) return name + "_base";
  return call.op == Op::kAllToAll && !call.even ? name + "v" : name;
}

// A call's sizes as PARAM counts them: in its own type if they can be, and else in bytes.
struct Elements {
  Dtype dtype = Dtype::kUint8;
  std::vector<int64_t> buffers;  // The input and the output.
  std::vector<int64_t> in_split;
  std::vector<int64_t> out_split;
};

// For a call that has a size.
Elements ElementsOf(Call call, const Group& group, const Program& program) {
  if (group.size && (!call.in_bytes || !call.out_bytes) && call.op != Op::kAllToAll) {
    SetBuffers(call, ShareBytes(call, *group.size).value_or(*Bytes(call)), *group.size);
  }
  Splits splits = call.splits ? program.splits[*call.splits] : Splits();
  Elements elements{
      .buffers = {call.in_bytes.value_or(*Bytes(call)), call.out_bytes.value_or(*Bytes(call))},
      .in_split = std::move(splits.send_bytes),
      .out_split = std::move(splits.recv_bytes)};
  if (NameInParam(call.dtype).empty()) return elements;
  const auto lists = {&elements.buffers, &elements.in_split, &elements.out_split};
  const int element_bytes = ElementBytes(call.dtype);
  for (const std::vector<int64_t>* list : lists) {
    if (std::ranges::any_of(*list, [&](int64_t bytes) { return bytes % element_bytes != 0; })) {
      return elements;
    }
  }
  for (std::vector<int64_t>* list : lists) {
    for (int64_t& size : *list) size /= element_bytes;
  }
  elements.dtype = call.dtype;
  return elements;
}

// Every rank declares every group, as torch.distributed demands.
struct Declarations {
  std::vector<Maybe<int32_t>> pg_ids;  // By GroupId. None for a group of unknown size.
  JsonWriter file_start;               // The open list, with an "init" entry for each group.
};

Declarations Declare(const Trace& trace) {
  Declarations declarations;
  declarations.file_start.BeginList(JsonLayout::kItemPerLine);
  const auto declare = [&](int32_t pg_id, const Group& group) {
    JsonWriter& entry = declarations.file_start.BeginObject();
    entry.Text("comms", "init").Number("pg_id", pg_id).Number("world_size", group.size);
    if (!group.members.empty()) entry.List("global_ranks", group.members);
    entry.End();
  };
  // PARAM's default group comes first, and tells the size of the job if that is known.
  const Group job = StridedGroup("", 0, 1, trace.world_size);
  bool default_is_free =
      std::ranges::all_of(trace.groups, [](const Group& group) { return group.size.has_value(); });
  if (default_is_free) declare(0, job);
  int32_t next_id = 1;
  for (const Group& group : trace.groups) {
    Maybe<int32_t>& pg_id = declarations.pg_ids.emplace_back();
    if (default_is_free && group.members == job.members) {
      pg_id = 0;
      default_is_free = false;
    } else if (group.size) {
      pg_id = next_id++;
      declare(*pg_id, group);
    }
  }
  return declarations;
}

class RankWriter {
 public:
  RankWriter(const Trace& trace, const RankTrace& rank, const Declarations& declarations,
             Maybe<int64_t> trace_start_ns, JsonWriter& json, Notes& notes)
      : trace_(trace),
        rank_(rank),
        program_(trace.programs[rank.program]),
        declarations_(declarations),
        trace_start_ns_(trace_start_ns),
        json_(json),
        notes_(notes) {}

  void AddEntries() {
    const std::vector<Launch> launches = Launches(program_);
    std::vector<std::vector<int32_t>> requests_due(launches.size() + 1);
    for (int32_t index = 0; index < std::ssize(launches); ++index) {
      const Launch& launch = launches[index];
      const bool blocks = launch.awaited_before == index + 1;
      AddLaunch(launch, blocks ? nullptr : &requests_due[launch.awaited_before]);
      for (const int32_t request : requests_due[index + 1]) {
        json_.BeginObject().Text("comms", "wait").Number("req", request).End();
      }
    }
  }

  // What PARAM's --output-path files hold of a call.
  void AddRecord(int32_t index, double latency_us, double longest_us) {
    const Call& call = program_.calls[index];
    JsonWriter& record = BeginEntry(call, index, /*coalesced=*/false, /*returns_at_once=*/false);
    const Group& group = GroupOf(trace_, rank_, call);
    record.Number("dtype_size", call.op == Op::kBarrier
                                    ? 0
                                    : ElementBytes(ElementsOf(call, group, program_).dtype));
    record.Text("marker_stack", call.block == kNoBlock ? std::string(Name(call.op))
                                                       : Join(trace_.blocks.Path(call.block), " "));
    record.Number("quant_us", 0).Number("dequant_us", 0);  // Nothing is quantised.
    record.Number("latency_us", latency_us).Number("global_latency_us", longest_us).End();
  }

 private:
  // A call's request is its index. `due` collects them, and is null for a launch that blocks.
  void AddLaunch(const Launch& launch, std::vector<int32_t>* due) {
    Maybe<int32_t> last_coalesced;
    for (int32_t index = launch.first_call; index < launch.end_call; ++index) {
      const Call& call = program_.calls[index];
      const bool coalesced = call.op == Op::kPermute || (IsPointToPoint(call.op) && call.coalesced);
      if (call.op == Op::kPermute) {
        AddPermute(index);
      } else {
        BeginEntry(call, index, coalesced, /*returns_at_once=*/coalesced || due != nullptr).End();
      }
      if (coalesced) {
        last_coalesced = index;
        continue;
      }
      if (due != nullptr) due->push_back(index);
      notes_.Add(NoteId::kParamLacksCoalescing, "PARAM issues coalesced collectives one by one.",
                 launch.end_call - launch.first_call > 1 ? 1 : 0);
    }
    if (!last_coalesced) return;
    json_.BeginObject().Text("comms", "batch_isend_irecv").Number("req", last_coalesced).End();
    if (due != nullptr) due->push_back(*last_coalesced);
  }

  void AddPermute(int32_t index) {
    notes_.Add(NoteId::kExportedPermuteSplit,
               "PARAM has no permute, so it became a send and a receive.");
    const Call& permute = program_.calls[index];
    for (const Op op : {Op::kSend, Op::kRecv}) {
      Call half = permute;
      half.op = op;
      half.peer = op == Op::kSend ? permute.peer : permute.source;
      if (half.peer) BeginEntry(half, index, /*coalesced=*/true, /*returns_at_once=*/true).End();
    }
  }

  JsonWriter& BeginEntry(const Call& call, int32_t index, bool coalesced, bool returns_at_once) {
    const Group& group = GroupOf(trace_, rank_, call);
    JsonWriter& entry = json_.BeginObject();
    entry.Text("comms", NameInParam(call, returns_at_once));
    if (call.op != Op::kBarrier) AddSizes(call, index, group, entry);
    const Maybe<int32_t> peer =
        call.peer && !group.members.empty() ? group.members[*call.peer] : Maybe<int32_t>();
    if (HasRoot(call.op)) entry.Number("root", peer);
    if (IsPointToPoint(call.op)) {
      entry.Number("src_rank", call.op == Op::kSend ? rank_.rank : peer)
          .Number("dst_rank", call.op == Op::kSend ? peer : rank_.rank)
          .Boolean("use_batch", coalesced);
    }
    NoteWhatParamCannotRun(call, group, peer);
    if (Reduces(call.op) && call.reduction != Reduction::kSum) {
      entry.Text("reduction_op", Name(call.reduction));
      notes_.Add(NoteId::kParamOnlySums, "PARAM sums, whatever the reduction was.",
                 call.reduction == Reduction::kUnknown ? 0 : 1);
    }
    entry.Number("pg_id", declarations_.pg_ids[rank_.groups[call.group_slot]])
        .Number("world_size", group.size)
        .Number("req", index);
    const CallTime time = rank_.times.empty() ? CallTime() : rank_.times[index];
    if (time.start_ns) entry.Number("startTime_ns", *time.start_ns - *trace_start_ns_);
    notes_.Add(NoteId::kExportedWithoutTimes,
               "PARAM has no place for durations, compute times or streams.",
               time.duration_ns || rank_.work || call.stream ? 1 : 0);
    if (call.block != kNoBlock) entry.List("markers", trace_.blocks.Path(call.block));
    return entry;
  }

  void AddSizes(const Call& call, int32_t index, const Group& group, JsonWriter& entry) {
    if (!Bytes(call)) {
      throw Error("rank {}, call {} ({}): PARAM needs its size, which was not recorded", rank_.rank,
                  index, Name(call.op));
    }
    const Elements elements = ElementsOf(call, group, program_);
    entry.Number("in_msg_size", elements.buffers[0]).Number("out_msg_size", elements.buffers[1]);
    entry.Text("dtype", NameInParam(elements.dtype));
    if (elements.dtype != call.dtype) {
      entry.Text("exact_dtype", Name(call.dtype));
      notes_.Add(NoteId::kParamLacksType, "PARAM sends data of a type that it lacks as bytes.");
    }
    if (call.op != Op::kAllToAll || call.even) return;
    entry.List("in_split", elements.in_split).List("out_split", elements.out_split);
    notes_.Add(NoteId::kExportedSplitsEvened,
               "PARAM takes splits that were not recorded to be even.", call.splits ? 0 : 1);
  }

  void NoteWhatParamCannotRun(const Call& call, const Group& group, Maybe<int32_t> peer) {
    const auto caution_if = [&](bool applies, NoteId id, std::string_view text) {
      if (applies) notes_.Add(id, text);
    };
    caution_if(group.members.empty() || (IsPointToPoint(call.op) && !peer),
               NoteId::kParamNeedsMembers,
               "PARAM needs members and peers, and some were not recorded.");
    caution_if(call.op == Op::kBroadcast, NoteId::kParamLacksBroadcast,
               "PARAM stops at a broadcast; --ops leaves them out.");
    caution_if(HasRoot(call.op) && call.op != Op::kBroadcast && peer != 0, NoteId::kParamRootIsZero,
               "PARAM takes rank 0 for every root, and stops if the group lacks it.");
    caution_if(
        IsPointToPoint(call.op), NoteId::kParamMayHangOnTransfers,
        "PARAM runs each send and receive alone between barriers, so it can hang where ranks "
        "exchange data; --ops leaves them out.");
  }

  const Trace& trace_;
  const RankTrace& rank_;
  const Program& program_;
  const Declarations& declarations_;
  Maybe<int64_t> trace_start_ns_;
  JsonWriter& json_;
  Notes& notes_;
};

}  // namespace

void WriteParam(const Trace& trace, const std::string& folder, Notes& notes) {
  const Declarations declarations = Declare(trace);
  const auto declared_bytes = static_cast<int64_t>(declarations.file_start.size_bytes());
  if (declared_bytes * std::ssize(trace.ranks) > kMaxFileBytes) {
    throw Error(
        "PARAM wants every group in every rank's file, which would take more than {}; fit "
        "the trace to fewer ranks with --ranks",
        FormatBytes(kMaxFileBytes));
  }
  const Maybe<int64_t> trace_start_ns = TraceStartNs(trace);
  for (const RankTrace& rank : trace.ranks) {
    JsonWriter json = declarations.file_start;
    RankWriter(trace, rank, declarations, trace_start_ns, json, notes).AddEntries();
    WriteFile(fmt::format("{}/{}.json", folder, rank.rank), json.End().Take());
  }
  notes.Add(NoteId::kParamNeedsAllRanks,
            "PARAM needs a file for every rank, and some were not recorded; --fill adds them.",
            trace.world_size - std::ssize(trace.ranks));
}

std::string ParamLatenciesPath(const std::string& folder, int32_t rank) {
  return fmt::format("{}/{}{}.json", folder, kParamLatenciesPrefix, rank);
}

void WriteParamLatencies(const MatchedTrace& matched, const Timings& timings,
                         std::span<const int32_t> ranks, const std::string& folder) {
  const Trace& trace = matched.trace;
  const auto latency_us = [](const Pass& pass, CallRef ref) {
    return static_cast<double>(*pass.ranks[ref.rank_index].calls[ref.call].duration_ns) / 1e3;
  };
  std::vector<double> longest_us;  // By pass, then by operation.
  for (const Pass& pass : timings.passes) {
    for (const Operation& operation : matched.operations) {
      double& longest = longest_us.emplace_back();
      for (const CallRef member : MembersOf(matched, operation)) {
        longest = std::max(longest, latency_us(pass, member));
      }
    }
  }
  const Declarations declarations = Declare(trace);
  const Maybe<int64_t> trace_start_ns = TraceStartNs(trace);
  Notes about_replaying_with_param;
  for (const int32_t rank : ranks) {
    JsonWriter json;
    json.BeginList(JsonLayout::kItemPerLine);
    RankWriter writer(trace, trace.ranks[rank], declarations, trace_start_ns, json,
                      about_replaying_with_param);
    for (size_t pass = 0; pass < timings.passes.size(); ++pass) {
      for (int32_t call = 0; call < std::ssize(matched.operation_of[rank]); ++call) {
        const size_t operation =
            pass * matched.operations.size() + matched.operation_of[rank][call];
        writer.AddRecord(call, latency_us(timings.passes[pass], {rank, call}),
                         longest_us[operation]);
      }
    }
    WriteFile(ParamLatenciesPath(folder, rank), json.End().Take());
  }
}

}  // namespace commreplay
