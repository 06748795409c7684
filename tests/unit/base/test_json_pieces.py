"""JSON that is parsed in pieces gives what it gives in one."""

import json
import random

import pytest

from hivelet.base.json.pieces import parse

SCALARS = ["0", "-1.5e-7", str(2**80), "true", "null", '""', '"é,]"', r'"\\"', r'"\",{\\\"["', "[]", "{ }"]


def text_of(draw, depth=0):
    """Its keys repeat, as those of a careless writer do."""
    if depth > 4 or (depth and draw.random() < 0.4):
        return draw.choice(SCALARS)
    items, comma = [text_of(draw, depth + 1) for _ in range(draw.randint(1, 4))], draw.choice([",", " ,\n "])
    if draw.random() < 0.5:
        return f"[{comma.join(items)}]"
    return "{" + comma.join(f'"{draw.choice(["a", "b", "", ","])}": {item}' for item in items) + "}"


async def outcome(text, piece_bytes):
    try:
        return json.dumps(await parse(text.encode(), piece_bytes))
    except ValueError:
        return None


@pytest.mark.parametrize("piece_bytes", [1, 5, 40])
async def test_values_and_their_order_are_the_same_wherever_the_cuts_fall(piece_bytes):
    draw = random.Random(piece_bytes)
    for text in (text_of(draw) for _ in range(300)):
        assert await outcome(text, piece_bytes) == json.dumps(json.loads(text)), text


@pytest.mark.parametrize("piece_bytes", [1, 5, 40])
async def test_damaged_text_is_refused_exactly_when_one_parse_refuses_it(piece_bytes):
    draw = random.Random(piece_bytes)
    for _ in range(600):
        at = draw.randrange(len(text := text_of(draw)))
        text = text[:at] + draw.choice(["", *',[]{}":\\1']) + text[at + draw.randint(0, 2) :]
        assert await outcome(text, piece_bytes) == await outcome(text, 10**9), text


async def test_an_error_says_what_is_wrong_and_about_where():
    with pytest.raises(ValueError, match="trailing comma between bytes 10 and 14"):
        await parse(b"[1,2,3,4,5,6,]", 9)
    with pytest.raises(ValueError, match="nested too deeply"):
        await parse(b"[1," * 5_000, 9)
