"""Rows in pieces behave as the whole array does."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from franchise.models.haplotypes.calls import Calls
from franchise.pipeline.pieces import Pieces, put_in_runs, reorder
from franchise.pipeline.pools import Threads
from franchise.pipeline.staging import HERE, Deferred, Readers, Scratch

ROWS = np.arange(40).reshape(20, 2)


def in_pieces(rows, size):
    return Pieces.of(put_in_runs(Scratch(), rows, size))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.integers(1, 21), st.integers(0, 19), st.integers(1, 25), st.randoms(use_true_random=False)
)
def test_runs_and_choices_of_rows_are_those_of_the_whole(size, first, length, random):
    run = slice(first, first + length)
    pieces, expected = in_pieces(ROWS, size).then(np.negative).only(run), -ROWS[run]
    np.testing.assert_array_equal(pieces.get(), expected)
    np.testing.assert_array_equal(np.vstack([one.get() for one in pieces]), expected)
    np.testing.assert_array_equal(np.vstack([one.get() for one in pieces.in_runs(3)]), expected)
    rows = np.array(random.choices(range(len(expected)), k=7))
    np.testing.assert_array_equal(pieces.take(rows), expected[rows])
    np.testing.assert_array_equal(pieces.fetch(HERE, np.sort(rows)), expected[np.sort(rows)])


@pytest.mark.parametrize("workers", [1, 3])
def test_rows_of_any_kind_are_reordered_together(workers, tmp_path):
    rows = ROWS, sparse.csr_array(ROWS), [f"row {i}" for i in range(20)]
    order = np.random.default_rng(0).permutation(20)
    readers = Readers(Threads(workers), Scratch(tmp_path))
    dense, matrix, names = reorder(readers, in_pieces(rows, 6), in_pieces(order, 4)).get()
    np.testing.assert_array_equal(dense, ROWS[order])
    np.testing.assert_array_equal(matrix.toarray(), ROWS[order])
    assert names == [f"row {i}" for i in order]


def test_a_part_is_opened_only_for_its_own_rows():
    pieces = Pieces.of([(Deferred(np.arange, 5), 5), (Deferred(pytest.fail, "opened"), 5)])
    assert pieces.only(slice(1, 5)).get().tolist() == [1, 2, 3, 4]
    assert pieces.take(np.array([4, 0])).tolist() == [4, 0]


def test_a_new_process_opens_named_tuples_whose_modules_it_has_not_imported(tmp_path):
    """As a worker does that had no part in reading the input."""
    value = {"shards": [(Calls(ROWS, ROWS[:, 0], ROWS[:, 1]), 1)]}
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).get())"
    sent = pickle.dumps(Scratch(tmp_path).put(value))
    assert subprocess.check_output([sys.executable, "-c", script], input=sent).decode() == (
        f"{value}\n"
    )
