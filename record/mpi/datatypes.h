#pragma once

#include <array>
#include <cstdint>

#include "record/mpi/abi.h"

namespace commreplay::record::mpi {

struct Datatype {
  int64_t bytes = 0;  // Of data, without a derived type's gaps.
  Element element = Element::kOther;
  uint8_t element_bytes = 0;
};

// Remembers what MPI said of the types in recent use.
class Datatypes {
 public:
  explicit Datatypes(const Abi& abi) : abi_(abi) {}

  const Datatype& Of(Word handle) {
    Entry& entry = EntryOf(handle);
    if (entry.handle != handle) entry = {handle, Describe(handle)};
    return entry.datatype;
  }

  // MPI gives a freed type's handle out again.
  void Forget(Word handle) { EntryOf(handle) = {}; }

 private:
  struct Entry {
    Word handle = 0;
    Datatype datatype;
  };

  Entry& EntryOf(Word handle) { return entries_[Scatter(handle) >> 56]; }
  [[nodiscard]] Datatype Describe(Word handle) const;

  const Abi& abi_;
  std::array<Entry, 256> entries_;
};

}  // namespace commreplay::record::mpi
