"""python -m benchmarks [JOB ...]: measure jobs, and rewrite their tables in the docs."""

import importlib
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import ROOT

COLUMNS = "Measure", "franchise", "Peer", "Ratio"


def main(jobs: list[str]) -> None:
    pages = {
        job: page
        for page in sorted((ROOT / "docs").glob("*.md"))
        for job in re.findall(r"<!-- (\w+) -->", page.read_text(encoding="utf-8"))
    }
    for job in jobs or pages:
        module, marker = importlib.import_module(f"benchmarks.{job}"), f"<!-- {job} -->"
        columns = getattr(module, "COLUMNS", COLUMNS)
        lines = [marker, f"| {' | '.join(columns)} |", "|---" * len(columns) + "|"]
        with tempfile.TemporaryDirectory() as scratch:
            for row in module.measure(Path(scratch)):
                lines.append(f"| {' | '.join(row)} |")
                print(lines[-1], flush=True)
        before, rest = pages[job].read_text(encoding="utf-8").split(marker)
        after = re.sub(r"\A(\n\|.*)*", "", rest)
        pages[job].write_text(before + "\n".join(lines) + after, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
