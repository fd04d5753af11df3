#include "replay/job.h"

#include <sched.h>

#include <algorithm>
#include <array>

#include "replay/clock.h"
#include "replay/mpi/backend.h"
#include "replay/mpi/library.h"
#include "replay/wire.h"
#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// Before 4.2, MPICH's MPI_Finalize stops answering once a rank's own connections are flushed. Over
// TCP a peer that has yet to flush its connection to that rank then waits for ever.
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40200000
constexpr bool kFinalizeCanHang = true;
#else
constexpr bool kFinalizeCanHang = false;
#endif

class MpiJob : public Job {
 public:
  MpiJob() {
    int provided = 0;
    CheckMpi(
        COMMREPLAY_MPI_CALL(MPI_Init_thread)(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided));
    CheckMpi(COMMREPLAY_MPI_CALL(MPI_Comm_set_errhandler)(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    CheckMpi(COMMREPLAY_MPI_CALL(MPI_Comm_rank)(MPI_COMM_WORLD, &place_.rank));
    CheckMpi(COMMREPLAY_MPI_CALL(MPI_Comm_size)(MPI_COMM_WORLD, &place_.ranks));
    Locate(Pack(FirstRankOnHost()));
    yields_ = place_.crowded;
  }

  [[nodiscard]] std::string MpiVersion() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> buffer{};
    int length = 0;
    CheckMpi(COMMREPLAY_MPI_CALL(MPI_Get_library_version)(buffer.data(), &length));
    // "MPICH Version:\t4.0.2\nMPICH Release date: ..." or "Open MPI v4.1.4, package: ...".
    std::string_view text = buffer.data();
    std::string version;
    for (const std::string_view part : Split(Split(TakeLine(text), ',').front(), ':')) {
      version.append(version.empty() ? "" : " ").append(part);
    }
    return Printable(version);
  }

  void Barrier() override {
    Complete([](MPI_Request* request) {
      return COMMREPLAY_MPI_CALL(MPI_Ibarrier)(MPI_COMM_WORLD, request);
    });
  }

  std::string Broadcast(std::string bytes) override {
    size_t size = bytes.size();
    BroadcastOn(MPI_COMM_WORLD, {reinterpret_cast<char*>(&size), sizeof size});
    bytes.resize(size);
    BroadcastOn(MPI_COMM_WORLD, bytes);
    return bytes;
  }

  std::vector<std::string> Gather(std::string bytes) override {
    std::vector<std::string> gathered(is_leader() ? place_.ranks : 0);
    if (is_leader()) {
      gathered[0] = std::move(bytes);
      // In order of arrival: asking rank by rank would search MPI's queue of all the others.
      for (int32_t count = 1; count < place_.ranks; ++count) {
        auto [sender, received] = Receive(kGatherTag);
        gathered[sender] = std::move(received);
      }
    } else {
      Send(0, kGatherTag, bytes);
    }
    Barrier();  // Nobody's next message may overtake the others' present ones.
    return gathered;
  }

  std::string Scatter(const std::function<std::string(int32_t)>& part_for) override {
    if (!is_leader()) return Receive(kFromLeaderTag).second;
    std::string own = part_for(0);
    for (int32_t rank = 1; rank < place_.ranks; ++rank) Send(rank, kFromLeaderTag, part_for(rank));
    return own;
  }

  void MakeCommunicators(const RankPlan& plan, Progress& progress) override {
    for (int32_t round = 0; round < plan.rounds; ++round) {
      const size_t next = communicators_.size();
      const bool joins =
          next < plan.communicators.size() && plan.communicators[next].round == round;
      progress.At(joins ? static_cast<int32_t>(next) : Progress::kNowhere);
      MPI_Comm made = MPI_COMM_NULL;
      CheckMpi(COMMREPLAY_MPI_CALL(MPI_Comm_split)(
          MPI_COMM_WORLD, joins ? plan.communicators[next].id : MPI_UNDEFINED,
          joins ? plan.communicators[next].position : 0, &made));
      if (joins) communicators_.emplace_back(made);
    }
    size_t most_calls = 0;
    for (const PlannedLaunch& launch : plan.launches) {
      most_calls = std::max(most_calls, TransfersOf(plan, launch).size());
    }
    meetings_.reserve(2 * most_calls);
  }

  void BroadcastWithin(int32_t communicator, std::span<char> bytes) override {
    BroadcastOn(communicators_[communicator].get(), bytes);
  }

  void Align(std::span<const Transfer> transfers) override {
    meetings_.clear();
    for (const Transfer& transfer : transfers) {
      if (!transfer.aligned) continue;
      const MPI_Comm members = communicators_[transfer.communicator].get();
      if (!IsPointToPoint(transfer.op)) {
        CheckMpi(COMMREPLAY_MPI_CALL(MPI_Ibarrier)(members, &meetings_.emplace_back()));
        continue;
      }
      const bool sends = transfer.op == Op::kSend;
      CheckMpi(COMMREPLAY_MPI_CALL(MPI_Irecv)(nullptr, 0, MPI_BYTE, transfer.peer,
                                              sends ? kReceiverReadyTag : kSenderReadyTag, members,
                                              &meetings_.emplace_back()));
      CheckMpi(COMMREPLAY_MPI_CALL(MPI_Isend)(nullptr, 0, MPI_BYTE, transfer.peer,
                                              sends ? kSenderReadyTag : kReceiverReadyTag, members,
                                              &meetings_.emplace_back()));
    }
    WaitAll(meetings_, yields_);
  }

  std::unique_ptr<Backend> MakeMpiBackend(Progress& progress) override {
    return commreplay::MakeMpiBackend(communicators_, place_.crowded, progress);
  }

  void Idle() override {
    int has_message = 0;
    CheckMpi(COMMREPLAY_MPI_CALL(MPI_Iprobe)(MPI_ANY_SOURCE, kFromLeaderTag, MPI_COMM_WORLD,
                                             &has_message, MPI_STATUS_IGNORE));
  }

  void Finish(Progress& progress) override {
    Barrier();
    if (kFinalizeCanHang && place_.ranks_on_host < place_.ranks) SayGoodbyeToEveryRank(progress);
    communicators_.clear();
    CheckMpi(COMMREPLAY_MPI_CALL(MPI_Finalize)());
  }

  // The standard leaves this to the main thread, but MPICH and Open MPI only tell the launcher.
  void Abort(int exit_status) override {
    COMMREPLAY_MPI_CALL(MPI_Abort)(MPI_COMM_WORLD, exit_status);
  }

 private:
  template <typename Start>
  void Complete(const Start& start) const {
    MPI_Request request = MPI_REQUEST_NULL;
    CheckMpi(start(&request));
    WaitAll({&request, 1}, yields_);
  }

  [[nodiscard]] int32_t FirstRankOnHost() const {
    MPI_Comm made = MPI_COMM_NULL;
    CheckMpi(COMMREPLAY_MPI_CALL(MPI_Comm_split_type)(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0,
                                                      MPI_INFO_NULL, &made));
    const MpiCommunicator host(made);
    std::string rank = Pack(place_.rank);
    BroadcastOn(host.get(), rank);
    return Unpack<int32_t>(rank);
  }

  void BroadcastOn(MPI_Comm members, std::span<char> bytes) const {
    Complete([&](MPI_Request* request) {
      return COMMREPLAY_MPI_CALL(MPI_Ibcast)(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE,
                                             0, members, request);
    });
  }

  void Send(int32_t rank, MpiTag tag, std::string_view bytes) const {
    Complete([&](MPI_Request* request) {
      return COMMREPLAY_MPI_LARGE(MPI_Isend)(bytes.data(), ToMpiCount(std::ssize(bytes)), MPI_BYTE,
                                             rank, tag, MPI_COMM_WORLD, request);
    });
  }

  // Leaves every rank something to flush to every other, so that each waits for all. The pause
  // keeps a rank that is still here from answering a flush before it has begun its own.
  void SayGoodbyeToEveryRank(Progress& progress) {
    for (int32_t distance = 1; distance < place_.ranks; ++distance) {
      const int32_t ahead = (place_.rank + distance) % place_.ranks;
      const int32_t behind = (place_.rank + place_.ranks - distance) % place_.ranks;
      std::array<MPI_Request, 2> requests{};
      CheckMpi(COMMREPLAY_MPI_CALL(MPI_Irecv)(nullptr, 0, MPI_BYTE, behind, kGoodbyeTag,
                                              MPI_COMM_WORLD, &requests[0]));
      CheckMpi(COMMREPLAY_MPI_CALL(MPI_Isend)(nullptr, 0, MPI_BYTE, ahead, kGoodbyeTag,
                                              MPI_COMM_WORLD, &requests[1]));
      WaitAll(requests, yields_);
      progress.Beat();
    }
    Barrier();
    SleepNs(500 * kMillisecondNs);
  }

  // Returns the sender too.
  [[nodiscard]] std::pair<int32_t, std::string> Receive(MpiTag tag) const {
    MPI_Status status{};
    for (int found = 0;; sched_yield()) {
      CheckMpi(
          COMMREPLAY_MPI_CALL(MPI_Iprobe)(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &found, &status));
      if (found != 0) break;
    }
    MpiCount size = 0;
    CheckMpi(COMMREPLAY_MPI_LARGE(MPI_Get_count)(&status, MPI_BYTE, &size));
    std::string bytes(size, '\0');
    Complete([&](MPI_Request* request) {
      return COMMREPLAY_MPI_LARGE(MPI_Irecv)(bytes.data(), size, MPI_BYTE, status.MPI_SOURCE, tag,
                                             MPI_COMM_WORLD, request);
    });
    return {status.MPI_SOURCE, std::move(bytes)};
  }

  bool yields_ = true;                          // Until it is known that every rank has a core.
  std::vector<MpiCommunicator> communicators_;  // As in RankPlan.
  std::vector<MPI_Request> meetings_;
};

}  // namespace

bool IsBuiltWithMpi() { return true; }

std::unique_ptr<Job> JoinMpiJob() { return std::make_unique<MpiJob>(); }

}  // namespace commreplay
