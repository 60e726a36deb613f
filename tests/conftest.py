import json
import os
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent
BUILD = Path(os.environ.get("COLLSIM_BUILD_DIR", SOURCE / "build"))


@pytest.fixture
def source():
    return SOURCE


@pytest.fixture
def build():
    return BUILD


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """An empty folder with the examples, and the built program on the path."""
    (tmp_path / "examples").symlink_to(SOURCE / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(BUILD / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")


@pytest.fixture
def shell():
    def run(line, status=0):
        done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, timeout=300)
        assert done.returncode == status, f"{line}\n{done.stdout}{done.stderr}"
        return done

    return run


@pytest.fixture
def answer(shell):
    """The JSON of a collsim command."""
    return lambda line, status=0: json.loads(shell(f"collsim {line} --json", status).stdout)


@pytest.fixture
def hostile_topology(shell):
    """A file whose names are markup, a formula, DOT and a terminal's escape, all at once."""
    name = '=1+1</script></pre><img src=x onerror="window.ran=1">"];\\\x1b[2J\u009b\u202e'
    topology = json.loads(shell("collsim topology export --topology hgx-a100-4").stdout)
    text = json.dumps(topology | {"name": name, "description": name})
    Path("hostile.json").write_text(text.replace('"gpu0"', json.dumps(name)))
    return "hostile.json"
