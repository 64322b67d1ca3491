"""Inputs that a careless engine would choke on, and a dump with a real one's bulk."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from textwrap import indent
from typing import Any

import workloads
from generate import HOST, REQUIRED, ZONE
from workloads import deployment, pod_spec, term

Object = dict[str, Any]
Maker = Callable[[list[Object]], Iterator[Object]]


def nodes(count: int = 5000) -> list[Object]:
    rng = random.Random(0)
    return [workloads.node(rng, index) for index in range(count)]


def write(path: Path, objects: Iterable[Object]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(each) + "\n" for each in objects)
    return path


def named(kind: str, name: str, **fields: Any) -> Object:
    return {"kind": kind, "metadata": {"name": name, "labels": {"app": name}}, **fields}


def chain(_: list[Object]) -> Iterator[Object]:
    """10,000 pods, each with required affinity to the next"""
    for index in range(10_000):
        wants_next = {"affinity": {"podAffinity": {REQUIRED: [term(index + 1, ZONE)]}}}
        yield named("Pod", f"app-{index}", spec=pod_spec(100, 128) | (wants_next if index < 9_999 else {}))


def daemon_sets(_: list[Object]) -> Iterator[Object]:
    """30 DaemonSets"""
    for index in range(30):
        yield deployment(index, 1, pod_spec(50, 64)) | {"kind": "DaemonSet"}


def stateful_sets(_: list[Object]) -> Iterator[Object]:
    """1,500 StatefulSets of 100 with a zone spread"""
    for index in range(1500):
        yield deployment(index, 100, pod_spec(250, 512) | workloads.spread_rules(index)) | {"kind": "StatefulSet"}


def disks(cluster: list[Object]) -> Iterator[Object]:
    """The same with a zonal disk for each pod, under attach limits"""
    yield named("StorageClass", "zonal", provisioner="disk.example.com", volumeBindingMode="WaitForFirstConsumer")
    driver = {"name": "disk.example.com", "nodeID": "id", "topologyKeys": [ZONE], "allocatable": {"count": 64}}
    yield from (named("CSINode", node["metadata"]["name"], spec={"drivers": [driver]}) for node in cluster)
    claim = {
        "storageClassName": "zonal",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    for each in stateful_sets(cluster):
        each["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
        yield each


def misfits(_: list[Object]) -> Iterator[Object]:
    """100,000 different pods that fit nowhere"""
    for index in range(100_000):
        yield named("Pod", f"pod-{index}", spec=pod_spec(70_000 + index, 100 + index))


def preemptors(cluster: list[Object]) -> Iterator[Object]:
    """10,000 preemptors against 160,000 running pods"""
    yield named("PriorityClass", "high", value=1000)
    for index, node in enumerate(cluster):
        share = int(node["status"]["allocatable"]["cpu"].removesuffix("m")) // 32
        spec = pod_spec(share, 100) | {"nodeName": node["metadata"]["name"]}
        yield from (named("Pod", f"low-{index}-{number}", spec=spec) for number in range(32))
    for index in range(10_000):
        yield named("Pod", f"high-{index}", spec=pod_spec(1000 + index % 2000, 100) | {"priorityClassName": "high"})


def loners(_: list[Object]) -> Iterator[Object]:
    """20,000 Deployments of 5, each with its own node rule and anti-affinity"""
    for index in range(20_000):
        spec = pod_spec(100, 128) | {"tolerations": [{"key": f"team-{index}", "operator": "Exists"}]}
        yield deployment(index, 5, spec | {"affinity": {"podAntiAffinity": {REQUIRED: [term(index, HOST)]}}})


def racks(cluster: list[Object]) -> Iterator[Object]:
    """1,500 Deployments of 100, each spread over 125 racks"""
    for index, node in enumerate(cluster):
        yield node | {
            "metadata": node["metadata"] | {"labels": node["metadata"]["labels"] | {"rack": f"r{index % 125}"}}
        }
    for index in range(1500):
        rules = workloads.spread_rules(index)
        rules["topologySpreadConstraints"][0] |= {"topologyKey": "rack", "maxSkew": 2}
        yield deployment(index, 100, pod_spec(250, 512) | rules)


CLIFFS: list[Maker] = [chain, daemon_sets, stateful_sets, disks, misfits, preemptors, loners, racks]


def write_dump(path: Path) -> Path:
    """5,000 nodes and 150,000 running pods, laid out as kubectl prints them."""
    cluster = nodes()
    stamp = "2025-01-01T00:00:00Z"
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    conditions = [{"lastProbeTime": None, "lastTransitionTime": stamp, "status": "True", "type": it} for it in kinds]
    probe = {
        "failureThreshold": 3,
        "httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"},
        "periodSeconds": 10,
    }
    mount = {"mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "name": "token", "readOnly": True}

    def running(index: int) -> Object:
        app, image = f"app-{index // 20}", f"example.com/app-{index // 20}:1.2.3"
        spec = pod_spec(100 + index // 20 % 300, 256) | {"nodeName": cluster[index % 5000]["metadata"]["name"]}
        environment = [{"name": f"SETTING_{number}", "value": f"{app}-{number:032x}"} for number in range(22)]
        spec["containers"][0] |= {"env": environment, "image": image, "livenessProbe": probe, "volumeMounts": [mount]}
        spec["volumes"] = [{"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}]
        owner = {"apiVersion": "apps/v1", "controller": True, "kind": "ReplicaSet", "name": app, "uid": app}
        state = {"containerID": f"containerd://{index:064x}", "image": image, "name": "main", "ready": True}
        metadata = {
            "creationTimestamp": stamp,
            "labels": {"app": app},
            "name": f"{app}-pod-{index}",
            "uid": f"{index:036x}",
        }
        status = {"conditions": conditions, "containerStatuses": [state], "phase": "Running", "startTime": stamp}
        return {"kind": "Pod", "metadata": metadata | {"ownerReferences": [owner]}, "spec": spec, "status": status}

    with path.open("w") as file:
        file.write('{\n    "apiVersion": "v1",\n    "items": [\n')
        file.writelines(indent(json.dumps(node, indent=4), " " * 8) + ",\n" for node in cluster)
        # Pods of one workload differ only in these, which spares indenting each.
        for first in range(0, 150_000, 20):
            text = indent(json.dumps(running(first), indent=4), " " * 8)
            own = cluster[first % 5000]["metadata"]["name"]
            for index in range(first, first + 20):
                pod = text.replace(own, cluster[index % 5000]["metadata"]["name"]).replace(
                    f"-pod-{first}", f"-pod-{index}"
                )
                file.write(pod.replace(f"{first:036x}", f"{index:036x}") + (",\n" if index < 149_999 else "\n"))
        file.write('    ],\n    "kind": "List"\n}\n')
    return path


def catalog(path: Path) -> Path:
    """50 types of node, in the zones of the generated clusters."""
    rows = ["type,cpu,memory,price,zones,labels,taints,nvidia.com/gpu"]
    for family, gib_a_core in enumerate((2, 3, 4, 6, 8)):
        for cores in (4, 8, 12, 16, 24, 32, 48, 64, 96):
            price = cores * (0.030 + 0.004 * gib_a_core) * (1 + 0.01 * ((cores + family) % 5))
            rows.append(f"f{family}-{cores},{cores},{cores * gib_a_core}Gi,{price:.3f},zone-0 zone-1 zone-2,,,")
    for gpus in (1, 2, 4, 8, 16):
        rows.append(
            f"gpu-{gpus},{8 * gpus},{64 * gpus}Gi,{gpus},zone-0 zone-1 zone-2,pool=gpu,pool=gpu:NoSchedule,{gpus}"
        )
    path.write_text("\n".join(rows) + "\n")
    return path
