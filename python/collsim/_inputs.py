"""Topologies and profiles."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ._core import InputError
from ._options import Keywords, StrPath, Value, keywords_of
from ._results import Result, Row
from ._running import run


@dataclass(frozen=True)
class Topology:
    """Hardware, from `load_topology`. Its files are read again at each use."""

    name: str
    nodes: int
    gpus: int
    nics: int
    summary: Result = field(repr=False, compare=False)
    """What `collsim topology show` says of it."""
    keywords: Keywords = field(repr=False)

    def save(self, path: StrPath) -> None:
        """Writes it in collsim's own format."""
        run("topology export", self.keywords + keywords_of({"output": path}))


@dataclass(frozen=True)
class Profile:
    """What a cluster's parts achieve, from `calibrate` or `load_profile`."""

    text: str = field(repr=False)
    """In the format of a profile's file."""

    def save(self, path: StrPath) -> None:
        """Writes it. Only an empty file or another profile is replaced."""
        old = Path(path).read_bytes().strip() if os.path.isfile(path) else b""
        if old and b'"collsim-profile"' not in old:
            raise InputError(f"{os.fspath(path)} is not a profile. Choose another path")
        draft = Path(f"{os.fspath(path)}.{os.getpid()}.partial")
        try:
            draft.write_text(self.text, encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def presets() -> list[Row]:
    """A row for each topology that comes with collsim."""
    return run("topology list").rows


def load_topology(
    source: StrPath,
    *,
    nodes: int | None = None,
    gpus_per_node: int | None = None,
    fabric: StrPath | None = None,
    settings: Mapping[str, Value] | None = None,
) -> Topology:
    """Loads a preset, or a file in any topology format."""
    given = {
        "topology": _anchored(source),
        "nodes": nodes,
        "gpus_per_node": gpus_per_node,
        "fabric": fabric and _anchored(fabric),
        "settings": settings,
    }
    keywords = keywords_of(given)
    shown = run("topology show", keywords)
    return Topology(shown["name"], shown["nodes"], shown["gpus"], shown["nics"], shown, keywords)


def load_profile(path: StrPath) -> Profile:
    """Reads a profile's file. It is checked when it is used."""
    return Profile(Path(path).read_text(encoding="utf-8-sig"))


def _anchored(preset_or_file: StrPath) -> StrPath:
    """A notebook may change its folder later."""
    return os.path.abspath(preset_or_file) if os.path.isfile(preset_or_file) else preset_or_file
