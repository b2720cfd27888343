"""One command of a job file: its keys, its checks, and doing it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, cast

from pydantic import AfterValidator, BeforeValidator, Field
from typing_extensions import TypedDict

from franchise._core import plotting
from franchise._core.jobs import JOBS, extra_commands, find_job, ready_models
from franchise._core.options import (
    CompareOptions,
    ExportOptions,
    Placement,
    PredictOptions,
    ScoreOptions,
)
from franchise._formats.corpus.options import LANGUAGES
from franchise._formats.prose import suggest
from franchise._formats.settings import Source, declared, option, validate
from franchise.pipeline.errors import InputError

if TYPE_CHECKING:
    from franchise.pipeline.cluster import ClusterShare

NAMED_SOURCES = {"stop_words": (*LANGUAGES, "none")}  # values of an option that are not files
RESULT_SOURCES = "from_", "other", "model"  # options that may name a ready model

INPUTS = "input", "test", "test_metadata"  # the keys that list files to read

Text = Annotated[str | None, Field(None, min_length=1)]
Word = Annotated[Text, AfterValidator(lambda given: given and given.strip().lower())]
Paths = Annotated[
    list[str],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    Field([]),
]


class Keys(TypedDict, total=False):
    command: Word
    job: Word
    input: Paths
    result: Text
    format: Text
    output: Text
    test: Paths
    test_metadata: Paths
    options: Annotated[dict[str, Any], Field({})]


class CompareStep(CompareOptions, total=False):
    other: Annotated[Source, option("A second result.")]


EXTRA = {name: one for name, one in (extra_commands() | plotting.COMMANDS).items() if one.step}

# The keys that each command needs, and those that it may have.
COMMANDS = {
    **dict.fromkeys(EXTRA, (("input", "output"), ("options",))),
    **{n: (("result", "output"), ("input", "options")) for n in EXTRA if EXTRA[n].of_result},
    "fit": (("job", "input", "output"), ("test", "test_metadata", "options")),
    "predict": (("result", "input", "output"), ("options",)),
    "score": (("result", "input", "output"), ("options",)),
    "export": (("result", "format", "output"), ("options",)),
    "compare": (("result", "output"), ("options",)),
    "report": (("result", "output"), ("input",)),
}


class Step(NamedTuple):
    command: str
    job: str | None
    input: list[Path]
    result: Path | None
    format: str | None
    output: Path
    test: list[Path]
    test_metadata: list[Path]
    options: dict[str, Any]  # those that were given

    def needs(self) -> list[Path]:
        sources = [value for value in self.options.values() if isinstance(value, Path)]
        given = [*self.input, *self.test, *self.test_metadata, *sources]
        return [self.result, *given] if self.result else given


def options_of(keys: Mapping[str, Any]) -> type:
    """What declares a step's options."""
    if (command := EXTRA.get(keys["command"])) and command.options:
        return command.options
    if keys["command"] != "fit":
        own = {"export": ExportOptions, "compare": CompareStep, "score": ScoreOptions}
        return own.get(keys["command"], PredictOptions)
    if keys["job"] not in JOBS:
        raise InputError(f"unknown job '{keys['job']}'{suggest(keys['job'] or '', JOBS)}")
    return find_job(keys["job"]).options


def check_keys(keys: Mapping[str, Any]) -> None:
    if (command := keys["command"]) not in COMMANDS:
        cause = f"unknown command '{command}'" if command else "needs the key 'command'"
        raise InputError(cause + suggest(command or "", COMMANDS))
    needed, allowed = COMMANDS[command]
    for key, value in keys.items():
        if key in needed and not value:
            raise InputError(f"{command} needs the key '{key}'")
        if value and key not in ("command", *needed, *allowed):
            raise InputError(f"{command} takes no key '{key}'")


def make_step(keys: Mapping[str, Any], find: Callable[[str], Path]) -> Step:
    """`find` turns what the file says into a path."""
    declaration, options = options_of(keys), dict(keys["options"])
    validate(declaration, options, strict=True)
    for name, value in options.items():
        if declared(declaration)[name].annotation is Any:
            if not isinstance(value, str):
                raise InputError(f"option '{name}' is {value!r}: it should be a path")
            named = value.lower() in NAMED_SOURCES.get(name, ()) and not find(value).is_file()
            options[name] = value if named else find(value)
            if name in RESULT_SOURCES:
                options[name] = ready_models().get(value.lower(), options[name])
    paths = {key: [find(text) for text in keys[key]] for key in INPUTS}
    result = keys["result"] and (ready_models().get(keys["result"].lower()) or find(keys["result"]))
    path = {"result": result, "output": find(keys["output"])}
    step = Step(**{**keys, **paths, **path, "options": options})
    if step.command == "fit" and step.output.suffix.lower() not in (".nc", ".zarr"):
        raise InputError(f"output '{step.output.name}': a result's name must end in .nc or .zarr")
    return step


def perform(
    step: Step, share: "ClusterShare | None", run_options: Mapping[str, Any]
) -> float | None:
    """Return the score, if the step makes one. `run_options` overrides the step's own options."""
    from franchise._core.fitting import make_result, run_fit
    from franchise._core.result import load
    from franchise._formats.outputs import check_output, write_lines

    known = declared(options_of(step._asdict()))
    options = step.options | {name: value for name, value in run_options.items() if name in known}
    if step.job and not step.test:
        make_result(find_job(step.job), step.input, step.output, share, options)
        return None
    if step.job:
        fit = run_fit(find_job(step.job), step.input, step.output, share, options)
        more = {name: options.get(name) for name in Placement.__annotations__}
        more |= {"metadata": step.test_metadata or None, "client": share}
        return fit.score(step.test, **fit._accepted(more))
    if (command := EXTRA.get(step.command)) and command.step:
        more = {"result": step.result} if command.of_result else {}
        command.step(step.input, output=step.output, client=share, **more, **options)
        return None
    assert step.result
    fit = load(step.result)
    if step.command == "score":
        with fit._reading(step.input, *options.values()):
            check_output(step.output)
            score = fit.score(step.input, **fit._accepted(options | {"client": share}))
            write_lines([f"{score:.6f}\n"], step.output)
        return score
    if step.command == "predict":
        fit.write_predictions(step.input, step.output, client=cast(Any, share), **options)
    elif step.command == "compare":
        fit.compare(output=step.output, **options)
    elif step.format:
        fit.export(step.format, step.output, **options)
    else:
        fit._report(step.output, step.input or None)
    return None
