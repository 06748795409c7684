"""The scripted model that users get, which here also notes the keys that it is sent."""

import asyncio
import base64
import json
import zlib
from contextlib import asynccontextmanager

from aiohttp import web

from hivelet.testing.model import AssistantMessage, ScriptedModel, chunk, completion_response, tool_call

TO_PLANNER = json.dumps({"reason": "It takes several.", "to": "(plan)"})


MET = {"missing": "Nothing.", "done": True, "tasks": []}
"""The built-in planner's judgement that a plan's results meet the goal."""


def is_review(request):
    return '"Review"' in json.dumps(request.get("response_format"))


def past_routing(script):
    """A script that leaves each request to the planner, is content with the first plan, and else follows `script`."""

    def answer(request):
        if '"(plan)"' in json.dumps(request.get("response_format")):
            return TO_PLANNER
        return MET if is_review(request) else script(request)

    return answer


def calls(name, **arguments):
    """With the name exactly as given."""
    said = tool_call(name, **arguments)
    said["tool_calls"][0]["function"]["name"] = name
    return said


def reply(text, **usage):
    return completion_response(AssistantMessage(content=text), {**usage, "total_tokens": sum(usage.values())})


class Model(ScriptedModel):
    def __init__(self):
        super().__init__()
        self.keys = []
        self.embedded, self.embeds, self.size = [], True, 64

    def _routes(self):
        return [*super()._routes(), web.post("/v1/embeddings", self._embed)]

    async def _embed(self, request):
        """A bag of words, each by its first four letters. So `cats` and `catsup` are close, and share no term."""
        if not self.embeds:
            return web.json_response({"error": {"message": "Down."}}, status=503)
        self.keys.append(request.headers.get("Authorization"))
        texts, data = (await request.json())["input"], []
        if "unwelcome" in texts:
            return web.json_response({"error": {"message": "Not that."}}, status=400)
        self.embedded += texts
        for index, text in enumerate(texts):
            vector = [0.001] * self.size
            for word in text.lower().split():
                vector[zlib.crc32(word[:4].encode()) % self.size] += 1
            data.append({"object": "embedding", "index": index, "embedding": vector})
        usage = {"prompt_tokens": len(texts), "total_tokens": len(texts)}
        return web.json_response({"object": "list", "model": "words", "data": data, "usage": usage})

    async def _complete(self, request):
        self.keys.append(request.headers.get("Authorization"))
        self.request = request
        return await super()._complete(request)


@asynccontextmanager
async def serving_model(host="127.0.0.1", port=0):
    model = Model()
    async with model._serving(host, port):
        yield model


def asked(model):
    """The model that each request was for."""
    return [request["model"] for request in model.requests]


def several(*replies):
    """Returns one reply that makes all the calls of these."""
    made = [call for each in replies for call in each["tool_calls"]]
    return AssistantMessage(content=None, tool_calls=[{**call, "id": f"c{index}"} for index, call in enumerate(made)])


def sent_files(request):
    """Returns the content of each picture and PDF in a request."""
    parts = [part for each in request["messages"] if isinstance(each.get("content"), list) for part in each["content"]]
    urls = [part.get("image_url", {}).get("url") or part.get("file", {}).get("file_data") for part in parts]
    return [base64.b64decode(url.partition(",")[2]) for url in urls if url]


def sent_text(request):
    """Returns all the text of a request's messages."""
    contents = (each.get("content") or "" for each in request["messages"])
    return "\n".join(each if isinstance(each, str) else "\n".join(p.get("text", "") for p in each) for each in contents)


def streaming(model, *pieces, whole=True, between=None):
    async def reply():
        await (response := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(model.request)
        for number, piece in enumerate(pieces):
            await response.write(chunk({"content": piece}))
            await (between(number) if between else asyncio.sleep(0))
        await response.write(chunk({}, "stop") + b"data: [DONE]\n\n" if whole else b"")
        return response

    return reply
