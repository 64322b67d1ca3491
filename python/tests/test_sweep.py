import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import distributed
import numpy
from conftest import pod

import podfit

GRID = {"cpu": ["1", "lots", "64"], "seed": range(2)}
EXPECTED = [29, 29, None, None, 28, 28]


def with_a_pod(cluster: podfit.Cluster, cpu: str, seed: int) -> podfit.Result:
    return cluster.apply(pod("extra", cpu)).place(seed=seed)


def whereabouts(cluster: podfit.Cluster, index: int) -> dict[str, int]:
    """Each copy of the cluster is kept, so that no later one can take its address."""
    COPIES.append(cluster)
    return {"process": os.getpid(), "copy": id(cluster)}


COPIES: list[podfit.Cluster] = []


def test_a_scenario_that_raises_is_a_row_and_the_others_are_kept(shop: podfit.Cluster) -> None:
    table = podfit.sweep(shop, with_a_pod, GRID)
    assert table.columns[:3] == ["cpu", "seed", "ok"] and table.columns[-1] == "error"
    assert table.to_polars()["placed"].to_list() == EXPECTED
    assert [error and error.split(":")[0] for error in table["error"]] == [None] * 2 + ["InputError"] * 2 + [None] * 2


def test_any_values_make_a_table(shop: podfit.Cluster) -> None:
    table = podfit.sweep(shop, lambda _, x: {"x": x, "mixed": [1, "a", 2.5][x]}, [{"x": x} for x in numpy.arange(3)])
    assert table.to_dict() == {"x": [0, 1, 2], "x_result": [0, 1, 2], "mixed": ["1", "a", "2.5"], "error": [None] * 3}
    assert podfit.sweep(shop, lambda _, x: x, {"x": [1, 1.5]}).to_polars()["result"].to_list() == [1.0, 1.5]
    assert len(podfit.sweep(shop, with_a_pod, {"cpu": []}).to_pandas()) == 0


def test_each_process_gets_the_cluster_once(shop: podfit.Cluster) -> None:
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert podfit.sweep(shop, with_a_pod, GRID, executor=pool)["placed"] == EXPECTED
        table = podfit.sweep(shop, whereabouts, {"index": range(40)}, executor=pool)
    assert len(set(zip(table["process"], table["copy"], strict=True))) == len(set(table["process"])) <= 2


class Elsewhere(Executor):
    """Works as another machine would, where the caller's files are not."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        arguments = tuple(each / "elsewhere" if isinstance(each, Path) else each for each in arguments)
        future: Future[Any] = Future()
        future.set_result(function(*pickle.loads(pickle.dumps(arguments))))
        return future


def test_a_worker_on_another_machine_is_sent_the_cluster(shop: podfit.Cluster) -> None:
    assert podfit.sweep(shop, with_a_pod, GRID, executor=Elsewhere())["placed"] == EXPECTED


def test_no_row_is_lost_when_a_dask_worker_is_killed(shop: podfit.Cluster, tmp_path: Path) -> None:
    killed = tmp_path / "killed"

    def scenario(cluster: podfit.Cluster, seed: int) -> dict[str, int]:
        if seed == 7 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return {"placed": cluster.place(seed=seed).summary["placed"], "process": os.getpid(), "copy": id(cluster)}

    local = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with local, distributed.Client(local) as client:
        table = podfit.sweep(shop, scenario, {"seed": range(24)}, executor=client)
    assert killed.exists()
    assert (table["seed"], table["error"], table["placed"]) == (list(range(24)), [None] * 24, [28] * 24)
    assert len(set(zip(table["process"], table["copy"], strict=True))) == len(set(table["process"]))
