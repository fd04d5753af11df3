#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "sim/system.h"
#include "trace/choice.h"
#include "trace/op.h"

// The environment variables that steer NCCL's choice.
namespace commreplay {

inline constexpr int32_t kMaxNcclChannels = 64;

// Returns false for a name that the simulator does not follow. An Error for a value that NCCL
// would refuse.
bool SetNcclVariable(std::string_view name, std::string_view value, NcclVariables& variables);

// Those that are set, by NCCL's names.
std::map<std::string, std::string> NamedValuesOf(const NcclVariables& variables);

// What NCCL_ALGO and NCCL_PROTO leave to each op.
class AllowedChoices {
 public:
  // An Error that names the variable, if NCCL would refuse its value.
  explicit AllowedChoices(const NcclVariables& variables = {});

  [[nodiscard]] bool Allows(Op op, Algorithm algorithm) const {
    return Has(algorithms_, op, algorithm);
  }
  [[nodiscard]] bool Allows(Op op, Protocol protocol) const {
    return Has(protocols_, op, protocol);
  }
  // A protocol that NCCL_PROTO leaves on is used even where NCCL would not trust it.
  [[nodiscard]] bool SetsProtocols(Op op) const {
    return protocols_.at(static_cast<size_t>(op)) != kUnset;
  }

  // Lists for single ops, as in "ring;allreduce:tree", came with NCCL 2.24.
  [[nodiscard]] bool names_ops() const { return names_ops_; }

 private:
  static constexpr uint32_t kUnset = ~uint32_t{0};
  using Masks = std::array<uint32_t, kOpCount>;  // A bit for each enumerator.

  static bool Has(const Masks& masks, Op op, auto value) {
    return (masks.at(static_cast<size_t>(op)) >> static_cast<int>(value) & 1) != 0;
  }
  Masks Parse(std::string_view variable, std::string_view text);

  bool names_ops_ = false;
  Masks algorithms_;
  Masks protocols_;
};

}  // namespace commreplay
