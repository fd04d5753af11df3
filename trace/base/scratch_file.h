#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "trace/base/stored_file.h"

namespace commreplay {

// Room in TMPDIR for what should not stay in memory. The file has no name, so nothing is left of it
// however the process ends. Where no file can be made, it is in memory after all.
class ScratchFile {
 public:
  ScratchFile();

  void Append(std::string_view bytes);
  [[nodiscard]] int64_t size_bytes() const { return size_bytes_; }

  // What was appended from `offset` on. It stays readable when this object is gone.
  [[nodiscard]] StoredFile From(int64_t offset) const;

 private:
  std::string folder_;
  std::shared_ptr<const Descriptor> descriptor_;
  int64_t size_bytes_ = 0;
};

}  // namespace commreplay
