#include <algorithm>
#include <cctype>
#include <map>
#include <optional>

#include "report/imbalance/loads.h"
#include "report/imbalance/returns.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/match/matched_trace.h"

namespace commreplay {
namespace {

const Splits* SplitsOf(const Trace& trace, CallRef ref) {
  const Maybe<int32_t> splits = CallAt(trace, ref).splits;
  return splits ? &trace.programs[trace.ranks[ref.rank_index].program].splits[*splits] : nullptr;
}

// With every member's call at hand, their buffers are the totals even where splits are not known.
std::optional<ExchangeBytes> FromBuffers(const Trace& trace, std::span<const CallRef> members) {
  ExchangeBytes exchange;
  for (const CallRef ref : members) {
    const Call& call = CallAt(trace, ref);
    if (!call.in_bytes || !call.out_bytes) return std::nullopt;
    exchange.sent_bytes.push_back(*call.in_bytes);
    exchange.received_bytes.push_back(*call.out_bytes);
  }
  return exchange;
}

// Only the traffic to and from the recorded members.
std::optional<ExchangeBytes> FromSplits(const Trace& trace, std::span<const CallRef> members,
                                        size_t group_size) {
  ExchangeBytes exchange{std::vector<int64_t>(group_size), std::vector<int64_t>(group_size)};
  for (const CallRef ref : members) {
    const Call& call = CallAt(trace, ref);
    const Splits* splits = SplitsOf(trace, ref);
    const bool has_splits = splits != nullptr && splits->send_bytes.size() == group_size &&
                            splits->recv_bytes.size() == group_size;
    if (!has_splits && !(call.even && Bytes(call))) return std::nullopt;
    const int64_t share_bytes = has_splits ? 0 : *Bytes(call) / static_cast<int64_t>(group_size);
    for (size_t peer = 0; peer < group_size; ++peer) {
      exchange.received_bytes[peer] += has_splits ? splits->send_bytes[peer] : share_bytes;
      exchange.sent_bytes[peer] += has_splits ? splits->recv_bytes[peer] : share_bytes;
    }
  }
  return exchange;
}

// With the totals, this fixes the whole matrix of a group of two.
std::vector<int64_t> KeptBytes(const Trace& trace, std::span<const CallRef> members,
                               const Group& group) {
  std::vector<int64_t> kept_bytes(group.members.size());
  for (const CallRef ref : members) {
    const Splits* splits = SplitsOf(trace, ref);
    if (splits == nullptr || splits->send_bytes.size() != kept_bytes.size()) continue;
    const int32_t position = *PositionInGroup(group, trace.ranks[ref.rank_index].rank);
    kept_bytes[position] = splits->send_bytes[position];
  }
  return kept_bytes;
}

// "ProfilerStep#12" or "iteration 3", which would make each step's layers different ones.
bool NamesAStep(std::string_view block) {
  std::string letters = SpellingKey(block);
  const size_t digits =
      std::erase_if(letters, [](unsigned char c) { return std::isdigit(c) != 0; });
  return digits > 0 && (letters.ends_with("step") || letters == "iter" || letters == "iteration");
}

class LoadCollector {
 public:
  explicit LoadCollector(const MatchedTrace& matched) : matched_(matched), trace_(matched.trace) {}

  // In the order in which the ranks issued them, which also orders the layers.
  Loads Collect() {
    std::vector<bool> seen(matched_.operations.size());
    std::vector<const Operation*> exchanges;
    for (size_t rank = 0; rank < trace_.ranks.size(); ++rank) {
      const std::span<const Call> calls = CallsOf(trace_, trace_.ranks[rank]);
      for (size_t index = 0; index < calls.size(); ++index) {
        const OperationId id = matched_.operation_of[rank][index];
        if (calls[index].op != Op::kAllToAll || seen[id]) continue;
        seen[id] = true;
        exchanges.push_back(&matched_.operations[id]);
        loads_.has_iterations = loads_.has_iterations || calls[index].step.has_value();
      }
    }
    if (exchanges.empty()) {
      throw Error(
          "the trace has no all_to_all, whose splits tell the load; give a trace of expert-"
          "parallel layers, or expert counts");
    }
    for (const Operation* operation : exchanges) Add(*operation);
    const std::vector<bool> returns = FindReturns(exchanges_);
    for (size_t index = 0; index < returns.size(); ++index) {
      AddLoad(exchanges_[index], layer_of_exchange_[index], returns[index]);
    }
    return Finish();
  }

