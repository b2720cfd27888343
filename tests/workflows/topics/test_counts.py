"""The topics that are found depend on the corpus, and not on the start or the capacity."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score

import franchise
from franchise.models.topics.model import Topics
from tests.workflows.topics.planted import planted_topics, recovery


@pytest.mark.parametrize(
    ("count", "length", "documents", "capacity"),
    [
        (12, 6, 4000, 24),
        (12, 6, 4000, 400),
        (10, 80, 400, 20),
        pytest.param(30, 6, 15_000, 60, marks=pytest.mark.slow),
        pytest.param(30, 80, 1500, 1000, marks=pytest.mark.slow),
    ],
)
def test_every_planted_topic_is_found_and_no_other(count, length, documents, capacity):
    counts, truth = planted_topics(count, length, documents)
    fit = franchise.topics.fit(counts, capacity=capacity, chains=1, draws=40, quiet=True)
    found, largest_other = recovery(fit, truth)
    assert found == count
    assert largest_other < 0.02


def test_splits_recover_the_topics_from_a_start_with_one(monkeypatch):
    monkeypatch.setattr(Topics, "first_topics", 1)
    counts, truth = planted_topics(6, 8, 1500)
    fit = franchise.topics.fit(counts, chains=1, draws=40, quiet=True)
    assert recovery(fit, truth)[0] == 6


def test_documents_that_do_not_differ_give_one_topic_and_show_says_so():
    fit = franchise.topics.fit(planted_topics(1, 30, 200)[0], draws=40, quiet=True)
    assert fit.tree["summary"].sizes["topic"] == 1
    assert "No structure was found" in str(fit)


def test_a_fit_that_a_fixed_concentration_has_collapsed_is_not_approved():
    counts, _ = planted_topics(6, 6, 1000)
    fit = franchise.topics.fit(counts, alpha=5000, tune=60, draws=20, quiet=True)
    assert "Predictions: no better than one topic" in str(fit)


@pytest.mark.slow
def test_a_small_capacity_does_not_put_the_speeches_in_one_topic(examples):
    fit = franchise.topics.fit(examples / "speeches.csv.gz", capacity=20, chains=1, quiet=True)
    assert fit.tree["summary"]["share"].max() < 0.25


@pytest.mark.parametrize("count", [600, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("ignore::franchise.InputWarning")
def test_the_topics_of_short_titles_follow_their_tags(shared_data, count):
    titles = pd.read_csv(shared_data / "topics" / "titles.csv.gz").sample(count, random_state=0)
    fit = franchise.topics.fit(titles, chains=1, quiet=True)
    largest = np.argmax(fit.tree["summary"]["document_topic"].to_numpy(), 1)
    assert normalized_mutual_info_score(titles["label"], largest) > 0.4
