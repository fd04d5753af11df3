#include "trace/formats/chakra/parse.h"

#include <optional>

#include "proto/chakra.pb.h"
#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/chakra/attributes.h"
#include "trace/formats/chakra/groups.h"
#include "trace/formats/chakra/schema.h"
#include "trace/formats/common/delimited.h"

namespace commreplay::chakra {
namespace {

// An id of 0 is not written, so the first node may start just as a header does.
bool IsHeader(const wire::Node& first) { return !first.has_type() && !first.has_id(); }

bool IsCommunication(const wire::Node& node) {
  return node.type() >= kSendNode && node.type() <= kCollectiveNode;
}

class GraphBuilder {
 public:
  void AddHeader(std::string_view message) {
    wire::Header header;
    if (!Decode(message, header)) throw Error("the header is damaged");
    ReadHeader(header, graph_);
  }

  void AddNode(wire::Node& node) {
    // Both older schemas keep in other fields what is now an attribute.
    if (node.attributes().empty() && !node.unknown_fields().empty()) {
      throw Error(
          "it is in Chakra's 2023 schema, whose fields and collectives have other numbers; write "
          "the trace again with Chakra 0.0.4 or later");
    }
    if (node.type() < 0 || node.type() > kCollectiveNode) {
      throw Error("there is no node type {}", node.type());
    }
    if (graph_.nodes.size() == kMaxCallsPerRank) {
      throw Error("there are more than {} nodes, the limit", FormatCount(kMaxCallsPerRank));
    }
    stated_.ids.push_back(node.id());
    stated_.data.Add(node.data_deps());
    if (graph_.in_issue_order) node.clear_control_deps();  // Ours are only for ASTRA-sim.
    stated_.control.Add(node.control_deps());
    Node added = ReadPlace(node);
    if (IsCommunication(node) && !added.on_host) {
      Communication read = ReadCommunication(node);
      if (added.lane) read.call.stream = added.lane;
      added.call = AddCall(std::move(read));
    } else {
      added.compute_ns = ComputeNs(node);
      host_calls_ += IsCommunication(node) ? 1 : 0;
    }
    if (node.type() == kMetadataNode || Contains(node.name(), "process_group:init")) {
      wire::Tensors inputs;
      if (Decode(node.inputs(), inputs)) ReadDeclaredGroups(inputs.values(), graph_);
    }
    graph_.nodes.push_back(added);
  }

  Graph Finish() && {
    Notes& notes = graph_.notes;
    notes.Add(NoteId::kHostNodesAsCompute,
              "Communication nodes marked is_cpu_op are the host's side of a call, and count as "
              "compute.",
              host_calls_);
    notes.Add(NoteId::kUntypedNodes, "Collective nodes without a comm_type were skipped.",
              untyped_);
    notes.Add(NoteId::kComputeWithoutDuration, "Compute nodes without a duration take no time.",
              total_compute_ns_ == 0 && !graph_.in_issue_order ? compute_nodes_ : only_counted_);
    if (!graph_.times.empty()) graph_.times.resize(graph_.program.calls.size());
    SortByDependencies(stated_, graph_);
    return std::move(graph_);
  }

 private:
  int64_t ComputeNs(const wire::Node& node) {
    const int64_t duration_ns = DurationNs(node);
    compute_nodes_ += node.type() == kComputeNode ? 1 : 0;
    only_counted_ += duration_ns == 0 && StatesOperations(node) ? 1 : 0;
    total_compute_ns_ += duration_ns;
    if (total_compute_ns_ > kMaxDurationNs) throw Error("the compute so far takes over 52 days");
    return duration_ns;
  }

  Maybe<int32_t> AddCall(Communication read) {
    untyped_ += read.has_op ? 0 : 1;
    if (!read.has_op || read.second_half) return {};
    const auto [slot, is_new] = slots_.try_emplace(read.group.name, graph_.uses.size());
    if (is_new) graph_.uses.push_back(std::move(read.group));
    read.call.group_slot = slot->second;

    Program& program = graph_.program;
    if (read.splits != Splits()) {
      read.call.even = false;
      read.call.splits = static_cast<int32_t>(program.splits.size());
      program.splits.push_back(std::move(read.splits));
    }
    if (read.time != CallTime()) {
      // Another tool may have timed a file that we wrote without times.
      if (read.time.duration_ns && graph_.clock == Clock::kNone) graph_.clock = Clock::kDevice;
      graph_.times.resize(program.calls.size());
      graph_.times.push_back(read.time);
    }
    graph_.envelopes.push_back(read.envelope);
    program.calls.push_back(read.call);
    return static_cast<int32_t>(program.calls.size()) - 1;
  }

  Graph graph_;
  StatedDependencies stated_;
  std::map<std::string, int32_t> slots_;
  int64_t total_compute_ns_ = 0;
  int64_t compute_nodes_ = 0;
  int64_t only_counted_ = 0;  // Nodes that give num_ops in place of a duration.
  int64_t host_calls_ = 0;
  int64_t untyped_ = 0;
};

}  // namespace

bool StartsWithNodes(std::string_view bytes) {
  wire::Node node;
  const auto take = [&] {
    const std::optional<std::string_view> message = TakeDelimited(bytes);
    return message && Decode(*message, node);
  };
  if (!take()) return false;
  if (IsHeader(node) && !take()) return false;
  return node.type() >= kMetadataNode && node.type() <= kCollectiveNode;
}

Graph ParseGraph(std::string_view bytes, bool salvage) {
  if (bytes.empty()) throw Error("is empty");
  GraphBuilder builder;
  wire::Node node;
  std::string_view rest = bytes;
  while (!rest.empty()) {
    const size_t offset = bytes.size() - rest.size();
    const std::optional<std::string_view> message = TakeDelimited(rest);
    if (!message && salvage) break;
    if (!message) {
      throw Error("offset {}: the file ends inside a message; --salvage keeps the whole nodes",
                  offset);
    }
    if (!Decode(*message, node) || (message->empty() && offset > 0)) {
      throw Error("offset {}: this is not a Chakra node; the file is damaged", offset);
    }
    const bool is_header = offset == 0 && IsHeader(node);
    try {
      is_header ? builder.AddHeader(*message) : builder.AddNode(node);
    } catch (const Error& error) {
      const std::string node_name = is_header ? "" : fmt::format(", node {}", node.id());
      throw Error("offset {}{}: {}", offset, node_name, error.what());
    }
  }
  Graph graph = std::move(builder).Finish();
  graph.notes.Add(NoteId::kFileCut, "A file ends inside a node; the nodes before it were read.",
                  rest.empty() ? 0 : 1);
  return graph;
}

}  // namespace commreplay::chakra
