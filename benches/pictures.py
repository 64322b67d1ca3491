#!/usr/bin/env python3
"""Draws the README's pictures: the race in docs/performance.md, the shop's placement, and with Chromium a page."""

import re
import subprocess
import tempfile
from pathlib import Path

from matplotlib import pyplot

import podfit

DOCS = Path(__file__).parents[1] / "docs"


def draw_race() -> None:
    rows = re.findall(r"^\| `(\w+)`((?: \| [\d,]+){6}) \|$", (DOCS / "performance.md").read_text(), re.MULTILINE)
    rates = {name: [int(cell.replace(",", "")) for cell in cells.split(" | ")[1:]] for name, cells in rows}
    figure, axes = pyplot.subplots(figsize=(9, 3.2), layout="constrained")
    for offset, column, label, colour in ((-0.2, 2, "podfit", "#4477AA"), (0.2, 0, "kube-scheduler", "#BBBBBB")):
        places, widths = [row + offset for row in range(len(rates))], [cells[column] for cells in rates.values()]
        axes.bar_label(axes.barh(places, widths, 0.4, color=colour, label=label), fmt="{:,.0f}", padding=3, fontsize=9)
    axes.set(xscale="log", xlim=(10, 1e7), xlabel="pods a second on 5,000 nodes (log scale)")
    axes.set_yticks(range(len(rates)), list(rates))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    figure.savefig(DOCS / "race.png", dpi=90)


def photograph_page() -> None:
    examples = DOCS.parent / "datasets/examples"
    shop = podfit.load(examples / "shop/nodes.yaml")
    diff = shop.diff(examples / "shop-next.yaml", examples / "shop/shop.yaml", catalog=examples / "catalog.csv")
    with tempfile.TemporaryDirectory() as folder:
        diff.write(page := Path(folder, "page.html"))
        flags = [
            "--headless",
            "--no-sandbox",
            "--hide-scrollbars",
            f"--user-data-dir={folder}",
            "--window-size=1000,928",
        ]
        subprocess.run(["chromium", *flags, f"--screenshot={DOCS / 'page.png'}", page.as_uri()], check=True)


if __name__ == "__main__":
    draw_race()
    podfit.load(DOCS.parent / "datasets/examples/shop").place().plot().savefig(DOCS / "shop.png", dpi=80)
    photograph_page()
