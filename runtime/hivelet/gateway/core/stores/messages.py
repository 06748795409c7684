"""Stores a run's request or result as a message of its conversation."""

import json
from typing import Any

from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json, as_text
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.transcript import Message, MessageRole

LONG_CHARACTERS = 512 * 1024


async def store_message(
    database: Database, tenant: str, task: str, role: MessageRole, value: Json, **owner: Any
) -> str:
    """Returns a run's request or result as the JSON of a message.

    A long message is stored at once, and the returned JSON only refers to it. `owner` holds the arguments with which
    `store_long_message.lua` finds the conversation.
    """
    text = as_text(value) or "(nothing)"
    await yield_if_slow()
    message = Message.of(role, text).model_dump_json()
    if len(message) <= LONG_CHARACTERS:
        return message
    del text
    script = Script("core/lua/runs/store_long_message.lua", admits_work="conversation" in owner)
    await database.run(script, tenant, task=task, name=(name := f"{task} {role}"), text=message, **owner)
    return json.dumps({"long": name, "role": role, "parts": []}, separators=(",", ":"))
