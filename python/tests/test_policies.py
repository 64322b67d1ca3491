"""Functions as policies, the live cluster, and the Gymnasium environment."""

import numpy
import pytest
from gymnasium.utils.env_checker import check_env

import podfit


@pytest.fixture(scope="module")
def mixed() -> podfit.Cluster:
    return podfit.generate("mixed", nodes=40, pods=400)


def nodes_of(result: podfit.Placement) -> dict[object, object]:
    return {pod["name"]: pod["node"] for pod in result.pods if pod["node"]}


def test_a_function_decides_as_its_expression(mixed: podfit.Cluster) -> None:
    def function(pod, nodes):
        left = (nodes.free["cpu"] - pod.request["cpu"]) / nodes.allocatable["cpu"]
        return nodes.score - 300 * left + 5 * (nodes.label("pool") == "memory") - pod.request["example.com/absent"]

    expression = "score - 300 * ((free.cpu - request.cpu) / allocatable.cpu) + 5 * (labels.pool == 'memory')"
    assert nodes_of(mixed.place(policy=function)) == nodes_of(mixed.place(policy=expression)) != nodes_of(mixed.place())


def test_arrays_are_read_only_views_that_stay_true_if_kept(mixed: podfit.Cluster) -> None:
    addresses, kept = set(), []

    def look(pod, nodes):
        addresses.add(nodes.free["cpu"].ctypes.data)
        assert not nodes.free["cpu"].flags.writeable and nodes.fits.any() and nodes.names == mixed.nodes["name"]
        return nodes.free["cpu"]

    def keep(pod, nodes):
        kept.append((nodes.free["cpu"], nodes.free["cpu"].copy()))
        return nodes.free["cpu"]

    assert nodes_of(mixed.place(policy=look)) == nodes_of(mixed.place(policy=keep))
    assert len(addresses) == 1 and all((view == copy).all() for view, copy in kept)


def test_an_exception_reaches_the_caller_unchanged(shop: podfit.Cluster) -> None:
    mine, calls, before = LookupError("mine"), [], nodes_of(shop.place())

    def fail(pod, nodes):
        calls.append(pod.name)
        if len(calls) == 5:
            raise mine
        return nodes.score

    with pytest.raises(LookupError) as raised:
        shop.place(policy=fail)
    assert raised.value is mine and len(calls) == 5 and nodes_of(shop.place()) == before


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda pod, nodes: 1, r"shape \(\) for pod shop/"),
        (lambda pod, nodes: None, "gives None"),
        (lambda pod, nodes: nodes.score[1:], "a number for each node"),
        (lambda pod, nodes: nodes.score * numpy.nan, "NaN for node"),
        ("best-fat", "did you mean best-fit"),
        (3, "expected a name"),
    ],
)
def test_a_wrong_policy_is_a_usage_error(shop: podfit.Cluster, policy, message: str) -> None:
    with pytest.raises(podfit.UsageError, match=message):
        shop.place(policy=policy)


def test_a_loop_of_ones_own_repeats_place(mixed: podfit.Cluster) -> None:
    live = mixed.live()
    for pod in live.pending():
        fits, scores = live.filter(pod), live.score(pod)
        assert (fits == numpy.isfinite(scores)).all()
        if fits.any():
            live.bind(pod, live.node_names[scores.argmax()])
    assert {pod["name"]: pod["node"] for pod in live.freeze().pods if pod["node"]} == nodes_of(mixed.place())


def test_a_live_cluster_refuses_what_does_not_fit_and_forks() -> None:
    import polars

    nodes = polars.DataFrame({"name": ["b", "a"], "cpu": [4, 2], "memory": ["8Gi", "8Gi"]})
    live = podfit.from_tables(nodes, polars.DataFrame({"name": ["p"], "cpu": [3], "memory": ["1Gi"]})).live()
    with pytest.raises(podfit.UsageError, match="default/p does not fit node a: Insufficient cpu"):
        live.bind("default/p", "a")
    fork = live.clone()
    live.bind("default/p", "b")
    assert (live.free["cpu"].tolist(), fork.free["cpu"].tolist(), live.pods_on("b")) == ([2, 1], [2, 4], ["default/p"])
    with pytest.raises(podfit.UsageError, match="on a node already"):
        live.bind("default/p", "b")
    live.delete("default/p")
    assert live.free["cpu"].tolist() == [2, 4] and not live.pending() and fork.pending() == ["default/p"]
    with pytest.raises(podfit.UsageError, match="there is no pod"):
        live.delete("default/p")


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_environment_passes_the_checker_and_ends(mixed: podfit.Cluster, shuffle: bool) -> None:
    env = podfit.gym.PlacementEnv(mixed, shuffle=shuffle)
    check_env(env, skip_render_check=True)
    (observation, _), total, done = env.reset(seed=1), 0.0, False
    while not done:
        observation, reward, done, _, _ = env.step(env.action_masks().argmax())
        total += reward
    assert total == 400 - len(env.live.pending()) > 300
    free = env.live.free["cpu"] / env.live.allocatable["cpu"].max()
    assert observation["nodes"][:, 0] == pytest.approx(free, abs=1e-5)


def test_a_trace_in_other_columns_is_inflated_with_its_shares() -> None:
    import polars

    nodes = polars.DataFrame({"sn": ["n"], "cpu_milli": [8000], "memory_mib": [8192], "cards": [1]})
    pods = polars.DataFrame({"name": ["p"], "cpu_milli": [100], "memory_mib": [1], "num_gpu": [1], "gpu_milli": [300]})
    with pytest.warns(podfit.PodfitWarning, match="fractional-gpus"):
        trace = podfit.from_tables(nodes, pods, columns={"gpu": "cards"})
    seen = []
    result = trace.replay(inflate=1.3, policy=lambda pod, nodes: seen.append(pod.request["gpu"]) or nodes.free["gpu"])
    assert (result.summary["gpu_allocated"], result.warnings, seen) == (0.9, [], [0.3] * 3)
    assert trace.share_gpus().place().gpus["allocated"] == [0.3]
