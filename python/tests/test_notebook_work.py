"""Editing, tables as plain Python values, and plots."""

import collections
import json
import pickle
from pathlib import Path

import numpy
import pytest
from conftest import node, pod
from matplotlib import pyplot

import podfit

pytestmark = pytest.mark.filterwarnings("ignore::podfit.PodfitWarning")


@pytest.fixture(autouse=True)
def no_figure_stays_open():
    yield
    pyplot.close("all")


def names(axes) -> list[str]:
    return [label.get_text() for label in axes.get_yticklabels()]


def test_edits_show_in_a_comparison(shop: podfit.Cluster) -> None:
    edited = shop.scale(2, "deployment/checkout", namespace="shop").delete("sts/db", namespace="shop")
    rows = podfit.compare(shop, edited).workloads
    assert list(zip(rows["name"], rows["replicas_after"], strict=True)) == [("db", 0), ("checkout", 8)]
    with pytest.raises(podfit.UsageError, match="did you mean Deployment shop/web"):
        shop.get("deployment/web")


def test_dicts_go_wherever_a_table_does() -> None:
    nodes = [{"name": "a", "cpu": 4, "memory": "8Gi", "labels": {"node.kubernetes.io/instance-type": "small"}}]
    pods = {"name": ["web", "ads"], "cpu": ["500m", 1], "memory": [1 << 30, "1Gi"], "replicas": [2, None]}
    cluster = podfit.from_tables(nodes, pods).with_requests([{"workload": "web", "cpu": 0.25}])
    assert cluster.place().nodes["cpu_requested"] == [1.5]
    assert cluster.cost([{"type": "small", "cpu": 4, "memory": "8Gi", "price": 2}]).nodes["price"] == [2]
    assert cluster.audit(usage=[{"workload": "web", "cpu": 1}]).suggestions["cpu"] == ["1200m"]
    with pytest.raises(TypeError, match="a list of dicts"):
        podfit.from_tables(nodes[0])


def test_an_answer_of_prometheus_may_be_a_dict(shop: podfit.Cluster) -> None:
    path = Path("datasets/examples/shop-usage.json")
    assert shop.audit(usage=json.loads(path.read_text())).sizes.to_dict() == shop.audit(usage=path).sizes.to_dict()


def test_dicts_are_read_as_their_json_is() -> None:
    odd = pod('é"\\\n', priority=numpy.int64(3), tolerations=({"operator": "Exists"},), hostNetwork=False, x={1: None})
    odd["spec"]["containers"][0]["resources"] = collections.ChainMap({"requests": {"cpu": 0.5, "memory": 2**40}})
    assert [(it["name"], it["cpu"], it["memory"]) for it in podfit.load(odd).pods] == [('é"\\\n', 0.5, 2**40)]
    odd["spec"]["x"] = odd
    with pytest.raises(ValueError, match="holds itself"):
        podfit.load(odd)


def test_a_plot_takes_axes_and_a_filter(shop: podfit.Cluster) -> None:
    figure, axes = pyplot.subplots()
    assert shop.place().plot(ax=axes, filter=["web", "shop/c*"]) is figure
    assert names(axes) == ["shop/cache", "shop/web", "shop/checkout"] and len(figure.axes) == 1
    with pytest.raises(podfit.UsageError, match="nothing in this plot"):
        shop.plot(filter="absent")


def test_a_colour_has_one_meaning_in_a_figure(shop: podfit.Cluster) -> None:
    for result in (shop.place(), shop.simulate("fail general-a1")):
        legends = filter(None, (axes.get_legend() for axes in result.plot().axes))
        pairs = {(it.get_label(), it.get_facecolor()) for legend in legends for it in legend.get_patches()}
        assert len(pairs) == len({name for name, _ in pairs}) == len({colour for _, colour in pairs}) > 4


def test_every_outage_comes_before_a_larger_workload_that_stays_up() -> None:
    nodes = [{"name": name, "cpu": 64, "memory": "64Gi", "pods": 999, "labels": {"side": name}} for name in "abc"]
    single = [{"name": f"single{n}", "replicas": 1, "cpu": 0.1, "node_selector": {"side": "a"}} for n in range(9)]
    large = [{"name": f"large{n}", "replicas": 30, "cpu": 0.1} for n in range(30)]
    outage = podfit.from_tables(nodes, [row | {"memory": "1Mi"} for row in large + single]).simulate("fail a")
    assert names(outage.plot().axes[0])[:9] == [f"default/single{n}" for n in range(9)]


def test_a_sweep_draws_what_varies() -> None:
    def placed(cluster, pods, cpu, seed):
        return cluster.apply(pod(f"p{n}", cpu) for n in range(pods)).place(seed=seed)

    table = podfit.sweep(podfit.load(node("a")), placed, {"pods": [8, 2], "cpu": ["1", "2"], "seed": [0, 1]})
    axes = pickle.loads(pickle.dumps(table)).plot(y="placed").axes[0]
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[2, 2], [8, 4]], [[2, 2], [8, 2]]]
