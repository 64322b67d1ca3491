"""A day of load on a cluster with an autoscaled workload of 30 pods for each node."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from pathlib import Path

import inputs
import workloads
from generate import HOST, ZONE
from inputs import Object

ZONES = ("zone-a", "zone-b", "zone-c")
#: Each type's cores, with 4Gi for each, and its price.
TYPES = {f"general-{cores}": (cores, 0.048 * cores) for cores in (2, 4, 8, 16, 32)}
#: The millicores that replicas request, with 2Mi for each. Thirty of them take three quarters of a node on average.
SIZES = (100, 200, 250, 500, 950)
REPLICAS, TARGET, STEP = 30, 0.6, 300
POOL_LABELS = {"karpenter": "karpenter.sh/nodepool", "cluster-autoscaler": "eks.amazonaws.com/nodegroup"}


def size(index: int) -> int:
    return SIZES[index % len(SIZES)]


def objects(nodes: int, autoscaler: str) -> Iterator[Object]:
    """Every fourth workload spreads over zones, and every second has a budget."""
    if autoscaler == "karpenter":
        spec = {"template": {"spec": {}}, "disruption": {"consolidateAfter": "1m"}}
        yield inputs.named("NodePool", "general", apiVersion="karpenter.sh/v1", spec=spec)
    yield workloads.deployment(-1, 1, workloads.pod_spec(100, 128)) | {"kind": "DaemonSet"}
    for index in range(nodes):
        name, zone = f"node-{index:05}", ZONES[index % len(ZONES)]
        pool = "general" if autoscaler == "karpenter" else f"general-{zone}"
        labels = {
            HOST: name,
            ZONE: zone,
            POOL_LABELS[autoscaler]: pool,
            "node.kubernetes.io/instance-type": "general-16",
        }
        status = {"allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"}}
        yield {"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}

        spec = workloads.pod_spec(size(index), 2 * size(index))
        deployment = workloads.deployment(index, REPLICAS, spec)
        name, selector = deployment["metadata"]["name"], deployment["spec"]["selector"]
        if index % 4 == 0:
            rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
            deployment["spec"]["template"]["spec"]["topologySpreadConstraints"] = [rule]
        yield deployment
        bounds = {"minReplicas": 3, "maxReplicas": 100, "targetCPUUtilizationPercentage": round(100 * TARGET)}
        target = {"scaleTargetRef": {"kind": "Deployment", "name": name}}
        yield inputs.named("HorizontalPodAutoscaler", name, spec=target | bounds)
        if index % 2 == 0:
            yield inputs.named("PodDisruptionBudget", name, spec={"selector": selector, "maxUnavailable": "10%"})


def load(path: Path, nodes: int) -> Path:
    """A row every five minutes: a wave of ±50% whose crest differs by up to two hours, with ±5% of noise."""
    rng = random.Random(0)
    with path.open("w") as file:
        file.write("time,workload,cpu\n")
        for index in range(nodes):
            shift = rng.uniform(-3600, 3600)
            for time in range(0, 86_400, STEP):
                wave = 1 + 0.5 * math.sin(2 * math.pi * (time + shift) / 86_400)
                file.write(
                    f"{time},app-{index},{REPLICAS * size(index) * TARGET * wave * rng.uniform(0.95, 1.05):.0f}m\n"
                )
    return path


def arguments(folder: Path, nodes: int, autoscaler: str) -> list[str | Path]:
    """Writes the inputs, and returns those of `podfit`."""
    cluster = inputs.write(folder / f"day-{autoscaler}-{nodes}.json", objects(nodes, autoscaler))
    rows = (f"{name},{cores},{4 * cores}Gi,{price:.3f},{' '.join(ZONES)}\n" for name, (cores, price) in TYPES.items())
    catalog = folder / "day-catalog.csv"
    catalog.write_text("type,cpu,memory,price,zones\n" + "".join(rows))
    event = f"load '{load(folder / f'day-load-{nodes}.csv', nodes)}'"
    return ["simulate", cluster, "--do", event, "--autoscaler", autoscaler, "--catalog", catalog, "--startup", "20s"]
