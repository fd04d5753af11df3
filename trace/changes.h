#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "trace/group_role.h"

namespace commreplay {

// Which dimension of a job changed with its number of ranks.
struct Growth {
  enum Kind : uint8_t {
    kAllGroups,  // Every group changed with the job.
    kDimension,  // The groups along one dimension did.
    kReplicas,   // The whole job was repeated.
    kCut,        // The first ranks were kept.
  };
  Kind kind = kAllGroups;
  int32_t from_size = 0;  // The length of that dimension: 1 for replicas.
  int32_t to_size = 0;
  GroupRole role = GroupRole::kUnknown;  // Of the groups along it.
  bool communicates = true;              // Whether any call crosses it.

  friend bool operator==(const Growth&, const Growth&) = default;
};

std::string_view Name(Growth::Kind kind);

// For a headline: "data-parallel groups grew from 2 to 64".
std::string Describe(const Growth& growth);

// How a trace differs from the job that was recorded.
struct Changes {
  std::map<std::string, std::string> settings;  // Each what-if's flag, without dashes, and value.
  std::optional<Growth> growth;

  friend bool operator==(const Changes&, const Changes&) = default;
};

}  // namespace commreplay
