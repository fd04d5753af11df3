#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "replay/socket/mesh.h"
#include "trace/base/maybe.h"

namespace commreplay {

// A member's neighbours in a binomial tree, whose root is the first member. Each subtree is a run
// of positions, so letters that are passed on in turn stay in order of position.
struct TreeNode {
  struct Child {
    int32_t rank = 0;
    int32_t members = 0;  // Of its subtree.
  };
  Maybe<int32_t> parent;
  std::vector<Child> children;  // In order of position.
};

TreeNode TreeNodeOf(std::span<const int32_t> members, int32_t position);

// This rank's part in a meeting, of which it has at most one with a tag at a time.
struct MeetingPart {
  TreeNode node;
  int64_t tag = 0;
};

// Returns once all members of all these meetings have come to them.
//
// A letter takes tens of microseconds for each level of the tree, which is more than a small
// collective takes. So, if `leaves_together`, the root names a moment just far enough ahead, each
// parent puts it into its children's clocks, and all spin until then.
void Meet(Mesh& mesh, std::span<const MeetingPart> meetings, bool leaves_together);

}  // namespace commreplay
