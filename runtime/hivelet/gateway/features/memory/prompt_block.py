"""Formats recalled memories as a block of text for a prompt."""

from collections.abc import Sequence

from hivelet.base import tokens
from hivelet.protocol.memory import MemoryRecord

_HEADINGS = {"fact": "Known, oldest first:", "episode": "Earlier:"}


def _source(memory: MemoryRecord) -> str:
    """Returns the file and the page that a chunk is from, such as `terms.pdf, page 2`."""
    place = [f"{key} {memory.metadata[key]}" for key in ("page", "sheet") if key in memory.metadata]
    return ", ".join([str(memory.metadata["source"]), *place])


def _line(memory: MemoryRecord) -> str:
    """Formats one memory as a list item.

    A fact without a source shows its date, because a later fact may have made it obsolete.
    """
    start = f"[{_source(memory)}] " if "source" in memory.metadata else f"{memory.time:%Y-%m-%d}: "
    if memory.kind == "episode":
        start = f"{memory.time:%Y-%m-%d %H:%M} {memory.who}: "
    return "- " + " ".join(f"{start}{memory.text}".split())


def block(best_first: Sequence[MemoryRecord], most: int) -> tuple[str, list[MemoryRecord]]:
    """Formats the best memories that fit in `most` tokens, and returns the text and those memories.

    Facts and episodes are listed separately, each oldest first.
    """
    chosen: list[tuple[MemoryRecord, str]] = []
    for memory in best_first:
        has_heading = any(each.kind == memory.kind for each, _ in chosen)
        room = most - 1 - (0 if has_heading else tokens.estimate(_HEADINGS[memory.kind]) + 1)
        line = _line(memory) if chosen else tokens.clipped(_line(memory), room)
        if len(line) > 2 and (cost := tokens.estimate(line)) <= room:
            chosen.append((memory, line))
            most = room - cost
    lines = []
    for kind, heading in _HEADINGS.items():
        of_kind = [pair for pair in chosen if pair[0].kind == kind]
        of_kind = sorted(of_kind, key=lambda pair: pair[0].time)
        lines += [heading, *(line for _, line in of_kind)] if of_kind else []
    return "\n".join(lines), [memory for memory, _ in chosen]
