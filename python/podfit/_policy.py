"""A function as a policy, and what it is shown."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from . import _native
from ._errors import UsageError

if TYPE_CHECKING:
    import numpy
    from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = "NDArray[numpy.float64]"
Flags: TypeAlias = "NDArray[numpy.bool_]"
_Amount = TypeVar("_Amount")


class ByResource(Mapping[str, _Amount]):
    """Amounts by resource. A well-formed name that it does not list has the amount zero, and a slip is a KeyError."""

    __slots__ = ("_amount", "_names")

    def __init__(self, names: Sequence[str], amount: Callable[[str], _Amount]) -> None:
        self._names, self._amount = names, amount

    def __getitem__(self, resource: str) -> _Amount:
        resource = "nvidia.com/gpu" if resource == "gpu" else resource
        if resource in self._names or "/" in resource or resource.startswith(("hugepages-", "ephemeral-storage")):
            return self._amount(resource)
        raise KeyError(f"no resource is called {resource!r}; there are {', '.join(self._names)}")

    def __contains__(self, resource: object) -> bool:
        return resource in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(dict(self))


class Pod:
    """A pod that is to be placed. As text it is its `NAMESPACE/NAME`."""

    def __init__(self, pod: _native.Pod) -> None:
        self._pod = pod

    @property
    def name(self) -> str:
        return self._pod.name()

    @property
    def namespace(self) -> str:
        return self._pod.namespace()

    @property
    def priority(self) -> int:
        return self._pod.priority()

    @property
    def labels(self) -> dict[str, str]:
        return dict(self._pod.labels())

    @cached_property
    def request(self) -> Mapping[str, float]:
        """What it requests of each resource, in cores, bytes or units."""
        amounts = dict(self._pod.request())
        return ByResource(list(amounts), lambda resource: amounts.get(resource, 0.0))

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def __repr__(self) -> str:
        return f"<Pod {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pod | str) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


class Nodes:
    """Every node before the placement, as read-only numpy arrays with a row for each, in name order.

    The amounts are the engine's own memory. An array that is kept after the call keeps its values.
    """

    def __init__(self, nodes: _native.Nodes) -> None:
        self._nodes = nodes

    @property
    def names(self) -> list[str]:
        return self._nodes.names()

    @property
    def allocatable(self) -> Mapping[str, Floats]:
        """What each offers of a resource, in cores, bytes or units."""
        nodes = self._nodes
        return ByResource(nodes.resources(), lambda resource: array(nodes.allocatable(resource), float))

    @property
    def free(self) -> Mapping[str, Floats]:
        """That, less what its pods request."""
        nodes = self._nodes
        return ByResource(nodes.resources(), lambda resource: array(nodes.free(resource), float))

    @property
    def score(self) -> Floats:
        """The profile's own weighted total, and 0 where the pod does not fit."""
        return array(self._nodes.score(), float)

    @property
    def fits(self) -> Flags:
        """Which pass the filters. The values of the others are not read."""
        return array(self._nodes.fits(), bool)

    def label(self, key: str) -> NDArray[numpy.object_]:
        """Each one's value of a label, or None."""
        import numpy

        return numpy.array(self._nodes.label(key), dtype=object)

    def __len__(self) -> int:
        return len(self._nodes)


Policy: TypeAlias = "str | Callable[[Pod, Nodes], ArrayLike]"
Callback: TypeAlias = Callable[[_native.Pod, _native.Nodes], object]


def array(buffer: Any, dtype: type) -> NDArray[Any]:
    import numpy

    return numpy.frombuffer(buffer, dtype)


def callback(function: Callable[[Pod, Nodes], ArrayLike]) -> Callback:
    import numpy

    def call(pod: _native.Pod, nodes: _native.Nodes) -> object:
        given = function(Pod(pod), Nodes(nodes))
        values = numpy.asarray(given)
        if values.shape != (len(nodes),) or values.dtype.kind not in "biuf":
            found = "None" if given is None else f"{values.dtype} of shape {values.shape}"
            expected = f"a number for each node, in shape ({len(nodes)},)"
            raise UsageError(f"the policy gives {found} for pod {Pod(pod)}: expected {expected}")
        return numpy.ascontiguousarray(values, float)

    return call
