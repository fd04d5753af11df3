#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "trace/op.h"

// The numbers and names that the reader and the writer share.
namespace commreplay::chakra {

inline constexpr int32_t kMetadataNode = 1;
inline constexpr int32_t kComputeNode = 4;
inline constexpr int32_t kSendNode = 5;
inline constexpr int32_t kRecvNode = 6;
inline constexpr int32_t kCollectiveNode = 7;

// By the value of comm_type. 8 is MPI's reduce_scatter_block.
inline constexpr std::array kCollectives = {
    Op::kAllReduce, Op::kReduce,   Op::kAllGather,     Op::kGather,        Op::kScatter,
    Op::kBroadcast, Op::kAllToAll, Op::kReduceScatter, Op::kReduceScatter, Op::kBarrier};

// Chakra's attributes of a node.
inline constexpr std::string_view kIsCpuOp = "is_cpu_op";
inline constexpr std::string_view kCommType = "comm_type";
inline constexpr std::string_view kCommSize = "comm_size";
inline constexpr std::string_view kCommSrc = "comm_src";
inline constexpr std::string_view kCommDst = "comm_dst";
inline constexpr std::string_view kCommTag = "comm_tag";
inline constexpr std::string_view kPgName = "pg_name";
inline constexpr std::string_view kStream = "stream";
inline constexpr std::string_view kTid = "tid";
inline constexpr std::string_view kNumOps = "num_ops";
inline constexpr std::string_view kInvolvedDim = "involved_dim";

// Ours, for what Chakra has no place for. docs/formats-graphs.md defines them.
inline constexpr std::string_view kOwnPrefix = "cr.";
inline constexpr std::string_view kOp = "cr.op";
inline constexpr std::string_view kDtype = "cr.dtype";
inline constexpr std::string_view kReduction = "cr.reduction";
inline constexpr std::string_view kInBytes = "cr.in_bytes";
inline constexpr std::string_view kOutBytes = "cr.out_bytes";
inline constexpr std::string_view kPeer = "cr.peer";
inline constexpr std::string_view kSource = "cr.source";
inline constexpr std::string_view kUneven = "cr.uneven";
inline constexpr std::string_view kSendBytes = "cr.send_bytes";
inline constexpr std::string_view kRecvBytes = "cr.recv_bytes";
inline constexpr std::string_view kPermute = "cr.permute";
inline constexpr std::string_view kSecondHalf = "cr.second_half";
inline constexpr std::string_view kCoalesced = "cr.batch";
inline constexpr std::string_view kStep = "cr.step";
inline constexpr std::string_view kSequence = "cr.sequence";
inline constexpr std::string_view kGroupSize = "cr.group_size";
inline constexpr std::string_view kStartNs = "cr.start_ns";
inline constexpr std::string_view kDurationNs = "cr.duration_ns";
// And of the header.
inline constexpr std::string_view kInIssueOrder = "cr.in_issue_order";
inline constexpr std::string_view kWorldSize = "cr.world_size";
inline constexpr std::string_view kClock = "cr.clock";

}  // namespace commreplay::chakra
