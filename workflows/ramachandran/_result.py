"""A fitted set of Ramachandran densities."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from franchise._core import result
from franchise._core.frames import with_columns
from franchise._core.options import Placement
from franchise._core.placement import open_pool
from franchise._core.verdict import Terms
from franchise._formats.collections import computed
from franchise._formats.prose import align, count
from franchise._formats.settings import validate
from franchise._formats.structures.options import Frames
from franchise.models.ramachandran.conditional import Chain, Conditional
from franchise.models.ramachandran.density import Predictive
from franchise.pipeline.errors import InputError, warn
from franchise.pipeline.pools import Pool
from franchise.ramachandran import _groups, _schema
from franchise.ramachandran._backbone_options import BackboneOptions
from franchise.ramachandran._drawing import ENCLOSED, Style
from franchise.ramachandran._energy import Energy, Surroundings
from franchise.ramachandran._evaluate import (
    cells_of,
    density_map,
    open_predictive,
    triplet_contexts,
)
from franchise.ramachandran._judging import judge
from franchise.ramachandran._linking import open_conditional, sites_of
from franchise.ramachandran._names import Triplet, encode_sequence, list_triplets
from franchise.ramachandran._read import Angles, read_angles
from franchise.ramachandran._sequences import read_sequences, sequence_files
from franchise.ramachandran._sources import as_tables
from franchise.ramachandran._writing import table_or_picture

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.figure import Figure

Destination = str | os.PathLike[str] | None
Numbers = float | str | Sequence[float] | None


class Fit(result.Fit[pd.DataFrame]):
    """The densities p(φ, ψ | left, residue, right), averaged over the kept draws of all chains.

    A triplet is named by three residues. A neighbor that is None is averaged over, "PRO" is
    trans-proline, and "CPR" is cis-proline.

    Example:
        >>> fit = franchise.load("pdb30")
    """

    _terms = Terms("residue")
    _needs: ClassVar = {
        "components": _schema.NEEDED_COMPONENTS,
        "constant_data": ("count",),
        "summary": ("weight", "residue_weight", "phi", "psi", "phi_sd", "psi_sd"),
    }

    def predict(
        self,
        data: Any,
        *,
        topology: str | os.PathLike[str] | None = None,
        stride: int | None = None,
        client: "Client | None" = None,
        **placement: Unpack[Placement],
    ) -> pd.DataFrame:
        """Judge each residue's angles.

        Args:
            data: Structures, trajectories or tables of angles.
            topology: The file that names a trajectory's atoms.
            stride: Read one in so many frames.
            client: A Dask client, whose cluster does the work.
            **placement: `workers`, `cluster` and `wait_seconds`, as for a fit.

        Returns:
            The table of angles, with `log_density`, `percentile` and `mark`. Those three are empty
            in a row that lacks an angle or has an unknown residue.

        Example:
            >>> marks = fit.predict("1ORC.pdb.gz")["mark"]
        """
        with open_pool(placement, client) as pool:
            return self._predict(_opened(data, pool, topology=topology, stride=stride), pool)

    def score(
        self,
        data: Any,
        *,
        topology: str | os.PathLike[str] | None = None,
        stride: int | None = None,
        client: "Client | None" = None,
        **placement: Unpack[Placement],
    ) -> float:
        """Measure how well the fit predicts some angles, which should be held out.

        Args:
            data: Structures, trajectories or tables of angles.
            topology: The file that names a trajectory's atoms.
            stride: Read one in so many frames.
            client: A Dask client, whose cluster does the work.
            **placement: `workers`, `cluster` and `wait_seconds`, as for a fit.

        Returns:
            The mean log density, in nats per residue, of the rows in the fit's DSSP classes.

        Example:
            >>> nats = fit.score("1ORC.pdb.gz")
        """
        with open_pool(placement, client) as pool:
            return self._score(_opened(data, pool, topology=topology, stride=stride), pool)

    def _predict(self, data: Any, pool: Pool) -> pd.DataFrame:
        angles = read_angles(data, self.settings["neighbors"], None, False, pool)
        return with_columns(angles.table.frame, **self._judge(angles, pool))

    def _score(self, data: Any, pool: Pool) -> float:
        angles = read_angles(data, self.settings["neighbors"], self.settings["ss"], True, pool)
        return float(_groups.evaluate_by_group(self, angles, pool, False)[0].mean())

    def group(self, name: str) -> "Fit":
        """Take one group of a fit that was made with `group`.

        Args:
            name: The group.

        Returns:
            A fit of its own, to draw, export or save.

        Example:
            >>> both = franchise.ramachandran.fit(["1A8O.cif.gz", "1ORC.pdb.gz"], group="structure")
            >>> both.group("1ORC").save("1ORC.nc")
        """
        fit = Fit(_groups.only_group(self.tree, _groups.find_group(self.tree, name)))
        fit._inputs, fit._name = self._inputs, str(name)
        return fit

    def density(
        self, left: str | None, residue: str, right: str | None, *, step: float = 2.0
    ) -> xr.DataArray:
        """Evaluate one triplet's density on a grid.

        Args:
            left: The residue before, or None.
            residue: The residue itself.
            right: The residue after, or None.
            step: The degrees between grid points, which start at -180.

        Returns:
            The density per square radian, by `phi` and `psi`.

        Example:
            >>> fit.density("ALA", "ASN", "PRO", step=10).shape
            (36, 36)
        """
        return density_map(self._predictive, (left, residue, right), step)

    def band(
        self,
        left: str | None,
        residue: str,
        right: str | None,
        *,
        step: float = 2.0,
        level: float | None = None,
        probability: float = 0.9,
    ) -> xr.Dataset:
        """Evaluate one triplet's density on a grid, with its uncertainty.

        Args:
            left: The residue before, or None.
            residue: The residue itself.
            right: The residue after, or None.
            step: The degrees between grid points, which start at -180.
            level: The probability of the interval.
            probability: Another name for `level`.

        Returns:
            The `density`, and the `low` and `high` quantiles of the kept draws' densities.

        Example:
            >>> list(fit.band("ALA", "ASN", "PRO", step=10, level=0.8))
            ['density', 'low', 'high']
        """
        probability = probability if level is None else level
        if not 0 < probability < 1:
            raise InputError(f"the band's probability should be between 0 and 1, not {probability}")
        whole, triplet = self._predictive, (left, residue, right)
        singles = (Predictive([draw], whole.triplets) for draw in whole.draws)
        maps = xr.concat([density_map(single, triplet, step) for single in singles], "draw")
        low, high = np.quantile(maps, [(1 - probability) / 2, (1 + probability) / 2], 0)
        mean = maps.mean("draw", keep_attrs=True)
        return xr.Dataset(
            {"density": mean, "low": mean.copy(data=low), "high": mean.copy(data=high)}
        )

    def energy(
        self,
        sequence: str | Sequence[str],
        cis: ArrayLike | None = None,
        *,
        step: float | None = None,
        radians: bool = False,
    ) -> Energy:
        """Make the energy of a sequence, as a function of its angles.

        Args:
            sequence: One-letter codes, or a list of names.
            cis: For each residue, whether the bond before it is cis. Without it a proline may be
                either.
            step: Interpolate from tables with so many degrees between points, such as 4. This is
                much faster.
            radians: Take angles and give the gradient in radians, not degrees.

        Returns:
            A function from angles to energies and their gradient.

        Example:
            >>> nats, gradient = fit.energy("GDP", step=4)([[80, 10], [-90, 120], [-60, 145]])
        """
        cells, triplets = None if step is None else cells_of(step), encode_sequence(sequence, cis)
        where = Surroundings.of(self._predictive, triplets)
        if not (linked := self._conditional):
            return Energy(self._predictive, where, cells, radians)
        if cells:
            warn("a linked fit has no tables, so its energy is exact whatever the step")
        chain = Chain(linked, sites_of(linked, triplets))
        return Energy(self._predictive, where, None, radians, chain)

    def cmap_force(
        self,
        topology: Any,
        positions: Any = None,
        *,
        temperature: Any = 300.0,
        scale: float = 1.0,
        step: float = 4.0,
    ) -> Any:
        """Make an OpenMM force from the energy. The fit must not be linked.

        Args:
            topology: An OpenMM topology.
            positions: Its atoms' positions, which tell which prolines are cis. Without them each
                may be either.
            temperature: In kelvins.
            scale: Each residue gets `scale` · kT times its energy.
            step: The degrees between the points of the maps.

        Returns:
            A `CMAPTorsionForce`, to add to a system.

        Example:
            >>> import openmm.app
            >>> drawn = fit.sample_backbones("GAGAG", output="peptide.pdb")
            >>> pdb = openmm.app.PDBFile("peptide.pdb")
            >>> fit.cmap_force(pdb.topology, pdb.positions, scale=0.5).getNumTorsions()
            3
        """
        from franchise.ramachandran import _cmap

        if self._conditional:
            raise InputError(
                "a map holds one residue's angles, so it needs a fit that is not linked"
            )
        given = {"temperature": _cmap.kelvins(temperature), "scale": scale}
        per_nat = _cmap.energy_per_nat(**validate(_cmap.ForceOptions, given))
        return _cmap.make_force(self._predictive, topology, positions, cells_of(step), per_nat)

    def basins(self, sequence: Any, *, output: Destination = None) -> pd.DataFrame:
        """Find each position's chances of helix, sheet and the other basins.

        Args:
            sequence: One-letter codes, or a FASTA file.
            output: Where to write the table, or to draw it if the name ends in .png, .svg or .pdf.

        Returns:
            Each position's `chance` of each basin, with a 95% interval from `low` to `high`.

        Example:
            >>> table = fit.basins("GSPEELAKKL")
        """
        from franchise.ramachandran._basins import basin_plot, basin_table

        def find() -> pd.DataFrame:
            return basin_table(self._predictive, read_sequences(sequence))

        with self._reading(sequence_files(sequence)):
            return table_or_picture(find, basin_plot, output)

    def scan(
        self,
        structure: Any,
        *,
        output: Destination = None,
        client: "Client | None" = None,
        **placement: Unpack[Placement],
    ) -> pd.DataFrame:
        """Try every substitution at every position of a structure, with its angles held.

        Args:
            structure: Structures, or tables of angles.
            output: Where to write the table, or a heat map if the name ends in .png, .svg or .pdf.
            client: A Dask client, whose cluster does the work.
            **placement: `workers`, `cluster` and `wait_seconds`, as for a fit.

        Returns:
            Each substitution's `change` in backbone energy, in nats, at the residue and both
            neighbors.

        Example:
            >>> worst = fit.scan("1ORC.pdb.gz").nlargest(5, "change")
        """
        from franchise.ramachandran._scan import scan_plot, scan_table

        def find() -> pd.DataFrame:
            with open_pool(placement, client) as pool:
                angles = read_angles(structure, self.settings["neighbors"], None, True, pool)
                return scan_table(self, angles, pool)

        with self._reading(structure):
            return table_or_picture(find, scan_plot, output)

    def sample(
        self,
        left: str | None,
        residue: str,
        right: str | None,
        *,
        size: int = 1,
        seed: int | None = None,
    ) -> np.ndarray:
        """Draw angles for one triplet.

        Args:
            left: The residue before, or None.
            residue: The residue itself.
            right: The residue after, or None.
            size: How many draws.
            seed: The same seed gives the same draws.

        Returns:
            (size, 2) values of φ and ψ, in degrees.

        Example:
            >>> fit.sample("ALA", "ASN", "PRO", size=10, seed=1).shape
            (10, 2)
        """
        contexts = triplet_contexts(self._predictive, (left, residue, right))
        rng = np.random.default_rng(seed)
        return np.degrees(self._predictive.sample(rng, contexts, np.zeros(size, int)))

    def sample_sequence(
        self,
        sequence: str | Sequence[str],
        cis: ArrayLike | None = None,
        *,
        size: int = 1,
        seed: int | None = None,
    ) -> np.ndarray:
        """Draw angles for a sequence. Residues are independent, unless the fit is linked.

        Args:
            sequence: One-letter codes, or a list of names.
            cis: For each residue, whether the bond before it is cis.
            size: How many draws.
            seed: The same seed gives the same draws.

        Returns:
            (size, residue, 2) values of φ and ψ, in degrees.

        Example:
            >>> fit.sample_sequence("GDPNGK", size=10, seed=1).shape
            (10, 6, 2)
        """
        triplets, rng = encode_sequence(sequence, cis), np.random.default_rng(seed)
        if linked := self._conditional:
            free = np.full((len(triplets), 2), np.nan)
            return np.degrees(Chain(linked, sites_of(linked, triplets)).sample(rng, size, free)[0])
        where = Surroundings.of(self._predictive, triplets)
        return np.degrees(where.sample(self._predictive, rng, size))

    def sample_backbones(
        self,
        sequence: Any = None,
        *,
        output: Destination = None,
        **options: Unpack[BackboneOptions],
    ) -> xr.Dataset:
        """Draw backbones, with coordinates, for a sequence.

        Args:
            sequence: One-letter codes, or a FASTA file. By default it is that of `structure`.
            output: Where to write the models, if the name ends in .pdb or .cif, or else a table of
                their angles.
            **options: The flags of `sample`.

        Returns:
            `phi`, `psi`, `omega` and the `coordinates` of N, CA, C, O and CB, by model and
            position.

        Example:
            >>> fit.sample_backbones("GSPEELAKKL", size=20)["phi"].shape
            (20, 10)
        """
        from franchise.ramachandran import _ensemble

        given = validate(BackboneOptions, options)
        with self._reading(sequence_files(sequence), given["structure"]):
            if output is not None:
                _ensemble.check_ensemble_output(Path(output))
            found = _ensemble.sample_ensemble(self, sequence, given)
            if output is not None:
                _ensemble.write_backbones(found, Path(output))
        return found

    def plot(
        self,
        triplets: Sequence[Triplet] | None = None,
        data: Any = None,
        *,
        size: Numbers = None,
        levels: Numbers = None,
        title: str | None = None,
    ) -> "Figure":
        """Draw the densities of some triplets.

        Args:
            triplets: A list of (left, residue, right). By default, eight that differ clearly.
            data: Structures or angles, whose residues of each triplet are drawn on top.
            size: The width, or the width and height, in inches.
            levels: The percentages that the contours enclose.
            title: Written above the picture.

        Returns:
            A Matplotlib figure.

        Example:
            >>> fit.plot([("ALA", "ASN", "PRO"), (None, "CPR", None)]).savefig("maps.png")
        """
        from franchise.ramachandran import _plot

        style = Style.of(size=size, levels=levels, title=title)
        rows = None if data is None else self._read(data).usable_rows()
        chosen = list_triplets(triplets) or _plot.telling_triplets(self._predictive)
        return style.finish(_plot.density_maps(self._predictive, chosen, rows, style.enclosed))

    def plot_difference(
        self,
        triplets: Sequence[Triplet] | None = None,
        *,
        size: Numbers = None,
        title: str | None = None,
    ) -> "Figure":
        """Draw each triplet's density less that of its residue alone.

        Args:
            triplets: A list of (left, residue, right). By default, four that differ clearly.
            size: The width, or the width and height, in inches.
            title: Written above the picture.

        Returns:
            A Matplotlib figure.

        Example:
            >>> fit.plot_difference([(None, "ALA", "PRO")]).savefig("before_proline.png")
        """
        from franchise.ramachandran import _plot

        chosen = list_triplets(triplets) or _plot.telling_triplets(self._predictive)[4:]
        return Style.of(size=size, title=title).finish(
            _plot.difference_maps(self._predictive, chosen)
        )

    def plot_residues(
        self, data: Any, *, size: Numbers = None, levels: Numbers = None, title: str | None = None
    ) -> "Figure":
        """Draw a structure's residues over the maps of their classes, and name the outliers.

        Args:
            data: Structures, or tables of angles.
            size: The width, or the width and height, in inches.
            levels: The percentages that the contours enclose.
            title: Written above the picture.

        Returns:
            A Matplotlib figure.

        Example:
            >>> fit.plot_residues("1ORC.pdb.gz").savefig("1ORC.png")
        """
        style = Style.of(size=size, levels=levels, title=title)
        return style.finish(self._residue_maps(self._read(data), style.enclosed))

    def report(self, path: str | os.PathLike[str], data: Any = None) -> None:
        """Write one self-contained HTML page: findings, pictures, diagnostics and settings.

        Args:
            path: A name that ends in .html.
            data: Structures or angles, whose residues are drawn too.

        Example:
            >>> fit.report("1ORC.html", "1ORC.pdb.gz")
        """
        self._report(Path(path), data)

    @functools.cached_property
    def _predictive(self) -> Predictive:
        data = self.tree["constant_data"].to_dataset()
        triplets = (data["count"] + data.get("prior_count", 0)).to_numpy()
        return open_predictive(self.tree["components"].to_dataset(), triplets)

    @functools.cached_property
    def _conditional(self) -> Conditional | None:
        groups = (self.tree[name].to_dataset() for name in ("components", "constant_data"))
        return open_conditional(self._predictive, *groups)

    def _read(self, data: Any) -> Angles:
        return read_angles(data, self.settings["neighbors"], None, need_rows=True)

    def _judge(self, angles: Angles, pool: Pool) -> dict[str, np.ndarray]:
        values = np.full((2, len(angles.table)), np.nan)
        values[:, angles.usable] = _groups.evaluate_by_group(self, angles, pool, True)
        density, rank = values
        marks = judge(self._predictive, angles.usable_rows(), rank[angles.usable], pool)
        return {"log_density": density, "percentile": rank, "mark": angles.spread(marks, None)}

    def _residue_maps(self, angles: Angles, enclosed: tuple[float, ...] = ENCLOSED) -> "Figure":
        from franchise.ramachandran._residue_plot import residue_maps

        with open_pool({}) as pool:
            judged = self._judge(angles, pool)
        return residue_maps(
            self._predictive, angles, judged["mark"], judged["log_density"], enclosed
        )

    def _findings(self) -> list[str]:
        counts, summary = self.tree["constant_data"]["count"], self.tree["summary"].to_dataset()
        sides, ss = self.settings["neighbors"], self.settings["ss"]
        given = "both neighbors" if sides == "both" else f"the {sides} neighbor"
        contexts = count(int((counts > 0).sum()), "triplet" if sides == "both" else "pair")
        covering = int(np.searchsorted(summary["weight"].cumsum(), 0.9)) + 1
        return [
            f"Densities of phi and psi given {given}, from {count(int(counts.sum()), 'residue')}"
            f"{f' of DSSP classes {ss}' if ss else ''}.",
            f"Their {contexts} share "
            f"about {count(float(self.tree['posterior']['n_components'].mean()), 'component')}, "
            f"of which {covering} cover 90% of the residues. The largest, in degrees:",
            align([["share", "phi", "psi", "most used by"], *_largest(summary)], ">>><"),
            *_groups.describe_levels(self),
        ]


def open_model(model: Any) -> Fit:
    """A fit, or its path or ready name."""
    if not isinstance(fit := result.load(model) if isinstance(model, Path) else model, Fit):
        name = model if isinstance(model, Path) else "option 'model'"
        raise InputError(f"{name}: is no ramachandran result")
    return fit


def _opened(data: Any, pool: Pool, **frames: Any) -> Any:
    return as_tables(computed(data, pool), pool, validate(Frames, frames))


def _largest(summary: xr.Dataset) -> list[list[str]]:
    lines = []
    for k in range(min(summary.sizes["component"], 8)):
        one = summary.isel(component=k)
        users = one["residue_weight"].to_series().nlargest(3)
        where = [f"{one[a].item():.0f} ± {one[f'{a}_sd'].item():2.0f}" for a in ("phi", "psi")]
        lines.append([f"{one['weight'].item():.1%}", *where, " ".join(users.index[users > 0])])
    return lines
