# A Slurm cluster of four nodes on this machine. Each node has its own network, host name, /dev/shm
# and $scratch, and a bridge joins them. Source it as root, in new namespaces, with $work set.
# shellcheck shell=bash

nodes=(node1 node2 node3 node4)
scratch=$work/scratch
export SLURM_CONF=$work/slurm/slurm.conf

write_slurm_configuration() {
  mkdir -p "$work"/slurm/{state,gpus,node{1..4}}
  # Slurm only counts GPUs and checks that their device files are there.
  for gpu in {0..7}; do mknod "$work/slurm/gpus/gpu$gpu" c 1 3; done
  echo "Name=gpu File=$work/slurm/gpus/gpu[0-7]" >"$work/slurm/gres.conf"
  # Version 2 would ask systemd for a scope. No plugin below makes a control group.
  echo CgroupPlugin=cgroup/v1 >"$work/slurm/cgroup.conf"
  cat >"$SLURM_CONF" <<EOF
ClusterName=collsim
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket=$work/munge/socket
StateSaveLocation=$work/slurm/state
SlurmdSpoolDir=$work/slurm/%n
SlurmctldPidFile=$work/slurm/controller.pid
SlurmdPidFile=$work/slurm/%n.pid
SlurmctldLogFile=$work/slurm/controller.log
SlurmdLogFile=$work/slurm/%n.log
TmpFS=$scratch
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
MessageTimeout=60
GresTypes=gpu
NodeName=node[1-4] CPUs=8 Gres=gpu:8
PartitionName=all Nodes=ALL Default=YES
EOF
}

# Leaves a process that holds the node's namespaces, for on_node.
start_node() {
  local name=$1 number=${1#node}
  unshare --net --uts --mount sleep infinity &
  echo $! >"$work/$name.holder"
  until [[ $(<"/proc/$!/comm") == sleep ]]; do sleep 0.05; done
  ip link add name "$name" type veth peer name eth0 netns $!
  ip link set "$name" master switch up
  on_node "$name" bash -ec "
    hostname $name
    mount -t tmpfs none /dev/shm
    mount -t tmpfs none '$scratch'
    ip link set lo up
    ip address add 10.0.0.$number/24 dev eth0
    ip address add fd00::$number/64 dev eth0 nodad
    ip link set eth0 up
    slurmd -N $name"
}

on_node() { nsenter --target "$(<"$work/$1.holder")" --net --uts --mount --wd="$PWD" "${@:2}"; }

start_cluster() {
  hostname login
  mkdir -p "$scratch" "$work/munge"
  mount -t tmpfs none /dev/shm
  {
    echo "127.0.0.1 localhost"
    echo "10.0.0.100 login"
    for node in "${nodes[@]}"; do echo "10.0.0.${node#node} $node"; done
  } >"$work/hosts"
  mount --bind "$work/hosts" /etc/hosts
  ip link set lo up
  ip link add name switch type bridge
  ip address add 10.0.0.100/24 dev switch
  ip link set switch up

  mungekey --create --keyfile="$work/munge/key"
  munged --force --socket="$work/munge/socket" --key-file="$work/munge/key" \
    --pid-file="$work/munge/pid" --log-file="$work/munge/log" --seed-file="$work/munge/seed"
  write_slurm_configuration
  slurmctld
  for node in "${nodes[@]}"; do start_node "$node"; done
  for _ in {1..120}; do
    [[ $(sinfo --noheader --states=idle --format=%D) != "${#nodes[@]}" ]] || return 0
    sleep 0.5
  done
  echo "Slurm's nodes did not come up" >&2
  return 1
}
