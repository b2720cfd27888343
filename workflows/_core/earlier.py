"""Whether a fit goes on from what is at its output, takes its place, or is refused."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from franchise._core.migrations.attributes import migrate_attributes, migrate_settings
from franchise._core.options import with_defaults
from franchise._core.problem import Problem, usual_defaults
from franchise._core.provenance import Attributes, describe_fit, difference, named_inputs
from franchise._core.resuming import read_origin
from franchise._formats.outputs import check_output
from franchise.pipeline.checkpoints import Checkpoint
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.results import Apart
from franchise.pipeline.staging import Readers
from franchise.pipeline.stderr import tell
from franchise.pipeline.stores import check_only_result, read_result, write_result


class Earlier:
    """The result and the checkpoint that a new fit finds at its output, if it has one."""

    def __init__(
        self,
        path: Path | None,
        checkpoint: Checkpoint | None,
        data: Any,
        options: Mapping[str, Any],
        problem: Problem,
        source: Attributes,
    ) -> None:
        self.path, self.checkpoint, self.overwrite = path, checkpoint, options["overwrite"]
        self.inputs = [one.absolute() for one in named_inputs(data, options).values()]
        usual = usual_defaults(problem, options)
        self.unset = [name for name in usual if options[name] is None]
        self.tree = _read(path) if path and path.exists() and not self.overwrite else None
        origin = read_origin(checkpoint) if checkpoint else None
        self.origin, self.made = (
            migrate_attributes(old, source, data, options, problem) if old else None
            for old in (origin, None if self.tree is None else self.tree.attrs)
        )
        self.defaults = self._inherit(usual, options, source)

    def _inherit(
        self, usual: dict[str, Any], options: Mapping[str, Any], source: Attributes
    ) -> dict[str, Any]:
        """The command that made a fit goes on with the defaults that it had then."""
        origin = None if self.origin and self.origin["finished"] and self.overwrite else self.origin
        for old in filter(None, [origin, self.made]):
            settings, names = json.loads(old["settings"]), old.get("defaults", [])
            then = {n: settings[n] for n in self.unset if n in names and n in settings}
            new = describe_fit(source["job"], with_defaults(options, usual | then)) | dict(source)
            if not difference(old, new, but="draws"):
                changed = [f"{n} = {value}" for n, value in then.items() if value != usual[n]]
                if changed and not options["quiet"]:
                    tell(
                        f"{self.path} keeps the settings that it began with: {', '.join(changed)}."
                    )
                return usual | then
        return usual

    def same_result(self, attrs: Attributes) -> xr.DataTree | None:
        """A result that will do as it is. Only the same fit with more draws may replace one."""
        if not self.made:
            return None
        if change := difference(self.made, attrs):
            raise InputError(f"{self.path}: exists, and {change}; use --overwrite to replace it")
        return None if difference(attrs, self.made) else self.tree

    def claim(self, attrs: Attributes) -> None:
        """Keep the snapshots if they lead to this fit. Unfinished work goes only if asked."""
        if not (self.path and (checkpoint := self.checkpoint)):
            return
        check_output(self.path, result=True)
        check_only_result(self.path)
        fresh, origin = True, self.origin
        if origin is None and checkpoint.holds_work():
            _set_aside_unlabeled(checkpoint, self.overwrite)
        elif origin and checkpoint.holds_work():
            change = difference(origin, attrs, but="draws") or _passed(checkpoint, attrs)
            if change and not (self.overwrite or origin["finished"]):
                raise InputError(
                    f"{checkpoint.folder}: holds an unfinished fit that {change}; use --overwrite "
                    "to start again"
                )
            fresh = bool(change) or (self.overwrite and origin["finished"])
        checkpoint.clear(drafts_only=not fresh)
        self._mark(attrs, finished=False)

    def replace(self, tree: xr.DataTree, apart: Sequence[Apart], readers: Readers) -> None:
        if self.path:
            write_result(tree, self.path, apart, readers)
            self._mark(tree.attrs, finished=True)

    def _mark(self, attrs: Attributes, finished: bool) -> None:
        assert self.checkpoint
        home = self.checkpoint.folder.parent.resolve()
        inputs = [os.path.relpath(one.resolve(), home) for one in self.inputs if one.is_file()]
        facts = {"defaults": self.unset, "inputs": inputs, "finished": finished}
        self.checkpoint.mark({**attrs, **facts})


def earlier_tokenizer(path: Path | None, checkpoint: Checkpoint | None, overwrite: bool) -> Any:
    """That of the fit that would go on. It is needed before the input can be read and compared."""
    old = read_origin(checkpoint) if checkpoint else None
    if old and old["finished"] and overwrite:
        old = None
    if not old and path and path.exists() and not overwrite:
        old = _read(path).attrs
    return migrate_settings(json.loads(old["settings"])).get("tokenizer") if old else None


def _read(path: Path) -> xr.DataTree:
    try:
        return read_result(path)
    except InputError:
        raise InputError(
            f"{path}: exists, and is not a result that can be read; use --overwrite to replace it"
        ) from None


def _set_aside_unlabeled(checkpoint: Checkpoint, overwrite: bool) -> None:
    label = checkpoint.label
    cause = f"{label}: is {'damaged' if label.exists() else 'missing'}"
    if not overwrite:
        raise InputError(
            f"{cause}, so nothing tells which fit the snapshots beside it belong to; restore it, "
            "or use --overwrite to set them aside and start again"
        )
    kept = checkpoint.set_aside(
        [*checkpoint.chains(), *checkpoint.stages(), *filter(Path.exists, [label])]
    )
    warn(f"{cause}, so the fit starts again; the snapshots are kept in {kept}")


def _passed(checkpoint: Checkpoint, attrs: Mapping[str, Any]) -> str | None:
    settings = json.loads(attrs["settings"])
    made = checkpoint.most_draws(settings["tune"])
    return f"has made {made:,} draws already" if made > settings["draws"] else None
