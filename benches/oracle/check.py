#!/usr/bin/env python3
"""Compares podfit with recordings of the real kube-scheduler. Needs only the standard library."""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import recording

Object = dict[str, Any]

EXPLAINED_PER_CASE = 8
# What kube-scheduler appends about device claims and preemption is not compared.
TAIL = re.compile(r"(?<=\.) (no new claims|still not schedulable|not found$|preemption:).*")
DEVICE_COLUMNS = ("claim", "request", "driver", "pool", "device", "node")


class Mismatch(Exception):
    pass


def run(podfit: str, *arguments: str | Path) -> Any:
    done = subprocess.run([podfit, *arguments, "-o", "json"], capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1) or not done.stdout:
        raise Mismatch(f"exit {done.returncode}: {done.stderr.strip()[-300:]}")
    return json.loads(done.stdout)


def refusal_gist(message: str) -> str:
    """An admission plugin's whole reason, or the words that end a validation error."""
    return message.partition("forbidden: ")[2] or message.rpartition(": ")[2].rstrip("]")


def compare_outcome(key: str, want: Object, got: Object) -> None:
    fields = {"Placed": "node", "Preempted": "preemptedBy"}
    for field in ("status", fields.get(want["status"], "status")):
        if got.get(field) != want[field]:
            raise Mismatch(f"{key}: {field} is {got.get(field)!r}, expected {want[field]!r}")
    message, said = want.get("message", ""), got.get("message") or ""
    if want["status"] == "Unschedulable" and not said.startswith(TAIL.sub("", message)):
        raise Mismatch(f"{key}: message is {said!r}, expected {TAIL.sub('', message)!r}")
    refused = want["status"] == "Rejected" or "is forbidden: " in message  # The pod, or a claim of its.
    if refused and refusal_gist(message) not in said:
        raise Mismatch(f"{key}: message is {said!r}, expected {message!r}")


def compare_devices(key: str, want: Object, table: list[Object]) -> None:
    """A placed pod has a row for each device of each of its claims, in any order. Other pods have none."""
    recorded = [{**row, "node": want["node"]} for row in want.get("devices", [])]
    own = [row for row in table if f"{row['namespace']}/{row['pod']}" == key]
    expected, got = (sorted(" ".join(str(r.get(c)) for c in DEVICE_COLUMNS) for r in rows) for rows in (recorded, own))
    if got != expected:
        raise Mismatch(f"{key}: devices are {got}, expected {expected}")


def compare_scores(key: str, want: Object, explanation: Object) -> None:
    feasible = {node["name"]: node["scores"] for node in explanation["nodes"] if node["feasible"]}
    if sorted(feasible) != want["feasible"]:
        raise Mismatch(f"{key}: feasibility differs on {sorted(set(feasible) ^ set(want['feasible']))}")
    for index, (name, scores) in enumerate(sorted(feasible.items())):
        for plugin in {*scores, *want["scores"]}:
            expected = want["scores"][plugin][index] if plugin in want["scores"] else 0
            if scores.get(plugin, 0) != expected:
                raise Mismatch(f"{key} on {name}: {plugin} is {scores.get(plugin)}, expected {expected}")


def check(podfit: str, scenario: Path, expected: Object, explain: bool, flags: list[str]) -> None:
    result = run(podfit, "place", scenario, *flags)
    placed = {f"{p['namespace']}/{p['name']}": p for p in result["pods"]}
    has_devices = any("devices" in want for want in expected.values())
    for key, want in expected.items():
        compare_outcome(key, want, placed.get(key, {}))
        if has_devices:
            compare_devices(key, want, result.get("devices", []))
    if extra := sorted(key for key in set(placed) - set(expected) if placed[key]["status"] != "Skipped"):
        raise Mismatch(f"unexpected pods: {extra[:3]}")
    scored = [key for key, want in expected.items() if "scores" in want] if explain else []
    for key in scored[:: len(scored) // EXPLAINED_PER_CASE + 1]:
        compare_scores(key, expected[key], run(podfit, "explain", scenario, "--pod", key, *flags))


def scenarios(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            is_timeline = file.with_name("script.txt").exists()
            if file.suffix in (".yaml", ".json", ".gz") and ".expected" not in file.suffixes and not is_timeline:
                yield file


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("podfit", help="the binary")
    parser.add_argument("cases", nargs="+", type=Path, help="scenario files or folders of them")
    parser.add_argument("--no-explain", action="store_true", help="compare outcomes only")
    arguments = parser.parse_args()
    passed = failed = 0
    for case in scenarios(arguments.cases):
        flags = ["--kubernetes", case.parent.name] if case.parent.parent.name == "versions" else []
        try:
            check(arguments.podfit, case, recording.read(case), not arguments.no_explain, flags)
            passed += 1
        except Mismatch as mismatch:
            print(f"{case}: {mismatch}", flush=True)
            failed += 1
    print(f"{passed} passed, {failed} failed")
    sys.exit(1 if failed or not passed else 0)


if __name__ == "__main__":
    main()
