import pytest

PILOT = "examples/pilot/*.log --topology dgx-h100"


@pytest.mark.parametrize(
    "line",
    [
        "simulate --topology dgx-h100 --nodes 5 --collective all_reduce -b 8 -e 1G -f 8",
        "simulate --topology dgx-a100 --trace examples/slow-step",
        f"compare {PILOT}",
        f"calibrate {PILOT} -o site.json",
        "sweep --topology dgx-h100 --nodes 64 --collective alltoall --size 64M"
        " --vary fabric.oversubscription=1,2,4 --vary fabric.routing=spray,ecmp",
        "tune --topology dgx-a100 --nodes 2 --collective all_reduce -b 1K -e 1G -f 32",
    ],
    ids=["sizes", "trace", "compare", "calibrate", "sweep", "tune"],
)
def test_output_is_the_same_at_any_thread_count(shell, line):
    alone = shell(f"COLLSIM_THREADS=1 collsim {line} --json")
    together = shell(f"COLLSIM_THREADS=5 collsim {line} --json")
    assert (together.stdout, together.stderr) == (alone.stdout, alone.stderr)
