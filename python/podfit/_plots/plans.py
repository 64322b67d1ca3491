"""Pictures of headroom, growth, shrinkage and audits."""

from __future__ import annotations

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from .._table import Table
from .marks import BAD, COLOURS, MUTED, bars, figure, shares, stacks
from .placement import utilisation


def headroom(summary: Mapping[str, Any], before: Table, after: Table) -> Figure:
    return figure(utilisation(before, "Requested now"), utilisation(after, f"With {summary['copies']:,} more copies"))


def grow(summary: Mapping[str, Any], add: Table, nodes: Table) -> Figure:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in sorted(add, key=lambda row: -row["cost"]):
        counts[row["type"]][row["zone"] or "no zone"] += row["count"]
    zones = dict(zip(sorted({zone for zones in counts.values() for zone in zones}), itertools.cycle(COLOURS)))
    return figure(
        stacks("Nodes to add", counts, "types", "nodes", zones),
        bars("Cost", {"this answer": summary["cost"], "lower bound": summary["lower_bound"]}, "catalog's price"),
        utilisation(nodes, "Requested afterwards, by pool and zone"),
    )


def shrink(remove: Table, keep: Table, nodes: Table) -> Figure:
    reasons = Counter(re.sub(r"pod \S+?(?=:| )", "a pod", reason).partition(":")[0] for reason in keep["reason"])
    return figure(
        bars("Nodes that can go, by zone", Counter(zone or "no zone" for zone in remove["zone"]), "nodes"),
        bars("Why the others stay", reasons, "nodes", MUTED),
        utilisation(nodes, "Requested afterwards, by pool and zone"),
    )


def audit(findings: Table, skew: Table, resources: Table) -> Figure:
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
    return figure(
        stacks("Findings", rules, "rules", "findings", {"error": BAD, "warning": COLOURS[5], "info": MUTED}),
        stacks("Skew", skews, "constraints", "pods", {"allowed": COLOURS[0], "over maxSkew": BAD}),
        shares("Of all that is allocatable", used, "resources"),
    )
