#include "replay/socket/connection.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "replay/clock.h"
#include "replay/socket/endpoint.h"
#include "replay/wire.h"
#include "trace/base/error.h"

namespace commreplay {
namespace {

constexpr uint64_t kLongestFromStrangerBytes = 4096;
constexpr int64_t kMostWaitingVisitors = 1024;

bool MustWait() { return errno == EAGAIN || errno == EINTR; }

void Require(bool succeeded) {
  if (!succeeded) throw Error("cannot wait for sockets: {}", std::strerror(errno));
}

}  // namespace

Connection::Connection(int socket)
    : socket_(socket), why_ended_(socket < 0 ? std::strerror(errno) : "") {}

bool Connection::Send(int64_t tag, std::string_view bytes) {
  outgoing_.append(Pack(Header{tag, bytes.size()})).append(bytes);
  return Flush();
}

bool Connection::Flush() {
  while (sent_bytes_ < outgoing_.size()) {
    if (has_ended()) return false;
    const ssize_t count =
        send(socket(), &outgoing_[sent_bytes_], outgoing_.size() - sent_bytes_, MSG_NOSIGNAL);
    if (count < 0) {
      if (!MustWait()) why_ended_ = std::strerror(errno);
      return false;
    }
    sent_bytes_ += count;
  }
  std::string().swap(outgoing_);
  sent_bytes_ = 0;
  return true;
}

bool Connection::Fill(std::span<char> part, size_t& filled) {
  while (filled < part.size()) {
    if (has_ended()) return false;
    const ssize_t count = recv(socket(), &part[filled], part.size() - filled, 0);
    if (count == 0) why_ended_ = "it was closed";
    if (count < 0 && !MustWait()) why_ended_ = std::strerror(errno);
    if (count <= 0) return false;
    filled += count;
  }
  return true;
}

std::optional<Letter> Connection::Take() {
  if (!Fill({reinterpret_cast<char*>(&header_), sizeof header_}, header_bytes_)) return {};
  if (!is_trusted_ && header_.size > kLongestFromStrangerBytes) {
    why_ended_ = "another program answers there";
    return {};
  }
  body_.resize(header_.size);
  if (!Fill(body_, body_bytes_)) return {};
  header_bytes_ = body_bytes_ = 0;
  return Letter{header_.tag, std::exchange(body_, {})};
}

Poller::Poller() : epoll_(epoll_create1(EPOLL_CLOEXEC)) { Require(epoll_.is_open()); }

void Poller::Add(int watched) const {
  epoll_event event{.events = EPOLLIN, .data = {.fd = watched}};
  Require(epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, watched, &event) == 0);
}

void Poller::Remove(int watched) const { epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, watched, nullptr); }

std::vector<int> Poller::Ready() const {
  std::array<epoll_event, 64> events;
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  std::vector<int> ready(std::max(count, 0));
  for (size_t index = 0; index < ready.size(); ++index) ready[index] = events[index].data.fd;
  return ready;
}

void AwaitAny(std::vector<pollfd> events, int64_t until_ns) {
  const int64_t wait_ns = std::max<int64_t>(0, until_ns - NowNs());
  const timespec wait{.tv_sec = wait_ns / kSecondNs, .tv_nsec = wait_ns % kSecondNs};
  ppoll(events.data(), events.size(), &wait, nullptr);
}

Doorway::Doorway(int listener, std::optional<Letter> greeting)
    : listener_(listener),
      greeting_(std::move(greeting)),
      most_waiting_(std::min(kMostWaitingVisitors, RaiseDescriptorLimit() / 4)) {
  Require(listener_.is_open());
  poller_.Add(listener);
}

uint16_t Doorway::port() const { return PortOf(LocalEndpoint(listener_.get())); }

std::vector<Doorway::Visitor> Doorway::TakeVisitors() {
  std::vector<Visitor> visitors;
  bool has_newcomer = false;
  for (const int socket : poller_.Ready()) {
    has_newcomer |= socket == listener_.get();
    const auto entry = std::ranges::find(waiting_, socket, &Connection::socket);
    if (entry == waiting_.end()) continue;
    std::optional<Letter> first = (*entry)->Take();
    if (!first && !(*entry)->has_ended()) continue;
    poller_.Remove(socket);
    if (first) visitors.push_back({std::move(*entry), std::move(*first)});
    waiting_.erase(entry);
  }
  if (has_newcomer) Accept();
  return visitors;
}

// One at a time, so that those who have spoken are heard before they are crowded out.
void Doorway::Accept() {
  const int socket = AcceptFrom(listener_.get());
  if (socket < 0) return;
  if (waiting_.size() >= most_waiting_) waiting_.pop_front();
  Connection& connection = *waiting_.emplace_back(std::make_unique<Connection>(socket));
  if (greeting_) connection.Send(greeting_->tag, greeting_->bytes);
  poller_.Add(socket);
}

}  // namespace commreplay
