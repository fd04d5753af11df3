#include "trace/group_role.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>
#include <string>
#include <vector>

#include "trace/base/text.h"

namespace commreplay {

std::string_view Name(GroupRole role) {
  constexpr std::array<std::string_view, 5> kNames = {"unknown", "data", "tensor", "expert",
                                                      "pipeline"};
  return kNames.at(static_cast<size_t>(role));
}

GroupRole RoleDescribedBy(std::string_view description) {
  std::string text = Lowercase(description);
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::isalpha(letter) == 0; }, ' ');
  const std::vector<std::string_view> words = Split(text, ' ');
  const auto has = [&](std::initializer_list<std::string_view> any) {
    return std::ranges::find_first_of(words, any) != words.end();
  };
  // A group of several dimensions, such as TENSOR_AND_DATA_PARALLEL_GROUP, holds replicas.
  if (has({"data", "dp", "edp", "ddp", "fsdp", "efsdp", "hsdp", "replicate"})) {
    return GroupRole::kData;
  }
  if (has({"expert", "ep", "etp"})) return GroupRole::kExpert;
  if (has({"tensor", "tp"})) return GroupRole::kTensor;
  if (has({"pipeline", "pp"})) return GroupRole::kPipeline;
  return GroupRole::kUnknown;
}

}  // namespace commreplay
