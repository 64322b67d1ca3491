#!/usr/bin/env python3
"""writes.py FOLDER: records what the real API server makes of merges, and what Pod Security says of pods.

It writes merges.json and pod-security.json, which the engine's tests read from engine/tests/fixtures.
"""

from __future__ import annotations

import copy
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from controlplane import ControlPlane, Object, Refused, program, wait_for

MAIN = "spec/template/spec/containers/0"
WEB: Object = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web", "namespace": "default"},
    "spec": {
        "replicas": 2,
        "selector": {"matchLabels": {"app": "web"}},
        "template": {
            "metadata": {"labels": {"app": "web"}, "annotations": {"checksum": "1"}},
            "spec": {
                "serviceAccountName": "robot",
                "nodeSelector": {"kubernetes.io/hostname": "a"},
                "volumes": [{"name": "scratch", "emptyDir": {}}],
                "containers": [{
                    "name": "main",
                    "image": "app",
                    "env": [{"name": "A", "value": "1"}, {"name": "C", "value": "3"}],
                    "ports": [{"containerPort": 80}],
                    "resources": {"requests": {"cpu": "100m"}},
                }],
            },
        },
    },
}  # fmt: skip
#: What another writer does between the two releases.
MEDDLING: Object = {
    "spec": {
        "replicas": 3,
        "template": {
            "metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}},
            "spec": {
                "tolerations": [{"key": "spot", "operator": "Exists"}],
                "containers": [
                    {"name": "main", "env": [{"name": "B", "value": "2"}], "resources": {"limits": {"cpu": "1"}}},
                    {"name": "agent", "image": "agent:1"},
                ],
            },
        },
    }
}
#: Each second release, as the fields that differ from the first. `None` leaves one out.
RELEASES: list[dict[str, Any]] = [
    {},
    {"spec/replicas": None, f"{MAIN}/image": "app:2", "spec/template/spec/serviceAccountName": None},
    {"spec/template/metadata/annotations": None, f"{MAIN}/resources": {}},
    {f"{MAIN}/env": [{"name": "C", "value": "3"}, {"name": "D", "value": "4"}, {"name": "A", "value": "1"}]},
    {f"{MAIN}/env": None, f"{MAIN}/ports": [{"containerPort": 81}], "spec/template/spec/nodeSelector": None},
    {f"{MAIN}/name": "renamed", "spec/template/spec/volumes": [{"name": "scratch", "configMap": {"name": "c"}}]},
    {"spec/strategy": {"type": "Recreate"}, "spec/template/spec/tolerations": []},
    {"spec/selector/matchLabels/tier": "front", "spec/template/metadata/labels/tier": "front"},
]

CONFINED: Object = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
UNCONFINED: Object = {"type": "Unconfined"}
PODS: list[Object] = [
    {"containers": [{}]},
    {
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"securityContext": CONFINED}],
    },
    {"os": {"name": "windows"}, "securityContext": {"runAsNonRoot": True}, "containers": [{}]},
    {
        "hostNetwork": True, "hostPID": True, "hostIPC": True,
        "volumes": [
            {"name": "root", "hostPath": {"path": "/"}}, {"name": "share", "nfs": {"server": "s", "path": "/"}},
        ],
        "initContainers": [{"securityContext": {"privileged": True, "capabilities": {"add": ["NET_RAW", "CHOWN"]}}}],
        "containers": [
            {"ports": [{"containerPort": 9000}, {"containerPort": 10000}], "securityContext": {"privileged": True}},
            {"livenessProbe": {"tcpSocket": {"host": "db", "port": 1}}},
        ],
    },
    {
        "securityContext": {
            "runAsNonRoot": False, "runAsUser": 0, "seccompProfile": UNCONFINED, "appArmorProfile": UNCONFINED,
            "seLinuxOptions": {"user": "u"},
            "sysctls": [{"name": "net.ipv4.tcp_rmem", "value": "1"}, {"name": "kernel.msgmax", "value": "1"}],
        },
        "containers": [{"securityContext": {"runAsUser": 0, "seLinuxOptions": {"type": "spc_t"}}}],
    },
    {"hostUsers": False, "containers": [{"securityContext": {"procMount": "Unmasked"}}]},
]  # fmt: skip
LEVELS = [("baseline", "latest"), ("restricted", "latest"), ("restricted", "v1.21")]


def changed(first: Object, fields: dict[str, Any]) -> Object:
    second = copy.deepcopy(first)
    for path, value in fields.items():
        *outer, last = path.split("/")
        place: Any = second
        for step in outer:
            place = place[int(step) if step.isdigit() else step]
        place[last] = value
        if value is None:
            del place[last]
    return second


def merges(plane: ControlPlane) -> list[Object]:
    def kubectl(*words: str, given: Object | None = None) -> subprocess.CompletedProcess[str]:
        command = [program("kubectl"), f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={plane.folder}/cache", *words]
        return subprocess.run(command, input=json.dumps(given), capture_output=True, text=True, check=False)

    def stored() -> Object:
        held: Object = plane.api.call("GET", "/apis/apps/v1/namespaces/default/deployments/web")
        return held

    cases = []
    for flags in (["--validate=false"], ["--validate=false", "--server-side", "--force-conflicts"]):
        kubectl("apply", "-f-", *flags, given=WEB).check_returncode()
        kubectl("patch", "deployment/web", "-p", json.dumps(MEDDLING)).check_returncode()
        live, outcomes = stored(), []
        for release in (changed(WEB, fields) for fields in RELEASES):
            done = kubectl("apply", "-f-", *flags, "-ojson", given=release)
            outcomes.append({"release": release, "spec": None if done.returncode else stored()["spec"]})
            # A replacement that states its managed fields puts the object back as it was.
            again = changed(live, {"metadata/resourceVersion": None, "metadata/uid": None})
            plane.api.delete(WEB)
            plane.api.create(again)
            plane.api.call("PUT", "/apis/apps/v1/namespaces/default/deployments/web", again)
        plane.api.delete(WEB)
        cases.append({"live": live, "outcomes": outcomes})
    return cases


def pod_security(plane: ControlPlane) -> list[Object]:
    cases = []
    for number, (level, version) in enumerate(LEVELS):
        labels = {"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/enforce-version": version}
        plane.api.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"n{number}", "labels": labels}}
        )
        for spec in copy.deepcopy(PODS):
            for name, container in zip("abc", spec.get("initContainers", []) + spec["containers"], strict=False):
                container.update(name=name, image="app:1")
            message = None
            try:
                pod = {"metadata": {"name": "p"}, "spec": spec}
                plane.api.call("POST", f"/api/v1/namespaces/n{number}/pods?dryRun=All", pod)
            except Refused as refusal:
                message = str(refusal)
            cases.append({"labels": labels, "spec": spec, "message": message})
    return cases


def main() -> None:
    with ControlPlane() as plane:
        wait_for(lambda: plane.api.call("GET", "/apis/apps/v1"), "the workloads' API")
        for name, cases in {"merges": merges(plane), "pod-security": pod_security(plane)}.items():
            lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
            (Path(sys.argv[1]) / f"{name}.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
