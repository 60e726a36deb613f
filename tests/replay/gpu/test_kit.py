"""The kit's own logic and the search for NCCL, against the doubles of CUDA and NCCL."""

import json
import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
REPLAY = "collsim replay --collective all_reduce --size 1K --iterations 1 -o result.json"


def put_script(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{text}\n")
    Path(path).chmod(0o755)


@pytest.fixture
def put_nccl(build):
    def put(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        return str(Path(shutil.copy(build / "tests/replay/gpu/libnccl.so.2", folder)).resolve())

    return put


@pytest.fixture(autouse=True)
def wheel(workplace, build, put_nccl, shell, monkeypatch, tmp_path):
    """A machine with one GPU, whose active Python environment has NCCL and no PyTorch."""
    shell(f"{sys.executable} -m venv --without-pip venv && mkdir exchange")
    put_script(
        "venv/bin/nvidia-smi",
        'case $1 in -L) echo "GPU 0: H100";; --query*) echo "00000000:01:00.0, 9.0, H100";; esac',
    )
    monkeypatch.setenv("PATH", str(tmp_path / "venv/bin"), prepend=os.pathsep)
    monkeypatch.setenv("COLLSIM_TEST_FOLDER", str(tmp_path / "exchange"))
    monkeypatch.setenv("COLLSIM_TEST_GPUS", "1")
    monkeypatch.setenv("COLLSIM_BACKENDS", str(build / "tests/replay/gpu"))
    for name in ("COLLSIM_NCCL", "NCCL_HOME", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    return put_nccl(next(Path("venv").glob("lib/*/site-packages")) / "nvidia/nccl/lib")


@pytest.fixture
def bundle(build, shell, monkeypatch):
    def make(flags="", status=0):
        monkeypatch.delenv("COLLSIM_BACKENDS")
        return shell(
            f'cmake -DBUNDLE="$PWD/the kit" -DPROGRAM={build}/bin/collsim {flags}'
            f" -DBACKEND={build}/tests/replay/gpu/collsim-replay-nccl"
            f" -DPLUGIN={build}/lib/collsim/libcollsim-capture-nccl.so -P {HERE}/bundle.cmake",
            status,
        )

    return make


def verdicts():
    summary = Path("report/report.txt").read_text().split("\n=====")[0]
    return re.findall(r"^(passed|FAILED|skipped|MISSED) +\d+ (.*) \(\d+ s\)$", summary, re.M)


def result_of(step):
    with tarfile.open("report/outputs.tar.gz") as outputs:
        return json.load(outputs.extractfile(f"./{step}/result.json"))


def test_the_nearest_choice_of_nccl_is_loaded_and_recorded(shell, wheel, put_nccl):
    def loaded(line):
        shell(line)
        return json.loads(Path("result.json").read_text())["job"]["library_file"]

    put_nccl(".")
    assert loaded(f"LD_LIBRARY_PATH=. {REPLAY}") == wheel
    line = REPLAY
    for variable, value, folder in [
        ("NCCL_HOME", "home", "home/lib"),
        ("LD_LIBRARY_PATH", "module", "module"),
        ("COLLSIM_NCCL", "packages", "packages/nvidia/nccl/lib"),
    ]:
        file = put_nccl(folder)
        line = f"{variable}=$PWD/{value} {line}"
        assert loaded(line) == file
    file = put_nccl("flag")
    assert loaded(f"{line} --nccl flag/libnccl.so.2") == file


def test_a_library_that_cannot_serve_is_refused_with_the_reason(shell, build):
    plugin = build / "lib/collsim/libcollsim-capture-nccl.so"
    for line, reason in [
        (f"{REPLAY} --nccl venv/bin", "there is no libnccl.so.2 at"),
        (f"{REPLAY} --nccl venv/pyvenv.cfg", "NCCL cannot be loaded"),
        (f"{REPLAY} --nccl {plugin}", "has no ncclGetVersion"),
        (f"COLLSIM_TEST_NCCL=21304 {REPLAY}", "is too old"),
    ]:
        assert reason in shell(line, 3).stderr
    shell(f"COLLSIM_TEST_NCCL=21403 {REPLAY}")
    assert "Drop --nccl" in shell(f"{REPLAY} --nccl venv --backend mpi", 2).stderr


def test_one_gpu_serves_every_rank(bundle, shell, wheel):
    bundle()
    parts = "collectives,subgroups,faults,pytorch,tuner"
    shell(f"'the kit/run' --report report --largest 1024 --only {parts}")
    assert [verdict for verdict, _ in verdicts()] == ["passed"] * 11 + ["skipped"] * 2
    assert wheel in Path("report/report.txt").read_text()
    result = result_of("04-every_call")
    assert len({(point["collective"], point["dtype"]) for point in result["points"]}) == 9 * 8
    assert len(result["job"]["hosts"]) == 2
    assert "earlier report" in shell("'the kit/run' --report report", 2).stderr


def test_wrong_data_fails_its_step_and_the_rest_still_run(bundle, shell):
    bundle()
    # Only the subgroups' trace has a call of 4,096 elements. The double loads no tuner.
    flags = "--report report --largest 1024 --only subgroups,pytorch,tuner --tuner venv/pyvenv.cfg"
    output = shell(f"COLLSIM_TEST_FAULT='corrupt 1 4096 0' 'the kit/run' {flags}", 1).stdout
    assert [verdict for verdict, _ in verdicts()][3:] == ["FAILED", "FAILED", "skipped", "FAILED"]
    assert any(point["wrong"] > 0 for point in result_of("04-subgroup_trace")["points"])
    assert "does not say that the plugin read" in output
    assert "3 passed, 3 failed, 1 skipped" in output


def test_a_step_that_hangs_is_stopped_with_all_that_it_started(shell):
    put_script("hangs", "sleep 600 & echo $! >>$COLLSIM_TEST_FOLDER/started; wait")
    output = shell(f"{HERE}/run --report report --time-limit 6 --only subgroups hangs", 1).stdout
    assert "It was stopped at its limit" in output
    assert {verdict for verdict, _ in verdicts()} == {"FAILED", "MISSED"}
    for process in Path("exchange/started").read_text().split():
        status = Path("/proc", process, "status")
        assert not status.exists() or "zombie" in status.read_text()


def test_no_gpu_is_a_skip_only_if_the_machine_lists_none(bundle, shell, wheel, monkeypatch):
    bundle()
    monkeypatch.setenv("COLLSIM_TEST_GPUS", "0")
    shell("'the kit/run' --report report --only tuner", 1)
    assert verdicts()[1] == ("FAILED", "one thread for all GPUs")
    put_script("venv/bin/nvidia-smi", "exit 9")
    output = shell("'the kit/run'", 77).stdout
    assert re.search(f"GPU tests skipped: no GPU can be used.*{re.escape(wheel)}", output)


def test_a_kit_that_is_too_large_fails_the_build(bundle):
    assert "must stay under 1" in " ".join(bundle("-DMOST_MIB=1", 1).stderr.split())
