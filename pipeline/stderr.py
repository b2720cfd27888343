"""Standard error, whose reader may go away while a fit goes on."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any


class Stderr:
    """Drops what cannot be written, as to a closed pipe or terminal, or a log on a full disk."""

    def write(self, text: str) -> int:
        try:
            sys.stderr.write(text)
            sys.stderr.flush()
        except OSError:  # Python would try its buffer again at exit, and end with status 120
            with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), sys.stderr.fileno())
        return len(text)

    def flush(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


def tell(message: object) -> None:
    Stderr().write(f"{message}\n")
