"""The cluster, and each question that it answers."""

from __future__ import annotations

import gzip
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

from . import _editing, _experiments, _native, _planning, _timelines
from ._errors import InputError, PodfitWarning, UsageError, announce
from ._plans import Audit, Growth, Headroom, Shrinkage
from ._policy import Policy
from ._results import Explanation, Filter, Placement
from ._run import running
from ._sources import (
    Autoscaler,
    Cloud,
    Columns,
    Groups,
    Manifests,
    Rows,
    StrPath,
    Time,
    autoscaling,
    loss,
    manifests,
    offers,
    renames,
    rows,
    usages,
)
from ._table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: Rises when a pickle holds something that earlier releases cannot read. Every earlier format stays readable.
PICKLE_FORMAT = 2


class Cluster:
    """Nodes, pods, workloads and policies. `podfit.load` and `podfit.from_tables` make one.

    A cluster never changes. Each operation gives a new one, which shares what it can with the old.

    Every question takes `seed`, which breaks ties between nodes by a draw and not by name, and `threads`, which is
    the most to use and changes no answer. `policy` chooses nodes in place of the profile's scores: it is a name, an
    expression, or a function of a `Pod` and the `Nodes` that gives a value for each node. `sample` scores only as many
    nodes as kube-scheduler would.
    """

    __slots__ = ("_cluster", "_cronjobs", "_warnings")

    def __init__(self) -> None:
        self._cluster = _native.Cluster()
        self._warnings: tuple[PodfitWarning, ...] = ()
        self._cronjobs = False

    @property
    def kubernetes(self) -> str:
        """The version of Kubernetes that it answers as."""
        return self._cluster.kubernetes()

    @property
    def nodes(self) -> Table:
        """Each node, with what is requested of it. Cpu is in cores and memory in bytes."""
        return Table(self._cluster.nodes())

    @property
    def pods(self) -> Table:
        """Each pod, with its requests, limits and labels. A workload's new pods are not there until they are placed."""
        return Table(self._cluster.pods())

    @property
    def workloads(self) -> Table:
        """Each workload that no other owns, with its replicas and one pod's requests, limits and labels."""
        return Table(self._cluster.workloads())

    @property
    def quotas(self) -> Table:
        """Each resource of each ResourceQuota, `used` against `hard`."""
        return Table(self._cluster.quotas())

    @property
    def warnings(self) -> list[PodfitWarning]:
        """What is missing from the input so far, or not modelled."""
        return list(self._warnings)

    def apply(
        self,
        *sources: Manifests,
        namespace: str | None = None,
        nodes: Rows | None = None,
        pods: Rows | None = None,
        columns: Columns = (),
        share_gpus: bool = False,
        cronjobs: bool = False,
        helm: Literal["install", "upgrade"] | None = None,
        kinds: Manifests = (),
        kubernetes: str | None = None,
        gang: str | Iterable[str] = (),
        threads: int | None = None,
    ) -> Cluster:
        """The cluster with more objects, which are merged into those of the same name as `kubectl apply` would.

        It takes what `podfit.load` takes, and places nothing.

        >>> shop.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "spare"},
        ...             "status": {"allocatable": {"cpu": 4, "memory": "16Gi", "pods": 110}}}).nodes["name"][-1]
        'spare'
        """
        tables = rows("nodes", nodes), rows("pods", pods), renames(columns)
        gangs = [gang] if isinstance(gang, str) else list(gang)
        with running(threads=threads) as run:
            applied = self._cluster.apply(
                run, manifests(sources), namespace, tables, cronjobs, helm, manifests([kinds]), kubernetes, gangs
            )
            applied = applied.share_gpus(run) if share_gpus else applied
        cluster = self._changed(applied)
        cluster._cronjobs |= cronjobs
        return cluster

    get = _editing.get
    patch = _editing.patch
    delete = _editing.delete
    with_replicas = _editing.with_replicas
    add_nodes = _editing.add_nodes

    def scale(
        self, factor: float | Literal["hpa-max"], workload: str | None = None, *, namespace: str | None = None
    ) -> Cluster:
        """The cluster with replicas multiplied and rounded up, or each autoscaled workload at its maximum.

        Args:
            workload: Multiply only this one, as `KIND/NAME` in `namespace`.

        >>> max(shop.scale(2).workloads["desired"])
        18
        """
        if isinstance(factor, str) and (factor != "hpa-max" or workload):
            raise UsageError(f'cannot scale by {factor!r}: expected a number, or "hpa-max" for all')
        if namespace and not workload:
            raise UsageError("a namespace scales nothing without a workload")
        with running() as run:
            if workload:
                return self._changed(self._cluster.scale_workload(run, workload, namespace, float(factor)))
            return self._changed(self._cluster.scale(run, None if isinstance(factor, str) else factor))

    def with_requests(self, requests: Rows) -> Cluster:
        """The cluster with requests from a table of `namespace`, `workload`, `container`, `cpu` and `memory`.

        With "vpa", they are what the cluster's VerticalPodAutoscalers recommend.
        """
        with running() as run:
            if isinstance(requests, str) and requests == "vpa" and not os.path.isfile(requests):
                return self._changed(self._cluster.with_vpa_requests(run))
            return self._changed(self._cluster.with_requests(run, rows("requests", requests)))

    def repack(self) -> Cluster:
        """The cluster with every pod that has a controller off its node, to be placed afresh."""
        with running() as run:
            return self._changed(self._cluster.repack(run))

    def with_scheduler_alias(self, name: str) -> Cluster:
        """The cluster with the pods of the scheduler `name` treated as the default scheduler's."""
        with running() as run:
            return self._changed(self._cluster.with_scheduler_alias(run, name))

    def place(
        self,
        *,
        strict: bool = False,
        policy: Policy | None = None,
        sample: bool = False,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Placement:
        """Where does each pod go?

        Args:
            strict: Answer no also for pods that were already Pending in a dump.

        >>> plan = shop.place()
        >>> plan.ok, plan.summary["placed"], plan.summary["unschedulable"]
        (False, 28, 2)
        """
        with running(seed, threads, policy, sample) as run:
            return Placement(self._cluster.place(run, strict), self)

    def explain(
        self,
        pod: str,
        *,
        policy: Policy | None = None,
        sample: bool = False,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Explanation:
        """Why does `pod` (`NAMESPACE/NAME`) go there, or why nowhere, at its last attempt?

        >>> shop.explain("shop/recommender-2").nodes["reasons"][-1]
        ['Insufficient nvidia.com/gpu']
        """
        with running(seed, threads, policy, sample) as run:
            return Explanation(self._cluster.explain(run, pod), self)

    simulate = _timelines.simulate
    survive = _timelines.survive

    def headroom(
        self,
        of: Manifests,
        *,
        namespace: str | None = None,
        policy: Policy | None = None,
        sample: bool = False,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Headroom:
        """How many more copies of the workloads or pods in `of` fit? It takes what `podfit.load` takes.

        >>> container = {"name": "main", "resources": {"requests": {"cpu": 1}}}
        >>> shop.headroom({"kind": "Pod", "metadata": {"name": "batch"}, "spec": {"containers": [container]}}).ok
        True
        """
        with running(seed, threads, policy, sample) as run:
            return Headroom(self._cluster.headroom(run, manifests([of]), namespace), self)

    def grow(
        self,
        catalog: Rows | None = None,
        *,
        prices: Rows | None = None,
        region: str | None = None,
        cloud: Cloud | None = None,
        spot: bool = False,
        max_types: int | None = None,
        balance_zones: bool = False,
        survive: str | None = None,
        as_: Literal["fail", "remove"] = "fail",
        require: Literal["full", "available"] = "full",
        reserve: float | str = 0,
        pack: bool = False,
        autoscaler: Autoscaler | None = None,
        groups: Groups | None = None,
        node_startup: Time = "60s",
        policy: Policy | None = None,
        sample: bool = False,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Growth:
        """Which nodes should be added, as cheaply as can be found?

        Args:
            catalog: A table of `type`, `price`, and `cpu` and `memory` or the nominal `vcpus` and `memory_mib`; or a
                file with a cloud's JSON list of its types. Without one, the cluster's own kinds of node are copied.
            prices: A table of `type`, `region`, `on_demand` and `spot`. Without any prices, each copy costs 1.
            region: Whose prices and zones count. The default is the cluster's.
            cloud: Whose formula turns a nominal size into a node. The default comes from the types' names.
            spot: Buy spot nodes too, though no NodePool says so.
            max_types: The most types to buy.
            balance_zones: Buy for no zone two nodes more than for another, of any one type or of all together.
            survive: A node label, any one value of which must be losable afterwards, as `as_` and `require` say.
            reserve: The share of cpu and of memory to keep free, as 0.2 or "20%".
            pack: Pack as tightly as the filters allow, as an autoscaler counts.
            autoscaler: Gives what it would buy, with podfit's own answer as `best_cost`.
            groups: The bounds of cluster-autoscaler's node groups, as `{"general": (3, 20)}`.
            node_startup: From a node's launch to its being Ready.

        >>> shop.grow().summary["nodes_added"]
        1
        """
        if max_types is not None and max_types < 1:
            raise UsageError("expected max_types to be at least 1")
        with running(seed, threads, policy, sample) as run:
            priced = offers(catalog, prices, region, cloud, spot)
            terms = survive, *loss(as_, require), str(reserve), pack
            nodes = autoscaling(autoscaler, groups, node_startup)
            return Growth(self._cluster.grow(run, priced, terms, (max_types, balance_zones), nodes), self)

    def shrink(
        self,
        catalog: Rows | None = None,
        *,
        replace: bool = False,
        prices: Rows | None = None,
        region: str | None = None,
        cloud: Cloud | None = None,
        spot: bool = False,
        survive: str | None = None,
        as_: Literal["fail", "remove"] = "fail",
        require: Literal["full", "available"] = "full",
        reserve: float | str = 0,
        pack: bool = False,
        autoscaler: Autoscaler | None = None,
        groups: Groups | None = None,
        node_startup: Time = "60s",
        policy: Policy | None = None,
        sample: bool = False,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Shrinkage:
        """Which nodes can go? With `replace`, cheaper ones are bought in their place. The rest is as for `grow`.

        >>> len(shop.shrink().keep) < len(shop.nodes)
        True
        """
        with running(seed, threads, policy, sample) as run:
            priced = offers(catalog, prices, region, cloud, spot)
            terms = survive, *loss(as_, require), str(reserve), pack
            nodes = autoscaling(autoscaler, groups, node_startup)
            return Shrinkage(self._cluster.shrink(run, priced, terms, replace, nodes), self)

    def audit(
        self,
        *,
        workload: str | Iterable[str] = (),
        rule: str | Iterable[str] = (),
        fail_on: Literal["info", "warning", "error"] = "warning",
        usage: Rows | Iterable[Rows] | None = None,
        cpu: str = "max",
        memory: str = "max",
        request_factor: float = 1.2,
        limit_factor: float = 2.0,
        min_cpu: float | str = 0,
        min_memory: int | str = 0,
        keep_limits: bool = False,
        savings: bool = False,
        catalog: Rows | None = None,
        prices: Rows | None = None,
        region: str | None = None,
        cloud: Cloud | None = None,
        policy: Policy | None = None,
        sample: bool = False,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Audit:
        """What is skewed, stranded or risky now?

        Args:
            workload: Only these, each a `NAME` or a `NAMESPACE/NAME`.
            rule: Only the rules of these names.
            fail_on: The least severity that makes the result not ok.
            usage: Observed use, for the order of eviction and for suggested sizes: one or several of a table,
                Prometheus's JSON, the output of `kubectl top pods`, and VerticalPodAutoscalers.
            cpu: The use to size by: "max", "mean" or a percentile such as "p95". So too `memory`.
            request_factor: A suggested request is this many times that use, and at least `min_cpu` or `min_memory`.
            limit_factor: A suggested limit is this many times the request.
            keep_limits: Add and change no limit, and suggest no request above its limit.
            savings: Work out the nodes that the sizes save. With prices, as `grow` takes them, that is done anyway.

        >>> shop.audit(rule="too-few-domains").findings["name"]
        ['cache']
        """
        workloads, rules = ([names] if isinstance(names, str) else list(names) for names in (workload, rule))
        with running(seed, threads, policy, sample) as run:
            sizing = (cpu, memory), (request_factor, limit_factor), (str(min_cpu), str(min_memory)), keep_limits
            saving = savings, offers(catalog, prices, region, cloud)
            return Audit(self._cluster.audit(run, (workloads, rules, fail_on), usages(usage), sizing, saving), self)

    diff = _planning.diff
    cost = _planning.cost
    forecast = _planning.forecast
    replay = _experiments.replay
    live = _experiments.live
    share_gpus = _experiments.share_gpus

    def save(self, path: StrPath) -> None:
        """Writes plain manifests that `podfit.load` reads back. The file is replaced whole or not at all."""
        with running() as run:
            self._cluster.save(run, os.fspath(path))

    def plot(self, ax: Axes | Iterable[Axes] | None = None, *, filter: Filter = None) -> Figure:
        """Utilisation by pool and zone, and each workload's spread. It takes what `Result.plot` takes."""
        from ._plots import marks, placement

        return marks.figure(placement.place(self.nodes, self.pods), ax, filter)

    def _changed(self, cluster: _native.Cluster) -> Cluster:
        return self._followed_by(cluster, announce(self._warnings, cluster.warnings()))

    def _followed_by(self, cluster: _native.Cluster, warnings: Iterable[PodfitWarning]) -> Cluster:
        following = Cluster.__new__(Cluster)
        following._cluster, following._warnings, following._cronjobs = cluster, tuple(warnings), self._cronjobs
        return following

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": PICKLE_FORMAT,
            "manifests": gzip.compress(self._cluster.manifests(), compresslevel=1, mtime=0),
            "warnings": [warning.args for warning in self._warnings],
            "cronjobs": self._cronjobs,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > PICKLE_FORMAT:
            raise InputError(f"this cluster was pickled in format {state['format']}, which takes a later podfit")
        with running() as run:
            source = ("<pickle>", state["manifests"])
            self._cluster = _native.Cluster().apply(
                run, [source], None, (None, None, []), state["cronjobs"], None, [], None, []
            )
        self._warnings = tuple(PodfitWarning(*warning) for warning in state["warnings"])
        self._cronjobs = state["cronjobs"]

    def __copy__(self) -> Cluster:
        return self

    def __deepcopy__(self, memo: object) -> Cluster:
        return self

    def __repr__(self) -> str:
        return self._cluster.text().rstrip("\n")

    def _repr_html_(self) -> str:
        return self._cluster.html()
