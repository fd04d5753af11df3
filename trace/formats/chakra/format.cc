#include "trace/formats/common/format.h"

#include <variant>

#include "trace/base/content_stream.h"
#include "trace/base/limits.h"
#include "trace/base/parallel.h"
#include "trace/base/text.h"
#include "trace/formats/chakra/groups.h"
#include "trace/formats/chakra/lower.h"
#include "trace/formats/chakra/order.h"
#include "trace/formats/chakra/parse.h"

namespace commreplay {
namespace {

using chakra::Graph;
using chakra::GroupFile;
using Part = std::variant<Graph, GroupFile>;

// The rank in PREFIX.RANK.et, whatever numbers the prefix holds.
Maybe<int32_t> RankBeforeExtension(std::string_view path) {
  const std::string name = Lowercase(FileName(path));
  std::vector<std::string_view> pieces = Split(name, '.');
  if (pieces.back() == "gz" || pieces.back() == "zst") pieces.pop_back();
  if (pieces.size() < 2 || pieces.back() != "et") return {};
  const int64_t rank = ParseInteger(pieces[pieces.size() - 2]).value_or(-1);
  return rank >= 0 && rank < kMaxRanks ? static_cast<int32_t>(rank) : Maybe<int32_t>();
}

// A first node that lists a large job's groups may be longer than the head.
bool HasNodes(const InputFile& file) {
  constexpr size_t kMaxFirstNodesBytes = 16 << 20;
  return chakra::StartsWithNodes(file.head()) ||
         (!file.is_all_head() && chakra::StartsWithNodes(file.Stream().Read(kMaxFirstNodesBytes)));
}

// The name claims a file that is too damaged to recognise, so that its rank is not lost unnoticed.
bool Recognize(const InputFile& file) {
  return HasNodes(file) || chakra::IsGroupFile(file.head()) || chakra::IsNetworkFile(file.head()) ||
         RankBeforeExtension(file.path());
}

// Generators write the same file for every rank of a kind, and those are read one after the other.
Graph ParseUnlessRepeated(std::string_view bytes, bool salvage) {
  constexpr size_t kMostKeptBytes = 1 << 20;
  thread_local std::string latest_bytes;
  thread_local Graph latest;
  if (salvage || bytes.empty() || bytes.size() > kMostKeptBytes) {
    return chakra::ParseGraph(bytes, salvage);
  }
  if (bytes != latest_bytes) {
    latest = chakra::ParseGraph(bytes, salvage);
    latest_bytes = bytes;
  }
  return latest;
}

Part Parse(const InputFile& file, const ReadOptions& options) {
  if (chakra::IsGroupFile(file.head())) {
    return GroupFile{file.path(), chakra::ParseGroupFile(file.bytes())};
  }
  if (!HasNodes(file) && chakra::IsNetworkFile(file.head())) {
    return GroupFile{.path = file.path(), .network = chakra::ParseNetworkFile(file.head())};
  }
  Graph graph = ParseUnlessRepeated(file.bytes(), options.salvage);
  graph.path = file.path();
  graph.rank = RankBeforeExtension(file.path());
  return graph;
}

Trace JoinParts(std::vector<Part> parts, const ReadOptions& options) {
  std::vector<Graph> graphs;
  std::vector<GroupFile> group_files;
  for (Part& part : parts) {
    if (auto* graph = std::get_if<Graph>(&part)) graphs.push_back(std::move(*graph));
    if (auto* file = std::get_if<GroupFile>(&part)) group_files.push_back(std::move(*file));
  }
  if (graphs.empty()) {
    return Assemble({.why_empty = "A Chakra group or network file needs the .et files beside it."},
                    options);
  }
  Recording recording;
  const ResolvedJob job = chakra::ResolveGroups(graphs, group_files, recording);
  const auto orders = chakra::AgreeOnOrder(graphs, recording);
  constexpr size_t kNodesWorthAThread = 20'000;
  const size_t threads = 1 + graphs.size() * graphs.front().nodes.size() / kNodesWorthAThread;
  ParallelFor(graphs.size(), threads, [&](size_t index) {
    chakra::LowerToProgram(graphs[index], orders[index], recording.ranks[index]);
    graphs[index] = {.notes = std::move(graphs[index].notes)};  // Frees the rest early.
  });
  for (const Graph& graph : graphs) recording.notes.Merge(graph.notes);
  recording.why_empty =
      "No Chakra node is a send, a receive or a collective on the device. Chakra's converter finds "
      "only NCCL kernels; commreplay also reads the PyTorch traces that it started from.";
  return AssembleResolved(std::move(recording), job);
}

}  // namespace

Format ChakraFormat() {
  return MakeFormat<Parse, JoinParts>("chakra", Recognize,
                                      "Give each communication node a comm_size attribute.");
}

}  // namespace commreplay
