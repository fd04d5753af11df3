#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

namespace commreplay {

// A process id and a host's name, as a line's prefix spells them.
using WriterName = std::pair<int64_t, std::string_view>;

// Other output may be fused to a host's name, so that "node1" reads "-1node1". But "11-gpu" is no
// "1-gpu", and in containers the two may well have one process id. Gives the true host for each
// name that ends in another, unless what the two log shows that they are two processes.
std::map<WriterName, std::string_view> FindFusedHosts(std::string_view log);

}  // namespace commreplay
