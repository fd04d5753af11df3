#include "trace/formats/nccl/log/watchdog.h"

#include <algorithm>
#include <string>
#include <tuple>

#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// After "Watchdog c", or "C" with blocking waits in old versions.
constexpr std::string_view kCaught = "aught collective operation timeout:";
constexpr std::string_view kTimeoutAtWork = "Timeout at NCCL work: ";
// From the ranks that are asked for their Flight Recorder dumps; "rank 7" or "this local rank"
// follows.
constexpr std::string_view kDumpSignal = "dump signal due to a collective timeout from ";
constexpr std::string_view kWatchdogStuck = "watchdog got stuck for ";
// These follow any error, so they only name the group of a time-out.
constexpr std::string_view kFailures[] = {"detected by watchdog at work sequence id: ",
                                          "detected by watchdog at work: "};

std::string_view After(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  return at == kNowhere ? std::string_view() : text.substr(at + label.size());
}

std::string_view AfterLast(std::string_view text, std::string_view label) {
  const size_t at = text.rfind(label);
  return at == kNowhere ? std::string_view() : text.substr(at + label.size());
}

Maybe<int64_t> LeadingNumber(std::string_view text) {
  const auto number = ParseInteger(text.substr(0, text.find_first_not_of("0123456789")));
  return number ? *number : Maybe<int64_t>();
}

Maybe<int32_t> LeadingRank(std::string_view text) {
  const int64_t rank = LeadingNumber(text).value_or(kMaxRanks);
  return rank < kMaxRanks ? static_cast<int32_t>(rank) : Maybe<int32_t>();
}

// "[PG 3 Rank 1]", "[PG 0 (default_pg) Rank 1]" or "[PG ID 2 PG GUID 0(default_pg) Rank 1]".
std::string GroupName(std::string_view text) {
  std::string_view name = AfterLast(text, "[PG ");
  const size_t end = name.find(" Rank ");
  if (end == kNowhere) return {};
  name = name.substr(0, end);
  return Printable(Contains(name, "GUID ") ? After(name, "GUID ") : name);
}

// Old versions have only OpType and Timeout(ms), or TensorShape in place of the element counts.
void ReadWork(std::string_view work, Timeout& timeout) {
  work = work.substr(0, std::min(work.find(" ran for"), work.find(kCaught)));
  const std::string_view op = After(work, "OpType=");
  timeout.op = Printable(op.substr(0, op.find_first_of(",) \r\n")));
  timeout.sequence = LeadingNumber(After(work, "SeqNum="));
  timeout.in_elements = LeadingNumber(After(work, "NumelIn="));
  timeout.out_elements = LeadingNumber(After(work, "NumelOut="));
  timeout.limit_ms = LeadingNumber(After(work, "Timeout(ms)="));
}

bool MayBeEqual(const std::string& a, const std::string& b) {
  return a.empty() || b.empty() || a == b;
}

}  // namespace

bool MentionsTimeout(std::string_view log) {
  return Contains(log, kCaught) || Contains(log, kTimeoutAtWork) || Contains(log, kDumpSignal) ||
         Contains(log, kWatchdogStuck);
}

WatchdogReader::Report WatchdogReader::StartReport(std::string_view before_message) {
  const std::string_view prefix = AfterLast(before_message, "[rank");
  const Maybe<int32_t> rank = LeadingRank(prefix);
  const Maybe<int32_t> position = LeadingRank(AfterLast(before_message, "Rank "));
  // torchrun can print a local rank in the same form, but only PyTorch's is on its logger's header.
  const std::string_view header = After(prefix, "]:");
  return {
      .timeout = {.rank = rank.value_or(position.value_or(0)), .group = GroupName(before_message)},
      .position = position.value_or(rank.value_or(0)),
      .rank_is_known = rank && (header.starts_with('[') || header.starts_with('E'))};
}

bool WatchdogReader::Merge(const Report& report) {
  const Timeout& later = report.timeout;
  const auto found = reports_.find({report.position, later.sequence.value_or(-1)});
  if (found == reports_.end()) return false;
  const auto same =
      std::find_if(found->second.rbegin(), found->second.rend(), [&](const Report& other) {
        return (!other.rank_is_known || !report.rank_is_known ||
                other.timeout.rank == later.rank) &&
               MayBeEqual(other.timeout.op, later.op) &&
               MayBeEqual(other.timeout.group, later.group);
      });
  if (same == found->second.rend()) return false;
  Timeout merged = same->timeout.op.empty() ? later : same->timeout;
  merged.group = std::max(same->timeout.group, later.group);  // The one that is not empty.
  merged.rank = report.rank_is_known ? later.rank : same->timeout.rank;
  same->timeout = std::move(merged);
  same->rank_is_known = same->rank_is_known || report.rank_is_known;
  return true;
}

