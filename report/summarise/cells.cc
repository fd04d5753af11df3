#include "report/summarise/cells.h"

#include <algorithm>
#include <utility>

#include "report/summarise/ranges.h"
#include "trace/base/hasher.h"

namespace commreplay {
namespace {

// A few exact times may all be those of a warm-up, so it takes a quarter of the operations.
void SetRecordedBandwidths(Op op, std::vector<double>& exact_us, std::vector<double>& at_most_us,
                           Cell& cell) {
  const bool is_exact = 3 * exact_us.size() >= at_most_us.size();
  if (!is_exact) exact_us.insert(exact_us.end(), at_most_us.begin(), at_most_us.end());
  if (!exact_us.empty()) SetBandwidthsFrom(Percentile(exact_us, 50), !is_exact, op, cell);
}

}  // namespace

size_t CellTally::ShapeHash::operator()(const Shape& shape) const {
  Hasher hasher;
  hasher.Add(shape.op, shape.dtype, shape.group_size, shape.group_stride, shape.in_bytes,
             shape.out_bytes, shape.library);
  return hasher.value();
}

Maybe<double> CellTally::Samples::EndPass() {
  const std::span pass =
      values_us.single().subspan(std::exchange(pass_begin, values_us.single().size()));
  return pass.empty() ? Maybe<double>() : Percentile(pass, 50);
}

CellTally::CellTally(const Trace& trace, const Timings& timings, Divisors divisors)
    : timings_(timings), divisors_(divisors) {
  shape_of_group_.reserve(trace.groups.size());
  for (const Group& group : trace.groups) {
    shape_of_group_.push_back(
        {.group_size = group.size.value_or(-1), .group_stride = Stride(group).value_or(-1)});
  }
}

void CellTally::Add(const TimedOperation& operation, const std::optional<TransferTime>& transfer) {
  if (!IsPointToPoint(operation.shown.front().call->op)) {
    AddCalls(operation, operation.shown, transfer);
    return;
  }
  // A transfer is listed under both of its ops, each with its own calls' time.
  for (const TimedCall& end : operation.shown) AddCalls(operation, {&end, 1}, transfer);
}

void CellTally::AddCalls(const TimedOperation& operation, std::span<const TimedCall> calls,
                         const std::optional<TransferTime>& transfer) {
  CellSums& sums = CountShape(operation, calls);
  sums.local = operation.local;
  if (operation.buffered) sums.buffered += operation.count;
  if (timings_.source == Source::kRecorded) sums.choices.Add(operation);
  if (!operation.latency_ns) return;
  if (transfer) {
    (transfer->is_exact ? sums.exact_us : sums.at_most_us).push_back(transfer->time_us);
    sums.group_is_guessed = sums.group_is_guessed || transfer->group_is_guessed;
  }
  const double latency_us = Microseconds(*operation.latency_ns);
  sums.latency.values_us.Add(latency_us, operation.count);
  sums.shares_links = sums.shares_links || operation.shares_links;
  if (!timings_.explanation_of_operation.empty()) {
    sums.latency_us_by_explanation[timings_.explanation_of_operation[operation.id]] +=
        operation.count * latency_us;
  }
  for (const TimedCall& call : calls) {
    const double weight = operation.WeightOf(call);
    sums.pass_time_us += weight * call.time_us;
    if (!operation.shortest_ns) continue;
    const double waiting_us = call.WaitingUs(*operation.shortest_ns);
    sums.waiting_us += weight * waiting_us;
    sums.transfer_us += weight * (call.time_us - waiting_us);
  }
  if (!operation.shortest_ns) return;
  sums.shortest.values_us.Add(Microseconds(*operation.shortest_ns), operation.count);
  sums.skew.values_us.Add(Microseconds(*operation.skew_ns), operation.count);
  for (const TimedCall& member : operation.members) {
    if (member.call->op != Op::kSend || timings_.source != Source::kReplayed) continue;
    // An eager send's data may have moved at any time before the receive began.
    const int64_t longest_ns = std::max(*member.duration_ns, *operation.latency_ns);
    sums.at_most_us.push_back(
        Microseconds(operation.buffered ? longest_ns : *operation.shortest_ns));
  }
}

CellTally::CellSums& CellTally::CountShape(const TimedOperation& operation,
                                           std::span<const TimedCall> calls) {
  Shape shape = shape_of_group_[operation.group];
  shape.op = calls.front().call->op;
  shape.library = calls.front().call->library;
  for (const TimedCall& member : calls) {
    if (shape.dtype == Dtype::kUnknown) shape.dtype = member.call->dtype;
    shape.in_bytes = std::max(shape.in_bytes, member.call->in_bytes.value_or(-1));
    shape.out_bytes = std::max(shape.out_bytes, member.call->out_bytes.value_or(-1));
  }
  ShapeSums& sums = shapes_[shape];
  if (sums.cell == nullptr) {
    shape.in_bytes = shape.out_bytes = std::max(shape.in_bytes, shape.out_bytes);
    sums.cell = &cells_[shape];
  }
  sums.count += operation.count;
  sums.cell->count += operation.count;
  return *sums.cell;
}

void CellTally::EndPass() {
  for (auto& [key, sums] : cells_) {
    const double time_us = std::exchange(sums.pass_time_us, 0);
    sums.time_us += time_us;
    if (divisors_.passes == 1) continue;
    if (const Maybe<double> median_us = sums.latency.EndPass()) {
      sums.cell.add_pass_latency_p50_us(*median_us);
      sums.cell.add_pass_time_per_rank_us(time_us / divisors_.ranks);
    }
    if (const Maybe<double> median_us = sums.shortest.EndPass()) {
      sums.cell.add_pass_min_latency_p50_us(*median_us);
    }
  }
}

void CellTally::SetRunBandwidths(Op op, CellSums& sums, Cell& cell) const {
  if (timings_.mode == Mode::kDrained) {
    return SetBandwidthsFrom(cell.latency_us().p50(), /*is_lower_bound=*/false, op, cell);
  }
  // A sender, a root or a leaf may finish before its data arrives, so its short call is no
  // transfer.
  const bool shortest_serves = cell.has_min_latency_us() &&
                               !(timings_.source == Source::kReplayed && HasRoot(op)) &&
                               2 * sums.buffered <= sums.shortest.values_us.size();
  double time_us = (shortest_serves ? cell.min_latency_us() : cell.latency_us()).p50();
  if (!sums.at_most_us.empty()) time_us = Percentile(sums.at_most_us, 50);
  SetBandwidthsFrom(time_us, !shortest_serves, op, cell);
}

Cell CellTally::FinishCell(const Shape& key, CellSums& sums) const {
  Cell cell = std::move(sums.cell);
  if (key.in_bytes >= 0) cell.set_bytes(static_cast<double>(key.in_bytes));
  cell.set_dtype(std::string(Name(key.dtype)));
  if (key.group_size >= 0) cell.set_group_size(key.group_size);
  if (key.group_stride >= 0) cell.set_group_stride(key.group_stride);
  if (key.library != Library::kBackend) cell.set_library(std::string(Name(key.library)));
  cell.set_count(divisors_.CountPerPass(sums.count));
  sums.choices.Finish(cell);
  if (sums.latency.values_us.empty()) return cell;

  *cell.mutable_latency_us() = sums.latency.values_us.Distribution(divisors_.passes);
  cell.set_time_per_rank_us(divisors_.PerRankAndPass(sums.time_us));
  if (!sums.shortest.values_us.empty()) {
    *cell.mutable_min_latency_us() = sums.shortest.values_us.Distribution(divisors_.passes);
    *cell.mutable_skew_us() = sums.skew.values_us.Distribution(divisors_.passes);
  }
  if (timings_.source == Source::kRecorded) {
    SetRecordedBandwidths(key.op, sums.exact_us, sums.at_most_us, cell);
    if (sums.group_is_guessed) cell.clear_busbw_gbps();
  } else {
    SetRunBandwidths(key.op, sums, cell);
  }
  if (sums.shares_links && cell.has_algbw_gbps()) cell.set_bandwidth_is_lower_bound(true);

  // Sends of one size may cross different links. The cell names what most of its time went on.
  const auto& explained = sums.latency_us_by_explanation;
  const auto main = std::max_element(explained.begin(), explained.end(),
                                     [](auto& a, auto& b) { return a.second < b.second; });
  if (main == explained.end()) return cell;
  const Explanation& why = timings_.explanations.at(main->first);
  if (!why.algorithm.empty()) cell.set_algorithm(why.algorithm);
  if (!why.protocol.empty()) cell.set_protocol(why.protocol);
  if (!why.limiting_link.empty()) cell.set_limiting_link(why.limiting_link);
  if (why.channels > 0) cell.set_channels(why.channels);
  SetPriceRange(timings_.explanations, explained, cell);
  return cell;
}

void CellTally::AddBuffers(Op op, OpSummary& summary) const {
  std::vector<RepeatedSample> in;
  std::vector<RepeatedSample> out;
  for (const auto& [shape, sums] : shapes_) {
    if (shape.op != op) continue;
    const int64_t count = sums.count / divisors_.passes;
    if (shape.in_bytes >= 0) in.push_back({static_cast<double>(shape.in_bytes), count});
    if (shape.out_bytes >= 0) out.push_back({static_cast<double>(shape.out_bytes), count});
  }
  if (!in.empty()) *summary.mutable_in_bytes() = DistributionOf(std::move(in));
  if (!out.empty()) *summary.mutable_out_bytes() = DistributionOf(std::move(out));
}

void CellTally::AddTimes(std::span<CellSums* const> cells, OpSummary& summary) const {
  CountedSamples pooled;
  const auto pool = [&](Samples CellSums::*samples) {
    pooled = {};
    for (const CellSums* sums : cells) {
      if (!sums->local) pooled.Append((sums->*samples).values_us);
    }
    return !pooled.empty();
  };
  double time_us = 0;
  double transfer_us = 0;
  double waiting_us = 0;
  for (const CellSums* sums : cells) {
    time_us += sums->time_us;
    transfer_us += sums->transfer_us;
    waiting_us += sums->waiting_us;
  }
  if (std::ranges::all_of(cells,
                          [](const CellSums* of) { return of->latency.values_us.empty(); })) {
    return;
  }
  summary.set_time_per_rank_us(divisors_.PerRankAndPass(time_us));
  if (pool(&CellSums::latency)) {
    *summary.mutable_latency_us() = pooled.Distribution(divisors_.passes);
  }
  if (pool(&CellSums::shortest)) {
    *summary.mutable_min_latency_us() = pooled.Distribution(divisors_.passes);
  }
  if (summary.has_min_latency_us() || !summary.has_latency_us()) {
    summary.set_transfer_per_rank_us(divisors_.PerRankAndPass(transfer_us));
    summary.set_waiting_per_rank_us(divisors_.PerRankAndPass(waiting_us));
  }
  if (pool(&CellSums::skew)) *summary.mutable_skew_us() = pooled.Distribution(divisors_.passes);
}

void CellTally::Finish(Result& result) {
  for (auto next = cells_.begin(); next != cells_.end();) {
    const Op op = next->first.op;
    OpSummary& summary = *result.add_collectives();
    summary.set_op(std::string(Name(op)));
    std::vector<CellSums*> of_op;
    for (; next != cells_.end() && next->first.op == op; ++next) {
      of_op.push_back(&next->second);
      const Cell& cell = *summary.add_sizes() = FinishCell(next->first, next->second);
      summary.set_count(summary.count() + cell.count());
    }
    AddBuffers(op, summary);
    AddTimes(of_op, summary);
  }
}

}  // namespace commreplay
