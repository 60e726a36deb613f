import shutil
from pathlib import Path

import pytest

COMPARE = "compare {}/examples/p3dn-all-reduce.txt --topology aws-p3dn --library nccl@2.4 --csv"


def test_a_program_builds_against_a_moved_installation(shell, answer, source, build):
    shell(f"cmake --install {build} --prefix first && mv first prefix")
    shell(
        f"cmake -S {source}/tests/install/program -B program -G Ninja --install-prefix $PWD/prefix"
    )
    shell("cmake --build program")
    line = "simulate --topology dgx-h100 --nodes 4 --collective all_reduce --size 1G"
    expected = answer(line)["results"][0]["time_us"]
    assert float(shell("program/predict").stdout.split()[0]) == pytest.approx(expected)
    assert Path("prefix/share/bash-completion/completions/collsim").stat().st_size > 0
    if (build / "bin/collsim-replay-mpi").exists():
        replay = "replay --backend mpi --ranks 2 --collective all_reduce --size 1K -o out.json"
        shell(f"prefix/bin/collsim {replay}")


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs dpkg-dev")
def test_the_debian_package_runs_its_own_example(shell, build):
    only = "-D CPACK_COMPONENTS_ALL=runtime"
    shell(f"cpack --config {build}/CPackConfig.cmake -G DEB {only} -B $PWD")
    depends = shell("dpkg-deb --field collsim_*.deb Depends").stdout
    assert "libre2" in depends and "mpi" not in depends
    shell("dpkg-deb --extract collsim_*.deb root")
    installed = shell(f"root/usr/bin/collsim {COMPARE.format('root/usr/share/collsim')}")
    assert len(installed.stdout.splitlines()) == 1 + 28
