#include "replay/socket/job.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <utility>

#include "replay/clock.h"
#include "replay/host.h"
#include "replay/socket/meeting.h"
#include "replay/socket/rendezvous.h"
#include "replay/wire.h"

namespace commreplay {
namespace {

// All ranks do what concerns the whole job in one order, so that needs one tag. Each operation's
// meeting has its own.
constexpr int64_t kJobTag = 0;
constexpr int64_t kFirstOperationTag = 1;

struct MemberOf {
  int32_t communicator = 0;  // Its Membership::id.
  int32_t position = 0;
};

class SocketJob : public Job {
 public:
  SocketJob(const SocketStart& start, double timeout_seconds) {
    place_ = {.rank = start.rank, .ranks = start.job.ranks};
    std::vector<int32_t> ranks(place_.ranks);
    std::iota(ranks.begin(), ranks.end(), 0);
    world_ = {TreeNodeOf(ranks, place_.rank), kJobTag};
    if (place_.ranks > 1) Connect(start, timeout_seconds);
    if (start.local_rank) place_.rank_on_host = *start.local_rank;
  }

  [[nodiscard]] std::string MpiVersion() const override { return {}; }

  void Barrier() override { Attend({&world_, 1}); }

  std::string Broadcast(std::string bytes) override {
    return PassDown(world_.node, std::move(bytes));
  }

  std::vector<std::string> Gather(std::string bytes) override {
    std::vector<std::string> gathered;
    const auto pass_up = [&](std::string part) {
      if (is_leader()) return gathered.push_back(std::move(part));
      mesh_->Send(*world_.node.parent, kJobTag, part);
    };
    pass_up(std::move(bytes));
    for (const TreeNode::Child& child : world_.node.children) {
      for (int32_t count = 0; count < child.members; ++count) {
        pass_up(mesh_->Receive(child.rank, kJobTag));
      }
    }
    return gathered;
  }

  std::string Scatter(const std::function<std::string(int32_t)>& part_for) override {
    const auto next = [&](int32_t rank) {
      return is_leader() ? part_for(rank) : mesh_->Receive(*world_.node.parent, kJobTag);
    };
    std::string own = next(place_.rank);
    for (const TreeNode::Child& child : world_.node.children) {
      for (int32_t rank = child.rank; rank < child.rank + child.members; ++rank) {
        mesh_->Send(child.rank, kJobTag, next(rank));
      }
    }
    return own;
  }

  void MakeCommunicators(const RankPlan& plan, Progress& /*progress*/) override {
    std::vector<MemberOf> own;
    own.reserve(plan.communicators.size());
    for (const Membership& joined : plan.communicators) own.push_back({joined.id, joined.position});
    const std::vector<std::string> gathered = Gather(Pack(own));
    std::vector<std::vector<int32_t>> members;  // By id and position.
    for (int32_t rank = 0; rank < std::ssize(gathered); ++rank) {
      for (const auto& [id, position] : Unpack<std::vector<MemberOf>>(gathered[rank])) {
        members.resize(std::max<size_t>(members.size(), id + 1));
        members[id].resize(std::max<size_t>(members[id].size(), position + 1));
        members[id][position] = rank;
      }
    }
    members = Unpack<decltype(members)>(Broadcast(Pack(members)));
    for (const auto& [id, position] : own) {
      communicators_.push_back({members[id], TreeNodeOf(members[id], position)});
    }
  }

  void BroadcastWithin(int32_t communicator, std::span<char> bytes) override {
    PassDown(communicators_[communicator].node, {bytes.data(), bytes.size()})
        .copy(bytes.data(), bytes.size());
  }

  void Align(std::span<const Transfer> transfers) override {
    std::vector<MeetingPart> meetings;
    for (const Transfer& transfer : transfers) {
      if (!transfer.aligned) continue;
      const Communicator& communicator = communicators_[transfer.communicator];
      const int64_t tag = kFirstOperationTag + transfer.operation;
      if (!IsPointToPoint(transfer.op)) {
        meetings.push_back({communicator.node, tag});
      } else if (const int32_t peer = communicator.members[transfer.peer]; peer != place_.rank) {
        const int32_t pair[] = {std::min(peer, place_.rank), std::max(peer, place_.rank)};
        meetings.push_back({TreeNodeOf(pair, peer < place_.rank ? 1 : 0), tag});
      }
    }
    Attend(meetings);
  }

