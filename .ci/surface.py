"""Lists the command's flags, exit codes, JSON fields and columns, a line for each.

What a release prints is kept in `surface-VERSION.txt`, and every later one must print those lines too.
"""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator

EXAMPLES = "datasets/examples"
QUESTIONS = [
    f"place {EXAMPLES}/shop",
    f"explain {EXAMPLES}/shop --pod shop/cache-3",
    f"simulate {EXAMPLES}/zonal-database --do 'drain node-a1 node-b1' --startup 20s",
    f"survive {EXAMPLES}/zone-outage --by topology.kubernetes.io/zone",
    f"headroom {EXAMPLES}/shop --of {EXAMPLES}/search.yaml",
    f"grow {EXAMPLES}/shop/nodes.yaml {EXAMPLES}/search.yaml --scale 20 --catalog {EXAMPLES}/catalog.csv",
    f"shrink {EXAMPLES}/web-and-cache",
    f"audit {EXAMPLES}/shop",
    f"replay --node-table {EXAMPLES}/tables/nodes.csv --pod-table {EXAMPLES}/tables/pods.csv",
]


def run(line: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.argv[1], *shlex.split(line)], capture_output=True, text=True, check=False)


def flags() -> Iterator[str]:
    for command in re.findall(r"^  ([a-z]+)  ", run("--help").stdout.split("Commands:")[1].split("\n\n")[0], re.M):
        for names in re.findall(r"^ {2,6}((?:-\w, )?--[\w-]+)", run(f"{command} --help").stdout, re.M):
            yield from (f"{command} {flag}" for flag in names.split(", "))


def fields(question: str) -> Iterator[str]:
    done = run(f"{question} -o json")
    answer = json.loads(done.stdout)
    yield f"exits {done.returncode}"
    yield f"schemaVersion is {answer['schemaVersion']}"
    for name, part in answer.items():
        yield name
        rows = part if isinstance(part, list) else [part] if isinstance(part, dict) else []
        yield from (f"{name}.{key}" for row in rows for key in row if name != "warnings")
        if isinstance(part, list) and name != "warnings":
            table = re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", name)
            header = run(f"{question} -o csv --table {table}").stdout.partition("\n")[0]
            yield from (f"{table} has the column {column}" for column in header.split(","))


if __name__ == "__main__":
    lines = {*flags(), *(f"{question.split()[0]}: {it}" for question in QUESTIONS for it in fields(question))}
    print(*sorted(lines), sep="\n")
