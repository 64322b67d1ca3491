"""The results of the questions of capacity."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._results import Result
from ._table import Table

if TYPE_CHECKING:
    from ._plots.marks import Panel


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

    def _panels(self) -> list[Panel]:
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

    def _panels(self) -> list[Panel]:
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
    def unfixable(self) -> Table:
        """Only with `autoscaler`: the pods that it leaves without a node."""
        return self.table("unfixable")

    @property
    def nodes(self) -> Table:
        """Each node, with what is requested of it afterwards."""
        return self.table("nodes")

    def _panels(self) -> list[Panel]:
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

    @property
    def sizes(self) -> Table:
        """The same in cores and bytes: what each container has `used`, its `request`, and what is `proposed`."""
        return self.table("sizes")

    def _panels(self) -> list[Panel]:
        from ._plots import plans

        return plans.audit(self.findings, self.skew, self.resources, self.sizes)
