"""The base classes of all messages."""

from typing import Self

from pydantic import BaseModel, ConfigDict

from hivelet.base.json import pieces


class Record(BaseModel):
    """Unknown fields are ignored, so that what an earlier release stored still opens."""

    # Cached values would lie scattered among those of a large one, and keep all its memory from being given back.
    model_config = ConfigDict(
        frozen=True, defer_build=True, cache_strings="keys", ser_json_bytes="base64", val_json_bytes="base64"
    )


class LargeRecord(Record):
    @classmethod
    async def from_stored(cls, text: bytes) -> Self:
        """It may hold a large value, which `model_validate_json` would parse in one long step."""
        if len(text) <= pieces.PIECE_BYTES:
            return cls.model_validate_json(text)
        return cls.model_validate(await pieces.parse(text))
