"""Pictures of a cluster, a placement and an explanation."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from .._table import Table
from .marks import BAD, LINES, MUTED, Panel, bars, beside, stacks

NOT_PLACED = "not placed"


def place(nodes: Table, pods: Table, gpus: Table | None = None) -> list[Panel]:
    shared = [fragmentation(gpus)] if gpus is not None and any(it is not None for it in gpus["fragmented"]) else []
    return [utilisation(nodes), *shared, spread(nodes, pods), *([failures(pods)] if "message" in pods.columns else [])]


def explain(summary: Mapping[str, Any], nodes: Table) -> list[Panel]:
    scored = sorted((node for node in nodes if node["scores"]), key=lambda node: -node["total"])
    scores = {node["name"]: node["scores"] for node in scored}
    return [
        stacks(f"Scores for {summary['pod']}", scores, "nodes", "weighted score"),
        bars(f"Why nodes refused {summary['pod']}", Counter(itertools.chain(*nodes["reasons"])), "nodes", BAD),
    ]


def utilisation(nodes: Table, title: str = "Requested, by pool and zone") -> Panel:
    """The largest groups of nodes, in the order of their names."""
    requested: dict[str, Counter[str]] = defaultdict(Counter)
    allocatable: dict[str, Counter[str]] = defaultdict(Counter)
    sizes: Counter[str] = Counter()
    for node in nodes:
        group = ", ".join(filter(None, (node["pool"], node["zone"]))) or "all nodes"
        sizes[group] += 1
        for totals, what in ((requested, "requested"), (allocatable, "allocatable")):
            totals[group].update({name: node[f"{name}_{what}"] for name in ("cpu", "memory")} | node[f"other_{what}"])
    wanted = {"cpu", "memory", *(name for totals in requested.values() for name in +totals)}
    rows = {
        f"{group} ({sizes[group]:,})": {
            name: requested[group][name] / whole for name, whole in (+allocatable[group]).items() if name in wanted
        }
        for group in sorted(sizes, key=lambda group: (-sizes[group] * (len(sizes) > 12), group))
    }
    return beside(title, rows, "groups", "%")


def fragmentation(gpus: Table) -> Panel:
    models: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for gpu in gpus:
        model = models[gpu["model"] or "no model"]
        model["allocated"] += gpu["allocated"]
        model["fragmented"] += gpu["fragmented"]
        model["usable"] += 1 - gpu["allocated"] - gpu["fragmented"]
    return stacks("GPUs, by model", models, "models", "GPUs", {"fragmented": BAD, "usable": MUTED})


def spread(nodes: Table, pods: Table) -> Panel:
    """The workloads with the most pods unplaced, then the largest. Without zones, they are split by pool."""
    by = "zone" if any(nodes["zone"]) else "pool"
    largest = sorted(domain for domain, _ in Counter(filter(None, nodes[by])).most_common(LINES))
    rest = "elsewhere" if largest else "placed"
    domains = {
        name: domain if domain in largest else rest for name, domain in zip(nodes["name"], nodes[by], strict=True)
    }
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    for namespace, workload, node, status in zip(
        *(pods[name] for name in ("namespace", "workload", "node", "status")), strict=True
    ):
        if status not in ("Removed", "Preempted", "Finished"):
            rows[f"{namespace}/{workload or '(bare pods)'}"][domains.get(node, rest) if node else NOT_PLACED] += 1
    order = sorted(rows, key=lambda name: (-rows[name][NOT_PLACED], -rows[name].total()))
    colours = {rest: MUTED, NOT_PLACED: BAD}
    return stacks(f"Pods of each workload, by {by}", {name: rows[name] for name in order}, "workloads", "pods", colours)


def failures(pods: Table) -> Panel:
    """A pod counts once for each reason that some node gave."""
    reasons: Counter[str] = Counter()
    for (status, message), count in Counter(zip(pods["status"], pods["message"], strict=True)).items():
        if status in ("Unschedulable", "Rejected", "Skipped"):
            reasons.update(dict.fromkeys(reasons_in(message or status), count))
    return bars("Why pods did not fit", reasons, "pods", BAD)


def reasons_in(message: str) -> list[str]:
    """The causes in a scheduler's or an API server's sentence, without the counts and names that vary."""
    if sentence := re.match(r"0/\d+ nodes are available: (.*?)\.(?: |$)", message):
        return [re.sub(r"^(\d+ )?(node\(s\) )?", "", reason) for reason in re.split(r", (?=\d+ )", sentence[1])]
    return [re.sub(r"^.*? is (forbidden|invalid): |, requested: .*", "", message)]
