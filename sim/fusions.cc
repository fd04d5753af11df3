#include "sim/fusions.h"

#include <algorithm>
#include <tuple>

#include "trace/launch.h"

namespace commreplay {

std::vector<Fusion> FusionsOf(const Program& program) {
  constexpr double kSizeRatio = 4;
  const auto kind_of = [&](int32_t index) {
    const Call& call = program.calls[index];
    return std::tuple(call.group_slot, call.op, call.dtype, call.reduction);
  };
  const auto bytes_of = [&](int32_t index) {
    return static_cast<double>(Bytes(program.calls[index]).value_or(0));
  };
  const auto may_fuse = [](const Call& call) {
    return call.coalesced && !IsExchange(call.op) && Bytes(call).value_or(0) > 0;
  };
  if (std::ranges::none_of(program.calls, may_fuse)) return {};

  std::vector<Fusion> fusions(program.calls.size());
  std::vector<int32_t> calls;
  for (const Launch& launch : Launches(program)) {
    calls.clear();
    for (int32_t index = launch.first_call; index < launch.end_call; ++index) {
      if (may_fuse(program.calls[index])) calls.push_back(index);
    }
    std::ranges::sort(calls, {},
                      [&](int32_t index) { return std::pair(kind_of(index), bytes_of(index)); });
    for (auto first = calls.begin(); first != calls.end();) {
      const auto end = std::find_if(first, calls.end(), [&](int32_t index) {
        return kind_of(index) != kind_of(*first) ||
               bytes_of(index) >= kSizeRatio * bytes_of(*first);
      });
      Fusion fusion{.calls = static_cast<int32_t>(end - first)};
      for (auto call = first; call != end; ++call) fusion.bytes += bytes_of(*call);
      for (; first != end; ++first) fusions[*first] = fusion;
    }
  }
  return fusions;
}

}  // namespace commreplay
