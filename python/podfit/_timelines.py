"""The results of the questions that let time pass."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._results import Result
from ._table import Table

if TYPE_CHECKING:
    from ._plots.marks import Panel


class Simulation(Result):
    """The result of `Cluster.simulate`."""

    @property
    def events(self) -> Table:
        """What happened, in order: `time` in seconds, `type`, the pod or node, `reason` and `message`."""
        return self.table("events")

    @property
    def pods(self) -> Table:
        """Each pod at the end."""
        return self.table("pods")

    @property
    def workloads(self) -> Table:
        """Each workload's ready pods at the start, at their lowest and at the end."""
        return self.table("workloads")

    @property
    def evictions(self) -> Table:
        """How many pods each workload lost, by cause."""
        return self.table("evictions")

    @property
    def readiness(self) -> Table:
        """Each workload's ready pods and their skew over zones, after each change."""
        return self.table("readiness")

    def _panels(self) -> list[Panel]:
        from ._plots import timelines

        return timelines.simulate(self.workloads, self.readiness, self.evictions)


class Survival(Result):
    """The result of `Cluster.survive`."""

    @property
    def domains(self) -> Table:
        """Each domain, with the pods that its loss leaves `displaced`, `replaced` and `stranded`."""
        return self.table("domains")

    @property
    def workloads(self) -> Table:
        """For each domain, the workloads that lose pods, and the `reason` if any is stranded."""
        return self.table("workloads")

    def _panels(self) -> list[Panel]:
        from ._plots import timelines

        return timelines.survive(self.domains, self.workloads)


class Replay(Result):
    """The result of `Cluster.replay`."""

    @property
    def pods(self) -> Table:
        """Each pod of the trace, with its `status` and its `wait` in seconds."""
        return self.table("pods")

    @property
    def utilisation(self) -> Table:
        """The pods `running` and `waiting`, and the share of each resource that is requested, over `time`."""
        return self.table("utilisation")

    @property
    def resources(self) -> Table:
        """The `mean` and `peak` share of each resource."""
        return self.table("resources")

    def _panels(self) -> list[Panel]:
        from ._plots import timelines

        return timelines.replay(self.utilisation)
