"""What can go wrong, and what is merely worth knowing."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable


class PodfitError(Exception):
    """Any failure. Each attribute is None where it does not apply.

    Attributes:
        file: The file, or the argument, that was at fault.
        line: The line of a manifest or the row of a table, counted from 1.
        object: The object, such as `Deployment shop/web`.
        field: The path of the field in the object, or the column of a table.
    """

    def __init__(
        self,
        message: str,
        file: str | None = None,
        line: int | None = None,
        object: str | None = None,
        field: str | None = None,
    ) -> None:
        super().__init__(message)
        self.file, self.line, self.object, self.field = file, line, object, field


class InputError(PodfitError, ValueError):
    """A manifest, table or event is malformed or invalid."""


class LimitError(InputError):
    """The input is past one of the stated limits."""


class UsageError(PodfitError, ValueError):
    """An option has a wrong value, or names something that is not there."""


class FileError(PodfitError, OSError):
    """A file could not be read or written."""


class InternalError(PodfitError, RuntimeError):
    """A bug in podfit. Clusters never change, so those at hand can still be used."""


class PodfitWarning(UserWarning):
    """Something that bears on the answer and is missing from the input or not modelled.

    Attributes:
        code: A stable name for the cause, such as `resource-claims`.
        message: What it means for the answer.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PodfitWarning) and self.args == other.args

    def __hash__(self) -> int:
        return hash(self.args)


def announce(known: Iterable[PodfitWarning], found: Iterable[tuple[str, str]]) -> list[PodfitWarning]:
    """All the warnings. Those that are not yet known also go through `warnings`, as from the user's own line."""
    every = list(known)
    for warning in (PodfitWarning(code, message) for code, message in found):
        if warning not in every:
            every.append(warning)
            warnings.warn(warning, stacklevel=_depth_in_package())
    return every


def _depth_in_package() -> int:
    frame, depth = inspect.currentframe(), 0
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, depth = frame.f_back, depth + 1
    return depth
