#!/usr/bin/env python3
"""Prints a random scenario that mixes every scheduling rule. The same seed gives the same file."""

from __future__ import annotations

import argparse
import json
import random
from typing import Any

Object = dict[str, Any]

HOST, ZONE, RACK = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "example.com/rack"
GPU = "example.com/gpu"
APPS = ["api", "cache", "db", "queue", "web", "worker"]
NAMESPACES = {"default": {}, "shop": {"team": "sales"}, "lab": {"team": "research"}}
IMAGES = {"registry.example/app:1": 900_000_000, "registry.example/ml:2": 3_100_000_000}
TAINTS = [
    {"key": "dedicated", "value": "gpu", "effect": "NoSchedule"},
    {"key": "dedicated", "value": "batch", "effect": "PreferNoSchedule"},
    {"key": "spot", "effect": "PreferNoSchedule"},
    {"key": "draining", "value": "true", "effect": "NoExecute"},
]
TOLERATIONS = [
    *TAINTS,
    {"operator": "Exists"},
    {"key": "dedicated", "operator": "Exists"},
    {"key": "draining", "operator": "Exists", "effect": "NoSchedule"},
    {"operator": "Exists", "effect": "PreferNoSchedule"},
    {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
]
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def resource(version: str, kind: str, name: str, namespace: str = "", **rest: Any) -> Object:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    metadata.update(rest.pop("metadata", {}))
    return {"apiVersion": version, "kind": kind, "metadata": metadata, **rest}


def print_list(objects: list[Object]) -> None:
    items = ",\n".join(json.dumps(obj, separators=(",", ":")) for obj in objects)
    print(f'{{"apiVersion":"v1","kind":"List","items":[\n{items}\n]}}')


class Generator(random.Random):
    nodes: list[str]

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def some(self, choices: list[Any], most: int = 2) -> list[Any]:
        return self.sample(choices, self.randint(1, min(most, len(choices))))

    def repeat(self, make: Any, most: int = 2) -> list[Any]:
        return [make() for _ in range(self.randint(1, most))]

    def node(self, name: str) -> Object:
        labels = {HOST: name, "generation": str(self.randint(1, 9))}
        optional = {ZONE: "abcd", RACK: [f"r{i}" for i in range(7)], "disk": ["ssd", "hdd"]}
        labels |= {key: self.choice(values) for key, values in optional.items() if self.chance(0.9)}
        cpu, memory = self.choice([
            ("2", "8Gi"), ("3920m", "15031212Ki"), ("8", "16Gi"), ("15890m", "62.5Gi"), ("48", "400G"),
        ])  # fmt: skip
        size = {"cpu": cpu, "memory": memory, "pods": self.choice(["8", "29", "110"])}
        size |= {"ephemeral-storage": "40Gi"} if self.chance(0.8) else {}
        size |= {GPU: self.choice(["1", "4", "8"])} if self.chance(0.3) else {}
        spec: Object = {"taints": self.some(TAINTS)} if self.chance(0.3) else {}
        spec |= {"unschedulable": True} if self.chance(0.05) else {}
        images = [{"names": [n], "sizeBytes": b} for n, b in IMAGES.items() if self.chance(0.3)]
        status = {"allocatable": size, "capacity": size, "images": images}
        return resource("v1", "Node", name, metadata={"labels": labels}, spec=spec, status=status)

    def container(self, name: str) -> Object:
        amounts = {
            "cpu": (0.85, ["0", "50m", "100m", "333m", "0.5", "1", "1500m", "3"]),
            "memory": (0.85, ["64Mi", "129e6", "0.3Gi", "512Mi", "1G", "2Gi", "7Gi"]),
            "ephemeral-storage": (0.08, ["1Gi", "15Gi"]),
        }
        asked = {key: self.choice(values) for key, (p, values) in amounts.items() if self.chance(p)}
        resources = {"limits" if self.chance(0.15) else "requests": asked}
        if self.chance(0.05):
            resources.setdefault("limits", {})[GPU] = self.choice(["1", "2"])
        image = self.choice([*IMAGES, "busybox"])
        return {"name": name, "image": image, "resources": resources}

    def node_term(self) -> Object:
        if self.chance(0.08):
            operator = self.choice(["In", "NotIn", "NotIn"])
            field = {"key": "metadata.name", "operator": operator, "values": self.some(self.nodes, 1)}
            return {"matchFields": [field]}
        choices = [
            {"key": ZONE, "operator": "In", "values": self.some(list("abcd"), 3)},
            {"key": "disk", "operator": "NotIn", "values": ["hdd"]},
            {"key": RACK, "operator": self.choice(["Exists", "Exists", "DoesNotExist"])},
            {"key": "generation", "operator": self.choice(["Gt", "Lt"]), "values": ["5"]},
        ]
        return {"matchExpressions": self.some(choices)}

    def selector(self, app: str) -> Object:
        """The `labelSelector` field, which is sometimes empty and sometimes absent."""
        roll = self.random()
        if roll < 0.04:
            return {} if roll < 0.02 else {"labelSelector": {}}
        if roll < 0.75:
            return {"labelSelector": {"matchLabels": {"app": app}}}
        expression = self.choice([
            {"key": "app", "operator": "In", "values": sorted({app, self.choice(APPS)})},
            {"key": "app", "operator": "NotIn", "values": self.some(APPS, 5)},
            {"key": "tier", "operator": self.choice(["Exists", "DoesNotExist"])},
        ])  # fmt: skip
        return {"labelSelector": {"matchExpressions": [expression]}}

    def pod_term(self, app: str, keys: list[str]) -> Object:
        target = app if self.chance(0.6) else self.choice(APPS)
        term = {**self.selector(target), "topologyKey": self.choice(keys)}
        if self.chance(0.12):
            term["namespaces"] = self.some(list(NAMESPACES))
        if self.chance(0.12):
            term["namespaceSelector"] = self.choice([{}, {"matchLabels": {"team": "sales"}}])
        if "labelSelector" in term and self.chance(0.12):
            term[self.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["track"]
        return term

    def spread(self, app: str, key: str) -> Object:
        constraint = {
            **self.selector(app if self.chance(0.85) else self.choice(APPS)),
            "topologyKey": key,
            "maxSkew": self.choice([1, 1, 2, 3]),
            "whenUnsatisfiable": self.choice(["DoNotSchedule", "ScheduleAnyway"]),
        }
        if constraint["whenUnsatisfiable"] == "DoNotSchedule" and self.chance(0.2):
            constraint["minDomains"] = self.randint(2, 6)
        for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
            if self.chance(0.35):
                constraint[policy] = self.choice(["Honor", "Ignore"])
        if "labelSelector" in constraint and self.chance(0.15):
            constraint["matchLabelKeys"] = [self.choice(["track", "pod-template-hash"])]
        return constraint

    def affinity(self, app: str) -> Object:
        def weighted(field: str, make: Any) -> list[Object]:
            return self.repeat(lambda: {"weight": self.randint(1, 100), field: make()})

        def soft_terms() -> list[Object]:
            return weighted("podAffinityTerm", lambda: self.pod_term(app, [HOST, ZONE, RACK]))

        rules = [
            (0.2, "nodeAffinity", REQUIRED, {"nodeSelectorTerms": self.repeat(self.node_term)}),
            (0.25, "nodeAffinity", PREFERRED, weighted("preference", self.node_term)),
            (0.12, "podAffinity", REQUIRED, self.repeat(lambda: self.pod_term(app, [ZONE, RACK, HOST]))),
            (0.15, "podAntiAffinity", REQUIRED, [self.pod_term(app, [HOST, HOST, HOST, RACK, ZONE])]),
            (0.2, "podAffinity", PREFERRED, soft_terms()),
            (0.25, "podAntiAffinity", PREFERRED, soft_terms()),
        ]  # fmt: skip
        affinity: Object = {}
        for probability, kind, strength, rule in rules:
            if self.chance(probability):
                affinity.setdefault(kind, {})[strength] = rule
        return affinity

    def template(self) -> Object:
        app = self.choice(APPS)
        labels = {"app": app, "track": self.choice(["stable", "canary"])}
        labels |= {"tier": self.choice(["front", "back"])} if self.chance(0.5) else {}
        containers = [self.container(f"c{i}") for i in range(self.choice([1, 1, 1, 2]))]
        spec: Object = {"containers": containers, "affinity": self.affinity(app)}
        if self.chance(0.2):
            spec["initContainers"] = [
                self.container(f"i{i}") | ({"restartPolicy": "Always"} if self.chance(0.5) else {})
                for i in range(self.randint(1, 3))
            ]
        if self.chance(0.1):
            port = {"containerPort": 80, "hostPort": self.choice([80, 9100])}
            variant = self.choice([{}, {}, {"protocol": "UDP"}, {"hostIP": "127.0.0.1"}])
            containers[0]["ports"] = [port | variant]
        if self.chance(0.45):
            spec["tolerations"] = self.some(TOLERATIONS, 3)
        if self.chance(0.12):
            spec["nodeSelector"] = {"disk": self.choice(["ssd", "hdd"])}
        if self.chance(0.45):
            keys = self.some([ZONE, HOST, RACK])
            spec["topologySpreadConstraints"] = [self.spread(app, key) for key in keys]
        return {"metadata": {"labels": labels}, "spec": spec}

    def running_pod(self, index: int) -> Object:
        pod = resource("v1", "Pod", f"old-{index}", self.namespace(), **self.template())
        pod["spec"]["nodeName"] = self.choice(self.nodes)
        phase = self.choice(["Running"] * 12 + ["Succeeded", "Failed"])
        started = f"2026-01-01T{index // 60:02}:{index % 60:02}:00Z"
        pod["status"] = {"phase": phase, "startTime": started}
        return pod

    def workload(self, index: int, most_replicas: int) -> Object:
        name, namespace, template = f"w{index}", self.namespace(), self.template()
        if self.chance(0.3):
            return resource("v1", "Pod", name, namespace, **template)
        selector = {"matchLabels": {"app": template["metadata"]["labels"]["app"]}}
        spec = {"replicas": self.randint(2, most_replicas), "selector": selector, "template": template}
        return resource("apps/v1", "Deployment", name, namespace, spec=spec)

    def namespace(self) -> str:
        return self.choice(["default", "default", "default", "shop", "lab"])

    def config(self) -> Object:
        weighted = [{"name": n, "weight": self.randint(1, 5)} for n in ("cpu", "memory", GPU)]
        strategy: Object = {
            "type": self.choice(["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]),
            "resources": self.some(weighted, 3),
        }
        if strategy["type"] == "RequestedToCapacityRatio":
            shape = [{"utilization": u, "score": self.randint(0, 10)} for u in (0, 35, 80, 100)]
            strategy["requestedToCapacityRatio"] = {"shape": shape}
        default_spread = {"maxSkew": 2, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        arguments = {
            "NodeResourcesFit": {"scoringStrategy": strategy},
            "InterPodAffinity": {
                "hardPodAffinityWeight": self.choice([0, 1, 40]),
                "ignorePreferredTermsOfExistingPods": self.chance(0.3),
            },
            "NodeResourcesBalancedAllocation": {"resources": [w | {"weight": 1} for w in weighted]},
            "PodTopologySpread": {"defaultingType": "List", "defaultConstraints": [default_spread]},
        }
        scorers = [*arguments, "TaintToleration", "NodeAffinity", "ImageLocality"]
        off, heavier = self.sample(scorers, 2)
        score = {"disabled": [{"name": off}], "enabled": [{"name": heavier, "weight": self.randint(2, 20)}]}
        profile = {
            "schedulerName": "default-scheduler",
            "plugins": {"score": score},
            "pluginConfig": [{"name": n, "args": arguments[n]} for n in self.some(list(arguments), 4)],
        }  # fmt: skip
        kind = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
        return {**kind, "profiles": [profile]}

    def add_priorities(self, running: list[Object], workloads: list[Object]) -> list[Object]:
        """Fills the nodes with pods of lower classes, some under disruption budgets."""
        values = {"low": -5, "normal": 100, "high": 9000, "patient": 20000}
        classes = [
            resource("scheduling.k8s.io/v1", "PriorityClass", name, value=value) for name, value in values.items()
        ]
        classes[-1]["preemptionPolicy"] = "Never"
        for pod in running:
            pod["spec"]["priorityClassName"] = self.choice(["low", "low", "normal", "high"])
        for workload in workloads:
            spec = workload["spec"].get("template", workload)["spec"]
            spec["priorityClassName"] = self.choice(["normal", "high", "high", "patient"])
        budgets = [
            resource(
                "policy/v1", "PodDisruptionBudget", app, "default",
                spec={"minAvailable": "100%", "selector": {"matchLabels": {"app": app}}},
                status={"disruptionsAllowed": 0},
            )
            for app in self.some(APPS)
        ]  # fmt: skip
        return classes + budgets

    def scenario(self, node_count: int, preemption: bool) -> list[Object]:
        self.nodes = [f"n{number}" for number in self.sample(range(10 * node_count), node_count)]
        objects = [self.node(name) for name in self.nodes]
        objects += [
            resource("v1", "Namespace", name, metadata={"labels": labels})
            for name, labels in NAMESPACES.items() if labels
        ]  # fmt: skip
        objects += [
            resource("v1", "Service", app, "default", spec={"selector": {"app": app}, "clusterIP": "None"})
            for app in self.some(APPS)
        ]  # fmt: skip
        running = [self.running_pod(i) for i in range(node_count * (4 if preemption else 1))]
        most = 5 if preemption else max(8, node_count // 4)
        workloads = [self.workload(i, most) for i in range(10 if preemption else 24)]
        if preemption:
            objects += self.add_priorities(running, workloads)
        else:
            for pod in self.some(running, 3):
                pod["metadata"]["deletionTimestamp"] = "2026-01-02T00:00:00Z"
        return objects + running + workloads + ([self.config()] if self.chance(0.35) else [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--nodes", type=int, default=20)
    parser.add_argument("--preemption", action="store_true", help="use at most 100 nodes")
    arguments = parser.parse_args()
    print_list(Generator(arguments.seed).scenario(arguments.nodes, arguments.preemption))


if __name__ == "__main__":
    main()
