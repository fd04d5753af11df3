#include "replay/watch/side_channel.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "replay/clock.h"
#include "replay/wire.h"
#include "trace/base/error.h"

namespace commreplay {
namespace {

bool IsWanted(const ifaddrs& entry, bool is_one_host, std::string_view interface) {
  const std::string_view name = entry.ifa_name;
  if ((entry.ifa_flags & IFF_RUNNING) == 0) return false;
  if (!interface.empty()) return name == interface;
  const bool is_loopback = (entry.ifa_flags & IFF_LOOPBACK) != 0;
  // These bridges have the same address on every host.
  return is_loopback == is_one_host && !name.starts_with("docker") && !name.starts_with("virbr");
}

void SendFrom(const Descriptor& socket, const SideChannel::Envelope& envelope) {
  sendto(socket.get(), &envelope.datagram, sizeof envelope.datagram, 0, &envelope.to.any,
         sizeof envelope.to);
}

}  // namespace

SideChannel::Address SideChannel::ChooseAddress(bool is_one_host, const std::string& interface) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw Error("cannot list the network: {}", std::strerror(errno));
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
      Address address{};
      std::memcpy(&address, entry->ifa_addr,
                  family == AF_INET ? sizeof address.v4 : sizeof address.v6);
      const bool is_link_local = family == AF_INET6 && address.v6.sin6_scope_id != 0;
      if (!is_link_local && IsWanted(*entry, is_one_host, interface)) return address;
    }
  }
  throw Error("no network interface {}is up and has an address; name one with --interface",
              interface.empty() ? "" : fmt::format("called \"{}\" ", interface));
}

SideChannel::SideChannel(const Place& place, const std::string& interface)
    : place_(place),
      own_(ChooseAddress(place.ranks_on_host == place.ranks, interface)),
      socket_(socket(own_.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  socklen_t length = sizeof own_;
  if (!socket_.is_open() || bind(socket_.get(), &own_.any, length) != 0 ||
      getsockname(socket_.get(), &own_.any, &length) != 0 ||
      getentropy(&job_token_, sizeof job_token_) != 0) {
    throw Error("cannot open a UDP socket: {}", std::strerror(errno));
  }
}

void SideChannel::Introduce(Job& job) {
  job_token_ = Unpack<uint64_t>(job.Broadcast(Pack(job_token_)));
  for (const std::string& bytes : job.Gather(Pack(own_))) {
    addresses_.push_back(Unpack<Address>(bytes));
  }
  const auto leader = Unpack<Address>(job.Broadcast(Pack(own_)));
  if (!job.is_leader()) addresses_ = {leader};
}

void SideChannel::Send(int32_t rank, const Datagram& datagram) const {
  SendFrom(socket_, Seal(rank, datagram));
}

bool SideChannel::Post(const Envelope& envelope, int64_t wait_ns) {
  const Descriptor sender(socket(envelope.to.any.sa_family, SOCK_DGRAM, 0));
  // Only a connected socket hears that nobody listens.
  if (connect(sender.get(), &envelope.to.any, sizeof envelope.to) == 0) SendFrom(sender, envelope);
  pollfd refused{.fd = sender.get()};
  return poll(&refused, 1, static_cast<int>(wait_ns / kMillisecondNs)) <= 0;
}

SideChannel::Envelope SideChannel::Seal(int32_t rank, Datagram datagram) const {
  datagram.rank = place_.rank;
  datagram.job_token = job_token_;
  return {addresses_[rank], datagram};
}

std::optional<Datagram> SideChannel::Receive(int64_t wait_ns) const {
  pollfd readable{.fd = socket_.get(), .events = POLLIN};
  poll(&readable, 1, static_cast<int>(wait_ns / kMillisecondNs));
  Datagram datagram;
  if (recv(socket_.get(), &datagram, sizeof datagram, 0) != sizeof datagram ||
      datagram.job_token != job_token_ || datagram.rank < 0 || datagram.rank >= place_.ranks) {
    return std::nullopt;
  }
  datagram.whereabouts.back() = datagram.detail.back() = '\0';
  return datagram;
}

}  // namespace commreplay
