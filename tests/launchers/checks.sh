# What ./run checks. Each function runs in an empty folder that all nodes share, under `set -e`.
# shellcheck shell=bash

checks=(batch_script_on_mpi batch_script_on_nccl_double srun_starts_mpi_ranks srun_starts_nccl_ranks
  mpirun_in_an_allocation mpirun_hands_on_the_secret srun_drops_the_environment nodes_share_no_folder
  ranks_meet_over_ipv6 live_calibration a_rank_dies ctrl_c time_limit sharded_sweep torchrun_on_loopback
  torchrun_on_two_nodes pytorch_on_cpus)

sweep=(--collective all_reduce --size 1K 4K --iterations 2 --repetitions 2)

use_nccl_double() {
  [[ -x $doubles/collsim-replay-nccl ]] || exit 77
  export COLLSIM_BACKENDS=$doubles COLLSIM_TEST_GPUS=8
}

torchrun() { "$python" -m torch.distributed.run "$@"; }

# holds FILE CONDITION: a Python expression of the result's keys.
holds() { "$python" -c 'import json, sys; assert eval(sys.argv[2], json.load(open(sys.argv[1])))' "$@"; }

# is_whole FILE RANKS HOSTS
is_whole() {
  holds "$1" "complete and job['ranks'] == $2 and len(job['hosts']) == $3"
  holds "$1" "points and all(point['wrong'] == 0 for point in points)"
  [[ -z $(find . "$HOME" -name '.collsim-*') ]]
}

# fails_saying PATTERN COMMAND...
fails_saying() {
  local status=0
  "${@:2}" 2>err || status=$?
  cat err
  ((status != 0))
  grep -q -e "$1" err
}

# exits_with STATUS COMMAND...
exits_with() {
  local status=0
  "${@:2}" || status=$?
  ((status == $1))
}

leaves_no_job() { timeout 30 sh -c 'while [ -n "$(squeue --noheader)" ]; do sleep 0.5; done'; }

# run_batch_script SED_SCRIPT: the manual's, with sizes that 32 ranks on one machine can take.
run_batch_script() {
  sed -n '/^### On a Slurm cluster/,/^```$/p' "$root/docs/replay.md" | sed '1,/^```bash/d; $d' |
    sed "s/-e 8G/-e 64K/; $1" >job.sh
  collsim trace generate --layers 1 --hidden 64 --heads 8 --sequence-length 8 --tp 8 --dp 4 \
    -o step.json
  sbatch --wait --output=job.log job.sh || { cat job.log && false; }
  cat job.sh job.log
  is_whole sweep.json 32 4
  is_whole step-measured.json 32 4
}

batch_script_on_mpi() {
  run_batch_script 's/--launcher srun/--backend mpi --launcher "srun --mpi=pmix"/'
}

batch_script_on_nccl_double() {
  use_nccl_double
  run_batch_script ''
}

srun_starts_mpi_ranks() {
  srun -N 2 -n 4 --mpi=pmix collsim replay --backend mpi "${sweep[@]}" --csv -o result.json >out
  is_whole result.json 4 2
  [[ $(wc -l <out) == 3 ]]
}

srun_starts_nccl_ranks() {
  use_nccl_double
  srun -N 2 -n 4 collsim replay "${sweep[@]}" -o result.json
  is_whole result.json 4 2
  COLLSIM_TEST_GPUS=2 srun -N 3 --ntasks-per-node 1 collsim replay --launch serial "${sweep[@]}" \
    -o serial.json
  is_whole serial.json 6 3
}

mpirun_in_an_allocation() {
  sbatch --wait -N 2 --ntasks-per-node 2 --output=job.log --wrap "set -e
    collsim replay --backend mpi --launcher mpirun ${sweep[*]} -o outside.json
    mpirun collsim replay --backend mpi ${sweep[*]} -o inside.json
    collsim replay --backend mpi --ranks 4 ${sweep[*]} -o alone.json" || { cat job.log && false; }
  for result in outside inside alone; do is_whole $result.json 4 2; done
}

