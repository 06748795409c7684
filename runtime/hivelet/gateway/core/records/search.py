"""Writes and reads the lines of the index in which runs are searched.

Each line ends with a run's id. Control characters, which no indexed text has, mark its parts. A run's first line has
its state, its start, its caller, its agent and its request. Further lines name the other agents that took part, and
give the start of its result or its error.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from hivelet import limits

STATE, CALLER, AGENT, ENDING, MORE, ID_START = "\x01", "\x02", "\x03", "\x04", "\x05", "\x1f"
OPEN = "o"
STATE_LETTERS = {"completed": "d", "failed": "f", "rejected": "r", "canceled": "c"}
_CALLER_CHARACTERS = 256
_DIGITS = {14 + digit: str(digit) for digit in range(10)}
_CONTROL = re.compile(r"[\x00-\x1f]")


def searchable(text: str) -> str:
    """Returns a text as the index has it: each of its words once, and in lower case."""
    return " ".join(dict.fromkeys(_CONTROL.sub(" ", text).casefold().split()))


def indexed_caller(name: str) -> str:
    return searchable(name[:_CALLER_CHARACTERS])


def ending_text(result: str) -> str:
    return searchable(result[: limits.SEARCHED_RESULT_CHARACTERS])


def first_line(caller: str, agent: str, title: str, request: str) -> str:
    """Returns what follows the state and the start in a run's first line."""
    title, request = searchable(title), searchable(request[: limits.SEARCHED_REQUEST_CHARACTERS])
    shown = set(title.split())
    rest = " ".join(word for word in request.split() if word not in shown)
    return f"{CALLER}{indexed_caller(caller)}{CALLER}{AGENT}{agent}{AGENT}{title}{MORE}{rest}"


@dataclass(slots=True)
class IndexedRun:
    id: str
    letter: str
    place: int
    """When the run started, in microseconds."""
    caller: str
    agents: list[str] = field(default_factory=list)
    """The agents that took part. The first is the one that the run was sent to."""
    shown: str = ""
    """The title and the ending, which anyone who may see the run may search."""
    request: str = ""
    """The rest of the request, which only the run's caller and its agent's readers may search."""


def indexed_runs(block: bytes) -> Iterator[IndexedRun]:
    """Yields the runs of a block, the newest first."""
    found: dict[str, IndexedRun] = {}
    for line in block.decode(errors="replace").split("\n"):
        rest, _, id = line.partition(ID_START)
        if rest.startswith(STATE):
            head, caller, rest = rest.split(CALLER, 2)
            _, agent, texts = rest.split(AGENT, 2)
            title, _, request = texts.partition(MORE)
            found[id] = IndexedRun(id, head[1], int(head[2:].translate(_DIGITS)), caller, [agent], title, request)
        elif rest.startswith(AGENT) and id in found:
            found[id].agents.append(rest[1:-1])
        elif rest and id in found:
            found[id].shown += f" {rest[1:]}"
    return reversed(found.values())
