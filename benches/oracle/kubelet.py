"""A stand-in for the kubelets of one take: it renews their leases, starts placed pods and ends deleted ones."""

from __future__ import annotations

import http.client
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

from controlplane import Client, ControlPlane, Object, Refused, wait_for

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
HEARTBEAT_SECONDS = 12


def ready() -> list[Object]:
    """The conditions of a healthy node or pod."""
    return [{"type": "Ready", "status": "True", "lastTransitionTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}]


def renewal() -> Object:
    return {"spec": {"renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}}


def state(pod: Object) -> str:
    conditions = {condition["type"]: condition["status"] for condition in pod["status"].get("conditions", [])}
    if pod["status"]["phase"] == "Succeeded":
        return "done"
    if "deletionTimestamp" in pod["metadata"]:
        return "terminating"
    if "nodeName" in pod["spec"]:
        return "ready" if conditions.get("Ready") == "True" else "starting"
    return "pending" if conditions else "untried"


def workload(pod: Object) -> str:
    return str(pod["metadata"]["labels"]["app"])


def is_hook(name: str) -> bool:
    return name.startswith("hook-")


class Kubelet:
    def __init__(self, plane: ControlPlane, namespace: str, pause: float) -> None:
        self.plane, self.pods, self.pause = plane, f"/api/v1/namespaces/{namespace}/pods", pause
        #: The state of every pod that there has been, by uid.
        self.states: dict[str, str] = {}
        #: When one last changed, by the monotonic clock.
        self.changed = time.monotonic()
        #: The hooks that have run, in order.
        self.hooks: list[str] = []
        #: The nodes that have failed or are gone.
        self.silent: set[str] = set()
        self.stopped = threading.Event()

    def start(self, nodes: list[str]) -> None:
        threading.Thread(target=self.watch, daemon=True).start()
        threading.Thread(target=self.beat, args=[nodes], daemon=True).start()

    def beat(self, nodes: list[str]) -> None:
        api = self.plane.client()
        for node in nodes:  # The controller sees no renewal of a lease that it first saw without a time.
            api.call("POST", LEASES, {"metadata": {"name": node}, **renewal()})
        while not self.stopped.wait(HEARTBEAT_SECONDS):
            for node in set(nodes) - self.silent:
                with suppress(OSError, Refused):
                    api.call("PATCH", f"{LEASES}/{node}", renewal())

    def watch(self) -> None:
        api = self.plane.client()
        with suppress(OSError, http.client.HTTPException):  # The watch ends with the control plane.
            for _, pod in self.plane.client().watch(self.pods):
                uid = pod["metadata"]["uid"]
                before, self.states[uid] = self.states.get(uid), state(pod)
                if before != state(pod) and not self.stopped.is_set():
                    self.changed = time.monotonic()
                    self.tend(api, pod)

    def has_seen(self, pods: list[Object]) -> bool:
        return all(self.states.get(pod["metadata"]["uid"]) == state(pod) for pod in pods)

    def tend(self, api: Client, pod: Object) -> None:
        """A hook runs to its end at once, and a deleted pod ends as Failed."""
        if state(pod) not in ("starting", "terminating") or pod["spec"].get("nodeName") in self.silent:
            return
        time.sleep(self.pause)
        uid, path = pod["metadata"]["uid"], f"{self.pods}/{pod['metadata']['name']}"
        status: Object = {"phase": "Running", "conditions": ready()}
        if state(pod) == "terminating":
            status = {"phase": "Failed"}
        elif is_hook(workload(pod)):
            status = {"phase": "Succeeded"}
            self.hooks.append(workload(pod))
        with suppress(Refused):
            api.call("PATCH", f"{path}/status", {"metadata": {"uid": uid}, "status": status})
            if state(pod) == "terminating":
                api.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}})

    def recover(self, node: str) -> None:
        """Its pods are tended once it is open again, or their replacements would race with its taints."""
        api, path = self.plane.client(), f"/api/v1/nodes/{node}"
        api.call("PATCH", f"{LEASES}/{node}", renewal())
        api.call("PATCH", f"{path}/status", {"status": {"conditions": ready()}})
        wait_for(lambda: "/unreachable" not in str(api.call("GET", path)["spec"].get("taints")), f"{node} to open")
        self.silent.remove(node)
        for pod in api.call("GET", f"{self.pods}?fieldSelector=spec.nodeName%3D{node}")["items"]:
            self.tend(api, pod)
