#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "proto/result.pb.h"
#include "trace/op.h"
#include "trace/timings.h"

namespace commreplay {

// proto/result.proto describes these.
using results::Cell;
using results::Distribution;
using results::OpSummary;
using results::Result;

inline constexpr int kResultFormatVersion = 1;

// The JSON of a result, or of any other report that has a schema. Equal messages give equal text.
std::string ToJson(const google::protobuf::Message& message);

// Whether a file that starts like this is meant to be a result, even a damaged one.
bool LooksLikeResult(std::string_view head);

// Unknown keys are ignored. Damage or a newer format version is an Error that names `path`.
Result ParseResult(std::string_view json, std::string_view path);

// Sets the source, status, failure, mode, clock and environment, and adds the notes.
void StoreConditions(const Timings& timings, Result& result);

void StoreNotes(const Notes& notes, Result& result);
Notes NotesOf(const Result& result);

// The same for the notes of any other report.
using StoredNotes = google::protobuf::RepeatedPtrField<results::Note>;
void StoreNotes(const Notes& notes, StoredNotes& stored_notes);
Notes NotesOf(const StoredNotes& stored_notes);

// Whether a run was paced by a trace that gives no time to anything but its calls.
bool LacksCompute(const Result& result);

// Sets a cell's bandwidths from this time, if it has a size and moves anything.
void SetBandwidthsFrom(double time_us, bool is_lower_bound, Op op, Cell& cell);

// Orders the ops by time and their cells by size, and derives each op's histogram and share of time
// and the run's time per rank. The last step in making a result.
void FinishResult(Result& result);

// Stores them only if they differ.
void SetRanksPerNode(std::span<const int32_t> ranks_per_node, results::Environment& environment);

// How many nodes hold each number of ranks, the fullest first.
using NodesByRanks = std::map<int32_t, int32_t, std::greater<>>;
NodesByRanks CountNodesByRanks(const results::Environment& environment);

// "2x8/d8" or "2x8+1x1/d8": nodes x GPUs per node and, if it is known, an NVLink domain's size.
std::string TopologyName(const results::Environment& environment);

}  // namespace commreplay
