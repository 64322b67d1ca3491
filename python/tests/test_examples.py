"""The notebooks, and the examples in docstrings and in the manual."""

import doctest
from pathlib import Path

import nbformat
import pytest
from conftest import ROOT
from nbclient import NotebookClient

import podfit

PAGES = [ROOT / "README.md", ROOT / "python/README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [str(page.relative_to(ROOT)) for page in PAGES if "```pycon" in page.read_text(encoding="utf-8")]


@pytest.mark.parametrize("path", sorted((ROOT / "python/notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": path.parent}}).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in data for data in shown) and any("text/html" in data for data in shown)


def test_the_examples_in_docstrings_hold(shop: podfit.Cluster) -> None:
    finder, runner = doctest.DocTestFinder(), doctest.DocTestRunner()
    names = {"podfit": podfit, "shop": shop}
    runner.run(doctest.DocTestParser().get_doctest(podfit.__doc__, dict(names), "podfit", None, None))
    for name in podfit.__all__:
        for example in finder.find(getattr(podfit, name), name, module=False, globs=names):
            runner.run(example)
    assert runner.failures == 0 and runner.tries > 10


@pytest.mark.filterwarnings("ignore:.*unplaced-before")
@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_in_the_manual_hold(page: str) -> None:
    failures, tries = doctest.testfile(page, module_relative=False, encoding="utf-8")
    assert failures == 0 and tries > 2
