"""Plays a timeline on the real controllers, with kubectl and Helm.

Takes share one control plane, each with a namespace, a zone and nodes of its own.
"""

from __future__ import annotations

import json
import subprocess
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from controlplane import ControlPlane, Object, Refused, program
from kubelet import Kubelet, ready, state, workload
from pulse import Pulse
from storyteller import PROFILE
from themes import LAST_APPLIED, MANAGED_BY, OUT_OF_SERVICE

CONTROLLERS = (
    "deployment-controller,replicaset-controller,statefulset-controller,daemonset-controller,job-controller,"
    "disruption-controller,resourcequota-controller,taint-eviction-controller,horizontal-pod-autoscaler-controller,"
    "node-lifecycle-controller,pod-garbage-collector-controller,garbage-collector-controller"
)
GROUPS = {
    "horizontalpodautoscalers": "apis/autoscaling/v2", "deployments": "apis/apps/v1", "replicasets": "apis/apps/v1",
    "statefulsets": "apis/apps/v1", "daemonsets": "apis/apps/v1", "jobs": "apis/batch/v1",
    "poddisruptionbudgets": "apis/policy/v1", "resourcequotas": "api/v1", "pods": "api/v1",
}  # fmt: skip
#: What kubectl and Helm say when the answer is no. Any other failure spoils the take.
OUTCOMES = ("unable to drain node", "is invalid", "hooks failed")
#: What they say when they gave up waiting. That is a no only if nothing had moved for STUCK_SECONDS.
TIMEOUTS = ("global timeout reached", "context deadline exceeded", "exceed context deadline", "timed out waiting")
QUIET_SECONDS, STUCK_SECONDS, HOOK_SECONDS, PATIENCE_SECONDS = 5, 20, 45, 300
#: A take is at rest only after so many beats of the pulse, however long they take.
QUIET_BEATS = 6


class Plane(ControlPlane):
    """Its own waits are cut short."""

    def __init__(self) -> None:
        super().__init__("--default-unreachable-toleration-seconds=15")
        self.pulse = Pulse(self)
        # It mostly waits, so Go's collector and spinning threads would be much of its cost. HOME is for caches.
        self.environment |= {"GOGC": "800", "GOMAXPROCS": "1", "HOME": str(self.folder)}

    def start(self) -> None:
        program("helm")  # If it is missing, say so now.
        rates = ("--kube-api-qps=1000", "--kube-api-burst=1000", "--horizontal-pod-autoscaler-sync-period=3s")
        self.start_controllers(CONTROLLERS, *rates)
        self.start_scheduler({"profiles": [PROFILE], "percentageOfNodesToScore": 100, "podMaxBackoffSeconds": 1})
        self.pulse.start()