void WatchdogReader::Add(const Report& report) {
  if (Merge(report)) return;
  reports_[{report.position, report.timeout.sequence.value_or(-1)}].push_back(report);
}

void WatchdogReader::ReadLine(std::string_view line, std::string_view rest) {
  constexpr size_t kLongestWork = 300;
  if (const std::string_view prefix = AfterLast(line, "[rank");
      Contains(prefix.substr(0, 10), "]:")) {
    least_world_size_ = std::max(least_world_size_, LeadingRank(prefix).value_or(-1) + 1);
  }
  // Ranks that share standard error often print into one line.
  for (size_t at = line.find(kCaught); at != kNowhere; at = line.find(kCaught)) {
    Report report = StartReport(line.substr(0, at));
    line.remove_prefix(at + kCaught.size());
    std::string work(line.substr(0, kLongestWork));
    if (!Contains(work, "Timeout(ms)")) {
      work.append(1, ' ').append(rest.substr(0, kLongestWork));
    }
    if (Trim(work).starts_with("WorkNCCL(")) ReadWork(work, report.timeout);
    Add(report);
  }
  const auto report_at = [&](std::string_view message) {
    Report report = StartReport(line.substr(0, line.find(message)));
    report.timeout.sequence = LeadingNumber(After(line, message));
    return report;
  };
  if (Contains(line, kTimeoutAtWork)) Add(report_at(kTimeoutAtWork));
  for (const std::string_view failure : kFailures) {
    if (Contains(line, failure)) Merge(report_at(failure));
  }
  if (Contains(line, kWatchdogStuck))
    ranks_without_details_.insert(report_at(kWatchdogStuck).timeout.rank);
  if (const std::string_view sender = Trim(After(line, kDumpSignal)); sender.starts_with("this ")) {
    ranks_without_details_.insert(report_at(kDumpSignal).timeout.rank);
  } else if (const Maybe<int32_t> rank = LeadingRank(After(sender, "rank "))) {
    ranks_without_details_.insert(*rank);
  }
}

std::vector<Timeout> WatchdogReader::Timeouts(Notes& notes) const {
  std::vector<Timeout> timeouts;
  for (const auto& [key, reports] : reports_) {
    for (const Report& report : reports) {
      timeouts.push_back(report.timeout);
      notes.Add(NoteId::kTimeoutRanksAssumed,
                "Time-outs that give only a rank's place in its group are taken to be on a group "
                "of the whole job.",
                report.rank_is_known ? 0 : 1);
    }
  }
  for (const int32_t rank : ranks_without_details_) timeouts.push_back({.rank = rank});
  return timeouts;
}

std::vector<Timeout> JoinTimeouts(std::vector<Timeout> timeouts) {
  // A rank that was killed early has not named the group that the others in its operation name.
  std::map<std::pair<std::string, int64_t>, std::set<std::string>> groups_by_operation;
  std::set<int32_t> ranks_with_details;
  const auto groups_of = [&](const Timeout& timeout) -> std::set<std::string>& {
    return groups_by_operation[{timeout.op, timeout.sequence.value_or(-1)}];
  };
  const auto has_details = [](const Timeout& timeout) {
    return !timeout.op.empty() || timeout.sequence;
  };
  for (const Timeout& timeout : timeouts) {
    if (!timeout.group.empty()) groups_of(timeout).insert(timeout.group);
    if (has_details(timeout)) ranks_with_details.insert(timeout.rank);
  }
  std::erase_if(timeouts, [&](const Timeout& timeout) {
    return !has_details(timeout) && ranks_with_details.contains(timeout.rank);
  });
  for (Timeout& timeout : timeouts) {
    if (groups_of(timeout).size() == 1) timeout.group = *groups_of(timeout).begin();
  }
  const auto key = [](const Timeout& timeout) {
    return std::tuple(timeout.rank, std::string_view{timeout.group}, timeout.sequence.value_or(-1),
                      std::string_view{timeout.op});
  };
  std::ranges::stable_sort(timeouts, {}, key);
  timeouts.erase(std::unique(timeouts.begin(), timeouts.end()), timeouts.end());
  return timeouts;
}

}  // namespace commreplay
