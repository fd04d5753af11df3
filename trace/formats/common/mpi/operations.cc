#include "trace/formats/common/mpi/operations.h"

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "trace/base/note_ids.h"

namespace commreplay::mpi_recording {
namespace {

using record::mpi::EarlierMessagesRecord;

// The messages from one position in a communicator to another.
struct Channel {
  std::deque<Member> sends;
  std::deque<Member> receives;
  std::map<int32_t, int64_t>
      sent_ahead;  // By class of tags: sent less received before the windows.
};

// The communicator's id, the receiver and the sender.
using ChannelKey = std::tuple<uint64_t, int32_t, int32_t>;

class Matcher {
 public:
  Matcher(std::span<Process> processes, const Trimming& trimming, Notes& notes)
      : processes_(processes), trimming_(trimming), notes_(notes) {}

  std::vector<MpiOperation> Match() && {
    for (int32_t process = 0; process < std::ssize(processes_); ++process) Collect(process);
    for (auto& [key, channel] : channels_) {
      SkipEarlier(channel);
      Pair(channel);
    }
    for (const Member receive : wildcards_) PairWildcard(receive);
    for (int32_t process = 0; process < std::ssize(processes_); ++process) {
      for (int32_t call = 0; call < std::ssize(processes_[process].calls); ++call) {
        if (const Member member{process, call}; At(member).is_replayed && !At(member).operation) {
          Add({member});
        }
      }
    }
    for (MpiOperation& operation : operations_) Judge(operation);
    return std::move(operations_);
  }

 private:
  MpiCall& At(Member member) { return processes_[member.process].calls[member.call]; }

  void Add(std::vector<Member> members) {
    for (const Member member : members) At(member).operation = std::ssize(operations_);
    operations_.push_back({std::move(members)});
  }

  Channel& ChannelOf(const Communicator& communicator, int32_t peer, bool receives) {
    const int32_t own = communicator.position;
    return channels_[{communicator.id, receives ? own : peer, receives ? peer : own}];
  }

  void Collect(int32_t index) {
    Process& process = processes_[index];
    for (const auto& [communicator, peer, tag_class, is_received, count] : process.earlier) {
      int64_t& ahead =
          ChannelOf(process.communicators[communicator], peer, is_received).sent_ahead[tag_class];
      ahead = std::clamp(ahead + (is_received ? -count : count), -kMostAhead, kMostAhead);
    }
    for (int32_t number = 0; number < std::ssize(process.calls); ++number) {
      MpiCall& call = process.calls[number];
      if (!call.is_replayed) continue;
      const Communicator& communicator = process.CommunicatorOf(call);
      if (IsCollective(call.function)) {
        const auto [entry, is_new] =
            collectives_[communicator.id].try_emplace(call.sequence, operations_.size());
        if (is_new) operations_.emplace_back();
        call.operation = entry->second;
        operations_[entry->second].members.push_back({index, number});
      } else if (IsSend(call.function)) {
        ChannelOf(communicator, *call.peer, false).sends.push_back({index, number});
      } else if (call.peer && call.tag) {
        ChannelOf(communicator, *call.peer, true).receives.push_back({index, number});
      } else {
        wildcards_.push_back({index, number});
      }
    }
  }

  // Leaves out the calls whose partners came before the other rank's window.
  void SkipEarlier(Channel& channel) {
    const auto skip = [&](std::deque<Member>& side, int64_t sign) {
      std::deque<Member> kept;
      for (const Member member : side) {
        int64_t& ahead = channel.sent_ahead[*At(member).tag % EarlierMessagesRecord::kTagClasses];
        if (ahead * sign <= 0 || !IsPeerRecorded(member)) {
          kept.push_back(member);
          continue;
        }
        ahead -= sign;
        LeaveOutRagged({&member, 1});
      }
      side = std::move(kept);
    };
    if (channel.sent_ahead.empty()) return;
    skip(channel.receives, 1);
    skip(channel.sends, -1);
  }

  // Leaves only the unpaired sends in the channel.
  void Pair(Channel& channel) {
    const auto tag_of = [&](Member member) { return *At(member).tag; };
    std::deque<Member> sends = channel.sends;
    std::ranges::stable_sort(sends, {}, tag_of);
    std::ranges::stable_sort(channel.receives, {}, tag_of);
    auto send = sends.begin();
    for (const Member receive : channel.receives) {
      while (send != sends.end() && tag_of(*send) < tag_of(receive)) ++send;
      if (send != sends.end() && tag_of(*send) == tag_of(receive)) AddMessage(*send++, receive);
    }
    std::erase_if(channel.sends, [&](Member member) { return At(member).operation.has_value(); });
  }

