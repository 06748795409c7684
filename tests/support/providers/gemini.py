"""Gemini's generateContent API."""

import base64
import json

from aiohttp import web

from tests.support.providers.replies import events, is_object, nodes, require

_FINISHES = {"length": "MAX_TOKENS", "filter": "SAFETY", "refusal": "SAFETY", "malformed": "MALFORMED_FUNCTION_CALL"}
_KEYWORDS = {
    *("type", "format", "title", "description", "nullable", "enum", "maxItems", "minItems", "properties", "required"),
    *("minProperties", "maxProperties", "minLength", "maxLength", "pattern", "example", "anyOf", "propertyOrdering"),
    *("default", "items", "minimum", "maximum"),
}
SIGNATURE = base64.b64encode(b"what the model thought").decode()
_SKIP = base64.b64encode(b"skip_thought_signature_validator").decode()


def _field(part, name, camel):
    return part.get(name) or part.get(camel)


def _check_schema(schema):
    for node in nodes(schema):
        require(not node.keys() - _KEYWORDS, f"Invalid JSON payload received. Unknown name {node.keys() - _KEYWORDS}")
        kind = str(node.get("type", "")).lower()
        require(kind or "anyOf" in node, "parameters schema didn't specify the schema type field")
        require(kind != "array" or "items" in node, "parameters.properties.items: missing field.")
        require(kind != "object" or node is schema or node.get("properties"), "should be non-empty for OBJECT type")
        require(all(isinstance(each, str) for each in node.get("enum", [])), "enum: Invalid value (TYPE_STRING)")


def _as_json_schema(node):
    if isinstance(node, list):
        return list(map(_as_json_schema, node))
    if not isinstance(node, dict):
        return node
    plain = {key: _as_json_schema(value) for key, value in node.items()}
    if isinstance(node.get("type"), str):
        plain["type"] = [node["type"].lower(), *(["null"] if node.get("nullable") else [])]
        plain |= {"additionalProperties": False} if "object" in plain["type"] else {}
    return plain


class Gemini:
    def error(self, message):
        return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}

    def _tools(self, body):
        declared = (_field(tool, "function_declarations", "functionDeclarations") for tool in body.get("tools", []))
        return {
            each["name"]: each.get("parameters", {"type": "object"}) for functions in declared for each in functions
        }

    def check(self, body, request):
        for schema in self._tools(body).values():
            _check_schema(schema)
        as_json = _field(body["generationConfig"], "response_mime_type", "responseMimeType")
        require(not (as_json and "tools" in body), "Function calling with a response mime type is unsupported")
        awaited, before = [], None
        for content in body["contents"]:
            parts = content["parts"]
            answered = [
                found["name"] for part in parts if (found := _field(part, "function_response", "functionResponse"))
            ]
            require(answered == awaited, "The number of function response parts must equal that of function calls.")
            calls = [part for part in parts if _field(part, "function_call", "functionCall")]
            require(not calls or before == "user", "A function call turn must come immediately after a user turn.")
            if calls:
                require(
                    calls[0].get("thoughtSignature") in (SIGNATURE, _SKIP),
                    "Function call is missing a thought_signature.",
                )
            require(parts and all(part.get("text", ".") for part in parts), "contents.parts must not be empty.")
            awaited = [_field(part, "function_call", "functionCall")["name"] for part in calls]
            before = content.get("role", "user")

    def reply(self, says, body, request):
        text = says.text(_field(body["generationConfig"], "response_json_schema", "responseJsonSchema"))
        streams = "stream" in request.path
        split = says.pieces if streams else lambda whole: [whole] if whole else []
        parts = [
            *({"text": each, "thought": True} for each in split(says.thought)),
            *({"text": each} for each in split(text)),
        ]
        finish = _FINISHES.get(says.finish, "STOP")
        calls = list(says.written_calls(_as_json_schema(self._tools(body))))
        if not all(is_object(arguments) for _, _, arguments in calls):
            calls, finish = [], "MALFORMED_FUNCTION_CALL"
        for index, (_, name, arguments) in enumerate(calls):
            signature = {} if index else {"thoughtSignature": SIGNATURE}
            parts.append({"functionCall": {"name": name, "args": json.loads(arguments)}, **signature})
        usage = {"promptTokenCount": 10, "candidatesTokenCount": says.written, "totalTokenCount": 10 + says.written}

        def answer(parts, **end):
            content = {"content": {"role": "model", "parts": parts}} if parts else {}
            return {"candidates": [{"index": 0, **content, **end}], "usageMetadata": usage, "responseId": "reply"}

        if not streams:
            return web.json_response(answer(parts, finishReason=finish))
        return events([*(answer([part]) for part in parts[:-1]), answer(parts[-1:], finishReason=finish)])
