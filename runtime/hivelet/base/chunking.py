"""Splits text into chunks and search terms, for memory."""

import re
import unicodedata
from collections.abc import Iterator

from semantic_text_splitter import TextSplitter

# A chunk has at most about 180 word pieces. The built-in embedder was trained on texts of up to 256.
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
    """Yields chunks that add up to exactly the text.

    The text is split one window at a time, because the splitter's time grows with the square of its input.
    """
    start = 0
    while start < len(text):
        found = splitter.chunks(text[start : start + _WINDOW_CHARACTERS])
        # The last two chunks of a window are split again, because more text could move their boundaries.
        for chunk in found if start + _WINDOW_CHARACTERS >= len(text) else found[:-2] or found:
            start += len(chunk)
            yield chunk


def terms(text: str) -> list[str]:
    """Returns the distinct search terms in a text. An identifier such as `INV-203` is a term, and so are its parts."""
    found = _TERM.findall(unicodedata.normalize("NFKC", text).casefold())
    return list({part[:64]: None for term in found for part in (term, *re.split("[-_./:@]", term))})


def weighted_terms(query: str) -> dict[str, float]:
    """Returns a query's terms with their weights.

    Codes and numbers weigh more, because an embedder can hardly tell one from another.
    """
    weights = {term: 1.0 if term.isalpha() else _IDENTIFIER_WEIGHT for term in terms(query)}
    return dict(sorted(weights.items(), key=lambda pair: (-pair[1], -len(pair[0])))[:_QUERY_TERMS])
