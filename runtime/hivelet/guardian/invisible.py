"""Shows the characters that a person cannot see, or cannot tell from a space."""

# Unicode's control characters, its other spaces, and the code points that it lets a renderer ignore.
_RANGES = (
    "0-8 B-1F 7F-A0 AD 34F 61C 115F-1160 1680 17B4-17B5 180B-180F 2000-200F 2028-202F 205F-206F 2800 3000 3164 "
    "FE00-FE0F FEFF FFA0 FFF0-FFFB 1BCA0-1BCA3 1D173-1D17A E0000-E0FFF"
)
_ESCAPES = {
    code: f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
    for ends in (each.split("-") for each in _RANGES.split())
    for code in range(int(ends[0], 16), int(ends[-1], 16) + 1)
}


def visible(text: str) -> str:
    """Replaces each such character with its escape, such as `\\u200b`. Tabs and line feeds stay."""
    return text.translate(_ESCAPES)
