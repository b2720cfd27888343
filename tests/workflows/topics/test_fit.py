import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

import franchise

QUICK = {"tune": 22, "draws": 6, "quiet": True}


def topic_of(fit, word):
    return int(fit.tree["summary"]["topic_word"].sel(word=word).argmax("topic"))


@pytest.mark.slow_except("50-200")
@pytest.mark.parametrize(("words", "documents"), [(50, 200), (2000, 500)])
def test_five_planted_topics_come_out_as_five(words, documents):
    rng = np.random.default_rng(words)
    truth = rng.dirichlet(np.full(words, 0.1), 5)
    counts = rng.multinomial(100, rng.dirichlet(np.full(5, 0.3), documents) @ truth)
    summary = franchise.topics.fit(counts, quiet=True).tree["summary"]
    assert summary["share"][:5].sum() > 0.98
    overlap = np.minimum(truth[:, None], summary["topic_word"].to_numpy()[:5]).sum(-1)
    assert overlap.max(1).min() > 0.85


@pytest.mark.slow
def test_no_topic_swallows_20_newsgroups(shared_data):
    folder = shared_data / "topics" / "20news"
    with pytest.warns(franchise.InputWarning, match="42 documents with no word"):
        fit = franchise.topics.fit(
            folder / "docword.20news.txt.gz",
            vocabulary=folder / "vocab.20news.txt",
            chains=1,
            **QUICK,
        )
    assert fit.tree["summary"]["share"].max() < 0.1


def test_a_document_of_two_halves_gets_half_of_each(fit, themes):
    shares = fit.predict([" ".join(5 * (themes["sea"] + themes["sky"]))]).filter(like="topic_")
    assert shares.sum(axis=1).item() == pytest.approx(1)
    for word in ("wave", "comet"):
        assert shares[f"topic_{topic_of(fit, word)}"].item() == pytest.approx(0.5, abs=0.03)


def test_empty_and_unknown_documents_keep_their_rows_and_get_the_prior(fit):
    with pytest.warns(franchise.InputWarning, match="2 documents with no word"):
        found = fit.predict(["", "wave tide", "zebra"]).filter(like="topic_").to_numpy()
    np.testing.assert_allclose(found[[0, 2]], [fit.tree["summary"]["weight"]] * 2, rtol=1e-5)
    assert found[1].argmax() == topic_of(fit, "wave")


def test_a_document_gets_the_same_answer_alone_in_a_batch_and_on_a_cluster(fit, texts, client):
    batch = fit.predict(texts)
    pd.testing.assert_frame_equal(fit.predict(texts, client=client), batch, check_exact=True)
    assert fit.predict(texts[99:100]).iloc[0].tolist() == batch.iloc[99].tolist()
    assert batch["id"].tolist() == texts["id"].tolist()


def test_best_words_documents_and_groups_share_one_numbering(fit, texts, themes):
    for name, words in themes.items():
        topic = topic_of(fit, words[0])
        assert set(fit.top_words(topic, count=6)["word"]) == set(words)
        best = fit.top_documents(topic)
        assert set(texts["theme"][best["document"]]) == {name}
        assert texts["text"][best["document"][0]].startswith(best["excerpt"][0][:100])
        shares = fit.tree["summary"]["group_topic"].sel(group=name)
        assert shares[topic] == pytest.approx(0.83, abs=0.05)


def test_perplexity_is_near_that_of_the_planted_topics(fit, themes):
    rng = np.random.default_rng(1)
    pure = [" ".join(rng.choice(words, 200)) for words in themes.values()]
    assert fit.score(pure) == pytest.approx(6, rel=0.03)


def test_threads_and_a_cluster_give_the_same_result(texts, client):
    settings = {"shards": 4, "chains": 1, **QUICK}
    one = franchise.topics.fit(texts, workers=1, **settings).tree
    for placement in ({"workers": 2}, {"client": client}):
        xr.testing.assert_identical(franchise.topics.fit(texts, **placement, **settings).tree, one)


@pytest.mark.slow
def test_every_form_in_memory_gives_the_same_topics(texts):
    tokens = [text.split() for text in texts["text"][:20]]
    words = sorted({word for document in tokens for word in document}, reverse=True)
    counts = np.array([[document.count(word) for word in words] for document in tokens])
    bags = [[(w, n) for w, n in enumerate(row) if n] for row in counts]
    forms = [texts[:20], texts["text"][:20], list(texts["text"][:20]), tokens, iter(tokens), bags]
    first, *others = (
        franchise.topics.fit(data, vocabulary=words, **QUICK).tree["summary"].to_dataset()
        for data in [sparse.csr_matrix(counts), *forms]
    )
    assert first["word"].to_numpy().tolist() == words
    for other in others:
        xr.testing.assert_identical(other, first)


def test_a_given_vocabulary_is_kept_whole_even_where_options_leave_words_out():
    words = ["unused", "the", "wave"]
    fit = franchise.topics.fit(
        ["the wave", "wave"], vocabulary=words, stop_words="english", **QUICK
    )
    assert fit.tree["summary"]["word"].to_numpy().tolist() == words
    assert fit.tree["constant_data"]["length"].to_numpy().tolist() == [1, 1]


def test_words_of_any_script_survive_a_saved_result(tmp_path):
    words = ["naïve", "москва", "हिन्दी", "مرحبا", "猫", "한국어", "007", "1e10"]
    franchise.topics.fit([" ".join(words).upper()] * 2, output=tmp_path / "a.nc", **QUICK)
    assert set(franchise.load(tmp_path / "a.nc").top_words(0)["word"]) == set(words)


def test_one_token_is_a_valid_fit():
    fit = franchise.topics.fit([["wave"]], **QUICK)
    assert fit.tree["summary"]["document_topic"].item() == 1
    assert "1 topic in 1 document" in str(fit)


def test_fixed_concentrations_stay_fixed_and_say_so(texts):
    fit = franchise.topics.fit(texts, alpha=2, eta=0.001, **QUICK)
    assert (fit.tree["posterior"]["eta"] == 0.001).all()
    assert str(fit).count("fixed") == 2
    assert fit.tree["posterior"]["gamma"].std() > 0
