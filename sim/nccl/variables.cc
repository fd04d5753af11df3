#include "sim/nccl/variables.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr std::string_view kAlgo = "NCCL_ALGO";
constexpr std::string_view kProto = "NCCL_PROTO";

// A limit's old name stands after its new one.
constexpr auto kLimits = std::to_array<std::pair<std::string_view, int32_t NcclVariables::*>>({
    {"NCCL_MIN_NCHANNELS", &NcclVariables::min_nchannels},
    {"NCCL_MAX_NCHANNELS", &NcclVariables::max_nchannels},
    {"NCCL_MIN_CTAS", &NcclVariables::min_ctas},
    {"NCCL_MAX_CTAS", &NcclVariables::max_ctas},
    {"NCCL_MIN_NRINGS", &NcclVariables::min_nchannels},
    {"NCCL_MAX_NRINGS", &NcclVariables::max_nchannels},
});
constexpr size_t kCurrentLimits = 4;

uint32_t BitOf(std::string_view variable, std::string_view name) {
  if (variable == kProto) {
    if (const std::optional<Protocol> protocol = ParseProtocol(name)) {
      return 1U << static_cast<int>(*protocol);
    }
    throw Error("{}: \"{}\" is no protocol; those are LL, LL128 and Simple", variable, name);
  }
  const std::optional<Algorithm> algorithm = ParseAlgorithm(name);
  if (!algorithm || *algorithm > Algorithm::kPat) {
    throw Error(
        "{}: \"{}\" is no algorithm; those are Tree, Ring, CollNetDirect, CollNetChain, NVLS, "
        "NVLSTree and PAT",
        variable, name);
  }
  return 1U << static_cast<int>(*algorithm);
}

uint32_t MaskOf(std::string_view variable, std::string_view list) {
  const bool is_inverted = list.starts_with('^');
  uint32_t mask = 0;
  for (const std::string_view name : Split(list.substr(is_inverted ? 1 : 0), ',')) {
    if (!name.empty()) mask |= BitOf(variable, name);
  }
  return is_inverted ? ~mask : mask;
}

Op TunedOpNamed(std::string_view variable, std::string_view name) {
  const std::optional<Op> op = ParseOp(name);
  if (!op || !(Reduces(*op) || op == Op::kAllGather || op == Op::kBroadcast)) {
    throw Error("{}: \"{}\" is none of AllReduce, AllGather, ReduceScatter, Broadcast and Reduce",
                variable, name);
  }
  return *op;
}

}  // namespace

bool SetNcclVariable(std::string_view name, std::string_view value, NcclVariables& variables) {
  if (name == kAlgo || name == kProto) {
    (name == kAlgo ? variables.algo : variables.proto) = value;
    static_cast<void>(AllowedChoices(variables));
    return true;
  }
  const auto* limit = std::ranges::find(kLimits, name, [](const auto& one) { return one.first; });
  if (limit == kLimits.end()) return false;
  const std::optional<int64_t> channels = ParseInteger(value);
  if (!channels) throw Error("{}: \"{}\" is no number of channels", name, value);
  // NCCL ignores these, and takes any other limit below one for one.
  constexpr int64_t kNotSet = -2;
  if (*channels == kNotSet || (*channels < 1 && name.ends_with("_CTAS"))) return true;
  variables.*limit->second =
      static_cast<int32_t>(std::clamp<int64_t>(*channels, 1, kMaxNcclChannels));
  return true;
}

std::map<std::string, std::string> NamedValuesOf(const NcclVariables& variables) {
  std::map<std::string, std::string> values;
  if (!variables.algo.empty()) values.emplace(kAlgo, variables.algo);
  if (!variables.proto.empty()) values.emplace(kProto, variables.proto);
  for (const auto& [name, limit] : std::span(kLimits).first(kCurrentLimits)) {
    if (variables.*limit > 0) values.emplace(name, std::to_string(variables.*limit));
  }
  return values;
}

AllowedChoices::AllowedChoices(const NcclVariables& variables)
    : algorithms_(Parse(kAlgo, variables.algo)), protocols_(Parse(kProto, variables.proto)) {}

AllowedChoices::Masks AllowedChoices::Parse(std::string_view variable, std::string_view text) {
  Masks masks;
  masks.fill(kUnset);
  if (text.empty()) return masks;
  bool is_first = true;
  for (const std::string_view entry : Split(text, ';')) {
    if (entry.empty()) continue;
    if (const size_t colon = entry.find(':'); colon != std::string_view::npos) {
      const Op op = TunedOpNamed(variable, entry.substr(0, colon));
      masks.at(static_cast<size_t>(op)) = MaskOf(variable, Trim(entry.substr(colon + 1)));
      names_ops_ = true;
    } else if (is_first) {
      masks.fill(MaskOf(variable, entry));
    } else {
      throw Error("{}: only the first list may lack an op, as in \"ring;allreduce:tree\"",
                  variable);
    }
    is_first = false;
  }
  return masks;
}

}  // namespace commreplay
