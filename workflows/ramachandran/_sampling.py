"""Drawing backbones: free ones, those with some residues held, and loops between fixed ends."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from franchise.models.ramachandran import geometry
from franchise.models.ramachandran.closure import CLOSED, Ends
from franchise.models.ramachandran.conditional import Chain
from franchise.pipeline.errors import InputError
from franchise.ramachandran._energy import Energy, Surroundings
from franchise.ramachandran._evaluate import cis_share, contexts_of
from franchise.ramachandran._groups import Fit
from franchise.ramachandran._linking import sites_of
from franchise.ramachandran._names import (
    CIS_PROLINE,
    EITHER_PROLINE,
    GLYCINE,
    PROLINE,
    plain_types,
)
from franchise.ramachandran._template import Template

BATCH = 1_000_000  # residues
FEWEST_KEPT, TRIAL = 0.002, 5_000  # a lower share of at least so many chains ends a long search
LONG_SEARCH = 10_000_000  # residues
LONGEST_LOOP, CANDIDATES = 40, 10  # of every so many loops, the nearest to closed is closed
HIGHEST_ENERGY = 4.0  # nats, to which closing may raise a residue: about its 99% contour
PROLINE_FREEDOM = 0.2  # of its φ while a loop is closed, beside 1 for other angles


class Backbones(NamedTuple):
    angles: np.ndarray  # (chain, residue, 3): φ, ψ and ω in radians
    atoms: np.ndarray  # (chain, residue, atom, xyz)

    def take(self, chains: np.ndarray | slice) -> "Backbones":
        return Backbones(self.angles[chains], self.atoms[chains])


class AngleSampler:
    """Of one sequence, whose prolines may be cis or trans unless `triplets` says which."""

    def __init__(self, fit: Fit, triplets: np.ndarray) -> None:
        self.predictive, self.triplets, linked = fit._predictive, triplets, fit._conditional
        self.chain = linked and Chain(linked, sites_of(linked, triplets))

    def draw(self, rng: Generator, size: int, held: np.ndarray) -> np.ndarray:
        """(chain, residue, 3). `held` has (residue, 3) angles to keep, or NaN."""
        angles = np.empty((size, len(held), 3))
        drawn = self.chain.sample(rng, size, held[:, :2]) if self.chain else self._apart(rng, size)
        angles[..., :2] = drawn[0]
        angles[..., 2] = np.where(drawn[1] | (self.triplets[:, 0] == CIS_PROLINE), 0.0, np.pi)
        np.copyto(angles, held, where=~np.isnan(held))
        return angles

    def _apart(self, rng: Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        trans, either = self.triplets.copy(), np.flatnonzero(self.triplets[:, 0] == EITHER_PROLINE)
        trans[either, 0] = PROLINE
        angles = Surroundings.of(self.predictive, trans).sample(self.predictive, rng, size)
        cis = np.zeros(angles.shape[:2], bool)
        cis[:, either] = rng.random((size, len(either))) < cis_share(self.predictive)
        for place in np.flatnonzero(cis.any(0)):
            context = contexts_of(self.predictive, CIS_PROLINE, *trans[place, 1:, None])
            which = np.zeros(cis[:, place].sum(), int)
            angles[cis[:, place], place] = self.predictive.sample(rng, context, which)
        return angles, cis


def draw_chains(
    fit: Fit, rng: Generator, size: int, template: Template, held: np.ndarray, apart: bool
) -> Backbones:
    """With the residues `held` at the template's angles. If `apart`, none has a clash."""
    sampler, length = AngleSampler(fit, template.triplets), len(held)
    kept_angles = np.where(held[:, None], template.angles, np.nan)

    def draw(count: int) -> Backbones:
        angles = sampler.draw(rng, count, kept_angles)
        found = Backbones(angles, _without_glycine_cb(geometry.build(angles), template))
        return found.take(~geometry.clashes(found.atoms, 0, length)) if apart else found

    return _gather(draw, size, length, f"chains of {template.name} were free of clashes")


