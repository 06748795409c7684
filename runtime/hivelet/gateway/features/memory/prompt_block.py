"""Formats recalled memories as a block of text for a prompt."""

from collections.abc import Sequence

from hivelet.base import tokens
from hivelet.protocol.memory import MemoryRecord

_HEADINGS = {"fact": "Known, oldest first:", "episode": "Earlier:"}


def _line(memory: MemoryRecord) -> str:
    """A fact has its day, since a later one may have outdated it."""
    start = f"[{memory.metadata['source']}] " if "source" in memory.metadata else f"{memory.time:%Y-%m-%d}: "
    if memory.kind == "episode":
        start = f"{memory.time:%Y-%m-%d %H:%M} {memory.who}: "
    return "- " + " ".join(f"{start}{memory.text}".split())


def block(best_first: Sequence[MemoryRecord], most: int) -> tuple[str, list[MemoryRecord]]:
    """The best that fit in so many tokens, and which those are. Each kind is in the order of its times."""
    chosen: list[tuple[MemoryRecord, str]] = []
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
