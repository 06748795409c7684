"""Writes JSON that people can read in any language, and that kubectl reads back as the same value."""

import json
import re
from collections.abc import Callable
from typing import Any

# These characters could redraw a terminal, or are line breaks to YAML, or cannot be encoded in UTF-8.
ESCAPED = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")


def escaped(text: str) -> str:
    return ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def json_text(value: object, indent: int | None = None, default: Callable[[Any], Any] | None = None) -> str:
    return escaped(json.dumps(value, ensure_ascii=False, indent=indent, default=default))