# Without Slurm, mpirun starts its daemons through a remote shell, which passes on no variables.
mpirun_hands_on_the_secret() {
  cat >remote <<EOF
#!/bin/bash
echo "\$*" >>$PWD/commands
echo "\$COLLSIM_SECRET" >$PWD/secret
exec nsenter --target "\$(<$work/\$1.holder)" --net --uts --mount env -i PATH="$PATH" sh -c "\${*:2}"
EOF
  chmod +x remote
  for passing in "" "-x COLLSIM_SECRET"; do
    collsim replay --backend mpi "${sweep[@]}" -o "$scratch/result.json" \
      --launcher "mpirun --mca plm_rsh_agent $PWD/remote --host node1,node2 $passing"
    is_whole "$scratch/result.json" 2 2
    [[ $(wc -c <secret) == 65 && -s commands && $(<commands) != *"$(<secret)"* ]]
  done
}

srun_drops_the_environment() {
  local launcher="srun -N 2 --mpi=pmix --export=OMPI_MCA_pml,OMPI_MCA_btl,OMPI_MCA_mpi_yield_when_idle"
  collsim replay --backend mpi --launcher "$launcher" "${sweep[@]}" -o result.json
  is_whole result.json 2 2
  fails_saying "has not got the job's secret" \
    collsim replay --backend mpi --launcher "$launcher" "${sweep[@]}" -o "$scratch/none.json"
}

nodes_share_no_folder() {
  use_nccl_double
  local replay=(collsim replay "${sweep[@]}" -o "$scratch/result.json")
  local srun=(srun --nodelist "node[1-2]" -n 4 --kill-on-bad-exit)
  is_whole_on_node1() {
    on_node node1 mv "$scratch/result.json" result.json
    is_whole result.json 4 2
  }
  "${srun[@]}" "${replay[@]}"
  is_whole_on_node1
  export HOME=$scratch
  fails_saying "export COLLSIM_SECRET" "${srun[@]}" "${replay[@]}" --rendezvous node1:29600
  fails_saying "no command line" "${srun[@]}" --export=ALL,COLLSIM_SECRET="$(openssl rand -hex 32)" \
    "${replay[@]}" --rendezvous node1:29600
  fails_saying "no command line" sbatch --wait --nodelist "node[1-2]" --output=err --open-mode=append \
    --export=ALL,COLLSIM_SECRET="$(openssl rand -hex 32)" --wrap "srun ${replay[*]} --rendezvous node1:29600"
  COLLSIM_SECRET=$(openssl rand -hex 32) "${srun[@]}" "${replay[@]}" --rendezvous node1:29600
  is_whole_on_node1
  "${replay[@]}" --launcher "srun -N 2 -n 4"
  is_whole "$scratch/result.json" 4 2
}

ranks_meet_over_ipv6() {
  srun --nodelist "node[1-2]" --mpi=pmix collsim replay --backend mpi "${sweep[@]}" \
    --rendezvous "[fd00::1]:29600" -o result.json
  is_whole result.json 2 2
}

live_calibration() {
  srun -N 2 --mpi=pmix collsim calibrate --live --backend mpi --topology pcie-gen4 --budget 5s \
    --measurements probes.json -o site.json
  is_whole probes.json 2 2
  holds site.json "format == 'collsim-profile'"
}

a_rank_dies() {
  local replay=(collsim replay --backend mpi "${sweep[@]}")
  export COLLSIM_BACKENDS=$doubles COLLSIM_TEST_FAULT="kill 3 1024"
  exits_with 3 "${replay[@]}" --launcher "srun -N 2 -n 4 --mpi=pmix" -o outside.json
  # Slurm kills the step for a rank that leaves PMIx, so the status may be its own.
  fails_saying "rank 3 (process .* died" srun -N 2 -n 4 --mpi=pmix "${replay[@]}" -o inside.json
  for result in outside inside; do holds $result.json "len(points) == 1 and failure['rank'] == 3"; done
  leaves_no_job
}

# interrupted FILE COMMAND...: sends it Ctrl-C as a terminal does, once FILE is there.
interrupted() {
  set -m
  env --default-signal=INT "${@:2}" &
  set +m
  until [[ -e $1 ]] || ! kill -0 $!; do sleep 0.2; done
  kill -INT -- -$!
  wait $!
}

