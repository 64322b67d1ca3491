"""The results of the questions of capacity."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._results import Result
from ._table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Headroom(Result):
    """The result of `Cluster.headroom`."""

    @property
    def workloads(self) -> Table:
        """Each workload of a copy, with its pods."""
        return self.table("workloads")

    @property
    def nodes(self) -> Table:
        """Each node, with what is requested of it afterwards."""
        return self.table("nodes")

    def plot(self) -> Figure:
        """Utilisation before the copies, and with them."""
        from ._plots import plans

        return plans.headroom(self.summary, self._before.place().nodes, self.nodes)


class Growth(Result):
    """The result of `Cluster.grow`."""

    @property
    def add(self) -> Table:
        """What to buy: `type`, `zone`, `count`, `cost`, `capacity_type` and `node_pool`."""
        return self.table("add")

    @property
    def alternatives(self) -> Table:
        """The runners-up: what it would cost with its main type exchanged for another."""
        return self.table("alternatives")

    @property
    def unfixable(self) -> Table:
        """The pods that no node would help."""
        return self.table("unfixable")

    @property
    def nodes(self) -> Table:
        """Each node, with what is requested of it afterwards."""
        return self.table("nodes")

    def plot(self) -> Figure:
        """What is bought, its cost beside the lower bound, and utilisation afterwards."""
        from ._plots import plans

        return plans.grow(self.summary, self.add, self.nodes)


class Shrinkage(Result):
    """The result of `Cluster.shrink`."""

    @property
    def remove(self) -> Table:
        """The nodes that can go, in drain order."""
        return self.table("remove")

    @property
    def keep(self) -> Table:
        """The others, each with its `reason`."""
        return self.table("keep")

    @property
    def add(self) -> Table:
        """With `replace`, what to buy before the first drain."""
        return self.table("add")

    @property
    def nodes(self) -> Table:
        """Each node, with what is requested of it afterwards."""
        return self.table("nodes")

    def plot(self) -> Figure:
        """The nodes that go, why the others stay, and utilisation afterwards."""
        from ._plots import plans

        return plans.shrink(self.remove, self.keep, self.nodes)


class Audit(Result):
    """The result of `Cluster.audit`."""

    @property
    def findings(self) -> Table:
        """Each finding: its `rule`, `severity`, object and `message`."""
        return self.table("findings")

    @property
    def skew(self) -> Table:
        """Each spread constraint, with its `skew` now."""
        return self.table("skew")

    @property
    def resources(self) -> Table:
        """Each resource of each node: `allocatable`, `requested` and `stranded`."""
        return self.table("resources")

    @property
    def evictions(self) -> Table:
        """With `usage`, the order in which each node would evict."""
        return self.table("evictions")

    @property
    def suggestions(self) -> Table:
        """With `usage`, sizes that `Cluster.with_requests` reads back."""
        return self.table("suggestions")

    def plot(self) -> Figure:
        """Findings by rule, the largest skews, and what is requested and stranded."""
        from ._plots import plans

        return plans.audit(self.findings, self.skew, self.resources)
