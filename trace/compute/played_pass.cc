#include "trace/compute/played_pass.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "trace/compute/scale.h"

namespace commreplay {
namespace {

uint64_t HashOf(std::span<const CallTime> times) {
  constexpr uint64_t kPrime = 0x100000001b3;
  uint64_t hash = 0;
  for (const CallTime& time : times) {
    hash = (hash ^ static_cast<uint64_t>(time.start_ns.value_or(-1))) * kPrime;
    hash = (hash ^ static_cast<uint64_t>(time.duration_ns.value_or(-1))) * kPrime;
  }
  return hash;
}

bool HasDuration(const CallTime& time) { return time.duration_ns.has_value(); }

}  // namespace

PlayedPass::PlayedPass(const Trace& trace) : trace_(&trace), starts_ns_(WorkStartsNs(trace)) {}

PlayedPass::PlayedPass(const Trace& trace, const Pass& pass)
    : trace_(&trace), pass_(&pass), starts_ns_(WorkStartsNs(trace)) {
  for (const auto [index, alike] : RankClasses(pass.folding.get(), trace.ranks.size())) {
    if (!CanPlay(index) || SlowdownOf(index) == 1) continue;
    const int32_t work = *trace.ranks[index].work;
    const double slowdown = SlowdownOf(index);
    const auto [entry, is_new] = slowed_.try_emplace({work, slowdown}, trace.work[work]);
    if (is_new) ScaleWork({slowdown, slowdown}, entry->second);
  }
}

bool PlayedPass::CanPlay(int32_t rank_index) const {
  const RankTrace& rank = trace_->ranks[rank_index];
  if (!rank.work) return false;
  const size_t calls = CallsOf(*trace_, rank).size();
  if (pass_ != nullptr) {
    return pass_->Find(rank_index) != nullptr && CallTimesOf(rank_index).size() == calls;
  }
  if (trace_->changes != Changes()) return false;
  const WorkSource source = GraphOf(rank_index).source;
  if (source == WorkSource::kStated) return std::ranges::any_of(rank.times, HasDuration);
  return source != WorkSource::kInferred;
}

const WorkGraph& PlayedPass::GraphOf(int32_t rank_index) const {
  const int32_t work = *trace_->ranks[rank_index].work;
  const double slowdown = SlowdownOf(rank_index);
  return slowdown == 1 ? trace_->work[work] : slowed_.at({work, slowdown});
}

std::vector<ActivityTime> PlayedPass::Play(int32_t rank_index) const {
  return PlayWork(GraphOf(rank_index), StartNs(rank_index), CallTimesOf(rank_index));
}

std::vector<std::vector<int32_t>> PlayedPass::AlikeRanks() const {
  std::vector<int32_t> first_ranks;  // By set.
  // By graph, slowdown, program, start and the hash of the calls' times.
  std::map<std::tuple<int32_t, double, int32_t, int64_t, uint64_t>, int32_t> set_of_key;
  const Folding* folding = pass_ != nullptr ? pass_->folding.get() : nullptr;
  std::vector<Maybe<int32_t>> set_of_class;
  for (const auto [index, alike] : RankClasses(folding, trace_->ranks.size())) {
    Maybe<int32_t>& set = set_of_class.emplace_back();
    if (!CanPlay(index)) continue;
    const RankTrace& rank = trace_->ranks[index];
    const std::span<const CallTime> calls = CallTimesOf(index);
    const auto [entry, is_new] = set_of_key.try_emplace(
        std::tuple(*rank.work, SlowdownOf(index), rank.program, StartNs(index), HashOf(calls)),
        std::ssize(first_ranks));
    const bool joins =
        !is_new && std::ranges::equal(calls, CallTimesOf(first_ranks[entry->second]));
    set = joins ? entry->second : static_cast<int32_t>(first_ranks.size());
    if (!joins) first_ranks.push_back(index);
  }
  std::vector<std::vector<int32_t>> sets(first_ranks.size());
  for (int32_t index = 0; index < std::ssize(trace_->ranks); ++index) {
    if (const Maybe<int32_t> set = set_of_class[ClassOfRank(folding, index)]) {
      sets[*set].push_back(index);
    }
  }
  return sets;
}

double PlayedPass::SlowdownOf(int32_t rank_index) const {
  return pass_ == nullptr ? 1 : pass_->Find(rank_index)->slowdown;
}

std::span<const CallTime> PlayedPass::CallTimesOf(int32_t rank_index) const {
  if (pass_ == nullptr) return {};
  return pass_->Find(rank_index)->calls;
}

}  // namespace commreplay
