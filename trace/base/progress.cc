#include "trace/base/progress.h"

#include <utility>

namespace commreplay {
namespace {

constexpr size_t kBytesBetweenReports = 256 << 10;

thread_local ParseProgress* current = nullptr;

}  // namespace

FilesProgress::FilesProgress(std::span<const ListedFile> files, ProgressCallback callback)
    : callback_(std::move(callback)), done_bytes_(files.size()) {
  if (!callback_) return;
  for (const ListedFile& file : files)
    all_size_bytes_ += size_bytes_.emplace_back(StoredBytes(file));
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

ParseProgress::ParseProgress(const InputFile& file, ProgressCallback callback)
    : file_(file), callback_(std::move(callback)), outer_(std::exchange(current, this)) {}

ParseProgress::~ParseProgress() { current = outer_; }

void ParseProgress::Reached(const char* place) {
  if (current == nullptr || !current->callback_) return;
  const std::string_view text = current->file_.loaded_bytes();
  const size_t offset =
      reinterpret_cast<uintptr_t>(place) - reinterpret_cast<uintptr_t>(text.data());
  const size_t size = text.size();
  if (offset > size || offset < current->reported_bytes_ + kBytesBetweenReports) return;
  current->reported_bytes_ = offset;
  ReachedShare(static_cast<double>(offset) / static_cast<double>(size));
}

void ParseProgress::ReachedShare(double share) {
  constexpr int64_t kParts = 1 << 30;
  if (current == nullptr || !current->callback_ || share <= current->reported_share_) return;
  current->reported_share_ = share;
  current->callback_(static_cast<int64_t>(share * kParts), kParts);
}

}  // namespace commreplay
