#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace commreplay {

// NCCL's algorithms, then what stands in for one where NCCL has no choice to make: a copy in a
// group of one, and sends straight to their peers.
enum class Algorithm : uint8_t {
  kUnknown,
  kTree,
  kRing,
  kCollNetDirect,
  kCollNetChain,
  kNvls,
  kNvlsTree,
  kPat,
  kSymmetric,  // A kernel for buffers in registered windows.
  kLocal,
  kDirect,
};

enum class Protocol : uint8_t { kUnknown, kLl, kLl128, kSimple };

// How NCCL runs a call.
struct Choice {
  Algorithm algorithm = Algorithm::kUnknown;
  Protocol protocol = Protocol::kUnknown;
  uint8_t channels = 0;  // 0 if unknown.

  friend bool operator==(const Choice&, const Choice&) = default;
};

// As results spell them: "ring", "NVLS tree", "LL128".
std::string_view Name(Algorithm algorithm);
std::string_view Name(Protocol protocol);

// These take the names above and NCCL's own, such as "NVLS_TREE" and "NVLSTree", in any case.
std::optional<Algorithm> ParseAlgorithm(std::string_view name);
std::optional<Protocol> ParseProtocol(std::string_view name);

}  // namespace commreplay
