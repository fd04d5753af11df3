#include "trace/base/progress.h"

#include <filesystem>
#include <utility>

namespace commreplay {
namespace {

constexpr size_t kBytesBetweenReports = 256 << 10;

thread_local ParseProgress* current = nullptr;

}  // namespace

FilesProgress::FilesProgress(std::span<const ListedFile> files, ProgressCallback callback)
    : callback_(std::move(callback)), done_bytes_(files.size()) {
  if (!callback_) return;
  for (const ListedFile& file : files) {
    std::error_code unreadable;  // The reader will say why.
    const auto size = static_cast<int64_t>(std::filesystem::file_size(file.path, unreadable));
    all_size_bytes_ += size_bytes_.emplace_back(unreadable ? 0 : size);
  }
}

void FilesProgress::Advance(size_t file, double share) {
  if (!callback_) return;
  const auto bytes = static_cast<int64_t>(share * static_cast<double>(size_bytes_[file]));
  const std::lock_guard lock(mutex_);
  all_done_bytes_ += bytes - std::exchange(done_bytes_[file], bytes);
  callback_(all_done_bytes_, all_size_bytes_);
}

ProgressCallback FilesProgress::Of(size_t file) {
  return [this, file](int64_t done, int64_t total) {
    Advance(file, static_cast<double>(done) / static_cast<double>(total));
  };
}

ParseProgress::ParseProgress(std::string_view text, ProgressCallback callback)
    : text_(text), callback_(std::move(callback)), outer_(std::exchange(current, this)) {}

ParseProgress::~ParseProgress() { current = outer_; }

void ParseProgress::Reached(const char* place) {
  if (current == nullptr || !current->callback_) return;
  const size_t offset =
      reinterpret_cast<uintptr_t>(place) - reinterpret_cast<uintptr_t>(current->text_.data());
  const size_t size = current->text_.size();
  if (offset > size || offset < current->reported_bytes_ + kBytesBetweenReports) return;
  current->reported_bytes_ = offset;
  current->callback_(static_cast<int64_t>(offset), static_cast<int64_t>(size));
}

}  // namespace commreplay
