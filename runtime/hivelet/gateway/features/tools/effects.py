"""Handles the tool effects.

A tool that runs in the worker is only authorised here, while a remote tool is also called from here.
"""

import asyncio
import time
from contextlib import suppress
from functools import partial

from hivelet.base.values import Json, as_json, as_text, check_json
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.effect_context import EffectContext, EffectPending
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.in_flight import InFlight
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.core.telemetry.genai import tool_span
from hivelet.gateway.core.telemetry.recorder import Telemetry
from hivelet.gateway.features.tools.elicitation import CallQuestions
from hivelet.gateway.features.tools.endpoints import ToolEndpoint
from hivelet.gateway.features.tools.ports import RemoteCall, ToolSession
from hivelet.gateway.features.tools.remote_tools import SERVER_DOWN, RemoteTools, failed_call
from hivelet.gateway.features.tools.store import ToolStore
from hivelet.gateway.storage.database import OUTAGES, retry_on_outage
from hivelet.gateway.storage.pubsub import PubSub
from hivelet.guardian.audit import AuditRecord
from hivelet.guardian.decisions import refuse_tool
from hivelet.guardian.facts import Facts
from hivelet.guardian.verdicts import Verdict
from hivelet.protocol.journal import Outcome
from hivelet.protocol.signatures import Signature
from hivelet.protocol.worker.effects import IDEMPOTENT, AuthorizeTool, ListTools, RunInSandbox, UseTool
from hivelet.resources.pools import Role
from hivelet.resources.spec.tools import RESERVED, McpServer, Traits, covers, server_of, traits

_RULE_OF_REFUSAL = {Reason.DENIED.value: "address", Reason.INVALID_INPUT.value: "schema"}


def _traits(context: EffectContext, tool: str) -> Traits:
    """Returns a tool's traits. Those of a ToolServer are its current ones, since the call goes to its current spec."""
    return traits(tool, context.catalog.with_traits(context.actor.grant.servers))


def check_grant(context: EffectContext, request: AuthorizeTool | UseTool | RunInSandbox) -> Facts:
    """Checks that the task's grant allows a tool call, and returns the facts for the guardian's rules."""
    args = check_json(request.args, f"An argument of `{request.tool}`", Reason.INVALID_INPUT)
    tool, grant = request.tool, context.actor.grant
    may_be_own = grant.own_tools and "/" not in tool and tool not in (*RESERVED, *grant.tools)
    own_traits = request.own if isinstance(request, AuthorizeTool) and may_be_own else None
    tool_traits = (own_traits or _traits(context, tool)).plain()
    facts = context.actor.facts("tool", tool=tool, args=args, text=as_text(args), object=tool_traits)
    context.check(facts, None if own_traits else refuse_tool(tool, context.actor))
    return facts


