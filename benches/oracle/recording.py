"""Where the answers to a scenario are kept: beside it as NAME.expected.json, gzipped if the scenario is."""

from __future__ import annotations

import gzip
import json
from pathlib import Path
from typing import Any


def path_of(scenario: Path) -> Path:
    suffix = ".expected.json.gz" if scenario.suffix == ".gz" else ".expected.json"
    return scenario.with_name(scenario.name.split(".")[0] + suffix)


def read(scenario: Path) -> Any:
    """Also takes a plain recording of a gzipped scenario."""
    path = path_of(scenario)
    if path.suffix == ".gz" and path.exists():
        return json.loads(gzip.decompress(path.read_bytes()))
    return json.loads(path.with_name(path.name.removesuffix(".gz")).read_bytes())


def write(scenario: Path, answers: dict[str, Any]) -> None:
    """One answer a line, so that a new recording gives a readable diff."""
    rows = (f"{json.dumps(key)}:{json.dumps(value, separators=(',', ':'))}" for key, value in answers.items())
    data = ("{\n" + ",\n".join(rows) + "\n}\n").encode()
    path = path_of(scenario)
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
