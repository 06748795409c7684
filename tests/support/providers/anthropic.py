"""Anthropic's Messages API."""

import json
import re

from aiohttp import web
from jsonschema import Draft202012Validator

from tests.support.providers.replies import events, is_object, nodes, require, signed

FINISHES = {"length": "max_tokens", "filter": "refusal", "refusal": "refusal"}


def check_tool_schema(schema):
    require(schema.get("type") == "object", "input_schema.type: Input should be 'object'")
    combines = schema.keys() & {"oneOf", "anyOf", "allOf"}
    require(not combines, "input_schema does not support oneOf, allOf, or anyOf at the top level")
    valid = Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema)
    require(valid, "input_schema: JSON schema is invalid. It must match JSON Schema draft 2020-12")
    for key in schema.get("properties", {}):
        require(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key), "Property keys should match pattern")


def check_reply_schema(schema):
    for name, defined in schema.get("$defs", {}).items():
        require(f'"#/$defs/{name}"' not in json.dumps(defined), "output_config.format: Circular reference detected")
    for node in nodes(schema):
        require(node.keys() & {"type", "anyOf", "$ref"}, "output_config.format: Empty schema is not supported")
        closed = node.get("type") != "object" or node.get("additionalProperties") is False
        require(closed, "output_config.format: For 'object' type, 'additionalProperties' must be false")


def check_turns(turns, has_tools, thoughts):
    """Each turn is its role and its blocks, in Anthropic's form. `thoughts` has what the model thought, by call."""
    require(turns[0][0] == "user", 'messages: first message must use the "user" role')
    require(turns[-1][0] == "user", "This model does not support assistant message prefill.")
    awaited, seen = [], []
    for role, blocks in turns:
        require(blocks, "messages: all messages must have non-empty content")
        answered = [block["tool_use_id"] for block in blocks[: len(awaited)] if block["type"] == "tool_result"]
        require(answered == awaited, "`tool_use` ids were found without `tool_result` blocks immediately after")
        require(sum(block["type"] == "tool_result" for block in blocks) == len(awaited), "unexpected `tool_use_id`")
        seen += (awaited := [block["id"] for block in blocks if block["type"] == "tool_use"])
        require(has_tools or not awaited, "Requests with `tool_use` blocks must define `tools`.")
        require(len(set(seen)) == len(seen), "`tool_use` ids must be unique")
        require(all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", id) for id in awaited), "tool_use.id should match pattern")
        for block in blocks:
            require(block["type"] != "text" or block["text"].strip(), "text blocks must contain non-whitespace text")
            whole = block["type"] != "thinking" or block["signature"] == signed(block["thinking"])
            require(whole, "Invalid `signature` in `thinking` block")
        if role == "assistant" and awaited and thoughts.get(awaited[0]):
            require(
                blocks[0]["type"] == "thinking", "Expected `thinking` or `redacted_thinking`, but found `tool_use`."
            )


def blocks_of(says, text, schemas, thoughts):
    """Returns each block, and its text as a stream has it. A cut call's input is what could be parsed."""
    found = [({"type": "thinking", "thinking": says.thought, "signature": signed(says.thought)}, says.thought)]
    found = [*(found if says.thought else []), *([({"type": "text", "text": text}, text)] if text else [])]
    for id, name, arguments in says.written_calls(schemas):
        thoughts[id] = says.thought
        input = json.loads(arguments) if is_object(arguments) else {}
        found.append(({"type": "tool_use", "id": id, "name": name, "input": input}, arguments))
    return found


class Messages:
    def __init__(self):
        self._thoughts = {}

    def error(self, message):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}

    def _schema(self, body):
        return (body.get("output_format") or body.get("output_config", {}).get("format") or {}).get("schema")

    def check(self, body, request):
        require(body["max_tokens"] <= 128_000, f"max_tokens: {body['max_tokens']} > 128000, which is the maximum")
        require(
            json.dumps(body).count('"cache_control"') <= 4, "A maximum of 4 blocks with cache_control may be provided."
        )
        require("temperature" not in body, "`temperature` is deprecated for this model.")
        require(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "Thinking may not force tool_choice.")
        for tool in body.get("tools", []):
            check_tool_schema(tool["input_schema"])
        if schema := self._schema(body):
            check_reply_schema(schema)
        check_turns([(each["role"], each["content"]) for each in body["messages"]], "tools" in body, self._thoughts)

    def reply(self, says, body, request):
        schemas = {tool["name"]: tool["input_schema"] for tool in body.get("tools", [])}
        blocks = blocks_of(says, says.text(self._schema(body)), schemas, self._thoughts)
        stop = {"stop_reason": FINISHES.get(says.finish, "tool_use" if says.calls else "end_turn")}
        usage = {"input_tokens": 10, "output_tokens": says.written}
        usage |= {"cache_read_input_tokens": says.cached[0], "cache_creation_input_tokens": says.cached[1]}
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
        if not body.get("stream"):
            return web.json_response({**head, **stop, "content": [block for block, _ in blocks]})
        steps = [{"type": "message_start", "message": {**head, "content": [], "usage": usage | {"output_tokens": 1}}}]
        for index, (block, text) in enumerate(blocks):
            kind, key = {"tool_use": ("input_json", "partial_json")}.get(block["type"], (block["type"], block["type"]))
            empty = {"text": "", "thinking": "", "signature": "", "input": {}}
            deltas = [{"type": f"{kind}_delta", key: piece} for piece in says.pieces(text)]
            deltas += [{"type": "signature_delta", "signature": block["signature"]}] if "signature" in block else []
            start = {name: empty.get(name, value) for name, value in block.items()}
            steps.append({"type": "content_block_start", "index": index, "content_block": start})
            steps += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            steps.append({"type": "content_block_stop", "index": index})
        steps += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
        return events(steps, named=True)
