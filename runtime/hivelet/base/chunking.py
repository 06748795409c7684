"""Text as memory needs it: in chunks, as terms, and as a block for a prompt."""

import re
import unicodedata
from collections.abc import Iterator

from semantic_text_splitter import TextSplitter

# About 180 word pieces at most. The built-in embedder was trained on up to 256.
_SPLITTER = TextSplitter((300, 800), trim=False)
_WINDOW_CHARACTERS = 8_000
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[^\W_{_UNSPACED}]+"
_TERM = re.compile(rf"[{_UNSPACED}]|{_WORD}(?:[-_./:@]{_WORD})*")
_QUERY_TERMS = 32
_IDENTIFIER_WEIGHT = 5


def chunks(text: str, splitter: TextSplitter = _SPLITTER) -> list[str]:
    return list(each_chunk(text, splitter))


def each_chunk(text: str, splitter: TextSplitter = _SPLITTER) -> Iterator[str]:
    """Put together, they are the text again. The splitter's time grows with the square of what it is given."""
    start = 0
    while start < len(text):
        found = splitter.chunks(text[start : start + _WINDOW_CHARACTERS])
        # The last two could have been cut elsewhere, had the text gone on.
        for chunk in found if start + _WINDOW_CHARACTERS >= len(text) else found[:-2] or found:
            start += len(chunk)
            yield chunk


def terms(text: str) -> list[str]:
    """`INV-203` is a term, and so are its parts."""
    found = _TERM.findall(unicodedata.normalize("NFKC", text).casefold())
    return list({part[:64]: None for term in found for part in (term, *re.split("[-_./:@]", term))})


def weighted_terms(query: str) -> dict[str, float]:
    """Codes and numbers count for more, since an embedder can hardly tell one from the next."""
    weights = {term: 1.0 if term.isalpha() else _IDENTIFIER_WEIGHT for term in terms(query)}
    return dict(sorted(weights.items(), key=lambda pair: (-pair[1], -len(pair[0])))[:_QUERY_TERMS])
