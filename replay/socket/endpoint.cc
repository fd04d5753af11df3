#include "replay/socket/endpoint.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <limits>
#include <memory>

#include "trace/base/error.h"

namespace commreplay {
namespace {

constexpr int kFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

bool IsV4(const Endpoint& endpoint) { return endpoint.any.sa_family == AF_INET; }

socklen_t LengthOf(const Endpoint& endpoint) {
  return IsV4(endpoint) ? sizeof endpoint.v4 : sizeof endpoint.v6;
}

Endpoint EndpointFrom(decltype(getsockname) get, int socket) {
  Endpoint found{};
  socklen_t length = sizeof found;
  get(socket, &found.any, &length);
  if (IsV4(found) || !IN6_IS_ADDR_V4MAPPED(&found.v6.sin6_addr)) return found;
  Endpoint unmapped{};
  unmapped.v4 = {.sin_family = AF_INET, .sin_port = found.v6.sin6_port};
  std::memcpy(&unmapped.v4.sin_addr, &found.v6.sin6_addr.s6_addr[12], sizeof(in_addr));
  return unmapped;
}

void SetOption(int socket, int level, int option, int value) {
  setsockopt(socket, level, option, &value, sizeof value);
}

// A host that has run out cannot be helped by trying again.
int RequireResources(int socket) {
  if (socket >= 0 || (errno != EMFILE && errno != ENFILE && errno != ENOBUFS)) return socket;
  throw Error("cannot open a socket: {}; raise the hard limit that `ulimit -Hn` shows",
              std::strerror(errno));
}

int CloseAndKeepReason(int socket) {
  const int reason = errno;
  close(socket);
  errno = reason;
  return -1;
}

}  // namespace

std::vector<Endpoint> Resolve(const std::string& host, std::string& problem) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int code = getaddrinfo(host.c_str(), nullptr, &wanted, &first); code != 0) {
    problem = fmt::format("the name cannot be resolved: {}", gai_strerror(code));
    return {};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list(first, freeaddrinfo);
  std::vector<Endpoint> endpoints;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::memcpy(&endpoints.emplace_back(), entry->ai_addr,
                std::min<size_t>(entry->ai_addrlen, sizeof(Endpoint)));
  }
  return endpoints;
}

Endpoint LocalEndpoint(int socket) { return EndpointFrom(getsockname, socket); }

Endpoint RemoteEndpoint(int socket) { return EndpointFrom(getpeername, socket); }

uint16_t PortOf(const Endpoint& endpoint) {
  return ntohs(IsV4(endpoint) ? endpoint.v4.sin_port : endpoint.v6.sin6_port);
}

Endpoint WithPort(Endpoint endpoint, uint16_t port) {
  (IsV4(endpoint) ? endpoint.v4.sin_port : endpoint.v6.sin6_port) = htons(port);
  return endpoint;
}

bool IsLoopback(const Endpoint& endpoint) {
  if (IsV4(endpoint)) return ntohl(endpoint.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  return IN6_IS_ADDR_LOOPBACK(&endpoint.v6.sin6_addr);
}

std::string Describe(const Endpoint& endpoint) {
  std::array<char, NI_MAXHOST> number{};
  getnameinfo(&endpoint.any, LengthOf(endpoint), number.data(), number.size(), nullptr, 0,
              NI_NUMERICHOST);
  return IsV4(endpoint) ? fmt::format("{}:{}", number.data(), PortOf(endpoint))
                        : fmt::format("[{}]:{}", number.data(), PortOf(endpoint));
}

int ListenOn(uint16_t port) {
  Endpoint everywhere{};
  everywhere.any.sa_family = AF_INET6;
  int listener = socket(AF_INET6, SOCK_STREAM | kFlags, 0);
  if (listener >= 0) {
    SetOption(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  } else {
    everywhere.any.sa_family = AF_INET;
    listener = RequireResources(socket(AF_INET, SOCK_STREAM | kFlags, 0));
  }
  SetOption(listener, SOL_SOCKET, SO_REUSEADDR, 1);  // The last run's connections may linger.
  everywhere = WithPort(everywhere, port);
  if (bind(listener, &everywhere.any, LengthOf(everywhere)) != 0 ||
      listen(listener, std::numeric_limits<uint16_t>::max()) != 0) {
    return CloseAndKeepReason(listener);
  }
  return listener;
}

int ConnectTo(const Endpoint& endpoint) {
  const int made = RequireResources(socket(endpoint.any.sa_family, SOCK_STREAM | kFlags, 0));
  if (made < 0) return made;
  SetOption(made, IPPROTO_TCP, TCP_NODELAY, 1);
  if (connect(made, &endpoint.any, LengthOf(endpoint)) == 0 || errno == EINPROGRESS) return made;
  return CloseAndKeepReason(made);
}

int AcceptFrom(int listener) {
  const int accepted = RequireResources(accept4(listener, nullptr, nullptr, kFlags));
  if (accepted >= 0) SetOption(accepted, IPPROTO_TCP, TCP_NODELAY, 1);
  return accepted;
}

int64_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  return static_cast<int64_t>(std::min<rlim_t>(limit.rlim_cur, std::numeric_limits<int>::max()));
}

}  // namespace commreplay
