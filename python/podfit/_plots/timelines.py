"""Pictures of a simulation, of lost domains and of a replay."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict

from .._table import Table
from .marks import BAD, MUTED, WORRYING, Panel, Series, bars, spans, stacks, steps
from .placement import fragmentation
from .totals import totals

WHOLE, FEWER, DOWN = "ready", "fewer ready", "none ready"


def simulate(workloads: Table, readiness: Table, evictions: Table, timeline: Table) -> list[Panel]:
    """The workloads that were down longest come first, and then those that lost the largest share."""
    end = max(readiness["time"], default=0)
    wanted = {f"{row['namespace']}/{row['name']}": min(row["initial_ready"], row["desired"]) for row in workloads}
    samples = defaultdict(list)
    for row in readiness:
        samples[f"{row['namespace']}/{row['name']}"].append(row)

    def states(name: str) -> list[tuple[float, str]]:
        return [
            (row["time"], WHOLE if row["ready"] >= wanted.get(name, 0) else FEWER if row["ready"] else DOWN)
            for row in samples[name]
        ]

    def suffering(name: str) -> tuple[bool, float, float]:
        periods = itertools.pairwise([*states(name), (end + 1, WHOLE)])
        down = [stop - start for (start, state), (stop, _) in periods if state == DOWN]
        return bool(down), sum(down), 1 - min(row["ready"] for row in samples[name]) / (wanted.get(name) or 1e-9)

    names = sorted(samples, key=suffering, reverse=True)

    def over_time(column: str, least: int) -> dict[str, Series]:
        return {
            name: ([row["time"] for row in samples[name]], [row[column] for row in samples[name]])
            for name in names
            if any(row[column] and row["ready"] >= least for row in samples[name])
        }

    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for row in evictions:
        causes[f"{row['namespace']}/{row['name']}"][row["reason"]] += row["pods"]
    hurt = {name: states(name) for name in names if any(state != WHOLE for _, state in states(name))}
    return [
        spans("Workloads that suffered most", hurt, end, {WHOLE: MUTED, FEWER: WORRYING, DOWN: BAD}),
        steps("Ready replicas", over_time("ready", 1), "pods"),
        *totals(timeline, end),
        steps("Skew of ready replicas over zones", over_time("zone_skew", 2), "pods"),
        stacks("Evictions, by cause", dict(sorted(causes.items(), key=lambda it: -it[1].total())), "workloads", "pods"),
    ]


def survive(domains: Table, workloads: Table) -> list[Panel]:
    worst_first = sorted(domains, key=lambda row: (-row["stranded"], -row["displaced"]))
    fates = {row["domain"]: {fate: row[fate] for fate in ("replaced", "stranded")} for row in worst_first}
    stranded: Counter[str] = Counter()
    for row in workloads:
        stranded |= {f"{row['namespace']}/{row['name']}": row["stranded"]}
    return [
        stacks("Pods displaced by each loss", fates, "domains", "pods", {"stranded": BAD}),
        bars("Stranded in each workload's worst case", stranded, "pods", BAD),
    ]


def replay(utilisation: Table) -> list[Panel]:
    times, counts = utilisation["time"], ("running", "waiting")
    shares = {name: (times, utilisation[name]) for name in utilisation.columns if name not in ("time", *counts)}
    return [
        steps("Requested", shares, "%"),
        steps("Pods", {name: (times, utilisation[name]) for name in counts}, "pods"),
    ]


def inflated(curve: Table, gpus: Table) -> list[Panel]:
    arrived = [100 * share for share in curve["arrived"]]
    shares = {name: (arrived, curve[name]) for name in ("allocated", "fragmented")}
    return [steps("Share of the GPUs", shares, "%", "arrived, % of the GPUs"), fragmentation(gpus)]
