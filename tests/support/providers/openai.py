"""OpenAI's two APIs, and servers that speak the older one with rules of their own."""

import json
import re

from aiohttp import web

from tests.support.providers.replies import events, is_object, nodes, require, signed

_FINISHES = {"length": "length", "filter": "content_filter", "malformed": "error", "abort": "abort"}
_FIELDS = {"role", "content", "name", "tool_calls", "tool_call_id", "refusal"}


def _check_schema(schema, where):
    start = f"Invalid schema for {where}:"
    require(schema.get("type") == "object", f"{start} schema must be a JSON Schema of 'type: \"object\"'.")
    require(not schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}, f"{start} no 'anyOf' at the top level.")
    require("properties" in schema, f"{start} object schema missing properties.")
    for node in nodes(schema):
        require(node.get("type") != "array" or "items" in node, f"{start} array schema missing items.")


def _check_name(name):
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), "Invalid 'name': string does not match pattern.")


class Chat:
    id = r".{1,40}"
    fields = _FIELDS
    thinks = False
    serves = None
    """The model behind an Azure deployment."""

    def error(self, message):
        return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}

    def _check_model(self, body):
        if re.match(r"gpt-[5-9]", model := self.serves or body.get("model", "")):
            unsupported = "Unsupported parameter: 'max_tokens' is not supported with this model."
            require("max_tokens" not in body, f"{unsupported} Use 'max_completion_tokens' instead.")
            only = "Unsupported value: 'temperature' does not support 0.2 with this model. Only the default (1) is."
            require(body.get("temperature", 1) == 1, only)
        if model.startswith("gpt-6") and body.get("reasoning_effort") != "none":
            message = f"Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions."
            require("tools" not in body, f"{message} Please use /v1/responses instead.")

    def check(self, body, request):
        self._check_model(body)
        only_with_tools = "'parallel_tool_calls' is only allowed when 'tools' are specified."
        require("tools" in body or "parallel_tool_calls" not in body, only_with_tools)
        for tool in body.get("tools", []):
            _check_name(tool["function"]["name"])
            _check_schema(tool["function"]["parameters"], "function")
        if "response_format" in body:
            _check_schema(body["response_format"]["json_schema"]["schema"], "response_format 'reply'")
        awaited, seen = [], set()
        for message in [*body["messages"], {"role": "end", "content": "."}]:
            for name in message.keys() - self.fields:
                require(False, f"Extra inputs are not permitted: '{name}'.")
            if message["role"] == "tool":
                require(message["tool_call_id"] in awaited, "A 'tool' message must answer preceding 'tool_calls'.")
                awaited.remove(message["tool_call_id"])
                continue
            require(not awaited, "'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.")
            require(message.get("content") or message.get("tool_calls"), "A message needs content or tool_calls.")
            for call in message.get("tool_calls") or []:
                require(re.fullmatch(self.id, call["id"]), f"Tool call id was {call['id']} but must match {self.id}.")
                require(call["id"] not in seen, "Duplicate value for 'tool_call_id'.")
                require(is_object(call["function"]["arguments"]), "The 'arguments' are not a JSON object.")
                _check_name(call["function"]["name"])
                awaited.append(call["id"])
                seen.add(call["id"])

    def reply(self, says, body, request):
        text = says.text(body.get("response_format", {}).get("json_schema", {}).get("schema"))
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", [])}
        calls = list(says.written_calls(schemas))
        texts = {"reasoning_content": says.thought if self.thinks else "", "content": text}
        texts = {"refusal": text or "No."} if says.finish == "refusal" else texts
        finish = _FINISHES.get(says.finish, "tool_calls" if calls else "stop")
        head = {"id": "reply", "created": 0, "model": body.get("model", "deployment")}
        usage = {"prompt_tokens": 10, "completion_tokens": says.written, "total_tokens": 10 + says.written}
        if not body.get("stream"):
            message = {"role": "assistant", "content": None, **{key: each for key, each in texts.items() if each}}
            for id, name, arguments in calls:
                call = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
                message.setdefault("tool_calls", []).append(call)
            choice = {"index": 0, "message": message, "finish_reason": finish}
            return web.json_response({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
        deltas = [{"role": "assistant"}, *({key: piece} for key, each in texts.items() for piece in says.pieces(each))]
        for index, (id, name, arguments) in enumerate(calls):
            first = {"id": id, "type": "function", "function": {"name": name, "arguments": ""}}
            rest = ({"function": {"arguments": piece}} for piece in says.pieces(arguments))
            deltas += [{"tool_calls": [{"index": index, **each}]} for each in (first, *rest)]
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": finish})
        chunks = [*({"choices": [each]} for each in choices), {"choices": [], "usage": usage}]
        return events([{**head, "object": "chat.completion.chunk", **each} for each in chunks], end="data: [DONE]\n\n")


class DeepSeek(Chat):
    fields = _FIELDS | {"reasoning_content"}
    thinks = True

    def __init__(self):
        self._thoughts = {}

    def check(self, body, request):
        super().check(body, request)
        require("response_format" not in body, "This response_format type is unavailable now")
        for message in body["messages"]:
            for call in message.get("tool_calls") or []:
                thought = self._thoughts.get(call["id"])
                passed = not thought or message.get("reasoning_content") == thought
                require(passed, "The `reasoning_content` in the thinking mode must be passed back to the API.")

    def reply(self, says, body, request):
        self._thoughts |= {id: says.thought.strip() for id, _, _ in says.written_calls({}) if id.startswith("call")}
        return super().reply(says, body, request)


class Mistral(Chat):
    id = r"[a-zA-Z0-9]{9}"

    def check(self, body, request):
        super().check(body, request)
        roles = " ".join(message["role"] for message in body["messages"])
        require("tool user" not in roles, "Unexpected role 'user' after role 'tool'")
        require(not roles.endswith("assistant"), "Expected last role User or Tool")


class Vllm(Chat):
    """With the rules of the stricter chat templates. A token is four characters."""

    fields = _FIELDS | {"reasoning_content", "reasoning"}
    thinks = True
    window = 1_000_000

    def check(self, body, request):
        super().check(body, request)
        roles = [message["role"] for message in body["messages"]]
        require("system" not in roles[1:], "System message must be at the beginning.")
        turns = "".join(role[0] for role in roles if role != "system")
        require(re.fullmatch("u(at+)*(au(at+)*)*", turns), "Conversation roles must alternate user/assistant/user/...")
        size, most = len(json.dumps([body["messages"], body.get("tools")])) // 4, body["max_tokens"]
        said = f"This model's maximum context length is {self.window} tokens"
        require(size < self.window, f"{said}. However, your request has {size} input tokens.")
        too_large = f"'max_tokens' or 'max_completion_tokens' is too large: {most}."
        require(size + most <= self.window, f"{too_large} {said} and your request has {size} input tokens.")


class Responses(Chat):
    def check(self, body, request):
        require(request.path.endswith("/responses"), "This model is only supported in v1/responses.")
        require(body.get("temperature", 1) == 1, "Unsupported parameter: 'temperature'.")
        for tool in body.get("tools") or []:
            _check_schema(tool["parameters"], "function")
            require(tool.get("strict") is False, "The schema would be made strict, and its optional fields required.")
        if schema := self._schema(body):
            _check_schema(schema, "response_format 'reply'")
        items = {kind: [] for kind in ("function_call", "function_call_output", "reasoning", "message")}
        for item in body["input"]:
            items[item.get("type", "message")].append(item)
        ids = [item["call_id"] for item in items["function_call"]]
        require(len(set(ids)) == len(ids) and all(ids), "Duplicate or empty 'call_id'.")
        require(ids == [item["call_id"] for item in items["function_call_output"]], "No tool output found for call.")
        for item in items["reasoning"]:
            whole = item.get("encrypted_content") == signed(item["id"])
            require(whole, f"Item with id '{item['id']}' not found. Items are not persisted when `store` is false.")

    def _schema(self, body):
        return (body.get("text") or {}).get("format", {}).get("schema")

    def reply(self, says, body, request):
        text, output, steps = says.text(self._schema(body)), [], []

        def add(item, empty, kind="", pieces=()):
            where = {"output_index": len(output), "item_id": item["id"], "content_index": 0, "summary_index": 0}
            steps.append({"type": "response.output_item.added", **where, "item": item | empty})
            steps.extend({"type": f"response.{kind}.delta", **where, "delta": piece} for piece in pieces)
            steps.append({"type": "response.output_item.done", **where, "item": item})
            output.append(item)

        if says.thought:
            item = {"type": "reasoning", "id": (id := f"rs_{signed(says.thought)}"), "summary": []}
            asked = "reasoning.encrypted_content" in (body.get("include") or [])
            add(item | ({"encrypted_content": signed(id)} if asked else {}), {})
        if text or says.finish == "refusal":
            part = {"type": "output_text", "text": text, "annotations": []}
            part = {"type": "refusal", "refusal": (text := text or "No.")} if says.finish == "refusal" else part
            item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
            add(item, {"content": []}, part["type"], says.pieces(text))
        for id, name, arguments in says.written_calls(
            {each["name"]: each["parameters"] for each in body.get("tools") or []}
        ):
            item = {
                "type": "function_call",
                "id": f"fc_{len(output)}",
                "call_id": id,
                "name": name,
                "arguments": arguments,
            }
            add(item | {"status": "completed"}, {"arguments": ""}, "function_call_arguments", says.pieces(arguments))
        reason = {"length": "max_output_tokens", "filter": "content_filter"}.get(says.finish)
        response = {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": body["model"],
            "output": output,
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "usage": {"input_tokens": 10, "output_tokens": says.written, "total_tokens": 10 + says.written},
        }
        if not body.get("stream"):
            return web.json_response(response)
        begun = {"type": "response.created", "response": response | {"output": [], "status": "in_progress"}}
        return events([begun, *steps, {"type": f"response.{response['status']}", "response": response}], named=True)
