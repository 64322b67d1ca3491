#!/usr/bin/env python3
"""Runs the Go scheduler against a real API server on loopback, with no kube-scheduler."""

from __future__ import annotations

import argparse
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import record
import recording
import scenario as scenarios
from check import compare_outcome
from controlplane import LOOPBACK, ControlPlane, Object, Refused, address, wait_for
from scenario import pod_key


@contextmanager
def running(program: Path, plane: ControlPlane, config: Object) -> Iterator[Path]:
    """Yields the scheduler's log once it has listed the cluster."""
    names = [profile.get("schedulerName", "default-scheduler") for profile in config.get("profiles") or [{}]]
    token, config_file, log = plane.folder / "token", plane.folder / "config.json", plane.log("scheduler")
    token.write_text(plane.token)
    config_file.write_text(json.dumps(config))
    command = [
        str(program), f"-server=https://{LOOPBACK}:{plane.port}", f"-ca-file={plane.folder}/certs/apiserver.crt",
        f"-token-file={token}", f"-names={','.join(names)}", *([f"-config={config_file}"] if config else []),
    ]  # fmt: skip
    with log.open("wb") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            wait_for(lambda: "ready" in log.read_text() or process.poll() is not None, "the scheduler")
            assert process.poll() is None, "the scheduler ended"
            yield log
        except BaseException:
            print(log.read_text()[-3000:])
            raise
        finally:
            process.kill()


def replay(program: Path, case: Path) -> int:
    """Offers the pods as the recorder did, and expects what kube-scheduler answered."""
    scenario = scenarios.read(case)
    results: Object = {}
    with ControlPlane() as plane:
        for obj in scenario.existing:
            scenarios.restore(plane.api, obj)
        queue = record.admit(plane, scenario, results)
        if scenario.has_unbound_claims():
            plane.start_controllers("persistentvolume-binder")
        alive = record.live_pods(plane)
        with running(program, plane, scenario.config):
            while queue:
                for pod in queue:
                    key = pod_key(pod)
                    results[key] = record.attempt(plane, pod)
                    before, alive = alive, record.live_pods(plane)
                    results |= {victim: {"status": "Preempted", "preemptedBy": key} for victim in before - alive}
                failed = [pod for pod in queue if results[pod_key(pod)]["status"] == "Unschedulable"]
                queue = failed if len(failed) < len(queue) else []
    for key, recorded in recording.read(case).items():
        compare_outcome(key, recorded, results[key])
    return len(results)


def node(name: str, cores: int) -> Object:
    size = {"cpu": str(cores), "memory": "64Gi", "pods": "110"}
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": size}}


def pod(name: str, cores: int) -> Object:
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": str(cores)}}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [container]}}


class Operator:
    """Changes a cluster under the scheduler, and waits for what must follow."""

    def __init__(self, plane: ControlPlane) -> None:
        self.api = plane.api

    def expect_on(self, name: str, expected: str) -> None:
        found = wait_for(lambda: self.api.call("GET", address(pod(name, 0)))["spec"].get("nodeName"), name, 30)
        assert found == expected, f"{name} is on {found}, expected {expected}"

    def expect_waiting(self, name: str, message: str) -> None:
        def is_said() -> bool:
            conditions = self.api.call("GET", address(pod(name, 0)))["status"].get("conditions", [])
            return any(condition.get("message", "").startswith(message) for condition in conditions)

        wait_for(is_said, f"{name} to say {message!r}", 30)

    def taint(self, name: str, *keys: str) -> None:
        taints = [{"key": key, "effect": "NoSchedule"} for key in keys]
        self.api.call("PATCH", address(node(name, 0)), {"spec": {"taints": taints}})

    def deny_binding(self, name: str) -> str:
        """Has the API server refuse one pod's Binding, until the path returned is deleted."""
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
        group = "/apis/admissionregistration.k8s.io/v1"
        spec: Object = {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": f"request.name != '{name}'"}],
        }
        self.api.call("POST", f"{group}/validatingadmissionpolicies", {"metadata": {"name": name}, "spec": spec})
        spec = {"policyName": name, "validationActions": ["Deny"]}
        self.api.call("POST", f"{group}/validatingadmissionpolicybindings", {"metadata": {"name": name}, "spec": spec})

        def is_denied() -> bool:
            try:
                binding = {"metadata": {"name": name}, "target": {"name": "none"}}
                self.api.call("POST", f"{address(pod(name, 0))}/binding?dryRun=All", binding)
            except Refused as refusal:
                return "ValidatingAdmissionPolicy" in str(refusal)
            return False

        wait_for(is_denied, "the policy")
        return f"{group}/validatingadmissionpolicybindings/{name}"


def follows_nodes(operator: Operator) -> None:
    api = operator.api
    api.create(pod("first", 3))
    operator.expect_waiting("first", "no nodes available")
    api.create(node("a", 4))
    operator.expect_on("first", "a")

    # A pod that fits nowhere shows, in its message, what the scheduler has seen of the nodes.
    api.create(pod("witness", 1000))
    api.create(node("b", 16))
    api.create(node("c", 8))
    operator.taint("b", "repair")
    operator.expect_waiting("witness", "0/3 nodes are available: 1 node(s) had untolerated taint")
    api.create(pod("second", 6))
    operator.expect_on("second", "c")
    api.create(pod("third", 6))
    operator.expect_waiting("third", "0/3 nodes are available: 1 node(s) had untolerated taint")
    operator.taint("b")
    operator.expect_on("third", "b")

    api.delete(node("b", 0))
    operator.expect_waiting("witness", "0/2 nodes are available: 2 Insufficient cpu.")
    api.create(pod("fourth", 7))
    operator.expect_waiting("fourth", "0/2 nodes are available: 2 Insufficient cpu.")
    api.create(node("b", 12))  # The third pod still names it, and takes half.
    operator.expect_waiting("fourth", "0/3 nodes are available: 3 Insufficient cpu.")
    api.delete(pod("second", 0))
    operator.expect_on("fourth", "c")


def undoes_a_refused_bind(operator: Operator, log: Path) -> None:
    api = operator.api
    policy = operator.deny_binding("denied")
    api.create(node("d", 32))
    api.create(pod("denied", 30))
    wait_for(lambda: "default/denied: refused" in log.read_text(), "the refusal", 30)
    api.create(pod("next", 30))
    operator.expect_on("next", "d")
    operator.expect_waiting("denied", "0/4 nodes are available: 4 Insufficient cpu.")
    api.call("DELETE", policy)
    api.delete(pod("next", 0))
    operator.expect_on("denied", "d")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler", type=Path)
    parser.add_argument("cases", nargs="*", type=Path)
    arguments = parser.parse_args()
    with ControlPlane() as plane, running(arguments.scheduler, plane, {}) as log:
        follows_nodes(Operator(plane))
        print("ok: nodes added, tainted and deleted", flush=True)
        undoes_a_refused_bind(Operator(plane), log)
        print("ok: a refused bind is undone", flush=True)
    for case in arguments.cases:
        print(f"ok: {case}, {replay(arguments.scheduler, case)} pods", flush=True)


if __name__ == "__main__":
    main()
