#include "report/step/causes.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/statistics.h"
#include "report/summarise/view.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr int kMostExplained = 64;

struct Cause {
  std::string_view kind;
  std::string_view words;
  std::optional<Chore> chore;
  int64_t excess_ns = 0;
  int64_t awaited_ns = 0;  // As much of that as the others can have waited for.
};

// How long a rank kept the others waiting.
struct Lateness {
  std::map<int32_t, int64_t> by_step_ns;
  int64_t total_ns = 0;
  int64_t passed_on_ns = 0;  // It had just waited as long itself, in another group.

  // What delays the end of a step is waited for in the next.
  [[nodiscard]] int64_t AfterWorkInNs(int32_t step) const {
    if (step == kWholePass) return total_ns;
    int64_t sum_ns = 0;
    for (auto entry = by_step_ns.lower_bound(step);
         entry != by_step_ns.end() && entry->first - step <= 1; ++entry) {
      sum_ns += entry->second;
    }
    return sum_ns;
  }
};

Lateness LatenessOf(const Trace& trace, const Meetings& meetings, int32_t rank_index) {
  const std::span<const Call> calls = CallsOf(trace, trace.ranks[rank_index]);
  Lateness lateness;
  for (int32_t call = 0; call < std::ssize(calls); ++call) {
    if (!meetings.ArrivedLast({rank_index, call})) continue;
    const int64_t late_ns = meetings.Of({rank_index, call})->longest_wait_ns;
    lateness.total_ns += late_ns;
    if (calls[call].step) lateness.by_step_ns[*calls[call].step] += late_ns;
    if (call == 0 || calls[call - 1].group_slot == calls[call].group_slot) continue;
    const CallRef before{rank_index, call - 1};
    if (!meetings.ArrivedLast(before)) {
      lateness.passed_on_ns += std::min(late_ns, meetings.WaitNs(before).value_or(0));
    }
  }
  return lateness;
}

std::vector<Cause> ChoreCauses(const ChoresByStep& excess, const Lateness& lateness,
                               WorkSource source, int64_t idle_ns) {
  const bool on_gpu = source == WorkSource::kGpuProfile;
  std::vector<Cause> causes = {
      {"data_loader", "its data loader", Chore::kDataLoader},
      {"garbage_collection", "garbage collection", Chore::kGarbageCollection},
      {"host", "a slow host", Chore::kHost},
      {"compute", on_gpu ? "longer kernels" : "longer compute", Chore::kCompute},
      {"copy", "longer copies", Chore::kCopy}};
  for (size_t chore = 0; chore < kChores; ++chore) {
    Cause& cause = causes[chore];
    for (const auto& [step, times_ns] : excess) {
      const int64_t awaited_ns = std::min(times_ns[chore], lateness.AfterWorkInNs(step));
      if (awaited_ns > 0) cause.excess_ns += times_ns[chore];
      cause.awaited_ns += awaited_ns;
    }
    // A host delays nobody while its GPU has work.
    if (on_gpu && cause.chore != Chore::kCompute && cause.chore != Chore::kCopy) {
      cause.awaited_ns = std::min(cause.awaited_ns, idle_ns);
    }
  }
  return causes;
}

Cause LateStart(const PlayedPass& played, int32_t rank_index, const std::vector<int32_t>& peers,
                const Lateness& lateness) {
  std::vector<double> starts_ns;
  starts_ns.reserve(peers.size());
  for (const int32_t peer : peers) starts_ns.push_back(static_cast<double>(played.StartNs(peer)));
  const int64_t late_ns = played.StartNs(rank_index) - static_cast<int64_t>(Median(starts_ns));
  return {"late_start", "a late start", {}, late_ns, std::min(late_ns, lateness.total_ns)};
}

}  // namespace

void AddCauses(const PlayedPass& played, const Meetings& meetings, std::span<const int64_t> idle_ns,
               PeerComparison& comparison, Result& result) {
  for (int place = 0; place < std::min(result.stragglers_size(), kMostExplained); ++place) {
    results::Straggler& straggler = *result.mutable_stragglers(place);
    const int32_t index = *IndexOfRank(played.trace(), straggler.rank());
    if (!played.CanPlay(index)) continue;
    std::vector<int32_t> peers = comparison.PeersOf(index, PeerComparison::Stages::kOwn);
    if (peers.empty()) peers = comparison.PeersOf(index, PeerComparison::Stages::kAny);
    if (peers.empty()) continue;

    const Lateness lateness = LatenessOf(played.trace(), meetings, index);
    std::vector<Cause> causes = ChoreCauses(comparison.ExcessOf(index, peers), lateness,
                                            played.GraphOf(index).source, idle_ns[index]);
    causes.push_back(LateStart(played, index, peers, lateness));
    causes.push_back({"communication", "waiting in another group", std::nullopt,
                      lateness.passed_on_ns, lateness.passed_on_ns});
    const Cause& cause = *std::ranges::max_element(
        causes, {}, [](const Cause& of) { return std::pair(of.awaited_ns, of.excess_ns); });
    if (cause.awaited_ns <= 0) continue;

    std::string words(cause.words);
    if (cause.chore) {
      // A host or a GPU that is slow at everything has no one thing to name.
      const auto [label, label_ns] = comparison.LabelOfExcess(index, peers, *cause.chore);
      if (!label.empty() &&
          (cause.chore == Chore::kDataLoader || 2 * label_ns >= cause.excess_ns)) {
        words += fmt::format(" ({})", Printable(label));
      }
    }
    straggler.set_cause(words);
    straggler.set_cause_kind(std::string(cause.kind));
    straggler.set_cause_us(Microseconds(cause.excess_ns));
  }
}

}  // namespace commreplay
