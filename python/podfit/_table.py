"""Tables on their way out."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


class Table:
    """Rows under named columns. Any library that speaks Arrow takes it as it is.

    >>> nodes = podfit.load("datasets/examples/shop").nodes
    >>> len(nodes), nodes["name"][0]
    (7, 'general-a1')
    >>> nodes.to_polars()["cpu_allocatable"].sum()
    32.0
    """

    __slots__ = ("_table",)

    def __init__(self, table: _native.Table) -> None:
        self._table = table

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return self._table.names()

    def to_polars(self) -> polars.DataFrame:
        """The table as a polars data frame."""
        frame: polars.DataFrame = require("polars", "polars").DataFrame(self)
        return frame

    def to_pandas(self) -> pandas.DataFrame:
        """The table as a pandas data frame. This takes pyarrow too."""
        require("pandas", "pandas")
        frame: pandas.DataFrame = self.to_arrow().to_pandas(maps_as_pydicts="strict")
        return frame

    def to_arrow(self) -> pyarrow.Table:
        """The table as a pyarrow table."""
        return require("pyarrow", "pandas").table(self)

    def to_dict(self) -> dict[str, list[Any]]:
        """Each column as a list, which takes no other library."""
        return {name: self[name] for name in self.columns}

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.stream()

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, column: str) -> list[Any]:
        """One column as a list."""
        return self._table.column(column)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each row as a dict."""
        columns = self.to_dict()
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        return from_columns, (self.to_dict(),)

    def __repr__(self) -> str:
        return self._table.text().rstrip("\n")

    def _repr_html_(self) -> str:
        return self._table.html()


def from_columns(columns: Mapping[str, Iterable[object]]) -> Table:
    return Table(_native.Table([(name, [_plain(cell) for cell in cells]) for name, cells in columns.items()]))


def _plain(cell: object) -> object:
    """A numpy scalar as the Python value that it stands for."""
    return cell.item() if getattr(cell, "shape", None) == () and hasattr(cell, "item") else cell


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as missing:
        missing.add_note(f"pip install 'podfit[{extra}]' brings it")
        raise
