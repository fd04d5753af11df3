#include "trace/base/content_stream.h"

#include <algorithm>
#include <array>

#include "trace/base/file_error.h"

namespace commreplay {

ContentStream::ContentStream(const StoredFile& file, bool salvage, StreamEnd& end)
    : file_(file), salvage_(salvage), end_(end) {
  if (!file.fault.empty()) throw FileError(file.path, "{}", file.fault);
  std::array<char, 4> start{};
  decompressor_ = Decompressor::For({start.data(), ReadStored(file, 0, start)});
  constexpr int64_t kBufferBytes = 64 << 10;
  if (decompressor_) buffer_.resize(std::min(file.size_bytes, kBufferBytes));
  // Without a checksum, there is nothing more to learn at the end.
  if (!decompressor_) end_ = file.is_cut ? StreamEnd::kCut : StreamEnd::kWhole;
}

size_t ContentStream::Read(std::span<char> into) {
  if (decompressor_) return Decompress(into);
  const size_t size = ReadStored(file_, offset_, into);
  offset_ += static_cast<int64_t>(size);
  fetched_bytes_ += static_cast<int64_t>(size);
  return size;
}

std::string ContentStream::Read(size_t most_bytes) {
  std::string bytes(decompressor_ ? most_bytes : std::min<size_t>(most_bytes, file_.size_bytes), 0);
  bytes.resize(Read(bytes));
  return bytes;
}

void ContentStream::SkipRest() {
  if (!decompressor_) return;
  std::vector<char> skipped(256 << 10);
  while (!has_ended_) Read(skipped);
}

void ContentStream::set_offset(int64_t offset) {
  offset_ = std::clamp<int64_t>(offset, 0, file_.size_bytes);
}

double ContentStream::used_share() const {
  if (used_bytes() >= file_.size_bytes) return 1;
  return static_cast<double>(used_bytes()) / static_cast<double>(file_.size_bytes);
}

size_t ContentStream::Decompress(std::span<char> into) {
  using Status = Decompressor::Status;
  std::span<char> room = into;
  while (!room.empty() && !has_ended_) {
    if (input_.empty()) Fetch();
    if (is_between_frames_ && (input_.empty() || !decompressor_->BeginsFrame(input_.front()))) {
      End(/*is_cut=*/false);
      break;
    }
    const size_t input_bytes = input_.size();
    const size_t room_bytes = room.size();
    const Status status = decompressor_->Run(input_, room);
    offset_ += static_cast<int64_t>(room_bytes - room.size());
    is_between_frames_ = status == Status::kFrameEnded;
    const bool is_stuck =
        status == Status::kInFrame && input_.size() == input_bytes && room.size() == room_bytes;
    if (status == Status::kWindowTooLarge) {
      throw FileError(file_.path,
                      "needs a zstd window of more than 128 MiB, the limit; decompress it first");
    }
    if (status == Status::kDamaged || (is_stuck && !input_.empty())) {
      throw FileError(file_.path, "the {} data is damaged; copy the file again",
                      decompressor_->name());
    }
    if (is_stuck) End(/*is_cut=*/true);
  }
  if (!file_.is_repacked) CheckExpansion(file_.path, used_bytes(), offset_);
  if (file_.totals) CountInArchive(file_, offset_);
  return into.size() - room.size();
}

void ContentStream::Fetch() {
  input_ = {buffer_.data(), ReadStored(file_, fetched_bytes_, buffer_)};
  fetched_bytes_ += std::ssize(input_);
}

void ContentStream::End(bool is_cut) {
  if (is_cut && !salvage_) {
    throw FileError(file_.path,
                    "the {} stream ends early, at offset {} of its contents; copy the file again, "
                    "or keep a trace's whole records with --salvage",
                    decompressor_->name(), offset_);
  }
  has_ended_ = true;
  end_ = is_cut || file_.is_cut ? StreamEnd::kCut : StreamEnd::kWhole;
}

}  // namespace commreplay
