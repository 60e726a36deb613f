# The steps of `run`. Each runs under `set -e`, in an empty folder whose files join the report.
# shellcheck shell=bash

fail() { echo "$1" && exit 1; }
skip() { echo "$1" && exit 77; }

collsim() {
  echo "\$ collsim $*" >&2
  "$program" "$@"
}

# Sets `job` to the flags for so many ranks. Its deadlines pass before a step's limit, so that a
# hang is explained.
job_of() {
  job=(--backend nccl --deadline 15s --start-deadline 30s)
  (($1 <= ${gpus:-1})) || job+=(--share-gpus)
}

# Sets `system` to this machine as NCCL sees it: ranks that share a GPU pose as hosts.
system_of() {
  system=("$topology" --nodes 1 --gpus-per-node "$1")
  (($1 <= gpus)) || system=("$topology" --nodes "$1" --gpus-per-node 1)
}

check_result() {
  grep -q '"complete": true' result.json || fail "result.json is not complete"
  grep -q '"wrong":0' result.json || fail "result.json has no checked point"
  if grep '"wrong":[^0]' result.json; then fail "These points are wrong or unchecked"; fi
}

# replay RANKS FLAG... With 0 ranks, one thread drives all GPUs.
replay() {
  job_of "$1"
  (($1 == 0)) || job+=(--ranks "$1")
  collsim replay "${job[@]}" --repetitions 2 --warmups 1 -o result.json "${@:2}"
  check_result
}

describe_machine() {
  set +e
  "$program" --version || fail "collsim does not start"
  uname -srm
  grep PRETTY_NAME /etc/os-release
  getconf GNU_LIBC_VERSION
  echo "$(nproc) cores"
  df -h /dev/shm .
  env | grep -E '^(NCCL_|CUDA_|COLLSIM_|LD_)' | grep -v '^COLLSIM_SECRET='
  for flags in -L '' 'topo -m'; do
    # shellcheck disable=SC2086
    timeout 7 nvidia-smi $flags
  done
  return 0
}

one_thread() {
  replay 0 --collective all_reduce -b 8 -e "$largest" -f 128 --iterations 2 "$@"
}

# first_replay GPUS_THAT_NVIDIA_SMI_LISTS. Where there are some, failing to use them is a failure.
first_replay() {
  local reason
  (one_thread) 2>errors &
  if wait $!; then cat errors && return; fi
  cat errors
  reason=$(sed -n 's/.*failed (\(no GPU can be used.*\)) while.*/\1/p' errors)
  if grep -q 'NCCL cannot be loaded: libnccl.so.2: cannot open' errors; then
    reason="this machine has no NCCL, and nvidia-smi lists no GPU"
  fi
  [[ $1 == 0 && -n $reason && $reason != *'the driver is for CUDA'* ]] || exit 1
  skip "$reason"
}

local_topology() {
  collsim topology show --local
  collsim topology export --local >topology.json
  collsim topology show --local --json >shown.json
  local shown
  shown=$(sed -n 's/^  "gpus": \([0-9]*\),$/\1/p' shown.json)
  # CUDA_VISIBLE_DEVICES may hide some from the backend.
  ((${shown:-0} >= gpus)) || fail "It shows ${shown:-no} GPUs, and the backend used $gpus"
  if grep -q '"model": "core"' topology.json; then fail "It takes this machine to have no GPUs"; fi
}

# sweep COLLECTIVE RANKS FLAG...
sweep() {
  replay "$2" --collective "$1" -b 8 -e "$largest" -f 128 --iterations 2 "${@:3}"
}

