// An NCCL tuner plugin that steers the calls in its table, and leaves all else to NCCL: other
// calls, the channels, and pairs of algorithm and protocol that NCCL has barred.

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "record/tuner/table.h"
#include "record/tuner/tuner_api.h"

namespace commreplay::record::tuner {
namespace {

constexpr const char* kName = "commreplay";

// Empty matches anything.
using Pattern = std::optional<uint64_t>;

struct Row {
  Pattern function;
  Pattern ranks;
  uint64_t first_bytes = 0;
  uint64_t last_bytes = UINT64_MAX;
  Pattern algorithm;
  Pattern protocol;
};

// Those for one communicator.
using Rows = std::vector<Row>;

bool Matches(const Pattern& pattern, uint64_t value) { return pattern.value_or(value) == value; }

std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(piece.size() + 1, text.size()));
  return piece;
}

bool ReadNumber(std::string_view text, uint64_t& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

bool ReadRanks(std::string_view text, Pattern& ranks) {
  return text == kAny || ReadNumber(text, ranks.emplace());
}

bool ReadSizes(std::string_view text, Row& row) {
  return text == kAny || (ReadNumber(TakeUntil(text, '-'), row.first_bytes) &&
                          ReadNumber(text, row.last_bytes) && row.first_bytes <= row.last_bytes);
}

bool ReadName(std::string_view text, std::span<const std::string_view> names, Pattern& number) {
  if (text == kAny) return true;
  number = std::ranges::find(names, text) - names.begin();
  return *number < names.size();
}

bool ReadRow(std::string_view text, Row& row) {
  return ReadName(TakeUntil(text, ':'), kFunctions, row.function) &&
         ReadRanks(TakeUntil(text, ':'), row.ranks) && ReadSizes(TakeUntil(text, ':'), row) &&
         ReadName(TakeUntil(text, ':'), kAlgorithms, row.algorithm) &&
         ReadName(text, kProtocols, row.protocol);
}

int Init(size_t ranks, size_t /*nodes*/, Logger /*log*/, void** context) {
  *context = nullptr;
  const char* const table = std::getenv(kTableVariable);
  auto rows = std::make_unique<Rows>();
  for (std::string_view rest = table != nullptr ? table : ""; !rest.empty();) {
    const std::string_view text = TakeUntil(rest, ',');
    Row row;
    if (!ReadRow(text, row)) {
      // NCCL's logger is silent by default.
      std::fprintf(stderr,
                   "commreplay: %s: \"%.*s\" is no row; one reads all_reduce:8:0-4096:tree:ll\n",
                   kTableVariable, static_cast<int>(text.size()), text.data());
      return kInvalidArgument;
    }
    if (Matches(row.ranks, ranks)) rows->push_back(row);
  }
  *context = rows.release();
  return 0;
}

int InitV5(void** context, uint64_t /*communicator*/, size_t ranks, size_t nodes, Logger log,
           NvlinkDomains* /*domains*/, ModelConstants* /*constants*/) {
  return Init(ranks, nodes, log, context);
}

// Of the pairs that the row allows, the one that NCCL itself likes best. Null if all are barred.
float* CheapestOf(const Row& row, float* costs, int algorithms, int protocols) {
  float* cheapest = nullptr;
  for (int pair = 0; pair < algorithms * protocols; ++pair) {
    if (!Matches(row.algorithm, pair / protocols) || !Matches(row.protocol, pair % protocols) ||
        costs[pair] == kBarred) {
      continue;
    }
    if (cheapest == nullptr || costs[pair] < *cheapest) cheapest = costs + pair;
  }
  return cheapest;
}

int Choose(void* context, int function, size_t bytes, int /*pipelined*/, float** costs,
           int algorithms, int protocols, int* /*channels*/) {
  if (context == nullptr) return 0;
  for (const Row& row : *static_cast<const Rows*>(context)) {
    if (!Matches(row.function, function) || bytes < row.first_bytes || bytes > row.last_bytes) {
      continue;
    }
    float* const cost = CheapestOf(row, reinterpret_cast<float*>(costs), algorithms, protocols);
    if (cost != nullptr) *cost = 0;
    break;
  }
  return 0;
}

int ChooseV4(void* context, int function, size_t bytes, int pipelined, float** costs,
             int algorithms, int protocols, int /*is_registered*/, int* channels) {
  return Choose(context, function, bytes, pipelined, costs, algorithms, protocols, channels);
}

int Finalize(void* context) {
  const std::unique_ptr<Rows> rows(static_cast<Rows*>(context));
  return 0;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {
TunerV3 ncclTunerPlugin_v3 = {kName, Init, Choose, Finalize};
TunerV4 ncclTunerPlugin_v4 = {kName, Init, ChooseV4, Finalize};
TunerV5 ncclTunerPlugin_v5 = {kName, InitV5, ChooseV4, Finalize};
}
#pragma GCC visibility pop

}  // namespace commreplay::record::tuner
