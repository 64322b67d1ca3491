import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from operator import itemgetter
from pathlib import Path

import polars
import pytest
from conftest import SHOP, node, pod

import podfit

FIXTURES = Path(__file__).with_name("fixtures")


def test_a_cluster_never_changes(shop: podfit.Cluster) -> None:
    first = shop.place()
    shop.apply(node("spare"), pod("extra")).place()
    assert (len(shop.nodes), len(shop.pods), len(first.cluster.pods)) == (7, 0, 30)
    assert list(shop.place().pods) == list(first.pods)
    assert (sum(shop.workloads["ready"]), sum(first.cluster.workloads["ready"])) == (0, 28)


def test_each_library_gets_the_same_table(shop: podfit.Cluster) -> None:
    pods = shop.place().pods
    assert pods.to_arrow().to_pydict(maps_as_pydicts="strict") == pods.to_dict()
    assert pods.to_polars().drop("other_requests").to_dicts() == pods.to_arrow().drop(["other_requests"]).to_pylist()
    frame = pods.to_pandas().set_index("name")
    assert frame.loc["recommender-0", ["cpu", "other_requests"]].tolist() == [2.0, {"nvidia.com/gpu": 1}]
    assert pickle.loads(pickle.dumps(pods)).to_dict() == pods.to_dict()
    assert shop.pods.to_polars().schema["cpu"] == polars.Float64


def test_pickles_and_saved_files_give_the_same_answers(shop: podfit.Cluster, tmp_path: Path) -> None:
    release = Path(SHOP, "shop.yaml").read_text().replace("web:1.4", "web:1.5")
    for cluster in (shop, shop.place().cluster, shop.place().cluster.apply(release)):
        cluster.save(tmp_path / "saved.json")
        for copy in (pickle.loads(pickle.dumps(cluster)), podfit.load(tmp_path / "saved.json")):
            for table in ("pods", "nodes"):
                copied, own = (sorted(it.place().table(table), key=itemgetter("name")) for it in (copy, cluster))
                assert copied == own


def test_the_first_releases_pickle_still_opens() -> None:
    cluster = pickle.loads((FIXTURES / "shop-0.1.0.pickle").read_bytes())
    assert (len(cluster.nodes), cluster.pods["status"].count("Running")) == (7, 28)
    assert cluster.place().pods["name"] == ["cache-3", "recommender-2"]


def test_a_pickle_of_the_second_format_still_has_its_digests() -> None:
    cluster = pickle.loads((FIXTURES / "shop-2.pickle").read_bytes())
    release = (FIXTURES.parents[2] / "datasets/examples/shop/shop.yaml").read_text()
    assert cluster.apply(release).place().summary["removed"] == 0
    changed = release.replace("containers:", "enableServiceLinks: false\n      containers:")
    assert "Complete" in cluster.apply(changed).place().workloads["rollout"]


def test_helm_says_which_hooks_run() -> None:
    hook = pod("migrate")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-upgrade"}
    with pytest.warns(podfit.PodfitWarning, match="assumed-install"):
        assert podfit.load([node("a"), hook]).place().pods["name"] == []
    assert podfit.load([node("a"), hook], helm="upgrade").place().pods["name"] == ["migrate"]


def test_a_later_format_is_refused(shop: podfit.Cluster) -> None:
    with pytest.raises(podfit.InputError, match="later podfit"):
        podfit.Cluster().__setstate__(shop.__getstate__() | {"format": 99})


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads() -> None:
    objects = [node(f"node-{index}") for index in range(3000)] + [pod(f"pod-{index}") for index in range(3000)]

    def place() -> None:
        assert podfit.load(objects, threads=2).place(threads=2).summary["placed"] == 3000

    place()
    child = multiprocessing.get_context("fork").Process(target=place, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("threads", [1, 2])
def test_no_more_threads_are_started_than_were_allowed(threads: int) -> None:
    script = f"""
import pathlib, podfit
nodes = [dict(name="node", count=100, cpu=64, memory="64Gi")]
pods = [dict(name=f"job-{{at}}", cpu=1, memory="1Gi", arrival=at, departure=at + 60) for at in range(5000)]
assert podfit.load(nodes=nodes, pods=pods, threads={threads}).replay(threads={threads}).ok
print(sum(it.read_text().startswith("podfit-") for it in pathlib.Path("/proc/self/task").glob("*/comm")))
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) == threads - 1


def test_python_runs_during_work_and_ctrl_c_stops_it(tmp_path: Path) -> None:
    """The engine waits on a pipe that only Python code can fill, so this ends only if the lock is released."""
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with the signal ignored

    def feed_and_interrupt(*_: object) -> None:
        pipe.write_text(Path(SHOP, "nodes.yaml").read_text())
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), podfit.progress(feed_and_interrupt):
        podfit.load(pipe)


def test_a_long_run_reports_progress_and_can_be_stopped() -> None:
    nodes = polars.DataFrame({"name": ["n"], "count": [50_000], "cpu": [64], "memory": ["256Gi"]})
    pods = polars.DataFrame({"name": ["web"], "replicas": [5_000_000], "cpu": [0.1], "memory": ["1Gi"]})
    cluster, stages = podfit.from_tables(nodes, pods), []

    def stop(stage: str, done: int, total: int) -> None:
        if stage:
            stages.append((stage, done <= total or total == 0))
            raise TimeoutError

    with pytest.raises(TimeoutError), podfit.progress(stop):
        cluster.place()
    assert len(stages) == 1 and stages[0][1]


def test_users_text_stays_text_in_html() -> None:
    labelled = node("a") | {"metadata": {"name": "a", "labels": {"topology.kubernetes.io/zone": "z"}}}
    plan = podfit.load(labelled, pod("<script>alert(1)</script>", cpu="64")).place()
    for html in (plan._repr_html_(), plan.pods._repr_html_()):
        assert "&lt;script&gt;" in html and "<script" not in html
    assert "1 node" in plan.cluster._repr_html_()