  // A receive that never showed its status takes the earliest message left that fits it.
  void PairWildcard(Member receive) {
    const MpiCall& call = At(receive);
    const Communicator& communicator = processes_[receive.process].CommunicatorOf(call);
    const auto end = channels_.upper_bound(
        {communicator.id, communicator.position, call.peer.value_or(communicator.size)});
    auto source = end;
    std::deque<Member>::iterator earliest;
    for (auto entry =
             channels_.lower_bound({communicator.id, communicator.position, call.peer.value_or(0)});
         entry != end; ++entry) {
      std::deque<Member>& sends = entry->second.sends;
      const auto send = std::ranges::find_if(
          sends, [&](Member member) { return !call.tag || At(member).tag == call.tag; });
      if (send == sends.end() || std::get<2>(entry->first) >= communicator.size) continue;
      if (source != end && At(*earliest).start_ns <= At(*send).start_ns) continue;
      source = entry;
      earliest = send;
    }
    if (source == end) return;
    At(receive).peer = std::get<2>(source->first);
    AddMessage(*earliest, receive);
    source->second.sends.erase(earliest);
  }

  void AddMessage(Member send, Member receive) {
    At(receive).bytes = At(send).bytes;
    At(receive).dtype = At(send).dtype;
    Add({send, receive});
  }

  [[nodiscard]] bool IsRecorded(int32_t rank) const {
    return std::ranges::binary_search(processes_, rank, {}, &Process::rank);
  }

  bool IsPeerRecorded(Member member) {
    const MpiCall& call = At(member);
    return !call.peer ||
           IsRecorded(MemberAt(processes_[member.process].CommunicatorOf(call), *call.peer));
  }

  int64_t CountRecorded(const Communicator& communicator) {
    const auto [entry, is_new] = recorded_members_.try_emplace(communicator.id);
    if (is_new) {
      entry->second = std::ranges::count_if(MembersOf(communicator),
                                            [&](int32_t rank) { return IsRecorded(rank); });
    }
    return entry->second;
  }

  void Judge(MpiOperation& operation) {
    const std::span<const Member> members = operation.members;
    const MpiCall& first = At(members.front());
    const bool is_message = !IsCollective(first.function);
    operation.is_whole =
        is_message ? members.size() == 2 || !IsPeerRecorded(members.front())
                   : std::ssize(members) >=
                         CountRecorded(processes_[members.front().process].CommunicatorOf(first));
    const bool has_ended = std::ranges::all_of(
        members, [&](Member member) { return At(member).completed_ns.has_value(); });
    const bool is_idle_receive = first.function == Function::kRecv && !first.awaited_ns;
    if (operation.is_whole && !is_idle_receive) return;
    if (trimming_.end || (trimming_.start && has_ended)) {
      LeaveOutRagged(members);
    } else if (is_message && (trimming_.job_exited || is_idle_receive)) {
      At(members.front()).is_replayed = false;
      notes_.Add(NoteId::kUnmatchedMessages,
                 "Skipped sends that nobody received, and receives that got no message.");
    }
  }

  void LeaveOutRagged(std::span<const Member> members) {
    for (const Member member : members) At(member).is_replayed = false;
    notes_.Add(NoteId::kRaggedEndsDropped, "Calls outside another member's recording are left out.",
               std::ssize(members));
  }

  static constexpr int64_t kMostAhead = int64_t{1} << 60;

  std::span<Process> processes_;
  Trimming trimming_;
  Notes& notes_;
  std::vector<MpiOperation> operations_;
  std::unordered_map<uint64_t, std::unordered_map<uint32_t, int32_t>> collectives_;
  std::map<ChannelKey, Channel> channels_;
  std::vector<Member> wildcards_;
  std::unordered_map<uint64_t, int64_t> recorded_members_;
};

}  // namespace

std::vector<MpiOperation> FindOperations(std::span<Process> processes, const Trimming& trimming,
                                         Notes& notes) {
  return Matcher(processes, trimming, notes).Match();
}

}  // namespace commreplay::mpi_recording
