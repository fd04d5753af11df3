#include "tests/replay/launched/hosts.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <string>
#include <string_view>

#include "trace/base/text.h"

namespace commreplay {
namespace {

// Runs as the root of new namespaces, so it needs no privilege and leaves nothing behind. Its
// arguments are the number of hosts, the slow one or 0, and the launcher, which starts on the
// first.
constexpr std::string_view kNetwork = R"(set -e
hosts=$(seq -f 10.77.0.%g "$1")
slow=$2
shift 2
mount -t tmpfs none /run
ip netns add switch
ip -n switch link add switch up type bridge
for host in $hosts; do
  ip netns add "$host"
  ip -n switch link add "port${host##*.}" up master switch type veth peer name eth0 netns "$host"
  ip -n "$host" address add "$host/24" dev eth0
  ip -n "$host" link set lo up
  ip -n "$host" link set eth0 up
done
[ "$slow" = 0 ] || tc -n "10.77.0.$slow" qdisc add dev eth0 root tbf rate 8mbit burst 8kb latency 2s
# A link takes a moment to come up.
for host in $hosts; do
  until ip -n "$host" link show eth0 | grep -q 'state UP'; do sleep 0.1; done
done
UCX_TLS=tcp,self exec ip netns exec 10.77.0.1 "$@"
)";

// Takes the place of ssh: its arguments are options, a host, and a command for a shell.
constexpr std::string_view kRemoteShell = R"(#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname host${host##*.} && exec $*"
)";

Words InNewNamespaces(const Words& command) {
  Words words = {"unshare", "--user", "--map-root-user", "--net", "--mount"};
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

bool Succeeds(const std::string& script) {
  return RunProgram(InNewNamespaces({"sh", "-c", script})).status == 0;
}

}  // namespace

bool CanMakeHosts() {
  return Launcher::IsMpich() && Succeeds("ip link add type veth && ip link add type bridge");
}

bool CanLimitLinks() {
  return Succeeds("tc qdisc add dev lo root tbf rate 8mbit burst 8kb latency 2s");
}

void SpreadOverHosts(Launcher& launcher, int32_t hosts, int32_t ranks_in_turn,
                     Maybe<int32_t> slow_host) {
  const std::string remote_shell = launcher.folder().Write("remote", kRemoteShell);
  chmod(remote_shell.c_str(), S_IRWXU);
  launcher.before_launcher =
      InNewNamespaces({"sh", launcher.folder().Write("network", kNetwork), std::to_string(hosts),
                       std::to_string(slow_host.value_or(0))});
  Words slots;
  for (int32_t host = 1; host <= hosts; ++host) {
    slots.push_back(fmt::format("10.77.0.{}:{}", host, ranks_in_turn));
  }
  launcher.launcher_flags = {"-launcher", "ssh",  "-launcher-exec", remote_shell,
                             "-iface",    "eth0", "-hosts",         Join(slots, ",")};
}

}  // namespace commreplay
