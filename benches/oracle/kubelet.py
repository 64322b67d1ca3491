"""A stand-in for the kubelets of one take: it renews their leases, starts placed pods and ends deleted ones."""

from __future__ import annotations

import http.client
import json
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

from controlplane import Client, ControlPlane, Object, Refused

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
HEARTBEAT_SECONDS = 12


def ready() -> list[Object]:
    """The conditions of a healthy node or pod."""
    return [{"type": "Ready", "status": "True", "lastTransitionTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}]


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
        for node in nodes:
            api.call("POST", LEASES, {"metadata": {"name": node}})
        while not self.stopped.wait(HEARTBEAT_SECONDS):
            for node in set(nodes) - self.silent:
                with suppress(OSError, Refused):
                    self.renew(api, node)

    def renew(self, api: Client, node: str) -> None:
        api.call("PATCH", f"{LEASES}/{node}", {"spec": {"renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}})

    def watch(self) -> None:
        watch = self.plane.client()
        watch.connection.timeout = None
        with suppress(OSError, http.client.HTTPException):  # The watch ends with the control plane.
            query = "watch=1&resourceVersion=0&timeoutSeconds=7200"
            watch.connection.request("GET", f"{self.pods}?{query}", headers=watch.headers)
            for line in watch.connection.getresponse():
                pod = json.loads(line)["object"]
                uid = pod["metadata"]["uid"]
                before, self.states[uid] = self.states.get(uid), state(pod)
                if before != state(pod) and not self.stopped.is_set():
                    self.tend(pod)

    def tend(self, pod: Object) -> None:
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
        api = self.plane.client()  # The server hangs up on a connection that idles.
        with suppress(Refused):
            api.call("PATCH", f"{path}/status", {"metadata": {"uid": uid}, "status": status})
            if state(pod) == "terminating":
                api.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}})

    def recover(self, node: str) -> None:
        """Its pods are tended once it is open again, or their replacements would race with its taints."""
        api, path = self.plane.client(), f"/api/v1/nodes/{node}"
        self.renew(api, node)
        api.call("PATCH", f"{path}/status", {"status": {"conditions": ready()}})
        for _ in range(30):
            time.sleep(1)
            if not any(t["key"].endswith("/unreachable") for t in api.call("GET", path)["spec"].get("taints", [])):
                break
        self.silent.remove(node)
        for pod in api.call("GET", f"{self.pods}?fieldSelector=spec.nodeName%3D{node}")["items"]:
            self.tend(pod)
