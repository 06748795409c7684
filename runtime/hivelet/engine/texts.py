"""Text as memory needs it: in chunks, as terms, and as a block for a prompt."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from semantic_text_splitter import TextSplitter

from hivelet import tokens
from hivelet.link.findings import Remembered

# About 180 word pieces at most. The built-in embedder was trained on up to 256.
_SPLITTER = TextSplitter((300, 800), trim=False)
_WINDOW_CHARACTERS = 8_000
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[^\W_{_UNSPACED}]+"
_TERM = re.compile(rf"[{_UNSPACED}]|{_WORD}(?:[-_./:@]{_WORD})*")
_QUERY_TERMS = 32
_IDENTIFIER_WEIGHT = 5
_HEADINGS = {"fact": "Known, oldest first:", "episode": "Earlier:"}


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


def _line(memory: Remembered) -> str:
    """A fact has its day, since a later one may have outdated it."""
    start = f"[{memory.metadata['source']}] " if "source" in memory.metadata else f"{memory.time:%Y-%m-%d}: "
    if memory.kind == "episode":
        start = f"{memory.time:%Y-%m-%d %H:%M} {memory.who}: "
    return "- " + " ".join(f"{start}{memory.text}".split())


def block(best_first: Sequence[Remembered], most: int) -> tuple[str, list[Remembered]]:
    """The best that fit in so many tokens, and which those are. Each kind is in the order of its times."""
    chosen: list[tuple[Remembered, str]] = []
    for memory in best_first:
        headed = any(each.kind == memory.kind for each, _ in chosen)
        room = most - 1 - (0 if headed else tokens.estimate(_HEADINGS[memory.kind]) + 1)
        line = _line(memory) if chosen else tokens.clipped(_line(memory), room)
        if len(line) > 2 and (cost := tokens.estimate(line)) <= room:
            chosen.append((memory, line))
            most = room - cost
    lines = []
    for kind, heading in _HEADINGS.items():
        own = [pair for pair in chosen if pair[0].kind == kind]
        own = sorted(own, key=lambda pair: pair[0].time)
        lines += [heading, *(line for _, line in own)] if own else []
    return "\n".join(lines), [memory for memory, _ in chosen]
