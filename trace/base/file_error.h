#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "trace/base/error.h"

namespace commreplay {

// An Error that reads "PATH: reason", for callers that list the two apart.
class FileError : public Error {
 public:
  template <typename... Args>
  FileError(std::string_view path, fmt::format_string<Args...> reason, Args&&... args)
      : Error("{}: {}", path, fmt::format(reason, std::forward<Args>(args)...)),
        reason_offset_(path.size() + 2) {}

  [[nodiscard]] std::string reason() const { return what() + reason_offset_; }

 private:
  size_t reason_offset_;
};

}  // namespace commreplay
