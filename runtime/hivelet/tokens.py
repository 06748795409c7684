"""A count of tokens that needs no model's tokenizer. It errs on the high side for prose and code."""

import re

_PIECE = re.compile(r"[A-Z]?[a-z]{1,4}|\S|\s{2,4}|\n")


def estimate(text: str) -> int:
    return len(_PIECE.findall(text)) + (len(text.encode(errors="replace")) - len(text)) // 2


def clipped(text: str, tokens: int) -> str:
    while (count := estimate(text)) > max(tokens, 0):
        text = text[: len(text) * max(tokens, 0) // count]
    return text
