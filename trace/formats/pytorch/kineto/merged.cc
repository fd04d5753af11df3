#include "trace/formats/pytorch/kineto/merged.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// The number after a whole word, as in "rank3", "rank_3" and "rank 3", or -1.
int32_t NumberAfter(std::string_view text, std::string_view word) {
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    if (at > 0 && std::isalpha(static_cast<unsigned char>(text[at - 1])) != 0) continue;
    std::string_view rest = text.substr(at + word.size());
    rest.remove_prefix(std::min(rest.find_first_not_of(" _-:="), rest.size()));
    const auto number = ParseInteger(rest.substr(0, rest.find_first_not_of("0123456789")));
    if (number && *number < kMaxRanks) return static_cast<int32_t>(*number);
  }
  return -1;
}

}  // namespace

Owner OwnerInLabel(std::string_view label) {
  const std::string text = Lowercase(label);
  if (const int32_t rank = NumberAfter(text, "rank"); rank >= 0) return {.rank = rank};
  if (!text.starts_with("[tp")) return {};
  return {.replica = NumberAfter(text, "dp"),
          .stage = NumberAfter(text, "pp"),
          .tensor_rank = NumberAfter(text, "tp")};
}

void EventSorter::AddProcessName(JsonValue event) {
  const JsonValue args = event["args"];
  const Owner owner = OwnerInLabel((args["name"] ? args["name"] : args["labels"]).IfString());
  if (owner != Owner()) processes_[IdOf(event["pid"])].owner = owner;
}

int32_t EventSorter::SourceOf(EventKind kind, std::string_view name, JsonValue event,
                              JsonValue args) {
  const Source source = See(kind, name, event, args);
  if (latest_source_ == nullptr || latest_source_->first != source) {
    latest_source_ = &*sources_.try_emplace(source, static_cast<int32_t>(sources_.size())).first;
  }
  return latest_source_->second;
}

EventSorter::Source EventSorter::See(EventKind kind, std::string_view name, JsonValue event,
                                     JsonValue args) {
  if (const Maybe<int32_t> rank = AsRank(args["rank"].IfInteger())) return {{.rank = *rank}};
  const JsonValue pid = event["pid"];
  if (pid.is_string()) {
    if (pid.IfString() != last_label_) {
      last_label_ = pid.IfString();
      last_label_owner_ = OwnerInLabel(last_label_);
    }
    if (last_label_owner_ != Owner()) return {last_label_owner_};
  }
  const int64_t id = IdOf(pid);
  Process& process = processes_[id];
  if (IsBackground(kind)) return {.process = id, .host_process = id};
  if (!IsOnDevice(kind) && std::exchange(last_host_process_, id) != id) ++host_process_changes_;
  process.has_calls |= kind == EventKind::kCall;
  process.has_host_events |= !IsOnDevice(kind);
  process.has_kernels |= kind == EventKind::kKernel;
  if (kind == EventKind::kKernel && !process.has_nccl_kernels) {
    process.has_nccl_kernels = IsLibraryKernel(name);
  }
  return {.process = id, .host_process = last_host_process_};
}

void EventSorter::Settle() {
  const bool mixes_ranks = AssignOwners();
  owners_.resize(sources_.size());
  for (const auto& [source, index] : sources_) {
    const int64_t host = source.host_process == -1 ? last_host_process_ : source.host_process;
    owners_[index] = source.marked != Owner() || !mixes_ranks
                         ? source.marked
                         : processes_[follows_file_order_ ? host : source.process].owner;
  }
  FindPauses();
}

size_t EventSorter::CaptureOf(const ProfileEvent& event) const {
  return std::ranges::upper_bound(pauses_ns_, event.start_ns) - pauses_ns_.begin();
}

// Returns whether the unmarked events are of several ranks.
bool EventSorter::AssignOwners() {
  int64_t callers = 0;
  int64_t hosts = 0;
  int64_t gpus = 0;
  bool all_named = true;
  bool gpus_apart = false;  // From their hosts, as in a rank's own file.
  for (const auto& [id, process] : processes_) {
    callers += process.has_calls ? 1 : 0;
    hosts += process.has_host_events ? 1 : 0;
    gpus += process.has_nccl_kernels ? 1 : 0;
    if ((process.has_calls || process.has_kernels) && process.owner == Owner()) all_named = false;
    gpus_apart |= process.has_kernels && !process.has_host_events;
  }
  // One process may have several GPUs, and its calls say which kernels are whose.
  if (callers == 1 || std::max(callers, gpus) <= 1) return false;
  if (all_named) return true;
  follows_file_order_ = gpus_apart && hosts > 1;
  // Once events are sorted by time, nothing says which process launched a kernel.
  failed_ = follows_file_order_ && host_process_changes_ > hosts;
  for (auto& [id, process] : processes_) {
    if (process.owner == Owner()) process.owner.process = id;
  }
  return true;
}

void EventSorter::FindPauses() {
  std::ranges::sort(spans_, {}, &Extent::start);
  Maybe<int64_t> end_ns;
  for (const Extent& span : spans_) {
    if (end_ns && *end_ns < span.start) pauses_ns_.push_back(*end_ns + (span.start - *end_ns) / 2);
    end_ns = std::max(span.end, end_ns.value_or(span.end));
  }
}

std::string NumberMergedRanks(std::span<const Owner> owners, std::span<HostRank> parts,
                              Notes& notes) {
  int64_t tensor_size = 0;
  std::set<int64_t> processes;
  for (const Owner& owner : owners) {
    tensor_size = std::max<int64_t>(tensor_size, owner.tensor_rank + 1);
    processes.insert(owner.process);
  }
  // Real process ids are not 0, 1, 2 and so on.
  const bool ids_are_ranks =
      *processes.begin() == 0 && *processes.rbegin() == std::ssize(processes) - 1;
  std::map<int32_t, Owner> owners_by_rank;
  for (size_t index = 0; index < parts.size(); ++index) {
    const Owner& owner = owners[index];
    Maybe<int32_t>& rank = parts[index].rank;
    rank = owner.rank >= 0 ? owner.rank : RankFromCalls(parts[index]);
    if (!rank && owner.tensor_rank >= 0) {
      rank = AsRank(std::max(owner.stage, 0) * tensor_size + owner.tensor_rank);
    } else if (!rank && ids_are_ranks) {
      rank = AsRank(owner.process);
      notes.Add(NoteId::kRankAssumed, "A merged profile's process ids are taken to be ranks.");
    }
    if (!rank) return "nothing says which rank each is";
    if (owners_by_rank.try_emplace(*rank, owner).first->second != owner) {
      return "some have the same rank, as the replicas of a server do";
    }
  }
  return {};
}

}  // namespace commreplay
