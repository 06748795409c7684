"""A task's reads and writes of its conversation and its threads."""

from hivelet import limits
from hivelet.engine.core import Engine
from hivelet.engine.gate import Gate
from hivelet.engine.listening import for_standing_agents
from hivelet.errors import HiveletError, Reason
from hivelet.link import messages as m
from hivelet.link.records import Outcome
from hivelet.link.transcript import History
from hivelet.resources.seats import Role
from hivelet.store.sessions import Thread, user_key
from hivelet.store.tasks import Position, Worker
from hivelet.store.turns import Transcript
from hivelet.values import digest


def _thread(engine: Engine, worker: Worker, position: Position, name: str) -> Thread:
    """No agent, caller or user can name another's. Where nobody knows the user, a thread is the run's alone."""
    origin = position.brief.origin
    owner, user = (str(worker.seat), *origin.whose), user_key(*origin.whose)
    if origin.anonymous:
        return Thread(digest(*owner, name, position.run), user, engine.config.retention_seconds)
    return Thread(digest(*owner, name), user, limits.THREAD_SECONDS)


async def read(gate: Gate, history: History) -> Transcript:
    for_standing_agents(gate, "session" if history.thread is None else "thread")
    if history.thread is not None:
        key = _thread(gate.engine, gate.worker, gate.position, history.thread).key
    elif conversation := gate.position.brief.conversation:
        key = conversation.key
    else:
        return Transcript([], 0, 0, False)
    return await gate.engine.sessions.turns(gate.worker.tenant, key, history.turns)


async def turns(gate: Gate, request: m.Turns) -> Outcome:
    for_standing_agents(gate, "session")
    engine, worker, position, count = gate.engine, gate.worker, gate.position, 0
    if request.thread is not None:
        count = await engine.sessions.count_thread(worker.tenant, _thread(engine, worker, position, request.thread))
    elif conversation := position.brief.conversation:
        count = await engine.sessions.count(worker.tenant, conversation.key, position.run)
    if not request.text:
        return await engine.tasks.record(worker, request, Outcome(value=count))
    transcript = await read(gate, History(turns=count))
    return await engine.tasks.record(worker, request, Outcome(value=transcript.text()), taints=transcript.tainted)


async def save(engine: Engine, worker: Worker, request: m.Save) -> None:
    position = await engine.tasks.position(worker, request.lease)
    if worker.seat.role is Role.ZOMBIE or not (request.thread is not None or position.brief.chat):
        raise HiveletError(Reason.DENIED, "This task has no turn of a conversation.")
    thread = None if request.thread is None else _thread(engine, worker, position, request.thread)
    await engine.sessions.save(worker.tenant, str(worker), request, str(worker.seat), thread)


async def extend(gate: Gate, request: m.Extend) -> Outcome:
    for_standing_agents(gate, "thread")
    return await gate.engine.tasks.record(gate.worker, request, Outcome(), turn=request.turn)
