"""The methods of `Cluster` that take one object, named as kubectl names it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._errors import UsageError
from ._run import running
from ._sources import Cloud, Rows, json_lines, offers

if TYPE_CHECKING:
    from ._cluster import Cluster


def get(self: Cluster, name: str, *, namespace: str | None = None) -> dict[str, Any]:
    """The manifest of `KIND/NAME`, with the fields that bear on placement.

    >>> shop.get("deployment/web", namespace="shop")["spec"]["replicas"]
    9
    """
    manifest: dict[str, Any] = json.loads(self._cluster.get(name, namespace))
    return manifest


def patch(self: Cluster, name: str, patch: Mapping[str, Any], *, namespace: str | None = None) -> Cluster:
    """The cluster after a strategic merge patch of `KIND/NAME`, as `kubectl patch` sends it.

    >>> max(shop.patch("deployment/web", {"spec": {"replicas": 40}}, namespace="shop").workloads["desired"])
    40
    """
    with running() as run:
        return self._changed(self._cluster.patch(run, name, namespace, json_lines([patch]).decode()))


def delete(self: Cluster, name: str, *, namespace: str | None = None) -> Cluster:
    """The cluster without `KIND/NAME` and all that it owns. Controllers replace pods at the next placement.

    >>> len(shop.delete("deployment/web", namespace="shop").workloads)
    5
    """
    with running() as run:
        return self._changed(self._cluster.delete(run, name, namespace))


def with_replicas(self: Cluster, workload: str, replicas: int, *, namespace: str | None = None) -> Cluster:
    """The cluster with one workload scaled, as `kubectl scale` does it.

    >>> max(shop.with_replicas("deployment/web", 40, namespace="shop").workloads["desired"])
    40
    """
    if not 0 <= replicas < 1 << 31:
        raise UsageError(f"cannot scale to {replicas} replicas")
    with running() as run:
        return self._changed(self._cluster.with_replicas(run, workload, namespace, replicas))


def add_nodes(
    self: Cluster,
    like: str,
    count: int = 1,
    *,
    zone: str | None = None,
    catalog: Rows | None = None,
    prices: Rows | None = None,
    region: str | None = None,
    cloud: Cloud | None = None,
) -> Cluster:
    """The cluster with copies of the node called `like`, or else with nodes of that type. They run their DaemonSets.

    Args:
        zone: The default for a copy is its model's, and a type's nodes take its zones in turn.
        catalog: Types besides those of the cluster's own nodes, with the options that `grow` has for them.

    >>> shop.add_nodes("general-a1", count=2).nodes["name"][-1]
    'new-general-a1-1'
    """
    if count < 0:
        raise UsageError(f"cannot add {count} nodes")
    with running() as run:
        return self._changed(self._cluster.add_nodes(run, like, count, zone, offers(catalog, prices, region, cloud)))
