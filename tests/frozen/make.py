"""python -m tests.frozen.make: record the public interface, and this format version's examples.

Examples that exist are never written again: later releases must open them as they are.
"""

import inspect
import json
import shutil
import typing
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import typer

import franchise
from franchise._cli import app
from franchise._jobs import JOBS
from franchise.pipeline.results import FORMAT_VERSION

HERE = Path(__file__).parent
TINY = {"chains": 1, "tune": 6, "draws": 2, "quiet": True}
FITS = {
    "ramachandran": ("angles.csv", {"capacity": 4}),
    "topics": ("table.csv", {"capacity": 4}),
    "haplotypes": ("genotypes.vcf", {"capacity": 4}),
    "mixture": ("table.csv", {"columns": "x,y", "group": "label", "capacity": 4}),
    "images": ("picture.png", {"capacity": 4}),
    "timeline": ("table.csv", {"columns": "x,y", "capacity": 4}),
    "hmm": ("table.csv", {"columns": "x,y", "capacity": 4}),
    "grammar": ("trees.txt", {}),
    "features": ("table.csv", {"columns": "x,y", "capacity": 4}),
    "classes": ("table.csv", {}),
}
JOB_FILE = """job = "mixture"
input = ["table.csv"]
output = "again.nc"

[options]
columns = "x,y"
chains = 1
tune = 2
draws = 2
"""


def interface():
    """Every public name, method, argument, option, command and flag."""
    for package in (franchise, franchise.models, *(getattr(franchise, job) for job in JOBS)):
        for name in package.__all__:
            yield from _members(f"{package.__name__}.{name}", getattr(package, name))
    yield from _flags("franchise", typer.main.get_command(app))


def _members(path, thing):
    yield path
    if isinstance(thing, type):
        fields = getattr(thing, "__optional_keys__", None) or getattr(thing, "_fields", ())
        yield from (f"{path}.{name}" for name in fields)
        for name, member in inspect.getmembers(thing):
            home = getattr(getattr(member, "fget", member), "__module__", None) or ""
            made_by_users = name == "__init__" and hasattr(thing, "get_params")
            if home.startswith("franchise") and (
                name[0] != "_" or name == "__call__" or made_by_users
            ):
                yield from _members(f"{path}.{name}", member)
    elif inspect.isfunction(thing):
        for place, one in enumerate(inspect.signature(thing).parameters.values()):
            if one.kind == one.VAR_KEYWORD:
                [options] = typing.get_args(one.annotation)
                yield from (f"{path}({name})" for name in options.__annotations__)
            elif one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY) and one.name != "self":
                yield f"{path}({one.name}{f', place {place}' * (one.kind != one.KEYWORD_ONLY)})"


def _flags(path, command):
    yield path
    flags = (flag for one in command.params for flag in one.opts + one.secondary_opts)
    yield from (f"{path} {flag}" for flag in flags if flag[0] == "-")
    for name, inner in getattr(command, "commands", {}).items():
        yield from _flags(f"{path} {name}", inner)


def write_examples(folder):
    from PIL import Image

    rng, examples = np.random.default_rng(0), HERE.parents[1] / "examples"
    side = np.arange(24) % 2
    x, y = (rng.normal(5 * side).round(2) for _ in range(2))
    texts = np.array(["wave tide sail tide", "barn plow soil barn"])[side]
    columns = {
        "time": np.arange(24) // 6,
        "x": x,
        "y": y,
        "text": texts,
        "label": np.array(["sea", "land"])[side],
    }
    pd.DataFrame(columns).to_csv(folder / "table.csv", index=False)
    pd.read_csv(examples / "angles.csv.gz", nrows=30).to_csv(folder / "angles.csv", index=False)
    Image.open(examples / "pictures" / "rocket.jpg").resize((24, 16)).save(folder / "picture.png")
    (folder / "trees.txt").write_text("(S (NP (D the) (N dog)) (VP (V ran)))\n" * 4)
    header = "##fileformat=VCFv4.2\n#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c\n"
    records = "".join(f"1 {i} . A C . . . GT 0/1 0/0 1/1\n" for i in range(10, 50, 10))
    (folder / "genotypes.vcf").write_text((header + records).replace(" ", "\t"))
    (folder / "job.toml").write_text(JOB_FILE)
    scores = {}
    for job, (data, options) in FITS.items():
        fit = getattr(franchise, job).fit(
            folder / data, output=folder / f"{job}.nc", **TINY, **options
        )
        scores[job] = {"input": data, "score": fit.score(folder / data)}
        if job != "mixture":
            shutil.rmtree(folder / f"{job}.nc.checkpoint")
    (folder / "scores.json").write_text(json.dumps(scores, indent=1) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", franchise.InputWarning)
    before = (
        (HERE / "interface.txt").read_text().splitlines()
        if (HERE / "interface.txt").exists()
        else []
    )
    (HERE / "interface.txt").write_text(
        "".join(f"{line}\n" for line in sorted({*before, *interface()}))
    )
    if not (folder := HERE / str(FORMAT_VERSION)).exists():
        folder.mkdir()
        write_examples(folder)
