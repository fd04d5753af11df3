#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "trace/trace.h"

namespace commreplay::chakra {

namespace wire {
class Node;
}

// How a group is written, which must be the same in all its members' files.
struct GroupEncoding {
  std::string pg_name;  // An empty one is not written.
  // The members' mean input to each uneven all_to_all, since ASTRA-sim pairs messages by size.
  std::vector<int64_t> uneven_bytes;
};

// One for each of the trace's groups.
std::vector<GroupEncoding> EncodeGroups(const Trace& trace);

// The collective that other tools are told of. ASTRA-sim has no barrier, which PyTorch runs on NCCL
// as a small all_reduce. On a group of one, where no op moves data, it ends only a broadcast.
Op StatedOp(Op op, const Group& group);

// Builds one rank's file, numbering its nodes from 0.
class Encoder {
 public:
  Encoder(const Trace& trace, const RankTrace& rank, std::span<const GroupEncoding> encodings);

  uint64_t AddCompute(int64_t duration_us, std::span<const uint64_t> dependencies,
                      bool on_host = false, Maybe<int32_t> step = {});
  // Takes the calls in order. Appends the new nodes' ids to `added`: one, or two for a permute that
  // sends and receives.
  void AddCall(int32_t index, std::span<const uint64_t> dependencies, std::vector<uint64_t>& added);

  std::string Finish() && { return std::move(bytes_); }

 private:
  Call Stated(const Call& call);
  [[nodiscard]] wire::Node CommunicationNode(const Call& stated, Op op, Maybe<int32_t> peer) const;
  void ForbidOvertaking(wire::Node& node);
  uint64_t Add(wire::Node& node, std::span<const uint64_t> dependencies);

  const Trace& trace_;
  const RankTrace& rank_;
  std::span<const GroupEncoding> encodings_;
  std::vector<size_t> uneven_calls_;  // So far, by group slot.
  bool has_received_ = false;
  std::vector<uint64_t> not_to_overtake_;
  uint64_t next_id_ = 0;
  std::string bytes_;
};

}  // namespace commreplay::chakra
