"""GPU clusters of 5,000 nodes: one whose pods claim devices, and one whose pods come in gangs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from generate import HOST, ZONE

Object = dict[str, Any]

DRIVER = "gpu.example.com"
RACK = "example.com/rack"
MODELS = {"a100": "40Gi", "h100": "80Gi"}


def manifest(version: str, kind: str, name: str, spec: Object) -> Object:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def node(index: int, **more: str) -> Object:
    name = f"node-{index}"
    labels = {HOST: name, ZONE: f"zone-{index // 20 % 3}", RACK: f"rack-{index // 20}"}
    allocatable = {"cpu": "96", "memory": "768Gi", "pods": "110", **more}
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": allocatable}}


def selecting(expression: str) -> Object:
    return {"selectors": [{"cel": {"expression": expression}}]}


def devices(nodes: int = 5000) -> Iterator[Object]:
    """5,000 nodes of 8 devices, and 40,000 pods with a claim each"""
    version, models = "resource.k8s.io/v1", list(MODELS)
    yield manifest(version, "DeviceClass", "gpu", selecting(f"device.driver == '{DRIVER}'"))
    for index in range(nodes):
        name, model = f"node-{index}", models[index % 2]
        gpus = [
            {
                "name": f"gpu-{at}",
                "attributes": {"model": {"string": model}, "index": {"int": at}, "uuid": {"string": f"{index}-{at}"}},
                "capacity": {"memory": {"value": MODELS[model]}},
            }
            for at in range(8)
        ]
        pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
        yield node(index)
        yield manifest(
            version, "ResourceSlice", name, {"driver": DRIVER, "nodeName": name, "pool": pool, "devices": gpus}
        )
    for model, memory in MODELS.items():
        wanted = selecting(f"device.capacity['{DRIVER}'].memory.compareTo(quantity('{memory}')) == 0")
        requests = [{"name": "gpu", "exactly": {"deviceClassName": "gpu", **wanted}}]
        yield manifest(version, "ResourceClaimTemplate", model, {"spec": {"devices": {"requests": requests}}})
    for index in range(nodes * 8 // 20):
        labels, amounts = {"app": f"serve-{index}"}, {"cpu": str(1 + index % 8), "memory": "16Gi"}
        pod = {
            "containers": [{"name": "main", "image": "serve", "resources": {"requests": amounts}}],
            "resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": models[index % 2]}],
        }
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": 20, "selector": {"matchLabels": labels}, "template": template}
        yield manifest("apps/v1", "Deployment", f"serve-{index}", spec)


def gangs(nodes: int = 5000) -> Iterator[Object]:
    """1,000 gangs of 64 on 5,000 nodes in racks of 20, which hold half of them"""
    yield from (node(index, **{"nvidia.com/gpu": "8"}) for index in range(nodes))
    scheduling = {"schedulingPolicy": {"gang": {}}, "schedulingConstraints": {"topology": [{"key": RACK}]}}
    for index in range(nodes // 5):
        limits = {"cpu": str(4 + index % 4), "memory": "64Gi", "nvidia.com/gpu": "1"}
        containers = [{"name": "main", "image": "train", "resources": {"limits": limits}}]
        template = {"spec": {"restartPolicy": "Never", "containers": containers}}
        spec = {"parallelism": 64, "scheduling": scheduling, "template": template}
        yield manifest("batch/v1", "Job", f"train-{index}", spec)
