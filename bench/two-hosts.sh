#!/usr/bin/env bash
# Runs a torch.distributed command as two ranks, each with a core and a network namespace of its
# own, on a link of the given rate. Usage: two-hosts.sh MBIT_PER_S COMMAND...
set -euo pipefail
if [[ ${1-} != --inside ]]; then
  exec unshare --user --map-root-user --net --mount "$0" --inside "$@"
fi
rate=${2}mbit
shift 2

mount -t tmpfs none /run
for rank in 0 1; do ip netns add "node$rank"; done
ip link add eth0 netns node0 type veth peer name eth0 netns node1
for rank in 0 1; do
  ip -n "node$rank" address add "10.77.0.$((rank + 1))/24" dev eth0
  ip -n "node$rank" link set lo up
  ip -n "node$rank" link set eth0 up
  tc -n "node$rank" qdisc add dev eth0 root tbf rate "$rate" burst "${BURST:-70kb}" latency 2s
done

export MASTER_ADDR=10.77.0.1 MASTER_PORT=29500 WORLD_SIZE=2 GLOO_SOCKET_IFNAME=eth0 OMP_NUM_THREADS=1
ranks=()
for rank in 0 1; do
  # shellcheck disable=SC2016
  RANK=$rank ip netns exec "node$rank" unshare --uts taskset -c "$rank" \
    sh -c 'hostname "node$RANK" && exec "$@"' sh "$@" &
  ranks+=($!)
done
for rank in "${ranks[@]}"; do wait "$rank"; done
