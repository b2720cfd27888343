"""Every variable that a topics result stores."""

from franchise._core.variables import CLOCK, WORDS
from franchise.pipeline.results import Variable

TRACES = {
    "lp": Variable("", "log probability of the words given their topics", "nats"),
    "alpha": Variable("", "concentration of documents around the shared weights, or their group's"),
    "kappa": Variable(
        "", "concentration of groups around shared weights, or epochs around the last"
    ),
    "nu": Variable("", "concentration of epochs around the shared weights"),
    "gamma": Variable("", "concentration of the shared weights"),
    "eta": Variable("", "each word's pseudo-count in a topic"),
}

# The (topic, word) counts of all chains, one after another, as compressed rows.
COMPONENTS = {
    "topic_chain": Variable("pooled_topic", "the chain that a topic belongs to"),
    "topic_mass": Variable("pooled_topic", "alpha times the topic's weight"),
    "topic_eta": Variable("pooled_topic", "the pseudo-count to add for each word"),
    "topic_entries": Variable("pooled_topic", "number of entries of the topic"),
    "entry_word": Variable("entry", "position of the entry's word in the vocabulary"),
    "entry_count": Variable("entry", "mean number of tokens of the word in the topic"),
    "topic_group_mass": Variable("group pooled_topic", "alpha times its weight in each group"),
    "document_tokens": Variable("document pooled_topic", "mean number of tokens in the topic"),
    # With times: each chain's entries of a (topic, word, epoch) table, and what forecasts need.
    "chain_uses": Variable("fitted_chain", "number of entries of the chain"),
    "use_topic": Variable("use", "the topic, as its chain numbers them"),
    "use_word": Variable("use", "position of the word in the vocabulary"),
    "use_epoch": Variable("use", "number of the epoch"),
    "use_tokens": Variable("use", "mean number of tokens of the word in the topic and epoch"),
    "chain_persistence": Variable("fitted_chain", "share of the weights that an epoch keeps"),
    "topic_moving": Variable("pooled_topic", "most of the topic's counts that follow the epoch"),
    "topic_fresh_mass": Variable("pooled_topic", "alpha times its weight in the far future"),
    # What themes are made from: the topics' places, and some documents' words as compressed rows.
    "topic_place": Variable("pooled_topic axis", "mean place of the topic's documents"),
    "sample_document": Variable("sample", "position of the sampled document"),
    "sample_entries": Variable("sample", "its number of different words"),
    "sample_word": Variable("sample_entry", "position of the word in the vocabulary"),
}

_LABELS = {
    "word": WORDS["word"],
    "document": Variable("document", "document's file name or number"),
}

DATA = _LABELS | {
    **WORDS,
    "length": Variable("document", "number of tokens counted"),
    "excerpt": Variable(
        "document", "start or commonest words, of the best and the sampled documents"
    ),
    "stop_word": Variable("stop_word", "word that is left out"),
    "phrase": Variable("phrase", "words that are joined into one"),
    "column": Variable("column", "column of the documents' metadata"),
    "metadata": Variable("document column", "the document's cell, as text"),
    "document_group": Variable("document", "position of the document's group or epoch"),
    "clock": CLOCK,
}

SUMMARY = _LABELS | {
    "topic": Variable("topic", "topic, largest weight first"),
    "group": Variable("group", "group of documents"),
    "weight": Variable("topic", "expected share of a new document"),
    "share": Variable("topic", "share of the corpus's tokens"),
    "alpha": Variable("", "concentration of documents around the shared weights"),
    "topic_word": Variable("topic word", "probability of the word in the topic"),
    "document_topic": Variable("document topic", "topic's proportion of the document"),
    "group_topic": Variable("group topic", "mean proportion over the group's documents"),
    "epoch": Variable("epoch", "start of the epoch"),
    "epoch_tokens": Variable("epoch topic", "mean number of the epoch's tokens in the topic"),
    "birth": Variable("topic", "number of the first epoch of the topic's life"),
    "death": Variable("topic", "number of the last epoch of the topic's life"),
    "theme": Variable("theme", "theme, largest share first"),
    "theme_name": Variable("theme", "the name that the user gave it, if any"),
    "theme_share": Variable("theme", "share of the corpus's tokens"),
    "theme_support": Variable("theme", "how well the chains agree on the theme, from 0 to 1"),
    "theme_coherence": Variable("theme", "mean NPMI of the pairs of its ten likeliest words"),
    "theme_part": Variable("theme pooled_topic", "part of the topic that is in the theme"),
    "theme_word": Variable("theme word", "probability of the word in the theme"),
    "document_theme": Variable("document theme", "theme's proportion of the document"),
    "topic_theme": Variable("topic", "the theme that has most of the topic"),
}
