"""Parses large JSON a piece at a time, because no parser that keeps numbers exact can be paused.

The text is cut at commas. Each piece is completed with the brackets that are open at its two ends, and is parsed by
itself. Its values are then added to the objects and lists that the previous piece left open.
"""

import re
from collections.abc import Iterable
from functools import partial

from pydantic_core import from_json

from hivelet.base.json.verbatim import token
from hivelet.base.json_size import JsonSize, masked
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json

PIECE_BYTES = 128 * 1024
_DEEPEST = 200
"""The deepest nesting that is allowed, which is the same as in the parser."""
_TO_COMMA = re.compile(rb'(?:[^",]++|"[^"]*+")*+(?=,)')
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_LIST = ord("[")


def _next_cut(plain: bytes, start: int, least: int) -> int:
    """Returns the position of the first comma outside strings that is at least `least` bytes on, or else the end."""
    at = start + least
    if plain.count(b'"', start, at) % 2:
        at = plain.find(b'"', at) + 1 or len(plain)
    found = _TO_COMMA.match(plain, at)
    return found.end() if found else len(plain)


def _left_open(opened: bytes, piece: bytes) -> bytes:
    """Returns the brackets that are still open after a piece, given those that were open before it."""
    brackets = opened + JsonSize().add(piece).translate(None, _NOT_BRACKETS)
    for _ in range(_DEEPEST):
        before, brackets = brackets, brackets.replace(b"[]", b"").replace(b"{}", b"")
        if brackets == before:
            break
    if not 0 < len(brackets) <= _DEEPEST or brackets.strip(b"[{"):
        raise ValueError("its brackets do not match, or are nested too deeply")
    return brackets


def _is_open(node: Json, mark: str) -> bool:
    return mark in node if type(node) is dict else type(node) is list and node[-1:] == [mark]


def _take_open(root: Json, mark: str) -> list[Json]:
    """Returns the objects and lists that end with the mark, the outermost first, and removes the marks."""
    found: list[Json] = []
    children: Iterable[Json] = [root]
    # The open container is the last child, unless its key repeats an earlier key.
    while node := next((each for each in children if _is_open(each, mark)), None):
        node.pop(mark if type(node) is dict else -1)
        found.append(node)
        children = reversed(node.values()) if type(node) is dict else node[-1:]
    return found


async def parse(text: bytes, piece_bytes: int = PIECE_BYTES, *, allow_inf_nan: bool = True) -> Json:
    """Parses JSON, and lets other coroutines run between the pieces. Raises `ValueError` if the text is not JSON."""
    loads = partial(from_json, cache_strings="keys", allow_inf_nan=allow_inf_nan)
    if len(text) <= piece_bytes:
        return loads(text)
    plain, start, opened, holders, root = masked(text), 0, b"", list[Json](), None
    first, last = token(), token()
    openers = {_LIST: b"[", ord("{"): b'{"%b":' % first.encode()}
    closers = {_LIST: b',"%b"]' % last.encode(), ord("{"): b',"%b":0}' % last.encode()}
    while start < len(text):
        await yield_if_slow()
        piece = text[start : (end := _next_cut(plain, start, piece_bytes))]
        left = _left_open(opened, piece) if end < len(text) else b""
        whole = [*map(openers.__getitem__, opened), opened and b"0", piece, *map(closers.__getitem__, reversed(left))]
        try:
            node = loads(b"".join(whole))
        except ValueError as error:
            raise ValueError(f"{str(error).partition(' at line ')[0]} between bytes {start:,} and {end:,}") from None
        root = node if start == 0 else root
        for holder in holders:
            inner = node.pop(first if type(node) is dict else 0)
            (holder.update if type(holder) is dict else holder.extend)(node)
            node = inner
        start, opened, holders = end, left, _take_open(root, last) if left else []
    await yield_if_slow()
    return root
