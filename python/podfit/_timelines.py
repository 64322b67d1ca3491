"""The questions that let time pass: the methods `simulate` and `survive` of `Cluster`, and the results."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal

from ._errors import UsageError
from ._policy import Policy
from ._results import Result
from ._run import running
from ._sources import Autoscaler, Cloud, Groups, Rows, StrPath, Time, autoscaling, loss, offers, rows, seconds
from ._table import Table

if TYPE_CHECKING:
    from ._cluster import Cluster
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
        """Each workload's ready pods at the start, at their lowest and at the end, and its `seconds_down`."""
        return self.table("workloads")

    @property
    def evictions(self) -> Table:
        """How many pods each workload lost, by cause."""
        return self.table("evictions")

    @property
    def readiness(self) -> Table:
        """Each workload's ready pods and their skew over zones, after each change."""
        return self.table("readiness")

    @property
    def timeline(self) -> Table:
        """The `nodes`, `pods`, `pending` pods and hourly `cost`, after each change."""
        return self.table("timeline")

    @property
    def upgrades(self) -> Table:
        """Each upgrade, with its `status`, `duration`, `peak_nodes` and `extra_cost`."""
        return self.table("upgrades")

    def _panels(self) -> list[Panel]:
        from ._plots import timelines

        return timelines.simulate(self.workloads, self.readiness, self.evictions, self.timeline)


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

    @property
    def waits(self) -> Table:
        """For each `size` of gang, how many there were, how many started, and how long they waited."""
        return self.table("waits")

    @property
    def curve(self) -> Table:
        """Under `inflate`, the shares of the GPUs `allocated` and `fragmented` at each percent that has `arrived`."""
        return self.table("curve")

    @property
    def gpus(self) -> Table:
        """Each GPU at the end: the share that is `allocated`, and where GPUs are shared that which is `fragmented`."""
        return self.table("gpus")

    def _panels(self) -> list[Panel]:
        from ._plots import timelines

        return timelines.inflated(self.curve, self.gpus) if len(self.curve) else timelines.replay(self.utilisation)


def simulate(
    self: Cluster,
    *events: str,
    script: StrPath | None = None,
    until: Time = "24h",
    startup: Time = 0,
    eviction_ranking: Literal["kubelet", "priority-first"] = "kubelet",
    load: Rows | None = None,
    fail_on: Literal["downtime"] | None = None,
    autoscaler: Autoscaler | None = None,
    groups: Groups | None = None,
    node_startup: Time = "60s",
    catalog: Rows | None = None,
    prices: Rows | None = None,
    region: str | None = None,
    cloud: Cloud | None = None,
    spot: bool = False,
    policy: Policy | None = None,
    sample: bool = False,
    seed: int | None = None,
    threads: int | None = None,
) -> Simulation:
    """What happens next? Each event reads like the kubectl command that it stands for, after an optional time.

    Args:
        script: A file of more events, one to a line.
        until: When to stop if timers remain.
        startup: From a pod's placement to its being Ready.
        eviction_ranking: The order of evictions under node pressure.
        load: A table of `time`, `namespace`, `workload`, and `cpu` or `memory`, which drives the
            HorizontalPodAutoscalers from the start.
        fail_on: With "downtime", the result is not ok if any workload falls to no Ready pod.
        autoscaler: Adds and removes nodes. It and the rest are as for `grow`.

    >>> outage = shop.simulate("fail -l topology.kubernetes.io/zone=zone-c")
    >>> next(event["time"] for event in outage.events if event["type"] == "Evicted")
    350.0
    """
    if fail_on not in (None, "downtime"):
        raise UsageError('expected fail_on to be "downtime" or None')
    with running(seed, threads, policy, sample) as run:
        inputs = list(events), None if script is None else os.fspath(script), rows("load", load)
        rules = seconds(until), seconds(startup), eviction_ranking, fail_on is not None
        priced = offers(catalog, prices, region, cloud, spot)
        nodes = autoscaling(autoscaler, groups, node_startup)
        report = self._cluster.simulate(run, inputs, rules, priced, nodes)
    return Simulation(report, self)


def survive(
    self: Cluster,
    by: str,
    *,
    as_: Literal["fail", "remove"] = "fail",
    require: Literal["full", "available"] = "full",
    autoscaler: Autoscaler | None = None,
    groups: Groups | None = None,
    node_startup: Time = "60s",
    catalog: Rows | None = None,
    prices: Rows | None = None,
    region: str | None = None,
    cloud: Cloud | None = None,
    spot: bool = False,
    policy: Policy | None = None,
    sample: bool = False,
    seed: int | None = None,
    threads: int | None = None,
) -> Survival:
    """Can the nodes of any one value of the label `by` be lost?

    Args:
        as_: Whether the nodes fall silent or are deleted.
        require: Every displaced pod replaced, or only every budget met and one replica of each workload.
        autoscaler: Adds nodes outside the domain that is lost. It and the rest are as for `grow`.

    >>> shop.scale(0.5).survive(by="topology.kubernetes.io/zone").domains["domain"]
    ['zone-a', 'zone-b', 'zone-c']
    """
    with running(seed, threads, policy, sample) as run:
        priced = offers(catalog, prices, region, cloud, spot)
        nodes = autoscaling(autoscaler, groups, node_startup)
        return Survival(self._cluster.survive(run, by, loss(as_, require), priced, nodes), self)
