#include "sim/corrections_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr auto kKeys = std::to_array<std::string_view>(
    {"op", "ranks", "ranks_per_domain", "algorithm", "protocol", "factors"});

[[noreturn]] void Refuse(std::string_view path, const toml::node& node, std::string_view fault) {
  throw Error("{}: line {}: {} {}", path, node.source().begin.line, kCorrectionsKey, fault);
}

// `parse` gives nothing for a value that is not what `need` says.
auto ValueOf(const toml::table& table, std::string_view key, std::string_view need,
             std::string_view path, const auto& parse) {
  const toml::node* node = table.get(key);
  if (node == nullptr) Refuse(path, table, fmt::format("lack {}", key));
  const auto value = parse(*node);
  if (!value) Refuse(path, *node, fmt::format("need as {} {}", key, need));
  return *value;
}

std::optional<int32_t> CountIn(const toml::node& node) {
  const int64_t count = node.value_exact<int64_t>().value_or(0);
  if (count < 1 || count > kMaxRanks) return std::nullopt;
  return static_cast<int32_t>(count);
}

std::optional<CorrectionCurve> CurveIn(const toml::node& node) {
  if (!node.is_array() || node.as_array()->empty()) return std::nullopt;
  CorrectionCurve curve;
  for (const toml::node& element : *node.as_array()) {
    const toml::array* pair = element.as_array();
    if (pair == nullptr || pair->size() != 2) return std::nullopt;
    const auto bytes = static_cast<double>((*pair)[0].value_exact<int64_t>().value_or(0));
    const double factor = (*pair)[1].value_or(0.0);
    const bool is_possible =
        bytes >= 1 && factor >= 1 / kMostCorrection && factor <= kMostCorrection;
    if (!is_possible || !curve.emplace(bytes, factor).second) return std::nullopt;
  }
  return curve;
}

void AddCurve(const toml::table& table, std::string_view path, Corrections& corrections) {
  for (const auto& [key, node] : table) {
    if (std::ranges::count(kKeys, key.str()) > 0) continue;
    Refuse(path, node,
           fmt::format("have no key {}; put it under its own [table]", Printable(key.str())));
  }
  const auto named = [&](std::string_view key, std::string_view need, auto parse) {
    return ValueOf(table, key, need, path, [&](const toml::node& node) {
      return parse(node.value_or(std::string_view()));
    });
  };
  const int32_t ranks = ValueOf(table, "ranks", "a whole number from 1", path, CountIn);
  const RunKind kind =
      RunKindOf(named("op", "a name such as \"all_reduce\"", ParseOpOrSendrecv), ranks,
                ValueOf(table, "ranks_per_domain", "a whole number from 1", path, CountIn),
                {named("algorithm", "a name such as \"ring\"", ParseAlgorithm),
                 named("protocol", "\"LL\", \"LL128\" or \"Simple\"", ParseProtocol)});
  const CorrectionCurve curve =
      ValueOf(table, "factors", "pairs such as [4096, 1.2], each size once", path, CurveIn);
  if (!corrections.curves[kind].emplace(ranks, curve).second) {
    Refuse(path, table, "repeat the op, ranks, algorithm and protocol of earlier ones");
  }
}

std::string FormatCurve(const CorrectionCurve& curve) {
  constexpr int kPairsPerLine = 5;
  std::string text;
  int count = 0;
  for (const auto& [bytes, factor] : curve) {
    text +=
        fmt::format("{}[{:.0f}, {}],", count++ % kPairsPerLine == 0 ? "\n  " : " ", bytes, factor);
  }
  return text;
}

}  // namespace

Corrections ReadCorrections(const toml::node& tables, std::string_view path) {
  if (!tables.is_array_of_tables()) Refuse(path, tables, "must be tables under [[corrections]]");
  Corrections corrections;
  for (const toml::node& table : *tables.as_array()) AddCurve(*table.as_table(), path, corrections);
  return corrections;
}

std::string FormatCorrections(const Corrections& corrections) {
  std::string text;
  for (const auto& [kind, curves] : corrections.curves) {
    for (const auto& [ranks, curve] : curves) {
      text += fmt::format(
          "\n{}[[{}]]\nop = \"{}\"\nranks = {}\nranks_per_domain = {}\nalgorithm = \"{}\"\n"
          "protocol = \"{}\"\nfactors = [{}\n]\n",
          text.empty() ? "# What the parameters miss, as [bytes, measured time over modelled].\n"
                       : "",
          kCorrectionsKey, Name(kind.op), ranks,
          kind.ranks_per_domain > 0 ? kind.ranks_per_domain : ranks, Name(kind.algorithm),
          Name(kind.protocol), FormatCurve(curve));
    }
  }
  return text;
}

}  // namespace commreplay
