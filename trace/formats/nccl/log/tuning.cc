#include "trace/formats/nccl/log/tuning.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "trace/base/text.h"

namespace commreplay {
namespace {

// By NCCL_ALGO_* and NCCL_PROTO_*.
constexpr std::array kAlgorithms = {
    Algorithm::kTree,         Algorithm::kRing, Algorithm::kCollNetDirect,
    Algorithm::kCollNetChain, Algorithm::kNvls, Algorithm::kNvlsTree,
    Algorithm::kPat};
constexpr std::array kProtocols = {Protocol::kLl, Protocol::kLl128, Protocol::kSimple};

using Words = std::vector<std::string_view>;

std::string_view After(const Words& words, std::string_view label) {
  const auto found = std::ranges::find(words, label);
  return words.end() - found >= 2 ? found[1] : std::string_view();
}

template <typename Enum, size_t kCount>
Enum Numbered(const std::array<Enum, kCount>& values, std::string_view word) {
  const int64_t number = ParseInteger(word).value_or(-1);
  return number >= 0 && number < std::ssize(values) ? values[number] : Enum::kUnknown;
}

// "channel{Lo..Hi}={4..7}" is four.
uint8_t CountChannels(std::string_view word) {
  const Words ends = Split(word.substr(word.rfind('{') + 1), '.');
  if (ends.size() != 3 || !Contains(ends[2], "}")) return 0;
  const int64_t low = ParseInteger(ends[0]).value_or(-1);
  const int64_t high = ParseInteger(ends[2].substr(0, ends[2].find('}'))).value_or(-1);
  return low >= 0 && high >= low && high < UINT8_MAX ? static_cast<uint8_t>(high - low + 1) : 0;
}

Choice NamedChoice(const Words& words) {
  const auto channels = std::ranges::find_if(
      words, [](std::string_view word) { return word.starts_with("channel{"); });
  return {ParseAlgorithm(After(words, "Algo")).value_or(Algorithm::kUnknown),
          ParseProtocol(After(words, "proto")).value_or(Protocol::kUnknown),
          channels == words.end() ? uint8_t{0} : CountChannels(*channels)};
}

}  // namespace

std::optional<TuningMessage> ParseTuningMessage(std::string_view text) {
  if (!Contains(text, " Bytes -> ")) return std::nullopt;
  const Words words = Split(text, ' ');
  const auto unit = std::ranges::find(words, "Bytes");
  const std::optional<int64_t> bytes =
      unit == words.begin() ? std::nullopt : ParseInteger(unit[-1]);
  if (!bytes) return std::nullopt;
  TuningMessage message{.op = ParseOp(words[0].substr(0, words[0].find(':'))), .bytes = *bytes};
  if (Contains(text, "[Symmetric]")) {
    const int64_t channels = ParseInteger(After(words, "nchannels")).value_or(0);
    message.choice.algorithm = Algorithm::kSymmetric;
    if (std::in_range<uint8_t>(channels)) message.choice.channels = static_cast<uint8_t>(channels);
  } else if (ParseInteger(After(words, "Algo"))) {
    message.is_whole_buffer = true;
    message.choice = {Numbered(kAlgorithms, After(words, "Algo")),
                      Numbered(kProtocols, After(words, "proto"))};
  } else {
    message.choice = NamedChoice(words);
  }
  return message.choice == Choice() ? std::nullopt : std::optional(message);
}

bool Describes(const TuningMessage& message, Op op, int64_t share_bytes,
               Maybe<int32_t> group_size) {
  if (message.op.value_or(op) != op) return false;
  const bool has_shares = op == Op::kAllGather || op == Op::kReduceScatter;
  if (!message.is_whole_buffer || !has_shares) return message.bytes == share_bytes;
  return group_size && message.bytes % *group_size == 0 &&
         message.bytes / *group_size == share_bytes;
}

}  // namespace commreplay
