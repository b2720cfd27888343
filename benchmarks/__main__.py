"""python -m benchmarks [JOB ...]: measure jobs, and rewrite their tables in docs/benchmarks.md."""

import importlib
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"


def main(jobs: list[str]) -> None:
    for job in jobs or re.findall(r"<!-- (\w+) -->", PAGE.read_text(encoding="utf-8")):
        lines = [f"<!-- {job} -->", "| Measure | franchise | Peer | Ratio |", "|---|---|---|---|"]
        with tempfile.TemporaryDirectory() as scratch:
            for row in importlib.import_module(f"benchmarks.{job}").measure(Path(scratch)):
                lines.append(f"| {' | '.join(row)} |")
                print(lines[-1], flush=True)
        before, rest = PAGE.read_text(encoding="utf-8").split(lines[0])
        after = re.sub(r"\A(\n\|.*)*", "", rest)
        PAGE.write_text(before + "\n".join(lines) + after, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
