"""A task's effects. Each is looked up in the journal, put to the guardian, carried out, and recorded."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from functools import partial
from weakref import WeakValueDictionary

from hivelet.engine import choosing, delegation, discovery, events, intents, listening, recommending, turns, working
from hivelet.engine.core import Engine, failure
from hivelet.engine.embedding import Embedding
from hivelet.engine.gate import Gate, Refused, Waits
from hivelet.engine.indexing import Indexer
from hivelet.engine.memories import Memories
from hivelet.engine.model_calls import ModelCalls
from hivelet.engine.outside import InFlight, Models, Tools
from hivelet.engine.prompts import SentMessages
from hivelet.engine.tool_calls import ToolCalls
from hivelet.errors import HiveletError, Reason
from hivelet.link import messages as m
from hivelet.link.records import Lease, Outcome
from hivelet.store.tasks import Worker

_PROGRESS_CHARACTERS = 2_000


class Effects:
    def __init__(self, engine: Engine, models: Models, tools: Tools) -> None:
        self._engine = engine
        self._tasks = engine.tasks
        self.models = models
        self._tools = tools
        self.in_flight = InFlight()
        self._model_calls = ModelCalls(models, self.in_flight)
        self._sent = SentMessages()
        self._tool_calls = ToolCalls(tools, self.in_flight)
        self.embedding = Embedding(engine, models)
        self.indexer = Indexer(engine, self.embedding)
        self._memories = Memories(self.embedding, self.indexer)
        self._lines: WeakValueDictionary[Lease, asyncio.Lock] = WeakValueDictionary()

    async def perform(self, worker: Worker, effect: m.Effect, waiting: Callable[[], Awaitable[None]]) -> Outcome:
        """Calls `waiting` while the answer is up to a child, a person, an event or a timer."""
        if isinstance(effect, m.Commit):
            outcome = await self._tasks.record(worker, effect, effect.outcome, changed=effect.changed)
            if self._engine.telemetry.traces:
                self._engine.telemetry.committed(await self._tasks.run_of(worker.tenant, effect.lease.task), effect)
            return outcome
        if isinstance(effect, m.Progress):
            text, route = effect.text[:_PROGRESS_CHARACTERS], effect.route
            return await self._tasks.record(worker, effect, Outcome(), progress=text, route=route)
        if isinstance(effect, m.Complete):
            effect = self._sent.filled(worker, effect)
        # A task's children and events come in the order that it asked for them.
        ordered = isinstance(effect, m.Call | m.Publish)
        line = self._lines.setdefault(effect.lease, asyncio.Lock()) if ordered else nullcontext()
        with self._engine.signals.watch(worker.tenant, f"answer:{effect.lease.task}/{effect.key}") as watch:
            while True:
                with suppress(Waits):
                    async with line:
                        return await self._advance(worker, effect)
                await waiting()
                await watch.changed()

    async def _look_up(self, worker: Worker, effect: m.Effect) -> Gate | Outcome:
        position = await self._tasks.position(worker, effect.lease, effect.key)
        entry = position.entry
        if entry and not entry.header.allows(effect.header, upgraded=position.upgraded):
            raise entry.header.mismatch(effect.header)
        if entry and entry.outcome:
            return entry.outcome
        if entry or position.asking:
            raise Waits
        return await Gate.before(self._engine, worker, effect, position)

    async def _advance(self, worker: Worker, effect: m.Effect) -> Outcome:
        if isinstance(gate := await self._look_up(worker, effect), Outcome):
            return gate
        try:
            return await self._carry_out(gate, effect)
        except Refused as refused:
            return await self._tasks.record(worker, effect, failure(refused.verdict), audit=refused.record)
        except HiveletError as error:
            return await self._tasks.record(worker, effect, Outcome.failed(error.reason, error.message))

    async def _carry_out(self, gate: Gate, effect: m.Effect) -> Outcome:
        match effect:
            case m.Permit():
                return await self._tool_calls.permit(gate, effect)
            case m.Discover():
                return await self._tool_calls.discover(gate, effect)
            case m.UseTool():
                return await self._tool_calls.use(gate, effect)
            case m.Choose():
                return await choosing.choose(gate, effect, self.models)
            case m.Observe():
                return await choosing.observe(gate, effect)
            case m.Complete():
                return await self._model_calls.complete(gate, effect, partial(self._look_up, gate.worker, effect))
            case m.Adopt():
                return await delegation.adopt(gate, effect, self.models, self._tools)
            case m.Call():
                return await delegation.call(gate, effect, self.models, self._tools)
            case m.Publish():
                return await events.publish(gate, effect)
            case m.Wait():
                return await listening.wait(gate, effect)
            case m.Ask():
                return await listening.ask(gate, effect)
            case m.Follow():
                return await listening.follow(gate, effect)
            case m.Track():
                return await listening.track(gate, effect)
            case m.Remember():
                return await self._memories.remember(gate, effect)
            case m.Search():
                return await self._memories.search(gate, effect)
            case m.Forget():
                return await self._memories.forget(gate, effect)
            case m.Read():
                return await working.read(gate, effect)
            case m.Write():
                return await working.write(gate, effect)
            case m.Find():
                return await discovery.find(gate, effect, self.embedding)
            case m.Match():
                return await intents.match(gate, effect, self.embedding)
            case m.Recommend():
                return await recommending.recommend(gate, effect, self.models, self.embedding)
            case m.Turns():
                return await turns.turns(gate, effect)
            case m.Extend():
                return await turns.extend(gate, effect)
        raise HiveletError(Reason.DENIED, f"There is no effect {type(effect).__name__}.")