  std::unique_ptr<Backend> MakeMpiBackend(Progress& /*progress*/) override {
    throw std::logic_error("the mpi back end was given a job without MPI");
  }

  [[nodiscard]] Maybe<int32_t> LostRank() const override {
    for (const auto& [rank, socket] : neighbours_) {
      pollfd closed{.fd = socket, .events = POLLRDHUP};
      // A neighbour cannot end in order before this rank has begun to.
      if (poll(&closed, 1, 0) > 0 && !is_finishing_) return rank;
    }
    return {};
  }

  void Finish(Progress& /*progress*/) override {
    is_finishing_ = true;
    Barrier();
  }

 private:
  struct Communicator {
    std::vector<int32_t> members;
    TreeNode node;
  };

  void Connect(const SocketStart& start, double timeout_seconds) {
    mesh_.emplace(place_.rank);
    std::optional<Reception> reception;
    if (is_leader()) {
      reception.emplace(start, timeout_seconds);
      mesh_->set_token(reception->token());
      Introduce(Pack(reception->AwaitAllRanks(mesh_->port())), std::nullopt, timeout_seconds);
    } else {
      Admission admission(start, mesh_->port(), timeout_seconds);
      mesh_->set_token(admission.token());
      std::optional<std::string> endpoints;
      while (!(endpoints = mesh_->TryReceive(*world_.node.parent, kJobTag))) {
        admission.AwaitStart(mesh_->descriptor());
        mesh_->Collect();
      }
      Introduce(*endpoints, admission.leader(), timeout_seconds);
    }
    Locate(HostIdentity());
    mesh_->set_spins(!place_.crowded);
    mesh_->set_deadline_ns(Mesh::kNoDeadline);  // The watchdog takes over.
    const auto watch = [&](int32_t rank) { neighbours_[rank] = mesh_->SocketFrom(rank); };
    if (world_.node.parent) watch(*world_.node.parent);
    for (const TreeNode::Child& child : world_.node.children) watch(child.rank);
  }

  // Takes the ranks' endpoints as rank 0 saw them, and passes them on.
  void Introduce(const std::string& packed, const std::optional<Endpoint>& leader,
                 double timeout_seconds) {
    auto endpoints = Unpack<std::vector<Endpoint>>(packed);
    for (Endpoint& endpoint : endpoints) {
      if (leader && IsLoopback(endpoint)) endpoint = WithPort(*leader, PortOf(endpoint));
    }
    mesh_->set_endpoints(std::move(endpoints));
    mesh_->set_deadline_ns(NowNs() + static_cast<int64_t>(timeout_seconds * kSecondNs));
    // Each child answers at once, so that the one rank that does not is named.
    if (world_.node.parent) mesh_->Send(*world_.node.parent, kJobTag, {});
    SendToChildren(world_.node, packed);
    for (const TreeNode::Child& child : world_.node.children) mesh_->Receive(child.rank, kJobTag);
  }

  std::string PassDown(const TreeNode& node, std::string bytes) {
    if (node.parent) bytes = mesh_->Receive(*node.parent, kJobTag);
    SendToChildren(node, bytes);
    return bytes;
  }

  // The last has the largest subtree, and so is the first to be told.
  void SendToChildren(const TreeNode& node, std::string_view bytes) {
    for (auto child = node.children.rbegin(); child != node.children.rend(); ++child) {
      mesh_->Send(child->rank, kJobTag, bytes);
    }
  }

  // Ranks that share cores cannot leave together.
  void Attend(std::span<const MeetingPart> meetings) {
    if (mesh_) Meet(*mesh_, meetings, /*leaves_together=*/!place_.crowded);
  }

  std::optional<Mesh> mesh_;  // A rank that is alone opens no port.
  MeetingPart world_;
  std::map<int32_t, int> neighbours_;        // The socket from each, in the job's tree.
  std::vector<Communicator> communicators_;  // As in RankPlan.
  std::atomic<bool> is_finishing_ = false;
};

}  // namespace

std::unique_ptr<Job> JoinSocketJob(const SocketStart& start, double timeout_seconds) {
  return std::make_unique<SocketJob>(start, timeout_seconds);
}

}  // namespace commreplay
