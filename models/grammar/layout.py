"""Where a refined grammar's numbers are, in flat arrays.

Every rule has a parent and two children. Symbol 0 stands for no child, so a unary rule has one of
those and a word's rule has two. A *row* is a rule with a subsymbol of its parent, a *pair* is a
rule with subsymbols of its children, and a *cell* is a rule with all three.
"""

from typing import NamedTuple

import numpy as np

from franchise.models.tags import stored

NOTHING, ROOT = 0, 1


def edges_of(lengths: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(lengths)).astype(np.int64)


def unravel(edges: np.ndarray, at: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The run that each place is in, and how far into it. By default, of all places."""
    at = np.arange(edges[-1]) if at is None else at
    run = np.searchsorted(edges, at, "right") - 1
    return run, at - edges[run]


@stored("grammar/layout", 1)
class Layout(NamedTuple):
    rules: np.ndarray  # (rule, 3): symbols
    sizes: np.ndarray  # (symbol,): subsymbols
    subsymbols: np.ndarray  # (symbol + 1,): edges, as the next three are by rule
    rows: np.ndarray
    pairs: np.ndarray
    cells: np.ndarray

    @classmethod
    def of(cls, rules: np.ndarray, sizes: np.ndarray) -> "Layout":
        rules, sizes = np.array(rules, np.int64, order="C"), np.array(sizes, np.int64)
        shapes = sizes[rules]
        lengths = sizes, shapes[:, 0], shapes[:, 1:].prod(1), shapes.prod(1)
        return cls(rules, sizes, *map(edges_of, lengths))

    def row_parents(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's rule and subsymbol."""
        rule, parent = unravel(self.rows)
        return rule, self.subsymbols[self.rules[rule, 0]] + parent

    def pair_children(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair's rule and subsymbols."""
        rule, pair = unravel(self.pairs)
        left, right = np.divmod(pair, self.sizes[self.rules[rule, 2]])
        firsts = self.subsymbols[self.rules[rule]]
        return rule, firsts[:, 1] + left, firsts[:, 2] + right

    def split(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some cells' rows and pairs."""
        rule, cell = unravel(self.cells, cells)
        parent, pair = np.divmod(cell, np.diff(self.pairs)[rule])
        return self.rows[rule] + parent, self.pairs[rule] + pair

    def parts(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some cells' rules, and (cell, 3) subsymbols counted within their symbols."""
        rule, cell = unravel(self.cells, cells)
        rest, right = np.divmod(cell, self.sizes[self.rules[rule, 2]])
        return rule, np.column_stack([*np.divmod(rest, self.sizes[self.rules[rule, 1]]), right])

    def cell(self, rule: np.ndarray, parts: np.ndarray) -> np.ndarray:
        shape = self.sizes[self.rules[rule]]
        return (
            self.cells[rule] + (parts[:, 0] * shape[:, 1] + parts[:, 1]) * shape[:, 2] + parts[:, 2]
        )
