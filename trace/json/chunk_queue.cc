#include "trace/json/chunk_queue.h"

#include <utility>

#include "trace/base/error.h"
#include "trace/base/parallel.h"
#include "trace/json/scan.h"

namespace commreplay {

ChunkQueue::ChunkQueue(std::function<void(JsonValue)> visit,
                       std::function<std::string(size_t)> place_of)
    : visit_(std::move(visit)), place_of_(std::move(place_of)) {}

ChunkQueue::~ChunkQueue() {
  if (!visitor_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  visitor_.join();
}

bool ChunkQueue::Add(std::string_view records, size_t offset) {
  constexpr size_t kChunksBeforeThread = 8;
  if (added_ == kChunksBeforeThread && !visitor_.joinable() && UsableCores() > 1) {
    visitor_ = std::thread([this] { VisitAsTheyCome(); });
  }
  AwaitPending(ring_.size() - 1);
  Chunk& chunk = ring_[visitor_.joinable() ? added_ % ring_.size() : 0];
  chunk.list.assign("[").append(records).append("]");
  chunk.offset = offset;
  chunk.records = chunk.parser.TryParse(chunk.list);
  if (!chunk.records) return false;

  if (!visitor_.joinable()) {
    failure_ = Visit(chunk);
    if (failure_) ThrowFailure(chunk);
    visited_ = ++added_;
    return true;
  }
  {
    const std::lock_guard lock(mutex_);
    ++added_;
  }
  changed_.notify_all();
  return true;
}

void ChunkQueue::AwaitPending(size_t most_chunks) {
  if (!visitor_.joinable()) return;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return failure_ || added_ - visited_ <= most_chunks; });
  if (failure_) ThrowFailure(ring_[visited_ % ring_.size()]);
}

void ChunkQueue::VisitAsTheyCome() {
  std::unique_lock lock(mutex_);
  while (!failure_) {
    changed_.wait(lock, [&] { return is_closing_ || visited_ < added_; });
    if (is_closing_) return;
    const Chunk& chunk = ring_[visited_ % ring_.size()];
    lock.unlock();
    std::exception_ptr failure = Visit(chunk);
    lock.lock();
    failure_ = std::move(failure);
    if (!failure_) ++visited_;
    changed_.notify_all();
  }
}

std::exception_ptr ChunkQueue::Visit(const Chunk& chunk) {
  size_t done = 0;
  try {
    for (const JsonValue& record : chunk.records) {
      visit_(record);
      ++done;
    }
    return nullptr;
  } catch (...) {
    records_visited_ = done;
    return std::current_exception();
  }
}

void ChunkQueue::ThrowFailure(const Chunk& chunk) const {
  const std::string_view records = std::string_view{chunk.list}.substr(1);
  size_t at = 0;
  for (size_t done = 0; done < records_visited_; ++done) {
    at = SkipJsonSpace(records, ScanJsonValue(records, at).end) + 1;
  }
  try {
    std::rethrow_exception(failure_);
  } catch (const Error& error) {
    throw Error("{}: {}", place_of_(chunk.offset + SkipJsonSpace(records, at)), error.what());
  }
}

}  // namespace commreplay
