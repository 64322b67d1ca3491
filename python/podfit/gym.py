"""Placement as a Gymnasium environment. It needs the extra `gym`."""

from __future__ import annotations

from typing import Any, TypeAlias

import gymnasium
import numpy
from numpy.typing import NDArray

from ._cluster import Cluster
from ._errors import UsageError
from ._policy import Flags, Pod

__all__ = ["PlacementEnv"]

_Observation: TypeAlias = dict[str, NDArray[numpy.float32]]


class PlacementEnv(gymnasium.Env[_Observation, numpy.int64]):
    """An episode offers each pending pod once, and an action is the index of its node in `live.node_names`.

    The observation has `pod`, what it requests, and `nodes`, what each has free. Both have a column for each of
    `resources`, as a share of the most that any node has. `action_masks()` and `info["action_mask"]` say which nodes
    pass the filters, and a pod that fits nowhere is passed over. The reward is 1 for a pod that is placed. An action
    that the mask forbids gets -1, and leaves the pod pending.

    Args:
        shuffle: Offer the pods in an order drawn from `reset`'s seed, and not in the queue's.

    Attributes:
        live: The cluster as it stands.
        resources: The names of the observation's columns.
    """

    def __init__(self, cluster: Cluster, *, shuffle: bool = False) -> None:
        self._start = self.live = cluster.live()
        self._pods, self._shuffle = self.live.pending(), shuffle
        if not any(self.live.filter(pod).any() for pod in self._pods):
            raise UsageError("no pending pod fits any node, so an episode would have no step")
        self.resources = list(self.live.free)
        largest = numpy.array([self.live.allocatable[name].max() or 1.0 for name in self.resources])
        self._requests = _shares([[pod.request[name] for name in self.resources] for pod in self._pods], largest)
        self._free_at_start = _shares(numpy.column_stack(list(self.live.free.values())), largest)
        self._free, self._turn = self._free_at_start, 0
        self._order: list[int] = []
        self._mask: Flags = numpy.zeros(len(self._free), bool)
        self.action_space = gymnasium.spaces.Discrete(len(self._free))
        shapes = {"pod": largest.shape, "nodes": self._free.shape}
        space: gymnasium.Space[Any] = gymnasium.spaces.Dict(
            {name: gymnasium.spaces.Box(0, 1, shape, numpy.float32) for name, shape in shapes.items()}
        )
        self.observation_space = space

    @property
    def pod(self) -> Pod | None:
        """The pod that the next action places, or None between episodes."""
        return self._pods[self._order[self._turn]] if self._turn < len(self._order) else None

    def action_masks(self) -> Flags:
        """Which actions are allowed now."""
        return self._mask

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_Observation, dict[str, Any]]:
        super().reset(seed=seed)
        count = len(self._pods)
        self.live, self._free = self._start.clone(), self._free_at_start.copy()
        self._order = self.np_random.permutation(count).tolist() if self._shuffle else list(range(count))
        return self._offer(0)

    def step(self, action: numpy.int64 | int) -> tuple[_Observation, float, bool, bool, dict[str, Any]]:
        pod, node = self.pod, int(action)
        if pod is None:
            raise gymnasium.error.ResetNeeded("the episode is over or has not begun: call reset")
        if not 0 <= node < len(self._mask):
            raise UsageError(f"the action is {node}: expected a node's index, from 0 to {len(self._mask) - 1}")
        fits = bool(self._mask[node])
        if fits:
            self.live.bind(pod, self.live.node_names[node])
            self._free[node] = numpy.maximum(self._free[node] - self._requests[self._order[self._turn]], 0)
        observation, info = self._offer(self._turn + 1)
        return observation, 1.0 if fits else -1.0, self.pod is None, False, info

    def _offer(self, turn: int) -> tuple[_Observation, dict[str, Any]]:
        """Moves on to the first pod from `turn` that fits somewhere."""
        self._turn, request = len(self._order), None
        for later in range(turn, len(self._order)):
            self._mask = self.live.filter(self._pods[self._order[later]])
            if self._mask.any():
                self._turn, request = later, self._requests[self._order[later]].copy()
                break
        if request is None:
            self._mask, request = numpy.zeros_like(self._mask), numpy.zeros(len(self.resources), numpy.float32)
        return {"pod": request, "nodes": self._free.copy()}, {"action_mask": self._mask.astype(numpy.int8)}


def _shares(amounts: Any, largest: NDArray[numpy.float64]) -> NDArray[numpy.float32]:
    shares: NDArray[numpy.float32] = numpy.clip(numpy.asarray(amounts) / largest, 0, 1).astype(numpy.float32)
    return shares
