"""python -m tests.frozen.make: record the public interface, and this format version's fits.

Fits that exist are never written again: later releases must open them as they are.
"""

import contextlib
import json
import shutil
import signal
import tempfile
from pathlib import Path
from unittest import mock

import franchise
from franchise._cli import main
from franchise._core import progress
from franchise.pipeline import sampling
from franchise.pipeline.stores import FORMAT_VERSION
from tests.frozen.interface import interface

HERE = Path(__file__).parent
NUMBERS = "table.csv --columns x,y"
# What these leave out is a default, so the stored fits also show that defaults may change.
COMMANDS = {
    "ramachandran": "ramachandran angles.csv --capacity 3",
    "ramachandran-nested": "ramachandran angles.csv --capacity 3 --neighbors left",
    "ramachandran-linked": "ramachandran angles.csv --capacity 3 --linked",
    "topics": "topics table.csv",
    "topics-time": "topics table.csv --time time",
    "haplotypes": "haplotypes genotypes.vcf --populations populations.tsv --window-markers 12",
    "mixture": f"mixture {NUMBERS}",
    "mixture-groups": f"mixture {NUMBERS} --group label",
    "images": "images pictures --superpixels 20",
    "timeline-table": f"timeline {NUMBERS}",
    "timeline-corpus": "timeline table.csv",
    "hmm-gaussian": f"hmm {NUMBERS}",
    "hmm-autoregressive": f"hmm {NUMBERS} --emission autoregressive",
    "hmm-state-space": f"hmm {NUMBERS} --emission state-space",
    "hmm-categorical": "hmm table.csv --columns label",
    "grammar": "grammar trees.txt",
    "grammar-context": "grammar trees.txt --word-context",
    "features": f"features {NUMBERS} --group label",
    "classes-table": "classes table.csv --columns wet,firm",
    "classes-corpus": "classes table.csv",
}
FINISHED_DRAWS = 4


def freeze(command, folder):
    """Leave `finished.nc` with its checkpoint, and the checkpoint of `interrupted.nc`."""
    arguments = ["fit", *command.split(), "--chains=2", "--shards=2"]
    _run([*arguments, f"--draws={FINISHED_DRAWS}", "-o", "finished.nc"], status=0)
    fit = franchise.load("finished.nc")
    for sweep in (3, None):
        _interrupt([*arguments, "-o", "interrupted.nc", "--workers=1"], sweep)
    for chain in Path("interrupted.nc.checkpoint").glob("*-1"):  # so that it is still tuning
        shutil.rmtree(max(chain.iterdir(), key=lambda snapshot: int(snapshot.name)))
    folder.mkdir(parents=True)
    for name in ("finished.nc", "finished.nc.checkpoint", "interrupted.nc.checkpoint"):
        shutil.move(name, folder)
    facts = {"command": " ".join(arguments), "score": fit.score(arguments[2])}
    (folder / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")


def _interrupt(arguments, sweep):
    """At a sweep of the second chain, or for None just after its tuning."""

    def press_ctrl_c(self, stream, status):
        if (stream.chain, status.sweeps) == (1, sweep or status.tune + 2):
            signal.raise_signal(signal.SIGINT)

    with (
        mock.patch.object(sampling, "BLOCK_SECONDS", 0),
        mock.patch.object(progress._Display, "__call__", press_ctrl_c),
    ):
        _run(arguments, status=130)


def _run(arguments, status):
    try:
        main(arguments)
    except SystemExit as stop:
        ended = stop.code or 0
    assert ended == status, arguments


if __name__ == "__main__":
    names = {*(HERE / "interface.txt").read_text().splitlines(), *interface()}
    (HERE / "interface.txt").write_text("".join(f"{name}\n" for name in sorted(names)))
    for case, command in COMMANDS.items():
        if not (folder := HERE.absolute() / str(FORMAT_VERSION) / "fits" / case).exists():
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                shutil.copytree(folder.parents[2] / "input", ".", dirs_exist_ok=True)
                freeze(command, folder)
