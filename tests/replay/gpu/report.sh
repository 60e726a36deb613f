# Runs steps under time limits, and keeps the report. It is sourced by `run`.
# shellcheck shell=bash

skipped=77
declare -A counts=([passed]=0 [FAILED]=0 [skipped]=0 [MISSED]=0)
step_number=0 step_group='' is_finished='' conclusion=''

say() { [[ -z $1 ]] || tee -a "$work/summary" <<<"$1"; }

open_report() {
  if [[ -z $report ]]; then
    report=$(mktemp -d "$PWD/gpu-test-report-XXXX" 2>/dev/null || mktemp -dt gpu-test-report-XXXX)
  fi
  [[ ! -e $report/report.txt && ! -e $report/outputs.tar.gz ]] ||
    refuse "$report holds an earlier report. Give another folder with --report"
  mkdir -p -- "$report" && : >"$report/report.txt" ||
    refuse "no report can be written. Give a folder with --report"
  [[ $report == /* ]] || report=$PWD/$report
  work=$(mktemp -dt gpu-test-XXXXXX 2>/dev/null || mktemp -d "$report/work-XXXXXX") || exit 2
  : >"$work/summary" && : >"$work/logs"
  trap close_report EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM HUP
}

# It is written anew after each step, so that even a run that is killed leaves one.
write_report() {
  cat "$work/summary" "$work/logs" >"$report/report.txt"
}

end_step() {
  { kill -KILL -- "-$step_group" && wait "$step_group"; } 2>/dev/null
  step_group=''
  # A rank that fails in a loop must not make the report too large to carry.
  {
    printf '\n===== %s\n' "${step_folder##*/}: $1"
    head -c 150000 "$step_log"
    (($(wc -c <"$step_log") <= 150000)) || echo $'\n[The rest is cut to its end.]'
    tail -c +150001 "$step_log" | tail -c 100000
  } >>"$work/logs"
}

close_report() {
  [[ -z $step_group ]] || end_step "interrupted"
  if [[ -z $conclusion ]]; then
    conclusion="${counts[passed]} passed, ${counts[FAILED]} failed, ${counts[skipped]} skipped,"
    conclusion+=" ${counts[MISSED]} missed for lack of time, in $SECONDS s"
    [[ -n $is_finished ]] || conclusion="Interrupted after $conclusion"
  fi
  say "$conclusion"
  write_report
  rm -f "$work/summary" "$work/logs"
  tar -czf "$report/outputs.tar.gz" -C "$work" . && rm -rf "$work"
  echo "The report is $report/report.txt, with every output in outputs.tar.gz beside it"
}

# step SECONDS TITLE FUNCTION [ARGUMENT...] runs a function of steps.sh, and returns its status.
step() {
  local limit=$(($1 < part_end - SECONDS ? $1 : part_end - SECONDS)) began=$SECONDS
  local title=$2 status=1 verdict=MISSED reason='its time was spent on earlier steps'
  ((++step_number))
  step_folder=$work/$(printf %02d $step_number)-$3 step_log=$step_folder/log
  mkdir "$step_folder" && : >"$step_log"
  if ((limit > 0)); then
    # `timeout` leads a process group of its own.
    (cd "$step_folder" && exec timeout -k 3 $limit bash -euo pipefail -c \
      'source "$kit/steps.sh"; "$@"' step "${@:3}") </dev/null >"$step_log" 2>&1 &
    step_group=$!
    wait $step_group 2>/dev/null
    status=$?
    end_step "$title"
    verdict=FAILED reason=$(grep -av -e 'NCCL INFO' -e '^$' "$step_log" | tail -6 | cut -c1-300)
    if ((status == 0)); then
      verdict=passed reason=''
    elif ((status == skipped)); then
      verdict=skipped reason=$(tail -1 "$step_log")
    elif ((status == 124 || (status == 137 && SECONDS - began >= limit))); then
      reason+=$'\n'"It was stopped at its limit of $limit s"
    fi
  fi
  ((++counts[$verdict]))
  say "$(printf '%-7s %2d %s (%d s)' "$verdict" $step_number "$title" $((SECONDS - began)))"
  say "${reason:+           ${reason//$'\n'/$'\n'           }}"
  write_report
  return $status
}
