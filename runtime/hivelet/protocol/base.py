"""Defines the base classes of all messages."""

from typing import Self

from pydantic import BaseModel, ConfigDict

from hivelet.base.json import pieces


class Record(BaseModel):
    """Makes a message immutable. Unknown fields are ignored, so that data from an earlier release still loads."""

    # Only keys are cached, because cached values would be scattered through a large value's memory, and pin all of it.
    model_config = ConfigDict(
        frozen=True, defer_build=True, cache_strings="keys", ser_json_bytes="base64", val_json_bytes="base64"
    )


class LargeRecord(Record):
    """Adds incremental parsing to a message that may hold a large value."""

    @classmethod
    async def from_stored(cls, text: bytes) -> Self:
        """Parses stored JSON in pieces, because `model_validate_json` would block the event loop on a large value."""
        if len(text) <= pieces.PIECE_BYTES:
            return cls.model_validate_json(text)
        return cls.model_validate(await pieces.parse(text))
