#!/usr/bin/env python3
"""Records what the real kube-scheduler does with each scenario, as NAME.expected.json."""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, TextIO

import recording
import scenario as scenarios
import yaml
from controlplane import LOOPBACK, ControlPlane, Object, Refused, address, program, wait_for
from scenario import Scenario, pod_key, without_grace

# kube-scheduler breaks ties at random. Multiplying every plugin weight by SCALE leaves room
# under one point of score for an extender that prefers the node whose name sorts first.
SCALE = 1_000_000
MAX_NODES = SCALE // 10
# Both features only change when a pod is retried, which would make a recording racy.
RACY_FEATURES = ("SchedulerAsyncPreemption", "SchedulerPopFromBackoffQ")
CLAIMS = "/apis/resource.k8s.io/v1/resourceclaims"
# An attempt that ends with these words has freed a device claim, and another follows.
DEALLOCATED = "deallocation of ResourceClaim completed"


def serve_tie_breaker(nodes: list[str]) -> ThreadingHTTPServer:
    assert len(nodes) < MAX_NODES
    bonus = {name: len(nodes) - rank for rank, name in enumerate(nodes)}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps([{"Host": n, "Score": bonus[n]} for n in request["NodeNames"]])
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        def handle_error(self, *_: Any) -> None:
            """The scheduler is killed mid-connection at the end."""

    server = Server((LOOPBACK, 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def deterministic_config(plane: ControlPlane, config: Object, extender_port: int) -> Object:
    completed: Object = yaml.safe_load(plane.complete_config(config).read_text())
    for profile in completed["profiles"]:
        profile["percentageOfNodesToScore"] = 100
        for point in ("multiPoint", "score"):
            for plugin in profile["plugins"].get(point, {}).get("enabled", []):
                plugin["weight"] = (plugin.get("weight") or 1) * SCALE
        # The completed list is whole: keep it from being merged with the defaults again.
        profile["plugins"]["multiPoint"]["disabled"] = [{"name": "*"}]
    completed["extenders"] = [{
        "urlPrefix": f"http://{LOOPBACK}:{extender_port}", "prioritizeVerb": "rank",
        "weight": 1, "nodeCacheCapable": True,
    }]  # fmt: skip
    return completed


def device_claims(plane: ControlPlane, pod: Object) -> dict[str, Object | None]:
    """A live pod's ResourceClaims under the names that its spec gives them."""
    generated = {s["name"]: s["resourceClaimName"] for s in pod["status"].get("resourceClaimStatuses", [])}
    claims = {pod_key(claim): claim for claim in plane.api.call("GET", CLAIMS)["items"]}
    names = {e["name"]: e.get("resourceClaimName", generated.get(e["name"])) for e in pod["spec"]["resourceClaims"]}
    return {entry: claims.get(f"{pod['metadata']['namespace']}/{name}") for entry, name in names.items()}


def allocated_devices(plane: ControlPlane, pod: Object) -> Object:
    if not pod["spec"].get("resourceClaims"):
        return {}
    rows = [
        {"claim": entry, **{key: result[key] for key in ("request", "driver", "pool", "device")}}
        for entry, claim in device_claims(plane, pod).items()
        if claim
        for result in claim["status"]["allocation"]["devices"].get("results", [])
    ]
    return {"devices": sorted(rows, key=lambda row: list(row.values()))}


def without_random_names(message: str, pod: Object) -> str:
    """Calls a claim that was made from a template POD-CLAIM."""
    for entry in pod["spec"].get("resourceClaims", []):
        if "resourceClaimTemplateName" in entry:
            name = f"{pod['metadata']['name']}-{entry['name']}"
            message = re.sub(rf"{re.escape(name)}-[a-z0-9]{{5}}\b", name, message)
    return message


def claim_obstacle(plane: ControlPlane, pod: Object) -> Object:
    """Waits for a new pod's claims to be made. A pod that lacks one is never tried."""
    entries = pod["spec"].get("resourceClaims", [])
    templates = sum("resourceClaimTemplateName" in entry for entry in entries)
    failures = f"involvedObject.uid={pod['metadata']['uid']},reason=FailedResourceClaimCreation"

    def outcome() -> Object | None:
        now = plane.api.call("GET", address(pod))
        if len(now["status"].get("resourceClaimStatuses", [])) == templates:
            claims = device_claims(plane, now).values()
            return {"usable": all(c and "deletionTimestamp" not in c["metadata"] for c in claims)}
        events = plane.api.call("GET", f"/api/v1/events?fieldSelector={failures}")["items"]
        return {"message": without_random_names(events[0]["message"], pod)} if events else None

    found = wait_for(outcome, f"the claims of {pod_key(pod)}") if entries else {"usable": True}
    return {} if found.pop("usable", False) else {"status": "Skipped", **found}


def claims_released(plane: ControlPlane) -> bool:
    """Whether the controller has withdrawn the reservations of finished and deleted pods."""
    pods = plane.api.call("GET", "/api/v1/pods")["items"]
    live = {p["metadata"]["uid"] for p in pods if p["status"]["phase"] not in ("Succeeded", "Failed")}
    users = (u for c in plane.api.call("GET", CLAIMS)["items"] for u in c["status"].get("reservedFor", []))
    return all(user["uid"] in live for user in users if user["resource"] == "pods")


def admit(plane: ControlPlane, scenario: Scenario, results: Object) -> list[Object]:
    """Runs admission in file order and returns the queue, highest priority first."""
    quotas = [policy for policy in scenario.policies if policy["kind"] == "ResourceQuota"]
    if scenario.has_device_claims():
        plane.start_controllers("resourceclaim-controller")
        wait_for(lambda: claims_released(plane), "the claims of finished pods")
    for policy in scenario.policies:
        plane.api.create(policy)
    if quotas:
        plane.start_controllers("resourcequota")
        wait_for(lambda: all(plane.api.call("GET", address(q))["status"].get("used") for q in quotas), "quotas")
    served = {p.get("schedulerName") for p in scenario.config.get("profiles", [])} - {None}
    admitted = []
    for pod in scenario.pending:
        try:
            created = plane.api.create(pod)
            admitted.append((created["spec"], pod, claim_obstacle(plane, created)))
        except Refused as refusal:
            results[pod_key(pod)] = {"status": "Rejected", "message": str(refusal)}
    for obj in quotas + [pod for _, pod, _ in admitted]:
        plane.api.delete(obj)
    queue = []
    for spec, pod, obstacle in sorted(admitted, key=lambda entry: -entry[0]["priority"]):
        ours = spec["schedulerName"] in (served or {"default-scheduler"})
        if ours and not spec.get("schedulingGates") and not obstacle:
            queue.append(pod)
        else:
            results[pod_key(pod)] = {"status": "Skipped", **obstacle}
    return queue


def provision(plane: ControlPlane, pod: Object) -> None:
    """Stands in for a CSI driver: each claim that the scheduler has pinned to a node gets a volume there."""
    namespace = pod["metadata"].get("namespace", "default")
    for source in filter(None, (volume.get("persistentVolumeClaim") for volume in pod["spec"].get("volumes", []))):
        name = source["claimName"]
        with suppress(Refused):  # The claim may be missing, or its volume already made.
            claim = plane.api.call("GET", f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/{name}")
            notes, spec = claim["metadata"].get("annotations", {}), claim["spec"]
            node = notes.get("volume.kubernetes.io/selected-node")
            driver = notes.get("volume.kubernetes.io/storage-provisioner")
            if node and driver and "volumeName" not in spec:
                here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
                plane.api.create({
                    "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": f"{namespace}-{name}"},
                    "spec": {
                        "accessModes": spec["accessModes"], "capacity": spec["resources"]["requests"],
                        "storageClassName": spec["storageClassName"],
                        "claimRef": {"namespace": namespace, "name": name, "uid": claim["metadata"]["uid"]},
                        "csi": {"driver": driver, "volumeHandle": f"{namespace}-{name}"},
                        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
                    },
                })  # fmt: skip


def attempt(plane: ControlPlane, pod: Object) -> Object:
    """Offers one pod to the scheduler, and withdraws it if it fits nowhere."""
    preempted = False

    def outcome() -> Object | None:
        nonlocal preempted
        provision(plane, pod)
        now = plane.api.call("GET", address(pod))
        if node := now["spec"].get("nodeName"):
            return {"status": "Placed", "node": node, **allocated_devices(plane, now)}
        if now["status"].get("nominatedNodeName"):
            preempted = True
            return None
        for condition in now["status"].get("conditions", []):
            if condition["type"] == "PodScheduled" and condition["status"] == "False":
                message = without_random_names(condition["message"], pod)
                return None if DEALLOCATED in message else {"status": "Unschedulable", "message": message}
        return None

    plane.api.create(without_grace(pod))
    result = wait_for(outcome, f"a decision on {pod_key(pod)}", seconds=60)
    if result["status"] == "Unschedulable":
        plane.api.delete(pod)
    return {**result, "preempts": True} if preempted else result


def read_scores(log: TextIO, key: str) -> Object:
    """Weighted scores by plugin, over the feasible nodes in name order."""
    scores: dict[str, dict[str, int]] = defaultdict(dict)
    for line in log:
        if '"Plugin scored node for pod"' in line and line.endswith("\n"):
            entry = json.loads(line)
            if pod_key({"metadata": entry["pod"]}) == key:
                scores[entry["plugin"]][entry["node"]] = entry["score"] // SCALE
    if not scores:  # With fewer than two feasible nodes nothing is scored.
        return {}
    feasible = sorted(next(iter(scores.values())))
    columns = {plugin: [by_node[n] for n in feasible] for plugin, by_node in scores.items()}
    return {"feasible": feasible, "scores": columns}


def live_pods(plane: ControlPlane) -> set[str]:
    return {pod_key(pod) for pod in plane.api.call("GET", "/api/v1/pods")["items"]}


def record(scenario: Scenario, with_scores: bool) -> Object:
    results: Object = {}
    extender = serve_tie_breaker(scenario.node_names())
    with extender, ControlPlane() as plane:
        for obj in scenario.existing:
            scenarios.restore(plane.api, obj)
        queue = admit(plane, scenario, results)
        if scenario.has_unbound_claims():
            plane.start_controllers("persistentvolume-binder")
        config = deterministic_config(plane, scenario.config, extender.server_port)
        verbosity = ["--logging-format=json", "-v=10"] if with_scores else []
        plane.start_scheduler(config, feature_gates(), *verbosity)
        alive = live_pods(plane)
        with plane.log("kube-scheduler").open() as log:
            while queue:
                for pod in queue:
                    key, result = pod_key(pod), attempt(plane, pod)
                    results[key] = {**result, **read_scores(log, key)}
                    if results[key].pop("preempts", False):
                        for victim in sorted(alive - (alive := live_pods(plane))):
                            results[victim] = {"status": "Preempted", "preemptedBy": key}
                    if result["status"] == "Placed":
                        alive.add(key)
                failed = [p for p in queue if results[pod_key(p)]["status"] == "Unschedulable"]
                queue = failed if len(failed) < len(queue) else []
        extender.shutdown()
    return results


def feature_gates() -> str:
    """Turns off those of the racy features that this version has."""
    known = subprocess.run([program("kube-scheduler"), "--help"], capture_output=True, text=True, check=True).stdout
    return "--feature-gates=" + ",".join(f"{name}=false" for name in RACY_FEATURES if name in known)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="+", type=Path)
    parser.add_argument("--no-scores", action="store_true", help="for large scenarios")
    arguments = parser.parse_args()
    for path in arguments.scenarios:
        results = record(scenarios.read(path), with_scores=not arguments.no_scores)
        recording.write(path, results)
        print(f"{path}: {len(results)} pods recorded", flush=True)


if __name__ == "__main__":
    main()
