"""Devices and gangs."""

from pathlib import Path

import podfit

DATASETS = Path(__file__).parents[2] / "datasets"


def test_a_placement_lists_the_devices_that_it_gave_out() -> None:
    plan = podfit.load(DATASETS / "cases/devices/preemption.yaml").place()
    assert list(zip(plan.devices["pod"], plan.devices["device"], strict=True)) == [
        ("needs-any", "gpu-0"),
        ("later-0", "gpu-1"),
    ]


def test_a_kind_that_is_named_starts_whole_or_not_at_all() -> None:
    containers = [{"name": "main", "image": "main", "resources": {"requests": {"cpu": 1}}}]
    spec = {"parallelism": 3, "template": {"spec": {"restartPolicy": "Never", "containers": containers}}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"}, "spec": spec}
    node = {"kind": "Node", "metadata": {"name": "a"}, "status": {"allocatable": {"cpu": 2, "pods": 110}}}
    assert len(podfit.load(node, job).place().gangs) == 0
    gangs = podfit.load(node, job, gang="Job").place().gangs
    assert (list(gangs["minimum"]), list(gangs["placed"])) == ([3], [0])
