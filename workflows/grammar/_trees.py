"""Bracketed trees: reading, writing and comparing them."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from franchise._formats.folders import files_in, names_a_file
from franchise._formats.text import open_text
from franchise.pipeline.errors import InputError, warn

DEEPEST = 200
ROOTS = "", "ROOT", "TOP", "S1"
PUNCTUATION = ",", ":", "``", "''", "."  # the tags that evalb leaves out
UNSCORED = "TOP", *PUNCTUATION  # and the labels, at any depth
SCORED_AS = {"PRT": "ADVP"}

_TOKEN = re.compile(r"[()]|[^\s()]+")
_TREE = re.compile(r"\s*\((\s*\([^\s()]|[^\s()]+\s*\([^\s()]|[A-Z]+\s*$|\s*$)")


class Tree(NamedTuple):
    label: str
    children: list["Tree"]
    word: str = ""  # a tag has this and no children

    def tags(self) -> list["Tree"]:
        return [self] if self.word else [tag for child in self.children for tag in child.tags()]

    def words(self) -> list[str]:
        return [tag.word for tag in self.tags()]

    def __str__(self) -> str:
        pieces, waiting = [], list[Tree | None]([self])
        while waiting:
            if node := waiting.pop():
                pieces.append(f" ({node.label}{' ' * bool(node.word)}{node.word}")
                waiting += [None, *reversed(node.children)]
            else:
                pieces.append(")")
        return "".join(pieces)[1:]


def sources(data: Any, noun: str) -> Iterator[tuple[str, Iterable[str]]]:
    """Each file's name and lines. Anything but paths is one source, with an item for a line."""
    items = [data] if isinstance(data, str | os.PathLike) or hasattr(data, "label") else data
    if not isinstance(items, Iterable):
        raise InputError(f"{noun} cannot be read from {type(data).__name__}")
    items = list(items)
    if not items or not names_a_file(items[0]):
        spell = (" ".join(x) if type(x) in (list, tuple) else str(x) for x in items)
        yield f"the {noun}", spell
        return
    for path in map(Path, items):
        for file in files_in(path, noun) if path.is_dir() else [path]:
            with open_text(file) as stream:
                yield str(file), stream


def read_trees(data: Any) -> list[Tree]:
    """Each under one of ROOTS, without traces and function tags."""
    trees, name = list[Tree](), "the input"
    for name, lines in sources(data, "trees"):
        found = list(_parse(name, lines))
        if empty := found.count(None):
            warn(f"{name}: left out {empty:,} of its trees, which have no words")
        trees += filter(None, found)
    if not trees:
        raise InputError(f"{name}: has no trees")
    return trees


def read_sentences(data: Any) -> list[list[str]]:
    """Tokens with spaces between, a sentence a line; or the words of trees."""
    sentences: list[list[str]] = []
    for name, stream in sources(data, "sentences"):
        lines = list(stream)
        if _TREE.match(next((line for line in lines if line.strip() and not _is_note(line)), "")):
            sentences += (tree.words() if tree else [] for tree in _parse(name, lines))
        else:
            sentences += (x.replace("(", "-LRB-").replace(")", "-RRB-").split() for x in lines)
    return sentences


def _is_note(line: str) -> bool:
    return line.lstrip().startswith(("*x*", "#", "%", ";;"))


def _parse(name: str, lines: Iterable[str]) -> Iterator[Tree | None]:
    stack: list[list[Any]] = []  # each open bracket's label, and then its children or its word
    began = 0
    for number, line in enumerate(lines, 1):
        for token in _TOKEN.findall(line) if stack or not _is_note(line) else []:
            if token == "(":
                began = began if stack else number
                stack.append([])
                if len(stack) > DEEPEST:
                    raise InputError(
                        f"{name}, line {began}: the tree is nested over {DEEPEST} deep, "
                        "or lacks a ')'"
                    )
            elif not stack:
                cause = "has no '(' to close" if token == ")" else "is outside any tree"
                raise InputError(f"{name}, line {number}: {token!r:.40} {cause}")
            elif token != ")":
                stack[-1].append(token)
            else:
                tree = _close(stack.pop(), bool(stack), f"{name}, line {began}", number)
                if stack:
                    stack[-1] += [""] * (not stack[-1]) + [tree]
                else:
                    yield tree and _rooted(tree)
    if stack:
        raise InputError(f"{name}, line {began}: the tree that begins here lacks a ')'")


def _rooted(tree: Tree) -> Tree:
    return tree if tree.label in ROOTS and not tree.word else Tree("ROOT", [tree])


def _close(parts: list[Any], inner: bool, place: str, line: int) -> Tree | None:
    label, *children = parts or [""]
    if inner and not label:
        raise InputError(f"{place}: the tree lacks a ')', or a bracket up to line {line} its label")
    if any(isinstance(child, str) for child in children):
        if len(children) > 1:
            word = next(child for child in children if isinstance(child, str))
            raise InputError(f"{place}: {word!r:.40} should be alone in its brackets, after a tag")
        return None if label == "-NONE-" else Tree(label, [], children[0])
    kept = list(filter(None, children))
    return Tree(label[:1] + re.split("[-=|]", label[1:])[0], kept) if kept else None


def brackets(tree: Tree, counted: list[bool]) -> Counter[tuple[str, int, int]]:
    """Labeled spans over the counted words, without the root and the tags."""
    before, found = [0, *itertools.accumulate(counted)], Counter[tuple[str, int, int]]()
    waiting, word = [(child, -1) for child in reversed(tree.children)], 0
    while waiting:
        node, first = waiting.pop()
        if node.word:
            word += 1
        elif first < 0:
            waiting += [(node, word), *((child, -1) for child in reversed(node.children))]
        elif before[first] < before[word] and node.label not in UNSCORED:
            found[SCORED_AS.get(node.label, node.label), before[first], before[word]] += 1
    return found


def bracket_counts(gold: Tree, guess: Tree) -> tuple[int, int]:
    """The brackets that match, and those of both trees, by the rules of evalb's COLLINS.prm."""
    counted = [tag.label not in PUNCTUATION for tag in gold.tags()]
    theirs, ours = brackets(gold, counted), brackets(guess, counted)
    return (theirs & ours).total(), theirs.total() + ours.total()


def bracket_f1(golds: Iterable[Tree], guesses: Iterable[Tree]) -> float:
    """From 0 to 100, over all the trees together."""
    counts = [bracket_counts(*pair) for pair in zip(golds, guesses, strict=True)]
    right, total = sum(right for right, _ in counts), sum(total for _, total in counts)
    return 200 * right / total if total else 100.0
