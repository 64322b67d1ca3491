"""Pictures of headroom, growth, shrinkage and audits."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from .._table import Table
from .marks import BAD, MUTED, WORRYING, Panel, bars, beside, stacks
from .placement import utilisation


def headroom(summary: Mapping[str, Any], before: Table, after: Table) -> list[Panel]:
    return [utilisation(after, f"With {summary['copies']:,} more copies"), utilisation(before, "Requested now")]


def grow(summary: Mapping[str, Any], add: Table, nodes: Table) -> list[Panel]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in sorted(add, key=lambda row: -row["cost"]):
        counts[row["type"]][row["zone"] or "no zone"] += row["count"]
    return [
        stacks("Nodes to add", counts, "types", "nodes"),
        bars("Cost", {"this answer": summary["cost"], "lower bound": summary["lower_bound"]}, "catalog's price"),
        utilisation(nodes, "Requested afterwards, by pool and zone"),
    ]


def shrink(remove: Table, keep: Table, nodes: Table) -> list[Panel]:
    reasons = Counter(re.sub(r"pod \S+?(?=:| )", "a pod", reason).partition(":")[0] for reason in keep["reason"])
    return [
        bars("Nodes that can go, by zone", Counter(zone or "no zone" for zone in remove["zone"]), "nodes"),
        bars("Why the others stay", reasons, "nodes", MUTED),
        utilisation(nodes, "Requested afterwards, by pool and zone"),
    ]


def audit(findings: Table, skew: Table, resources: Table, sizes: Table) -> list[Panel]:
    rules: dict[str, Counter[str]] = defaultdict(Counter)
    for rule, severity in zip(findings["rule"], findings["severity"], strict=True):
        rules[rule][severity] += 1
    skews = {
        f"{row['namespace']}/{row['name']}, {row['topology_key'].rpartition('/')[2]}": {
            "allowed": min(row["skew"], row["max_skew"]),
            "over maxSkew": max(0, row["skew"] - row["max_skew"]),
        }
        for row in sorted(skew, key=lambda row: (row["max_skew"] - row["skew"], -row["skew"]))
        if row["skew"]
    }
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for row in resources:
        totals[row["resource"]].update({part: row[part] for part in ("allocatable", "requested", "stranded")})
    used = {
        name: {part: total[part] / total["allocatable"] for part in ("requested", "stranded")}
        for name, total in totals.items()
        if total["allocatable"]
    }
    return [
        use(sizes, "cpu", 1, "cores"),
        use(sizes, "memory", 1 << 30, "GiB"),
        stacks("Findings", rules, "rules", "findings", {"error": BAD, "warning": WORRYING, "info": MUTED}),
        stacks("Skew", skews, "constraints", "pods", {"over maxSkew": BAD}),
        beside("Of all that is allocatable", used, "resources", "%"),
    ]


def use(sizes: Table, resource: str, scale: int, unit: str) -> Panel:
    """The containers whose replicas together would change most come first."""
    own = [row for row in sizes if row["resource"] == resource]
    parts = {"request": "requested", "used": "used", "peak": "peak use", "proposed": "proposed"}
    if all(row["used"] == row["peak"] for row in own):
        del parts["peak"]
    rows = {
        f"{row['namespace']}/{row['workload']}, {row['container']}": {
            name: row[column] / scale for column, name in parts.items() if row[column] is not None
        }
        for row in sorted(own, key=lambda row: -row["replicas"] * abs(row["request"] - row["proposed"]))
    }
    return beside(f"Use of {resource} against its request", rows, "containers", f"{unit} for one replica")
