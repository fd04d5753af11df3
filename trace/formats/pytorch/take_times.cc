#include <algorithm>
#include <iterator>
#include <set>
#include <unordered_map>
#include <utility>

#include "trace/formats/pytorch/join.h"

namespace commreplay {
namespace {

// For each call of the execution trace, the same call in the profile, or null.
using Pairing = std::vector<const HostCall*>;

template <typename T>
bool Differ(Maybe<T> a, Maybe<T> b) {
  return a && b && a != b;
}

bool MayBeSameCall(const HostCall& a, const HostCall& b) {
  const bool sizes_differ =
      a.fields.dtype == b.fields.dtype && Differ(a.fields.in_elements, b.fields.in_elements);
  return a.fields.op == b.fields.op && !sizes_differ &&
         !Differ(a.fields.sequence, b.fields.sequence) && !Differ(a.step, b.step);
}

// Processes on different hosts can have the same id.
const HostRank* ProfileOfSameProcess(const HostRank& trace, std::span<const HostRank> profiles) {
  const Maybe<int32_t> rank = trace.rank ? trace.rank : RankFromFileName(trace.path);
  const HostRank* last = nullptr;
  int candidates = 0;
  for (const HostRank& profile : profiles) {
    if (Differ(profile.process_id, trace.process_id) || Differ(profile.rank, trace.rank)) continue;
    if (rank && rank == profile.rank) return &profile;
    if (!profile.process_id || !trace.process_id) continue;
    last = &profile;
    ++candidates;
  }
  return candidates == 1 ? last : nullptr;
}

// Since PyTorch 2.3 both files give an event the same id. The pieces of a call share one.
Pairing PairById(const HostRank& trace, const std::vector<HostCall>& profiled) {
  std::unordered_map<int64_t, size_t> next_with_id;
  for (size_t index = 0; index < profiled.size(); ++index) {
    const Maybe<int64_t> id = profiled[index].record_id;
    if (id.value_or(0) > 0) next_with_id.try_emplace(*id, index);
  }
  Pairing pairing;
  bool any = false;
  for (const HostCall& call : trace.calls) {
    const auto found = next_with_id.find(call.record_id.value_or(0));
    const bool is_paired = found != next_with_id.end() && found->second < profiled.size();
    pairing.push_back(is_paired ? &profiled[found->second++] : nullptr);
    if (is_paired && pairing.back()->fields.op != call.fields.op) return {};
    any = any || is_paired;
  }
  return any ? pairing : Pairing();
}

// Otherwise the shorter recording must fit into the longer one in exactly one place.
Pairing PairByOrder(const HostRank& trace, const std::vector<HostCall>& profiled) {
  const bool trace_is_shorter = trace.calls.size() <= profiled.size();
  const std::vector<HostCall>& shorter = trace_is_shorter ? trace.calls : profiled;
  const std::vector<HostCall>& longer = trace_is_shorter ? profiled : trace.calls;
  if (shorter.empty()) return {};
  const auto search_from = [&](auto from) {
    return std::search(from, longer.end(), shorter.begin(), shorter.end(), MayBeSameCall);
  };
  const auto place = search_from(longer.begin());
  if (place == longer.end() || search_from(place + 1) != longer.end()) return {};
  const size_t offset = place - longer.begin();
  Pairing pairing(trace.calls.size());
  for (size_t index = 0; index < shorter.size(); ++index) {
    pairing[trace_is_shorter ? index : index + offset] =
        &profiled[trace_is_shorter ? index + offset : index];
  }
  return pairing;
}

// Only kernels show these. The execution trace may cover fewer steps than the profile.
void TakeOtherLibrariesCalls(const HostRank& profile, HostRank& trace) {
  trace.other_traffic.clear();
  std::set<int32_t> steps;
  for (const HostCall& call : trace.calls) steps.insert(call.step.value_or(-1));
  std::vector<HostCall> more;
  std::ranges::copy_if(profile.calls, std::back_inserter(more), [&](const HostCall& call) {
    return call.fields.library != Library::kBackend && steps.contains(call.step.value_or(-1));
  });
  if (more.empty()) return;
  const std::vector<BlockId> blocks = trace.blocks.Merge(profile.blocks);
  for (HostCall& call : more) call.block = blocks[call.block];
  InsertCalls(std::move(more), trace.calls,
              [](const HostCall& call) { return call.place.issued_ns; });
  // The trace's waits are placed by its own ticks.
  Extent latest;
  for (HostCall& call : trace.calls) {
    if (call.fields.library != Library::kBackend) call.extent = latest;
    latest = call.extent;
  }
}

}  // namespace

bool TakeTimesFromProfile(HostRank& trace, std::span<const HostRank> profiles) {
  const HostRank* profile = ProfileOfSameProcess(trace, profiles);
  if (profile == nullptr) return trace.timing != Timing::kNone;
  if (!trace.rank) trace.rank = profile->rank;
  if (!trace.world_size) trace.world_size = profile->world_size;
  if (trace.declared_groups.empty()) trace.declared_groups = profile->declared_groups;
  trace.host = profile->host;
  trace.nccl_version = profile->nccl_version;

  std::vector<HostCall> backend_calls;
  std::ranges::copy_if(profile->calls, std::back_inserter(backend_calls), [](const HostCall& call) {
    return call.fields.library == Library::kBackend;
  });
  Pairing pairing = PairById(trace, backend_calls);
  if (pairing.empty()) pairing = PairByOrder(trace, backend_calls);
  if (pairing.empty() || profile->timing < trace.timing) return trace.timing != Timing::kNone;
  trace.timing = profile->timing;
  trace.work = profile->work;
  trace.time_origin_ns = profile->time_origin_ns;
  for (size_t index = 0; index < pairing.size(); ++index) {
    HostCall& call = trace.calls[index];
    const HostCall* profiled = pairing[index];
    call.time = profiled == nullptr ? CallTime() : profiled->time;
    if (profiled == nullptr) continue;
    call.place = profiled->place;
    call.stream = profiled->stream;
    call.fields.choice = profiled->fields.choice;
    call.fields.reduction = profiled->fields.reduction;
    call.fields.blocking = call.fields.blocking || profiled->fields.blocking;
    if (profiled->launched) call.coalesced = profiled->coalesced;
    if (!call.step) call.step = profiled->step;
  }
  TakeOtherLibrariesCalls(*profile, trace);
  return true;
}

}  // namespace commreplay