ctrl_c() {
  export COLLSIM_BACKENDS=$doubles COLLSIM_TEST_FAULT="hang 1 1024"
  exits_with 130 interrupted srun.json \
    collsim replay --backend mpi "${sweep[@]}" --launcher "srun -N 2 --mpi=pmix" -o srun.json
  holds srun.json "len(points) == 1 and 'Ctrl-C' in failure['message']"
  leaves_no_job
  use_nccl_double
  exits_with 1 interrupted torchrun.json "$python" -m torch.distributed.run --nproc-per-node 2 \
    --no-python collsim replay "${sweep[@]}" -o torchrun.json
  holds torchrun.json "len(points) == 1 and 'Ctrl-C' in failure['message']"
}

# Two jobs hang in their second size until Slurm ends them. One has an earlier result to keep.
time_limit() {
  local replay="collsim replay --backend mpi ${sweep[*]} --deadline 600s"
  $replay --ranks 2 -o outside.json
  cp outside.json earlier
  export COLLSIM_BACKENDS=$doubles COLLSIM_TEST_FAULT="hang 1 1024"
  sbatch -N 2 --time=1 --output=outside.log --wrap "$replay --launcher 'srun --mpi=pmix' -o outside.json"
  sbatch -N 2 --time=1 --output=inside.log --wrap "srun --mpi=pmix $replay -o inside.json"
  while [[ -n $(squeue --noheader) ]]; do sleep 2; done
  cat outside.log inside.log
  cmp outside.json earlier
  for result in outside.partial inside; do
    grep -q "DUE TO TIME LIMIT" "${result%.*}.log"
    grep -q "$result.json holds what was measured: 1 point" "${result%.*}.log"
    holds $result.json "not complete and len(points) == 1 and 'signal 15' in failure['message']"
  done
}

sharded_sweep() {
  local designs="collsim sweep --topology dgx-h100 --nodes 8 --collective alltoall --size 1G --csv
    --vary nic.count=1,2,4,8 --vary fabric.oversubscription=1,2,4 --vary fabric.routing=spray,ecmp"
  designs=${designs//$'\n'/}
  $designs >alone.csv
  sbatch --wait -n 4 -c 8 --output=job.log --wrap "set -e
    srun -n 4 -c 8 $designs --journal journal >sharded.csv
    $designs >unsharded.csv 2>unsharded.log" || { cat job.log && false; }
  cat job.log
  cmp alone.csv sharded.csv
  (($(find journal -name '*.journal' | wc -l) > 1))
  cmp alone.csv unsharded.csv
  [[ $(<unsharded.log) != *shard* ]]
}

torchrun_on_loopback() {
  use_nccl_double
  torchrun --nproc-per-node 4 --no-python collsim replay --trace "$root/tests/replay/subgroups.json" \
    -o trace.json
  is_whole trace.json 4 1
  torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 --no-python collsim replay \
    "${sweep[@]}" --rendezvous "[::1]:29600" -o sweep.json
  is_whole sweep.json 2 1
  collsim replay "${sweep[@]}" --rendezvous 127.0.0.1:0 -o outside.json \
    --launcher "$python -m torch.distributed.run --nproc-per-node 2 --no-python"
  is_whole outside.json 2 1
  COLLSIM_TEST_FAULT="kill 1 1024" fails_saying "rank 1 (process .* died" \
    torchrun --nproc-per-node 2 --no-python collsim replay "${sweep[@]}" -o sweep.json
  is_whole sweep.json 2 1
  holds sweep.partial.json "len(points) == 1 and failure['rank'] == 1"
}

torchrun_on_two_nodes() {
  use_nccl_double
  local launch=(srun --nodelist "node[1-2]" --cpus-per-task 2 "$python" -m torch.distributed.run
    --nnodes 2 --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint node1:29500 --no-python)
  "${launch[@]}" collsim replay "${sweep[@]}" -o folder.json
  is_whole folder.json 4 2
  HOME=$scratch COLLSIM_SECRET=$(openssl rand -hex 32) "${launch[@]}" \
    sh -c 'exec "$@" --rendezvous $MASTER_ADDR:29600' sh collsim replay "${sweep[@]}" -o variable.json
  is_whole variable.json 4 2
}

pytorch_on_cpus() { COLLSIM_BUILD_DIR=$build "$here/pytorch_on_cpus" "$python"; }
