"""Runs a command in this process."""

import json
import os
import warnings

from . import _core
from ._options import Keywords
from ._results import CollsimWarning, Result


def run(command: str, keywords: Keywords = (), depth: int = 1) -> Result:
    """`depth` counts the package's own frames above this one, so that warnings name the caller."""
    encoded = [(name, [os.fsencode(value) for value in values]) for name, values in keywords]
    data, text, remarks, holds = _core.run(command, encoded)
    for remark in remarks:
        warnings.warn(remark, CollsimWarning, stacklevel=depth + 2)
    return Result(json.loads(data), text, remarks, holds)
