"""The README and the tutorials, run with full chains: the output that they show is current."""

import re
import shlex
from pathlib import Path

import pytest

from tests.manual import ROOT, TUTORIALS
from tests.schedulers import needs

BLOCK = re.compile(
    r"^(<!-- varies -->\n)?```(console|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL
)
NUMBER = re.compile(r"(?<![\w.])[-+]?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?(?![\w])")
CLOSE = {"rel": 0.25, "abs": 0.05}  # as far as another CPU's draws may take a number
SHARED_WORDS = 0.7

pytestmark = pytest.mark.filterwarnings("ignore::franchise.InputWarning")


def same_line(shown, printed):
    def words(line):
        return NUMBER.sub(" # ", line).split()

    def numbers(line):
        return [float(number.replace(",", "")) for number in NUMBER.findall(line)]

    return words(shown) == words(printed) and numbers(printed) == pytest.approx(
        numbers(shown), **CLOSE
    )


def same_lines(shown, printed):
    """A line of three dots stands for any number of lines."""
    if not shown:
        return not printed
    if shown[0] == "...":
        return any(same_lines(shown[1:], printed[i:]) for i in range(len(printed) + 1))
    return bool(printed) and same_line(shown[0], printed[0]) and same_lines(shown[1:], printed[1:])


def is_current(shown, printed, varies=False):
    if varies:
        ours, theirs = (set(re.findall(r"[^\W\d]+", text)) for text in (shown, printed))
        return len(ours & theirs) >= SHARED_WORDS * len(ours)
    return same_lines(*([x for x in text.splitlines() if x.strip()] for text in (shown, printed)))


def follow(page, cli, capsys, cluster="slurm.toml"):
    """Do what a page says. A console block after Python code, with no command, is its output."""
    Path("examples").symlink_to(ROOT / "examples")
    names, printed, stale = {}, "", []
    for varies, language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "toml":
            Path(code.splitlines()[0].removeprefix("# ")).write_text(code)
        elif language == "python":
            exec(code, names)
            printed = capsys.readouterr().out
        else:
            for part in filter(None, re.split(r"^(?=\$ )", code, flags=re.MULTILINE)):
                command, shown = part.split("\n", 1) if part[0] == "$" else (None, part)
                if command:
                    printed = run(command.replace("slurm.toml", cluster), cli)
                if shown and not is_current(shown, printed, varies):
                    stale.append(f"{command}\n{printed}")
    assert not stale, "\n".join(stale)
    for name in re.findall(r"!\[.*\]\(\.\./images/(.*)\)", page.read_text("utf-8")):
        assert Path(name).stat().st_size, "the page shows a picture that it does not make"


def run(command, cli):
    _, program, *arguments = shlex.split(command)
    assert program == "franchise"
    ran = cli(*arguments)
    assert ran.status == 0, ran.err
    return ran.out


@pytest.mark.slow
@pytest.mark.parametrize("page", [ROOT / "README.md", *TUTORIALS], ids=lambda page: page.stem)
def test_a_page_shows_what_its_commands_print(page, cli, capsys, tmp_path):
    (tmp_path / "here.toml").write_text('scheduler = "local"\nworkers = 0')
    follow(page, cli, capsys, cluster="here.toml")


@needs("slurm")
def test_the_grid_runs_on_slurm(cli, capsys):
    follow(ROOT / "docs" / "tutorials" / "slurm.md", cli, capsys)


def test_numbers_may_differ_a_little_but_words_may_not():
    printed = "Count: reliable.\n\nAbout 1,080 rows,  z -0.52\nlast"
    assert is_current("...\nAbout 1,000 rows, z -0.5\n...", printed)
    assert not is_current("...\nAbout 500 rows, z -0.5\n...", printed)
    assert not is_current("...\nAbout 1,000 rows, z 0.5\n...", printed)
    assert not is_current("Count: uncertain.\n...", printed)
    assert not is_current("Count: reliable.", printed)
    assert is_current("reliable Count 7 rows", printed, varies=True)
    assert not is_current("Themes: 7 rows", printed, varies=True)
