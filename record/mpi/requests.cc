#include "record/mpi/requests.h"

#include <utility>

namespace commreplay::record::mpi {

Request* Requests::Add(Word handle) {
  uint32_t index = first_free_;
  if (index != 0) {
    first_free_ = std::exchange(nodes_[index].next, 0);
  } else if (nodes_.size() <= kCapacity) {
    index = static_cast<uint32_t>(nodes_.size());
    nodes_.emplace_back();
  } else {
    return nullptr;
  }
  Bucket& bucket = BucketOf(handle);
  (bucket.first == 0 ? bucket.first : nodes_[bucket.last].next) = index;
  bucket.last = index;
  nodes_[index].handle = handle;
  return &nodes_[index].request;
}

Request* Requests::Find(Word handle) {
  for (uint32_t index = BucketOf(handle).first; index != 0; index = nodes_[index].next) {
    if (nodes_[index].handle == handle) return &nodes_[index].request;
  }
  return nullptr;
}

void Requests::Remove(Word handle) {
  Bucket& bucket = BucketOf(handle);
  uint32_t previous = 0;
  uint32_t index = bucket.first;
  while (index != 0 && nodes_[index].handle != handle) {
    previous = std::exchange(index, nodes_[index].next);
  }
  if (index == 0) return;
  (previous == 0 ? bucket.first : nodes_[previous].next) = nodes_[index].next;
  if (bucket.last == index) bucket.last = previous;
  nodes_[index].request = {};
  nodes_[index].next = std::exchange(first_free_, index);
}

}  // namespace commreplay::record::mpi
