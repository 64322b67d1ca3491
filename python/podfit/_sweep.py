"""A grid of scenarios on threads, processes or a Dask cluster."""

from __future__ import annotations

import functools
import itertools
import os
import pickle
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from ._cluster import Cluster
from ._results import Filter, Result
from ._run import progress, running
from ._table import Table, from_columns

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Row: TypeAlias = dict[str, Any]
Scenario: TypeAlias = Callable[..., object]


class Sweep(Table):
    """The result of `sweep`: a table that knows which of its columns are `parameters`."""

    __slots__ = ("parameters",)

    def __init__(self, table: Table, parameters: list[str]) -> None:
        super().__init__(table._table)
        self.parameters = parameters

    def plot(
        self,
        ax: Axes | Iterable[Axes] | None = None,
        *,
        x: str | None = None,
        y: str | Iterable[str] = (),
        filter: Filter = None,
    ) -> Figure:
        """A panel for each outcome, with a line for each combination of the other parameters. Seeds make a band.

        Args:
            x: The parameter to draw over. The default is the first.
            y: The outcomes. The default is the first three that are numbers and vary.
        """
        from ._plots import marks, planning

        def is_number(name: str) -> bool:
            return name not in self.parameters and any(isinstance(cell, int | float) for cell in self[name])

        numbers = [name for name in self.columns if is_number(name) and not name.endswith("_seconds")]
        varying = [name for name in numbers if len(set(self[name]) - {None}) > 1]
        outcomes = [y] if isinstance(y, str) else list(y) or (varying or numbers)[:3]
        others = [name for name in self.parameters if name != "seed"]
        x = x or next(iter(others or self.parameters), "error")
        return marks.figure(planning.sweep(self, x, [name for name in others if name != x], outcomes), ax, filter)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sweep, (Table(self._table), self.parameters)


def sweep(
    cluster: Cluster,
    function: Scenario,
    grid: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]],
    *,
    executor: Executor | Client | None = None,
) -> Sweep:
    """Calls `function(cluster, **parameters)` for each scenario, and gives a row for each, in the grid's order.

    A row has the parameters, what the function returned, and `error`, which is empty unless the function raised.
    A returned mapping gives a column for each key, a result gives `ok` and its summary, and anything else `result`.

    Args:
        cluster: It is sent to each worker once.
        function: For other processes it must be one that they can import or unpickle.
        grid: The values of each parameter, of which every combination is run; or a list of the combinations.
        executor: Any `concurrent.futures` executor, or a Dask `Client`. By default, a thread for each core.

    >>> def unplaced(cluster, factor):
    ...     return cluster.scale(factor).place().summary["unschedulable"]
    >>> podfit.sweep(podfit.load("datasets/examples/shop"), unplaced, {"factor": [0.5, 1]})["result"]
    [0, 2]
    """
    scenarios = _scenarios(grid)
    with ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(os.cpu_count(), "podfit-sweep"))
        workers = stack.enter_context(_workers(executor, cluster))
        run = stack.enter_context(running())
        futures: list[_Future] = []
        stack.callback(lambda: [future.cancel() for future in futures if not future.done()])
        futures.extend(workers.submit(function, parameters) for parameters in scenarios)
        outcomes = []
        for index, future in enumerate(futures):
            run.tick("sweeping", index, len(futures))
            outcomes.append(_outcome(future, functools.partial(workers.resend, function, scenarios[index])))
    return _table(scenarios, outcomes)


def _scenarios(grid: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]]) -> list[Row]:
    if not isinstance(grid, Mapping):
        return [dict(parameters) for parameters in grid]
    axes = [
        [values] if isinstance(values, str) or not isinstance(values, Iterable) else values for values in grid.values()
    ]
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]


def _table(scenarios: list[Row], outcomes: list[Row]) -> Sweep:
    columns = {name: [row.get(name) for row in scenarios] for name in dict.fromkeys(itertools.chain(*scenarios))}
    parameters = list(columns)
    for name in [*(name for name in dict.fromkeys(itertools.chain(*outcomes)) if name != "error"), "error"]:
        columns[f"{name}_result" if name in columns else name] = [row.get(name) for row in outcomes]
    return Sweep(from_columns(columns), parameters)


