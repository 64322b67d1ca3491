#!/usr/bin/env python3
"""How each command grows from a usual cluster, `podfit generate production --nodes 500`, to ten times that.

For each case it prints the CPU seconds of one thread at both sizes, their ratio, and the peak MiB at the larger. A
ratio near 10 is linear, and near 100 quadratic. `>` marks a run that was stopped at its limit. Most cases begin by
loading the dump, which `place-dump` measures by itself.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import random
import re
import resource
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Object = dict[str, Any]
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
SLOWLY = "--startup 20s --until 240h"

#: `dump.json` is the cluster once it runs.
CASES = {
    "place-fresh": "place manifests.json --save saved.json",
    "place-dump": "place dump.json",
    "place-repack": "place dump.json --repack",
    "place-release": "place dump.json release.json",
    "place-requests": "place dump.json --requests requests.csv",
    "place-stateful": "place dump.json stateful.json",
    "place-agent": "place dump.json agent.json",
    "place-scale-down": "place dump.json --scale 0.5",
    "place-hpa-max": "place dump.json --scale hpa-max",
    "place-hpa-max-page": "place dump.json --scale hpa-max -o table",
    "explain": "explain dump.json huge.json --pod edge/huge-0",
    "simulate-zone": f"simulate dump.json --do 'fail -l {ZONE}=zone-a' --startup 20s",
    "simulate-spot": "simulate dump.json --do 'taint -l batch=b1 spot=gone:NoExecute' --startup 20s",
    "simulate-drain": f"simulate dump.json --do 'drain -l batch=b1 --ignore-daemonsets' {SLOWLY}",
    "simulate-upgrade": f"simulate dump.json --script upgrade.txt {SLOWLY}",
    "simulate-release": "simulate dump.json --do 'apply release.json' --startup 20s",
    "simulate-usage": "simulate dump.json --do 'usage usage.csv'",
    "survive-zone": f"survive dump.json --by {ZONE}",
    "survive-rack": "survive dump.json --by rack",
    "survive-host": f"survive dump.json --by {HOST}",
    "survive-host-available": f"survive dump.json --by {HOST} --require available",
    "headroom-one": "headroom dump.json --of one.json",
    "headroom-stack": "headroom dump.json --of stack.json",
    "grow-kinds": "grow dump.json --scale 2",
    "grow-catalog": "grow dump.json --scale 2 --catalog catalog.csv",
    "grow-survive": f"grow dump.json --scale 1.3 --survive {ZONE}",
    "grow-cloud": "grow nodeless.json --catalog types.csv --prices prices.csv",
    "shrink-plain": "shrink dump.json",
    "shrink-pack": "shrink dump.json --pack",
    "audit-plain": "audit dump.json",
    "audit-usage": "audit dump.json --usage usage.csv",
    "generate": "generate mixed --nodes {nodes}",
    "replay": "replay --node-table nodes.csv --pod-table trace.csv",
}


def deployment(name: str, replicas: int, cpu: int, **rules: Any) -> Object:
    container = {"name": "main", "image": "app:1", "resources": {"requests": {"cpu": f"{cpu}m", "memory": "1Gi"}}}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], **rules}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "edge"},
        "spec": spec,
    }


def manifests(objects: list[Object]) -> dict[str, list[Object]]:
    def released(kind: str) -> list[Object]:
        return [json.loads(json.dumps(it).replace("app:1", "app:2")) for it in objects if it["kind"] == kind]

    def term(app: str, key: str) -> Object:
        return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}

    agent = released("DaemonSet")[0]
    agent["spec"]["updateStrategy"] = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "10%"}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term("web", HOST)]}}
    spread = [term("search", ZONE) | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}]
    on_demand = {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]}
    pool = {"template": {"metadata": {"labels": {"pool": "general"}}, "spec": {"requirements": [on_demand]}}}
    node_pool = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "main"}, "spec": pool}
    return {
        "release.json": released("Deployment"),
        "stateful.json": released("StatefulSet"),
        "agent.json": [agent],
        "huge.json": [deployment("huge", 1, 15_000, affinity=apart)],
        "one.json": [deployment("search", 3, 500, topologySpreadConstraints=spread)],
        "stack.json": [deployment(f"part-{index}", 2, 250 * index) for index in (1, 2, 3)],
        "nodeless.json": [node_pool, *(it for it in objects if it["kind"] not in ("Node", "CSINode"))],
    }


def catalogs() -> dict[str, Iterable[str]]:
    """Twelve invented types, and as many as a cloud has."""
    shapes, draw = (("c", 2, 0.042), ("m", 4, 0.048), ("r", 8, 0.063)), random.Random(2)
    few = itertools.product(shapes, (4, 8, 16, 32))
    many = itertools.product(range(50), shapes, (2, 4, 8, 16, 32, 48, 64, 96, 192))
    types = [(f"{kind}{series}.{cpu}xlarge", cpu, ratio, price) for series, (kind, ratio, price), cpu in many]
    return {
        "catalog.csv": [
            "type,cpu,memory,price,labels",
            *(
                f"{kind}-{cpu},{cpu},{cpu * ratio}Gi,{cpu * price:.3f},pool=general"
                for (kind, ratio, price), cpu in few
            ),
        ],
        "types.csv": [
            "type,vcpus,memory_mib,enis,ips_per_eni,max_volumes",
            *(
                f"{name},{cpu},{cpu * ratio * 1024},{min(cpu, 8) + 1},{min(4 * cpu, 50)},26"
                for name, cpu, ratio, _ in types
            ),
        ],
        "prices.csv": [
            "type,region,on_demand",
            *(f"{name},north-1,{cpu * price * draw.uniform(0.8, 1.5):.4f}" for name, cpu, _, price in types),
        ],
    }


def amount(quantity: str) -> float:
    number, unit = re.findall(r"([\d.]+)(.*)", quantity)[0]
    return float(number) * {"m": 1e-3, "": 1, "Mi": 2**20, "Gi": 2**30}[unit]


def tables(objects: list[Object], nodes: int) -> dict[str, Iterable[str]]:
    draw = random.Random(1)
    sizes = {
        "{namespace},{name}".format_map(it["metadata"]): container["resources"]["requests"]
        for it in objects
        if it["kind"] == "Deployment"
        for container in it["spec"]["template"]["spec"]["containers"]
    }
    smaller = (f"{key},main,{amount(it['cpu']) * 800:.0f}m" for key, it in sizes.items())
    used = (
        f"{60 * minute},{key},{amount(it['memory']) * draw.uniform(0.5, 1.5):.0f}"
        for minute in range(10)
        for key, it in sizes.items()
    )
    jobs = (
        f"job-{index},{draw.randrange(2, 80) * 100}m,{draw.randrange(1, 64) * 256}Mi,{draw.choice([0, 0, 0, 100])},"
        f"{start},{start + draw.randrange(600, 24_000)}"
        for index, start in enumerate(sorted(draw.randrange(86_400) for _ in range(30 * nodes)))
    )
    return {
        "requests.csv": ["namespace,workload,container,cpu", *smaller],
        "usage.csv": ["time,namespace,workload,memory", *used],
        "nodes.csv": ["name,cpu,memory,count,zone", *(f"{zone},16,64Gi,{nodes // 3},{zone}" for zone in "abc")],
        "trace.csv": ["name,cpu,memory,priority,arrival,departure", *jobs],
        "upgrade.txt": (
            f"@{5 * index}m drain node-{index:05} --ignore-daemonsets\n@{5 * index + 4}m uncordon node-{index:05}"
            for index in range(nodes // 10)
        ),
    }


def write_inputs(podfit: Path, folder: Path, nodes: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [podfit, "generate", "production", f"--nodes={nodes}", "--out=manifests.json"], cwd=folder, check=True
    )
    objects = json.loads((folder / "manifests.json").read_text())["items"]
    for name, items in manifests(objects).items():
        (folder / name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    for name, lines in (tables(objects, nodes) | catalogs()).items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
    subprocess.run(
        [podfit, "place", "manifests.json", "--save=dump.json"], cwd=folder, stdout=subprocess.DEVNULL, check=False
    )


@dataclass(frozen=True)
class Run:
    seconds: float
    mib: float
    code: int
    #: The `cost` of a purchase.
    cost: str

    def __str__(self) -> str:
        is_stopped = self.code in (-signal.SIGKILL, -signal.SIGXCPU)
        return f"{'>' * is_stopped}{self.seconds:.2f}" if is_stopped or self.code in (0, 1) else f"exit {self.code}"

    def over(self, other: Run) -> str:
        if other.code not in (0, 1) or self.code > 1:
            return "?"
        return f"{'>' * (self.code < 0)}{self.seconds / other.seconds:.1f}"


def run(podfit: Path, case: str, folder: Path, limit: int) -> Run:
    words = shlex.split(CASES[case].format(nodes=folder.name))
    command = [str(podfit), *words, "--threads=1", *([] if "-o" in words else ["-o", "json"])]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=subprocess.DEVNULL)
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (limit, limit))
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        cost = b"".join(re.findall(rb'"cost": ?([\d.]+)', output.read(4096))[:1]).decode()
    return Run(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, process.returncode, cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("podfit", type=Path, help="the binary, built for release")
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"how their names begin [default: all]: {', '.join(CASES)}"
    )
    parser.add_argument("--nodes", type=int, default=500, help="the smaller size")
    parser.add_argument("--factor", type=int, default=10, help="how many times that the larger is")
    parser.add_argument("--limit", type=int, default=60, help="the CPU seconds after which a run is stopped")
    parser.add_argument("--against", type=Path, help="another binary, which is run at the smaller size")
    parser.add_argument("--keep", type=Path, help="a folder to leave the inputs in, or to take them from")
    options = parser.parse_intermixed_args()
    chosen = [name for name in CASES if name.startswith(tuple(options.cases) or "")]
    if not chosen:
        parser.error("no case has such a name")
    podfit, sizes = options.podfit.resolve(), (options.nodes, options.nodes * options.factor)
    with tempfile.TemporaryDirectory() as scratch:
        folders = [(options.keep or Path(scratch)) / str(nodes) for nodes in sizes]
        # In a process of its own, because Linux counts a parent's memory towards its child's peak.
        with ProcessPoolExecutor(1) as pool:
            for folder in (it for it in folders if not (it / "dump.json").exists()):
                pool.submit(write_inputs, podfit, folder, int(folder.name)).result()
        header = [*(f"{nodes:,} nodes, s" for nodes in sizes), "Ratio", "Peak MiB", "Cost"]
        header += ["The other, s", "Times as long", "Its cost"] if options.against else []
        print(f"| Case | {' | '.join(header)} |\n|---{'|--:' * len(header)}|")
        for case in chosen:
            small, large = (run(podfit, case, folder, options.limit) for folder in folders)
            row = [str(small), str(large), large.over(small), f"{large.mib:,.0f}", small.cost]
            if options.against:
                other = run(options.against.resolve(), case, folders[0], options.limit)
                row += [str(other), other.over(small), other.cost]
            print(f"| `{case}` | {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
