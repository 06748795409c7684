"""The scripted model that users get, which here also notes the keys that it is sent."""

from contextlib import asynccontextmanager

from hivelet.testing.model import Said, ScriptedModel, tool_call, whole


def calls(name, **arguments):
    """With the name exactly as given."""
    said = tool_call(name, **arguments)
    said["tool_calls"][0]["function"]["name"] = name
    return said


def reply(text, **usage):
    return whole(Said(content=text), {**usage, "total_tokens": sum(usage.values())})


class Model(ScriptedModel):
    def __init__(self):
        super().__init__()
        self.keys = []

    async def _complete(self, request):
        self.keys.append(request.headers.get("Authorization"))
        self.request = request
        return await super()._complete(request)


@asynccontextmanager
async def serving_model(host="127.0.0.1", port=0):
    model = Model()
    async with model.serving(host, port):
        yield model
