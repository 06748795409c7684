"""Bedrock's Converse API, with Claude behind it."""

import json
import struct
import zlib
from itertools import pairwise

from aiohttp import web

from tests.support.providers import anthropic
from tests.support.providers.replies import Value, require

_FINISHES = {"length": "max_tokens", "filter": "content_filtered", "refusal": "refusal"}


def _event(kind, payload):
    """In AWS's binary event stream."""
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


def _for_claude(block):
    ((kind, value),) = block.items()
    if kind == "reasoningContent":
        text = value["reasoningText"]
        return {"type": "thinking", "thinking": text["text"], "signature": text.get("signature")}
    if kind == "text":
        return {"type": "text", "text": value}
    if kind in ("image", "document"):
        return {"type": kind}
    id = value["toolUseId"]
    return {"type": "tool_use", "id": id} if kind == "toolUse" else {"type": "tool_result", "tool_use_id": id}


def _from_claude(block):
    if block["type"] == "thinking":
        return {"reasoningContent": {"reasoningText": {"text": block["thinking"], "signature": block["signature"]}}}
    if block["type"] == "text":
        return {"text": block["text"]}
    return {"toolUse": {"toolUseId": block["id"], "name": block["name"], "input": block["input"]}}


class Converse:
    def __init__(self):
        self._thoughts = {}

    def error(self, message):
        return {"message": message}

    def _tools(self, body):
        specs = [tool["toolSpec"] for tool in body.get("toolConfig", {}).get("tools", [])]
        require(all(spec.get("description", ".") for spec in specs), "toolSpec.description must have length >= 1")
        return {spec["name"]: spec["inputSchema"]["json"] for spec in specs}

    def _schema(self, body):
        found = body.get("outputConfig", {}).get("textFormat")
        return found and json.loads(found["structure"]["jsonSchema"]["schema"])

    def check(self, body, request):
        require(
            json.dumps(body).count('"cachePoint"') <= 4, "A maximum of 4 blocks with cache_control may be provided."
        )
        turns = [
            (each["role"], [_for_claude(block) for block in each["content"] if "cachePoint" not in block])
            for each in body["messages"]
        ]
        require(all(one[0] != other[0] for one, other in pairwise(turns)), "A conversation must alternate roles.")
        for schema in self._tools(body).values():
            anthropic.check_tool_schema(schema)
        if schema := self._schema(body):
            anthropic.check_reply_schema(schema)
        anthropic.check_turns(turns, "toolConfig" in body, self._thoughts)

    def reply(self, says, body, request):
        tools = self._tools(body)
        blocks = anthropic.blocks_of(says, says.text(self._schema(body)), tools, self._thoughts)
        if "json_tool_call" in tools and isinstance(says.content, Value):
            text = says.text(tools["json_tool_call"])
            blocks = [({"type": "tool_use", "id": "json", "name": "json_tool_call", "input": json.loads(text)}, text)]
        calls = any(block["type"] == "tool_use" for block, _ in blocks)
        stop = {"stopReason": _FINISHES.get(says.finish, "tool_use" if calls else "end_turn")}
        usage = {"inputTokens": 10, "outputTokens": says.written, "totalTokens": 10 + says.written}
        if any(says.cached):
            usage |= {"cacheReadInputTokens": says.cached[0], "cacheWriteInputTokens": says.cached[1]}
            usage["totalTokens"] += sum(says.cached)
        end = {"usage": usage, "metrics": {"latencyMs": 1}}
        if not request.path.endswith("-stream"):
            message = {"role": "assistant", "content": [_from_claude(block) for block, _ in blocks]}
            return web.json_response({"output": {"message": message}, **stop, **end})
        steps = [("messageStart", {"role": "assistant"})]
        for index, (block, text) in enumerate(blocks):
            at, deltas = {"contentBlockIndex": index}, [{"text": piece} for piece in says.pieces(text)]
            if block["type"] == "tool_use":
                start = {"toolUse": {"toolUseId": block["id"], "name": block["name"]}}
                steps.append(("contentBlockStart", {**at, "start": start}))
                deltas = [{"toolUse": {"input": each["text"]}} for each in deltas]
            elif block["type"] == "thinking":
                deltas = [{"reasoningContent": each} for each in (*deltas, {"signature": block["signature"]})]
            steps += [*(("contentBlockDelta", {**at, "delta": each}) for each in deltas), ("contentBlockStop", at)]
        stream = b"".join(_event(*each) for each in (*steps, ("messageStop", stop), ("metadata", end)))
        return web.Response(body=stream, content_type="application/vnd.amazon.eventstream")
