"""Runs a command in this process."""

import json
import os
import warnings
from collections.abc import Iterable

from . import _core
from ._results import CollsimWarning, Result


def run(words: Iterable[str], depth: int = 1) -> Result:
    """`depth` counts the package's own frames above this one, so that warnings name the caller."""
    data, text, remarks, holds = _core.run([os.fsencode(word) for word in words])
    for remark in remarks:
        warnings.warn(remark, CollsimWarning, stacklevel=depth + 2)
    return Result(json.loads(data), text, remarks, holds)
