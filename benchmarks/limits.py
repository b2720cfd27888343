"""Each stated limit, tried with an input at it and one just past it, under caps."""

import gzip
import io
import os
import resource
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.measure import ROOT

COLUMNS = "What", "Limit", "At it", "Past it"
GIGABYTES, SECONDS = 16, 120
SHORT = "--chains=1", "--tune=1", "--draws=1", "--quiet", "--overwrite", "-o", "fit.nc"


class Case(NamedTuple):
    """`content` and `command` are given the size. The command names the content's file first."""

    what: str
    limit: str
    size: int
    command: str
    content: Callable[[int], str | bytes]
    step: int = 1


def example(name: str) -> Callable[[int], bytes]:
    return lambda _: (ROOT / "examples" / name).read_bytes()


def table(columns: int, rows: int = 20) -> str:
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("c").to_csv(index=False)


def counted(rows: int) -> str:
    return "time,x\n" + "".join(f"{i},{i % 7}\n" for i in range(rows))


def repeated(line: bytes, times: int) -> bytes:
    return gzip.compress(line) * times


def long_cell(millions: int) -> bytes:
    return gzip.compress(b"x,note\n1,a\n2,b\n3,") + repeated(b"a" * 10**6, millions)


def job_file(characters: int = 0, steps: int = 1) -> str:
    text = 'job = "mixture"\ninput = "meta.csv"\noutput = "{seed}.nc"\n'
    return f"{text}[grid]\nseed = {[*range(steps)]}\n".ljust(characters, "#")


def structure(millions: int) -> bytes:
    """A small protein, and then the same as further models."""
    text = gzip.decompress(example("1ORC.pdb.gz")(0)).splitlines(keepends=True)
    model = b"".join(line for line in text if line.startswith(b"ATOM")) + b"ENDMDL\n"
    return repeated(model, -(-millions * 10**6 // len(model)))


def bag(documents: int = 400, words: int = 400) -> str:
    return f"{documents}\n{words}\n400\n" + "".join(f"{i} {i} 1\n" for i in range(1, 401))


def picture(rows: int) -> bytes:
    Image.new("1", (12_500, rows)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def times(last: int) -> str:
    return "time,x\n" + "".join(f"{t},{t % 7}\n" for t in [0, *range(998), last - 1])


def nested(depth: int) -> str:
    return "(S (A a) " * (depth - 1) + ")" * (depth - 1)


def labels(count: int) -> str:
    return "".join(f"(T{i} a)\n" for i in range(count - 2))


def even_trees(_: int) -> str:
    """Enough nodes for 256 subsymbols of each of two symbols, in eight rules."""
    pairs = [f"({a} ({b} a) ({c} a))\n" for a in "AB" for b in "AB" for c in "AB"]
    return "".join(pairs) * 22_000


CAPACITY, TIMED = "--capacity={}", "docword.txt --metadata=meta.csv"
# fmt: off
CASES = [
    Case("A line or cell of a text file", "250 million characters", 249, "fit mixture t.csv.gz",
         long_cell, step=2),
    Case("Lines above a table's header", "1,000, or about 2 MB", 990, "fit timeline t.csv",
         lambda n: "title\n" * n + counted(9), step=11),
    Case("Numeric columns to fit", "1,000", 1_000, "fit mixture t.csv", table),
    Case("A job file", "10 million characters", 10**7, "run t.toml --dry-run", job_file),
    Case("Its steps", "20,000", 20_000, "run t.toml --dry-run", lambda n: job_file(steps=n)),
    Case("A structure file", "1,000 million characters", 999, "fit ramachandran t.pdb.gz",
         structure, step=2),
    Case("`ramachandran` capacity", "4,096", 4_096, f"fit ramachandran t.csv.gz {CAPACITY}",
         example("angles.csv.gz")),
    Case("Documents", "40 million", 4 * 10**7, "fit topics docword.txt --capacity=2", bag),
    Case("Words", "10 million", 10**7, "fit topics docword.txt", lambda n: bag(words=n)),
    Case("Tokens of a document", "16 million", 16 * 10**6, "fit topics t.ldac", "1 0:{}".format),
    Case("`topics` capacity × words", "2³¹", 2_147,
         f"fit topics docword.txt {CAPACITY}", lambda _: bag(words=10**6)),
    Case("`haplotypes` capacity", "512", 512, f"fit haplotypes t.vcf.gz {CAPACITY}",
         example("genotypes.vcf.gz")),
    Case("`mixture` capacity × columns² or groups", "2²⁷", 13_421, f"fit mixture t.csv {CAPACITY}",
         lambda _: table(100)),
    Case("An image", "150 million pixels", 12_000, "fit images t.png", picture),
    Case("`timeline` epochs", "The number of rows", 1_000, "fit timeline t.csv", times),
    Case("Its window", "400 epochs", 400, "fit timeline t.csv --window={}", lambda _: counted(500)),
    Case("Its epochs × words", "2²⁶", 167_772, f"fit timeline {TIMED}", lambda n: bag(words=n)),
    Case("`hmm` symbols of a column", "100,000", 100_000, "fit hmm t.csv --emission=categorical",
         counted),
    Case("Its capacity × a state's parameters", "2²⁶", 8_192, f"fit hmm t.csv {CAPACITY}",
         lambda _: counted(9)),
    Case("A tree's depth", "200", 200, "fit grammar t.txt", nested),
    Case("Labels of a treebank", "2,000", 2_000, "fit grammar t.txt", labels),
    Case("Its refined rules", "2²⁷", 255,
         f"fit grammar t.txt {CAPACITY} --no-word-context", even_trees),
    Case("`features` capacity; times rows", "2,048; 2²⁹", 2_048, f"fit features t.csv {CAPACITY}",
         lambda _: table(2)),
    Case("`classes` × features", "2²⁷", 335_544, f"fit classes {TIMED} --label=time",
         lambda n: bag(words=n)),
]
# fmt: on


def measure(scratch: Path) -> Iterator[tuple[str, ...]]:
    (scratch / "meta.csv").write_text(counted(400))
    for case in CASES:
        outcomes = (attempt(scratch, case, size) for size in (case.size, case.size + case.step))
        yield case.what, case.limit, *outcomes


def attempt(folder: Path, case: Case, size: int) -> str:
    arguments, content = case.command.format(size).split(), case.content(size)
    name = next(word for word in arguments if "." in word)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    command = [sys.executable, "-m", "franchise", *arguments, *SHORT * (arguments[0] == "fit")]

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (GIGABYTES * 10**9,) * 2)

    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, preexec_fn=cap)
    (timer := threading.Timer(SECONDS, process.kill)).start()
    _, status, usage = os.wait4(process.pid, 0)
    timer.cancel()
    seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
    return {
        0: f"{seconds:.0f} s, {usage.ru_maxrss * 1024 / 1e9:.1f} GB",
        2: f"Refused in {seconds:.0f} s",
    }.get(process.returncode, "**Out of time**" if seconds > SECONDS else "**Failed**")
