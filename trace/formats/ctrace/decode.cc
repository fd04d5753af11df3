#include <google/protobuf/arena.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "trace/base/limits.h"
#include "trace/base/parallel.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/ctrace/columns.h"
#include "trace/formats/ctrace/compute_around.h"
#include "trace/formats/ctrace/ctrace.h"
#include "trace/formats/ctrace/version1.h"

namespace commreplay {
namespace {

// A few compressed bytes can expand to any size.
constexpr size_t kMaxCatalogBytes = size_t{256} << 20;
constexpr int64_t kMaxNoteCount = int64_t{1} << 52;
constexpr int64_t kMaxWorkRows = int64_t{4} * kMaxCallsPerRank;

// The catalog, and the sections that it points to.
struct Index {
  uint32_t version = 0;
  // A large job's catalog has millions of small parts.
  std::unique_ptr<google::protobuf::Arena> arena = std::make_unique<google::protobuf::Arena>();
  ctrace::Catalog& catalog = *ctrace::Catalog::default_instance().New(arena.get());
  std::vector<std::string_view> calls;   // By program.
  std::vector<std::string_view> splits;  // By program.
  std::vector<std::string_view> times;   // By the rank's place in the catalog.
  std::vector<std::string_view> work;    // By graph: all four of its sections.
};

void Parse(const std::string& bytes, google::protobuf::MessageLite& message) {
  if (!message.ParseFromString(bytes)) ThrowDamagedCtrace("a message does not parse");
}

bool IsIndexOf(int64_t index, int64_t size) { return index >= 0 && index < size; }

void CheckReferences(const ctrace::Catalog& catalog) {
  uint64_t stored_calls = 0;
  for (const ctrace::Program& program : catalog.programs()) {
    stored_calls += program.call_count();
    if (program.call_count() > kMaxCallsPerRank || stored_calls > kMaxCalls) {
      throw Error("has more calls than the limit of {} a rank and {} in all",
                  FormatCount(kMaxCallsPerRank), FormatCount(kMaxCalls));
    }
  }
  uint64_t calls = 0;
  uint64_t times = 0;
  for (const ctrace::Rank& rank : catalog.ranks()) {
    const auto exists = [&](GroupId group) { return IsIndexOf(group, catalog.groups_size()); };
    if (!IsIndexOf(rank.program(), catalog.programs_size()) ||
        !std::all_of(rank.groups().begin(), rank.groups().end(), exists)) {
      ThrowDamagedCtrace("a rank's program or group does not exist");
    }
    calls += catalog.programs(rank.program()).call_count();
    if (rank.times_section_bytes() > 0) times += catalog.programs(rank.program()).call_count();
  }
  if (times > kMaxCalls) throw Error("has more times than the limit of {}", FormatCount(kMaxCalls));
  int64_t members = 0;
  for (const ctrace::Group& group : catalog.groups()) {
    if (!IsIndexOf(group.size(), kMaxRanks + 1)) ThrowDamagedCtrace("a group's size is impossible");
    members += group.stride() != 0 ? group.size() : 0;
  }
  if (calls > kMaxJobCalls || members > kMaxGroupMembers) {
    throw Error("is past the limit of {} calls or {} group members in all",
                FormatCount(kMaxJobCalls), FormatCount(kMaxGroupMembers));
  }
}

// Returns the size of the graph's sections.
uint64_t CheckWork(const ctrace::Work& work, uint64_t& stored_rows) {
  uint64_t bytes = std::min<uint64_t>(work.names_section_bytes(), kMaxFileBytes);
  for (const auto* section : {&work.activities(), &work.dependencies(), &work.gradients()}) {
    stored_rows += section->count();
    if (section->count() > kMaxWorkRows || stored_rows > kMaxCalls) {
      throw Error("has more activities or dependencies than the limit of {} a rank and {} in all",
                  FormatCount(kMaxWorkRows), FormatCount(kMaxCalls));
    }
    bytes += std::min<uint64_t>(section->bytes(), kMaxFileBytes);
  }
  return bytes;
}

Index ReadIndex(std::string_view file) {
  auto [version, catalog_section, rest] = SplitSections(file);
  // Protocol Buffers parses messages laid end to end as their merger.
  std::string messages;
  while (!catalog_section.empty()) {
    messages += TakeFrame(catalog_section);
    if (messages.size() > kMaxCatalogBytes)
      ThrowDamagedCtrace("its catalog is past the size limit");
  }
  Index index{.version = version};
  Parse(messages, index.catalog);
  CheckReferences(index.catalog);
  for (const ctrace::Program& program : index.catalog.programs()) {
    index.calls.push_back(TakeBytes(rest, program.calls_section_bytes()));
    index.splits.push_back(TakeBytes(rest, program.splits_section_bytes()));
  }
  index.times.reserve(index.catalog.ranks_size());
  for (const ctrace::Rank& rank : index.catalog.ranks()) {
    index.times.push_back(TakeBytes(rest, rank.times_section_bytes()));
  }
  uint64_t stored_rows = 0;
  for (const ctrace::Work& work : index.catalog.work()) {
    index.work.push_back(TakeBytes(rest, CheckWork(work, stored_rows)));
  }
  if (!rest.empty()) ThrowDamagedCtrace("its index does not cover it");
  return index;
}

// Calls also(message, the index of its first row) for each message.
template <typename Message, typename Row>
std::vector<Row> DecodeRows(std::string_view section, size_t count, const auto&... also) {
  constexpr size_t kLeastFrameBytes = 16;  // Our header and zstd's.
  std::vector<Row> rows;
  // The index may claim more than the section can hold.
  rows.reserve(std::min(count, section.size() / kLeastFrameBytes * kRowsPerMessage));
  Message message;
  while (!section.empty()) {
    Parse(TakeFrame(section), message);
    const size_t first = rows.size();
    if (message.count() > std::min(kRowsPerMessage, count - first)) {
      ThrowDamagedCtrace("it has more rows than its index says");
    }
    rows.resize(first + message.count());
    FromColumns(message, std::span(rows).subspan(first));
    (also(message, first), ...);
  }
  if (rows.size() != count) ThrowDamagedCtrace("it has fewer rows than its index says");
  return rows;
}

void RefuseStrayFields(const Call& call) {
  if ((call.in_bytes && !HasInput(call.op)) || (call.out_bytes && !HasOutput(call.op)) ||
      (call.peer && !HasPeer(call.op) && !HasRoot(call.op)) ||
      (call.source && call.op != Op::kPermute)) {
    ThrowDamagedCtrace("a call has a buffer or a peer that its op does not take");
  }
  if (call.even && call.splits) ThrowDamagedCtrace("an even all_to_all does not take splits");
}

void ReadStatedCompute(const ctrace::Calls& calls, size_t first,
                       std::vector<StatedCompute>& stated) {
  if (calls.compute_ns().empty() && calls.overlap_ns().empty()) return;
  std::vector<ComputeAround> rows(calls.count());
  FromColumn(calls.compute_ns(), &ComputeAround::compute_ns, ColumnHolds::kValues, std::span(rows));
  FromColumn(calls.overlap_ns(), &ComputeAround::overlap_ns, ColumnHolds::kValues, std::span(rows));
  for (const ComputeAround& row : rows) {
    for (const Maybe<int64_t> time_ns : {row.compute_ns, row.overlap_ns}) {
      if (IsIndexOf(time_ns.value_or(0), kMaxDurationNs + 1)) continue;
      ThrowDamagedCtrace("the compute around a call takes an impossible time");
    }
    Append(row, static_cast<int32_t>(first++), stated);
  }
}

Program DecodeProgram(const Index& index, int32_t number, std::vector<StatedCompute>& stated) {
  Program program{.calls = DecodeRows<ctrace::Calls, Call>(
                      index.calls[number], index.catalog.programs(number).call_count(),
                      [&](const ctrace::Calls& calls, size_t first) {
                        ReadStatedCompute(calls, first, stated);
                      })};
  std::ranges::for_each(program.calls, RefuseStrayFields);
  ctrace::SplitsList list;
  int64_t shares = 0;
  for (std::string_view section = index.splits[number]; !section.empty();) {
    Parse(TakeFrame(section), list);
    for (const auto& splits : list.splits()) {
      shares += 1 + splits.send_bytes_size() + splits.recv_bytes_size();
      if (shares > kMaxFileBytes / int64_t{sizeof shares}) {
        throw Error("holds more than {} of splits, the limit", FormatBytes(kMaxFileBytes));
      }
      program.splits.push_back({{splits.send_bytes().begin(), splits.send_bytes().end()},
                                {splits.recv_bytes().begin(), splits.recv_bytes().end()}});
    }
  }
  return program;
}

WorkGraph DecodeWork(const ctrace::Work& entry, std::string_view sections) {
  const auto take = [&](const ctrace::Work::Section& section) {
    return TakeBytes(sections, section.bytes());
  };
  WorkGraph graph{.source = FromWireNumber<WorkSource>(entry.source()),
                  .gpu_model = Printable(entry.gpu_model()),
                  .activities = DecodeRows<ctrace::Activities, Activity>(
                      take(entry.activities()), entry.activities().count()),
                  .dependencies = DecodeRows<ctrace::Dependencies, Dependency>(
                      take(entry.dependencies()), entry.dependencies().count()),
                  .gradients = DecodeRows<ctrace::Gradients, Gradient>(take(entry.gradients()),
                                                                       entry.gradients().count()),
                  .lanes = {},
                  .labels = {}};
  size_t name_bytes = 0;
  const auto add = [&](const auto& names, std::vector<std::string>& list) {
    for (const std::string& name : names) {
      name_bytes += sizeof(std::string) + name.size();
      if (name_bytes > kMaxCatalogBytes) ThrowDamagedCtrace("its labels are past the size limit");
      list.push_back(Printable(name));
    }
  };
  for (ctrace::Names names; !sections.empty();) {
    Parse(TakeFrame(sections), names);
    add(names.lanes(), graph.lanes);
    add(names.labels(), graph.labels);
  }
  return graph;
}

RankTrace DecodeRank(const Index& index, int32_t place) {
  const ctrace::Rank& entry = index.catalog.ranks(place);
  RankTrace rank{.rank = entry.rank(),
                 .program = entry.program(),
                 .groups = {entry.groups().begin(), entry.groups().end()},
                 .host = Printable(entry.host())};
  if (!index.times[place].empty()) {
    rank.times = DecodeRows<ctrace::Times, CallTime>(
        index.times[place], index.catalog.programs(rank.program).call_count());
  }
  const auto is_timed = [](const CallTime& time) { return time.duration_ns.has_value(); };
  if (FromWireNumber<Clock>(index.catalog.clock()) == Clock::kNone &&
      std::ranges::any_of(rank.times, is_timed)) {
    ThrowDamagedCtrace("it has durations but no clock");
  }
  return rank;
}

Group DecodeGroup(const ctrace::Group& entry) {
  Group group{.name = Printable(entry.name()),
              .size = entry.size() > 0 ? entry.size() : Maybe<int32_t>(),
              .members = {entry.members().begin(), entry.members().end()}};
  if (entry.stride() != 0) {
    group = StridedGroup(group.name, entry.first(), entry.stride(), entry.size());
  }
  group.role = FromWireNumber<GroupRole>(entry.role());
  return group;
}

Changes DecodeChanges(const ctrace::Changes& entry) {
  Changes changes;
  for (const ctrace::Changes::Setting& setting : entry.settings()) {
    changes.settings[Printable(setting.flag())] = Printable(setting.value());
  }
  if (!entry.has_growth()) return changes;
  changes.growth = {.kind = FromWireNumber<Growth::Kind>(entry.growth().kind()),
                    .from_size = entry.growth().from_size(),
                    .to_size = entry.growth().to_size(),
                    .role = FromWireNumber<GroupRole>(entry.growth().role()),
                    .communicates = entry.growth().communicates()};
  return changes;
}

Coverage DecodeCoverage(const ctrace::Coverage& entry) {
  return {.end = FromWireNumber<RecordingEnd>(entry.end()),
          .sampled = entry.sampled(),
          .groups_guessed = entry.groups_guessed(),
          .partial_steps = entry.partial_steps(),
          .generated = entry.generated(),
          .enqueue_times = entry.enqueue_times()};
}

Timeout DecodeTimeout(const ctrace::Timeout& entry) {
  Timeout timeout{
      .rank = entry.rank(), .group = Printable(entry.group()), .op = Printable(entry.op())};
  if (entry.has_sequence()) timeout.sequence = entry.sequence();
  if (entry.has_in_elements()) timeout.in_elements = entry.in_elements();
  if (entry.has_out_elements()) timeout.out_elements = entry.out_elements();
  if (entry.has_limit_ms()) timeout.limit_ms = entry.limit_ms();
  return timeout;
}

// The trace without ranks, programs and groups.
Trace DecodeOutline(const Index& index) {
  const ctrace::Catalog& catalog = index.catalog;
  Trace trace{.world_size = catalog.world_size(),
              .format = Printable(catalog.source_format()),
              .nccl_version = Printable(catalog.nccl_version()),
              .coverage = DecodeCoverage(catalog.coverage()),
              .clock = FromWireNumber<Clock>(catalog.clock()),
              .expert_basis = FromWireNumber<ExpertBasis>(catalog.expert_basis()),
              .changes = DecodeChanges(catalog.changes())};
  for (const ctrace::Note& note : catalog.notes()) {
    if (note.count() < 1 || note.count() > kMaxNoteCount) {
      ThrowDamagedCtrace("a note's count is impossible");
    }
    trace.notes.Add(Note{NoteIdNamed(note.id()), FromWireNumber<NoteKind>(note.kind()),
                         Printable(note.text()), note.count()});
  }
  for (const ctrace::Timeout& timeout : catalog.timeouts()) {
    trace.timeouts.push_back(DecodeTimeout(timeout));
  }
  if (index.version == 1) MigrateFromVersion1(trace);
  for (const ctrace::Block& block : catalog.blocks()) {
    const BlockId id = trace.blocks.size();
    if (!IsIndexOf(block.parent(), id) || trace.blocks.Enter(block.parent(), block.name()) != id) {
      ThrowDamagedCtrace("its blocks do not form a tree");
    }
  }
  return trace;
}

}  // namespace

Trace DecodeCtrace(std::string_view bytes) {
  const Index index = ReadIndex(bytes);
  Trace trace = DecodeOutline(index);
  trace.groups.reserve(index.catalog.groups_size());
  for (const ctrace::Group& group : index.catalog.groups()) {
    trace.groups.push_back(DecodeGroup(group));
  }
  trace.programs.resize(index.calls.size());
  trace.ranks.resize(index.times.size());
  const auto programs = static_cast<int32_t>(trace.programs.size());
  std::vector<std::vector<StatedCompute>> stated(programs);
  // Most ranks of a large job have no times, and take less to decode than to hand to a thread.
  constexpr size_t kMostRankTasks = 1024;
  const size_t ranks = trace.ranks.size();
  const size_t rank_tasks = std::min(ranks, kMostRankTasks);
  ParallelFor(trace.programs.size() + rank_tasks, [&](size_t task) {
    if (const auto number = static_cast<int32_t>(task); number < programs) {
      trace.programs[number] = DecodeProgram(index, number, stated[number]);
      return;
    }
    const size_t part = task - programs;
    for (size_t place = part * ranks / rank_tasks; place < (part + 1) * ranks / rank_tasks;
         ++place) {
      RankTrace& rank = trace.ranks[place] = DecodeRank(index, static_cast<int32_t>(place));
      const ctrace::Rank& entry = index.catalog.ranks(static_cast<int32_t>(place));
      if (entry.has_work()) rank.work = entry.work();
      if (entry.has_work_origin_ns()) rank.work_origin_ns = entry.work_origin_ns();
    }
  });
  trace.work.resize(index.work.size());
  ParallelFor(trace.work.size(), [&](size_t number) {
    trace.work[number] =
        DecodeWork(index.catalog.work(static_cast<int>(number)), index.work[number]);
  });
  Validate(trace);

  // Validate looks only at the programs and graphs that a rank runs, so no other may stay.
  std::vector<bool> used_programs(trace.programs.size());
  std::vector<bool> used_work(trace.work.size());
  for (const RankTrace& rank : trace.ranks) {
    used_programs[rank.program] = true;
    if (rank.work) used_work[*rank.work] = true;
  }
  const bool has_unused =
      std::ranges::count(used_programs, false) + std::ranges::count(used_work, false) > 0;
  const size_t stored_graphs = trace.work.size();
  StateWork(stated, trace);
  // Programs that differed only in their compute are now equal.
  const bool has_migrated = trace.work.size() > stored_graphs;
  if (has_migrated) Validate(trace);
  if (has_unused || has_migrated) Compact(trace);
  return trace;
}

Trace DecodeCtraceRank(std::string_view bytes, int32_t rank) {
  const Index index = ReadIndex(bytes);
  Trace trace = DecodeOutline(index);
  const auto& entries = index.catalog.ranks();
  const auto entry = std::find_if(entries.begin(), entries.end(),
                                  [&](const ctrace::Rank& other) { return other.rank() == rank; });
  if (entry != entries.end()) {
    RankTrace& own =
        trace.ranks.emplace_back(DecodeRank(index, static_cast<int32_t>(entry - entries.begin())));
    std::vector<StatedCompute> unwanted;
    trace.programs.push_back(DecodeProgram(index, std::exchange(own.program, 0), unwanted));
    for (GroupId& group : own.groups) {
      trace.groups.push_back(DecodeGroup(index.catalog.groups(group)));
      group = static_cast<GroupId>(trace.groups.size()) - 1;
    }
  }
  Validate(trace);
  return trace;
}

}  // namespace commreplay
