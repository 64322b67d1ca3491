#!/usr/bin/env python3
"""Times calls from C on the `spread` workload, beside a batch and, if KUBE_BIN has it, the real kube-scheduler."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import race
import workloads
from controlplane import Object


def generate(folder: Path, nodes: int) -> Path:
    path = folder / f"spread-{nodes}.json"
    with path.open("w") as file:
        subprocess.run([sys.executable, workloads.__file__, "spread", f"--nodes={nodes}"], stdout=file, check=True)
    return path


def as_line(item: Object) -> str:
    """In the form that calls.c reads. A pod has a uid, as one from a watch does."""
    if item["kind"] == "Deployment":
        template = item["spec"]["template"]
        metadata = {**template["metadata"], "name": "%s", "uid": "0"}
        item = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata,
            "spec": {"%sdnsPolicy": "Default", **template["spec"]},
        }
    return json.dumps(item, separators=(",", ":")).replace('"%sdns', '%s"dns').replace('"', "'") + "\n"


def time_calls(calls: Path, workload: Path, *only: str) -> dict[str, float]:
    """Microseconds by call."""
    lines = workload.with_suffix(".lines")
    lines.write_text("".join(map(as_line, json.loads(workload.read_text())["items"])))
    times = json.loads(subprocess.run([calls, lines, *only], stdout=subprocess.PIPE, check=True).stdout)
    return {call: nanoseconds / 1000 for call, nanoseconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=Path)
    parser.add_argument("podfit")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        workload = generate(Path(folder), 5_000)
        times = time_calls(arguments.calls, workload)
        for call, time in times.items():
            print(f"{call:<20}{time:8.2f} us")
        batch = 1e6 / race.podfit_rates(arguments.podfit, workload)[0]
        print(f"a pod a call runs at {batch / times['place']:.2f} of the batch rate ({batch:.2f} us a pod)", flush=True)
        large = time_calls(arguments.calls, generate(Path(folder), 50_000), "updates")["update"]
        print(
            f"an update costs {large / times['update']:.2f} times as much at 50,000 nodes ({large:.2f} us)", flush=True
        )
        if shutil.which("kube-scheduler", path=os.environ.get("KUBE_BIN")):
            cycle = 1e6 / race.kube_scheduler_rate(workload, pods=2000, percentage=0)
            ratio = cycle / times["filter_and_score"]
            print(f"filter and score are {ratio:.0f} times as fast as a kube-scheduler cycle ({cycle:.0f} us)")


if __name__ == "__main__":
    main()
