#!/usr/bin/env python3
"""Times the Python package beside the command, and a what-if beside the whole run. Each figure is a median."""

from __future__ import annotations

import argparse
import copy
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars  # noqa: F401 - imported here so that no run is charged for it

import podfit

ONE_MORE_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "one-more"},
    "spec": {"containers": [{"name": "main", "image": "app", "resources": {"requests": {"cpu": "100m"}}}]},
}


def live_pod(number: int) -> dict[str, Any]:
    """As a client gives it, sharing no part with another."""
    app = f"app-{number // 10}"
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "controller": True}
    metadata = {"name": f"{app}-{number}", "namespace": "shop", "labels": {"app": app}, "ownerReferences": [owner]}
    return copy.deepcopy({**ONE_MORE_POD, "metadata": metadata, "status": {"phase": "Pending"}})


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def own_loop() -> None:
    """On as many nodes as Alibaba's trace has, with pods that all differ."""
    cluster = podfit.generate("distinct", nodes=1523, pods=20_000)
    live, env = cluster.live(), podfit.gym.PlacementEnv(cluster)
    pods = live.pending()

    def by_hand() -> None:
        for pod in pods:
            _, scores = live.filter(pod), live.score(pod)
            live.bind(pod, live.node_names[scores.argmax()])

    def episode() -> None:
        env.reset()
        while not env.step(env.action_masks().argmax())[2]:
            pass

    def by_function() -> None:
        cluster.place(policy=lambda pod, nodes: -(nodes.free["cpu"] - pod.request["cpu"]))

    print(f"live filter, score and bind         {seconds(by_hand) / len(pods) * 1e6:8.1f} µs")
    print(f"a decision by a function            {seconds(by_function) / len(pods) * 1e6:8.1f} µs")
    print(f"PlacementEnv.step                   {len(pods) / seconds(episode):8,.0f} a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("podfit", help="the command, built for release as the wheel must be")
    parser.add_argument("scenario", type=Path, help="such as what `podfit generate mixed` prints")
    parser.add_argument("--runs", type=int, default=9)
    arguments = parser.parse_args()
    placed = podfit.load(arguments.scenario).place().cluster

    def command() -> None:
        done = subprocess.run([arguments.podfit, "place", arguments.scenario, "-o", "json"], stdout=subprocess.DEVNULL)
        if done.returncode not in (0, 1):
            raise SystemExit(done.returncode)

    def package() -> None:
        podfit.load(arguments.scenario).place().pods.to_polars()

    def what_if() -> None:
        placed.apply(ONE_MORE_POD).place()

    runs = [[seconds(work) for work in (command, package, what_if)] for _ in range(arguments.runs)]
    in_command, in_python, one_more = map(statistics.median, zip(*runs, strict=True))
    print(f"podfit place -o json                {in_command * 1e3:8.1f} ms")
    print(f"load().place().pods.to_polars()     {in_python * 1e3:8.1f} ms, {in_python / in_command:.2f} of the command")
    print(f"apply(one pod).place() on the result{one_more * 1e3:8.1f} ms, {one_more / in_python:.2%} of that")
    own_loop()

    pods = [live_pod(number) for number in range(100_000)]
    loading = statistics.median(seconds(lambda: podfit.load(pods)) for _ in range(arguments.runs))
    print(f"load(100,000 dicts)                 {loading * 1e3:8.1f} ms, {len(pods) / loading:,.0f} pods a second")


if __name__ == "__main__":
    main()
