#include "replay/socket/meeting.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "replay/clock.h"
#include "replay/wire.h"

namespace commreplay {
namespace {

// What a parent may take to write to one child.
constexpr int64_t kSendingNs = 20'000;

// One rank's way through a meeting, in sweeps up the tree and down again. The first waits for all
// members, however long that takes. In the second all are awake, so clocks are compared moments
// before they are used: up goes the time that a subtree needs to hear, and down the time to leave.
class Attendance {
 public:
  Attendance(Mesh& mesh, const MeetingPart& meeting, bool leaves_together)
      : mesh_(mesh), meeting_(meeting), sweeps_(leaves_together ? 2 : 1) {}

  // Goes as far as the letters that have come allow. Returns the rank that it waits for, if any.
  Maybe<int32_t> Advance() {
    for (; sweep_ < sweeps_; ++sweep_) {
      if (const Maybe<int32_t> child = HearChildren()) return child;
      if (!HearParent()) return meeting_.node.parent;
      // The last child has the largest subtree.
      for (size_t index = ahead_ns_.size(); index-- > 0;) {
        mesh_.Send(meeting_.node.children[index].rank, meeting_.tag,
                   Pack(leave_ns_ + ahead_ns_[index]));
      }
      ahead_ns_.clear();
      has_reported_ = false;
    }
    return {};
  }

  [[nodiscard]] int64_t leave_ns() const { return leave_ns_; }

 private:
  Maybe<int32_t> HearChildren() {
    while (ahead_ns_.size() < meeting_.node.children.size()) {
      const int32_t child = meeting_.node.children[ahead_ns_.size()].rank;
      const std::optional<std::string> letter = mesh_.TryReceive(child, meeting_.tag);
      if (!letter) return child;
      const PeerClock clock = is_timed() ? mesh_.ClockOf(child) : PeerClock();
      ahead_ns_.push_back(clock.ahead_ns);
      if (!is_timed()) continue;
      // A whole round trip, as few letters are as quick as the quickest.
      notice_ns_ =
          kSendingNs + std::max(notice_ns_, Unpack<int64_t>(*letter) + clock.round_trip_ns);
    }
    return {};
  }

  bool HearParent() {
    const Maybe<int32_t> parent = meeting_.node.parent;
    if (!parent) {
      if (is_timed()) leave_ns_ = NowNs() + notice_ns_;
      return true;
    }
    if (!std::exchange(has_reported_, true)) mesh_.Send(*parent, meeting_.tag, Pack(notice_ns_));
    const std::optional<std::string> letter = mesh_.TryReceive(*parent, meeting_.tag);
    if (letter) leave_ns_ = Unpack<int64_t>(*letter);
    return letter.has_value();
  }

  [[nodiscard]] bool is_timed() const { return sweep_ == 1; }

  Mesh& mesh_;
  const MeetingPart& meeting_;
  int sweeps_;
  int sweep_ = 0;
  std::vector<int64_t> ahead_ns_;  // The clocks of the children that have been heard in this sweep.
  bool has_reported_ = false;
  int64_t notice_ns_ = 0;
  int64_t leave_ns_ = 0;
};

}  // namespace

TreeNode TreeNodeOf(std::span<const int32_t> members, int32_t position) {
  const auto size = static_cast<int32_t>(members.size());
  TreeNode node;
  if (position > 0) node.parent = members[position & (position - 1)];
  for (int32_t step = 1; (position & step) == 0 && position + step < size; step *= 2) {
    node.children.push_back({members[position + step], std::min(step, size - position - step)});
  }
  return node;
}

// All at once, since other ranks may come to the same meetings in another order.
void Meet(Mesh& mesh, std::span<const MeetingPart> meetings, bool leaves_together) {
  std::vector<Attendance> attendances;
  attendances.reserve(meetings.size());
  for (const MeetingPart& meeting : meetings)
    attendances.emplace_back(mesh, meeting, leaves_together);
  int64_t leave_ns = 0;
  while (true) {
    const uint64_t letters = mesh.letters();
    Maybe<int32_t> awaited;
    for (Attendance& attendance : attendances) {
      if (const Maybe<int32_t> rank = attendance.Advance()) awaited = rank;
      leave_ns = std::max(leave_ns, attendance.leave_ns());
    }
    if (!awaited) break;
    // One meeting may have collected the letter that an earlier one waits for.
    if (mesh.letters() == letters) mesh.Await(*awaited);
  }
  while (NowNs() < leave_ns) {
  }
}

}  // namespace commreplay
