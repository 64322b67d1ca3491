"""A simulated cluster's nodes, pending pods and cost over time."""

from __future__ import annotations

from .._table import Table
from .marks import Panel, steps


def totals(timeline: Table, end: float) -> list[Panel]:
    """A panel for each that changes."""
    times = [*timeline["time"], max(end, timeline["time"][-1])]
    shown = ("Nodes", "nodes", "nodes"), ("Pending pods", "pending", "pods"), ("Cost", "cost", "an hour")
    return [
        steps(title, {column: (times, [*timeline[column], timeline[column][-1]])}, unit)
        for title, column, unit in shown
        if len(set(timeline[column])) > 1
    ]
