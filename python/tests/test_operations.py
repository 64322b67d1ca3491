"""Each question gives the command's answer, and draws."""

import re
from collections.abc import Callable

import matplotlib.pyplot
import pytest
from conftest import SHOP, Command

import podfit

ZONE = "topology.kubernetes.io/zone"
CATALOG, SEARCH = "datasets/examples/catalog.csv", "datasets/examples/search.yaml"
NEXT, USAGE = "datasets/examples/shop-next.yaml", "datasets/examples/shop-usage.json"
NODES, PODS = "datasets/examples/tables/nodes.csv", "datasets/examples/tables/pods.csv"

QUESTIONS: dict[str, Callable[[podfit.Cluster], podfit.Result]] = {
    "place --seed 3 --scale 1.5": lambda shop: shop.scale(1.5).place(seed=3),
    "explain --pod shop/web-3": lambda shop: shop.explain("shop/web-3"),
    "simulate --do fail_general-a1 --startup 20s": lambda shop: shop.simulate("fail general-a1", startup=20),
    f"survive --by {ZONE} --as remove": lambda shop: shop.survive(by=ZONE, as_="remove"),
    f"headroom --of {SEARCH}": lambda shop: shop.headroom(SEARCH),
    f"grow --catalog {CATALOG} --reserve 50%": lambda shop: shop.grow(CATALOG, reserve=0.5),
    f"grow --catalog {CATALOG} --max-types 1 --balance-zones": lambda shop: shop.grow(
        CATALOG, max_types=1, balance_zones=True
    ),
    f"shrink --catalog {CATALOG} --replace --survive {ZONE} --require available --as remove": lambda shop: shop.shrink(
        CATALOG, replace=True, survive=ZONE, require="available", as_="remove"
    ),
    f"simulate --do upgrade_--all --cloud aks --fail-on downtime --catalog {CATALOG}": lambda shop: shop.simulate(
        "upgrade --all", cloud="aks", fail_on="downtime", catalog=CATALOG
    ),
    f"survive --by {ZONE} --autoscaler karpenter": lambda shop: shop.survive(ZONE, autoscaler="karpenter"),
    f"grow --scale 2 --autoscaler karpenter --catalog {CATALOG} --node-startup 90": lambda shop: shop.scale(2).grow(
        CATALOG, autoscaler="karpenter", node_startup=90
    ),
    "shrink --autoscaler cluster-autoscaler --group general=5:9": lambda shop: shop.shrink(
        autoscaler="cluster-autoscaler", groups={"general": (5, 9)}
    ),
    "shrink --pack": lambda shop: shop.shrink(pack=True),
    f"audit --fail-on error --usage {USAGE} --cpu p90 --min-cpu 0.2 --keep-limits --savings": lambda shop: shop.audit(
        fail_on="error", usage=USAGE, cpu="p90", min_cpu=0.2, keep_limits=True, savings=True
    ),
    f"diff --head {NEXT} --base {SHOP}/shop.yaml --catalog {CATALOG}": lambda shop: shop.diff(
        NEXT, f"{SHOP}/shop.yaml", catalog=CATALOG
    ),
    f"cost --catalog {CATALOG} --by workload --usage {USAGE}": lambda shop: shop.cost(
        CATALOG, by="workload", usage=[USAGE]
    ),
    "forecast --months 2 --growth 9% --growth shop/web=0.5": lambda shop: shop.forecast(
        2, growth={"": "9%", "shop/web": 0.5}
    ),
    f"replay --node-table {NODES} --pod-table {PODS}": lambda shop: shop.apply(nodes=NODES, pods=PODS).replay(),
}


def camel_case(row):
    return {re.sub("_(.)", lambda letter: letter[1].upper(), name): value for name, value in row.items()}


@pytest.mark.filterwarnings("ignore::podfit.PodfitWarning")
@pytest.mark.parametrize("line", QUESTIONS, ids=lambda line: line.split()[0])
def test_python_and_the_command_agree(line: str, shop: podfit.Cluster, command: Command) -> None:
    result, printed = QUESTIONS[line](shop), command(*(word.replace("_", " ") for word in line.split()), SHOP)
    assert result.ok == printed["ok"]
    for name, value in camel_case(result.summary).items():
        assert name.endswith("Seconds") or printed["summary"][name] == value
    for name in result.tables:
        assert [camel_case(row) for row in getattr(result, name)] == printed[name]
        assert len(result.table(name).to_polars()) == len(printed[name])
    figure = result.plot()
    figure.canvas.draw()
    assert any(axes.has_data() for axes in figure.axes)
    matplotlib.pyplot.close(figure)


@pytest.mark.filterwarnings("ignore::podfit.PodfitWarning")
def test_suggested_sizes_go_back_in_as_a_table() -> None:
    cluster = podfit.load("datasets/examples/memory-pressure")
    suggestions = cluster.audit(usage="datasets/examples/memory-pressure/usage.csv").suggestions
    pods = cluster.with_requests(suggestions.to_polars()).place().pods
    assert pods["memory"][pods["name"].index("db-0")] == 3360 << 20


def test_a_region_with_prices_that_have_none_is_warned_of(shop: podfit.Cluster) -> None:
    prices = [{"type": "general-4x16", "on_demand": 0.2}]
    with pytest.warns(podfit.PodfitWarning, match="the price list has no regions"):
        growth = shop.grow(CATALOG, prices=prices, region="north")
    assert "no-effect" in [warning.code for warning in growth.warnings]
