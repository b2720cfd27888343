"""Splitting text into lower-case words."""

import functools
import html
import re
import sys
import unicodedata
from collections.abc import Callable

from franchise.pipeline.errors import extra

BREAK = ""  # stands for punctuation, and whatever else no phrase reaches across
LONGEST_CACHED = 40  # characters between two spaces

_ONE_IS_A_WORD = r"[\u3400-\u9fff\uac00-\ud7a3]"  # ideographs and Korean syllables
_ENTITY = re.compile(r"&#?\w{1,8};")
_ADDRESS = re.compile(  # ASCII only, or it would run on through a script without spaces
    r"(?:https?|ftp)://[!-~]+|\bwww\.[!-~]+|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII
)
_TYPESET = re.compile(r"[\ufb00-\ufb06\uff01-\uff9f]+")  # ligatures, and full or half widths
_PLAINER = str.maketrans("\u2019\u02bc", "''", "\xad\u200e\u200f\u2060\ufeff")
_ELISION = r"(?:[cdjlmnst]|(?:jus|lors|puis)?qu|(?:a|da|de|ne|su)ll|quell|quest|un)'"
_AFFIX = re.compile(rf"^{_ELISION}(?=[aeiouyhàâéèêîôœ])|'s$")
_HYPHENS = "-", "\u2010", "\u2011"

Tokenizer = Callable[[str], list[str]]


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


@functools.cache
def tokenizer(name: str) -> Tokenizer:
    """Its words may have `BREAK` among them."""
    return _plain() if name == "plain" else _unicode()


def _plain() -> Tokenizer:
    """scikit-learn's, with a pattern that keeps the words of any script whole.

    Its own pattern cuts at combining marks, as in Hindi, and drops words of one ideograph.
    """
    with extra("topics"):
        from sklearn.feature_extraction.text import CountVectorizer

    characters = map(chr, range(min(sys.maxunicode, 0x1FFFF)))
    marks = re.escape("".join(c for c in characters if unicodedata.category(c)[0] == "M"))
    pattern = rf"\w[\w{marks}]+|{_ONE_IS_A_WORD}"
    return CountVectorizer(preprocessor=fold, token_pattern=pattern).build_analyzer()


def _unicode() -> Tokenizer:
    """ICU's word boundaries, which it finds by dictionary in scripts without spaces."""
    with extra("topics"):
        from icu4py.breakers import WordBreaker

    def split(run: str) -> list[str]:
        run = _ADDRESS.sub("/", _plainly(run))
        return [_word(part) for part in WordBreaker(run, "root") if part not in _HYPHENS]

    cached = functools.lru_cache(1 << 16)(split)

    def tokenize(text: str) -> list[str]:
        runs = ((cached if len(run) <= LONGEST_CACHED else split)(run) for run in text.split())
        return [word for words in runs for word in words]

    return tokenize


def _plainly(text: str) -> str:
    """Without the differences that come of how it was typeset or encoded."""
    text = _ENTITY.sub(lambda found: html.unescape(found[0]), text)
    text = _TYPESET.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return fold(text.translate(_PLAINER).encode(errors="replace").decode())


def _word(segment: str) -> str:
    """Without an English 's, or a French or Italian elision such as l'."""
    word = _AFFIX.sub("", segment)
    long_enough = len(word) > 1 or re.match(_ONE_IS_A_WORD, word)
    return word if long_enough and any(map(str.isalnum, word)) else BREAK
