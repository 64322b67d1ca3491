"""What each operation gives back."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _native
from ._errors import PodfitWarning, announce
from ._sources import StrPath
from ._table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ._cluster import Cluster
    from ._plots.marks import Panel

TextFormat: TypeAlias = Literal["table", "json", "csv", "prometheus", "markdown", "html"]
#: Which rows a plot shows: patterns such as "shop/web*", or a function of a row's name.
Filter: TypeAlias = str | Iterable[str] | Callable[[str], bool] | None


class Result:
    """A verdict, a summary, tables and a new cluster. It displays as the command's short answer.

    A table costs nothing until it is read.

    Attributes:
        ok: Whether the answer is yes, as the command's exit status says. A result is true if so.
        summary: The headline figures.
        warnings: What bears on the answer and is missing from the input or not modelled.
    """

    def __init__(self, report: _native.Report, before: Cluster) -> None:
        self._report, self._before = report, before
        self.ok: bool = report.ok()
        self.summary: dict[str, Any] = dict(report.summary())
        self.warnings: list[PodfitWarning] = announce(before.warnings, report.warnings())

    @cached_property
    def cluster(self) -> Cluster:
        """The cluster that the operation leaves."""
        return self._before._followed_by(self._report.cluster(), self.warnings)

    @property
    def tables(self) -> list[str]:
        """The names of the tables, the main one first."""
        return self._report.table_names()

    @property
    def ignored(self) -> Table:
        """Each kind of object that was passed over, with its `count`."""
        return self.table("ignored")

    def table(self, name: str) -> Table:
        """The table of that name."""
        return Table(self._report.table(name))

    def render(self, format: TextFormat = "table", *, table: str | None = None) -> str:
        """What the command prints with `-o FORMAT` and `--table NAME`."""
        return self._report.render(format, table).decode()

    def write(
        self, path: StrPath, format: TextFormat | Literal["parquet"] | None = None, *, table: str | None = None
    ) -> None:
        """Replaces a file whole or not at all, as `--out` does. Its extension tells the format."""
        self._report.write(os.fspath(path), format, table)

    def plot(self, ax: Axes | Iterable[Axes] | None = None, *, filter: Filter = None) -> Figure:
        """A picture of the answer, in panels with the most telling first. It takes matplotlib.

        Args:
            ax: Axes of your own, which get the first panels.
            filter: Only the rows whose name matches, whole or in a part such as its namespace, pool or zone.
        """
        from ._plots.marks import figure

        return figure(self._panels(), ax, filter)

    def _panels(self) -> list[Panel]:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return self.ok

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a result cannot be pickled, but its summary, its tables and its cluster can")

    def __repr__(self) -> str:
        return self.render().rstrip("\n")

    def _repr_html_(self) -> str:
        return self._report.html()


class Placement(Result):
    """The result of `Cluster.place`."""

    @property
    def pods(self) -> Table:
        """Each pod that was acted on: its `status`, `node` and `message`, its QoS class and its requests."""
        return self.table("pods")

    @property
    def nodes(self) -> Table:
        """Each node, with what is requested of it afterwards."""
        return self.table("nodes")

    @property
    def workloads(self) -> Table:
        """Each workload that was acted on, with its pods counted by fate and the state of its rollout."""
        return self.table("workloads")

    @property
    def quotas(self) -> Table:
        """Each resource of each ResourceQuota, `used` against `hard`."""
        return self.table("quotas")

    @property
    def devices(self) -> Table:
        """Each device that a placed pod's claims were given."""
        return self.table("devices")

    @property
    def gangs(self) -> Table:
        """Each gang that was acted on: its minimum, how many are placed and where, and why no more are."""
        return self.table("gangs")

    @property
    def gpus(self) -> Table:
        """Each GPU: the share that is `allocated`, and where GPUs are shared that which is `fragmented`."""
        return self.table("gpus")

    def _panels(self) -> list[Panel]:
        from ._plots import placement

        return placement.place(self.nodes, self.pods, self.gpus)


class Explanation(Result):
    """The result of `Cluster.explain`."""

    @property
    def nodes(self) -> Table:
        """Each node: whether it is `feasible`, its `reasons` if not, and its `scores` and `total` if so."""
        return self.table("nodes")

    @property
    def victims(self) -> Table:
        """The pods that are preempted to make room."""
        return self.table("victims")

    @property
    def fixes(self) -> Table:
        """The smallest changes that let the pod fit, each of which was tried."""
        return self.table("fixes")

    def _panels(self) -> list[Panel]:
        from ._plots import placement

        return placement.explain(self.summary, self.nodes)
