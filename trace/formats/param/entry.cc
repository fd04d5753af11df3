#include "trace/formats/param/entry.h"

#include <algorithm>
#include <utility>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/units.h"
#include "trace/op.h"

namespace commreplay {
namespace {

using Member = JsonValue ParamEntry::*;

constexpr std::pair<std::string_view, Member> kMembers[] = {
    {"comms", &ParamEntry::comms},
    {"compute", &ParamEntry::compute},
    {"inmsgsize", &ParamEntry::in_msg_size},
    {"outmsgsize", &ParamEntry::out_msg_size},
    {"dtype", &ParamEntry::dtype},
    {"insplit", &ParamEntry::in_split},
    {"outsplit", &ParamEntry::out_split},
    {"srcrank", &ParamEntry::src_rank},
    {"dstrank", &ParamEntry::dst_rank},
    {"root", &ParamEntry::root},
    {"usebatch", &ParamEntry::use_batch},
    {"worldsize", &ParamEntry::world_size},
    {"pgid", &ParamEntry::pg_id},
    {"globalranks", &ParamEntry::global_ranks},
    {"groupranks", &ParamEntry::global_ranks},
    {"req", &ParamEntry::req},
    {"starttimens", &ParamEntry::start_time_ns},
    {"markers", &ParamEntry::markers},
    {"markerstack", &ParamEntry::markers},
    {"latencyus", &ParamEntry::latency_us},
    {"exactdtype", &ParamEntry::exact_dtype},
    {"reductionop", &ParamEntry::reduction_op},
};

Member MemberNamed(std::string_view key) {
  const std::string spelling = SpellingKey(key);
  for (const auto& [name, member] : kMembers) {
    if (name == spelling) return member;
  }
  return nullptr;
}

Maybe<int64_t> BytesOf(JsonValue elements, Dtype dtype) {
  if (!elements) return {};
  return elements.Integer(0, kMaxMessageBytes / ElementBytes(dtype)) * ElementBytes(dtype);
}

// Splits count elements or, from all_to_all_single, rows of them. An empty list is an even split.
std::vector<int64_t> SharesOf(JsonValue list, size_t members, Dtype dtype, Maybe<int64_t>& bytes,
                              Notes& notes) {
  std::vector<int64_t> shares;
  int64_t total = 0;
  for (const JsonValue& share : list) {
    total += shares.emplace_back(share.Integer(0, kMaxMessageBytes - total));
  }
  if (shares.empty()) {
    shares.assign(members, 1);
    total = std::ssize(shares);
    if (!bytes) throw Error("an empty list of splits needs the size that it splits");
  }
  if (!bytes) bytes = MessageBytes(total, dtype);
  const int64_t elements = *bytes / ElementBytes(dtype);
  if (total == 0 ? elements != 0 : elements % total != 0) {
    throw Error("{} elements cannot be split into {} shares that add up to {}", elements,
                shares.size(), total);
  }
  if (list.size() > 0 && elements != total) {
    notes.Add(NoteId::kSplitsCountRows,
              "Splits that add up to less than their buffer count rows of it.");
  }
  for (int64_t& share : shares) share *= *bytes / std::max<int64_t>(total, 1);
  return shares;
}

void ReadSplits(const ParamEntry& entry, Call& call, Program& program, Notes& notes) {
  const auto length = [](JsonValue list) { return list ? list.Array().size() : 0; };
  const size_t members = std::max(length(entry.in_split), length(entry.out_split));
  if (members > 0) {
    call.splits = static_cast<int32_t>(program.splits.size());
    program.splits.push_back(
        {SharesOf(entry.in_split, members, call.dtype, call.in_bytes, notes),
         SharesOf(entry.out_split, members, call.dtype, call.out_bytes, notes)});
    return;
  }
  const bool lacks_its_lists = !entry.in_split && SpellingKey(entry.comms.String()).ends_with('v');
  call.even =
      !lacks_its_lists && (!call.in_bytes || !call.out_bytes || call.in_bytes == call.out_bytes);
}

}  // namespace

ParamEntry ParamEntryReader::Read(JsonValue object) {
  ParamEntry entry;
  size_t place = 0;
  for (const JsonValue& value : object.Object()) {
    if (place == previous_keys_.size()) previous_keys_.emplace_back();
    KnownKey& known = previous_keys_[place++];
    if (known.key != value.key()) known = {std::string(value.key()), MemberNamed(value.key())};
    if (known.member != nullptr) entry.*known.member = value;
  }
  return entry;
}

void RequireShareForEach(const Splits& splits, int32_t group_size) {
  for (const std::vector<int64_t>* shares : {&splits.send_bytes, &splits.recv_bytes}) {
    if (std::ssize(*shares) == group_size) continue;
    throw Error("a list of splits has {}, but the group has {}; give one share for each",
                Plural(std::ssize(*shares), "share"), Plural(group_size, "rank"));
  }
}

void ReadParamSizes(const ParamEntry& entry, Call& call, Program& program, Notes& notes) {
  call.in_bytes = BytesOf(entry.in_msg_size, call.dtype);
  call.out_bytes = BytesOf(entry.out_msg_size, call.dtype);
  if (call.op == Op::kAllToAll) ReadSplits(entry, call, program, notes);
  if (!Bytes(call)) throw Error("{} needs \"in_msg_size\" and \"out_msg_size\"", Name(call.op));
  // PARAM wants both sizes even of a send, so writers repeat the one or put a zero.
  if (IsPointToPoint(call.op)) SetBuffers(call, *Bytes(call), 1);
}

}  // namespace commreplay
