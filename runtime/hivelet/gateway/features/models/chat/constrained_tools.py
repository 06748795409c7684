"""Emulates tool calls for a model that cannot make them natively.

The model writes each call as JSON, under a schema that allows only a call or an answer.
"""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hivelet.base.chunking import terms
from hivelet.base.values import Json, as_text
from hivelet.capabilities.replies import unfenced
from hivelet.gateway.features.models.ports import Prompt
from hivelet.protocol.signatures import Signature
from hivelet.protocol.transcript import Message, Text, ToolCall

_DEFINED = "#/$defs/"
_REQUEST_CHARACTERS = 2_000
# Small models copy any example that looks like a value, so these instructions contain none.
_HOW = """To use a tool, reply {"action": {"tool": NAME, "arguments": {...}}}. You then get its result.
Once you have all that you need, reply {"action": {"answer": ...}}."""
_GO_ON = (
    'If that is all that my request needs, now tell me this result in a full sentence: {"action": {"answer": ...}}.'
)

_TRY_AGAIN = "That failed. Fix the cause that it names, and use the tool again."
_FAILED_PROGRAM, _EXIT_CODE_CHARACTERS = re.compile(r'"exitCode": -?[1-9]\d*\}$'), 30


def _object(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _nested(schema: Json, prefix: str, definitions: dict[str, Json]) -> Json:
    """Returns a schema in a form that can be nested in another.

    The targets of its references are moved into the root's `definitions`.
    """
    refers_to_itself = False

    def moved(key: str, node: Json) -> Json:
        nonlocal refers_to_itself
        if isinstance(node, dict):
            return {key: moved(key, value) for key, value in node.items()}
        if isinstance(node, list):
            return [moved("", each) for each in node]
        if not (key == "$ref" and isinstance(node, str) and node.startswith("#")):
            return node
        refers_to_itself |= not node.startswith(_DEFINED)
        return _DEFINED + prefix + (f"_{node.removeprefix(_DEFINED)}" if node.startswith(_DEFINED) else node[1:])

    copy = {key: value for key, value in moved("", schema).items() if key not in ("$id", "$schema")}
    if isinstance(found := copy.pop("$defs", None), dict):
        definitions |= {f"{prefix}_{name}": each for name, each in found.items()}
    if refers_to_itself:
        definitions[prefix] = copy
    return {"$ref": _DEFINED + prefix} if refers_to_itself else copy


def _schema(request: Prompt) -> Json:
    tools = [] if request.must == "answer" else request.tools
    definitions: dict[str, Json] = {}
    options = [
        _object(
            tool={"type": "string", "enum": [tool.name]}, arguments=_nested(tool.parameters, f"t{index}", definitions)
        )
        for index, tool in enumerate(tools)
    ]
    if request.must != "call":
        options.append(_object(answer=_nested(request.reply_schema or {"type": "string"}, "a", definitions)))
    # The options are wrapped in an object, because several providers refuse `anyOf` at the root.
    return _object(action={"anyOf": options}) | ({"$defs": definitions} if definitions else {})


def _described(tool: Signature) -> str:
    fields = tool.parameters.get("properties")
    named = [
        f"{name} ({field['description']})" if isinstance(field, dict) and "description" in field else name
        for name, field in (fields.items() if isinstance(fields, dict) else ())
    ]
    return f"- {tool.name}({', '.join(named)}): {' '.join(tool.description.split())}"


def _stems(text: str) -> set[str]:
    return {term[:4] for term in terms(text) if len(term) > 3}


def _likeliest_first(request: Prompt) -> list[Signature]:
    """Sorts the tools by the words that they share with the request, because a small model favours the first."""
    request_stems = _stems(" ".join(each.text for each in request.messages[request.past :][:1])[-_REQUEST_CHARACTERS:])
    return sorted(request.tools, key=lambda tool: -len(request_stems & _stems(_described(tool))))


def _tool_instructions(tools: Sequence[Signature]) -> str:
    return "\n".join(["You have these tools:", *map(_described, tools), _HOW])


def _flattened(messages: Sequence[Message]) -> Iterator[Message]:
    """Rewrites tool calls and results as plain messages, one for each.

    A chat template that does not support tools does not support the `tool` role either.
    """
    names: dict[str | None, str] = {}
    for each in messages:
        if each.calls:
            names |= {call.id: call.name for call in each.calls}
            calls = [f'{{"tool": {json.dumps(call.name)}, "arguments": {call.arguments}}}' for call in each.calls]
            yield Message.of("assistant", "\n".join(f'{{"action": {call}}}' for call in calls))
        elif each.role == "tool":
            text = f"Result of {names.get(each.tool_call_id, 'the tool')}: {each.text}"
            yield Message.of("user", text).followed_by(*each.attachments)
        else:
            yield each


def constrained(request: Prompt) -> Prompt:
    """Returns a prompt that describes the tools in its text, and whose schema allows a call or an answer."""
    tools, messages = _likeliest_first(request), list(_flattened(request.messages))
    if request.messages and request.messages[-1].role == "tool":
        # Given only a bare result, a small model goes on to call the next tool in the list.
        has_failed = _FAILED_PROGRAM.search(request.messages[-1].text[-_EXIT_CODE_CHARACTERS:])
        messages[-1] = messages[-1].followed_by(Text(text=_TRY_AGAIN if has_failed else _GO_ON))
    instructions = [messages.pop(0).text] if messages and messages[0].role == "system" else []
    system = Message.of("system", "\n\n".join([*instructions, _tool_instructions(tools)]))
    return replace(
        request,
        messages=[system, *messages],
        past=request.past + (not instructions),
        tools=[],
        reply_schema=_schema(request),
        shows_schema=True,
        stream=False,
    )


def restored(request: Prompt, reply: Message) -> Message:
    """Converts the reply to a `constrained` prompt into a native tool call or a plain answer.

    A reply in any other form is left unchanged, because not every server enforces a schema.
    """
    try:
        found = json.loads(unfenced(reply.text))
        action = found.get("action", found)
        if "tool" in action:
            arguments = json.dumps(action.get("arguments", {}))
            call = ToolCall(id=uuid.uuid4().hex[:9], name=str(action["tool"]), arguments=arguments)
            return reply.with_parts([*reply.reasoning, call])
        return reply.with_text(json.dumps(action["answer"]) if request.reply_schema else as_text(action["answer"]))
    except (ValueError, RecursionError, AttributeError, KeyError, TypeError):
        return reply