def draw_loops(
    fit: Fit, rng: Generator, size: int, template: Template, loop: np.ndarray, apart: bool
) -> Backbones:
    """The template's own atoms, but for one stretch that is drawn and then closed."""
    first, stop = _loop_ends(template, loop)
    start = max(first - 5, 0)  # the residues before the loop are its history
    held = np.where(loop[:, None], np.nan, template.angles)[start : stop + 1]
    sampler = AngleSampler(fit, template.triplets[start : stop + 1])
    ends, triplets = Ends(*template.atoms[[first - 1, stop]]), template.triplets[first:stop]
    energy = Energy(fit._predictive, Surroundings.of(fit._predictive, triplets), 72, radians=True)
    freedom = np.ones((len(triplets), 2))
    freedom[plain_types(triplets[:, 0]) == PROLINE, 0] = PROLINE_FREEDOM
    fixed = geometry.complete(template.atoms, template.angles[:, 1])

    def draw(count: int) -> Backbones:
        drawn = sampler.draw(rng, CANDIDATES * count, held)[:, first - 1 - start :]
        drawn = drawn[np.sort(np.argsort(ends.gaps(drawn))[:count])]
        closed = ends.close(drawn, freedom)
        before, after = (energy(angles[:, 1:-1, :2])[0] for angles in (drawn, closed))
        likely = (after <= np.maximum(before, HIGHEST_ENERGY)).all(1)
        closed = closed[likely & (ends.gaps(closed) <= CLOSED)]
        angles, atoms = (np.repeat(x[None], len(closed), 0) for x in (template.angles, fixed))
        angles[:, first - 1 : stop + 1], atoms[:, first:stop] = closed, ends.place(closed)
        for end in (first - 1, stop):  # their O follows a ψ that the structure may have lacked
            backbones = np.repeat(template.atoms[[end]], len(closed), 0)
            atoms[:, end] = geometry.complete(backbones, angles[:, end, 1])
        found = Backbones(angles, _without_glycine_cb(atoms, template))
        return found.take(~geometry.clashes(found.atoms, first, stop)) if apart else found

    length = max(len(loop), CANDIDATES * len(held))
    return _gather(draw, size, length, "loops could be closed" + " without a clash" * apart, 100)


def _loop_ends(template: Template, loop: np.ndarray) -> tuple[int, int]:
    first, stop = int(loop.argmax()), int(loop.argmax() + loop.sum())
    if not loop[first:stop].all() or not 3 <= stop - first <= LONGEST_LOOP:
        raise InputError(f"option 'loop' should be one stretch of 3 to {LONGEST_LOOP} residues")
    if first == 0 or stop == len(loop) or np.isnan(template.atoms[[first - 1, stop]]).any():
        raise InputError(
            "option 'loop' needs a whole residue of the structure on each side; "
            "to draw an end of the chain, use --hold"
        )
    return first, stop


def _without_glycine_cb(atoms: np.ndarray, template: Template) -> np.ndarray:
    atoms[:, template.triplets[:, 0] == GLYCINE, geometry.CB] = np.nan
    return atoms


def _gather(
    draw: Callable[[int], Backbones], size: int, length: int, kept: str, fewest: int = 1
) -> Backbones:
    """Call `draw`, which may leave out some of the chains that it is asked for, until enough."""
    found, tried, count = [], 0, 0
    while count < size:
        expected = size * tried / (count + 1) * length
        if tried >= TRIAL and count < FEWEST_KEPT * tried and expected > LONG_SEARCH:
            raise InputError(f"only {count:,} of {tried:,} {kept}, which is too few to go on")
        wanted = max((size - count) * (tried + 1) // (count + 1), fewest, tried // 10)
        found.append(draw(batch := min(wanted, max(BATCH // length, 1))))
        tried, count = tried + batch, count + len(found[-1].angles)
    whole = Backbones(*map(np.concatenate, zip(*found, strict=True))) if found[1:] else found[0]
    return whole.take(slice(size))
