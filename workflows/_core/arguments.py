"""Arguments that the command line and the jobs' own commands both take."""

from pathlib import Path
from typing import Annotated

import typer

Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write.")]
