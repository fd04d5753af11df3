#include "trace/choice.h"

#include <array>
#include <cctype>
#include <cstddef>
#include <span>
#include <string>

namespace commreplay {
namespace {

constexpr auto kAlgorithmNames =
    std::to_array<std::string_view>({"unknown", "tree", "ring", "CollNet direct", "CollNet chain",
                                     "NVLS", "NVLS tree", "PAT", "symmetric", "local", "direct"});
static_assert(kAlgorithmNames.size() == static_cast<size_t>(Algorithm::kDirect) + 1);

constexpr auto kProtocolNames =
    std::to_array<std::string_view>({"unknown", "LL", "LL128", "Simple"});

std::string Folded(std::string_view name) {
  std::string folded;
  for (const unsigned char letter : name) {
    if (letter != ' ' && letter != '_') folded += static_cast<char>(std::tolower(letter));
  }
  return folded;
}

// The first name stands for what is unknown, and is no name.
template <typename Enum>
std::optional<Enum> Find(std::span<const std::string_view> names, std::string_view name) {
  const std::string wanted = Folded(name);
  for (size_t index = 1; index < names.size(); ++index) {
    if (Folded(names[index]) == wanted) return static_cast<Enum>(index);
  }
  return std::nullopt;
}

}  // namespace

std::string_view Name(Algorithm algorithm) {
  return kAlgorithmNames.at(static_cast<size_t>(algorithm));
}

std::string_view Name(Protocol protocol) {
  return kProtocolNames.at(static_cast<size_t>(protocol));
}

std::optional<Algorithm> ParseAlgorithm(std::string_view name) {
  return Find<Algorithm>(kAlgorithmNames, name);
}

std::optional<Protocol> ParseProtocol(std::string_view name) {
  return Find<Protocol>(kProtocolNames, name);
}

}  // namespace commreplay
