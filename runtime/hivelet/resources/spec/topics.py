"""The types of events, and patterns of them."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from hivelet.resources.base import Model

TOPIC = r"^[-A-Za-z0-9_.:]+$"
TOPICS = r"^[-A-Za-z0-9_.:*]+$"

Topic = Annotated[str, Field(pattern=TOPIC, max_length=200)]
Topics = Annotated[str, Field(pattern=TOPICS, max_length=200)]


def matches(patterns: Iterable[str], topic: str) -> bool:
    """`*` stands for any text, dots too. `topic` may be a narrower pattern."""
    return any(fnmatchcase(topic, pattern) for pattern in patterns)


class EventsSpec(Model):
    publish: list[Topics] = Field([], max_length=100, description="The types that it may publish, such as `order.*`.")
    subscribe: list[Topics] = Field([], max_length=100, description="Those that it handles, or may wait for.")
