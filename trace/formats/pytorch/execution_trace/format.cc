#include "trace/formats/common/format.h"

#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/formats/common/pg_config.h"
#include "trace/formats/pytorch/execution_trace/node.h"
#include "trace/formats/pytorch/execution_trace/node_clock.h"
#include "trace/formats/pytorch/join.h"
#include "trace/json/records.h"
#include "trace/json/scan.h"

namespace commreplay {
namespace {

constexpr int64_t kUserScope = 7;  // at::RecordScope::USER_SCOPE.

class TraceReader {
 public:
  void AddNode(JsonValue value) {
    const TraceNode node(value);
    const std::string_view name = node.name();
    if (const std::string_view category = value["cat"].IfString(); !category.empty()) {
      if (category == "kernel" && IsLibraryKernel(name)) AddLinkedKernel(node, value);
      if (category == "kernel" || category.starts_with("gpu_")) return;
    }
    bool on_worker_thread = false;
    if (MayBeCommunication(name)) {
      if (std::optional<ParsedEvent> parsed = node.Parse()) {
        // Gloo's workers record under the calling thread, at any moment.
        on_worker_thread = parsed->role == Role::kCpuBackend;
        AddEvent(timeline_, std::move(*parsed)).record_id = node.order();
        event_ids_.push_back(node.id());
      }
    } else if (IsOtherLibrarysOperator(name)) {
      if (const std::optional<Traffic> traffic = TrafficOf(name))
        other_traffic_.push_back(*traffic);
    } else if (name == "## process_group:init ##") {
      ReadDeclarations(node.InputValues().at(0).IfString());
    } else if (node.Field("scope").IfInteger() == kUserScope && !name.starts_with("[pytorch|")) {
      timeline_.annotations.push_back({.name = Printable(name)});
      annotation_ids_.push_back(node.id());
    }
    clock_.Add(node.id(), node.parent(), node.Field("tid").IfInteger().value_or(0), node.order(),
               on_worker_thread);
  }

  void AddMember(JsonValue member) {
    if (member.key() == "pid") process_id_ = member.IfInteger();
  }

  PytorchFile Finish(const std::string& path, Notes notes) && {
    clock_.Settle();
    SetExtents(timeline_.events, event_ids_);
    SetExtents(timeline_.annotations, annotation_ids_);
    for (size_t index = 0; index < launcher_ids_.size(); ++index) {
      timeline_.kernels[index].launch = clock_.ExtentOf(launcher_ids_[index]);
    }

    PytorchFile file{.notes = std::move(notes)};
    file.notes.Merge(notes_);
    HostRank& rank = file.ranks.emplace_back(BuildCalls(std::move(timeline_)));
    rank.other_traffic.insert(rank.other_traffic.end(), other_traffic_.begin(),
                              other_traffic_.end());
    rank.path = path;
    rank.process_id = process_id_;
    // The first group is the whole job's.
    if (!declared_groups_.empty() && declared_groups_.front().members.empty()) {
      rank.world_size = declared_groups_.front().size;
    }
    rank.declared_groups = std::move(declared_groups_);
    rank.names_of_handles = std::move(names_of_handles_);
    rank.rank = RankFromCalls(rank);
    return file;
  }

 private:
  // Chakra's linker adds each kernel as a child of the node that launched it.
  void AddLinkedKernel(const TraceNode& node, JsonValue value) {
    const JsonValue duration = value["dur"] ? value["dur"] : value["inclusive_dur"];
    timeline_.kernels.push_back({.fields = {.op = OpInKernelName(node.name())},
                                 .time = KernelTime(value["ts"].IfReal(), duration.IfReal()),
                                 .stream = StreamOf(value["args"] ? value["args"] : value)});
    launcher_ids_.push_back(node.parent());
  }

  // The table is JSON inside a string, and PyTorch cuts long strings short.
  void ReadDeclarations(std::string_view text) {
    JsonParser parser;
    JsonValue table = parser.TryParse(text);
    if (!table) {
      notes_.Add(NoteId::kGroupTableCut,
                 "A table of groups is cut short; its whole entries are kept.");
      table = parser.TryParse(std::string(text.substr(0, text.rfind('}') + 1)) + "]");
    }
    for (Group& group : ReadGroupTable(table)) declared_groups_.push_back(std::move(group));
    for (const JsonValue& entry : table) {
      if (const Maybe<int64_t> handle = entry["backend_id"].IfInteger(); handle.value_or(0) != 0) {
        names_of_handles_[*handle] = Printable(entry["pg_name"].Text());
      }
    }
  }

  void SetExtents(auto& items, std::span<const int64_t> ids) const {
    for (size_t index = 0; index < ids.size(); ++index) {
      items[index].extent = clock_.ExtentOf(ids[index]).value_or(Extent());
    }
  }

  Timeline timeline_{.main_thread = 1};
  // The nodes of the timeline's events and annotations, and those that launched its kernels.
  std::vector<int64_t> event_ids_;
  std::vector<int64_t> annotation_ids_;
  std::vector<int64_t> launcher_ids_;
  std::vector<Traffic> other_traffic_;
  NodeClock clock_;
  Maybe<int64_t> process_id_;
  std::vector<Group> declared_groups_;
  std::map<int64_t, std::string> names_of_handles_;
  Notes notes_;
};

bool IsExecutionTrace(const InputFile& file) {
  return HasLeadingJsonKey(file.head(), {"schema", "finish_ts"}) &&
         HasLeadingJsonKey(file.head(), {"nodes", "start_ts"});
}

PytorchFile ParseExecutionTrace(const InputFile& file, const ReadOptions& options) {
  TraceReader reader;
  Notes notes =
      ReadJsonRecords(file, {.array_key = "nodes",
                             .salvage = options.salvage,
                             .repair = true,
                             .on_record = [&](JsonValue node) { reader.AddNode(node); },
                             .on_member = [&](JsonValue member) { reader.AddMember(member); }});
  return std::move(reader).Finish(file.path(), std::move(notes));
}

}  // namespace

Format ExecutionTraceFormat() {
  Format format = MakeFormat<ParseExecutionTrace, JoinPytorchFiles>("pytorch-et", IsExecutionTrace,
                                                                    kHowToRecordSizes);
  format.joins_later_formats = true;  // Profiles give the calls their times.
  return format;
}

}  // namespace commreplay
