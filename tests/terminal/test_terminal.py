import csv
import io
import os
import pty
import re
import shutil
import subprocess

import pytest

DIAGNOSE = ["collsim", "diagnose", "examples/acceptance/rack4.log", "--topology", "dgx-h100"]


def commands_under(shell, path=""):
    text = shell(f"collsim {path} --help").stdout
    if "Subcommands:" not in text:
        return {path.strip(): text}
    names = re.findall(r"^  (\w+)  ", text.split("Subcommands:")[1].split("Examples:")[0], re.M)
    return {k: v for name in names for k, v in commands_under(shell, f"{path} {name}").items()}


def on_a_terminal(words, **variables):
    reader, writer = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    subprocess.run(words, stdout=writer, env=environment, check=True)
    return os.read(reader, 4096).decode()


def test_every_command_has_an_example_json_and_csv(shell):
    commands = commands_under(shell)
    assert {"simulate", "replay", "trace convert", "topology export"} <= set(commands)
    for name, text in commands.items():
        assert f"Example:\n  collsim {name}" in text
        assert name == "completion" or ("--json" in text and "--csv" in text), name


@pytest.mark.parametrize(
    "line, advice",
    [
        ("simulat", "Did you mean 'simulate'"),
        ("info x", "Did you mean 'trace info'"),
        ("simulate --topolgy dgx-h100", "Did you mean '--topology'"),
        ("diff a b --explain", "--explain is a flag of simulate"),
        ("simulate --topology dgx-h100 --collective all_reduse --size 8", "'all_reduce'"),
    ],
)
def test_a_slip_gets_a_suggestion(shell, line, advice):
    assert advice in shell(f"collsim {line}", 2).stderr


def test_colour_is_only_for_a_terminal(shell):
    assert on_a_terminal(DIAGNOSE).startswith("\x1b[32mHealthy")
    assert "\x1b" not in on_a_terminal(DIAGNOSE, NO_COLOR="1")
    assert "\x1b" not in on_a_terminal([*DIAGNOSE, "--json"])
    assert "\x1b" not in shell(" ".join(DIAGNOSE)).stdout


@pytest.mark.parametrize(
    "words, offers",
    [
        ("sim", "simulate"),
        ("trace co", "convert"),
        ("simulate --topology dgx-h", "dgx-h100 dgx-h200"),
        ("simulate --coll", "--collective"),
        ("compare examples/p3", "examples/p3dn-all-reduce.txt"),
    ],
)
def test_bash_completes(shell, words, offers):
    script = f"""source <(collsim completion bash); COMP_WORDS=(collsim {words})
        COMP_CWORD={len(words.split())}; _collsim; echo "${{COMPREPLY[*]}}" """
    assert shell(script).stdout.strip() == offers


@pytest.mark.skipif(not (shutil.which("fish") and shutil.which("zsh")), reason="needs both shells")
def test_fish_completes_and_zsh_parses(shell):
    fish = "collsim completion fish | source; complete -C 'collsim simulate --topology dgx-h'"
    assert re.findall(r"^\S+", shell(f'fish -c "{fish}"').stdout, re.M) == ["dgx-h100", "dgx-h200"]
    shell("collsim completion zsh | zsh -n")


@pytest.mark.parametrize("form", ["show", "show --csv", "export --to dot"])
def test_names_cannot_steer_a_terminal(shell, hostile_topology, form):
    text = shell(f"collsim topology {form} --topology {hostile_topology}").stdout
    assert not set("\x1b\u009b\u202e") & set(text)


def test_names_are_no_formulas(shell, hostile_topology):
    os.rename(hostile_topology, "=evil.json")
    line = "sweep --vary topology==evil.json,dgx-a100 --collective all_reduce --size 1G --csv"
    cells = [
        cell for row in csv.reader(io.StringIO(shell(f"collsim {line}").stdout)) for cell in row
    ]
    assert "'=evil.json" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_a_full_disk_is_reported_and_loses_nothing(shell):
    assert "disk full" in shell("collsim topology list > /dev/full", 3).stderr
    export = "collsim topology export --topology dgx-h100 -o"
    assert "No space left" in shell(f"{export} /dev/full", 3).stderr
    old = shell("collsim topology export --topology dgx-a100 | tee mine.json").stdout
    assert "writing failed" in shell(f"ulimit -f 1; {export} mine.json", 3).stderr
    assert shell("cat mine.json*").stdout == old


def test_a_profile_may_come_through_a_pipe(answer, source):
    line = "simulate --topology dgx-h100 --collective all_reduce --size 1G"
    assert answer(f"{line} --profile <(cat {source}/simulator/profiles/shipped.json)") == answer(
        line
    )
