"""Defines a probe's sample, and the words from which samples are generated."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hivelet.base.values import Json

NAMES = "Ada Boris Chen Dara Emil Farah Goran Hana Ivo Jonas Kira Luca Mona Nils Omar Pia Rosa Sami Tara Yuki".split()
CITIES = "Accra Bergen Cusco Delhi Hanoi Izmir Kyoto Lagos Lima Malmo Nantes Oslo Perth Porto Quito Turin".split()
THINGS = (
    "anchor basket candle drum fork helmet jacket kettle ladder magnet "
    "napkin pencil pillow ribbon saddle shovel spoon ticket violin wallet"
).split()
TRAITS = (
    "amber black blue broken cheap clean dusty flat golden green "
    "heavy narrow old pink round shiny small soft tall white"
).split()


@dataclass(frozen=True)
class Sample:
    """Holds one prompt for a model, and the function that checks the reply."""

    prompt: str
    check: Callable[[Json], bool]
    """The function that says whether the reply is right.

    It receives the reply's text. With `tools` it receives the tool calls instead, and with `harness` the program's
    output.
    """
    tools: Sequence[Json] = ()
    harness: str = ""
    """Python code that runs after the code in the reply."""
    schema: Json = None
    """The JSON Schema to which the provider is asked to hold the reply."""


def ends_in_number(prompt: str, answer: int) -> Sample:
    """Returns a sample whose reply is right if its last number is `answer`."""

    def check(text: str) -> bool:
        numbers = re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)
        return bool(numbers) and float(numbers[-1].replace(",", "")) == answer

    return Sample(f"{prompt} Work it out, and end with the answer as a number.", check)
