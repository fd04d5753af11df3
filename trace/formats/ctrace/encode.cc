#include <algorithm>
#include <utility>

#include "trace/base/parallel.h"
#include "trace/formats/ctrace/columns.h"
#include "trace/formats/ctrace/ctrace.h"

namespace commreplay {
namespace {

// Spreads a list of entries over messages, and starts a new one whenever one grows large.
template <typename Message>
class ListWriter {
 public:
  Message& message() { return message_; }

  // To be told of each entry that was added to message().
  void Added(const google::protobuf::MessageLite& entry) {
    constexpr size_t kFullBytes = size_t{1} << 20;
    constexpr size_t kTagAndLengthBytes = 2;
    pending_bytes_ += entry.ByteSizeLong() + kTagAndLengthBytes;
    if (pending_bytes_ >= kFullBytes) Flush();
  }

  std::string Finish() {
    if (message_.ByteSizeLong() > 0) Flush();
    return std::move(section_);
  }

 private:
  void Flush() {
    AppendFrame(message_.SerializeAsString(), section_);
    message_.Clear();
    pending_bytes_ = 0;
  }

  Message message_;
  size_t pending_bytes_ = 0;
  std::string section_;
};

template <typename Message, typename Row>
std::string EncodeRows(const std::vector<Row>& rows) {
  std::string section;
  for (size_t first = 0; first < rows.size(); first += kRowsPerMessage) {
    const auto run = std::span(rows).subspan(first, std::min(kRowsPerMessage, rows.size() - first));
    AppendFrame(ToColumns<Message>(run).SerializeAsString(), section);
  }
  return section;
}

std::string EncodeSplits(const Program& program) {
  ListWriter<ctrace::SplitsList> writer;
  for (const Splits& splits : program.splits) {
    auto& entry = *writer.message().add_splits();
    entry.mutable_send_bytes()->Add(splits.send_bytes.begin(), splits.send_bytes.end());
    entry.mutable_recv_bytes()->Add(splits.recv_bytes.begin(), splits.recv_bytes.end());
    writer.Added(entry);
  }
  return writer.Finish();
}

std::string EncodeNames(const WorkGraph& graph) {
  constexpr size_t kFullBytes = size_t{1} << 20;
  constexpr size_t kTagAndLengthBytes = 2;
  std::string section;
  ctrace::Names names;
  size_t pending_bytes = 0;
  for (const std::vector<std::string>* list : {&graph.lanes, &graph.labels}) {
    for (const std::string& name : *list) {
      *(list == &graph.lanes ? names.add_lanes() : names.add_labels()) = name;
      pending_bytes += name.size() + kTagAndLengthBytes;
      if (pending_bytes < kFullBytes) continue;
      AppendFrame(std::exchange(names, {}).SerializeAsString(), section);
      pending_bytes = 0;
    }
  }
  if (pending_bytes > 0) AppendFrame(names.SerializeAsString(), section);
  return section;
}

constexpr size_t kSectionsPerGraph = 4;

void EncodeWork(const WorkGraph& graph, std::span<const std::string> sections,
                ctrace::Work& entry) {
  const auto describe = [](size_t count, const std::string& bytes, ctrace::Work::Section& section) {
    section.set_count(count);
    section.set_bytes(bytes.size());
  };
  entry.set_source(static_cast<ctrace::WorkSource>(WireNumber(graph.source)));
  entry.set_gpu_model(graph.gpu_model);
  describe(graph.activities.size(), sections[0], *entry.mutable_activities());
  describe(graph.dependencies.size(), sections[1], *entry.mutable_dependencies());
  describe(graph.gradients.size(), sections[2], *entry.mutable_gradients());
  entry.set_names_section_bytes(sections[3].size());
}

void EncodeGroup(const Group& group, ctrace::Group& entry) {
  entry.set_name(group.name);
  entry.set_size(group.size.value_or(0));
  entry.set_role(static_cast<ctrace::GroupRole>(WireNumber(group.role)));
  if (group.members.size() > 1 && Stride(group) != 0) {
    entry.set_first(group.members[0]);
    entry.set_stride(group.members[1] - group.members[0]);
  } else {
    entry.mutable_members()->Add(group.members.begin(), group.members.end());
  }
}

void EncodeCoverage(const Coverage& coverage, ctrace::Coverage& entry) {
  entry.set_end(static_cast<ctrace::RecordingEnd>(WireNumber(coverage.end)));
  entry.set_sampled(coverage.sampled);
  entry.set_groups_guessed(coverage.groups_guessed);
  entry.set_partial_steps(coverage.partial_steps);
  entry.set_generated(coverage.generated);
  entry.set_enqueue_times(coverage.enqueue_times);
}

void EncodeChanges(const Changes& changes, ctrace::Changes& entry) {
  for (const auto& [flag, value] : changes.settings) {
    ctrace::Changes::Setting& setting = *entry.add_settings();
    setting.set_flag(flag);
    setting.set_value(value);
  }
  if (!changes.growth) return;
  ctrace::Changes::Growth& growth = *entry.mutable_growth();
  growth.set_kind(static_cast<ctrace::Changes::Growth::Kind>(WireNumber(changes.growth->kind)));
  growth.set_from_size(changes.growth->from_size);
  growth.set_to_size(changes.growth->to_size);
  growth.set_role(static_cast<ctrace::GroupRole>(WireNumber(changes.growth->role)));
  growth.set_communicates(changes.growth->communicates);
}

void EncodeTimeout(const Timeout& timeout, ctrace::Timeout& entry) {
  entry.set_rank(timeout.rank);
  entry.set_group(timeout.group);
  entry.set_op(timeout.op);
  if (timeout.sequence) entry.set_sequence(*timeout.sequence);
  if (timeout.in_elements) entry.set_in_elements(*timeout.in_elements);
  if (timeout.out_elements) entry.set_out_elements(*timeout.out_elements);
  if (timeout.limit_ms) entry.set_limit_ms(*timeout.limit_ms);
}

// `sections` are the ones that follow the catalog, in their order.
std::string EncodeCatalog(const Trace& trace, std::span<const std::string> sections) {
  ListWriter<ctrace::Catalog> writer;
  ctrace::Catalog& catalog = writer.message();
  catalog.set_world_size(trace.world_size);
  catalog.set_source_format(trace.format);
  catalog.set_nccl_version(trace.nccl_version);
  EncodeCoverage(trace.coverage, *catalog.mutable_coverage());
  if (trace.changes != Changes()) EncodeChanges(trace.changes, *catalog.mutable_changes());
  catalog.set_clock(static_cast<ctrace::Clock>(WireNumber(trace.clock)));
  catalog.set_expert_basis(static_cast<ctrace::ExpertBasis>(WireNumber(trace.expert_basis)));
  for (const Note& note : trace.notes.entries()) {
    ctrace::Note& entry = *catalog.add_notes();
    entry.set_kind(static_cast<ctrace::NoteKind>(WireNumber(note.kind)));
    entry.set_id(std::string(Name(note.id)));
    entry.set_text(note.text);
    entry.set_count(note.count);
    writer.Added(entry);
  }
  for (const Timeout& timeout : trace.timeouts) {
    ctrace::Timeout& entry = *catalog.add_timeouts();
    EncodeTimeout(timeout, entry);
    writer.Added(entry);
  }
  for (BlockId block = 1; block < trace.blocks.size(); ++block) {
    ctrace::Block& entry = *catalog.add_blocks();
    entry.set_parent(trace.blocks.parent(block));
    entry.set_name(trace.blocks.name(block));
    writer.Added(entry);
  }
  for (const Group& group : trace.groups) {
    ctrace::Group& entry = *catalog.add_groups();
    EncodeGroup(group, entry);
    writer.Added(entry);
  }
  auto section = sections.begin();
  for (const Program& program : trace.programs) {
    ctrace::Program& entry = *catalog.add_programs();
    entry.set_call_count(program.calls.size());
    entry.set_calls_section_bytes(section++->size());
    entry.set_splits_section_bytes(section++->size());
    writer.Added(entry);
  }
  for (const RankTrace& rank : trace.ranks) {
    ctrace::Rank& entry = *catalog.add_ranks();
    entry.set_rank(rank.rank);
    entry.set_program(rank.program);
    entry.mutable_groups()->Add(rank.groups.begin(), rank.groups.end());
    entry.set_host(rank.host);
    entry.set_times_section_bytes(section++->size());
    if (rank.work) entry.set_work(*rank.work);
    if (rank.work_origin_ns) entry.set_work_origin_ns(*rank.work_origin_ns);
    writer.Added(entry);
  }
  for (const WorkGraph& graph : trace.work) {
    ctrace::Work& entry = *catalog.add_work();
    EncodeWork(graph, {section, kSectionsPerGraph}, entry);
    section += kSectionsPerGraph;
    writer.Added(entry);
  }
  return writer.Finish();
}

}  // namespace

std::string EncodeCtrace(const Trace& trace) {
  const size_t first_times = 2 * trace.programs.size();
  const size_t first_work = first_times + trace.ranks.size();
  std::vector<std::string> sections(first_work + kSectionsPerGraph * trace.work.size());
  ParallelFor(trace.programs.size(), [&](size_t index) {
    sections[2 * index] = EncodeRows<ctrace::Calls>(trace.programs[index].calls);
    sections[2 * index + 1] = EncodeSplits(trace.programs[index]);
  });
  ParallelFor(trace.ranks.size(), [&](size_t index) {
    sections[first_times + index] = EncodeRows<ctrace::Times>(trace.ranks[index].times);
  });
  ParallelFor(trace.work.size(), [&](size_t index) {
    const WorkGraph& graph = trace.work[index];
    const auto own = std::span(sections).subspan(first_work + kSectionsPerGraph * index);
    own[0] = EncodeRows<ctrace::Activities>(graph.activities);
    own[1] = EncodeRows<ctrace::Dependencies>(graph.dependencies);
    own[2] = EncodeRows<ctrace::Gradients>(graph.gradients);
    own[3] = EncodeNames(graph);
  });
  return JoinSections(EncodeCatalog(trace, sections), sections);
}

}  // namespace commreplay
