"""Fits a conversation to its model's context window."""

import json
from collections.abc import Mapping
from typing import Any

from hivelet import tokens
from hivelet.resources.profile import ProfileSpec

_UNKNOWN_WINDOW = 8_192


def room(profile: ProfileSpec, table: Mapping[str, Mapping[str, Any]]) -> int:
    """The tokens for a prompt: what the longest reply leaves, and at least half. `table` is LiteLLM's."""
    model = profile.model
    listed = table.get(model.name) or table.get(model.name.partition("/")[2]) or {}
    window = profile.context_tokens or model.parameters.num_ctx or listed.get("max_input_tokens") or _UNKNOWN_WINDOW
    return max(int(window) - model.parameters.max_tokens, int(window) // 2)


def _cost(part: object) -> int:
    return tokens.estimate(json.dumps(part, ensure_ascii=False))


def trimmed(asked: dict[str, Any], past: int, room: int) -> dict[str, Any]:
    """Drops the oldest whole turns. Instructions stay, a caller's own too, and so does the present turn."""
    messages = asked["messages"]
    end = min(past, len(messages))
    standing = [each for each in messages[:end] if each["role"] == "system"]
    left, kept = room - _cost({**asked, "messages": [*standing, *messages[end:]]}), end
    for index in reversed(range(end)):
        if messages[index]["role"] != "system" and (left := left - _cost(messages[index])) < 0:
            before = [each for each in messages[:kept] if each["role"] == "system"]
            return {**asked, "messages": [*before, *messages[kept:]]}
        kept = index if messages[index]["role"] == "user" else kept
    return asked
