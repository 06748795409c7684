"""Interprets unquoted YAML scalars as kubectl does. It follows go-yaml v2, which mixes YAML 1.1 and 1.2."""

import math
import re
from decimal import Decimal

Scalar = str | bool | int | float | None
INT64 = range(-(2**63), 2**63)
"""The integers that Kubernetes keeps exact."""

_WORDS: dict[str, Scalar] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_WORDS |= {"": None} | dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan)
_WORDS |= {f"{sign}.{word}": float(f"{sign}inf") for sign in ("", "+", "-") for word in ("inf", "Inf", "INF")}
_BASES = (
    (re.compile(r"([-+]?)0[xX]([0-9a-fA-F]+)"), 16),
    (re.compile(r"([-+]?)0[oO]?([0-7]+)"), 8),
    (re.compile(r"([-+]?)0[bB]([01]+)"), 2),
    (re.compile(r"0b([-+])([01]+)"), 2),
)
_DECIMAL = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")


def meaning(text: str) -> Scalar:
    """Returns the value of an unquoted scalar. A date or a time of day stays text.

    An integer that is too long for Go stays exact, so that the caller can keep it or refuse it.
    """
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-0123456789" and not _FRACTION.fullmatch(text):
        return text
    bare = text.replace("_", "")
    for pattern, base in _BASES:
        if found := pattern.fullmatch(bare):
            number = int(found[1] + found[2], base)
            if number in INT64 or (not found[1] and number < 2**64):
                return number
    if not _DECIMAL.fullmatch(bare) or math.isinf(float(bare)):
        return text
    return int(Decimal(bare)) if bare.lstrip("+-").isdigit() else float(bare)


def as_key(value: Scalar) -> str | None:
    """Returns the text that kubectl writes for this value as a JSON key, or None if kubectl cannot write it."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return str(value) if value in INT64 else None
    return _float_key(value) if isinstance(value, float) else value


def _float_key(value: float) -> str:
    """Formats a float as Go's `%g` does in 32 bits."""
    import numpy as np  # It is slow to import, and such keys are rare.

    with np.errstate(over="ignore"):
        short = np.float32(value)
    if not np.isfinite(short):
        return re.sub("(?=inf|nan)", ".", str(short))
    scientific = np.format_float_scientific(short, trim="-", exp_digits=2)
    return np.format_float_positional(short, trim="-") if -4 <= int(scientific.partition("e")[2]) < 6 else scientific


def as_sent(value: float) -> int | float:
    """Returns a float as kubectl sends it. In JSON, Go writes `1e3` and `1000.0` as the integer 1000."""
    return whole if value.is_integer() and (whole := int(Decimal(repr(value)))) in INT64 else value
