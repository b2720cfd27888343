"""Every variable that a topics result stores."""

from franchise._core.variables import WORDS
from franchise.pipeline.results import Variable

TRACES = {
    "lp": Variable("", "log probability of the words given their topics", "nats"),
    "alpha": Variable("", "concentration of documents around the shared weights"),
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
}

_LABELS = {
    "word": WORDS["word"],
    "document": Variable("document", "document's file name or number"),
}

DATA = _LABELS | {
    **WORDS,
    "length": Variable("document", "number of tokens counted"),
    "excerpt": Variable("document", "start or commonest words, of each topic's best documents"),
    "stop_word": Variable("stop_word", "word that is left out"),
}

SUMMARY = _LABELS | {
    "topic": Variable("topic", "topic, largest weight first"),
    "group": Variable("group", "group of documents"),
    "weight": Variable("topic", "expected share of a new document"),
    "share": Variable("topic", "share of the corpus's tokens"),
    "alpha": TRACES["alpha"],
    "topic_word": Variable("topic word", "probability of the word in the topic"),
    "document_topic": Variable("document topic", "topic's proportion of the document"),
    "group_topic": Variable("group topic", "mean proportion over the group's documents"),
}
