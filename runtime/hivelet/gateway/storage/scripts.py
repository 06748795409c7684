"""Assembles a Lua script from its file and the libraries that it requires.

Redis cannot import, so a script names each library in a comment, by its path within the gateway's package:

    -- Requires: core/lua/lib/tasks.lua
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hivelet import limits

_ROOT = Path(__file__).parents[1]
_REQUIRES = re.compile(r"^-- Requires: (\S+)$", re.MULTILINE)
_GUARD, _PRELUDE = "storage/lua/guard.lua", "storage/lua/prelude.lua"
_EPILOGUE = ("end)()", "return {audited, result or false, ended, announce()}")


@dataclass(frozen=True)
class Script:
    """Names a Lua file, and says how Redis is to run it."""

    path: str
    """The file's path within the gateway's package."""
    admits_work: bool = False
    """Whether it takes on new work. A full Redis refuses such a script, and still runs all others."""
    guarded: bool = True
    """Whether it needs live state. Such a script refuses an archived tenant, and a backup sees its writes."""
    queues_task: bool = False
    """Whether it usually queues a task for the worker pool in its argument `pool`."""
    max_concurrent: int | None = None
    """How many calls one tenant may have in flight. Set it where the reply can be large."""

    @property
    def source(self) -> str:
        """Returns the text that is sent to Redis."""
        return "\n".join(text for text, _ in _assemble(self))

    def locate(self, error: str) -> str:
        """Replaces each line number in an error from Redis with the file and the line that it stands for."""
        lines = _assemble(self)
        return re.sub(r"@?user_script:(\d+)", lambda found: lines[int(found[1]) - 1][1] or found[0], error)


def _with_libraries(path: str) -> Iterator[str]:
    """Yields a file after all the libraries that it requires, directly or not."""
    for library in _REQUIRES.findall((_ROOT / path).read_text()):
        yield from _with_libraries(library)
    yield path


def _lines_of(path: str) -> list[tuple[str, str]]:
    return [(text, f"{path}:{number}") for number, text in enumerate((_ROOT / path).read_text().splitlines(), 1)]


@cache
def _assemble(script: Script) -> list[tuple[str, str]]:
    """Returns each line of the whole script, with the place that it comes from."""
    *libraries, _ = dict.fromkeys(_with_libraries(script.path))
    before = [line for path in (*[_GUARD] * script.guarded, _PRELUDE, *libraries) for line in _lines_of(path)]
    own = _lines_of(script.path)
    # A script reads a limit by the name that it has in `hivelet.limits`.
    words = set(re.findall(r"\b[A-Z][A-Z_]+\b", "\n".join(text.partition("--")[0] for text, _ in (*before, *own))))
    head = ["#!lua" if script.admits_work else "#!lua flags=allow-oom"]
    head += [f"local {name} = {getattr(limits, name)}" for name in sorted(words) if hasattr(limits, name)]
    return [
        *((text, "") for text in head),
        *before,
        ("local result = (function()", ""),
        *own,
        *((text, "") for text in _EPILOGUE),
    ]
