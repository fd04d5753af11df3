#pragma once

#include <cstdint>
#include <string_view>

#include "record/nccl/records.h"

namespace commreplay::record::nccl {

// Gives a name's place in one of records.h's lists. NCCL's names are literals, so one at a known
// address need not be read again.
template <const auto& kList>
class NameCodes {
 public:
  uint8_t operator()(const char* name) {
    Known& known = known_[reinterpret_cast<uintptr_t>(name) % kSlots];
    if (known.name != name) [[unlikely]] {
      known = {name, name == nullptr ? uint8_t{0} : Find(name)};
    }
    return known.code;
  }

 private:
  static constexpr size_t kSlots = 13;

  struct Known {
    const char* name = nullptr;
    uint8_t code = 0;
  };

  static bool IsNamed(std::string_view entry, std::string_view name) { return entry == name; }
  // Through 2.30, uint8 is the one type that NCCL has no name for.
  static bool IsNamed(const DataType& entry, std::string_view name) {
    return entry.name == (name == "Unknown" ? "ncclUint8" : name);
  }

  static uint8_t Find(std::string_view name) {
    for (size_t code = 1; code < kList.size(); ++code) {
      if (IsNamed(kList[code], name)) return static_cast<uint8_t>(code);
    }
    return 0;
  }

  Known known_[kSlots];
};

}  // namespace commreplay::record::nccl
