"""The cluster, and each question that it answers."""

from __future__ import annotations

import gzip
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import InputError, PodfitWarning, announce
from ._results import Explanation, Placement
from ._run import running
from ._sources import Manifests, Rows, StrPath, manifests, rows
from ._table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Rises when a pickle holds something that earlier releases cannot read. Every earlier format stays readable.
PICKLE_FORMAT = 1


class Cluster:
    """Nodes, pods, workloads and policies. `podfit.load` and `podfit.from_tables` make one.

    A cluster never changes. Each operation gives a new one, which shares what it can with the old.

    Every question takes `seed`, which breaks ties between nodes by a draw and not by name, and `threads`, which is
    the most to use and changes no answer.
    """

    __slots__ = ("_cluster", "_cronjobs", "_warnings")

    def __init__(self) -> None:
        self._cluster = _native.Cluster()
        self._warnings: tuple[PodfitWarning, ...] = ()
        self._cronjobs = False

    @property
    def nodes(self) -> Table:
        """Each node, with what is requested of it. Cpu is in cores and memory in bytes."""
        return Table(self._cluster.nodes())

    @property
    def pods(self) -> Table:
        """Each pod. A workload's new pods are not there until they are placed."""
        return Table(self._cluster.pods())

    @property
    def workloads(self) -> Table:
        """Each workload that no other owns, with its desired and ready replicas."""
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
        cronjobs: bool = False,
        threads: int | None = None,
    ) -> Cluster:
        """The cluster with more objects, which replace those of the same name as `kubectl apply` would.

        It takes what `podfit.load` takes, and places nothing.

        >>> shop.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "spare"},
        ...             "status": {"allocatable": {"cpu": 4, "memory": "16Gi", "pods": 110}}}).nodes["name"][-1]
        'spare'
        """
        tables = rows("nodes", nodes), rows("pods", pods)
        with running(threads=threads) as run:
            applied = self._cluster.apply(run, manifests(sources), namespace, *tables, cronjobs)
        cluster = self._changed(applied)
        cluster._cronjobs |= cronjobs
        return cluster

    def place(self, *, strict: bool = False, seed: int | None = None, threads: int | None = None) -> Placement:
        """Where does each pod go?

        Args:
            strict: Answer no also for pods that were already Pending in a dump.

        >>> plan = shop.place()
        >>> plan.ok, plan.summary["placed"], plan.summary["unschedulable"]
        (False, 28, 2)
        """
        with running(seed, threads) as run:
            return Placement(self._cluster.place(run, strict), self)

    def explain(self, pod: str, *, seed: int | None = None, threads: int | None = None) -> Explanation:
        """Why does `pod` (`NAMESPACE/NAME`) go there, or why nowhere, at its last attempt?

        >>> shop.explain("shop/recommender-2").nodes["reasons"][-1]
        ['Insufficient nvidia.com/gpu']
        """
        with running(seed, threads) as run:
            return Explanation(self._cluster.explain(run, pod), self)

    def save(self, path: StrPath) -> None:
        """Writes plain manifests that `podfit.load` reads back. The file is replaced whole or not at all."""
        with running() as run:
            self._cluster.save(run, os.fspath(path))

    def plot(self) -> Figure:
        """Utilisation by pool and zone, and each workload's spread."""
        from ._plots import placement

        return placement.place(self.nodes, self.pods)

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
            self._cluster = _native.Cluster().apply(run, [source], None, None, None, state["cronjobs"])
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


def load(
    *sources: Manifests,
    namespace: str | None = None,
    nodes: Rows | None = None,
    pods: Rows | None = None,
    cronjobs: bool = False,
    threads: int | None = None,
) -> Cluster:
    """Reads a cluster. A later object replaces an earlier one of the same name. Nothing contacts a cluster.

    Args:
        sources: Paths of files or folders; YAML or JSON as text of several lines, as bytes or as an open file;
            dicts; objects of the official Kubernetes client; or lists of any of these.
        namespace: For objects that name none.
        nodes: A table of nodes, as `from_tables` takes it.
        pods: A table of pods.
        cronjobs: Count one run of each CronJob.

    >>> len(podfit.load("datasets/examples/shop").workloads)
    6
    """
    return Cluster().apply(*sources, namespace=namespace, nodes=nodes, pods=pods, cronjobs=cronjobs, threads=threads)


def from_tables(nodes: Rows | None = None, pods: Rows | None = None, *, namespace: str | None = None) -> Cluster:
    """Makes a cluster of data frames (pandas, polars or pyarrow) or of CSV or Parquet files.

    Args:
        nodes: `name`, `cpu`, `memory`, and optionally `count`, `pods`, `zone`, `labels`, `taints` and extended
            resources.
        pods: `name`, `cpu`, `memory`, and optionally `namespace`, `replicas`, `node`, `priority`, `labels`,
            `node_selector`, `tolerations`, `affinity`, `topology_spread_constraints`, extended resources, and for
            `replay` also `arrival` and `departure`.
        namespace: For pods that name none.

    >>> import polars
    >>> nodes = polars.DataFrame({"name": ["small"], "count": [3], "cpu": [4], "memory": ["16Gi"]})
    >>> pods = polars.DataFrame({"name": ["web"], "replicas": [20], "cpu": [0.5], "memory": ["1Gi"]})
    >>> podfit.from_tables(nodes, pods).place().nodes["pods"]
    [7, 7, 6]
    """
    return load(nodes=nodes, pods=pods, namespace=namespace)
