#!/usr/bin/env python3
"""CPU seconds of a rollout of one pod at a time, and at ten times the replicas and nodes. A ratio near 10 is linear."""

from __future__ import annotations

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import inputs
from workloads import deployment, pod_spec


def workload(kind: str, replicas: int, cpu: int) -> inputs.Object:
    made: inputs.Object = deployment(0, replicas, pod_spec(cpu, 64)) | {"kind": kind}
    if kind == "Deployment":
        made["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    return made


def seconds(*command: str | Path) -> float:
    _, status, usage = os.wait4(subprocess.Popen([*command, "--threads=1"], stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"the rollout did not finish: {command}")
    return usage.ru_utime + usage.ru_stime


def measure(podfit: Path, kind: str, replicas: int) -> tuple[float, float]:
    """With `place`, and with `simulate`. A DaemonSet has a pod for each node, and the others ten."""
    with tempfile.TemporaryDirectory() as name:
        folder, nodes = Path(name), inputs.nodes(replicas if kind == "DaemonSet" else replicas // 10)
        dump, release = folder / "dump.json", inputs.write(folder / "release.json", [workload(kind, replicas, 20)])
        seconds(podfit, "place", inputs.write(dump, [*nodes, workload(kind, replicas, 10)]), "--save", f"{dump}.2")
        events = ("--do", f"apply {release}", "--startup=5s", "--until=10000h")
        return seconds(podfit, "place", f"{dump}.2", release), seconds(podfit, "simulate", f"{dump}.2", *events)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("podfit", type=Path, help="the binary, built for release")
    parser.add_argument("--replicas", type=int, default=2000)
    arguments = parser.parse_args()
    print("| Kind | Command | Seconds | At ten times | Ratio |\n|---|---|--:|--:|--:|")
    for kind in ("Deployment", "StatefulSet", "DaemonSet"):
        sizes = (measure(arguments.podfit.resolve(), kind, arguments.replicas * factor) for factor in (1, 10))
        for command, small, large in zip(("place", "simulate"), *sizes, strict=True):
            print(f"| {kind} | `{command}` | {small:.3f} | {large:.3f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
