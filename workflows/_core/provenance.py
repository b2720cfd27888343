"""What a result was made from, and whether another fit is the same one."""

import itertools
import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from franchise._core.options import RunOptions
from franchise._core.version import __version__
from franchise._formats.checksums import checksum, file_checksum
from franchise._formats.inputs import paths_in
from franchise.pipeline.shards import balance
from franchise.pipeline.staging import Readers
from franchise.pipeline.stores import FORMAT_VERSION

Attributes = Mapping[Any, Any]

IN_MEMORY = "data in memory"
LARGE = 1 << 27  # bytes
SHORT = 12  # digits of each file's checksum in `file_checksums`


def file_checksums(files: Collection[Path], readers: Readers) -> dict[Path, str]:
    """Workers read the files, if they are large."""
    paths = sorted(files)
    if sum(sizes := [path.stat().st_size for path in paths]) < LARGE:
        return dict(zip(paths, _checksums(paths), strict=True))
    readers = readers.for_files(paths, tell=False)
    calls = [(readers.spell(paths[run]),) for run in balance(sizes, readers.size)]
    return dict(zip(paths, itertools.chain(*readers.apply(_checksums, calls)), strict=True))


def _checksums(paths: Sequence[Path]) -> list[str]:
    return list(map(file_checksum, paths))


def describe_input(
    data: Any, options: Mapping[str, Any], sums: Mapping[Path, str], parsed: str
) -> dict[str, str]:
    """`sums` are of all the files that were read, and `parsed` is the checksum of their values."""
    inputs: dict[str, str] = {}
    for name, path in named_inputs(data, options).items():
        inside = (file for file in sums if file.is_relative_to(path))
        inputs[name] = sums.get(path) or checksum(
            [(file.relative_to(path).as_posix(), sums[file]) for file in inside]
        )
    if not all_files(data, options):
        inputs[IN_MEMORY] = parsed
    return {
        "input_checksums": json.dumps(inputs),
        "file_checksums": " ".join(sorted({whole[:SHORT] for whole in sums.values()})),
        "data_checksum": parsed,
    }


def named_inputs(data: Any, options: Mapping[str, Any]) -> dict[str, Path]:
    """The files and folders among the inputs. A result does not tell where they were kept."""
    named: dict[str, Path] = {}
    for given in (data, [v for v in options.values() if isinstance(v, Path) and v.exists()]):
        for number, path in enumerate(paths_in(given), 1):
            name = path.name
            while name in named:
                name += f" ({number})"
            named[name] = path
    return named


def all_files(data: Any, options: Mapping[str, Any]) -> bool:
    size = len(data) if isinstance(data, Sequence) and not isinstance(data, str) else 1
    plain = (isinstance(value, Path | str | int | float | None) for value in options.values())
    return len(paths_in(data)) == size and all(plain)


def describe_fit(job: str, options: Mapping[str, Any]) -> dict[str, Any]:
    settings = {k: v for k, v in options.items() if k not in RunOptions.__annotations__}
    return {
        "format_version": FORMAT_VERSION,
        "job": job,
        "franchise_version": __version__,
        "seed": options["seed"],
        "settings": json.dumps(settings, default=_plain),
    }


def difference(old: Attributes, new: Attributes, but: str = "") -> str | None:
    """Why the new fit is not the old one or an extension of it, if it is not."""
    if old["job"] != new["job"]:
        return f"was made by the {old['job']} job"
    if all(old[key] != new[key] for key in ("input_checksums", "data_checksum")):
        return "was made from other input"
    before, after = json.loads(old["settings"]), json.loads(new["settings"])
    for name in sorted(before.keys() & after.keys() - {but}):
        if before[name] > after[name] if name == "draws" else before[name] != after[name]:
            return f"was made with {name} = {before[name]}, not {after[name]}"
    return None


def _plain(value: Any) -> str:
    return value.name if isinstance(value, Path) else f"<{type(value).__name__}>"
