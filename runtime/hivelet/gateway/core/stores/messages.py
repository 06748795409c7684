"""Stores a run's request or result as a message of its conversation."""

import json
from typing import Any

from hivelet.base.pacing import give_way
from hivelet.base.values import Json, as_text
from hivelet.gateway.storage.database import Database
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.transcript import Message, MessageRole

LONG_CHARACTERS = 512 * 1024


async def store_message(
    database: Database, tenant: str, task: str, role: MessageRole, value: Json, **whose: Any
) -> str:
    """Gives a run's request or result as the JSON of a message. A long one is stored now, and this refers to it.

    `whose` is as for `store_long_message.lua`.
    """
    text = as_text(value) or "(nothing)"
    await give_way()
    message = Message.of(role, text).model_dump_json()
    if len(message) <= LONG_CHARACTERS:
        return message
    del text
    script = Script("core/lua/runs/store_long_message.lua", admits_work="conversation" in whose)
    await database.run(script, tenant, task=task, name=(name := f"{task} {role}"), text=message, **whose)
    return json.dumps({"long": name, "role": role, "parts": []}, separators=(",", ":"))
