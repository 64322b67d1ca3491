#!/usr/bin/env python3
"""Records what the real controllers, API server and kubectl do with each case in a folder.

A case has `cluster.yaml`, and then `change.yaml` to apply or `events.txt` to play. It gets a dump of the cluster
between the two, and `expected.json`. A stand-in for the kubelet makes pods Ready and ends deleted ones at once.
"""

from __future__ import annotations

import argparse
import gzip
import json
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import scenario as scenarios
import yaml
from controlplane import ControlPlane, Object, Refused, address, program

CONTROLLERS = (
    "deployment-controller,replicaset-controller,statefulset-controller,daemonset-controller,job-controller,"
    "disruption-controller,resourcequota-controller,taint-eviction-controller,serviceaccount-controller"
)
KINDS = "nodes,pods,deploy,rs,sts,ds,jobs,pdb,quota"
QUIET_SECONDS = 6.0


class Cluster:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane, self.started = plane, time.monotonic()
        self.pods: list[Object] = []
        #: When each pod was first seen to be deleted, by uid.
        self.deleted: dict[str, float] = {}

    def kubectl(self, *arguments: str | Path) -> list[str | Path]:
        return [program("kubectl"), f"--kubeconfig={self.plane.kubeconfig}", *arguments]

    def run_kubelet(self) -> bool:
        """One round. Says whether any pod has changed since the last."""
        before, self.pods = self.pods, self.plane.api.call("GET", "/api/v1/pods")["items"]
        alive = {pod["metadata"]["uid"] for pod in self.pods if "deletionTimestamp" not in pod["metadata"]}
        for uid in {pod["metadata"]["uid"] for pod in before} - alive:
            self.deleted.setdefault(uid, time.monotonic() - self.started)
        for pod in self.pods:
            path = address({"apiVersion": "v1", "kind": "Pod", **pod})
            with suppress(Refused):
                if "deletionTimestamp" in pod["metadata"]:
                    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
                    self.plane.api.call("DELETE", path, options)
                elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
                    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
                    ready = {"type": "Ready", "status": "True", "lastTransitionTime": now}
                    self.plane.api.call(
                        "PATCH", f"{path}/status", {"status": {"phase": "Running", "conditions": [ready]}}
                    )
        time.sleep(0.1)
        return bool(before != self.pods)

    def settle(self) -> None:
        quiet_since = time.monotonic()
        while time.monotonic() - quiet_since < QUIET_SECONDS:
            if self.run_kubelet():
                quiet_since = time.monotonic()

    def play(self, events: Path) -> None:
        for line in events.read_text().splitlines():
            words = line.partition("#")[0].split()
            if not words:
                continue
            due = float(words.pop(0).strip("@s")) if words[0].startswith("@") else 0
            while time.monotonic() - self.started < due:
                self.run_kubelet()
            if words[0] == "taint":
                words.insert(1, "node")
            command = subprocess.Popen(self.kubectl(*words), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            while command.poll() is None:
                self.run_kubelet()

    def census(self) -> dict[str, int]:
        """Pods by image, and by whether they have a node."""
        states = (
            f"{p['spec']['containers'][0]['image']} {'bound' if 'nodeName' in p['spec'] else 'pending'}"
            for p in self.pods
        )
        return dict(sorted(Counter(states).items()))


def record(case: Path) -> None:
    with ControlPlane() as plane:
        cluster = Cluster(plane)
        plane.start_controllers(CONTROLLERS)
        for obj in yaml.safe_load_all((case / "cluster.yaml").read_text()):
            scenarios.restore(plane.api, obj)
        plane.start_scheduler({})
        cluster.settle()
        expected: Object = {"before": cluster.census()}
        dump = subprocess.run(cluster.kubectl("get", "-A", "-o", "json", KINDS), capture_output=True, check=True)
        (case / "dump.json.gz").write_bytes(gzip.compress(dump.stdout, mtime=0))

        names = {pod["metadata"]["uid"]: pod["metadata"]["name"] for pod in cluster.pods}
        cluster.started = time.monotonic()
        if (case / "events.txt").exists():
            cluster.play(case / "events.txt")
        else:
            subprocess.run(cluster.kubectl("apply", "-f", case / "change.yaml"), capture_output=True, check=True)
        cluster.settle()
        deleted = {names[uid]: round(seconds, 1) for uid, seconds in cluster.deleted.items() if uid in names}
        expected |= {"after": cluster.census(), "deleted": dict(sorted(deleted.items()))}
    (case / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


def record_configurations(path: Path) -> None:
    """Whether kube-scheduler starts with each profile."""
    starts = {}
    with ControlPlane() as plane:
        for name, profile in yaml.safe_load(path.read_text()).items():
            try:
                plane.complete_config({"profiles": [profile]})
                starts[name] = True
            except Refused:
                starts[name] = False
    path.with_suffix(".expected.json").write_text(json.dumps(starts, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="folders, or a YAML file of scheduler profiles by name")
    for case in parser.parse_args().cases:
        (record if case.is_dir() else record_configurations)(case)


if __name__ == "__main__":
    main()
