"""What the tests of the manual share."""

from pathlib import Path

import pytest

from franchise._core import fitting

ROOT = Path(__file__).parents[1]
TUTORIALS = sorted((ROOT / "docs" / "tutorials").glob("*.md"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def shorten_chains(monkeypatch: pytest.MonkeyPatch) -> None:
    def short(job, data, output, client, given, run=fitting.make_result):
        return run(job, data, output, client, {**given, "chains": 2, "tune": 2, "draws": 4})

    monkeypatch.setattr(fitting, "make_result", short)
