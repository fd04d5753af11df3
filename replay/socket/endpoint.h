#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <string>
#include <vector>

namespace commreplay {

// An IPv4 or IPv6 address, with a port.
union Endpoint {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

// The addresses of a name or a number. If there are none, `problem` says why.
std::vector<Endpoint> Resolve(const std::string& host, std::string& problem);

// The two ends of a socket. An IPv4 peer of an IPv6 listener is given as IPv4.
Endpoint LocalEndpoint(int socket);
Endpoint RemoteEndpoint(int socket);

uint16_t PortOf(const Endpoint& endpoint);
Endpoint WithPort(Endpoint endpoint, uint16_t port);
bool IsLoopback(const Endpoint& endpoint);
// "10.0.0.1:80" or "[fd00::1]:80".
std::string Describe(const Endpoint& endpoint);

// These return a new TCP socket that never blocks, for the caller to own.

// On all of this host's addresses. Port 0 is any free one. Negative if the port cannot be had.
int ListenOn(uint16_t port);
// Whether the connection was made shows when the socket is used. Negative if it failed at once.
int ConnectTo(const Endpoint& endpoint);
// Negative if nobody is waiting.
int AcceptFrom(int listener);

// Raises the limit on open descriptors as far as is allowed, and returns it.
int64_t RaiseDescriptorLimit();

}  // namespace commreplay
