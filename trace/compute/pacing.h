#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/launch.h"
#include "trace/work.h"

namespace commreplay {

// A rank's work, reduced to what a paced run needs: when each launch is ready, given when the
// earlier ones ended. Its size follows the number of launches, not of kernels.
//
// The nodes are the launches, then the start of the work, its end, and joins. A node is ready at
// the latest of its inputs. A launch passes on the time at which it ended, the others their ready
// time.
struct Pacing {
  struct Edge {
    int32_t to = 0;
    int64_t lag_ns = 0;
  };

  int32_t launches = 0;
  std::vector<int32_t> input_counts;  // By node.
  std::vector<int32_t> first_edges;   // By node, and one more.
  std::vector<Edge> edges;
  std::vector<int64_t> unseen_wait_ns;  // By launch; see Activity.

  [[nodiscard]] int32_t start() const { return launches; }
  [[nodiscard]] int32_t end() const { return launches + 1; }
};

// A launch depends only on earlier launches. Work that waited between two calls of one launch does
// not wait for the first.
Pacing PacingOf(const WorkGraph& graph, std::span<const Launch> launches);

// One pass of one rank through its pacing, which must outlive the walk.
class PacingWalk {
 public:
  // Here and in End(), the launches whose ready time becomes known are appended to `ready`.
  PacingWalk(const Pacing& pacing, int64_t start_ns, std::vector<int32_t>& ready);

  void End(int32_t launch, int64_t end_ns, std::vector<int32_t>& ready);

  // These are unknown until all that they depend on has ended.
  [[nodiscard]] Maybe<int64_t> ReadyNs(int32_t launch) const;
  [[nodiscard]] Maybe<int64_t> EndOfWorkNs() const { return ReadyNs(pacing_->end()); }

 private:
  const Pacing* pacing_;
  std::vector<int64_t> ready_ns_;
  std::vector<int32_t> open_inputs_;
  std::vector<int32_t> joins_to_pass_;
};

}  // namespace commreplay
