"""A model provider that prints the key and the use of each call. It works through a crash as a troubleshooter would."""

import json
import re

from aiohttp import web

from hivelet.testing.model import AssistantMessage, chunk, completion_response, tool_call

USAGE = {"prompt_tokens": 10, "completion_tokens": 100, "total_tokens": 110}


def next_message(body):
    asked = next(each["content"] for each in reversed(body["messages"]) if each["role"] == "user")
    results = [each["content"] for each in body["messages"] if each["role"] == "tool"]
    if "tools" not in body:
        return AssistantMessage(content="Hello.")
    if named := re.search("`(.+)`", asked):
        return AssistantMessage(content=results[0]) if results else tool_call("inspect_pod", pod=named[1])
    if not results:
        return tool_call("list_pods")
    if len(results) == 1:
        name = re.search(r"([-\w]+): (CrashLoopBackOff|Error)", results[0])[1]
        return tool_call("delete_pod" if "Delete" in asked else "inspect_pod", pod=name)
    return AssistantMessage(content=results[-1])


async def complete(request):
    print(json.dumps({"key": request.headers.get("Authorization"), **USAGE}), flush=True)
    message = next_message(body := await request.json())
    if not body.get("stream"):
        return completion_response(message, USAGE)
    calls = [{"index": 0, **each} for each in message.get("tool_calls", [])]
    events = [chunk({**message, "tool_calls": calls}), chunk({}, "stop", usage=USAGE), b"data: [DONE]\n\n"]
    return web.Response(body=b"".join(events), content_type="text/event-stream")


if __name__ == "__main__":
    (app := web.Application()).router.add_post("/v1/chat/completions", complete)
    web.run_app(app, port=8000, print=None)
