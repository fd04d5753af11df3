#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "trace/base/note_ids.h"
#include "trace/formats/recorder/nccl/gpu.h"

// A send alone does not show whether it is part of a gather. So the members' launches are linked by
// their transfers, and each linked set becomes one collective on all members or on none. What marks
// a collective is a send to oneself, which NCCL and PyTorch both issue.
namespace commreplay {
namespace {

// The transfers of one launch on one communicator, with at most one each way for each peer. A
// launch that has more is several parts.
struct Part {
  PluginGpu* gpu = nullptr;
  int32_t position = 0;
  std::vector<PluginCall*> transfers;
  bool is_whole = true;  // Each transfer has its other half, or else a peer that was not recorded.
};

struct Traffic {
  int32_t size = 0;
  std::set<int32_t> recorded;  // Positions.
  std::set<int32_t> busy;      // Those that recorded any call, on whichever communicator.
  std::vector<Part> parts;
  std::vector<std::pair<int32_t, PluginCall*>> calls;  // All of them, with their positions.
};

void AddParts(std::span<PluginCall> launch, PluginGpu& gpu, std::span<Traffic* const> by_slot) {
  std::map<std::tuple<int32_t, Op, int32_t>, size_t> earlier;
  std::map<std::pair<int32_t, size_t>, size_t> parts;
  for (PluginCall& own : launch) {
    const Call& call = own.call;
    if (!IsPointToPoint(call.op) || !call.peer) continue;
    std::vector<Part>& all = by_slot[call.group_slot]->parts;
    const size_t layer = earlier[{call.group_slot, call.op, *call.peer}]++;
    const auto [part, is_new] = parts.try_emplace({call.group_slot, layer}, all.size());
    if (is_new) all.push_back({&gpu, *gpu.rank.communicators[call.group_slot].position});
    all[part->second].transfers.push_back(&own);
  }
}

// By a communicator's id, its size, and how many of the GPU's earlier ones had the same.
using TrafficByCommunicator = std::map<std::tuple<std::string_view, int32_t, int>, Traffic>;

TrafficByCommunicator GatherTraffic(std::span<PluginGpu> gpus) {
  TrafficByCommunicator traffic;
  for (PluginGpu& gpu : gpus) {
    std::map<std::string_view, int> repeats;
    std::vector<Traffic*> by_slot;
    for (const Communicator& communicator : gpu.rank.communicators) {
      Traffic& own = traffic[{communicator.id, *communicator.size, repeats[communicator.id]++}];
      own.size = *communicator.size;
      own.recorded.insert(*communicator.position);
      if (!gpu.calls.empty()) own.busy.insert(*communicator.position);
      by_slot.push_back(&own);
    }
    for (PluginCall& own : gpu.calls) {
      const int32_t slot = own.call.group_slot;
      by_slot[slot]->calls.emplace_back(*gpu.rank.communicators[slot].position, &own);
    }
    for (const std::span<PluginCall> launch : SplitIntoLaunches(gpu.calls)) {
      AddParts(launch, gpu, by_slot);
    }
  }
  return traffic;
}

// Returns the linked sets of parts, and adds the transfers that lack their other half to `halves`.
std::vector<std::vector<Part*>> Link(Traffic& traffic, std::vector<PluginCall*>& halves) {
  struct End {
    std::tuple<int32_t, int32_t, int64_t> transfer;  // From, to, and its number.
    size_t part = 0;
    PluginCall* call = nullptr;
  };
  std::vector<End> ends;
  for (size_t index = 0; index < traffic.parts.size(); ++index) {
    const int32_t position = traffic.parts[index].position;
    for (PluginCall* own : traffic.parts[index].transfers) {
      const int32_t peer = *own->call.peer;
      if (peer == position || !traffic.recorded.contains(peer)) continue;
      const bool sends = own->call.op == Op::kSend;
      ends.push_back(
          {{sends ? position : peer, sends ? peer : position, own->transfer_number}, index, own});
    }
  }
  std::ranges::sort(ends, {}, &End::transfer);
  std::vector<size_t> leaders(traffic.parts.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](size_t part) {
    while (leaders[part] != part) part = leaders[part] = leaders[leaders[part]];
    return part;
  };
  for (auto end = ends.begin(); end != ends.end(); ++end) {
    if (end + 1 == ends.end() || end[1].transfer != end->transfer) {
      halves.push_back(end->call);
      traffic.parts[end->part].is_whole = false;
      continue;
    }
    const End& other = *end++;
    traffic.parts[end->part].is_whole &= Bytes(other.call->call) == Bytes(end->call->call);
    const size_t leader = leader_of(other.part);
    leaders[leader_of(end->part)] = leader;
  }
  std::vector<std::vector<Part*>> sets(leaders.size());
  for (size_t part = 0; part < leaders.size(); ++part) {
    sets[leader_of(part)].push_back(&traffic.parts[part]);
  }
  std::erase_if(sets, [](const std::vector<Part*>& set) { return set.empty(); });
  return sets;
}

// What is left of a collective that some member's window missed is no traffic of the job's. Returns
// the number of further transfers that were dropped.
int64_t DropIfCut(std::span<Part* const> set) {
  std::vector<PluginCall*> transfers;
  bool has_copy = false;
  for (const Part* part : set) {
    for (PluginCall* own : part->transfers) {
      transfers.push_back(own);
      has_copy |= own->call.peer == part->position;
    }
  }
  const int64_t dropped = std::ranges::count_if(transfers, &PluginCall::is_dropped);
  if (!has_copy || dropped == 0 || std::ranges::any_of(transfers, &PluginCall::is_unfinished)) {
    return 0;
  }
  for (PluginCall* own : transfers) own->is_dropped = true;
  return std::ssize(transfers) - dropped;
}

// What all the transfers of a linked set have in common.
struct Pattern {
  std::set<int32_t> members, senders, receivers, copiers;
  std::set<int32_t> sources, destinations;
  std::set<std::pair<Dtype, int64_t>> types_and_sequences;
  std::set<int64_t> sizes;  // -1 for unknown.
  size_t transfers = 0;
  bool is_whole = true;
};

Pattern PatternOf(std::span<Part* const> set) {
  Pattern pattern;
  for (const Part* part : set) {
    pattern.is_whole &= pattern.members.insert(part->position).second && part->is_whole;
    pattern.transfers += part->transfers.size();
    for (const PluginCall* own : part->transfers) {
      const Call& call = own->call;
      const bool sends = call.op == Op::kSend;
      const bool is_copy = call.peer == part->position;
      (is_copy ? pattern.copiers
       : sends ? pattern.senders
               : pattern.receivers)
          .insert(part->position);
      pattern.sources.insert(sends ? part->position : *call.peer);
      pattern.destinations.insert(sends ? *call.peer : part->position);
      pattern.types_and_sequences.emplace(call.dtype, *call.sequence);
      pattern.sizes.insert(Bytes(call).value_or(-1));
    }
  }
  return pattern;
}

// Without sizes, or with those of one member if all have the same.
std::optional<Call> CollectiveOf(std::span<Part* const> set, int32_t size) {
  const Pattern pattern = PatternOf(set);
  if (!pattern.is_whole || pattern.copiers.empty() || pattern.types_and_sequences.size() > 1 ||
      pattern.sizes.contains(-1) || size < 2) {
    return std::nullopt;
  }
  const bool is_even = pattern.sizes.size() == 1;
  const bool is_full = pattern.transfers == 2 * set.size() * size;
  Call call;
  if (is_even && pattern.destinations.size() == 1 && std::ssize(pattern.sources) == size) {
    call = {.op = Op::kGather, .peer = *pattern.destinations.begin()};
  } else if (is_even && pattern.sources.size() == 1 && std::ssize(pattern.destinations) == size) {
    call = {.op = Op::kScatter, .peer = *pattern.sources.begin()};
  } else if (is_full || (std::ssize(pattern.senders) == size &&  // PyTorch skips empty shares.
                         std::ssize(pattern.receivers) == size)) {
    call = {.op = Op::kAllToAll, .even = is_even && is_full};
  } else {
    return std::nullopt;
  }
  if (call.op != Op::kAllToAll || call.even) SetBuffers(call, *pattern.sizes.begin(), size);
  return call;
}

CallTime TimeOf(const Part& part) {
  Maybe<int64_t> start_ns;
  int64_t end_ns = 0;
  bool has_ended = true;
  for (const PluginCall* own : part.transfers) {
    const CallTime& time = own->time;
    if (time.start_ns) start_ns = std::min(*time.start_ns, start_ns.value_or(*time.start_ns));
    if (time.duration_ns) end_ns = std::max(end_ns, *time.start_ns + *time.duration_ns);
    has_ended &= time.duration_ns || !own->expects_stamps;
  }
  return {start_ns,
          start_ns && has_ended && end_ns >= *start_ns ? end_ns - *start_ns : Maybe<int64_t>()};
}

// The collective takes the place of the part's first transfer.
void Replace(const Part& part, Call call, int32_t size) {
  PluginCall made = *part.transfers.front();
  call.dtype = made.call.dtype;
  call.choice.algorithm = Algorithm::kDirect;
  call.group_slot = made.call.group_slot;
  call.stream = made.call.stream;
  call.sequence = made.call.sequence;
  const bool is_uneven = call.op == Op::kAllToAll && !call.even;
  Splits splits{std::vector<int64_t>(is_uneven ? size : 0),
                std::vector<int64_t>(is_uneven ? size : 0)};
  for (PluginCall* own : part.transfers) {
    const Call& transfer = own->call;
    if (is_uneven) {
      (transfer.op == Op::kSend ? splits.send_bytes : splits.recv_bytes)[*transfer.peer] =
          *Bytes(transfer);
    }
    if (transfer.peer == part.position) {
      call.buffers = own->was_launched ? Buffers::kOutOfPlace : Buffers::kInPlace;
    }
    made.was_launched |= own->was_launched;
    made.expects_stamps |= own->expects_stamps;
    made.is_unfinished |= own->is_unfinished;
    own->is_dropped = true;
  }
  if (is_uneven) SetSplits(std::move(splits), call, part.gpu->rank.recording.program);
  made.call = call;
  made.time = TimeOf(part);
  *part.transfers.front() = made;
}

bool MayLieOutside(const PluginCall& own, RecordingWindow window) {
  return window.closes_early || (window.opens_late && !own.is_unfinished);
}

// The join finds a window's ends from a member's collectives, so it would take a member that has
// none for absent. One that recorded nothing at all must not cost the others their calls. Returns
// the number of collectives that were dropped.
int64_t DropIfAMemberHasNone(const Traffic& traffic, RecordingWindow window) {
  std::vector<PluginCall*> collectives;
  std::set<int32_t> callers;
  for (const auto& [position, own] : traffic.calls) {
    if (own->is_dropped || IsPointToPoint(own->call.op)) continue;
    callers.insert(position);
    if (MayLieOutside(*own, window)) collectives.push_back(own);
  }
  if (callers == traffic.busy) return 0;
  for (PluginCall* own : collectives) own->is_dropped = true;
  return std::ssize(collectives);
}

}  // namespace

void RebuildExchanges(std::span<PluginGpu> gpus, RecordingWindow window, Notes& notes) {
  for (auto& [communicator, traffic] : GatherTraffic(gpus)) {
    std::vector<PluginCall*> halves;
    const std::vector<std::vector<Part*>> sets = Link(traffic, halves);
    for (PluginCall* half : halves) half->is_dropped = MayLieOutside(*half, window);
    int64_t outside = std::ranges::count_if(halves, &PluginCall::is_dropped);
    for (const std::vector<Part*>& set : sets) {
      outside += DropIfCut(set);
      if (set.size() != traffic.recorded.size()) continue;
      const std::optional<Call> call = CollectiveOf(set, traffic.size);
      if (!call) continue;
      for (const Part* part : set) Replace(*part, *call, traffic.size);
      notes.Add(NoteId::kExchangesRebuilt,
                "Sends and receives that have the pattern of an all_to_all, a gather or a scatter "
                "are read as one, since that is how NCCL reports those.");
    }
    notes.Add(NoteId::kTransfersOutsideWindow,
              "Skipped sends and receives whose other half, or part of whose collective, lies "
              "outside a rank's window.",
              outside);
    notes.Add(NoteId::kRaggedEndsDropped,
              "Skipped the collectives of communicators on which some member's window holds none.",
              DropIfAMemberHasNone(traffic, window));
  }
  for (PluginGpu& gpu : gpus) std::erase_if(gpu.calls, std::mem_fn(&PluginCall::is_dropped));
}

}  // namespace commreplay
