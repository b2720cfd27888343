"""The manual's commands and code, run in order on each page, with short chains."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import franchise
from franchise._core.jobs import JOBS
from tests.manual import PAGES, ROOT, TUTORIALS, shorten_chains

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
QUEUED = "clusters"  # needs a scheduler; tests/workflows/batch has its commands

WITH_CODE = [p for p in PAGES if BLOCK.search(p.read_text("utf-8")) and p.stem != QUEUED]


@pytest.mark.slow_except("README", "mixture", "python")
@pytest.mark.filterwarnings("ignore::franchise.InputWarning")
@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.stem)
def test_a_pages_commands_run(page, cli, examples, monkeypatch):
    shorten_chains(monkeypatch)
    Path("examples").symlink_to(examples)
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^franchise (.*)", code, re.MULTILINE):
            ran = cli(*shlex.split(line, comments=True))
            assert ran.status == 0, ran.err
    if page.stem == "extending":
        assert names["shares"] == pytest.approx(np.arange(4) / 3, abs=0.07)


def anchors(page):
    """Those that GitHub and the site give to its headings."""
    text = re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings_that_exist():
    for page in [*PAGES, *TUTORIALS, ROOT / "examples" / "README.md"]:
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            assert (target := page.parent / name if name else page).exists(), (page.name, name)
            assert not anchor or anchor in anchors(target), (page.name, name, anchor)


def test_the_list_of_pages_is_whole():
    listed = PAGES[0].read_text("utf-8").partition("\n## Docs")[2]
    paths = (page.relative_to(ROOT).as_posix() for page in [*PAGES[1:], *TUTORIALS])
    assert not [path for path in paths if f"]({path})" not in listed]


def test_every_public_name_is_in_the_manual():
    text = " ".join(page.read_text("utf-8") for page in PAGES)
    packages = [franchise, franchise.models, *(getattr(franchise, job) for job in JOBS)]
    names = {name for package in packages for name in package.__all__}
    names |= {name for job in JOBS for name in dir(getattr(franchise, job).Fit) if name[0] != "_"}
    assert not {name for name in names if not re.search(rf"[`.]{name}\b", text)}


def test_the_headline_figures_are_those_of_the_benchmarks():
    def figures(text):
        return set(re.findall(r"\d+\.\d+|\d{4}", text))

    table = "\n".join(re.findall(r"^\| `.*", PAGES[0].read_text("utf-8"), re.MULTILINE))
    assert len(figures(table)) > 10
    assert not figures(table) - figures((ROOT / "docs" / "benchmarks.md").read_text("utf-8"))
