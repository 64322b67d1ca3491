"""The HTML page in a real browser, where Chromium is installed."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest
from conftest import node, pod

import podfit

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = "</title></dt><img src=x><script>document.title='ran'</script>" + "long" * 40

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="it takes Chromium")

#: The page runs no script, so this one looks at it from outside, in a frame as narrow as a phone.
PROBE = """<iframe width="360" height="700" style="color-scheme: {scheme}" srcdoc="{page}"></iframe><script>
onload = () => {{
  const page = frames[0].document, style = frames[0].getComputedStyle(page.body);
  page.querySelectorAll("details").forEach(it => it.open = true);
  document.body.textContent = JSON.stringify({{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    injected: page.querySelectorAll("img, script").length,
    fetched: frames[0].performance.getEntriesByType("resource").length,
    bars: [...page.querySelectorAll("rect")].filter(it => it.getBoundingClientRect().width > 1).length,
    labels: [...page.querySelectorAll("figure dt")].map(it => it.textContent),
    paper: style.backgroundColor,
  }});
}}</script>"""


def seen(page: str, folder: Path, scheme: str = "light") -> dict[str, Any]:
    probe = folder / "probe.html"
    probe.write_text('<meta charset="utf-8">' + PROBE.format(page=html.escape(page), scheme=scheme), encoding="utf-8")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags = ["--headless", "--no-sandbox", f"--user-data-dir={folder / 'profile'}", *offline, "--dump-dom"]
    dom = subprocess.run([str(CHROMIUM), *flags, probe.as_uri()], capture_output=True, text=True, timeout=300).stdout
    return json.loads(html.unescape(re.findall(r"<body>(.*?)</body>", dom, re.DOTALL)[0]))


def test_markup_stays_text_on_a_phone_in_the_dark(tmp_path: Path) -> None:
    named = node("a")
    named["metadata"]["labels"] = {"pool": MARKUP}
    page = seen(podfit.load(named, pod("fits"), pod(MARKUP, "9")).place().render("html"), tmp_path, "dark")
    assert (page["overflow"], page["injected"], page["fetched"], page["labels"]) == (0, 0, 0, [MARKUP])
    assert page["paper"] == "rgb(20, 23, 28)"


def test_a_page_of_5000_nodes_is_small(tmp_path: Path) -> None:
    text = podfit.generate("uniform", nodes=5000, pods=10_000).place().render("html")
    page = seen(text, tmp_path)
    assert len(text) < 500_000 and page["bars"] > 0 and (page["overflow"], page["paper"]) == (0, "rgb(255, 255, 255)")
