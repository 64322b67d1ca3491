#!/usr/bin/env python3
"""Repeats the FGD paper's experiment on Alibaba's 2023 trace, and prints the tables of docs/shared-gpus.md."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

#: The means of the paper's stored runs of `default`: the percentage of GPUs allocated when 130% has arrived.
PUBLISHED = {
    "fgd": 95.39,
    "best-fit": 93.08,
    "gpu-packing": 92.00,
    "gpu-clustering": 91.88,
    "dot-product": 90.85,
    "random": 87.47,
}
SEEDS = range(42, 52)
PREFIX = "openb_pod_list_"


@dataclass(frozen=True)
class Experiment:
    podfit: Path
    traces: Path

    def once(self, pods: str, policy: str, seed: int) -> float:
        tables = (
            f"--node-table={self.traces}/openb_node_list_gpu_node.csv",
            f"--pod-table={self.traces}/{PREFIX}{pods}.csv",
        )
        options = "--inflate=1.3", f"--seed={seed}", f"--policy={policy}", "--threads=1", "--table=curve", "-ojson"
        done = subprocess.run([self.podfit, "replay", *tables, *options], stdout=subprocess.PIPE, check=False)
        if done.returncode not in (0, 1):
            raise SystemExit(done.returncode)
        return 100 * float(json.loads(done.stdout)["summary"]["gpuAllocated"])

    def mean(self, pods: str, policy: str) -> float:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return statistics.mean(pool.map(partial(self.once, pods, policy), SEEDS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("podfit", type=Path, help="the binary, built for release")
    parser.add_argument("traces", type=Path, help="the folder that has the openb_*.csv files")
    parser.add_argument("--against", metavar="POLICY", help="compare this with fgd on every list of pods instead")
    arguments = parser.parse_args()
    experiment, started = Experiment(arguments.podfit.resolve(), arguments.traces), time.perf_counter()
    if arguments.against:
        print(f"| List | `fgd` | `{arguments.against}` |\n|---|--:|--:|")
        for pods in sorted(path.stem.removeprefix(PREFIX) for path in arguments.traces.glob(f"{PREFIX}*.csv")):
            means = (f"{experiment.mean(pods, policy):.2f}" for policy in ("fgd", arguments.against))
            print(f"| `{pods}` | {' | '.join(means)} |", flush=True)
    else:
        print("| Policy | podfit | Published |\n|---|--:|--:|")
        for policy, published in PUBLISHED.items():
            print(f"| `{policy}` | {experiment.mean('default', policy):.2f} | {published:.2f} |", flush=True)
    print(f"\n{time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
