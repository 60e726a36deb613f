#!/usr/bin/env bash
# usage: shaped_hosts.sh RATE RATE... -- COMMAND...
#
# Runs COMMAND on the switch of a network with a host for each RATE (such as 200mbit), set up so
# that a plain `mpirun PROGRAM` there starts one rank on each host, over TCP. Each link is shaped in
# both directions.
#
# The switch, the hosts and their names live in namespaces of this script's own, with no link to the
# machine's network. The kernel removes them, and all processes in them, however the script ends.
set -euo pipefail
self=$(realpath "$0")

case ${1:-} in
--enter) # Open MPI's remote shell. As under ssh, the command inherits no variables.
  exec ip netns exec "$2" unshare --uts env -i PATH="$PATH" HOME="$HOME" TMPDIR="$TMPDIR" \
    sh -c "hostname $2; ${*:3}"
  ;;
--inside) shift ;;
*)
  [[ " $* " == *" -- "?* ]] || { sed -n '2s/# //p' "$self" >&2 && exit 2; }
  as_root=()
  ((EUID == 0)) || as_root=(--map-root-user)
  exec setpriv --pdeathsig KILL unshare "${as_root[@]}" --net --mount --pid --mount-proc \
    --kill-child "$self" --inside "$@"
  ;;
esac

[[ $$ == 1 ]] || { echo "shaped_hosts.sh: --inside is for its own use" >&2 && exit 2; }
export PATH=$PATH:/usr/sbin:/sbin TMPDIR=/run/scratch
mount -t tmpfs none /run
mkdir "$TMPDIR"
ip link set lo up
ip link add switch type bridge
ip address add 10.0.0.254/24 dev switch
ip link set switch up

hosts=()
while [[ $1 != -- ]]; do
  host=host${#hosts[@]}
  hosts+=("$host")
  shaping=(root tbf rate "$1" burst 64kb limit 8mb)
  shift
  ip netns add "$host"
  ip link add "$host" type veth peer name eth0 netns "$host"
  ip link set "$host" master switch up
  ip -n "$host" address add "10.0.0.${#hosts[@]}/24" dev eth0
  ip -n "$host" link set lo up
  # A veth passes TCP's 64 KB bundles on uncut. One of those needs the whole bucket, which then has
  # nothing in hand for a late timer, and the link falls short of its rate.
  ip -n "$host" link set eth0 gso_max_size 8192 up
  # Left to grow its window, TCP queues a tenth of a second of data, behind which acknowledgements
  # and MPI's handshakes wait. No cluster's switch buffers that much. STOCK_TCP=1 lets it happen.
  if [[ -z ${STOCK_TCP:-} ]]; then
    ip -n "$host" route replace 10.0.0.0/24 dev eth0 congctl cubic
    ip netns exec "$host" sh -c 'cd /proc/sys/net/ipv4 &&
      echo 4096 131072 131072 >tcp_rmem && echo 0 >tcp_slow_start_after_idle'
  fi
  tc qdisc add dev "$host" "${shaping[@]}"
  tc -n "$host" qdisc add dev eth0 "${shaping[@]}"
done
shift

printf '%s slots=1\n' "${hosts[@]}" >/run/hosts
ln -s "$self" /run/agent
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_orte_default_hostfile=/run/hosts OMPI_MCA_plm_rsh_agent="/run/agent --enter"
export OMPI_MCA_plm_rsh_no_tree_spawn=1 OMPI_MCA_if_base_do_not_resolve=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=eth0
# The hosts share this machine's cores. Linux lets a process yield only to those of its own session,
# so without the last setting each message would wait out a time slice.
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_rtc=^hwloc
export OMPI_MCA_orte_leave_session_attached=1
"$@"
