"""Defines events, which use the JSON format of CloudEvents 1.0."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from hivelet.resources.spec.topics import Topic

Subject = Annotated[str, Field(min_length=1, max_length=256)]


class Event(BaseModel):
    """Further attributes, such as `dataschema` and extensions, are kept as they came."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="allow")

    specversion: Literal["1.0"] = "1.0"
    id: str = Field(min_length=1, max_length=256)
    source: str = Field(min_length=1, max_length=1_000)
    type: Topic
    subject: Subject | None = None
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    data: Any = None


def input_of(event: Event) -> dict[str, Any]:
    """Returns the input for an event's handler. Data that is not an object is put under the key `data`."""
    return event.data if isinstance(event.data, dict) else {} if event.data is None else {"data": event.data}
