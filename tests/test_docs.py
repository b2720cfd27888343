"""The manual's commands and code, run in order on each page, with short chains."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import franchise
from franchise._core import fitting
from franchise._core.jobs import JOBS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
QUEUED = "clusters"  # needs a scheduler; tests/workflows/batch has its commands

WITH_CODE = [p for p in PAGES if BLOCK.search(p.read_text("utf-8")) and p.stem != QUEUED]


@pytest.mark.slow_except("README", "mixture", "python")
@pytest.mark.filterwarnings("ignore::franchise.InputWarning")
@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.stem)
def test_a_pages_commands_run(page, cli, examples, monkeypatch):
    def short(job, data, output, client, given, run=fitting.make_result):
        return run(job, data, output, client, {**given, "chains": 2, "tune": 2, "draws": 4})

    monkeypatch.setattr(fitting, "make_result", short)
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


def test_links_and_pictures_exist():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_every_public_name_is_in_the_manual():
    text = " ".join(page.read_text("utf-8") for page in PAGES)
    packages = [franchise, franchise.models, *(getattr(franchise, job) for job in JOBS)]
    names = {name for package in packages for name in package.__all__}
    names |= {name for job in JOBS for name in dir(getattr(franchise, job).Fit) if name[0] != "_"}
    assert not {name for name in names if not re.search(rf"[`.]{name}\b", text)}
