"""Shortens long texts for a model that handles them badly.

It keeps the passages that share the most words with the question.
"""

import math
from collections import Counter
from collections.abc import Sequence

from semantic_text_splitter import TextSplitter

from hivelet.base.chunking import chunks, terms
from hivelet.protocol.transcript import Message

_SPLITTER = TextSplitter((120, 400), trim=False)
_LEAST_CHARACTERS = 1_600
_MOST_CHARACTERS = 24_000
_GAP = "\n[...]\n"


def _ends(parts: Sequence[str]) -> list[int]:
    """Returns the indexes of the first and last passages, which are always kept.

    A request is usually at the start of a message or at its end.
    """
    return sorted({0, *range(max(len(parts) - (1 if len(parts[-1]) > 200 else 2), 0), len(parts))})


def _question(text: str) -> str:
    """Guesses the question in a message: its first and last paragraphs, if they are short enough for a request."""
    paragraphs = [each for each in text.split("\n\n") if each.strip()] or [""]
    return " ".join(each for each in (paragraphs[0], paragraphs[-1]) if len(each) < 600) or text[-300:]


def _best(text: str, question: str, room: int) -> str:
    if len(text) <= room:
        return text
    parts, question_terms = chunks(text, _SPLITTER), set(terms(question))
    shared = [question_terms.intersection(terms(part)) for part in parts]
    common = Counter(term for part_terms in shared for term in part_terms)
    score = [sum(math.log(len(parts) / common[term]) for term in part_terms) for part_terms in shared]
    kept = set(_ends(parts))
    room -= sum(len(parts[index]) for index in kept)
    for index in sorted(set(range(len(parts))) - kept, key=lambda index: (-score[index], index)):
        if (room := room - len(parts[index])) < 0:
            break
        kept.add(index)
    return "".join((_GAP if index and index - 1 not in kept else "") + parts[index] for index in sorted(kept))


def shortened(messages: Sequence[Message], past: int, gap: float) -> list[Message]:
    """Shortens each long message, except for the instructions.

    `gap` is how far the model falls short of the context span that the task needs. A larger gap leaves less text.
    """
    room = round(_MOST_CHARACTERS * (_LEAST_CHARACTERS / _MOST_CHARACTERS) ** min(2 * gap, 1))
    question = _question(messages[past].text if past < len(messages) else "")
    return [
        each.with_text(_best(each.text, question, room)) if len(each.text) > room and each.role != "system" else each
        for each in messages
    ]
