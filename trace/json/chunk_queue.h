#pragma once

#include <array>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "trace/json/value.h"

namespace commreplay {

// Parses runs of records and visits each record, in order. Making sense of records takes as long
// as decompressing and parsing them, so in a long text the visits move to a second thread.
class ChunkQueue {
 public:
  // `place_of` describes an offset in the whole text, for the Errors that `visit` throws.
  ChunkQueue(std::function<void(JsonValue)> visit, std::function<std::string(size_t)> place_of);
  ChunkQueue(const ChunkQueue&) = delete;
  ChunkQueue& operator=(const ChunkQueue&) = delete;
  ~ChunkQueue();

  // False unless the text is whole, valid records with commas between them.
  bool Add(std::string_view records, size_t offset);
  // Returns once all have been visited. This and Add() throw what a visit threw.
  void Drain() { AwaitPending(0); }

 private:
  struct Chunk {
    std::string list;  // The records in brackets.
    size_t offset = 0;
    JsonParser parser;
    JsonValue records;
  };

  void AwaitPending(size_t most_chunks);
  void VisitAsTheyCome();
  std::exception_ptr Visit(const Chunk& chunk);
  [[noreturn]] void ThrowFailure(const Chunk& chunk) const;

  std::function<void(JsonValue)> visit_;
  std::function<std::string(size_t)> place_of_;
  std::array<Chunk, 6> ring_;
  size_t records_visited_ = 0;  // Of the chunk that failed.

  std::mutex mutex_;  // For the members below.
  std::condition_variable changed_;
  size_t added_ = 0;
  size_t visited_ = 0;
  std::exception_ptr failure_;
  bool is_closing_ = false;
  std::thread visitor_;
};

}  // namespace commreplay
