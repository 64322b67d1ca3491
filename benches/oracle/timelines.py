#!/usr/bin/env python3
"""Holds `podfit simulate` to the real workload controllers, over scripts of events.

    timelines.py generate 17 18 --theme hooks         invents cases, in the new folders hooks-017 and hooks-018
    timelines.py record hooks-017 ...                 plays each twice, and writes expected.json if both agree
    timelines.py check PODFIT datasets/timelines      prints each difference, and then the score

A case has `cluster.json`, `script.txt` and the files that the script applies. After each event the cluster settles, and
these are kept:

    pods       each workload's pods by cpu request, which names the template, and by state
    placed     how many of its Ready pods were placed since the event, which shows a rollout that changes no size
    hooks      the Helm hooks that ran, in order
    drained    the nodes whose drain finished

To look into a failure, run `podfit simulate cluster.json --script script.txt` in its folder. All three commands need
only Python, and `record` also needs KUBE_BIN, as README.md describes.

Recordings share one control plane, each with a namespace and nodes of its own. A case written by hand must therefore
name nodes one by one, name no namespace, label each pod `app: WORKLOAD`, call each hook `hook-NAME`, and use the
profile in storyteller.py. The stand-in kubelet acts at once in the first take and slowly in the second, to bring races
out. Autoscalers have no metrics, so only their bounds act. Times are not compared.
"""

from __future__ import annotations

import argparse
import http.client
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from controlplane import Object, Refused
from kubelet import is_hook
from takes import Plane, Take, as_list, script, step
from themes import THEMES

KUBELET_PAUSES = (0.0, 0.3)
STEP_SECONDS = 3600
#: A real cluster has no pod for one of any other status.
STATES = {"Placed": "starting", "Unschedulable": "pending", "Terminating": "terminating"}


def differences(got: Object, expected: Object) -> Iterator[str]:
    after = f"after {expected['after']}"
    for name in sorted({*got["pods"], *expected["pods"]}):
        if (have := got["pods"].get(name, {})) != (want := expected["pods"].get(name, {})):
            yield f"{after}: {name} has {have}, expected {want}"
    for name, want in expected.get("placed", {}).items():
        if (have := got["placed"].get(name, 0)) != want:
            yield f"{after}: {name} has {have} newly placed pods, expected {want}"
    for key in ("hooks", "drained"):
        if (have := got.get(key, [])) != (want := expected.get(key, [])):
            yield f"{after}: {key} {have}, expected {want}"


def pretty(value: Any, depth: int = 1) -> str:
    """JSON that keeps whatever is short on one line."""
    if len(flat := json.dumps(value)) + depth < 100 or not isinstance(value, dict | list):
        return flat
    pairs = [(f'"{k}": ', v) for k, v in value.items()] if isinstance(value, dict) else [("", v) for v in value]
    lines = ",\n".join(" " * depth + key + pretty(item, depth + 1) for key, item in pairs)
    return f"{flat[0]}\n{lines}{flat[-1]}"


def generate(seeds: list[int], theme: str) -> None:
    for seed in seeds:
        story, case = THEMES[theme](seed), Path(f"{theme}-{seed:03}")
        case.mkdir()
        for name, objects in story.files.items():
            (case / name).write_text(pretty(as_list(objects)) + "\n")
        (case / "script.txt").write_text("".join(f"@{hour}h {event}\n" for hour, event in enumerate(story.events, 1)))


def record(cases: list[Path], jobs: int) -> None:
    with Plane() as plane, ThreadPoolExecutor(jobs) as pool:
        plane.start()
        takes = [
            [pool.submit(Take(plane, f"t{n}x{k}", pause).play, case) for k, pause in enumerate(KUBELET_PAUSES)]
            for n, case in enumerate(cases)
        ]
        for case, futures in zip(cases, takes, strict=True):
            (case / "expected.json").unlink(missing_ok=True)
            try:
                first, second = (future.result() for future in futures)
                doubts = [text for pair in zip(second, first, strict=True) for text in differences(*pair)]
            except (Refused, OSError, http.client.HTTPException) as error:
                doubts = [str(error)]
            if not doubts:
                (case / "expected.json").write_text(pretty(first) + "\n")
            print(f"{case}: not kept: {doubts[0]}" if doubts else f"{case}: recorded", flush=True)


def summarise(result: Object, since: int) -> Object:
    """podfit's result in the form of a recorded step. A hook that found a node has ended."""
    pods = [
        pod
        for pod in result["pods"]
        if pod["status"] in STATES and (pod["status"] == "Unschedulable" or not is_hook(pod["workload"]))
    ]
    kinds = [f"{round(pod['cpu'] * 1000)}m {'ready' if pod['ready'] else STATES[pod['status']]}" for pod in pods]
    events = [event for event in result["events"] if event["time"] >= since]
    placings = [event for event in events if event["type"] == "Placed"]
    placed = {event["name"] for event in placings}
    drained = (event["node"] for event in events if event["type"] == "Drained")
    return step("", zip((pod["workload"] for pod in pods), kinds, strict=True), drained) | {
        "placed": Counter(pod["workload"] for pod in pods if pod["ready"] and pod["name"] in placed),
        "hooks": [event["workload"] for event in placings if is_hook(event["workload"])],
    }


def compare(podfit: str, case: Path) -> Iterator[str]:
    for length, expected in enumerate(json.loads((case / "expected.json").read_text())):
        events = script(case)[:length] or ["label --all unused=yes"]  # It wants at least one.
        command = [podfit, "simulate", "cluster.json", "-o", "json", *(f"--do={event}" for event in events)]
        done = subprocess.run(command, cwd=case, capture_output=True, text=True, check=False)
        if done.returncode not in (0, 1) or not done.stdout:
            yield f"step {length}, exit {done.returncode}: {' '.join(done.stderr.split())[:300]}"
            return
        got = summarise(json.loads(done.stdout), length * STEP_SECONDS)
        yield from (f"step {length}, {text}" for text in differences(got, expected))


def check(podfit: str, folders: list[Path]) -> None:
    passed = failed = 0
    for case in sorted(file.parent for folder in folders for file in folder.rglob("expected.json")):
        found = list(compare(os.path.abspath(shutil.which(podfit) or podfit), case))
        print("".join(f"{case}: {text}\n" for text in found), end="", flush=True)
        passed, failed = passed + (not found), failed + bool(found)
    print(f"{passed} passed, {failed} failed")
    sys.exit(1 if failed or not passed else 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    generating, recording, checking = map(commands.add_parser, ("generate", "record", "check"))
    generating.add_argument("seeds", nargs="+", type=int)
    generating.add_argument("--theme", choices=THEMES, default="plain", help="what the events dwell on")
    recording.add_argument("cases", nargs="+", type=Path)
    recording.add_argument("--jobs", type=int, default=16, help="how many takes to play at once")
    checking.add_argument("podfit", help="the binary")
    checking.add_argument("folders", nargs="+", type=Path, help="cases, or folders of them")
    arguments = vars(parser.parse_args())
    actions: Object = {"generate": generate, "record": record, "check": check}
    actions[arguments.pop("command")](**arguments)


if __name__ == "__main__":
    main()
