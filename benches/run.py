#!/usr/bin/env python3
"""Measures what docs/performance.md reports, and prints its tables. Run it on a quiet machine."""

from __future__ import annotations

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import accelerators
import day
import inputs
import race
import workloads
from generate import HOST, ZONE

MEASURE = Path(__file__).with_name("measure.py")

WORKLOADS = ["uniform", "spread", "affinity", "mixed", "distinct", "production"]
#: Those of upstream's benchmark, but for PreemptionBasic, whose evictions need an API server that is not frozen.
SCHEDULER_PERF = [
    "SchedulingBasic",
    "SchedulingPodAntiAffinity",
    "SchedulingPodAffinity",
    "SchedulingPreferredPodAffinity",
    "SchedulingPreferredPodAntiAffinity",
    "SchedulingNodeAffinity",
    "TopologySpreading",
    "PreferredTopologySpreading",
]

Rows = Iterator[tuple[str, ...]]


@dataclass(frozen=True)
class Cost:
    seconds: float
    mib: float
    #: The `loadSeconds` and `placeSeconds` of a placement.
    loading: float
    placing: float


@dataclass(frozen=True)
class Bench:
    podfit: Path
    folder: Path
    runs: int

    def generated(self, name: str, nodes: int = 5000) -> Path:
        path = self.folder / f"{name}-{nodes}.json"
        if not path.exists():
            subprocess.run([self.podfit, "generate", name, f"--nodes={nodes}", "--out", path], check=True)
        return path

    def once(self, *arguments: str | Path) -> Cost:
        with tempfile.NamedTemporaryFile(dir=self.folder) as output:
            command = [sys.executable, MEASURE, output.name, self.podfit, *arguments, "-o", "json"]
            seconds, mib = map(float, subprocess.check_output([str(word) for word in command]).split())
            times = dict(re.findall(rb'"(load|place)Seconds": ?([\d.e-]+)', output.read(4096)))
        return Cost(seconds, mib, float(times.get(b"load", 0)), float(times.get(b"place", 0)))

    def median(self, *arguments: str | Path) -> Cost:
        return sorted((self.once(*arguments) for _ in range(self.runs)), key=lambda it: it.seconds)[self.runs // 2]

    def race(self) -> Rows:
        """Pods a second on 5,000 nodes and 150,000 pods."""
        yield "Workload", "kube-scheduler", "Scoring every node", "podfit", "Whole process", "Ratio", "Peak MiB"
        for name in WORKLOADS:
            path = self.generated(name)
            peer = statistics.median(race.kube_scheduler_rate(path, 2000, percentage=0) for _ in range(self.runs))
            thorough = race.kube_scheduler_rate(path, 300, percentage=100)
            engine, whole = race.podfit_rates(str(self.podfit), path)
            figures = peer, thorough, engine, whole, engine / peer, self.once("place", path).mib
            yield f"`{name}`", *(f"{figure:,.0f}" for figure in figures)

    def scheduler_perf(self) -> Rows:
        """Pods a second in the workloads of kube-scheduler's own benchmark, on 5,000 nodes."""
        yield "Workload", "kube-scheduler", "podfit", "Whole process", "Ratio"
        for name in SCHEDULER_PERF:
            path = self.generated(name)
            peer = race.kube_scheduler_rate(path, 2000, percentage=0)
            engine, whole = race.podfit_rates(str(self.podfit), path)
            yield f"`{name}`", *(f"{figure:,.0f}" for figure in (peer, engine, whole, engine / peer))

    def growth(self) -> Rows:
        """From 5,000 nodes to 50,000, with 30 pods for each."""
        yield "Workload", "µs a pod", "At 50,000 nodes", "Ratio", "Peak MiB"
        for name in WORKLOADS:
            small, large = (self.median("place", self.generated(name, nodes)) for nodes in (5000, 50_000))
            each, ratio = (small.placing / 0.15, large.placing / 1.5), large.placing / small.placing / 10
            yield f"`{name}`", *(f"{it:.2f}" for it in (*each, ratio)), f"{large.mib:,.0f}"

    def threads(self) -> Rows:
        """The whole process on one thread over that on two, taken in turns."""
        yield "Workload", "Gain from a second thread"
        for name in WORKLOADS:
            path = self.generated(name)
            pairs = [[self.once("place", path, f"--threads={it}") for it in (1, 2)] for _ in range(3 * self.runs)]
            yield f"`{name}`", f"{statistics.median(one.seconds / two.seconds for one, two in pairs):.2f}"

    def versions(self) -> Rows:
        """Placing under Kubernetes 1.37 over that under 1.34, taken in turns."""
        yield "Workload", "Placing", "Whole process"
        for name in workloads.WORKLOADS:
            path, flags = self.generated(name), ("--kubernetes=1.34", "--kubernetes=1.37")
            pairs = [[self.once("place", path, flag) for flag in flags] for _ in range(3 * self.runs)]
            ratios = zip(*((new.placing / old.placing, new.seconds / old.seconds) for old, new in pairs), strict=True)
            yield f"`{name}`", *(f"{statistics.median(each):.2f}" for each in ratios)

    def million(self) -> Rows:
        """1,000,000 nodes, once."""
        path = self.folder / "million.json"
        subprocess.run(
            [self.podfit, "generate", "spread", "--nodes=1000000", "--pods=1000000", "--out", path], check=True
        )
        cost = self.once("place", path)
        yield "Input", "Loading, s", "Placing, s", "Whole process, s", "Peak MiB"
        yield (
            "`spread`, 1,000,000 pods",
            *(f"{it:.1f}" for it in (cost.loading, cost.placing, cost.seconds)),
            f"{cost.mib:,.0f}",
        )

    def cliffs(self) -> Rows:
        """The whole process on 5,000 nodes, beside `mixed`."""
        yield "Input", "Times `mixed`", "Peak MiB"
        mixed, cluster = self.median("place", self.generated("mixed")), inputs.nodes()
        nodes = inputs.write(self.folder / "nodes.json", cluster)
        for make in inputs.CLIFFS:
            cost = self.median("place", nodes, inputs.write(self.folder / f"{make.__name__}.json", make(cluster)))
            yield str(make.__doc__), f"{cost.seconds / mixed.seconds:.1f}", f"{cost.mib:,.0f}"

    def dump(self) -> Rows:
        """Loading a dump, beside a serde_json pass that keeps nothing and does not even read the file."""
        path = inputs.write_dump(self.folder / "dump.json")
        bare = [subprocess.check_output([self.podfit.with_name("bare-json"), path]) for _ in range(self.runs)]
        floor = statistics.median(map(float, bare))
        yield "GB", "Threads", "Whole process, s", "Times the bare pass", "Peak MiB"
        for threads in ("1", "2"):
            cost, size = self.median("place", path, "--threads", threads), path.stat().st_size / 1e9
            yield f"{size:.2f}", threads, f"{cost.seconds:.2f}", f"{cost.seconds / floor:.1f}", f"{cost.mib:,.0f}"

    def policies(self) -> Rows:
        """The whole process on `distinct`, beside the default profile."""
        path, linear = self.generated("distinct"), "request.cpu * free.cpu - 1e-9 * (free.memory - request.memory)"
        yield "Policy", "Times the profile"
        for policy in ("best-fit", "worst-fit", "first-fit", "dot-product", "random", linear, "score - free.cpu"):
            pairs = [[self.once("place", path, *it) for it in ([], [f"--policy={policy}"])] for _ in range(self.runs)]
            yield f"`{policy}`", f"{statistics.median(own.seconds / usual.seconds for usual, own in pairs):.1f}"

    def planning(self) -> Rows:
        """The whole process on `mixed`, which each question places first, beside `place`."""
        mixed, catalog = self.generated("mixed"), inputs.catalog(self.folder / "catalog.csv")
        copy = self.folder / "copy.json"
        copy.write_text(json.dumps(workloads.deployment(-1, 10, workloads.pod_spec(500, 1024))))
        questions: list[list[str | Path]] = [
            ["survive", "--by", ZONE],
            ["survive", "--by", HOST],
            ["headroom", "--of", copy],
            ["audit"],
            ["shrink"],
            ["grow", "--scale", "2", "--catalog", catalog],
        ]
        yield "Question", "Seconds", "Times `place`"
        place = self.median("place", mixed).seconds
        for question in questions:
            seconds, words = self.median(*question, mixed).seconds, (getattr(it, "name", it) for it in question)
            yield f"`{' '.join(map(str, words))}`", f"{seconds:.2f}", f"{seconds / place:.1f}"

    def gpus(self) -> Rows:
        """Device claims and gangs, whole process."""
        yield "Input", "Seconds", "Times `mixed`", "Peak MiB"
        mixed = self.median("place", self.generated("mixed")).seconds
        for make in (accelerators.devices, accelerators.gangs):
            cost = self.median("place", inputs.write(self.folder / f"{make.__name__}.json", make()))
            yield str(make.__doc__), f"{cost.seconds:.2f}", f"{cost.seconds / mixed:.1f}", f"{cost.mib:.0f}"

    def forecast(self) -> Rows:
        """The whole process for 12 months at 4%, on 500 nodes, buying from 50 types."""
        yield "Workload", "Seconds"
        catalog = inputs.catalog(self.folder / "catalog.csv")
        for name in ("uniform", "spread", "mixed"):
            cost = self.median("forecast", self.generated(name, 500), "--growth", "4%", "--catalog", catalog)
            yield f"`{name}`", f"{cost.seconds:.2f}"

    def autoscalers(self) -> Rows:
        """A day of load on 500 nodes and 15,000 pods, and once on ten times as many."""
        yield "Autoscaler", "Seconds", "At 5,000 nodes", "Ratio", "Peak MiB"
        for name in day.POOL_LABELS:
            small = self.median(*day.arguments(self.folder, 500, name), "--table", "timeline")
            large = self.once(*day.arguments(self.folder, 5000, name), "--table", "timeline")
            figures = small.seconds, large.seconds, large.seconds / small.seconds
            yield f"`{name}`", *(f"{it:.1f}" for it in figures), f"{large.mib:,.0f}"


def print_table(part: Callable[[], Rows]) -> None:
    print(f"\n{part.__doc__}\n")
    for index, row in enumerate(part()):
        print(f"| {' | '.join(row)} |", flush=True)
        if index == 0:
            print("|---" + "|--:" * (len(row) - 1) + "|")


def main() -> None:
    parts = ["race", "growth", "threads", "versions", "million", "cliffs", "dump", "planning", "gpus", "forecast"]
    parts += ["policies", "autoscalers", "scheduler_perf"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("podfit", type=Path, help="the binary, built for release")
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--runs", type=int, default=3, help="each figure is the median of so many")
    parser.add_argument("--keep", type=Path, help="a folder to leave the inputs in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.podfit.resolve(), arguments.keep or Path(folder), arguments.runs)
        for name in arguments.parts:
            print_table(getattr(bench, name))


if __name__ == "__main__":
    main()
