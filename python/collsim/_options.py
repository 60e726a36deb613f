"""Keyword arguments, as the library takes them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

StrPath = str | os.PathLike[str]
Size = int | str
"""Bytes, or as in "25MiB"."""
Value = int | float | str
Keywords = tuple[tuple[str, tuple[str, ...]], ...]


def text_of(value: object) -> str:
    if isinstance(value, bool):
        return str(int(value))
    return os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else str(value)


def texts_of(value: object) -> list[str]:
    """One value, the items of several, or a mapping's KEY=VALUE."""
    if isinstance(value, Mapping):
        return [f"{key}={text_of(item)}" for key, item in value.items()]
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [text_of(item) for item in value]
    return [text_of(value)]


def keywords_of(options: Mapping[str, object]) -> Keywords:
    """Each keyword that is given, with its values. A flag has one, which is empty."""
    return tuple(
        (name, ("",) if value is True else tuple(filter(None, texts_of(value))))
        for name, value in options.items()
        if value is not None and value is not False
    )