class ToolEffects:
    def __init__(
        self,
        store: ToolStore,
        tools: RemoteTools,
        catalogs: Catalogs,
        files: FileStore,
        in_flight: InFlight,
        pubsub: PubSub,
        telemetry: Telemetry,
        lease_seconds: float,
    ) -> None:
        self._store = store
        self._tools = tools
        self._catalogs = catalogs
        self._files = files
        self._in_flight = in_flight
        self._pubsub = pubsub
        self._telemetry = telemetry
        self._lease_seconds = lease_seconds

    def register(self, table: EffectDispatcher) -> None:
        """Adds this feature's handlers to the table of effects."""
        table.add(AuthorizeTool, self.authorize_tool)
        table.add(ListTools, self.list_tools)
        table.add(UseTool, self.use_tool)

    async def authorize_tool(self, context: EffectContext, request: AuthorizeTool) -> Outcome:
        """Asks the guardian whether the worker may run a tool itself."""
        record, own_traits = await context.authorize(check_grant(context, request)), request.own
        if own_traits and (own_traits.untrusted or not own_traits.idempotent):
            # A retry of the run reads this value to decide whether the call may be repeated.
            outcome = Outcome(value=IDEMPOTENT if own_traits.idempotent else None)
            return await context.record(outcome, taints=own_traits.untrusted, audit=record)
        # This permission is not journaled, so a replay asks again, under the rules that apply then.
        await context.record_decision(record)
        return Outcome()

    async def _listed(self, context: EffectContext, server: McpServer) -> dict[str, Signature] | HiveletError:
        try:
            return await self._tools.listed(ToolEndpoint.of(context, server))
        except HiveletError as error:
            if error.reason not in SERVER_DOWN:
                raise
            return error

    async def list_tools(self, context: EffectContext, request: ListTools) -> Outcome:
        """Returns the signatures of the remote tools and agents that match the request and the task's grant.

        A server that is down is listed as `unavailable`, and the task continues without its tools.
        """
        actor, found, notes = context.actor, list[Json](), []
        context.check(actor.facts("tool"))
        is_planner = context.worker.pool.role is Role.PLANNER
        granted = (actor.grant.zombie_tools or []) if is_planner else actor.grant.tools
        servers = [
            server
            for server in actor.grant.servers
            if all(any(server_of(tool, [server]) for tool in tools) for tools in (request.patterns, granted))
        ]
        listings = await asyncio.gather(*(self._listed(context, server) for server in servers))
        for server, listed in zip(servers, listings, strict=True):
            if isinstance(listed, HiveletError):
                found.append({"name": server.name, "unavailable": listed.message})
                notes.append(
                    f"The model went without the tools of `{server.name}`. {' '.join(listed.message.split())[:300]}"
                )
                continue
            for name, signature in listed.items():
                tool = f"{server.name}/{name}"
                if covers(request.patterns, tool) and covers(granted, tool):
                    is_read_only = _traits(context, tool).read_only
                    found.append({**signature.model_dump(), "name": tool, "readOnly": is_read_only})
        agents = [name for name in request.patterns if name in actor.grant.agents]
        for name, registration in (await self._catalogs.wait_for_registrations(context.catalog, agents)).items():
            found += [{"name": name, "description": "", "parameters": registration.main}] if registration.main else []
        outcome = Outcome(value=as_json(found, "The list of tools"))
        return await context.record(outcome, notes=notes)

    async def use_tool(self, context: EffectContext, request: UseTool) -> Outcome:
        """Checks and authorises a call of a remote tool, makes the call, and journals its result."""
        facts = check_grant(context, request)
        server = server_of(request.tool, context.actor.grant.servers)
        if server is None:
            raise HiveletError(Reason.NOT_FOUND, f"`mcpServers` has no server for `{request.tool}`.")
        endpoint, name = ToolEndpoint.of(context, server), request.tool.partition("/")[2]
        try:
            await self._tools.check(endpoint, name, facts.args)
        except HiveletError as error:
            if error.reason in _RULE_OF_REFUSAL:
                context.check(facts, Verdict.deny(error.message, error.reason, _RULE_OF_REFUSAL[error.reason]))
            return await context.record(failed_call(error))
        record = await context.authorize(facts)
        tenant, taints = context.worker.tenant, _traits(context, request.tool).untrusted
        session = ToolSession(self._store, self._in_flight, tenant, request.lease.task, server.name)
        questions = CallQuestions(self._store, self._pubsub, context, request.tool, taints)
        start = partial(
            self._call, context, request, RemoteCall(endpoint, name, request.args, session, questions), record
        )
        joined = asyncio.create_task(self._in_flight.join((tenant, request.lease, request.key), start))
        asked = asyncio.create_task(questions.opened.wait())
        try:
            await asyncio.wait([joined, asked], return_when=asyncio.FIRST_COMPLETED)
            if not joined.done():
                # The call goes on without this request, and wakes the task when it has a result.
                raise EffectPending
            return joined.result()
        finally:
            joined.cancel()
            asked.cancel()

    async def _call(self, context: EffectContext, request: UseTool, call: RemoteCall, record: AuditRecord) -> Outcome:
        worker, seconds, tool_traits = context.worker, self._lease_seconds, _traits(context, request.tool)
        if not await self._store.begin_call(worker, request, record, seconds, tool_traits.idempotent):
            raise EffectPending

        async def keep_claim() -> None:
            while True:
                await asyncio.sleep(seconds / 8)
                with suppress(*OUTAGES):
                    await self._store.extend_call(worker, request, seconds)

        async def make_call() -> tuple[Outcome, list[bytes]]:
            try:
                if not tool_traits.idempotent:
                    await self._store.wait_for_replica(worker, request)
            except HiveletError as error:
                return failed_call(error), []
            return await self._tools.call(call, idempotent=tool_traits.idempotent)

        renewing, begun = asyncio.create_task(keep_claim()), time.monotonic()
        try:
            outcome, contents = await self._in_flight.unless_ended(worker.tenant, request.lease.task, make_call())
            try:
                if contents:
                    await retry_on_outage(partial(self._files.add, worker.tenant, context.snapshot.run, contents))
            except HiveletError as error:
                message = f"`{request.tool}` did its work, but its result could not be stored. {error.message}"
                outcome = Outcome.failed(Reason.TOO_LARGE, message)
            if self._telemetry.traces:
                span = tool_span(request.tool, "extension", outcome, request.args)
                self._telemetry.send_effect_span(span, context.snapshot.run, request, time.monotonic() - begun)
            return await retry_on_outage(
                partial(self._store.record_result, worker, request, outcome, taints=tool_traits.untrusted)
            )
        finally:
            renewing.cancel()
