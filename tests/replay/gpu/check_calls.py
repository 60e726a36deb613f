"""Holds what collsim reads from a recording of ddp_job.py against the calls that the job makes."""

import argparse
import json
import subprocess
import sys
from collections import Counter

from ddp_job import RANKS, RECORDED_STEPS, WARMUP_STEPS, Call, calls_of_step


def calls_read(collsim: str, trace: list[str]) -> Counter[Call]:
    command = [collsim, "simulate", "--topology", "dgx-h100", "--json", "--trace", *trace]
    step = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    calls: Counter[Call] = Counter()
    for row in step["operations"]:
        calls[row["collective"], row["size_bytes"], row["ranks"]] += row["count"]
    return calls


def is_of_setup(call: Call) -> bool:
    """DDP compares the ranks' models, and hands out rank 0's weights and order of buckets."""
    collective, _, ranks = call
    return collective in ("all_gather", "broadcast") and ranks == RANKS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collsim")
    parser.add_argument("trace", nargs="+")
    parser.add_argument("--subgroups", action="store_true", help="as the job was given")
    parser.add_argument("--whole-job", action="store_true", help="and not just its last steps")
    arguments = parser.parse_args()

    steps = RECORDED_STEPS + (WARMUP_STEPS if arguments.whole_job else 0)
    made = Counter(calls_of_step(arguments.subgroups) * steps)
    read = calls_read(arguments.collsim, arguments.trace)
    wrong = [
        f"{call[0]} of {call[1]} bytes on {call[2]} ranks: made {made[call]}, read {read[call]}"
        for call in made | read
        if made[call] != read[call]
        and not (arguments.whole_job and call not in made and is_of_setup(call))
    ]
    if wrong:
        sys.exit("\n".join(wrong))
    print(f"All {sum(made.values())} calls of {steps} steps are read as the job made them")


if __name__ == "__main__":
    main()
