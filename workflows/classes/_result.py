"""A fitted classifier."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit

from franchise._core import result
from franchise._core.frames import led_by, with_columns, write_tables
from franchise._core.placement import open_pool
from franchise._core.verdict import Terms
from franchise._formats.prose import count, suggest, tabulate
from franchise.classes._read import Rows, known_labels, read_new
from franchise.models.classifier import Classifier, Temperature
from franchise.pipeline.errors import InputError
from franchise.pipeline.pools import Pool, map_tasks
from franchise.pipeline.shards import even_cuts

CHUNK = 16_384  # rows in a task


class Fit(result.FitWithMetadata):
    """Each class's probability of each feature.

    `predict` gives the rows, with the `predicted` class and its `probability`, after any known
    labels. `certainty` repeats that probability under the name that the other jobs use. `score` is
    the share of the labeled rows whose class is predicted.

    Example:
        >>> fit = franchise.classes.fit("speeches.csv.gz", label="president")
        >>> who = fit.predict(["The terrorists will not win."])["predicted"]
    """

    _terms = Terms("row", None, simplest="guessing by the classes' sizes")
    _needs: ClassVar = {
        "constant_data": (),
        "components": (),
        "summary": ("class", "feature", "shared", "log_odds", "size", "tilt"),
    }

    def _predict(self, data: Any, pool: Pool, metadata: Any = None) -> pd.DataFrame:
        chances = self._chances(rows := self._read(data, metadata), pool)
        frame, column = rows.frame(), self.settings["label"]
        if metadata is not None and column not in frame:
            frame = frame.assign(**{column: np.array(rows.labeled().labels(column), object)})
        best = self._classes[chances.argmax(1)]
        if column in frame and frame[column].dtype.kind in "iuf" and self._numbered:
            best = pd.to_numeric(best)  # so that they compare equal
        sure = chances.max(1)
        return with_columns(frame, predicted=best, probability=sure, certainty=sure)

    def probabilities(self, data: Any) -> pd.DataFrame:
        """Find each row's probability of each class.

        Args:
            data: A table or documents, like those that were fitted.

        Returns:
            A row for each row, and a column for each class.

        Example:
            >>> chance = fit.probabilities(["Taxes are too high."])["Ronald Reagan"]
        """
        rows = self._read(data, None)
        with open_pool({}) as pool:
            return pd.DataFrame(self._chances(rows, pool), rows.frame().index, self._classes)

    def _score(self, data: Any, pool: Pool, metadata: Any = None) -> float:
        rows, column = self._read(data, metadata), self.settings["label"]
        labels = np.array((table := rows.labeled()).labels(column), object)
        right = self._classes[self._chances(rows, pool).argmax(1)] == labels
        return float(right[known_labels(labels, table, column)].mean())

    def top_features(self, label: Any = None, *, count: int = 10) -> pd.DataFrame:
        """List the features that best tell a class from the others.

        Args:
            label: The class. By default every class is listed.
            count: How many features of each.

        Returns:
            The columns `class`, `feature`, its `probability` in that class, and that `elsewhere`.

        Example:
            >>> len(fit.top_features("Ronald Reagan", count=5))
            5
        """
        summary, classes = self.tree["summary"], self._classes
        if label is not None and str(label) not in classes:
            raise InputError(f"the fit has no class '{label}'{suggest(str(label), classes)}")
        own = expit(summary["log_odds"].to_numpy().astype(float))
        names = summary["feature"].to_numpy()
        total, found = own.sum(0) + summary["shared"].to_numpy(), []
        for k in range(len(classes)) if label is None else np.flatnonzero(classes == str(label)):
            others = ((total - own[k]) / len(own)).clip(1e-300)
            best = np.argsort(-own[k] * np.log(own[k] / others), kind="stable")[:count]
            chances = {"probability": own[k, best], "elsewhere": others[best]}
            found.append(pd.DataFrame({"class": classes[k], "feature": names[best], **chances}))
        return pd.concat(found, ignore_index=True)

    @property
    def _numbered(self) -> bool:
        return bool(pd.to_numeric(pd.Series(self._classes), errors="coerce").notna().all())

    @property
    def _classes(self) -> np.ndarray:
        return self.tree["summary"]["class"].to_numpy()

    def _read(self, data: Any, metadata: Any) -> Rows:
        return read_new(data, metadata, self.tree["constant_data"], self.settings)

    def _chances(self, rows: Rows, pool: Pool) -> np.ndarray:
        summary, size = self.tree["summary"], rows.has.shape[0]
        log_odds = summary["sharp_log_odds" if "sharp_log_odds" in summary else "log_odds"]
        weights = (summary[name].item() for name in ("tilt", "absence") if name in summary)
        known = Classifier(log_odds.to_numpy(), summary["size"].to_numpy(), *weights)
        calls = [(rows.has[cut], rows.unknown[cut]) for cut in even_cuts(size, -(-size // CHUNK))]
        scores = np.concatenate(map_tasks(pool, Classifier.scores, known, calls))
        learned = (summary[name].item() for name in Temperature._fields if name in summary)
        return np.exp(Temperature(*learned).log_chances(scores, rows.has.sum(1)))

    def _telling(self, most: int) -> pd.DataFrame:
        words = self.top_features(count=most).groupby("class", sort=False)["feature"].agg(" ".join)
        sizes = self.tree["summary"]["size"].to_numpy()
        return pd.DataFrame({"class": words.index, "rows": sizes, "telling": words.to_numpy()})

    def _findings(self) -> list[str]:
        summary, alpha = self.tree["summary"], self.tree["posterior"]["alpha"].mean().item()
        return [
            f"{count(summary.sizes['class'], 'label')} among "
            f"{count(summary['size'].sum().item(), 'row')} "
            f"of {count(summary.sizes['feature'], 'feature')}.",
            *(
                f"Of those that were held back, {summary[name].item():.1%} were classified rightly."
                for name in summary.keys() & {"accuracy"}
            ),
            f"What the classes share counts as {alpha:.3g} rows in each. The largest:",
            tabulate(self._telling(5)),
        ]


def write_csv(fit: Fit, path: Path) -> None:
    chances = pd.DataFrame(expit(fit.tree["summary"]["log_odds"]).T.to_pandas())
    every = led_by(chances, feature=chances.index)
    write_tables({"features": fit.top_features(count=50), "probabilities": every}, path)
