#pragma once

#include <poll.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "replay/wire.h"
#include "trace/base/descriptor.h"

namespace commreplay {

struct Letter {
  int64_t tag = 0;
  std::string bytes;
};

// What a stranger's letter holds, if it has this tag and the size of a T.
template <typename T>
std::optional<T> ContentsAs(const std::optional<Letter>& letter, int64_t tag) {
  if (!letter || letter->tag != tag || letter->bytes.size() != sizeof(T)) return std::nullopt;
  return Unpack<T>(letter->bytes);
}

// Carries letters over a TCP socket, and never blocks.
class Connection {
 public:
  // Takes the socket over. If that is negative, the connection has ended for the reason in errno.
  explicit Connection(int socket);

  [[nodiscard]] int socket() const { return socket_.get(); }
  // The other end has closed it, or it has failed. Letters that came before can still be taken.
  [[nodiscard]] bool has_ended() const { return !why_ended_.empty(); }
  [[nodiscard]] const std::string& why_ended() const { return why_ended_; }

  // Until this is called a long letter ends the connection, so that garbage claims no memory.
  void Trust() { is_trusted_ = true; }

  // These two return whether all has been handed to the kernel.
  bool Send(int64_t tag, std::string_view bytes);
  bool Flush();

  // The next letter, if the whole of it has come.
  std::optional<Letter> Take();

 private:
  struct Header {
    int64_t tag = 0;
    uint64_t size = 0;
  };
  bool Fill(std::span<char> part, size_t& filled);

  Descriptor socket_;
  std::string why_ended_;
  bool is_trusted_ = false;
  std::string outgoing_;
  size_t sent_bytes_ = 0;
  Header header_;  // These four are of the letter that is coming in.
  std::string body_;
  size_t header_bytes_ = 0;
  size_t body_bytes_ = 0;
};

// Tells which of many descriptors can be read. One that is closed drops out by itself.
class Poller {
 public:
  Poller();

  // Can be read whenever any of them can.
  [[nodiscard]] int descriptor() const { return epoll_.get(); }
  void Add(int watched) const;
  void Remove(int watched) const;
  [[nodiscard]] std::vector<int> Ready() const;

 private:
  Descriptor epoll_;
};

// Sleeps until one of the events, a signal or that time by NowNs().
void AwaitAny(std::vector<pollfd> events, int64_t until_ns);

// A listening socket, and the connections to it that have yet to say who they are. One that is
// silent or sends garbage holds up no other.
class Doorway {
 public:
  struct Visitor {
    std::unique_ptr<Connection> connection;
    Letter first;
  };

  // Takes the socket over. Each visitor is sent `greeting`, if there is one.
  explicit Doorway(int listener, std::optional<Letter> greeting = {});

  [[nodiscard]] uint16_t port() const;
  // Can be read when there may be a visitor.
  [[nodiscard]] int descriptor() const { return poller_.descriptor(); }
  // Those whose first letter has come.
  std::vector<Visitor> TakeVisitors();

 private:
  void Accept();

  Descriptor listener_;
  std::optional<Letter> greeting_;
  size_t most_waiting_;
  Poller poller_;
  std::deque<std::unique_ptr<Connection>> waiting_;  // Oldest first.
};

}  // namespace commreplay
