#pragma once

#include <toml++/toml.h>

#include <string>
#include <string_view>

#include "sim/corrections.h"

// A system file's corrections: a table for each curve.
//
//   [[corrections]]
//   op = "all_reduce"
//   ranks = 32
//   ranks_per_domain = 8
//   algorithm = "tree"
//   protocol = "LL"
//   factors = [[2048, 1], [4096, 1.27]]
namespace commreplay {

inline constexpr std::string_view kCorrectionsKey = "corrections";

// Takes the value of that key. An Error names `path` and the line.
Corrections ReadCorrections(const toml::node& tables, std::string_view path);

std::string FormatCorrections(const Corrections& corrections);

}  // namespace commreplay
