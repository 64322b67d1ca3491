"""How a call runs: its seed, its threads, and who hears of its progress."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ._errors import UsageError
from ._policy import Callback, Policy, callback

Tick = Callable[[str, int, int], object]

_listener: ContextVar[Tick | None] = ContextVar("listener", default=None)


@dataclass(frozen=True)
class Run:
    seed: int | None
    threads: int | None
    tick: Tick
    policy: str | Callback | None
    sample: bool


@contextmanager
def progress(listener: Tick | None) -> Iterator[None]:
    """Sends the progress of the calls inside to `listener(stage, done, total)`, or with None nowhere.

    Otherwise a call that lasts over a second shows it on stderr, in a terminal or a notebook. `total` is 0 if it is
    unknown. An exception from the listener stops the call.

    >>> with podfit.progress(None):
    ...     plan = podfit.load("datasets/examples/shop").place()
    """
    token = _listener.set(listener or (lambda *_: None))
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def running(
    seed: int | None = None, threads: int | None = None, policy: Policy | None = None, sample: bool = False
) -> Iterator[Run]:
    for name, number in (("seed", seed), ("threads", threads)):
        if number is not None and not 0 <= number < 2**64:
            raise UsageError(f"{name} is {number}: expected a whole number from 0")
    if not (policy is None or isinstance(policy, str) or callable(policy)):
        raise UsageError(f"policy is a {type(policy).__name__}: expected a name, an expression or a function")
    # Threads would only queue for the interpreter, and call the function in no fixed order.
    chooser, threads = (callback(policy), 1) if callable(policy) else (policy, threads)
    line = _ProgressLine()
    try:
        yield Run(seed, threads, _listener.get() or line.show, chooser, sample)
    finally:
        line.clear()


class _ProgressLine:
    PATIENCE_SECONDS = 1.0

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._shown = ""

    def show(self, stage: str, done: int, total: int) -> None:
        seconds = time.monotonic() - self._started
        if seconds > self.PATIENCE_SECONDS and _is_watched():
            share = f" {done / total:.0%}" if total else ""
            self._replace(f"podfit: {stage or 'working'}{share}, {seconds:.0f}s")

    def clear(self) -> None:
        self._replace("")

    def _replace(self, text: str) -> None:
        if text != self._shown:
            print(f"\r{text:{len(self._shown)}}", end="" if text else "\r", file=sys.stderr, flush=True)
            self._shown = text


def _is_watched() -> bool:
    if sys.stderr is None or threading.current_thread() is not threading.main_thread():
        return False
    return sys.stderr.isatty() or "ipykernel" in sys.modules
