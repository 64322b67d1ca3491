"""Manifests and tables on their way in."""

from __future__ import annotations

import datetime
import itertools
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, Protocol, TypeAlias

from . import _native
from ._errors import InputError, UsageError
from ._table import from_columns


class KubernetesObject(Protocol):
    """A model of the official Kubernetes client, or a resource of its dynamic client."""

    def to_dict(self) -> Any: ...


class ArrowStream(Protocol):
    """A data frame of pandas, polars or pyarrow, or anything else with the Arrow PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


StrPath: TypeAlias = str | os.PathLike[str]
Manifests: TypeAlias = "StrPath | bytes | Mapping[str, Any] | KubernetesObject | Iterable[Manifests]"
#: A path, a data frame, a list of dicts, or a dict of lists.
Rows: TypeAlias = StrPath | ArrowStream | Iterable[Mapping[str, Any]] | Mapping[str, Iterable[Any]]
NativeRows: TypeAlias = str | tuple[str, object] | None
Cloud: TypeAlias = Literal["eks", "gke", "aks"]
Autoscaler: TypeAlias = Literal["karpenter", "cluster-autoscaler"]
#: The least and the most nodes of each of cluster-autoscaler's groups.
Groups: TypeAlias = Mapping[str, tuple[int, int]]
#: Seconds, or text such as "1h30m".
Time: TypeAlias = float | str | datetime.timedelta


def seconds(time: Time) -> str:
    return str(time.total_seconds() if isinstance(time, datetime.timedelta) else time)


def manifests(sources: Iterable[Manifests]) -> list[str | tuple[str, bytes]]:
    """Paths, and named bytes. Objects that come one after another make one stream, with a line for each."""
    found: list[str | tuple[str, bytes]] = []
    for are_objects, group in itertools.groupby(_flattened(sources), lambda it: not isinstance(it, (str, bytes))):
        if are_objects:
            found.append(("<objects>", json_lines(group)))
        else:
            found.extend(("<text>", source) if isinstance(source, bytes) else str(source) for source in group)
    return found


def _flattened(sources: Iterable[Any]) -> Iterator[str | bytes | Mapping[str, Any]]:
    for source in sources:
        if type(source) is dict:
            yield source
        elif isinstance(source, str) and "\n" in source:
            yield source.encode()
        elif isinstance(source, str | os.PathLike):
            yield os.fspath(source)
        elif isinstance(source, bytes | Mapping):
            yield source
        elif hasattr(source, "__arrow_c_stream__"):
            raise TypeError("a data frame holds no manifests: pass it to from_tables(nodes=…, pods=…)")
        elif hasattr(source, "read"):
            content = source.read()
            yield content.encode() if isinstance(content, str) else content
        elif type(source).__module__.startswith("kubernetes"):
            yield _from_client(source)
        elif isinstance(source, Iterable):
            # An empty YAML document is loaded as None.
            yield from _flattened(item for item in source if item is not None)
        else:
            raise TypeError(f"expected a path, text, a dict or a Kubernetes object, not {type(source).__name__}")


def _from_client(model: Any) -> Mapping[str, Any]:
    """The client leaves `kind` out of a list's items and of objects built by hand, but their classes tell it."""
    kind = re.fullmatch(r"[A-Za-z]*?V\d+(?:(?:alpha|beta)\d+)?(\w+)", type(model).__name__)
    if kind is None:
        return dict(model.to_dict())
    client = sys.modules[type(model).__module__.partition(".")[0] + ".client"]
    return {"kind": kind[1], **client.ApiClient().sanitize_for_serialization(model)}


def json_lines(objects: Iterable[object]) -> bytes:
    return _native.json_lines(list(objects), _plain)


def _plain(value: object) -> object:
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if type(value).__module__.startswith("kubernetes"):
        return _from_client(value)
    raise InputError(f"<objects>: a manifest cannot hold a {type(value).__name__}", "<objects>")


