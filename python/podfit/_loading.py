"""The ways to make a cluster."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from . import _native
from ._cluster import Cluster
from ._run import running
from ._sources import Columns, Manifests, Rows


def load(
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
    """Reads a cluster. A later object updates an earlier one of the same name. Nothing contacts a cluster.

    Args:
        sources: Paths of files or folders; YAML or JSON as text of several lines, as bytes or as an open file;
            dicts; objects of the official Kubernetes client; or lists of any of these.
        namespace: For objects that name none.
        nodes: A table of nodes, as `from_tables` takes it.
        pods: A table of pods.
        columns: Other names for those tables' columns, as `{"cpu": "cores"}` or `["cpu=cores", "memory=ram:Gi"]`.
        share_gpus: Keep the shares of GPUs in Alibaba's trace, and do not round them up.
        cronjobs: Count one run of each CronJob.
        helm: Which of Helm's hooks run. By default, a source that replaces a live workload is an upgrade.
            It also holds for the `apply` events and the `diff` of the cluster that is returned.
        kinds: Descriptions of more kinds that operators run, in any form that `sources` takes.
        kubernetes: The version to answer as, from "1.31" to "1.37". By default the newest kubelet's, or else "1.34".
        gang: A kind such as `PyTorchJob`, or several, each of whose objects is to start whole or not at all.

    >>> len(podfit.load("datasets/examples/shop").workloads)
    6
    """
    return Cluster().apply(
        *sources,
        namespace=namespace,
        nodes=nodes,
        pods=pods,
        columns=columns,
        share_gpus=share_gpus,
        cronjobs=cronjobs,
        helm=helm,
        kinds=kinds,
        kubernetes=kubernetes,
        gang=gang,
        threads=threads,
    )


def from_tables(
    nodes: Rows | None = None,
    pods: Rows | None = None,
    *,
    namespace: str | None = None,
    kubernetes: str | None = None,
    columns: Columns = (),
    share_gpus: bool = False,
) -> Cluster:
    """Makes a cluster of data frames (pandas, polars or pyarrow), lists of dicts, or CSV or Parquet files.

    Args:
        nodes: `name`, `cpu`, `memory`, and optionally `count`, `pods`, `zone`, `labels`, `taints` and extended
            resources.
        pods: `name`, `cpu`, `memory`, and optionally `namespace`, `replicas`, `node`, `priority`, `labels`,
            `node_selector`, `tolerations`, `affinity`, `topology_spread_constraints`, extended resources, and for
            `replay` also `arrival` and `departure`.
        namespace: For pods that name none.
        kubernetes: The version to answer as, as in `load`.
        columns, share_gpus: As for `load`.

    >>> import polars
    >>> nodes = polars.DataFrame({"name": ["small"], "count": [3], "cpu": [4], "memory": ["16Gi"]})
    >>> pods = polars.DataFrame({"name": ["web"], "replicas": [20], "cpu": [0.5], "memory": ["1Gi"]})
    >>> podfit.from_tables(nodes, pods).place().nodes["pods"]
    [7, 7, 6]
    """
    return load(
        nodes=nodes, pods=pods, namespace=namespace, kubernetes=kubernetes, columns=columns, share_gpus=share_gpus
    )


def generate(name: str, *, nodes: int = 5000, pods: int | None = None, seed: int = 0) -> Cluster:
    """Makes a benchmark cluster, such as `uniform`, `mixed`, `distinct` or `production`, with 30 pods for each node.

    >>> podfit.generate("uniform", nodes=100).place().summary["placed"]
    3000
    """
    with running(seed) as run:
        return Cluster()._changed(_native.Cluster.generate(run, name, nodes, pods, seed))
