"""Ollama's chat API."""

import json

from aiohttp import web

from tests.support.providers.replies import is_object, require

_DEFAULT_WINDOW = 4_096


class Ollama:
    dropped = False
    """Whether it has cut a prompt to its window, of which it says nothing. A token is four characters."""

    def error(self, message):
        return {"error": message}

    def check(self, body, request):
        self.dropped |= len(json.dumps(body["messages"])) / 4 > body["options"].get("num_ctx", _DEFAULT_WINDOW)
        for call in (call for message in body["messages"] for call in message.get("tool_calls") or []):
            require(isinstance(call["function"]["arguments"], dict), "json: cannot unmarshal string into arguments")
        for tool in body.get("tools", []):
            fields = tool["function"]["parameters"]["properties"].values()
            require(all(isinstance(each, dict) for each in fields), "json: cannot unmarshal bool into properties")

    def reply(self, says, body, request):
        text = says.text(body.get("format"))
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", [])}
        written = [(name, arguments) for _, name, arguments in says.written_calls(schemas) if is_object(arguments)]
        calls = {"tool_calls": [{"function": {"name": name, "arguments": json.loads(each)}} for name, each in written]}
        calls = calls if written else {}
        finish = "length" if says.finish == "length" else "stop"
        end = {"done": True, "done_reason": finish, "prompt_eval_count": 10, "eval_count": says.written}

        def line(message, **more):
            message = {"role": "assistant", "content": "", **message}
            return {
                "model": body["model"],
                "created_at": "2026-01-01T00:00:00Z",
                "message": message,
                "done": False,
                **more,
            }

        if not body["stream"]:
            return web.json_response(
                line({"content": text, **({"thinking": says.thought} if says.thought else {}), **calls}, **end)
            )
        pieces = [
            *({"thinking": each} for each in says.pieces(says.thought)),
            *({"content": each} for each in says.pieces(text)),
        ]
        lines = [*map(line, [*pieces, *([calls] if calls else [])]), line({}, **end)]
        return web.Response(
            text="".join(json.dumps(each) + "\n" for each in lines), content_type="application/x-ndjson"
        )
