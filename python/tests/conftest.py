import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import pytest

import podfit

ROOT = Path(__file__).parents[2]
SHOP = "datasets/examples/shop"
Command = Callable[..., Any]

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def in_the_repository(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(ROOT)


@pytest.fixture(scope="session")
def shop() -> podfit.Cluster:
    return podfit.load(ROOT / SHOP)


@pytest.fixture(scope="session")
def command() -> Command:
    """Runs the command that the wheel installed, and gives its JSON result."""

    def run(*arguments: str | Path) -> Any:
        program = Path(sys.executable).with_name("podfit")
        done = subprocess.run([program, *arguments, "-o", "json"], capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1), done.stderr
        result = json.loads(done.stdout)
        assert result["ok"] == (done.returncode == 0)
        return result

    return run


def node(name: str, cpu: str = "4") -> dict[str, Any]:
    allocatable = {"cpu": cpu, "memory": "16Gi", "pods": "110"}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"allocatable": allocatable}}


def pod(name: str, cpu: str = "1", **spec: Any) -> dict[str, Any]:
    containers = [{"name": "main", "image": "app", "resources": {"requests": {"cpu": cpu}}}]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": containers, **spec}}
