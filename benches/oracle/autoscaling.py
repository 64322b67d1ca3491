#!/usr/bin/env python3
"""Plays the cases below on the real HorizontalPodAutoscaler controller, and records each one's replicas over time.

Metrics are plain objects of a CRD named pods.metrics.k8s.io. No Deployment controller runs, so the pods and their load
stay as given. It needs KUBE_BIN, as README.md describes.
"""

from __future__ import annotations

import argparse
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import recording
from controlplane import Client, ControlPlane, Object, address, wait_for

METRICS = "/apis/metrics.k8s.io/v1beta1"
#: Past the longest window of any case.
SECONDS = 345
LABELS = {"app": "web"}
BROKEN = {
    "type": "Pods",
    "pods": {"metric": {"name": "absent"}, "target": {"type": "AverageValue", "averageValue": "1"}},
}
AT_ONCE = {"scaleDown": {"stabilizationWindowSeconds": 0}}

#: A pod's state, and the millicores that it uses of the 1000 that it requests.
Pod = tuple[str, int]
PENDING, MISSING = ("pending", 0), ("missing", 0)


def ready(*uses: int) -> list[Pod]:
    return [("ready", use) for use in uses]


def down(select: str) -> Object:
    policies = [{"type": kind, "value": value, "periodSeconds": 60} for kind, value in (("Pods", 4), ("Percent", 10))]
    return {"scaleDown": {"stabilizationWindowSeconds": 0, "selectPolicy": select, "policies": policies}}


@dataclass
class Case:
    pods: list[Pod]
    behavior: Object | None = None
    target: int = 50
    most: int = 100
    other_metrics: list[Object] = field(default_factory=list)
    #: Each pod has a second container, which requests nothing.
    sidecar: bool = False


CASES = {
    "basic": Case(ready(300, 500, 700), target=30),
    "edge-up": Case(ready(559) * 10),
    "past-up": Case(ready(560) * 10),
    "edge-down": Case(ready(450) * 10, AT_ONCE),
    "past-down": Case(ready(449) * 10, AT_ONCE),
    "float": Case(ready(560) * 25),
    "pending-holds": Case([*ready(1000, 1000), PENDING, PENDING]),
    "pending-up": Case([*ready(1500, 1500), PENDING, PENDING]),
    "pending-down": Case([*ready(200, 200), PENDING, PENDING], AT_ONCE),
    "missing-down": Case([*ready(100, 100, 100), MISSING], AT_ONCE),
    "young": Case([*ready(900, 900), ("young", 3000)]),
    "lapsed": Case([*ready(900, 900), ("lapsed", 1200)]),
    "no-behavior": Case(ready(20000), target=100),
    "empty-behavior": Case(ready(20000), {}, target=100),
    "down-only-behavior": Case(ready(20000), AT_ONCE, target=100),
    "default-window": Case(ready(100) * 10),
    "policies-max": Case(ready(60) * 80, down("Max")),
    "policies-min": Case(ready(60) * 80, down("Min")),
    "up-window": Case(ready(1000) * 2, {"scaleUp": {"stabilizationWindowSeconds": 60}}),
    "no-request": Case(ready(2000) * 2, sidecar=True),
    "zero": Case([]),
    "above-max": Case(ready(500) * 8, most=5),
    "broken-down": Case(ready(100) * 4, AT_ONCE, other_metrics=[BROKEN]),
    "broken-up": Case(ready(750) * 4, other_metrics=[BROKEN]),
    "own-tolerance": Case(ready(530) * 10, {"scaleUp": {"tolerance": "0.01"}}),
}


def ago(seconds: int) -> str:
    return f"{datetime.now(UTC) - timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def serve_metrics(api: Client) -> None:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    api.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
        "metadata": {"name": "pods.metrics.k8s.io", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": "metrics.k8s.io", "scope": "Namespaced",
            "names": {"plural": "pods", "singular": "podmetrics", "kind": "PodMetrics"},
            "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
        },
    })  # fmt: skip
    wait_for(lambda: api.call("GET", f"{METRICS}/pods"), "metrics")


def create_workload(api: Client, namespace: str, case: Case) -> None:
    main = {"name": "c", "image": "x", "resources": {"requests": {"cpu": "1"}}}
    spec = {"containers": [main, {"name": "s", "image": "x"}] if case.sidecar else [main]}
    template = {"metadata": {"labels": LABELS}, "spec": spec}
    api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    api.create({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": namespace},
        "spec": {"replicas": len(case.pods), "selector": {"matchLabels": LABELS}, "template": template},
    })  # fmt: skip
    for index, (state, use) in enumerate(case.pods):
        metadata = {"name": f"p{index}", "namespace": namespace, "labels": LABELS}
        pod = api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        if state == "pending":
            continue
        started, changed = (20, 20) if state == "young" else (3600, 1800)
        condition = {"type": "Ready", "status": str(state == "ready"), "lastTransitionTime": ago(changed)}
        status = {"phase": "Running", "startTime": ago(started), "conditions": [condition]}
        api.call("PATCH", f"{address(pod)}/status", {"status": status})
        if state != "missing":
            api.call("POST", f"{METRICS}/namespaces/{namespace}/pods", {
                "apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics", "metadata": metadata,
                "timestamp": ago(0), "window": "30s", "containers": [{"name": "c", "usage": {"cpu": f"{use}m"}}],
            })  # fmt: skip


def autoscaler(namespace: str, case: Case) -> Object:
    target = {"type": "Utilization", "averageUtilization": case.target}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": case.most,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}, *case.other_metrics],
        "behavior": case.behavior,
    }
    metadata = {"name": "web", "namespace": namespace}
    return {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec}


def play(plane: ControlPlane, seconds: float) -> dict[str, Object]:
    """Each case as it was given, with the second and the size of each change."""
    api = plane.api
    serve_metrics(api)
    for namespace, case in CASES.items():
        create_workload(api, namespace, case)
    plane.start_controllers("horizontalpodautoscaling", "--kube-api-qps=200", "--kube-api-burst=200")
    time.sleep(10)
    started, seen = {}, {namespace: [(0, len(case.pods))] for namespace, case in CASES.items()}
    for namespace, case in CASES.items():
        api.create(autoscaler(namespace, case))
        started[namespace] = time.monotonic()
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for deployment in api.call("GET", "/apis/apps/v1/deployments")["items"]:
            namespace, replicas = deployment["metadata"]["namespace"], deployment["spec"]["replicas"]
            if replicas != seen[namespace][-1][1]:
                seen[namespace].append((round(time.monotonic() - started[namespace]), replicas))
        time.sleep(0.5)
    return {
        name: {
            "autoscaler": autoscaler(name, case),
            "pods": case.pods,
            "sidecar": case.sidecar,
            "sizes": seen[name][1:],
        }
        for name, case in CASES.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", type=Path, help="the answers go beside it, as SCENARIO.expected.json")
    scenario = parser.parse_args().scenario
    with ControlPlane() as plane:
        recording.write(scenario, play(plane, SECONDS))


if __name__ == "__main__":
    main()
