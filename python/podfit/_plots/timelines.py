"""Pictures of a simulation, of lost domains and of a replay."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict

from matplotlib.figure import Figure

from .._table import Table
from .marks import BAD, COLOURS, bars, figure, stacks, steps


def simulate(readiness: Table, evictions: Table) -> Figure:
    """The workloads that fell furthest come first."""
    samples = defaultdict(list)
    for row in readiness:
        samples[f"{row['namespace']}/{row['name']}"].append(row)
    names = sorted(samples, key=lambda name: min(row["ready"] for row in samples[name]) - samples[name][0]["ready"])

    def over_time(column: str) -> dict[str, tuple[list[float], list[float]]]:
        return {
            name: ([row["time"] for row in samples[name]], [row[column] for row in samples[name]]) for name in names
        }

    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for row in evictions:
        causes[f"{row['namespace']}/{row['name']}"][row["reason"]] += row["pods"]
    most_first = dict(sorted(causes.items(), key=lambda entry: -entry[1].total()))
    colours = dict(zip(sorted(set(evictions["reason"])), itertools.cycle(COLOURS)))
    return figure(
        steps("Ready replicas", over_time("ready"), "pods"),
        steps("Skew of ready replicas over zones", over_time("zone_skew"), "pods")
        if any(readiness["zone_skew"])
        else None,
        stacks("Evictions, by cause", most_first, "workloads", "pods", colours),
    )


def survive(domains: Table, workloads: Table) -> Figure:
    worst_first = sorted(domains, key=lambda row: (-row["stranded"], -row["displaced"]))
    fates = {row["domain"]: {fate: row[fate] for fate in ("replaced", "stranded")} for row in worst_first}
    stranded: Counter[str] = Counter()
    for row in workloads:
        stranded |= {f"{row['namespace']}/{row['name']}": row["stranded"]}
    return figure(
        stacks("Pods displaced by each loss", fates, "domains", "pods", {"replaced": COLOURS[0], "stranded": BAD}),
        bars("Stranded in each workload's worst case", stranded, "pods", BAD),
    )


def replay(utilisation: Table) -> Figure:
    times, counts = utilisation["time"], ("running", "waiting")
    shares = {name: (times, utilisation[name]) for name in utilisation.columns if name not in ("time", *counts)}
    return figure(
        steps("Requested", shares, "%"), steps("Pods", {name: (times, utilisation[name]) for name in counts}, "pods")
    )
