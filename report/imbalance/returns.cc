#include "report/imbalance/returns.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <numeric>
#include <utility>

namespace commreplay {
namespace {

// Rounding, padding and scale factors make a mirror inexact. Tolerances are parts of the gap
// between an exchange's own two directions, since a fixed one would let any two nearly balanced
// dispatches mirror each other.
constexpr double kExactTolerance = 1e-6;
constexpr double kInexactTolerance = 0.25;

constexpr size_t kMostDispatches = 256;  // Keeps the time linear. No job has more in flight.

// Where results return at all, at least one uneven exchange in so many is a return: tokens, scales
// and probabilities may each go out in their own.
constexpr int64_t kExchangesPerReturn = 4;

enum class Mirror : uint8_t { kSymmetric, kNone, kInexact, kExact };

// Each member's parts of the total: tokens often go out in one type and come back in another.
struct Shares {
  std::vector<double> sent;
  std::vector<double> received;
  std::vector<double> kept;
};

std::vector<double> PartsOf(const std::vector<int64_t>& bytes, const std::vector<int64_t>& whole) {
  const double total = std::max(std::accumulate(whole.begin(), whole.end(), 0.0), 1.0);
  std::vector<double> parts(bytes.begin(), bytes.end());
  for (double& part : parts) part /= total;
  return parts;
}

// Stops once the gap is past `limit`.
double LargestGap(const std::vector<double>& a, const std::vector<double>& b, double limit = 1) {
  double gap = 0;
  for (size_t index = 0; index < a.size() && gap <= limit; ++index) {
    gap = std::max(gap, std::abs(a[index] - b[index]));
  }
  return gap;
}

// Takes the exchanges of one group and iteration, in order.
class MirrorFinder {
 public:
  Mirror Add(const ExchangeBytes& exchange) {
    Shares shares{PartsOf(exchange.sent_bytes, exchange.sent_bytes),
                  PartsOf(exchange.received_bytes, exchange.received_bytes),
                  PartsOf(exchange.kept_bytes, exchange.sent_bytes)};
    ++exchanges_;
    const double own_gap = LargestGap(shares.sent, shares.received);
    if (own_gap == 0) return Mirror::kSymmetric;
    Dispatch* best = nullptr;
    double best_gap = 1;
    for (Dispatch& dispatch : dispatches_) {
      // In a small group one of many dispatches would fit by chance. So the tolerance shrinks with
      // distance, and a dispatch that has had its return needs an exact mirror.
      const auto distance = static_cast<double>(exchanges_ - dispatch.place);
      const double limit =
          own_gap * (dispatch.returned ? kExactTolerance : kInexactTolerance / distance);
      const double gap = std::max({LargestGap(shares.sent, dispatch.shares.received, limit),
                                   LargestGap(shares.received, dispatch.shares.sent, limit),
                                   LargestGap(shares.kept, dispatch.shares.kept, limit)});
      if (gap > limit || gap >= best_gap) continue;
      best = &dispatch;
      best_gap = gap;
    }
    if (best != nullptr) {
      best->returned = true;
      return best_gap <= own_gap * kExactTolerance ? Mirror::kExact : Mirror::kInexact;
    }
    dispatches_.push_front({std::move(shares), exchanges_});
    if (dispatches_.size() > kMostDispatches) dispatches_.pop_back();
    return Mirror::kNone;
  }

 private:
  struct Dispatch {
    Shares shares;
    int64_t place = 0;
    bool returned = false;
  };

  int64_t exchanges_ = 0;
  std::deque<Dispatch> dispatches_;  // The latest first.
};

}  // namespace

std::vector<bool> FindReturns(std::span<const ExchangeBytes> exchanges) {
  std::map<std::pair<int32_t, int32_t>, MirrorFinder> finders;
  std::vector<Mirror> mirrors;
  for (const ExchangeBytes& exchange : exchanges) {
    mirrors.push_back(finders[{exchange.group, exchange.iteration}].Add(exchange));
  }
  const int64_t uneven = std::ssize(mirrors) - std::ranges::count(mirrors, Mirror::kSymmetric);
  const int64_t mirrored = uneven - std::ranges::count(mirrors, Mirror::kNone);
  const bool inexact_is_chance = mirrored * kExchangesPerReturn < uneven;
  std::vector<bool> returns;
  returns.reserve(mirrors.size());
  for (const Mirror mirror : mirrors) {
    returns.push_back(mirror == Mirror::kExact ||
                      (mirror == Mirror::kInexact && !inexact_is_chance));
  }
  return returns;
}

}  // namespace commreplay
