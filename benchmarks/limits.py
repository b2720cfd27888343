"""Each stated limit, tried with an input just past it, under caps on memory and time."""

import gzip
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from benchmarks.measure import ROOT

COLUMNS = "What", "Limit", "Past it"
GIGABYTES, SECONDS = 8, 60
EXAMPLES = ROOT / "examples"


def table(columns: int, rows: int = 3) -> str:
    lines = [
        [f"c{i}" for i in range(columns)],
        *([str(i * r % 7 + r) for i in range(columns)] for r in range(rows)),
    ]
    return "\n".join(map(",".join, lines))


def counted(rows: int, header: str = "time,x") -> str:
    return header + "\n" + "".join(f"{i},{i % 7}\n" for i in range(rows))


def filler(megabytes: int, ending: bytes = b"a") -> bytes:
    return gzip.compress(b"a" * (10**6 - 1) + ending) * megabytes


GRID = (
    f'job = "mixture"\ninput = "t.csv"\noutput = "{{seed}}.nc"\n[grid]\nseed = {[*range(20_001)]}'
)
WIDE = "docword.t.txt", "400\n9000000\n400\n" + "".join(f"{i} {i} 1\n" for i in range(1, 401))
META = "--metadata meta.csv"

# What, its limit, a file's name and content, and the command's words before and after that name.
CASES = [
    (
        "A line or cell of a text file",
        "250 million characters",
        "t.csv.gz",
        filler(251),
        "fit mixture",
        "",
    ),
    (
        "Lines above a table's header",
        "1,000, or about 2 MB",
        "t.csv",
        "title\n" * 1_001 + counted(9),
        "fit timeline",
        "",
    ),
    ("Numeric columns to fit", "1,000", "t.csv", table(1_001), "fit mixture", ""),
    ("A job file", "10 million characters", "t.toml", "#" * 10_000_001, "run", ""),
    ("Its steps", "20,000", "t.toml", GRID, "run", ""),
    (
        "A structure file",
        "2³¹ characters",
        "t.pdb.gz",
        filler(2_148, b"\n"),
        "fit ramachandran",
        "",
    ),
    (
        "`ramachandran` capacity",
        "4,096",
        EXAMPLES / "angles.csv.gz",
        None,
        "fit ramachandran",
        "--capacity 4097",
    ),
    ("Documents", "100 million", "docword.t.txt", "100000001\n5\n1\n1 1 1\n", "fit topics", ""),
    ("Words", "10 million", "t.ldac", "1 10000001:1\n", "fit topics", ""),
    ("Tokens of a document", "16 million", "t.ldac", "1 0:16000001\n", "fit topics", ""),
    ("`topics` capacity × (documents + words)", "2³¹", *WIDE, "fit topics", "--capacity 300"),
    (
        "`haplotypes` capacity",
        "512",
        EXAMPLES / "genotypes.vcf.gz",
        None,
        "fit haplotypes",
        "--capacity 513",
    ),
    (
        "`mixture` capacity × columns² or groups",
        "2²⁷",
        "t.csv",
        table(100),
        "fit mixture",
        "--capacity 16384",
    ),
    ("An image", "150 million pixels", "large.png", None, "fit images", ""),
    (
        "`timeline` epochs",
        "The number of rows",
        "t.csv",
        "time,x\n0,1\n1,2\n1000000000000,3",
        "fit timeline",
        "",
    ),
    ("Its window", "400 epochs", "t.csv", counted(500), "fit timeline", "--window 401"),
    ("Its epochs × words", "2²⁶", *WIDE, "fit timeline", META),
    (
        "`hmm` symbols of a column",
        "100,000",
        "t.csv",
        counted(100_001),
        "fit hmm",
        "--emission categorical",
    ),
    (
        "Its capacity × a state's parameters",
        "2²⁶",
        "t.csv",
        counted(9),
        "fit hmm",
        "--capacity 8193",
    ),
    ("A tree's depth", "200", "t.txt", "(S " * 10**6, "fit grammar", ""),
    (
        "Labels of a treebank",
        "2,000",
        "t.txt",
        "".join(f"(T{i} a)\n" for i in range(2_001)),
        "fit grammar",
        "",
    ),
    (
        "Its refined rules",
        "2²⁷",
        "t.txt",
        "(A (A a) (A a))\n" * 350_000,
        "fit grammar",
        "--capacity 512",
    ),
    (
        "`features` capacity; times rows",
        "2,048; 2²⁹",
        "t.csv",
        table(2),
        "fit features",
        "--capacity 2049",
    ),
    ("`classes` × features", "2²⁷", *WIDE, "fit classes", f"{META} --label time"),
]


def measure(scratch: Path) -> Iterator[tuple[str, str, str]]:
    (scratch / "meta.csv").write_text(counted(400))
    Image.new("1", (12_500, 12_001)).save(scratch / "large.png")
    for what, limit, name, content, before, after in CASES:
        if content is not None:
            (scratch / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        output = ["-o", "fit.nc"] * before.startswith("fit")
        yield (
            what,
            limit,
            attempt(scratch, [*before.split(), os.fspath(name), *after.split(), *output]),
        )


def attempt(folder: Path, arguments: list[str]) -> str:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (GIGABYTES * 10**9,) * 2)

    began, command = time.perf_counter(), [sys.executable, "-m", "franchise", *arguments]
    try:
        ran = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, timeout=SECONDS, preexec_fn=cap
        )
    except subprocess.TimeoutExpired:
        return "**Out of time**"
    print(ran.stderr[-300:], end="", file=sys.stderr)
    return (
        f"Refused in {time.perf_counter() - began:.0f} s"
        if ran.returncode == 2
        else "**Not refused**"
    )
