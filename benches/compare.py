#!/usr/bin/env python3
"""Runs a release and this build in turn on the same inputs, and prints how many times as fast this one is.

Each figure is the median of the ratios of pairs, so that a machine whose speed drifts does not show in it.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import inputs
from run import WORKLOADS, Bench, Cost, Rows, print_table

Pairs = list[tuple[Cost, Cost]]


def gain(pairs: Pairs, figure: Callable[[Cost], float]) -> str:
    return f"{statistics.median(figure(old) / figure(new) for old, new in pairs):.2f}"


@dataclass(frozen=True)
class Comparison:
    old: Bench
    new: Bench

    def pairs(self, *arguments: str | Path) -> Pairs:
        return [(self.old.once(*arguments), self.new.once(*arguments)) for _ in range(self.new.runs)]

    def placing(self) -> Rows:
        """Times as fast as the release, on 5,000 nodes and 150,000 pods."""
        yield "Workload", "`placeSeconds`", "Whole process", "Pods a second"
        for name in WORKLOADS:
            pairs = self.pairs("place", self.new.generated(name))
            rate = 150_000 / statistics.median(new.placing for _, new in pairs)
            yield f"`{name}`", gain(pairs, lambda it: it.placing), gain(pairs, lambda it: it.seconds), f"{rate:,.0f}"

    def memory(self) -> Rows:
        """Peak memory on 50,000 nodes, once."""
        yield "Workload", "MiB", "Times the release's"
        for name in WORKLOADS:
            old, new = (it.once("place", self.new.generated(name, 50_000)) for it in (self.old, self.new))
            yield f"`{name}`", f"{new.mib:,.0f}", f"{new.mib / old.mib:.2f}"

    def saving(self) -> Rows:
        """Times as fast as the release: what `--save` adds to a run, and `loadSeconds` of the file that it wrote."""
        yield "Workload", "`--save`", "Loading"
        for name in ("mixed", "production"):
            path, saves, loads = self.new.generated(name), [], []
            for _ in range(self.new.runs):
                old, new = (save_and_load(it, path) for it in (self.old, self.new))
                saves.append(old[0] / new[0])
                loads.append(old[1] / new[1])
            yield f"`{name}`", f"{statistics.median(saves):.2f}", f"{statistics.median(loads):.2f}"

    def cliffs(self) -> Rows:
        """Times as fast as the release, on awkward inputs with 5,000 nodes."""
        yield "Input", "`placeSeconds`", "Whole process"
        cluster = inputs.nodes()
        nodes = inputs.write(self.new.folder / "nodes.json", cluster)
        for make in inputs.CLIFFS:
            pairs = self.pairs("place", nodes, inputs.write(self.new.folder / f"{make.__name__}.json", make(cluster)))
            yield str(make.__doc__), gain(pairs, lambda it: it.placing), gain(pairs, lambda it: it.seconds)


def save_and_load(bench: Bench, path: Path) -> tuple[float, float]:
    saved = bench.folder / "saved.json"
    saving = bench.once("place", path, "--table=quotas", "--save", saved)
    return saving.seconds - saving.loading - saving.placing, bench.once("place", saved).loading


def main() -> None:
    parts = ["placing", "memory", "saving", "cliffs"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the binary to compare with")
    parser.add_argument("podfit", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; default: all")
    parser.add_argument("--pairs", type=int, default=21)
    parser.add_argument("--keep", type=Path, help="a folder to leave the inputs in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        binaries = arguments.release, arguments.podfit
        both = Comparison(*(Bench(it.resolve(), arguments.keep or Path(folder), arguments.pairs) for it in binaries))
        for name in arguments.parts or parts:
            print_table(getattr(both, name))


if __name__ == "__main__":
    main()