# every_call RANKS FLAG... One trace holds them all, since starting a job is what takes the time.
every_call() {
  local collective type size calls=() piece=$((8 * $1))
  for collective in all_reduce all_gather reduce_scatter broadcast reduce alltoall sendrecv gather \
    scatter; do
    for type in int8 int32 int64 fp8 half bf16 float double; do
      for size in $piece $(((largest / piece + 2) * piece)); do
        calls+=("{\"op\": \"$collective\", \"dtype\": \"$type\", \"size\": $size}")
      done
    done
  done
  (IFS=, && echo "{\"format\": \"collsim-trace\", \"version\": 1, \"ranks\": $1,
    \"programs\": [{\"ranks\": \"all\", \"operations\": [${calls[*]}]}]}") >trace.json
  replay "$1" --trace trace.json "${@:2}"
  (($(grep -c '"wrong":0' result.json) == ${#calls[@]})) ||
    fail "result.json lacks some of the ${#calls[@]} calls"
}

subgroup_trace() {
  local trace=$kit/subgroups.json
  [[ -f $trace ]] || trace=$kit/../subgroups.json
  replay 4 --trace "$trace" "$@"
}

serial_trace() {
  ((gpus >= 4)) || skip "It needs 4 GPUs"
  subgroup_trace --launch serial
}

# Not every kernel has /proc/PID/task/PID/children.
children_of() {
  grep -slE "^PPid:\s+$1\$" /proc/[0-9]*/status | cut -d/ -f3 || true
}

# disturb SIGNAL. One of two ranks gets it once the first point is saved.
disturb() {
  job_of 2
  "$program" replay "${job[@]/#15s/5s}" --ranks 2 --collective all_reduce -b 1K -e 64M \
    --repetitions 40 -o result.json >errors 2>&1 &
  local coordinator=$! worker status=0
  trap 'cat errors' TERM
  until grep -qs measured_us result.json || [[ ! -d /proc/$coordinator ]]; do sleep 0.05; done
  worker=$(children_of $coordinator | tail -1)
  [[ -z $worker ]] || kill "-$1" "$worker"
  wait $coordinator || status=$?
  cat errors
  [[ -n $worker ]] || fail "The job ended before a rank could be sent SIG$1"
  ((status == 3)) || fail "The exit status is $status, and not 3"
  grep -q "error: rank . (process $worker " errors || fail "The error does not name process $worker"
  grep -q measured_us result.json || fail "The points so far are lost"
  [[ ! -d /proc/$worker ]] || fail "Process $worker outlives the job"
}

calibrate_live() {
  job_of "$1" && system_of "$1"
  collsim calibrate --live "${job[@]}" --ranks "$1" "${system[@]}" --budget 12s \
    --measurements result.json -o profile.json
  check_result
  collsim compare result.json "${system[@]}" --profile profile.json
}

find_pytorch() {
  [[ -n $python ]] && "$python" -c 'import importlib.util as u; exit(not u.find_spec("torch"))' ||
    skip "There is no PyTorch. Name a Python that has it with --python"
  "$python" -c '
import torch
print("PyTorch", torch.__version__, "for CUDA", torch.version.cuda)
if not torch.version.cuda:
    print("This PyTorch is not built for CUDA")
    exit(77)
print("NCCL", torch.cuda.nccl.version(), "on", torch.cuda.get_device_name())'
}

# Its own choice of address needs a host name that resolves.
torchrun=("$python" -m torch.distributed.run --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0
  --local-addr 127.0.0.1)

# ddp_job FOLDER [WRAPPER...]
ddp_job() {
  mkdir "$1"
  "${@:2}" "${torchrun[@]}" --nproc-per-node 4 "$kit/ddp_job.py" "$1" --backend nccl --subgroups \
    --gzip
}

skip_unless_capture_can_work() {
  [[ ! $library =~ @2\.([0-9]+) ]] || ((BASH_REMATCH[1] >= 23)) ||
    skip "Capture needs NCCL 2.23, and this is $library"
  [[ $(ldd "${program%/*}/../lib/collsim/libcollsim-capture-nccl.so" 2>&1) != *GLIBC_* ]] ||
    skip "This machine's C library is too old for the capture plugin. Build the kit on an older one"
}

captured_job() {
  skip_unless_capture_can_work
  ddp_job "$1" collsim capture --library nccl -o "$1/capture" --
}

# job_calls TRACE [--whole-job]
job_calls() {
  collsim trace info "$1"
  "$python" "$kit/check_calls.py" "$program" "$1" --subgroups "${@:2}"
}

use_trace() {
  system_of 4
  collsim simulate --trace "$1" "${system[@]}"
  collsim compare "$1" "${system[@]}"
  replay 4 --trace "$1"
  collsim compare result.json "${system[@]}"
}

torchrun_replay() {
  job_of 2
  "${torchrun[@]}" --nproc-per-node 2 --no-python "$program" replay "${job[@]}" \
    --collective all_reduce --size 1K --iterations 2 -o result.json
  check_result
}

# captured_replay RANKS [--graphs]. It makes one call to warm up, and two in each of two repetitions.
captured_replay() {
  skip_unless_capture_can_work
  job_of "$1"
  collsim capture --library nccl ${2:+--time-graphs} -o capture -- "$program" replay "${job[@]}" \
    --ranks "$1" --collective all_gather --size $((4096 * $1)) --warmups 1 --repetitions 2 \
    --iterations 2 -o result.json "${@:2}"
  collsim trace info capture
  collsim trace info capture --csv | tee calls.csv
  grep -q "^all_gather,5,$((5 * 4096 * $1))," calls.csv || fail "It lacks the five all-gathers"
}

# NCCL's log must show that the plugin read every rule, and that a call then ran as a rule says.
tuner_file() {
  [[ -f $tuner ]] || skip "There is no tuner plugin. Name NCCL's example plugin with --tuner"
  system_of "$1"
  collsim tune "${system[@]}" -o nccl_tuner.conf
  local rules pick status=0
  rules=$(grep -c '^[a-z]' nccl_tuner.conf)
  (
    export NCCL_TUNER_PLUGIN=$tuner NCCL_TUNER_CONFIG_FILE=$PWD/nccl_tuner.conf NCCL_DEBUG=INFO \
      NCCL_DEBUG_SUBSYS=INIT,TUNING
    replay "$1" --collective all_reduce --size 65536 --iterations 2
  ) >nccl.log 2>&1 &
  wait $! || status=$?
  grep -av -e 'Checking config' -e 'does not match' nccl.log
  ((status == 0)) || exit $status
  grep -q "Loaded $rules tuning configurations" nccl.log ||
    fail "NCCL's log does not say that the plugin read the $rules rules"
  pick=$(sed -n 's/.*Applied config.* bytes=65536,.* algo=\(\w*\), proto=\(\w*\),.*/Algo \1 proto \2/p' \
    nccl.log | tail -1)
  [[ -n $pick ]] || fail "The plugin applied no rule"
  grep -qi "AllReduce: 65536 Bytes -> $pick " nccl.log || fail "NCCL did not run the rule's $pick"
}
