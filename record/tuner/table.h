#pragma once

#include <array>
#include <string_view>

// The tuner plugin's table, as `tune` writes it and the plugin reads it:
//
//   all_reduce:8:1024-65536:tree:ll,all_gather:*:0-1048576:*:simple
//   op:ranks:first-last bytes:algorithm:protocol
//
// The first row that matches counts, and * matches anything. The variable holds the table itself,
// and not a path: a rank that missed the file would choose unlike its peers, and hang them.
namespace commreplay::record::tuner {

inline constexpr const char* kTableVariable = "COMMREPLAY_TUNER_TABLE";
inline constexpr std::string_view kAny = "*";

// Each name's place is NCCL's number for it.
inline constexpr auto kFunctions = std::to_array<std::string_view>(
    {"broadcast", "reduce", "all_gather", "reduce_scatter", "all_reduce"});
inline constexpr auto kAlgorithms = std::to_array<std::string_view>(
    {"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"});
inline constexpr auto kProtocols = std::to_array<std::string_view>({"ll", "ll128", "simple"});

}  // namespace commreplay::record::tuner
