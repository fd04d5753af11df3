#pragma once

#include <bit>
#include <cstdint>

#include "record/mpi/records.h"
#include "record/writer.h"

namespace commreplay::record::mpi {

// 0 for a record that was dropped.
inline Reference ReferenceTo(const Writer& writer, const void* place) {
  return place == nullptr ? 0 : static_cast<Reference>(writer.NumberOf(place) + 1);
}

// Writes a list of Run or of Share, in the memory of one record.
class ListWriter {
 public:
  explicit ListWriter(Writer& writer) : writer_(writer) {}

  void Add(auto item) {
    if (part_.count == ListRecord::kCapacity) part_ = {.previous = Finish()};
    part_.items[part_.count++] = std::bit_cast<uint64_t>(item);
  }

  Reference Finish() { return ReferenceTo(writer_, writer_.Append(part_)); }

 private:
  Writer& writer_;
  ListRecord part_;
};

}  // namespace commreplay::record::mpi
