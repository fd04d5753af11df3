#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// ASTRA-sim lays ranks out on a grid, which its network file gives as "npus_count: [ 4, 2 ]". The
// first dimension varies fastest. A collective's involved_dim says which dimensions it spans.
namespace commreplay::chakra {

using NetworkShape = std::vector<int32_t>;  // Ranks along each dimension.

bool IsNetworkFile(std::string_view text);
NetworkShape ParseNetworkFile(std::string_view text);

int32_t RanksIn(const NetworkShape& shape);

// The ranks that differ from `rank` only along the involved dimensions, in rising order.
std::vector<int32_t> MembersAlong(const NetworkShape& shape, const std::vector<bool>& involved,
                                  int32_t rank);

}  // namespace commreplay::chakra
