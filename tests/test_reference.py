"""The docstrings and help texts from which `make docs` makes the reference."""

import doctest
import inspect
import re
import shlex
import shutil
import subprocess

import pytest

import franchise
from docs.site import reference
from franchise._core.jobs import JOBS, find_job
from franchise._formats.settings import declared, validate
from tests.manual import ROOT, shorten_chains

PACKAGES = [franchise, franchise.models, *(getattr(franchise, job) for job in JOBS)]
COMMANDS = dict(reference.commands())
# For a model of one's own. Their example is docs/extending.md, which test_docs.py runs.
EXTENDING = {"Model", "sample", "Hierarchy", "Concentration"}
SCREEN = 45  # lines, of 80 columns

pytestmark = pytest.mark.filterwarnings("ignore::franchise.InputWarning")


def documented(package):
    """For each public function and class: itself, and then its methods."""
    for name in sorted(set(package.__all__) - EXTENDING - {"Options"}):
        if inspect.isfunction(thing := getattr(package, name)):
            yield [thing]
        elif inspect.isclass(thing) and not issubclass(thing, Exception):
            methods = reference.public_members(thing).values()
            yield [thing, *sorted(methods, key=lambda method: method.__code__.co_firstlineno)]


@pytest.fixture
def among_examples(cli, examples, monkeypatch):
    shorten_chains(monkeypatch)
    shutil.copytree(examples, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("output"))


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_public_functions_state_their_arguments_their_result_and_an_example(package):
    for thing in (thing for things in documented(package) for thing in things):
        text = inspect.cleandoc(thing.__doc__ or "")
        assert ">>> " in text, thing
        if inspect.isfunction(thing):
            signature = inspect.signature(thing)
            listed = re.findall(r"^    \**(\w+): ", text.partition("Returns:")[0], re.MULTILINE)
            assert listed == [name for name in signature.parameters if name != "self"], thing
            returns = signature.return_annotation is not None and thing.__name__ != "settings"
            assert ("Returns:" in text) == returns, thing


@pytest.mark.slow_except("franchise.models")
@pytest.mark.usefixtures("among_examples")
@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_the_docstrings_examples_run(package):
    parser, runner = doctest.DocTestParser(), doctest.DocTestRunner(verbose=False)
    for things in [[package], *documented(package)][::-1]:  # so `submit` comes before `run`
        names = {"franchise": franchise}
        for thing in things:
            test = parser.get_doctest(thing.__doc__, names, thing.__name__, None, None)
            runner.run(test, out=pytest.fail, clear_globs=False)
            names = test.globs if thing is things[0] else names
    assert runner.tries
    assert not runner.failures


@pytest.mark.slow
@pytest.mark.usefixtures("among_examples")
def test_the_commands_examples_run(cli):
    for path in sorted(COMMANDS, key=lambda path: " fit " not in path):
        line = COMMANDS[path].help.partition("Example: ")[2]
        assert line.startswith(path)
        if path != "franchise submit":  # which needs a scheduler
            ran = cli(*shlex.split(line)[1:])
            assert ran.status == (3 if path == "franchise status" else 0), (line, ran.err)


def test_every_option_has_a_description_and_an_example():
    for path, command in COMMANDS.items():
        assert f"Example: {path} " in command.help
        for one in command.params:
            assert one.help, (path, one.name)
            if one.param_type_name == "option" and one.name != "output":
                words = reference.example_of(path, one)
                assert "None" not in words, f"add {one.name} to docs/site/option_examples.toml"


@pytest.mark.parametrize("job", JOBS)
def test_a_job_accepts_the_examples_of_its_options(job):
    options, examples = find_job(job).options, reference.examples_for("fit")
    given = {name: examples[name] for name in declared(options) if name in examples}
    assert validate(options, given)["chains"] == examples["chains"]


def test_help_fits_on_a_screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for path, command in COMMANDS.items():
        context = command.make_context(path, [], resilient_parsing=True)
        assert len(context.get_help().splitlines()) <= SCREEN, path


def test_help_names_the_rare_options_and_help_all_describes_them(cli):
    brief, whole = (cli("fit", "topics", flag).out for flag in ("--help", "--help-all"))
    assert "--shards" in brief
    assert ("Pieces to cut" in brief, "Pieces to cut" in whole) == (False, True)
    assert whole.index("--themes") < whole.index("--seed") < whole.index("--shards")


@pytest.mark.slow
def test_the_site_builds_without_a_warning():
    subprocess.run(["make", "docs"], cwd=ROOT, check=True)
    page = (ROOT / "build/site/docs/reference/franchise.topics.html").read_text("utf-8")
    assert "top_words" in page
    assert "min_df=5" in page
