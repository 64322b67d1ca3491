"""Stories that dwell on one subject: merges, Helm's hooks, revisions or failed nodes."""

from __future__ import annotations

import copy
import json
from typing import Any, ClassVar

from controlplane import Object
from storyteller import HOSTNAME, NAMES, OVERSIZE, Move, Story, Workload, manifest

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
MANAGED_BY = "app.kubernetes.io/managed-by"
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"

PROBE = {"httpGet": {"port": 80}}
A, B = {"name": "A", "value": "1"}, {"name": "B", "value": "1"}
#: Fields of a template and their values, besides none. Some only spell a default out, and so must roll nothing.
FIELDS: list[tuple[str, str, list[Any]]] = [
    ("container", "env", [[A], [{**A, "value": "2"}], [A, B], [B, A]]),
    ("container", "args", [["--fast"], []]),
    ("container", "imagePullPolicy", ["IfNotPresent", "Always"]),
    ("container", "ports", [[{"containerPort": 80}], [{"containerPort": 80, "protocol": "TCP"}]]),
    ("container", "readinessProbe", [PROBE, {**PROBE, "periodSeconds": 10}, {**PROBE, "periodSeconds": 5}]),
    ("container", "securityContext", [{}]),
    ("metadata", "annotations", [{"checksum": "1"}, {"checksum": "2"}, {RESTARTED_AT: "2026-02-02T00:00:00Z"}]),
    ("pod", "dnsPolicy", ["ClusterFirst"]),
    ("pod", "enableServiceLinks", [True]),
    ("pod", "hostNetwork", [False]),
    ("pod", "nodeSelector", [{"disk": "ssd"}]),
    ("pod", "securityContext", [{}]),
    ("pod", "tolerations", [[{"key": "upkeep", "operator": "Exists"}]]),
]
FIELD_ODDS = (6, 1, 2, 1, 2, 1, 5, 1, 1, 1, 3, 1, 2)
#: The same for the settings of each kind.
SETTINGS: dict[str, list[tuple[str, list[Any]]]] = {
    "Deployment": [("paused", [True]), ("strategy", [{"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 0}}])],
    "StatefulSet": [("updateStrategy", [{"rollingUpdate": {"partition": 2}}, {"type": "OnDelete"}])],
    "DaemonSet": [("updateStrategy", [{"type": "OnDelete"}])],
    "Job": [("suspend", [True])],
}


def parts(spec: Object) -> dict[str, Object]:
    pod = spec["template"]["spec"]
    return {"metadata": spec["template"]["metadata"], "pod": pod, "container": pod["containers"][0]}


def live(obj: Object, annotations: Object) -> Object:
    """The object as a dump would have it."""
    return {**obj, "metadata": {**obj["metadata"], "uid": f"uid-{obj['metadata']['name']}", "annotations": annotations}}


class Merges(Story):
    """`kubectl apply` over live workloads, which have its record and fields that others wrote."""

    LENGTHS: ClassVar = (3, 4, 5, 5)

    def __init__(self, seed: int) -> None:
        #: The `replicas` of each kind's last manifest, if it had any.
        self.stated: dict[str, int | None] = {}
        super().__init__(seed)

    def moves(self, workload: Workload) -> dict[Move, int]:
        own = {self.edit: 12, self.reset: 4, self.drop_replicas: 3, self.apply_again: 5, self.overreach: 4}
        return {**own, self.change: 3, self.scale: 4, self.close: 2, self.reopen: 1}

    def at_start(self, workload: Workload) -> Object:
        for where, key, values in self.random.choices(FIELDS, FIELD_ODDS, k=3):
            parts(workload.spec)[where][key] = copy.deepcopy(self.random.choice(values))
        self.stated[workload.kind] = workload.spec.get("replicas") if self.chance(0.75) else None
        obj = super().at_start(workload)
        record = json.dumps(self.as_written(obj), separators=(",", ":"))
        found = parts(obj["spec"])
        if self.chance(0.5):
            found["metadata"].setdefault("annotations", {})[RESTARTED_AT] = "2026-01-01T00:00:00Z"
        if self.chance(0.25):
            found["container"].setdefault("env", []).append({"name": "PATCHED", "value": "1"})
        if self.chance(0.2):
            found["pod"].setdefault("tolerations", [{"key": "upkeep", "operator": "Exists"}])
        return live(obj, {LAST_APPLIED: record})

    def as_written(self, obj: Object) -> Object:
        is_unstated = obj["kind"] in NAMES and self.stated[obj["kind"]] is None
        return {**obj, "spec": {k: v for k, v in obj["spec"].items() if k != "replicas" or not is_unstated}}

    def apply(self, obj: Object) -> str:
        if self.stated.get(obj["kind"]) is not None:
            self.stated[obj["kind"]] = obj["spec"]["replicas"]
        return super().apply(self.as_written(obj))

    def vary(self, holder: Object, key: str, values: list[Any]) -> None:
        """Gives a field another of its values, or drops it."""
        before = holder.pop(key, None)
        others = [value for value in values if value != before]
        if before is None or (others and self.chance(0.5)):
            holder[key] = copy.deepcopy(self.random.choice(others))

    def edit(self, workload: Workload) -> str | None:
        """Changes the template, but not its image or its size."""
        if workload.versions[-1] > OVERSIZE or not self.roll(workload, workload.versions[-1]):
            return None
        where, key, values = self.random.choices(FIELDS, FIELD_ODDS)[0]
        self.vary(parts(workload.spec)[where], key, values)
        return self.apply(workload.render())

    def reset(self, workload: Workload) -> str | None:
        if workload.blurred or not self.may_remove(workload):
            return None
        self.vary(workload.spec, *self.random.choice(SETTINGS[workload.kind]))
        return self.apply(workload.render())

    def drop_replicas(self, workload: Workload) -> str | None:
        if self.stated[workload.kind] is None or not self.resize(workload, 1):
            return None
        self.stated[workload.kind] = None
        return self.apply(workload.render())

    def apply_again(self, workload: Workload) -> str | None:
        """The last manifest, which undoes a scaling only if it states `replicas`."""
        if not self.events or not self.events[-1].startswith(f"scale {workload.kind.lower()}"):
            return None
        stated = self.stated[workload.kind]
        if stated is not None and (stated != workload.bounded(stated) or not self.resize(workload, stated)):
            return None
        return self.apply(workload.render())

    def overreach(self, workload: Workload) -> str | None:
        """Changes what cannot change, along with what could: none of it may take effect."""
        refused = copy.deepcopy(workload)
        spec = refused.spec
        refused.use(300)
        if workload.kind == "Job":
            spec["parallelism"] += 1
        elif workload.kind == "StatefulSet" and self.chance(0.7):
            other = "Parallel" if spec["podManagementPolicy"] == "OrderedReady" else "OrderedReady"
            spec |= self.random.choice([{"serviceName": "other"}, {"podManagementPolicy": other}])
        else:
            labels = {"app": NAMES[workload.kind], "track": "next"}
            spec["selector"] = {"matchLabels": labels}
            if self.chance(0.7):
                spec["template"]["metadata"]["labels"] = labels
        return super().apply(self.as_written(refused.render()))


HOOK_EVENTS = {
    "pre-upgrade": 5, "post-upgrade": 4, "pre-install,pre-upgrade": 3, "post-install, post-upgrade": 2,
    "pre-upgrade,post-upgrade": 1, "pre-install": 1, "pre-delete": 1, "post-rollback": 1, "test": 1,
}  # fmt: skip
HOOK_POLICIES = {
    "": 5, "before-hook-creation,hook-succeeded": 3, "hook-succeeded": 2, "hook-succeeded,hook-failed": 2,
    "hook-failed": 1,
}  # fmt: skip


class Hooks(Story):
    """The main workload is a Helm release, and each change to it an upgrade with hooks."""

    KINDS: ClassVar = (9, 4, 2, 0)
    QUOTA: ClassVar = 0.0
    LENGTHS: ClassVar = (2, 3, 3, 4)

    def __init__(self, seed: int) -> None:
        #: The annotations of each hook, by name.
        self.hooks: dict[str, Object] = {}
        super().__init__(seed)

    def moves(self, workload: Workload) -> dict[Move, int]:
        return {self.change: 9, self.upgrade: 2, self.scale: 1, self.tune: 1, self.close: 2, self.reopen: 2}

    def at_start(self, workload: Workload) -> Object:
        if workload is not self.workloads[0]:
            return super().at_start(workload)
        for name in self.random.sample(["backup", "migrate", "notify", "smoke"], self.random.randint(1, 4)):
            notes = {
                "helm.sh/hook": self.draw(HOOK_EVENTS),
                "helm.sh/hook-delete-policy": self.draw(HOOK_POLICIES),
                "helm.sh/hook-weight": self.random.choice(["", "", "-5", "2", "10"]),
            }
            self.hooks[f"hook-{name}"] = {key: value for key, value in notes.items() if value}
        release = {"meta.helm.sh/release-name": "release", "meta.helm.sh/release-namespace": "default"}
        return live(self.charted(super().at_start(workload)), release)

    def draw(self, odds: dict[str, int]) -> str:
        return self.random.choices(list(odds), list(odds.values()))[0]

    def charted(self, obj: Object) -> Object:
        return {**obj, "metadata": {**obj["metadata"], "labels": {MANAGED_BY: "Helm"}}}

    def hook(self, name: str) -> Object:
        """It is small, or fits nowhere, or fits its one node only when no other hook is there."""
        cpu = self.random.choices([100, 9100, OVERSIZE + 100], [4, 5, 1])[0]
        container = {"name": "main", "image": name, "resources": {"requests": {"cpu": f"{cpu}m"}}}
        pod: Object = {"restartPolicy": "Never", "containers": [container]}
        if cpu == 9100:
            pod["nodeSelector"] = {HOSTNAME: self.workloads[0].ranking[0]}
        job = manifest("batch/v1", "Job", name, {"template": {"metadata": {"labels": {"app": name}}, "spec": pod}})
        job["metadata"]["annotations"] = self.hooks[name]
        return job

    def apply(self, obj: Object) -> str:
        if obj["kind"] != self.workloads[0].kind:
            return super().apply(obj)
        event = super().apply(self.charted(obj))
        self.files[event.split()[1]] += map(self.hook, self.hooks)
        return event

    def upgrade(self, workload: Workload) -> str | None:
        """Hooks run though nothing has changed. What a failed upgrade held back may be applied now."""
        may = workload is self.workloads[0] and not workload.blurred and self.may_remove(workload)
        return self.apply(workload.render()) if may else None


class Revisions(Story):
    """Longer histories, with returns to an earlier template, partitions and pauses."""

    KINDS: ClassVar = (5, 7, 1, 0)
    QUOTA: ClassVar = 0.05
    LENGTHS: ClassVar = (4, 5, 6, 7)

    def moves(self, workload: Workload) -> dict[Move, int]:
        return {self.change: 6, self.go_back: 5, self.hold: 7, self.scale: 5, self.close: 3, self.reopen: 1}

    def go_back(self, workload: Workload) -> str | None:
        earlier = [cpu for cpu in workload.versions if cpu != workload.versions[-1]]
        return self.apply(workload.render()) if earlier and self.roll(workload, self.random.choice(earlier)) else None

    def hold(self, workload: Workload) -> str | None:
        """Holds a rollout back, or lets it go on."""
        spec, before = workload.spec, copy.deepcopy(workload.spec)
        if workload.kind == "Job" or workload.blurred or not self.may_remove(workload):
            return None
        if workload.kind == "Deployment":
            spec["paused"] = not spec.get("paused")
        elif workload.kind == "StatefulSet" and self.chance(0.85):
            spec["updateStrategy"] = {"rollingUpdate": {"partition": self.random.randint(0, spec["replicas"] + 1)}}
        else:
            spec["updateStrategy"] = {"type": self.random.choice(["OnDelete", "RollingUpdate"])}
        return self.apply(workload.render()) if spec != before else None


class Failures(Story):
    """Nodes fall silent, and then recover, are declared out of service or are deleted."""

    QUOTA: ClassVar = 0.0
    LENGTHS: ClassVar = (3, 3, 4, 5)

    def moves(self, workload: Workload) -> dict[Move, int]:
        if not self.failed():
            return {self.fail: 12, self.remove: 1, self.change: 3, self.scale: 1, self.close: 1}
        own = {self.fail: 1, self.give_up: 3, self.remove: 3, self.reopen: 4}
        return {**own, self.change: 7, self.scale: 3, self.tune: 1, self.close: 2}

    def failed(self) -> list[str]:
        return [event.split()[1] for event in self.undo if event.startswith("recover")]

    def may_lose(self, node: str) -> bool:
        """A zone's evictions slow down or stop once three of its nodes are down, or all of them."""
        down = {*self.failed(), node}
        if len(down) > 2 or len(down) == len(self.nodes) or any(self.forbids(w, "NoExecute") for w in self.workloads):
            return False
        self.touched = True
        self.blur_ordinals("NoExecute")
        return True

    def fail(self, workload: Workload) -> str | None:
        nodes = self.open_nodes(workload)
        if not nodes or not self.may_lose(nodes[0]):
            return None
        self.undo.append(f"recover {nodes[0]}")
        return f"fail {nodes[0]}"

    def give_up(self, _: Workload) -> str | None:
        node = self.random.choice(self.failed())
        taint = f"taint {node} {OUT_OF_SERVICE}=nodeshutdown:NoExecute"
        if f"{taint}-" in self.undo or not self.may_lose(node):
            return None
        self.undo.append(f"{taint}-")
        return taint

    def remove(self, workload: Workload) -> str | None:
        nodes = self.failed() or self.open_nodes(workload)
        if not nodes or not self.may_lose(node := nodes[0]):
            return None
        self.nodes.remove(node)
        self.ssd.discard(node)
        self.undo = [event for event in self.undo if event.split()[1] != node]
        return f"remove {node}"


THEMES: dict[str, type[Story]] = {
    "plain": Story, "merges": Merges, "hooks": Hooks, "revisions": Revisions, "failures": Failures,
}  # fmt: skip
