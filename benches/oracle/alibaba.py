#!/usr/bin/env python3
"""Prints Alibaba's GPU trace as manifests, with GPU shares rounded up to whole GPUs."""

from __future__ import annotations

import argparse
import csv
from pathlib import Path

from generate import GPU, HOST, REQUIRED, Object, print_list, resource

MODEL = "example.com/gpu-model"


def node(row: dict[str, str]) -> Object:
    size = {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi", "pods": "110", GPU: row["gpu"]}
    labels = {HOST: row["sn"]} | ({MODEL: row["model"]} if row["model"] else {})
    status = {"allocatable": size, "capacity": size}
    return resource("v1", "Node", row["sn"], metadata={"labels": labels}, status=status)


def pod(row: dict[str, str]) -> Object:
    resources = {"requests": {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi"}}
    if row["num_gpu"] != "0":
        resources["limits"] = {GPU: row["num_gpu"]}
    spec: Object = {"containers": [{"name": "main", "image": "task", "resources": resources}]}
    if row["gpu_spec"]:
        wanted = {"key": MODEL, "operator": "In", "values": row["gpu_spec"].split("|")}
        spec["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [wanted]}]}}}
    return resource("v1", "Pod", row["name"], spec=spec)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=Path)
    parser.add_argument("pods", type=Path)
    arguments = parser.parse_args()
    with arguments.nodes.open() as nodes, arguments.pods.open() as pods:
        print_list([*map(node, csv.DictReader(nodes)), *map(pod, csv.DictReader(pods))])


if __name__ == "__main__":
    main()
