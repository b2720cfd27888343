"""Every variable that a grammar result stores."""

from franchise.pipeline.results import Variable

TRACES = {
    "lp": Variable("", "log likelihood of the trees", "nats"),
    "gamma": Variable("", "concentration of a symbol's subsymbols"),
    "looseness": Variable("", "concentration of a rule's children around their symbols' weights"),
    "closeness": Variable("", "concentration of a subsymbol's children around its rule's"),
    "most_subsymbols": Variable("", "most subsymbols of one symbol, apart from head words'"),
}

# All kept draws, one after another, laid out as in `models.grammar.layout`.
COMPONENTS = {
    **{
        f"n_{dim}": Variable("kept", f"entries along {dim}")
        for dim in ("pooled", "entry", "pair", "choice")
    },
    **{
        name: Variable("kept", TRACES[name].long_name)
        for name in ("gamma", "looseness", "closeness")
    },
    "sizes": Variable("kept symbol", "subsymbols of the symbol"),
    "alpha": Variable("kept symbol", "concentration of its subsymbols' rules around its own"),
    "uses": Variable("pooled", "nodes with the subsymbol"),
    "stick_weights": Variable("pooled", "its weight in its symbol"),
    "cell": Variable("entry", "number of a rule with the subsymbols of its parent and children"),
    "times": Variable("entry", "nodes that have it"),
    "rule_weights": Variable("choice", "weight of the rule in its parent"),
    "pair_weights": Variable("pair", "weight of a pair of children's subsymbols in its rule"),
}

# With word context, the one network that all draws share, as in `models.grammar.spans`.
COMPONENTS |= {
    f"context_{name}": Variable(dims, long_name)
    for name, dims, long_name in [
        ("feature", "feature", "a word, a shape, an ending or a beginning"),
        ("embeddings", "feature input", "its vector"),
        ("layer_inputs", "layer direction input gate", "weight of an LSTM's input"),
        ("layer_loops", "layer direction unit gate", "weight of an LSTM's previous state"),
        ("layer_biases", "layer direction one gate", "bias of an LSTM"),
        ("sides", "side input hidden", "weight of a span's first or last boundary"),
        ("widths", "width hidden", "term for a span's number of words"),
        ("odds", "hidden", "weight in the log odds that a span is a node"),
        ("labels", "level hidden symbol", "weight for a node's lower or upper symbol"),
        ("label_biases", "level one symbol", "bias of a node's lower or upper symbol"),
    ]
}

DATA = {
    "symbol": Variable("symbol", "label; the first is no child, and the second the root"),
    "rules": Variable("rule part", "numbers of the parent and the two children"),
    "text": Variable("rule", "its word, its class of words in brackets, or the labels it skips"),
    "rule_count": Variable("rule", "nodes that have it"),
    "tagged_word": Variable("tagged", "word"),
    "tagged_tag": Variable("tagged", "number of one of its tags"),
    "tagged_count": Variable("tagged", "times that it has that tag"),
}

SUMMARY = {
    "subsymbol": Variable("subsymbol", "symbol and number in the first kept draw, most used first"),
    "label": Variable("subsymbol", "its symbol"),
    "variant": Variable("subsymbol", "shared by those that the trees do not tell apart"),
    "size": Variable("subsymbol", "nodes with it"),
    "head_word": Variable("subsymbol", "the word that owns it, if any"),
    "examples": Variable("subsymbol", "its most frequent words or children"),
}
