"""A task's reads and writes of working memory, and of its session's values."""

from hivelet import limits
from hivelet.engine.gate import Gate
from hivelet.engine.listening import for_standing_agents
from hivelet.engine.memories import granted
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.audit import AuditRecord
from hivelet.link import messages as m
from hivelet.link.records import Outcome
from hivelet.values import Json, as_json, check_json

_PLAN = "plan"


async def _clear(gate: Gate, request: m.Keyed, tool: str, **args: Json) -> tuple[str | None, AuditRecord | None]:
    """The conversation that has the value, or else the guardian's yes."""
    if not request.session:
        return None, await gate.clear(granted(gate, request, tool, {"key": request.name, **args}))
    for_standing_agents(gate, "session")
    conversation = gate.position.brief.conversation
    return conversation.key if conversation else None, None


async def read(gate: Gate, request: m.Read) -> Outcome:
    store, worker = gate.engine.working, gate.worker
    conversation, record = await _clear(gate, request, "memory_get")
    if request.name == _PLAN and not request.session:
        value, tainted = await store.plan(worker.tenant, request.lease.task)
        version = _PLAN if value else ""
    else:
        value, version, tainted = await store.read(worker, request, conversation)
    outcome = Outcome(value=as_json([value, version], f"The value of `{request.name}`"))
    return await gate.engine.tasks.record(worker, request, outcome, taints=tainted, audit=record)


async def write(gate: Gate, request: m.Write) -> Outcome:
    if request.name == _PLAN and not request.session:
        raise HiveletError(Reason.INVALID_INPUT, f"`{_PLAN}` is the plan's own state. Choose another key.")
    value = check_json(request.value, f"The value of `{request.name}`", Reason.INVALID_INPUT, limits.KEPT_VALUE_BYTES)
    return await gate.engine.working.write(
        gate.worker, request, *await _clear(gate, request, "memory_set", value=value)
    )
