#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "trace/base/scratch_file.h"
#include "trace/formats/pytorch/kineto/profile_event.h"

namespace commreplay {

// Events in the order of their file, until its end shows whose they are and which of them matter.
// Each takes about ten bytes, as the words in which it differs from the one before, and a long log
// goes to a scratch file. So memory does not grow with the profile.
class EventLog {
 public:
  void Append(const ProfileEvent& event, std::string_view name);
  // A name is good only during the call.
  void ForEach(const std::function<void(const ProfileEvent&, std::string_view name)>& visit) const;

 private:
  using Words = std::array<uint64_t, sizeof(ProfileEvent) / sizeof(uint64_t)>;

  void AppendName(std::string_view name);

  std::string block_;
  Words latest_{};
  std::optional<ScratchFile> scratch_;
  std::vector<StoredFile> earlier_blocks_;

  std::deque<std::string> names_;
  std::unordered_map<std::string_view, size_t> name_ids_;
  size_t names_bytes_ = 0;
};

}  // namespace commreplay
