"""Awkward but ordinary data for every job, each made from three components or from one."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from tests.workflows.haplotypes.conftest import write_vcf

RESIDUES = list("ADEFGKLNSV")


class Kind(NamedTuple):
    weights: tuple[float, ...] = (1 / 3, 1 / 3, 1 / 3)
    tiny: bool = False  # a few dozen items
    short: bool = False  # groups, documents, sequences or chromosomes of a few items each
    sparse: bool = False  # many empty cells, unseen words or unseen triplets

    def pick(self, rng: Generator, size: int) -> np.ndarray:
        """Each item's component, in the stated shares."""
        return rng.permutation(np.cumsum(self.weights).searchsorted((np.arange(size) + 0.5) / size))

    def empty(self, rng: Generator, values: np.ndarray) -> np.ndarray:
        return np.where(rng.random(values.shape) < 0.4 * self.sparse, np.nan, values)


KINDS = {
    "Tiny": Kind(tiny=True),
    "Short": Kind(short=True),
    "Sparse": Kind(sparse=True),
    "Skewed": Kind((0.8, 0.15, 0.05)),
    "No structure": Kind((1.0,)),
}

Case = tuple[Any, dict[str, Any]]  # the input, and the options that say how to read it


def _points(rng: Generator, kind: Kind, labels: np.ndarray) -> pd.DataFrame:
    centers = 4.0 * np.array([[0, 0, 0, 0, 1, 1], [1, 1, 1, 1, 0, 0], [2, -1, 2, -1, 2, -1]])
    return pd.DataFrame(kind.empty(rng, rng.normal(centers[labels])), columns=list("abcdef"))


def _spell(number: int) -> str:
    return f"zq{number}".translate(str.maketrans("0123456789", "bcdfghjklm"))


def _texts(rng: Generator, kind: Kind, labels: np.ndarray) -> list[str]:
    """A third of the tokens are of words that all topics share."""
    size, length = 3_000 if kind.sparse else 30 if kind.tiny else 150, 6 if kind.short else 40
    zipf = 1 / np.arange(1, size + 1)
    ranks = rng.choice(size, (len(labels), length), p=zipf / zipf.sum())
    numbers = 4 * ranks + np.where(rng.random(ranks.shape) < 1 / 3, 3, labels[:, None])
    return [" ".join(map(_spell, row)) for row in numbers]


def ramachandran(rng: Generator, kind: Kind, folder: Path) -> Case:
    labels = kind.pick(rng, 90 if kind.tiny else 400 if kind.short else 3_000)
    centers = np.array([[-63, -43], [-120, 165], [60, 40]])
    angles = (rng.normal(centers[labels], 10) + 180) % 360 - 180
    names = rng.choice(RESIDUES if kind.sparse else RESIDUES[:3], (len(labels), 3))
    table = pd.DataFrame(names, columns=["left", "residue", "right"])
    if kind.short:  # peptides of three residues, two of which are ends
        table.loc[::3, "left"] = table.loc[2::3, "right"] = ""
    return table.assign(phi=angles[:, 0], psi=angles[:, 1]), {}


def topics(rng: Generator, kind: Kind, folder: Path) -> Case:
    labels = kind.pick(rng, 24 if kind.tiny else 1_500 if kind.short else 400)
    return _texts(rng, kind, labels), {}


def haplotypes(rng: Generator, kind: Kind, folder: Path) -> Case:
    samples, markers = 12 if kind.tiny else 100, 12 if kind.short else 60
    founders = (np.arange(markers) % 3 == np.arange(3)[:, None]) ^ (rng.random(markers) < 0.5)
    copies = founders[kind.pick(rng, 2 * samples)] ^ (rng.random((2 * samples, markers)) < 0.003)
    calls = np.sort(copies.T.reshape(markers, samples, 2).astype(int))
    calls[rng.random((markers, samples)) < 0.4 * kind.sparse] = -1
    return write_vcf(folder / "calls.vcf", calls), {}


def mixture(rng: Generator, kind: Kind, folder: Path) -> Case:
    table = _points(rng, kind, kind.pick(rng, 36 if kind.tiny else 600))
    return (table.assign(g=table.index // 3), {"group": "g"}) if kind.short else (table, {})


def images(rng: Generator, kind: Kind, folder: Path) -> Case:
    """Noisy tiles. Where the data is sparse, each image has two of the colors."""
    paints, pictures = np.array([[200, 40, 40], [40, 160, 60], [50, 60, 200]]), []
    for number in range(1 if kind.tiny else 6):
        tiles = kind.pick(rng, 20).reshape((1, 20) if kind.short else (4, 5))
        if kind.sparse:
            tiles[tiles == number % 3] = (number + 1) % 3
        colors = paints[tiles].repeat(16 if kind.tiny else 32, 0).repeat(16 if kind.tiny else 32, 1)
        pictures.append(rng.normal(colors, 12).clip(0, 255).astype(np.uint8))
    return pictures, {}


def timeline(rng: Generator, kind: Kind, folder: Path) -> Case:
    table = _points(rng, kind, kind.pick(rng, 48 if kind.tiny else 600))
    return table.assign(time=table.index * (2 if kind.short or kind.tiny else 10) // len(table)), {}


def timeline_of_texts(rng: Generator, kind: Kind, folder: Path) -> Case:
    texts, _ = topics(rng, kind, folder)
    return pd.DataFrame({"text": texts, "time": np.arange(len(texts)) % 3}), {"text_column": "text"}


def hmm(rng: Generator, kind: Kind, folder: Path) -> Case:
    table = _points(rng, kind, kind.pick(rng, 9 if kind.tiny else 120).repeat(8))
    return (table.assign(s=table.index // 5), {"sequence": "s"}) if kind.short else (table, {})


def grammar(rng: Generator, kind: Kind, folder: Path) -> Case:
    """Each kind of phrase has its own nouns, which the one tag N hides."""
    size, lines = 100 if kind.sparse else 8, []
    for labels in kind.pick(rng, 150 if kind.tiny else 1_800).reshape(-1, 1 if kind.short else 3):
        parents = labels if len(kind.weights) > 1 else rng.integers(3, size=len(labels))
        nouns = map(_spell, 3 * rng.integers(size, size=len(labels)) + labels)
        phrases = (f"({'ABC'[k]} (D the) (N {n}))" for k, n in zip(parents, nouns, strict=True))
        lines.append(f"(S {' '.join(phrases)})\n")
    (path := folder / "trees.txt").write_text("".join(lines))
    return path, {}


def features(rng: Generator, kind: Kind, folder: Path) -> Case:
    rows, columns = 40 if kind.tiny else 400, 9 if kind.short else 30
    has = rng.random((rows, 3)) < np.array(kind.weights) * (len(kind.weights) > 1)
    patterns = np.arange(columns) % 3 == np.arange(3)[:, None]
    return kind.empty(rng, rng.normal((has * rng.normal(3, 0.5, has.shape)) @ patterns, 0.5)), {}


def classes(rng: Generator, kind: Kind, folder: Path) -> Case:
    """The second half of the rows is for testing."""
    labels = kind.pick(rng, 60 if kind.tiny else 1_200)
    chances = rng.beta(2, 3, (3, 6 if kind.short else 24)) ** (2 if kind.short else 1)
    table = pd.DataFrame(kind.empty(rng, rng.random(chances[labels].shape) < chances[labels]))
    shown = labels if len(kind.weights) > 1 else rng.integers(3, size=len(labels))
    return table.add_prefix("f").assign(label=shown), {}
