#include "tests/stand_in/exchange.h"

#include <algorithm>
#include <cstring>
#include <sstream>

#include "tests/stand_in/arithmetic.h"
#include "tests/stand_in/registration.h"
#include "tests/stand_in/settings.h"

namespace stand_in {
namespace {

void Post(const std::string& path, const std::string& contents) {
  std::ofstream(path + ".part", std::ios::binary) << contents;
  std::rename((path + ".part").c_str(), path.c_str());
}

std::optional<std::string> Take(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file.is_open()) return std::nullopt;
  std::ostringstream contents;
  contents << file.rdbuf();
  unlink(path.c_str());
  return contents.str();
}

}  // namespace

Exchange::Exchange(const Call& call, const std::string& grouping) : call_(call) {
  Communicator& group = *call.communicator;
  const auto next_path = [&](bool sends, int peer) {
    const std::string channel =
        fmt::format("{}.{}.{}", call.is_message() ? "message" : "collective",
                    sends ? group.position : peer, sends ? peer : group.position);
    const int64_t number = group.sent_on[channel + (sends ? ".out" : ".in")]++;
    return PathOf(fmt::format("{}.{}.{}", group.id, channel, number));
  };
  terms_ = fmt::format("{} of type {}", call.count, call.type);
  if (call.is_message()) {
    terms_ += fmt::format(", connecting {} directions", call.new_directions);
    const bool sends = call.name == "send";
    (sends ? outgoing_paths_ : incoming_paths_).push_back(next_path(sends, call.peer));
    return;
  }
  terms_ += fmt::format(", {}, reduction {}, root {}, {}, {}", call.name, call.reduction, call.peer,
                        grouping, OffsetsInWindow(call));
  for (int member = 0; member < group.size; ++member) {
    outgoing_paths_.push_back(next_path(true, member));
    incoming_paths_.push_back(next_path(false, member));
  }
}

bool Exchange::Advance() {
  if (has_ended_) return true;
  if (!has_sent_) {
    for (const std::string& path : outgoing_paths_) {
      Post(path, terms_ + '\n' + std::string(call_.in, call_.in + call_.in_bytes));
    }
    has_sent_ = true;
  }
  while (received_.size() < incoming_paths_.size()) {
    const std::optional<std::string> message = Take(incoming_paths_[received_.size()]);
    if (!message) return false;
    const std::string terms = message->substr(0, message->find('\n'));
    if (terms != terms_) Breach(fmt::format("\"{}\" meets \"{}\"", terms_, terms));
    received_.push_back(message->substr(terms.size() + 1));
  }
  // A send may block until its receive runs, so here it always does.
  if (call_.name == "send" && access(outgoing_paths_[0].c_str(), F_OK) == 0) return false;
  Deliver();
  return has_ended_ = true;
}

void Exchange::Deliver() {
  if (call_.out_bytes == 0) return;
  std::string result;
  if (call_.reduction >= 0) {
    result = Reduce(received_, call_.type, call_.reduction);
  } else {
    // Only a broadcast's root has an input.
    for (const std::string& part : received_) result += part;
  }
  const size_t skipped_shares = call_.name == "reduce_scatter" ? call_.communicator->position : 0;
  std::memcpy(call_.out, &result[skipped_shares * call_.out_bytes], call_.out_bytes);
  if (call_.name == "all_reduce" && IsChosen("STAND_IN_CORRUPT_RANK")) {
    call_.out[call_.out_bytes - 1] ^= 1;
  }
}

std::vector<std::string> Meet(Communicator& communicator, const std::string& own_words) {
  const int meeting = communicator.meetings++;
  const auto path = [&](int from, int to) {
    return PathOf(fmt::format("{}.meeting.{}.{}.{}", communicator.id, meeting, from, to));
  };
  for (int member = 0; member < communicator.size; ++member) {
    Post(path(communicator.position, member), own_words);
  }
  std::vector<std::string> words;
  while (std::ssize(words) < communicator.size) {
    const auto next = Take(path(static_cast<int>(words.size()), communicator.position));
    next ? words.push_back(*next) : static_cast<void>(usleep(200));
  }
  return words;
}

}  // namespace stand_in