class _Future(Protocol):
    def result(self) -> Any: ...
    def done(self) -> bool: ...
    def cancel(self) -> object: ...


@dataclass(frozen=True)
class _Workers:
    submit: Callable[[Scenario, Row], _Future]
    #: Submits again with the cluster enclosed, for a worker that could not fetch it.
    resend: Callable[[Scenario, Row], _Future]


def _outcome(future: _Future, resend: Callable[[], _Future]) -> Row:
    try:
        row: Row | None = future.result()
        return resend().result() if row is None else row
    except Exception as lost:
        return _failure(lost)


def _workers(executor: Executor | Client, cluster: Cluster) -> AbstractContextManager[_Workers]:
    if isinstance(executor, ThreadPoolExecutor):
        return _threads(executor, cluster)
    if hasattr(executor, "scatter"):
        return _dask(executor, cluster)
    return _processes(executor, cluster)


@contextmanager
def _threads(executor: Executor, cluster: Cluster) -> Iterator[_Workers]:
    """Only the main thread hears Ctrl-C, so the others stop when the sweep is over."""
    over = threading.Event()

    def stop_if_over(*_: object) -> None:
        if over.is_set():
            raise KeyboardInterrupt

    def call(function: Scenario, parameters: Row) -> Row:
        with progress(stop_if_over):
            return _call(cluster, function, parameters)

    def submit(function: Scenario, parameters: Row) -> _Future:
        return executor.submit(call, function, parameters)

    try:
        yield _Workers(submit, submit)
    finally:
        over.set()


@contextmanager
def _dask(client: Any, cluster: Cluster) -> Iterator[_Workers]:
    """The cluster is a task's result, and not scattered, so that Dask can make it again if its worker dies."""
    key = f"podfit-cluster-{uuid.uuid4().hex}"
    parcel = client.submit(bytes, pickle.dumps(cluster), key=key)

    def submit(function: Scenario, parameters: Row) -> _Future:
        # Inside a partial, no parameter is mistaken for a Dask key or task.
        task = functools.partial(_call_remotely, key, function, parameters)
        future: _Future = client.submit(task, parcel, key=f"podfit-scenario-{uuid.uuid4().hex}")
        return future

    yield _Workers(submit, submit)


@contextmanager
def _processes(executor: Executor, cluster: Cluster) -> Iterator[_Workers]:
    """An executor cannot address a worker, so each fetches the cluster from a file when it first needs it."""
    with tempfile.TemporaryDirectory(prefix="podfit-") as folder:
        key, parcel = uuid.uuid4().hex, pickle.dumps(cluster)
        path = Path(folder, key)
        path.write_bytes(parcel)
        yield _Workers(
            lambda function, parameters: executor.submit(_call_remotely, key, function, parameters, path),
            lambda function, parameters: executor.submit(_call_remotely, key, function, parameters, parcel),
        )


#: In a worker process, the cluster of the latest sweep.
_held: dict[str, Cluster] = {}
_holding = threading.Lock()


def _call_remotely(key: str, function: Scenario, parameters: Row, parcel: bytes | Path) -> Row | None:
    """None if the cluster is in a file on another machine."""
    with _holding:
        if key not in _held:
            if isinstance(parcel, Path) and not parcel.exists():
                return None
            _held.clear()
            _held[key] = pickle.loads(parcel.read_bytes() if isinstance(parcel, Path) else parcel)
        cluster = _held[key]
    with progress(None):
        return _call(cluster, function, parameters)


def _call(cluster: Cluster, function: Scenario, parameters: Row) -> Row:
    try:
        returned = function(cluster, **parameters)
    except Exception as error:
        return _failure(error)
    if isinstance(returned, Result):
        return {"ok": returned.ok, **returned.summary}
    if isinstance(returned, Mapping):
        return {str(name): value for name, value in returned.items()}
    return {"result": returned}


def _failure(error: Exception) -> Row:
    return {"error": f"{type(error).__name__}: {error}"}
