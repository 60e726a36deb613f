"""Predicts how long collective communication takes on a cluster of GPUs or NPUs.

>>> import collsim
>>> cluster = collsim.load_topology("dgx-h100", nodes=4)
>>> collsim.simulate(cluster, "all_reduce", ["1M", "1G"]).to_pandas()
"""

from ._commands import calibrate, compare, diagnose, diff, simulate, simulate_trace, sweep, tune
from ._core import InputError
from ._core import version as __version__
from ._inputs import Profile, Topology, load_profile, load_topology, presets
from ._keywords import StepOptions, SystemOptions
from ._results import CollsimWarning, Result, Row

__all__ = [
    "CollsimWarning",
    "InputError",
    "Profile",
    "Result",
    "Row",
    "StepOptions",
    "SystemOptions",
    "Topology",
    "__version__",
    "calibrate",
    "compare",
    "diagnose",
    "diff",
    "load_profile",
    "load_topology",
    "presets",
    "simulate",
    "simulate_trace",
    "sweep",
    "tune",
]
