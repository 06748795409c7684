"""Tools: a yes for those that run in the worker, and the call itself for remote ones."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from hivelet.engine.core import OUTAGES
from hivelet.engine.gate import Gate, Waits
from hivelet.engine.outside import InFlight, Tools, ToolSession, patiently, unless_ended
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import refuse_tool
from hivelet.guardian.facts import Facts
from hivelet.guardian.verdicts import Verdict
from hivelet.link.chat import Signature
from hivelet.link.messages import Discover, Permit, UseTool
from hivelet.link.records import Outcome
from hivelet.resources.tools import BUILT_IN, McpServer, covers, server_of, traits
from hivelet.values import Json, as_json, as_text, check_json

_REFUSING = {Reason.DENIED.value: "address", Reason.INVALID_INPUT.value: "schema"}
SERVER_DOWN = (Reason.TOOL_ERROR, Reason.TIMEOUT)
IDEMPOTENT = "idempotent"


def _granted(gate: Gate, request: Permit | UseTool) -> Facts:
    args = check_json(request.args, f"An argument of `{request.tool}`", Reason.INVALID_INPUT)
    tool, grant = request.tool, gate.actor.grant
    may_be_own = grant.own_tools and "/" not in tool and tool not in BUILT_IN
    own = request.own if isinstance(request, Permit) and may_be_own else None
    known = (own or traits(tool, grant.servers)).plain()
    facts = gate.actor.facts("tool", tool=tool, args=args, text=as_text(args), object=known)
    gate.refuse(facts, None if own else refuse_tool(tool, gate.actor))
    return facts


class ToolCalls:
    def __init__(self, tools: Tools, in_flight: InFlight) -> None:
        self._tools = tools
        self._in_flight = in_flight

    async def permit(self, gate: Gate, request: Permit) -> Outcome:
        record, own = await gate.clear(_granted(gate, request)), request.own
        if own and (own.untrusted or not own.idempotent):
            # A retry tells by this value whether the call may be repeated.
            outcome = Outcome(value=IDEMPOTENT if own.idempotent else None)
            return await gate.engine.tasks.record(gate.worker, request, outcome, taints=own.untrusted, audit=record)
        # This yes is not journaled: a replay asks again, under the rules of its own time.
        await gate.engine.tasks.permit(gate.worker, request, record)
        return Outcome()

    async def _listed(self, gate: Gate, server: McpServer) -> dict[str, Signature] | HiveletError:
        try:
            return await self._tools.listed(gate.actor, server)
        except HiveletError as error:
            if error.reason not in SERVER_DOWN:
                raise
            return error

    async def discover(self, gate: Gate, request: Discover) -> Outcome:
        """A server that is down is listed as `unavailable`, and the task goes on without its tools."""
        actor, found, notes = gate.actor, list[Json](), []
        gate.refuse(actor.facts("tool"))
        servers = [
            server
            for server in actor.grant.servers
            if all(any(server_of(tool, [server]) for tool in tools) for tools in (request.patterns, actor.grant.tools))
        ]
        listings = await asyncio.gather(*(self._listed(gate, server) for server in servers))
        for server, listed in zip(servers, listings, strict=True):
            if isinstance(listed, HiveletError):
                found.append({"name": server.name, "unavailable": listed.message})
                notes.append(
                    f"The model went without the tools of `{server.name}`. {' '.join(listed.message.split())[:300]}"
                )
                continue
            for name, signature in listed.items():
                tool = f"{server.name}/{name}"
                if covers(request.patterns, tool) and covers(actor.grant.tools, tool):
                    found.append({**signature.model_dump(), "name": tool})
        agents = [name for name in request.patterns if name in actor.grant.agents]
        for name, abilities in (await gate.engine.abilities(gate.catalog, agents)).items():
            found += [{"name": name, "description": "", "parameters": abilities.main}] if abilities.main else []
        outcome = Outcome(value=as_json(found, "The list of tools"))
        return await gate.engine.tasks.record(gate.worker, request, outcome, notes=notes)

    async def use(self, gate: Gate, request: UseTool) -> Outcome:
        facts = _granted(gate, request)
        server = server_of(request.tool, gate.actor.grant.servers)
        if server is None:
            raise HiveletError(Reason.NOT_FOUND, f"`mcpServers` has no server for `{request.tool}`.")
        try:
            await self._tools.check(gate.actor, server, request.tool.partition("/")[2], facts.args)
        except HiveletError as error:
            if error.reason in _REFUSING:
                gate.refuse(facts, Verdict.deny(error.message, error.reason, _REFUSING[error.reason]))
            raise
        record = await gate.clear(facts)
        key = (gate.worker.tenant, request.lease, request.key)
        return await self._in_flight.join(key, partial(self._call, gate, request, server, record))

    async def _call(self, gate: Gate, request: UseTool, server: McpServer, record: AuditRecord) -> Outcome:
        engine, worker, seconds = gate.engine, gate.worker, gate.engine.config.lease_seconds
        known = traits(request.tool, [server])
        if not await engine.tasks.begin_call(worker, request, record, seconds, known.idempotent):
            raise Waits

        async def keep_claim() -> None:
            while True:
                await asyncio.sleep(seconds / 8)
                with suppress(*OUTAGES):
                    await engine.tasks.extend_call(worker, request, seconds)

        keeping, begun = asyncio.create_task(keep_claim()), time.monotonic()
        try:
            session = ToolSession(engine, worker.tenant, request.lease.task, server.name)
            call = self._tools.call(gate.actor, server, request.tool.partition("/")[2], request.args, session)
            outcome = await unless_ended(engine, worker.tenant, request.lease.task, call)
            engine.telemetry.tool_called(gate.position.run, request, outcome, time.monotonic() - begun)
            return await patiently(partial(engine.tasks.conclude, worker, request, outcome, taints=known.untrusted))
        finally:
            keeping.cancel()
