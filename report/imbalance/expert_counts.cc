#include "report/imbalance/expert_counts.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/input_guard.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/json/scan.h"
#include "trace/json/value.h"

namespace commreplay {
namespace {

constexpr std::string_view kMetaFileName = "meta_info.json";
constexpr std::string_view kSglangKey = "logical_count";
constexpr int64_t kMaxExperts = 1 << 20;
constexpr double kMaxTokens = 1e18;

// By layer, then by iteration.
using TokensByKey = std::map<std::pair<int32_t, int32_t>, std::vector<double>>;

// Puts the path in front of the Errors that `read` throws.
void ReadFile(const ListedFile& listed, const std::function<void(std::string_view)>& read) {
  const InputFile file(listed);
  const std::string_view bytes = file.bytes();
  try {
    read(bytes);
  } catch (const Error& error) {
    throw Error("{}: {}", file.path(), error.what());
  }
}

// 3 for "rank3.safetensors". Variants such as "rank3_raw.safetensors" hold other things.
std::optional<int64_t> RankOfFile(std::string_view path) {
  constexpr std::string_view kStart = "rank";
  constexpr std::string_view kEnd = ".safetensors";
  const std::string name = Lowercase(FileName(path));
  if (!name.starts_with(kStart) || !name.ends_with(kEnd)) return std::nullopt;
  return ParseInteger(name.substr(kStart.size(), name.size() - kStart.size() - kEnd.size()));
}

bool IsTensorRtFile(const ListedFile& file) {
  return FileName(file.path) == kMetaFileName || RankOfFile(file.path);
}

// What SGLang's recorder saves with torch.save().
bool IsTorchArchive(const ListedFile& file) { return file.named && file.path.ends_with(".pt"); }

bool IsSglangFile(const ListedFile& file) {
  if (!file.named && !file.path.ends_with(".json")) return false;
  const InputFile contents(file, /*salvage=*/true);
  MarkAsSkipped(file.path);  // Whoever reads it opens it again.
  return HasLeadingJsonKey(contents.head(), {kSglangKey});
}

// A safetensors file is the length of a JSON header, that header, and the tensors' bytes.
void AddSafetensors(std::string_view bytes, int32_t experts, TokensByKey& sums) {
  uint64_t header_bytes = 0;
  if (bytes.size() >= sizeof header_bytes)
    std::memcpy(&header_bytes, bytes.data(), sizeof header_bytes);
  if (header_bytes == 0 || header_bytes > bytes.size() - sizeof header_bytes) {
    throw Error("offset 0: is cut short or not a safetensors file; copy it again");
  }
  const std::string_view data = bytes.substr(sizeof header_bytes + header_bytes);
  JsonParser parser;
  const JsonValue header = parser.Parse(bytes.substr(sizeof header_bytes, header_bytes), bytes);
  for (const JsonValue tensor : header.Object()) {
    if (tensor.key() == "__metadata__") continue;
    const std::vector<std::string_view> key = Split(tensor.key(), '_');
    const std::optional<int64_t> iteration = ParseInteger(key.front());
    const std::optional<int64_t> layer = ParseInteger(key.back());
    if (key.size() != 2 || !iteration || !layer || !std::in_range<int32_t>(*iteration) ||
        !std::in_range<int32_t>(*layer)) {
      throw Error("tensor \"{}\": its name is not ITERATION_LAYER, as expert statistics have it",
                  tensor.key());
    }
    if (tensor["dtype"].IfString() != "I64" ||
        tensor["shape"].Integers() != std::vector<int64_t>{experts}) {
      throw Error("tensor \"{}\": is not {} counts of type I64, as {} has it", tensor.key(),
                  experts, kMetaFileName);
    }
    std::vector<int64_t> counts(experts);
    const auto tensor_bytes = static_cast<int64_t>(counts.size() * sizeof(int64_t));
    const std::vector<int64_t> range = tensor["data_offsets"].Integers();
    if (range.size() != 2 || range[0] < 0 || range[0] > std::ssize(data) - tensor_bytes ||
        range[1] != range[0] + tensor_bytes) {
      throw Error("tensor \"{}\": its data is cut short or misplaced; copy the file again",
                  tensor.key());
    }
    std::memcpy(counts.data(), data.data() + range[0], tensor_bytes);
    if (*std::min_element(counts.begin(), counts.end()) < 0) {
      throw Error("tensor \"{}\": holds a negative count", tensor.key());
    }
    std::vector<double>& sum =
        sums[{static_cast<int32_t>(*layer), static_cast<int32_t>(*iteration)}];
    sum.resize(experts);
    std::transform(sum.begin(), sum.end(), counts.begin(), sum.begin(), std::plus<double>());
  }
}

// A missing rank would silently take its tokens away and give its experts to the others.
std::vector<ListedFile> RankFiles(std::span<const ListedFile> files, const std::string& meta) {
  std::map<int64_t, ListedFile> by_rank;
  for (const ListedFile& file : files) {
    const std::optional<int64_t> rank = RankOfFile(file.path);
    if (rank && !by_rank.emplace(*rank, file).second) {
      throw Error("{} and {} are both rank {}; give the folder of one run", by_rank[*rank].path,
                  file.path, *rank);
    }
  }
  std::vector<ListedFile> in_order;
  for (int64_t rank = 0; rank < std::max<int64_t>(std::ssize(by_rank), 1); ++rank) {
    if (!by_rank.contains(rank)) {
      throw Error("{}: rank{}.safetensors is missing beside it; copy every rank's file", meta,
                  rank);
    }
    in_order.push_back(by_rank[rank]);
  }
  return in_order;
}

void RequireEveryPair(const TokensByKey& sums, const std::string& meta) {
  if (sums.empty()) throw Error("{}: the rank files beside it hold no counts", meta);
  std::set<int32_t> layers;
  std::set<int32_t> iterations;
  for (const auto& [key, tokens] : sums) {
    layers.insert(key.first);
    iterations.insert(key.second);
  }
  for (const int32_t layer : layers) {
    for (const int32_t iteration : iterations) {
      if (sums.contains({layer, iteration})) continue;
      throw Error("{}: no rank has counts for layer {} in iteration {}; record them again", meta,
                  layer, iteration);
    }
  }
}

ExpertCounts ReadTensorRt(std::span<const ListedFile> files) {
  const auto meta = std::find_if(files.begin(), files.end(), [](const ListedFile& file) {
    return FileName(file.path) == kMetaFileName;
  });
  if (meta == files.end()) {
    throw Error("{}: {} is missing beside it; give the whole folder of expert statistics",
                std::find_if(files.begin(), files.end(), IsTensorRtFile)->path, kMetaFileName);
  }
  ExpertCounts counts{.format = "TensorRT-LLM"};
  ReadFile(*meta, [&](std::string_view text) {
    JsonParser parser;
    const JsonValue info = parser.Parse(text);
    counts.experts = static_cast<int32_t>(info["num_experts"].Integer(1, kMaxExperts));
    if (const JsonValue chosen = info["num_experts_per_token"]) {
      counts.experts_per_token = static_cast<int32_t>(chosen.Integer(1, kMaxExperts));
    }
  });
  const std::vector<ListedFile> rank_files = RankFiles(files, meta->path);
  counts.ep_size = static_cast<int32_t>(rank_files.size());
  counts.notes.Add(NoteId::kNotRankCountFiles, "Files other than rank<N>.safetensors were skipped.",
                   std::ssize(files) - std::ssize(rank_files) - 1);
  TokensByKey sums;
  for (const ListedFile& file : rank_files) {
    ReadFile(file, [&](std::string_view bytes) { AddSafetensors(bytes, counts.experts, sums); });
  }
  RequireEveryPair(sums, meta->path);
  for (auto& [key, tokens] : sums)
    counts.layers.push_back({key.first, key.second, std::move(tokens)});
  return counts;
}

// Returns the number of layers.
int32_t AddSglangStep(JsonValue layers, int32_t iteration, ExpertCounts& counts) {
  int32_t layer = 0;
  for (const JsonValue experts : layers.Array()) {
    LayerCounts& added = counts.layers.emplace_back(LayerCounts{layer++, iteration});
    for (const JsonValue tokens : experts.Array()) {
      if (tokens.Real() < 0 || tokens.Real() > kMaxTokens) tokens.Refuse("a count of tokens");
      added.tokens.push_back(tokens.Real());
    }
    const size_t expected = counts.layers.front().tokens.size();
    if (added.tokens.size() != expected) {
      throw Error("layer {} has {} experts and layer 0 has {}; all should have the same",
                  added.layer, added.tokens.size(), expected);
    }
  }
  return layer;
}

ExpertCounts ParseSglang(std::string_view text) {
  JsonParser parser;
  const JsonValue table = parser.Parse(text)[kSglangKey].Array();
  ExpertCounts counts{.format = "SGLang", .has_iterations = table.at(0).at(0).is_array()};
  if (counts.has_iterations) {
    int32_t iteration = 0;
    for (const JsonValue step : table) {
      if (AddSglangStep(step, iteration++, counts) != std::ssize(table.at(0))) {
        throw Error("step {} has other layers than step 0", iteration - 1);
      }
    }
  } else {
    AddSglangStep(table, 0, counts);
  }
  if (counts.layers.empty() || counts.layers.front().tokens.empty()) {
    throw Error("\"{}\" holds no counts", kSglangKey);
  }
  counts.experts = static_cast<int32_t>(counts.layers.front().tokens.size());
  std::stable_sort(counts.layers.begin(), counts.layers.end(),
                   [](const LayerCounts& a, const LayerCounts& b) { return a.layer < b.layer; });
  return counts;
}

}  // namespace

bool HoldExpertCounts(std::span<const std::string> paths) {
  const std::vector<ListedFile> files = ListFiles(paths);
  return std::any_of(files.begin(), files.end(), [](const ListedFile& file) {
    return IsTensorRtFile(file) || IsTorchArchive(file) || IsSglangFile(file);
  });
}

ExpertCounts ReadExpertCounts(std::span<const std::string> paths) {
  std::vector<ListedFile> files = ListFiles(paths);
  if (std::any_of(files.begin(), files.end(), IsTensorRtFile)) return ReadTensorRt(files);
  if (const auto archive = std::find_if(files.begin(), files.end(), IsTorchArchive);
      archive != files.end()) {
    throw Error(
        "{}: PyTorch archives are not read; save the counts as JSON: json.dump("
        "{{\"logical_count\": torch.load(PATH)[\"logical_count\"].tolist()}}, FILE)",
        archive->path);
  }
  const size_t others = std::erase_if(files, std::not_fn(IsSglangFile));
  if (files.empty()) {
    throw Error(
        "{}: holds no expert counts; give TensorRT-LLM's folder of statistics, or JSON with "
        "SGLang's \"{}\"",
        Join(paths, ", "), kSglangKey);
  }
  if (files.size() > 1) {
    throw Error("{} and {} both hold SGLang's counts; give one", files[0].path, files[1].path);
  }
  ExpertCounts counts;
  ReadFile(files.front(), [&](std::string_view text) { counts = ParseSglang(text); });
  counts.notes.Add(NoteId::kNotSglangCountFiles, "Files without SGLang's counts were skipped.",
                   static_cast<int64_t>(others));
  return counts;
}

std::vector<std::vector<double>> TokensOfLoadedLayers(const ExpertCounts& counts) {
  std::map<int32_t, std::vector<double>> sums;
  for (const LayerCounts& layer : counts.layers) {
    if (*std::max_element(layer.tokens.begin(), layer.tokens.end()) == 0) continue;
    std::vector<double>& sum = sums[layer.layer];
    sum.resize(layer.tokens.size());
    std::transform(sum.begin(), sum.end(), layer.tokens.begin(), sum.begin(), std::plus<>());
  }
  std::vector<std::vector<double>> layers;
  layers.reserve(sums.size());
  for (auto& [layer, tokens] : sums) layers.push_back(std::move(tokens));
  return layers;
}

}  // namespace commreplay
