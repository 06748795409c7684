"""Estimates token counts without a model's tokenizer. The estimate errs on the high side for prose and code."""

import string

_SPACES = string.whitespace.encode()
_LOWER, _UPPER = string.ascii_lowercase.encode(), string.ascii_uppercase.encode()


def _classes(*groups: tuple[bytes, bytes]) -> bytes:
    """Returns a translation table that maps each byte to the name of the first group that has it, or else to a dot."""
    return bytes(next((name[0] for name, members in groups if byte in members), ord(".")) for byte in range(256))


_LETTERS, _WORDS = _classes((b"a", _LOWER), (b"A", _UPPER)), _classes((b"a", _LOWER))
_LINES, _GAPS = _classes((b"n", b"\n"), (b"s", _SPACES)), _classes((b"s", _SPACES))


def estimate(text: str) -> int:
    """Returns the estimated number of tokens in a text.

    One token is up to four lowercase letters with any capital before them, or two to four spaces, or a line's end, or
    any other character. The counting uses operations on whole strings, because a prompt may have megabytes and the
    event loop is blocked in the meantime.
    """
    encoded = b".%b." % text.encode(errors="replace")
    words, gaps, lines = encoded.translate(_WORDS), encoded.translate(_GAPS), encoded.translate(_LINES)
    others = len(text) - words.count(b"a") - gaps.count(b"s") - encoded.translate(_LETTERS).count(b"Aa")
    syllables = words.count(b"aaaa") + words.replace(b"aaaa", b"").count(b"a.")
    spaces = gaps.count(b"ssss") + gaps.replace(b"ssss", b"").count(b"ss")
    line_ends = lines.count(b".n") - lines.count(b".ns") - lines.count(b".nn")
    return others + syllables + spaces + line_ends + (len(encoded) - 2 - len(text)) // 2


def clipped(text: str, tokens: int) -> str:
    """Returns the start of a text, shortened until its estimate is at most `tokens`."""
    while (count := estimate(text)) > max(tokens, 0):
        text = text[: len(text) * max(tokens, 0) // count]
    return text
