"""The sampler of topics whose weights follow `epochs`. It also notes when each word was used."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

from franchise.models.hierarchy import Concentration, draw_stick_weights, exposures
from franchise.models.topics.documents import Lists, Tokens, document_counts
from franchise.models.topics.epochs import Epochs
from franchise.models.topics.groups import FIRST_KAPPA
from franchise.models.topics.model import FORMED, Local, State, Topics, View


@dataclass(frozen=True)
class DynamicTopics(Topics):
    """Its `groups` are the epochs, in order."""

    nu: Concentration = Topics.kappa

    def start(self, rng: Generator) -> State:
        state, first = super().start(rng), (x.start(FIRST_KAPPA) for x in (self.kappa, self.nu))
        return state._replace(groups=self._alike(state.stick_weights, *first))

    def _alike(self, sticks: np.ndarray, kappa: float, nu: float) -> Epochs:
        weights = np.tile(sticks, (self.groups, 1))
        return Epochs(weights, weights, kappa, nu)

    def _draw_weights(
        self, rng: Generator, state: State, tables: np.ndarray, tuned: float
    ) -> tuple[np.ndarray, float, Epochs]:
        old = state.groups
        assert isinstance(old, Epochs)
        if tuned < FORMED:
            sticks, gamma = draw_stick_weights(rng, tables.sum(0), state.gamma, self.gamma)
            return sticks, gamma, self._alike(sticks, old.kappa, old.nu)
        customers, fresh = old.pass_back(rng, tables, state.stick_weights)
        mass = old.nu + old.kappa * (np.arange(self.groups) > 0)
        exposure = exposures(rng, mass, customers.sum(1))
        kappa = self.kappa.given(rng, customers.sum() - tables.sum(), exposure[1:].sum())
        nu = self.nu.given(rng, fresh.sum(), exposure.sum())
        sticks, gamma = draw_stick_weights(rng, fresh.sum(0), state.gamma, self.gamma)
        return sticks, gamma, Epochs.draw(rng, customers, sticks, kappa, nu)

    def trace(self, state: State) -> dict[str, float]:
        assert isinstance(state.groups, Epochs)
        return super().trace(state) | {"nu": state.groups.nu}

    def _seated(self, tokens: Tokens, lists: Lists) -> sparse.csr_array:
        """Below the documents, a row for each word in each epoch that has it."""
        edges = _word_epochs(tokens)[0]
        topic = lists.topic[lists.start[tokens.document] + lists.slot].astype(np.int32)
        rows = np.ones(len(topic), np.float32), topic, edges.astype(np.int32)
        by_word = sparse.csr_array(rows, (len(edges) - 1, self.capacity))
        by_word.sum_duplicates()
        return sparse.vstack([document_counts(lists, self.capacity), by_word], "csr")

    def finish(self, tokens: Tokens, local: Local, view: View) -> Any:
        """The documents' counts, and mean (topic, word × epochs + epoch) counts."""
        sums, (edges, word, epoch) = super().finish(tokens, local, view), _word_epochs(tokens)
        by_word = sums[len(tokens.length) :].tocoo()
        row, topic = by_word.coords
        means = by_word.data * (np.diff(edges) / by_word.sum(1))[row].astype(np.float32)
        shape = self.capacity, (len(tokens.edges) - 1) * self.groups
        cells = topic, (word * self.groups + epoch)[row]
        return sums[: len(tokens.length)], sparse.csr_array((means, cells), shape)


def _word_epochs(tokens: Tokens) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The edges of the runs of tokens that have one word and one epoch, and those."""
    epoch = tokens.group[tokens.document]
    begins = np.r_[True, epoch[1:] != epoch[:-1], True][: len(epoch) + 1]
    begins[tokens.edges] = True
    edges = np.flatnonzero(begins)
    return edges, np.searchsorted(tokens.edges, edges[:-1], "right") - 1, epoch[edges[:-1]]
