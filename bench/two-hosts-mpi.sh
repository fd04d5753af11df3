#!/usr/bin/env bash
# Runs an MPI command as two ranks on the hosts of two-hosts.sh, with MPICH's or Open MPI's
# launcher. Like a wire, the link saves up almost nothing while it is idle.
# Usage: two-hosts-mpi.sh MBIT_PER_S MPIEXEC COMMAND...
set -euo pipefail
self=$(realpath "$0")

if [[ -n ${TWO_HOSTS_INSIDE-} && ${1-} != --launch ]]; then
  # The launcher calls this in place of ssh: with options, a host, and a command for a shell.
  while [[ $1 == -* ]]; do shift; done
  rank=$((${1##*.} - 1))
  shift
  exec ip netns exec "node$rank" unshare --uts taskset -c "$rank" sh -c "hostname node$rank; $*"
fi
if [[ ${1-} != --launch ]]; then
  rate=$1
  shift
  # What an idle link lets through at once: 128 us of its rate, and at least two packets.
  export TWO_HOSTS_INSIDE=1 BURST=$((rate > 250 ? 16 * rate : 4000))b
  exec "$(dirname "$self")/two-hosts.sh" "$rate" "$self" --launch "$@"
fi

[[ ${RANK:?} == 0 ]] || exit 0
# MPI ignores a link that has not come up yet.
for node in node0 node1; do
  until ip -n "$node" link show eth0 | grep 'state UP' >/dev/null; do sleep 0.1; done
done
mpiexec=$2
shift 2
if "$mpiexec" --version | grep HYDRA >/dev/null; then
  flags=(-launcher ssh -launcher-exec "$self" -iface eth0 -hosts "10.77.0.1,10.77.0.2")
else
  flags=(--allow-run-as-root --bind-to none --mca plm_ssh_agent "$self" --mca pml ob1
    --mca btl "tcp,self" --host "10.77.0.1,10.77.0.2")
fi
UCX_TLS=tcp,self exec env -u RANK -u WORLD_SIZE "$mpiexec" "${flags[@]}" -n 2 "$@"