class Take:
    """One playing of a case. Its name is its namespace, and a prefix and a label of its nodes."""

    def __init__(self, plane: Plane, name: str, pause: float) -> None:
        self.plane, self.api, self.name = plane, plane.client(), name
        self.kubelet = Kubelet(plane, name, pause)
        self.nodes_path = f"/api/v1/nodes?labelSelector=take%3D{name}"

    def path(self, plural: str) -> str:
        return f"/{GROUPS[plural]}/namespaces/{self.name}/{plural}"

    def run(self, tool: str, *arguments: str, given: str = "") -> str:
        command = [program(tool), f"--kubeconfig={self.plane.kubeconfig}", "-n", self.name, *arguments]
        own = self.plane.environment
        done = subprocess.run(command, input=given, env=own, capture_output=True, text=True, check=False)
        if done.returncode and not any(words in done.stderr for words in OUTCOMES):
            raise Refused(done.stderr.strip())
        if any(words in done.stderr for words in TIMEOUTS) and not self.is_still(STUCK_SECONDS):
            raise TimeoutError(f"{tool} gave up on a cluster that was not at rest")
        return done.stdout

    def is_still(self, seconds: float, start: float = 0) -> bool:
        """Whether no pod has changed for so long since `start`, though the control plane was at work."""
        moment = max(start, self.kubelet.changed)
        return time.monotonic() - moment >= seconds and self.plane.pulse.since(moment) >= QUIET_BEATS

    def localise(self, obj: Object) -> None:
        metadata = obj["metadata"]
        metadata.pop("uid", None)
        if obj["kind"] == "Node":
            metadata["name"] = f"{self.name}-{metadata['name']}"
            metadata["labels"] |= {"take": self.name, "topology.kubernetes.io/zone": self.name}
            obj["status"]["conditions"] = ready()
        elif "template" in obj["spec"]:
            obj["spec"]["template"]["spec"].setdefault("nodeSelector", {})["take"] = self.name

    def write(self, objects: list[Object]) -> None:
        """Helm gets its workload and the hooks. An object that brings kubectl's record is created as it is."""
        chart, others = [], []
        for obj in objects:
            self.localise(obj)
            metadata = obj["metadata"]
            if MANAGED_BY in metadata.get("labels", {}):
                metadata.pop("annotations", None)
                chart.append(obj)
            elif "helm.sh/hook" in metadata.get("annotations", {}):
                chart.append(obj)
            elif LAST_APPLIED in metadata.get("annotations", {}) or obj["kind"] == "Node":
                self.api.create({**obj, "metadata": {**metadata, "namespace": self.name}})
            else:
                others.append(obj)
        if others:
            given = json.dumps(as_list(others))
            self.run("kubectl", "apply", "--validate=false", "--openapi-patch=false", "-f-", given=given)
        if chart:
            self.upgrade(chart)

    def upgrade(self, objects: list[Object]) -> None:
        chart = self.plane.folder / self.name
        (chart / "templates").mkdir(parents=True, exist_ok=True)
        (chart / "Chart.yaml").write_text("apiVersion: v2\nname: chart\nversion: 1.0.0\n")
        (chart / "templates/all.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
        flags = ("--install", "--server-side=false", "--disable-openapi-validation", f"--timeout={HOOK_SECONDS}s")
        self.run("helm", "upgrade", "release", str(chart), *flags)

    def settle(self) -> list[Object]:
        """Waits until no pod changes and no controller has work in hand, and returns the pods."""
        has_quota = bool(self.listed("resourcequotas"))
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            changed = self.kubelet.changed
            if has_quota:  # A controller that a quota refused backs off for minutes, and any edit makes it try again.
                self.run("kubectl", "annotate", "rs,sts", "--all", "--overwrite", f"retry={time.time()}")
            start = time.monotonic()
            while not self.is_still(QUIET_SECONDS, start) and time.monotonic() < deadline:
                time.sleep(0.5)
            if (has_quota and changed != self.kubelet.changed) or self.nodes_are_due(pods := self.listed("pods")):
                continue
            due = (is_due(plural, obj) for plural in GROUPS if plural != "pods" for obj in self.listed(plural))
            if not any(due) and self.is_still(QUIET_SECONDS, start) and self.kubelet.has_seen(pods):
                return [pod for pod in pods if state(pod) != "done"]
        raise TimeoutError("it did not settle")

    def listed(self, plural: str) -> list[Object]:
        return list(self.api.call("GET", self.path(plural))["items"])

    def nodes_are_due(self, pods: Iterable[Object]) -> bool:
        """Whether a pod has yet to be placed, started or ended, or a node's silence to be noticed and acted on."""
        nodes, silent = self.api.call("GET", self.nodes_path)["items"], self.kubelet.silent
        evicting = {
            node["metadata"]["name"]: {t["key"] for t in node["spec"].get("taints", []) if t["effect"] == "NoExecute"}
            for node in nodes
        }

        def is_at_rest(pod: Object) -> bool:
            if (node := pod["spec"].get("nodeName")) not in silent:
                return state(pod) in ("ready", "pending", "done")
            is_daemon = pod["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet"
            is_collected = node not in evicting or OUT_OF_SERVICE in evicting[node]
            return not is_collected and (state(pod) == "terminating" or (state(pod) == "starting" and is_daemon))

        unreachable = {node for node, keys in evicting.items() if "node.kubernetes.io/unreachable" in keys}
        if unreachable - silent:
            raise TimeoutError("a healthy node's heartbeats came too late")
        return unreachable != silent & evicting.keys() or not all(map(is_at_rest, pods))

    def do(self, case: Path, event: str, nodes: list[str]) -> list[str]:
        """Returns the nodes that the event drained."""
        verb, *words = (f"{self.name}-{word}" if word in nodes else word for word in event.split())
        said = ""
        if verb == "apply":
            self.write(json.loads((case / words[0]).read_text())["items"])
        elif verb == "recover":
            self.kubelet.recover(*words)
        elif verb in ("fail", "remove"):
            self.kubelet.silent.update(words)
            if verb == "remove":
                self.run("kubectl", "delete", "node", *words)
        else:
            said = self.run("kubectl", verb, *(["node", "--overwrite"] if verb in ("taint", "label") else []), *words)
        return [node for node in nodes if f"node/{self.name}-{node} drained" in said]

    def play(self, case: Path) -> list[Object]:
        objects = [obj for obj in json.loads((case / "cluster.json").read_text())["items"] if "metadata" in obj]
        nodes = [obj["metadata"]["name"] for obj in objects if obj["kind"] == "Node"]
        # Whether pods come and go before an autoscaler restores its bounds is a matter of luck.
        scaled = {obj["spec"]["scaleTargetRef"]["name"] for obj in objects if "scaleTargetRef" in obj.get("spec", {})}
        steady = sorted({obj["metadata"]["name"] for obj in objects if "template" in obj.get("spec", {})} - scaled)
        self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}})
        self.kubelet.start([f"{self.name}-{node}" for node in nodes])
        try:
            for is_ground in (True, False):  # Nodes and quotas must be known before the first pod is made.
                self.write([obj for obj in objects if (obj["kind"] in ("Node", "ResourceQuota")) == is_ground])
                pods = self.settle()
            steps = [step("the start", map(describe, pods), [])]
            for line in script(case):
                event, self.kubelet.hooks = line.partition(" ")[2], []
                bound = {pod["metadata"]["uid"] for pod in pods if "nodeName" in pod["spec"]}
                drained = self.do(case, event, nodes)
                pods = self.settle()
                new = [workload(pod) for pod in pods if state(pod) == "ready" and pod["metadata"]["uid"] not in bound]
                steps.append(step(event, map(describe, pods), drained))
                steps[-1]["placed"] = {name: new.count(name) for name in steady}
                steps[-1] |= {"hooks": self.kubelet.hooks} if self.kubelet.hooks else {}
            return steps
        finally:
            self.kubelet.stopped.set()
            for path in (*map(self.path, GROUPS), self.nodes_path):
                self.api.call("DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})


def describe(pod: Object) -> tuple[str, str]:
    return workload(pod), f"{pod['spec']['containers'][0]['resources']['requests']['cpu']} {state(pod)}"


def is_due(plural: str, obj: Object) -> bool:
    """Whether its controller has yet to act on this object."""
    spec, status = obj["spec"], obj.get("status", {})
    if plural == "resourcequotas":
        return bool(status.get("hard") != spec["hard"])
    if plural == "horizontalpodautoscalers":
        allowed = (0, *range(spec["minReplicas"], spec["maxReplicas"] + 1))
        return "conditions" not in status or status.get("currentReplicas", 0) not in allowed
    if plural == "jobs":  # After a failure it waits 10 s or more before it makes a pod.
        if spec["suspend"] or any(c["type"] in ("FailureTarget", "Complete") for c in status.get("conditions", [])):
            return bool(status.get("active"))
        awaited = status.get("terminating", 0) if spec["podReplacementPolicy"] == "Failed" else 0
        width = min(spec["parallelism"], spec.get("completions", spec["parallelism"]))
        return not width - awaited <= status.get("active", 0) <= width
    return bool(status.get("observedGeneration") != obj["metadata"]["generation"])


def step(event: str, pods: Iterable[tuple[str, str]], drained: Iterable[str]) -> Object:
    workloads: Object = {}
    for (name, kind), count in sorted(Counter(pods).items()):
        workloads.setdefault(name, {})[kind] = count
    return {"after": event, "pods": workloads, "drained": sorted(drained)}


def as_list(objects: list[Object]) -> Object:
    return {"apiVersion": "v1", "kind": "List", "items": objects}


def script(case: Path) -> list[str]:
    return (case / "script.txt").read_text().splitlines()
