"""Pictures of a diff, a bill, a forecast and a sweep."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from .._table import Table
from .marks import MUTED, Panel, beside, curves, literal, stacks, steps

GIB = 1 << 30


def diff(workloads: Table, pools: Table, quotas: Table) -> list[Panel]:
    def sizes(resource: str, scale: int) -> dict[str, dict[str, float]]:
        rows = {
            f"{row['namespace']}/{row['name']}": {
                when: row[f"{resource}_{when}"] / scale for when in ("before", "after")
            }
            for row in workloads
            if row[f"{resource}_before"] != row[f"{resource}_after"]
        }
        return dict(sorted(rows.items(), key=lambda entry: -abs(entry[1]["before"] - entry[1]["after"])))

    def levels(named: Mapping[str, Mapping[str, float]], capacity: str) -> dict[str, dict[str, float]]:
        wholes = {"before": f"{capacity}_before", "peak": capacity, "after": capacity}
        return {
            name: {when: row[when] / row[whole] for when, whole in wholes.items() if row[whole]}
            for name, row in named.items()
            if len({(row[when], row[whole]) for when, whole in wholes.items()}) > 1
        }

    of_pools = {f"{row['pool'] or 'no pool'}, {row['resource']}": row for row in pools if row["resource"] != "pods"}
    of_quotas = {f"{row['namespace']}/{row['name']}, {row['resource']}": row for row in quotas}
    colours = {"before": MUTED}
    return [
        beside("Requested of each pool", levels(of_pools, "allocatable"), "rows", "%", colours),
        beside("Used of each quota", levels(of_quotas, "hard"), "rows", "%", colours),
        beside("Cpu of all replicas", sizes("cpu", 1), "workloads", "cores", colours),
        beside("Memory of all replicas", sizes("memory", GIB), "workloads", "GiB", colours),
    ]


def cost(summary: Mapping[str, Any], costs: Table) -> list[Panel]:
    def parts(row: Mapping[str, Any]) -> dict[str, float]:
        rest = row["requested"] - row["cpu_cost"] - row["memory_cost"]
        return {"cpu": row["cpu_cost"], "memory": row["memory_cost"], "accelerators": round(rest, 6)}

    groups = {row["group"]: parts(row) for row in costs} | {"(idle)": {"idle": summary["idle"]}}
    groups = dict(sorted(groups.items(), key=lambda entry: -sum(entry[1].values())))
    used = {row["group"]: {it: row[it] for it in ("requested", "used")} for row in costs if row["used"] is not None}
    return [
        stacks(f"Cost by {summary['by']}", groups, "groups", "an hour", {"idle": MUTED}),
        beside("Cost of requests and of use", used, "groups", "an hour"),
    ]


def forecast(summary: Mapping[str, Any], months: Table) -> list[Panel]:
    def demand(resource: str, scale: int) -> dict[str, tuple[list[float], list[float]]]:
        columns = {"requested": resource, "allocatable": f"{resource}_allocatable"}
        return {name: (months["month"], [it / scale for it in months[column]]) for name, column in columns.items()}

    full = "not full by then" if summary["full_at"] is None else f"full in month {summary['full_at']}"
    bill = {"bill": (months["month"], months["cost"])} if summary["cost_unit"] == "hour" else {}
    return [
        steps(f"Cpu: {full}", demand("cpu", 1), "cores", "month"),
        steps("Memory", demand("memory", GIB), "GiB", "month"),
        steps("Nodes", {"nodes": (months["month"], months["nodes"])}, "nodes", "month"),
        steps("Cost", bill, "an hour", "month"),
    ]


def sweep(table: Table, x: str, others: Sequence[str], outcomes: Sequence[str]) -> list[Panel]:
    """A line for each combination of the `others`. Scenarios that meet in one point, as seeds do, make a band."""
    rows = list(table)
    is_numeric = all(isinstance(row[x], int | float) for row in rows)

    def panel(outcome: str) -> Panel:
        series: dict[str, dict[Any, list[float]]] = defaultdict(lambda: defaultdict(list))
        for row in sorted(rows, key=lambda row: row[x] if is_numeric else 0):
            if row[outcome] is not None:
                place = row[x] if is_numeric else literal(row[x])
                series[", ".join(f"{name}={row[name]}" for name in others)][place].append(row[outcome])
        return curves(outcome, series, x)

    return [panel(outcome) for outcome in outcomes]
