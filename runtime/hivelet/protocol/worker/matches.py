"""Defines the request with which a retry's task reports how its calls correspond to those of the earlier run."""

from typing import Annotated, Literal

from pydantic import Field

from hivelet.protocol.worker.effects import Effect

CarriedKey = Annotated[str, Field(max_length=1_024)]


class RecordMatches(Effect):
    """Stores what the effect at `key` takes over from the earlier run. It adds nothing to the journal itself."""

    op: Literal["matched"] = "matched"
    matches: dict[CarriedKey, CarriedKey] = Field({}, max_length=1_024)
    """The matches to add to `Assignment.matches`."""
    stopped: bool = False
    """Whether the task stops here, because the effect may repeat a call that the earlier run finished."""
