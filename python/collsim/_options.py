"""Keyword arguments, and the flags that they stand for."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Literal, TypedDict

if TYPE_CHECKING:
    from ._inputs import Profile

StrPath = str | os.PathLike[str]
Size = int | str
"""Bytes, or as in "25MiB"."""
Value = int | float | str


class SystemOptions(TypedDict, total=False):
    """The flags of the same names. `settings` is `--set`."""

    nodes: int
    gpus_per_node: int
    fabric: StrPath
    settings: Mapping[str, Value]
    degrade: Mapping[str, float | str]
    fail: str | Iterable[str]
    placement: StrPath
    neighbour: str | Iterable[str]
    profile: Profile | StrPath
    library: str
    algorithm: StrPath
    protocol: str
    channels: int
    launch: Literal["process", "thread", "serial", "graph"]
    dtype: str
    split: str
    detail: Literal["stream", "chunk"]
    html: StrPath


class StepOptions(SystemOptions, total=False):
    """With the flags that apply to a trace."""

    format: str
    timeline: StrPath
    measured_transit: bool
    compute_speed: float
    data_parallel: int
    bucket_size: Size
    data_group: str | Iterable[str]
    slow_rank: Mapping[int, float | str]


def text_of(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else str(value)


def texts_of(value: object) -> list[str]:
    """One value, the items of several, or a mapping's KEY=VALUE."""
    if isinstance(value, Mapping):
        return [f"{key}={text_of(item)}" for key, item in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [text_of(item) for item in value]
    return [text_of(value)]


def flags_of(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--set" if name == "settings" else "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif value is not None and value is not False:
            # Joined to its flag, a value cannot be taken for another flag.
            yield from (f"{flag}={text}" for text in texts_of(value) if text)