def rows(name: str, table: Rows | None) -> NativeRows:
    """A path, or a named Arrow stream."""
    if table is None:
        return None
    if isinstance(table, str | os.PathLike):
        return os.fspath(table)
    if not hasattr(table, "__arrow_c_stream__"):
        table = from_columns({column: map(_cell, cells) for column, cells in _columns(name, table).items()})
    try:
        return f"<{name}>", _without_null_types(_with_one_type_a_column(table)).__arrow_c_stream__()
    except (TypeError, ValueError, OverflowError) as cause:
        raise InputError(f"<{name}>: {cause}", f"<{name}>") from cause


def _columns(name: str, table: Any) -> Mapping[str, Iterable[object]]:
    if isinstance(table, Mapping):
        if all(isinstance(cells, Iterable) and not isinstance(cells, str | Mapping) for cells in table.values()):
            return table
    elif isinstance(table, Iterable):
        records = list(table)
        if all(isinstance(record, Mapping) for record in records):
            return {key: [it.get(key) for it in records] for key in dict.fromkeys(itertools.chain(*records))}
    raise TypeError(f"{name}: expected a path, a data frame, a list of dicts or a dict of lists")


def _cell(cell: object) -> object:
    return json.dumps(cell, default=_plain) if isinstance(cell, Mapping | list | tuple) else cell


def usages(usage: Any) -> list[NativeRows]:
    """One table or several. An answer of Prometheus or a VerticalPodAutoscaler may come as a dict."""
    if isinstance(usage, Mapping) and ("data" in usage or "kind" in usage):
        return [("<usage>", json_lines([usage]))]
    if isinstance(usage, list | tuple) and not all(isinstance(it, Mapping) and "data" not in it for it in usage):
        return [table for part in usage for table in usages(part)]
    return [] if usage is None else [rows("usage", usage)]


def offers(
    catalog: Rows | None, prices: Rows | None, region: str | None, cloud: Cloud | None, spot: bool = False
) -> tuple[NativeRows, NativeRows, str | None, str | None, bool]:
    return rows("catalog", catalog), rows("prices", prices), region, cloud, spot


def autoscaling(name: Autoscaler | None, groups: Groups | None, startup: Time) -> tuple[str | None, list[str], str]:
    return name, [f"{group}={least}:{most}" for group, (least, most) in (groups or {}).items()], seconds(startup)


def loss(as_: str, require: str) -> tuple[bool, bool]:
    """Whether lost nodes are removed, and whether being available is enough."""
    if as_ not in ("fail", "remove") or require not in ("full", "available"):
        raise UsageError('expected as_ to be "fail" or "remove", and require to be "full" or "available"')
    return as_ == "remove", require == "available"


def _with_one_type_a_column(table: Any) -> Any:
    """pandas lets a column hold both `"500m"` and `2`, and Arrow does not."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(table, pandas.DataFrame):
        return table
    scalars = {str, int, float}
    kinds = {name: set(map(type, column.dropna())) for name, column in table.items() if column.dtype == object}
    return table.astype({name: "string" for name, held in kinds.items() if str in held and held <= scalars})


def _without_null_types(table: Any) -> Any:
    """polars exports its Null type with a buffer, which the Arrow specification and its Rust library do not allow."""
    polars = sys.modules.get("polars")
    if polars is None or not isinstance(table, polars.DataFrame):
        return table

    def typed(kind: Any) -> Any:
        if isinstance(kind, polars.Struct):
            return polars.Struct({field.name: typed(field.dtype) for field in kind.fields})
        if isinstance(kind, polars.List):
            return polars.List(typed(kind.inner))
        return polars.String if kind == polars.Null else kind

    return table.cast({name: typed(kind) for name, kind in table.schema.items()})


Columns: TypeAlias = Mapping[str, str] | Iterable[str]


def renames(columns: Columns) -> list[str]:
    if isinstance(columns, Mapping):
        return [f"{ours}={theirs}" for ours, theirs in columns.items()]
    return [columns] if isinstance(columns, str) else list(columns)
