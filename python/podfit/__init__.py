"""Batch placement for Kubernetes: kube-scheduler's decisions, with no cluster.

>>> plan = podfit.load("datasets/examples/shop").place()
>>> [pod["name"] for pod in plan.pods if pod["status"] == "Unschedulable"]
['cache-3', 'recommender-2']
"""

import importlib as _importlib
import types as _types

from ._cluster import Cluster
from ._errors import FileError, InputError, InternalError, LimitError, PodfitError, PodfitWarning, UsageError
from ._live import Live
from ._loading import from_tables, generate, load
from ._native import VERSION as _VERSION
from ._planning import Cost, Diff, Forecast, compare
from ._plans import Audit, Growth, Headroom, Shrinkage
from ._policy import Nodes, Pod
from ._results import Explanation, Placement, Result
from ._run import progress
from ._sweep import Sweep, sweep
from ._table import Table
from ._timelines import Replay, Simulation, Survival

__version__: str = _VERSION

__all__ = [
    "Audit",
    "Cluster",
    "Cost",
    "Diff",
    "Explanation",
    "FileError",
    "Forecast",
    "Growth",
    "Headroom",
    "InputError",
    "InternalError",
    "LimitError",
    "Live",
    "Nodes",
    "Placement",
    "Pod",
    "PodfitError",
    "PodfitWarning",
    "Replay",
    "Result",
    "Shrinkage",
    "Simulation",
    "Survival",
    "Sweep",
    "Table",
    "UsageError",
    "compare",
    "from_tables",
    "generate",
    "load",
    "progress",
    "sweep",
]

# Pickles and tracebacks name things by this module, so that the private ones can be rearranged.
for _name in __all__:
    globals()[_name].__module__ = __name__
del _name


def __getattr__(name: str) -> _types.ModuleType:
    # It needs Gymnasium, which is an extra.
    if name == "gym":
        return _importlib.import_module(".gym", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
