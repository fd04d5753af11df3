#include "trace/transform/what_ifs.h"

#include <fmt/core.h>

#include <utility>

#include "trace/base/text.h"
#include "trace/transform/fit.h"
#include "trace/transform/rebalance.h"

namespace commreplay {
namespace {

using Setting = std::pair<std::string, std::string>;  // A flag, and its value unless a switch.

std::vector<Setting> SettingsOf(const WhatIfs& what_ifs) {
  std::vector<Setting> settings;
  const auto add = [&](const char* flag, const auto& value) {
    settings.emplace_back(flag, fmt::format("{}", value));
  };
  std::vector<std::string> casts;
  for (const auto& [op, dtype] : what_ifs.casts) {
    casts.push_back(fmt::format("{}={}", Name(op), Name(dtype)));
  }
  std::vector<std::string> overlapped;
  for (const Op op : what_ifs.overlap) overlapped.emplace_back(Name(op));

  if (what_ifs.rebalance) add("rebalance", "equal");
  if (what_ifs.without_stragglers) add("without-stragglers", "");
  if (what_ifs.scale.compute != 1) add("compute-scale", what_ifs.scale.compute);
  if (what_ifs.scale.host != 1) add("host-scale", what_ifs.scale.host);
  if (what_ifs.bucket_mb) add("bucket-mb", *what_ifs.bucket_mb);
  if (!casts.empty()) add("cast", Join(casts, ","));
  if (what_ifs.fuse_below_bytes) add("fuse-below", *what_ifs.fuse_below_bytes);
  if (!overlapped.empty()) add("overlap", Join(overlapped, ","));
  if (what_ifs.ranks) add("ranks", *what_ifs.ranks);
  if (!what_ifs.grow.empty()) add("grow", what_ifs.grow);
  return settings;
}

}  // namespace

bool NeedsPacing(const WhatIfs& what_ifs) {
  return what_ifs.without_stragglers || what_ifs.scale.compute != 1 || what_ifs.scale.host != 1 ||
         !what_ifs.overlap.empty();
}

std::vector<std::string> FlagsOf(const WhatIfs& what_ifs) {
  std::vector<std::string> words;
  for (const auto& [flag, value] : SettingsOf(what_ifs)) {
    words.push_back("--" + flag);
    if (!value.empty()) words.push_back(value);
  }
  return words;
}

Trace ApplyWhatIfs(Trace trace, const WhatIfs& what_ifs) {
  if (what_ifs.rebalance) trace = RebalanceEqually(std::move(trace));
  if (what_ifs.ranks) trace = FitToRanks(std::move(trace), *what_ifs.ranks);
  return trace;
}

}  // namespace commreplay