 private:
  void Add(const Operation& operation) {
    const std::span<const CallRef> members = MembersOf(matched_, operation);
    const Call& call = CallAt(trace_, members.front());
    const std::vector<int32_t>& ranks = trace_.groups[operation.group].members;
    if (loads_.has_iterations && !call.step) {
      return loads_.notes.Add(NoteId::kExchangesOutsideSteps,
                              "Exchanges outside any step were left out.");
    }
    const bool whole = operation.complete && members.size() == ranks.size();
    std::optional<ExchangeBytes> exchange =
        whole ? FromBuffers(trace_, members) : FromSplits(trace_, members, ranks.size());
    if (ranks.empty() || !exchange) {
      return loads_.notes.Add(NoteId::kExchangesWithoutSplits,
                              "Exchanges whose splits or members were not recorded were left out.");
    }
    if (!whole) {
      loads_.notes.Add(NoteId::kExchangeMembersMissing,
                       "Not every member of some exchanges was recorded: their load is only what "
                       "the recorded ranks sent.");
    }
    exchange->kept_bytes = KeptBytes(trace_, members, trace_.groups[operation.group]);
    exchange->group = operation.group;
    exchange->iteration = call.step.value_or(0);
    exchanges_.push_back(std::move(*exchange));
    layer_of_exchange_.push_back(LayerOf(call.block));
  }

  void AddLoad(const ExchangeBytes& exchange, int32_t layer, bool returns) {
    if (returns) {
      loads_.notes.Add(NoteId::kReturnExchangesAssumed,
                       "Exchanges that mirror an earlier one are taken to return the experts' "
                       "results, and count for the ranks that send.");
    }
    const std::vector<int64_t>& bytes = returns ? exchange.sent_bytes : exchange.received_bytes;
    const std::vector<int32_t>& ranks = trace_.groups[exchange.group].members;
    std::map<int32_t, double>& load_of_rank = sums_[{layer, exchange.iteration}];
    for (size_t position = 0; position < ranks.size(); ++position) {
      load_of_rank[ranks[position]] += static_cast<double>(bytes[position]);
    }
  }

  int32_t LayerOf(BlockId block) {
    std::vector<std::string> path = trace_.blocks.Path(block);
    if (loads_.has_iterations) std::erase_if(path, NamesAStep);
    const std::string name = path.empty() ? "(no block)" : Printable(Join(path, " > "));
    const auto [entry, is_new] = layers_.emplace(name, static_cast<int32_t>(layers_.size()));
    if (is_new) loads_.layer_names.push_back(name);
    return entry->second;
  }

  Loads Finish() {
    if (sums_.empty()) {
      throw Error(
          "no all_to_all in the trace has its splits and members, or all members' sizes; "
          "record every rank, with shapes");
    }
    if (!loads_.has_iterations) {
      loads_.notes.Add(NoteId::kBlocksAsIterations,
                       "The trace marks no steps, so each block's calls count as one iteration.");
    }
    for (const auto& [key, load_of_rank] : sums_) {
      LoadSample& sample = loads_.samples.emplace_back(LoadSample{key.first, key.second});
      for (const auto& [rank, bytes] : load_of_rank) {
        sample.ids.push_back(rank);
        sample.loads.push_back(bytes);
      }
    }
    return std::move(loads_);
  }

  const MatchedTrace& matched_;
  const Trace& trace_;
  Loads loads_{
      .format = trace_.format, .in_bytes = true, .has_iterations = false, .notes = trace_.notes};
  std::map<std::string, int32_t> layers_;
  std::vector<ExchangeBytes> exchanges_;
  std::vector<int32_t> layer_of_exchange_;
  // By layer and iteration, then by rank.
  std::map<std::pair<int32_t, int32_t>, std::map<int32_t, double>> sums_;
};

}  // namespace

Loads LoadsOfTrace(Trace trace) {
  const MatchedTrace matched = MatchAsRecorded(std::move(trace));
  return LoadCollector(matched).Collect();
}

}  // namespace commreplay
