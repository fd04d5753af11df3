#pragma once

#include <cstdint>
#include <string_view>

namespace commreplay {

// The kind of parallelism that a group serves, where the job describes it.
enum class GroupRole : uint8_t { kUnknown, kData, kTensor, kExpert, kPipeline };

std::string_view Name(GroupRole role);

// From a framework's words for a group, such as "TENSOR_MODEL_PARALLEL_GROUP", "mesh_dp" or "tp:0".
GroupRole RoleDescribedBy(std::string_view description);

}  // namespace commreplay
