#include "report/summarise/blocks.h"

#include <unordered_map>
#include <utility>

#include "trace/base/text.h"

namespace commreplay {

BlockTally::BlockTally(const BlockTree& tree, Divisors divisors)
    : tree_(tree),
      divisors_(divisors),
      name_of_block_(tree.size()),
      time_us_of_block_(tree.size()) {
  std::unordered_map<std::string_view, size_t> known;
  for (BlockId block = kNoBlock + 1; block < tree.size(); ++block) {
    const auto [entry, is_new] = known.try_emplace(tree.name(block), names_.size());
    if (is_new) names_.push_back({.name = entry->first});
    name_of_block_[block] = entry->second;
  }
}

void BlockTally::ForNewNamesAround(BlockId block, const auto& visit) {
  for (; block != kNoBlock; block = tree_.parent(block)) {
    NameSums& sums = names_[name_of_block_[block]];
    if (std::exchange(sums.last_visit, visit_) != visit_) visit(sums);
  }
}

void BlockTally::Add(const TimedOperation& operation) {
  ++visit_;
  BlockId previous = kNoBlock;
  for (const TimedCall& member : operation.shown) {
    const BlockId block = member.call->block;
    time_us_of_block_[block] += operation.WeightOf(member) * member.time_us;
    if (block == std::exchange(previous, block)) continue;
    ForNewNamesAround(block, [&](NameSums& sums) {
      sums.count += operation.count;
      if (!operation.latency_ns) return;
      sums.timed = true;
      if (operation.local) return;
      sums.latencies_us.Add(Microseconds(*operation.latency_ns), operation.count);
    });
  }
}

void BlockTally::Finish(Result& result) {
  for (BlockId block = kNoBlock + 1; block < tree_.size(); ++block) {
    ++visit_;
    ForNewNamesAround(block, [&](NameSums& sums) { sums.time_us += time_us_of_block_[block]; });
  }
  for (NameSums& sums : names_) {
    if (sums.count == 0) continue;
    results::Block& block = *result.add_blocks();
    block.set_name(Printable(sums.name));
    block.set_count(divisors_.CountPerPass(sums.count));
    if (sums.timed) block.set_time_per_rank_us(divisors_.PerRankAndPass(sums.time_us));
    if (sums.latencies_us.empty()) continue;
    *block.mutable_latency_us() = sums.latencies_us.Distribution(divisors_.passes);
  }
}

}  // namespace commreplay
