"""The options of every job that reads a corpus."""

from typing import Annotated, Literal

from typing_extensions import TypedDict

from franchise._formats.settings import Source, option

LANGUAGES = (
    "arabic", "bulgarian", "catalan", "chinese", "czech", "danish", "dutch", "english", "finnish",
    "french", "german", "greek", "hebrew", "hindi", "hungarian", "indonesian", "italian",
    "japanese", "korean", "norwegian", "persian", "polish", "portuguese", "romanian", "russian",
    "slovak", "spanish", "swedish", "turkish", "ukrainian", "vietnamese",
)  # fmt: skip

Metadata = Annotated[Source, option("A table with one row for each document.")]


class CorpusOptions(TypedDict, total=False):
    text_column: Annotated[
        str | None, option("The column of a table that holds the text. Default: text.")
    ]
    lines: Annotated[bool, option("Each line of a text file is a document.", False, rare=True)]
    vocabulary: Annotated[
        Source, option("The words, one a line. They are kept whole and in order.", rare=True)
    ]
    stop_words: Annotated[
        Source,
        option(
            "A language, none, or a file of words to leave out. Default for text: english.",
            rare=True,
        ),
    ]
    tokenizer: Annotated[
        Literal["unicode", "plain"] | None,
        option(
            "Split at Unicode's word boundaries, or as scikit-learn does. Default: unicode.",
            rare=True,
        ),
    ]
    min_df: Annotated[
        int | None,
        option(
            "Leave out words in fewer documents. Default: 2 for topics of 100+ texts, else 1.",
            ge=1,
            rare=True,
        ),
    ]
    max_df: Annotated[
        float | None,
        option("Leave out words in a larger share of documents.", gt=0, le=1, rare=True),
    ]
    max_words: Annotated[
        int | None,
        option("Keep only the most frequent words. Default for text: 50,000.", ge=1, rare=True),
    ]
    metadata: Metadata
