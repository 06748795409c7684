"""Provides what the stores share when their scripts read or write a task's journal."""

from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.records.traces import SUMMARY_CHARACTERS, CallSummary
from hivelet.gateway.storage.database import Database, pairs
from hivelet.gateway.storage.scripts import Script
from hivelet.protocol.journal import EffectSignature, JournalEntry, Outcome
from hivelet.protocol.tasks import Lease
from hivelet.protocol.worker.effects import Complete, Effect

SIGNATURES = TypeAdapter(dict[str, EffectSignature])


def _traced(effect: Effect) -> dict[str, Any]:
    """Returns the arguments of `trace_tool_call`."""
    if (call := effect.traced_call()) is None:
        return {}
    arguments = to_json(call.arguments).decode()
    summary = CallSummary(name=call.name[:200], arguments=arguments[: SUMMARY_CHARACTERS + 1], is_tool=call.is_tool)
    return {
        "call": {"key": call.key, "is_tool": call.is_tool, "summary": summary.model_dump_json()},
        "call_arguments": arguments,
    }


def _choice_entry(effect: Effect) -> dict[str, Any]:
    """Returns the argument of `record_choice`."""
    if not (isinstance(effect, Complete) and (deferred := effect.deferred)):
        return {}
    outcome = Outcome(value=deferred.choice.plain()).model_dump_json(exclude_defaults=True)
    entry = {"key": deferred.key, "header": deferred.header.model_dump_json(), "outcome": outcome}
    shown = {"shown": deferred.choice.model_dump_json(exclude_none=True)} if deferred.is_shown else {}
    return {"choice_entry": entry | shown}


def holder_of(worker: WorkerInfo, effect: Effect) -> dict[str, Any]:
    """Returns the arguments that a script needs to check a task's lease, and to write its journal."""
    where = {"key": effect.key, "header": effect.header.model_dump_json(), "is_hidden": not effect.shown_in_history}
    return {"worker": str(worker), **effect.lease.model_dump(), **where, **_traced(effect), **_choice_entry(effect)}


async def journal_entry(header: bytes, outcome: bytes | None) -> JournalEntry:
    return JournalEntry(
        header=EffectSignature.model_validate_json(header),
        outcome=await Outcome.from_stored(outcome) if outcome else None,
    )


async def journal_of(headers: list[bytes], answers: list[bytes]) -> dict[str, JournalEntry]:
    outcomes = pairs(answers)
    return {key: await journal_entry(header, outcomes.get(key)) for key, header in pairs(headers).items()}


async def wait_for_replica(database: Database, worker: WorkerInfo, lease: Lease, key: str) -> None:
    """Waits until a journal entry would outlast a failover. A call that must not be repeated is made only then."""
    await database.replicas.wait_for(database.key(worker.tenant, f"headers:{lease.task}"), key)


async def run_effect(
    database: Database, script: Script, worker: WorkerInfo, effect: Effect, /, **arguments: Any
) -> Any:
    """Runs a script on behalf of an effect. The script also gets the lease, the journal key and the header."""
    return await database.run(script, worker.tenant, **holder_of(worker, effect), **arguments)


async def record_effect(
    database: Database, script: Script, worker: WorkerInfo, effect: Effect, outcome: Outcome, /, **arguments: Any
) -> Outcome:
    """Runs a script that calls `record` or `record_call`, and returns what the journal holds at the key afterwards."""
    stored = outcome.model_dump_json(exclude_defaults=True)
    known = await run_effect(database, script, worker, effect, outcome=stored, **arguments)
    return outcome if known == b"ok" else await Outcome.from_stored(known[0])
