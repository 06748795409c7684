"""One model call through the engine and the real LiteLLM, with the test in the worker's place."""

from dataclasses import dataclass

from hivelet.protocol.signatures import Signature
from hivelet.protocol.transcript import Message, ModelReply
from hivelet.protocol.worker.effects import Complete
from tests.support.engine import HEADER
from tests.support.manifests import agent, native

KEYS = native("Secret", "keys", stringData={key: f"dummy-{key}" for key in ("key", "id", "secret")})
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = Signature(name="weather", description="The weather.", parameters=CITY)


@dataclass
class Answer:
    reply: ModelReply | None
    error: object
    draft: str
    """The text that was streamed in the last try."""
    notes: str


class ModelCaller:
    def __init__(self, bench):
        self._bench = bench
        bench.secrets |= {("keys", key): value for key, value in KEYS["stringData"].items()}

    async def use(self, *profiles, **spec):
        await self._bench.publish(agent("a", **spec), *profiles)

    async def __call__(self, messages="Hi", *, stream=False, profile=None, **fields):
        bench = self._bench
        messages = [Message.of("user", messages)] if isinstance(messages, str) else messages
        id, models = await bench.submit(stream=stream), [{"profile": profile}] if profile else []
        asked = {"lease": await bench.take(), "key": "0", "header": HEADER, "models": models}
        outcome = await bench.perform(Complete(**asked, messages=messages, stream=stream, **fields))
        self.view = await bench.runs.view(id, tasks=True)
        await bench.finish(asked["lease"])
        draft = ""
        async for updates, _ in bench.runs.follow(id):
            for update in updates:
                draft = {"draft": update.text, "token": draft + update.text}.get(update.kind, draft)
        reply = None if outcome.error else ModelReply.stored(outcome.value)
        return Answer(reply, outcome.error, draft, self.view.tasks[0].notes or "")


def results_of(message):
    return [Message.result(call.id, f"Result {index}.") for index, call in enumerate(message.calls)]
