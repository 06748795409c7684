"""Bounds the input tokens of a request from above, for its reservation in the budgets."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from hivelet.base import tokens
from hivelet.base.values import Json
from hivelet.gateway.features.models.chat.request import ChatRequest

# Beyond the request's own text, a chat template adds a preamble, and more for tools.
_TEMPLATE_TOKENS = 100
_TOOL_TEMPLATE_TOKENS = 1_000
_PIXELS_PER_TOKEN = 700
"""Fewer than any provider that charges by area packs into a token. Claude takes 750, and Qwen 784."""
_TILED_PICTURE_TOKENS = 3_500
"""The most for a small picture, which a model may scale up and cut into tiles."""
_MOST_PICTURE_TOKENS = 17_000
_PAGE_TOKENS = 5_000
_MINI_PICTURE_TOKENS = 48_200
"""What `gpt-4o-mini` charges for a picture of eight tiles, which is the most."""
_WORD = re.compile(r" ?[A-Za-z]{1,40}")
_SLICE_CHARACTERS = 64 * 1024
_VOCABULARY_MARGIN = 1.5


def _texts(value: Json) -> Iterator[str]:
    """Yields the text of a request's messages, with their keys and punctuation, but without pictures and PDFs."""
    if isinstance(value, dict):
        if value.get("type") not in ("image_url", "file"):
            for key, each in value.items():
                yield from (f'{{"{key}": ""}}', *_texts(each))
    elif isinstance(value, list):
        yield from (text for each in value for text in _texts(each))
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def word_bound(litellm: Any, text: str) -> int:
    """Bounds a text's tokens for any model, more tightly than its bytes do.

    Vocabularies differ most in digits, spaces, punctuation and other scripts, so each such byte counts as a token.
    Words in ASCII letters count by whichever is more: a token for every four letters, or half more than OpenAI's
    `cl100k_base` needs, which catches rare words, names and random letters.
    """
    total = 0
    # The text is sliced, because each of these calls keeps every other thread waiting.
    for start in range(0, len(text), _SLICE_CHARACTERS):
        piece = text[start : start + _SLICE_CHARACTERS]
        found = _WORD.findall(piece)
        # A word costs more without a space before it, so a digit, which is a token of its own, sets such a word apart.
        words = "".join(each if each[0] == " " else f"0{each}" for each in found)
        digits = words.count("0")
        counted = math.ceil((len(litellm.encoding.encode_ordinary(words)) - digits) * _VOCABULARY_MARGIN)
        total += len(piece.encode()) - sum(map(len, found)) + max(tokens.estimate(words) - digits, counted)
    return total


def _media_bound(request: ChatRequest) -> int:
    is_mini, total = "gpt-4o-mini" in request.model.listed_name, 0
    for file in (each for message in request.fitted.messages for each in message.attachments):
        total += file.pages * (_MINI_PICTURE_TOKENS if is_mini else _PAGE_TOKENS)
        for picture in file.pictures:
            by_area = min(max(picture.pixels // _PIXELS_PER_TOKEN, _TILED_PICTURE_TOKENS), _MOST_PICTURE_TOKENS)
            total += _MINI_PICTURE_TOKENS if is_mini else by_area
    return total


def input_bound(litellm: Any, request: ChatRequest) -> int:
    """Returns the most input tokens that a request can be billed for.

    No token is shorter than a byte, so that bound is used unless the budget cannot cover it.
    """
    arguments, prompt = request.arguments, request.prompt
    schemas = [
        json.dumps(arguments[name], ensure_ascii=False) for name in ("tools", "response_format") if name in arguments
    ]
    text = "".join([*_texts(arguments["messages"]), *schemas, *prompt.pdf_texts])
    size = len(text.encode())
    if request.adjustments.counts_words:
        size = min(size, word_bound(litellm, text))
    template = _TOOL_TEMPLATE_TOKENS if prompt.tools or prompt.reply_schema else _TEMPLATE_TOKENS
    return size + template + _media_bound(request)
