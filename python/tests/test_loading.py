import io
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas
import polars
import pyarrow
import pytest
import yaml
from conftest import SHOP, node, pod
from kubernetes import client

import podfit


def decisions(cluster: podfit.Cluster) -> list[dict[str, Any]]:
    return list(cluster.place().pods)


def test_every_form_of_manifests_gives_the_files_result(shop: podfit.Cluster) -> None:
    files = sorted(Path(SHOP).glob("*.yaml"))
    texts = [file.read_text() for file in files]
    forms: list[Any] = [
        files,
        texts,
        [text.encode() for text in texts],
        [io.StringIO(text) for text in texts],
        [yaml.safe_load_all(text) for text in texts],
    ]
    for form in forms:
        assert decisions(podfit.load(form)) == decisions(shop)


def test_objects_of_the_kubernetes_client_need_no_kind() -> None:
    status = client.V1NodeStatus(allocatable={"cpu": "4", "memory": "16Gi", "pods": "110"})
    nodes = client.V1NodeList(items=[client.V1Node(metadata=client.V1ObjectMeta(name="a"), status=status)])
    container = client.V1Container(name="c", image="i", resources=client.V1ResourceRequirements(requests={"cpu": "3"}))
    labels = {"app": "web"}
    template = client.V1PodTemplateSpec(
        metadata=client.V1ObjectMeta(labels=labels), spec=client.V1PodSpec(containers=[container])
    )
    spec = client.V1DeploymentSpec(replicas=2, selector=client.V1LabelSelector(match_labels=labels), template=template)
    web = client.V1Deployment(metadata=client.V1ObjectMeta(name="web"), spec=spec)

    pods = podfit.load(nodes, web, namespace="shop").place().pods
    assert (pods["namespace"], pods["node"]) == (["shop", "shop"], ["a", None])


NODES = {"name": ["a", "b"], "cpu": [2, 4], "memory": ["8Gi", "8Gi"], "zone": ["x", "y"], "taints": [None, None]}
PODS = {
    "name": ["web", "db"],
    "replicas": [3, None],
    "cpu": [0.5, 1.0],
    "memory": [2**30, 2**31],
    "node_selector": [None, {"topology.kubernetes.io/zone": "x"}],
}
MAP = pyarrow.map_(pyarrow.string(), pyarrow.string())
FRAMES = {
    "pandas": pandas.DataFrame,
    "pandas, nullable": lambda columns: pandas.DataFrame(columns).convert_dtypes(),
    "pandas, categories": lambda columns: pandas.DataFrame(columns).astype({"name": "category"}),
    "pandas, indexed": lambda columns: pandas.DataFrame(columns).set_index("name"),
    "pandas, filtered": lambda columns: pandas.DataFrame(columns, index=[7, 3]),
    "pandas, mixed": lambda columns: pandas.DataFrame(columns | {"cpu": [f"{columns['cpu'][0]}", columns["cpu"][1]]}),
    "polars": polars.DataFrame,
    "polars, narrow": lambda columns: polars.DataFrame(columns).cast(
        {"name": polars.Categorical, "cpu": polars.Float32}
    ),
    "pyarrow": pyarrow.table,
    "pyarrow, maps": lambda columns: pyarrow.table(
        {name: pyarrow.array(cells, MAP if name == "node_selector" else None) for name, cells in columns.items()}
    ),
}


@pytest.mark.parametrize("library", FRAMES)
def test_data_frames_give_the_result_of_the_same_csv(library: str, tmp_path: Path) -> None:
    (tmp_path / "nodes.csv").write_text("name,cpu,memory,zone\na,2,8Gi,x\nb,4,8Gi,y\n")
    (tmp_path / "pods.csv").write_text(
        "name,replicas,cpu,memory,node_selector\nweb,3,500m,1Gi,\ndb,,1,2Gi,topology.kubernetes.io/zone=x\n"
    )
    expected = decisions(podfit.from_tables(tmp_path / "nodes.csv", tmp_path / "pods.csv"))
    assert (len(expected), {row["name"]: row["node"] for row in expected}["db"]) == (4, "a")
    frame: Any = FRAMES[library]
    assert decisions(podfit.from_tables(frame(NODES), frame(PODS))) == expected


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame, pyarrow.table])
def test_columns_that_hold_nothing_may_have_no_type(frame: Any) -> None:
    nodes = frame(NODES | {"taints": [[], []], "labels": [{"disk": None}, None], "zone": [None, None]})
    assert podfit.from_tables(nodes).nodes["name"] == ["a", "b"]


def test_errors_say_where(tmp_path: Path) -> None:
    file = tmp_path / "bad.yaml"
    file.write_text(yaml.safe_dump_all([node("a"), pod("web", cpu="lots")]))
    with pytest.raises(podfit.InputError, match="lots") as raised:
        podfit.load(file)
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (error.file, error.object, str(error)) == (str(file), "Pod default/web", str(raised.value))
        assert "lots" in file.read_text().splitlines()[error.line - 1]

    with pytest.raises(podfit.InputError) as raised:
        podfit.from_tables(polars.DataFrame({"name": ["a", "b"], "cpu": ["1", "lots"], "memory": ["1Gi", "1Gi"]}))
    assert (raised.value.file, raised.value.line, raised.value.field) == ("<nodes>", 2, "cpu")

    with pytest.raises(podfit.FileError, match=r"missing\.yaml") as missing:
        podfit.load("missing.yaml")
    assert pickle.loads(pickle.dumps(missing.value)).file == missing.value.file == "missing.yaml"
    with pytest.raises(podfit.UsageError, match="did you mean"):
        podfit.load(SHOP).explain("web-0")
    with pytest.raises(TypeError, match="from_tables"):
        podfit.load(pandas.DataFrame(NODES))


def test_a_warning_is_raised_once_from_the_callers_line_and_stays_in_results() -> None:
    claims = [{"name": "gpu", "resourceClaimName": "gpu"}]
    with pytest.warns(podfit.PodfitWarning) as caught:
        plan = podfit.load(node("a"), pod("web", resourceClaims=claims)).place()
    assert [warning.filename for warning in caught] == [__file__]
    assert [warning.code for warning in plan.warnings] == ["resource-claims"]
    assert pickle.loads(pickle.dumps(plan.cluster)).place().warnings == plan.warnings


def test_no_other_library_is_needed() -> None:
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["pandas", "polars", "pyarrow", "numpy", "matplotlib"]))
import podfit
print(len(podfit.load({SHOP!r}).place().pods.to_dict()["name"]))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "30\n"


def test_a_described_kind_is_counted_and_another_is_listed_as_ignored() -> None:
    sources = node("a"), "datasets/examples/cache.yaml"
    assert len(podfit.load(*sources, kinds="datasets/examples/cache-kind.yaml").place().pods) == 3
    with pytest.warns(podfit.PodfitWarning, match="unknown-kind"):
        ignored = podfit.load(*sources).place().ignored
    assert list(ignored) == [{"api_version": "example.com/v1", "kind": "Cache", "count": 1}]


def test_a_chosen_version_holds_from_then_on() -> None:
    cluster = podfit.load(SHOP, kubernetes="1.36")
    assert pickle.loads(pickle.dumps(cluster)).place().summary["kubernetes"] == "1.36"
    assert (podfit.load(SHOP).kubernetes, cluster.apply(kubernetes="1.33.4").kubernetes) == ("1.34", "1.33.4")
    with pytest.raises(ValueError, match="version of Kubernetes"):
        podfit.load(SHOP, kubernetes="latest")
