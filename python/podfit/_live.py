"""A cluster that changes in place, for a caller who owns the loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from . import _native
from ._policy import ByResource, Flags, Floats, Pod, array

_Frozen = TypeVar("_Frozen")


class Live(Generic[_Frozen]):
    """What `Cluster.live` gives. It needs numpy, and every array is in the order of `node_names`.

    A pod is one from `pending`, or its `NAMESPACE/NAME`. A call that raises changes nothing.

    Attributes:
        node_names: The nodes, in name order.
    """

    def __init__(self, live: _native.Live, wrap: Callable[[_native.Cluster], _Frozen]) -> None:
        self._live, self._wrap = live, wrap
        self.node_names: list[str] = live.node_names()

    @property
    def allocatable(self) -> Mapping[str, Floats]:
        """What each node offers of a resource, in cores, bytes or units."""
        return ByResource(self._live.resources(), lambda name: array(self._live.resource(name)[0], float))

    @property
    def free(self) -> Mapping[str, Floats]:
        """That, less what its pods request now."""
        return ByResource(self._live.resources(), lambda name: array(self._live.resource(name)[1], float))

    def pending(self) -> list[Pod]:
        """The pods that wait for a node and have no scheduling gates: by priority, and then as they came."""
        return [Pod(pod) for pod in self._live.pending()]

    def pods_on(self, node: str) -> list[str]:
        """The `NAMESPACE/NAME` of each pod on a node."""
        return self._live.pods_on(node)

    def filter(self, pod: Pod | str) -> Flags:
        """Which nodes the pod can take."""
        return array(self._live.filter(self._own(pod)), bool)

    def score(self, pod: Pod | str) -> Floats:
        """The profile's weighted total for each node, and minus infinity for one that the pod cannot take."""
        return array(self._live.score(self._own(pod)), float)

    def bind(self, pod: Pod | str, node: str) -> None:
        """Puts a pending pod on a node. If it does not fit, UsageError has kube-scheduler's reasons."""
        self._live.bind(self._own(pod), node)

    def unbind(self, pod: Pod | str) -> None:
        """Takes a pod off its node, so that it is pending."""
        self._live.unbind(str(pod))

    def delete(self, pod: Pod | str) -> None:
        """Removes a pod. No controller replaces it here."""
        self._live.delete(str(pod))

    def clone(self) -> Live[_Frozen]:
        """A copy, which shares memory with this one until either changes. Pods serve in both."""
        fork: Live[_Frozen] = Live.__new__(Live)
        fork._live, fork._wrap, fork.node_names = self._live.fork(), self._wrap, self.node_names.copy()
        return fork

    def freeze(self) -> _Frozen:
        """The `Cluster` that a dump of the present state would give."""
        return self._wrap(self._live.freeze())

    def _own(self, pod: Pod | str) -> _native.Pod:
        return self._live.pod(pod) if isinstance(pod, str) else pod._pod

    def __copy__(self) -> Live[_Frozen]:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Live[_Frozen]:
        return self.clone()
