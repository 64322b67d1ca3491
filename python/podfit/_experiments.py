"""The methods of `Cluster` for those who try out policies."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from ._live import Live
from ._policy import Policy
from ._run import running
from ._sources import Time, seconds
from ._timelines import Replay

if TYPE_CHECKING:
    from ._cluster import Cluster


def replay(
    self: Cluster,
    *,
    keep_duration: bool = False,
    step: Time = 0,
    queue: Literal["priority", "fifo", "backfill"] = "priority",
    inflate: float | None = None,
    policy: Policy | None = None,
    sample: bool = False,
    seed: int | None = None,
    threads: int | None = None,
) -> Replay:
    """How does a trace of pods with an `arrival` and a `departure` fare?

    Args:
        keep_duration: Put off each departure by as long as the pod waited.
        step: The least time between two rows of `utilisation`.
        queue: The order of the pods that wait.
        inflate: Shuffle the pods by `seed`, bring them to this multiple of the cluster's GPUs, and offer each once.

    >>> trace = podfit.from_tables("datasets/examples/tables/nodes.csv", "datasets/examples/tables/pods.csv")
    >>> trace.replay().summary["most_waiting"] > 0
    True
    """
    with running(seed, threads, policy, sample) as run:
        report = self._cluster.replay(run, keep_duration, seconds(step), queue, inflate)
    return Replay(report, self if inflate is None else _unrounded(self))


def live(self: Cluster) -> Live[Cluster]:
    """A copy that changes in place, for a loop of your own. The pods that workloads lack are pending in it.

    >>> live = shop.live()
    >>> pod = live.pending()[0]
    >>> live.bind(pod, live.node_names[live.score(pod).argmax()])
    >>> len(live.pending())
    29
    """
    with running() as run:
        return Live(self._cluster.live(run), self._changed)


def share_gpus(self: Cluster) -> Cluster:
    """The cluster with the shares of GPUs that Alibaba's trace states, which reading it rounds up."""
    with running() as run:
        return _unrounded(self)._changed(self._cluster.share_gpus(run))


def _unrounded(self: Cluster) -> Cluster:
    return self._followed_by(self._cluster, (it for it in self._warnings if it.code != "fractional-gpus"))
