import gzip
import os
from pathlib import Path

import pytest

TRACE = "trace info input"
TOPOLOGY = "topology show --topology input"
KINETO = '{"schemaVersion": 1, "traceEvents": ['
DEEP = "[" * 100_000 + "]" * 100_000


@pytest.fixture
def refusal(shell):
    """Under a cap on memory, which a reader that looked first and counted later would pass."""
    capped = "ulimit -v 1000000; COLLSIM_THREADS=1 collsim"
    return lambda line: shell(f"{capped} {line}", 2).stderr


@pytest.mark.parametrize(
    "line, text",
    [
        (TOPOLOGY, '{"format": "collsim-topology", "version": 1, "nodes": ' + DEEP + "}"),
        (
            TOPOLOGY,
            '<system version="1"><cpu numaid="0">'
            + "<pci>" * 9999
            + "</pci>" * 9999
            + "</cpu></system>",
        ),
        (TOPOLOGY, f"topology: {DEEP}\nnpus_count: [2]\nbandwidth: [1]\nlatency: [1]\n"),
        (TOPOLOGY, "SwitchName=s Nodes=n[1-99999][1-99999]"),
        (TRACE, KINETO + '{"ph": "X", "cat": "kernel", "args": ' + DEEP + "}]}"),
    ],
    ids=["json", "xml", "yaml", "hosts", "kineto"],
)
def test_nesting_and_ranges(refusal, line, text):
    Path("input").write_text(text)
    assert "the limit of" in refusal(line)


@pytest.mark.parametrize("line", [TRACE, TOPOLOGY, "diff input"])
def test_a_huge_file(refusal, line):
    Path("input").write_text(KINETO)
    os.truncate("input", 5 << 30)
    assert "larger than the limit" in refusal(line)


def test_a_bomb(refusal):
    Path("input").write_bytes(
        gzip.compress(KINETO.encode()) + gzip.compress(b" " * (1 << 24)) * 400
    )
    assert "100 times its size" in refusal(TRACE)


@pytest.mark.parametrize(
    "flags, remedy",
    [
        ("--nodes 4000000", "limit of 4194304"),
        ("--nodes 20000 --detail chunk", "--detail stream"),
        ("--nodes 20000 --collective alltoall --set fabric.routing=ecmp", "routing=spray"),
    ],
)
def test_a_job_that_cannot_fit(refusal, flags, remedy):
    assert remedy in refusal(
        f"simulate --topology dgx-h100 --collective all_reduce --size 1G {flags}"
    )
