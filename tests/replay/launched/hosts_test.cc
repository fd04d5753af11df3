// Replays across two hosts, which are network namespaces with a cable between them.

#include <sys/stat.h>

#include "tests/replay/launched/launcher.h"

namespace commreplay {
namespace {

// Runs as the root of new namespaces, so it needs no privilege and leaves nothing behind. It starts
// the launcher, its arguments, on the first host.
constexpr std::string_view kNetwork = R"(set -e
mount -t tmpfs none /run
for host in 1 2; do ip netns add "10.77.0.$host"; done
ip link add eth0 netns 10.77.0.1 type veth peer name eth0 netns 10.77.0.2
for host in 10.77.0.1 10.77.0.2; do
  ip -n "$host" address add "$host/24" dev eth0
  ip -n "$host" link set lo up
  ip -n "$host" link set eth0 up
done
# A link takes a moment to come up.
for host in 10.77.0.1 10.77.0.2; do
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

const Words kInNewNamespaces = {"unshare", "--user", "--map-root-user", "--net", "--mount"};

TEST_P(Backends, SpansHosts) {
  Words probe = kInNewNamespaces;
  probe.insert(probe.end(), {"ip", "link", "add", "type", "veth"});
  if (!UnderMpiexec() || !Launcher::IsMpich() || RunProgram(probe).status != 0) {
    GTEST_SKIP() << "needs MPICH's launcher, iproute2 and leave to make namespaces";
  }
  Launcher launcher =
      For(OnAllRanks(4, {Collective(Op::kAllReduce, 4096, 4), Collective(Op::kAllToAll, 4096, 4)}));
  const std::string remote_shell = launcher.folder().Write("remote", kRemoteShell);
  chmod(remote_shell.c_str(), S_IRWXU);
  launcher.before_launcher = kInNewNamespaces;
  launcher.before_launcher.insert(launcher.before_launcher.end(),
                                  {"sh", launcher.folder().Write("network", kNetwork)});
  launcher.launcher_flags = {"-launcher", "ssh",  "-launcher-exec", remote_shell,
                             "-iface",    "eth0", "-hosts",         "10.77.0.1:2,10.77.0.2:2"};
  const Result result = launcher.Succeed({"--validate"});
  EXPECT_EQ(result.environment().nodes(), 2);
  EXPECT_EQ(result.environment().gpus_per_node(), 2);
  EXPECT_EQ(result.environment().hosts(1), "host2");

  // The news of a failure on the second host reaches rank 0, and every rank says where it is.
  launcher.environment = {"STAND_IN_FAILING_RANK=3"};
  const Outcome outcome = launcher.Run({"--passes", "50"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(Mentions(outcome.err, {"rank 3 failed"}));
  EXPECT_FALSE(Mentions(outcome.err, {"no answer"}));
  EXPECT_EQ(launcher.SavedResult().status(), "failed");
}

}  // namespace
}  // namespace commreplay
