"""Finds out what each Agent and Swarm is made of, and what would make its requests fail right now."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.features.agents.store import AgentStore, WorkerReports
from hivelet.gateway.features.models.checks import ProfileChecks
from hivelet.gateway.features.usage.reports import UsageReports
from hivelet.gateway.outbound.secrets import Secrets
from hivelet.protocol.api import AgentProblem, AgentReport, Member
from hivelet.protocol.journal import Failure
from hivelet.protocol.signatures import Registration
from hivelet.protocol.usage import Cap
from hivelet.resources.catalog import Catalog
from hivelet.resources.spec.choice import ModelChoice
from hivelet.resources.spec.tools import header_secrets

_SECRET_SECONDS, _NEARLY = 2, 0.95
Finding = tuple[AgentProblem, bool]
"""A problem, and whether it makes every request fail."""


def member_of(catalog: Catalog, name: str, callable: bool) -> Member:
    swarm = catalog.swarms.get(name)
    examples = [example for skill in catalog.skills(name) for example in skill.examples[:1]]
    return Member(
        name=name,
        kind="Swarm" if swarm else "Agent",
        description=catalog.find(name).description,
        callable=callable,
        suggestions=(swarm and swarm.suggestions) or examples[:4],
    )


def _problem(failure: Failure) -> AgentProblem:
    return AgentProblem(reason=failure.reason, message=failure.message)


@dataclass(frozen=True)
class _KnownHealth:
    """Holds what is known about a namespace at one moment, and draws the conclusions for each agent."""

    catalog: Catalog
    linked: set[str]
    workers: WorkerReports
    registrations: Mapping[str, Registration]
    profiles: Mapping[str, AgentProblem]
    servers: Mapping[tuple[str, str], AgentProblem]
    caps: list[Cap]

    def _choices(self, name: str) -> tuple[list[ModelChoice], bool]:
        """Returns the agent's choices of model, and whether it is known to call a model for every request."""
        agent, registration = self.catalog.agents.get(name), self.registrations.get(name)
        if agent and agent.a2a:
            return [], False
        # An agent that has only tools, and no model at all, may be meant for requests that name a tool.
        loops = agent and registration and registration.is_tool_loop and (agent.instructions or self.catalog.profiles)
        is_sure = bool(agent and (agent.model or not agent.code or loops))
        return self.catalog.model_choices(name) or [ModelChoice()], is_sure

    def models(self, name: str) -> tuple[list[str], str]:
        """Returns the profiles that the agent may get, and a sentence on how it gets one."""
        (choices, is_sure), found = self._choices(name), []
        for choice in choices:
            with suppress(HiveletError):
                found += self.catalog.eligible(choice)
        if not choices:
            return [], "An external agent has models of its own."
        when = "" if is_sure else "Only if a task needs a model. " if found else "None."
        how = "Each task gets the one that fits it best." if len(set(found)) > 1 else ""
        return list(dict.fromkeys(found)), (when + how).strip()

    def _model_findings(self, name: str) -> Iterator[Finding]:
        choices, is_sure = self._choices(name)
        for cap in (each for each in self.caps if is_sure and each.used >= _NEARLY * each.limit):
            how = "used up" if cap.used >= cap.limit else "nearly used up, so a large call may be refused"
            problem = AgentProblem(reason=Reason.BUDGET_EXCEEDED, message=f"The namespace's `{cap.name}` is {how}.")
            yield problem, cap.used >= cap.limit
        for choice in choices:
            try:
                eligible = self.catalog.eligible(choice)
            except HiveletError as error:
                if is_sure or choice.profile:
                    yield AgentProblem(reason=error.reason, message=error.message), is_sure
                continue
            broken = [self.profiles[each] for each in eligible if each in self.profiles]
            # A provider that has failed may answer the next call, so that alone is never certain to be fatal.
            is_fatal = is_sure and len([each for each in broken if each.reason != Reason.MODEL_ERROR]) == len(eligible)
            if is_sure or len(broken) == len(eligible):
                yield from ((each, is_fatal) for each in broken)

    def findings(self, name: str) -> Iterator[Finding]:
        is_linked = name in self.linked
        if error := self.workers.load_errors.get(name):
            kept = " The previous version still runs." if is_linked and name not in self.workers.blocked else ""
            yield (
                AgentProblem(reason=error.reason, message=f"Its code does not load.{kept}", detail=error.message),
                not kept,
            )
        for queue, why in self.workers.blocked.items():
            if queue.partition("@")[0].partition("/")[0] == name and not (error and queue == name):
                yield _problem(why), queue == str(self.catalog.entry_pool(name))
        yield from self._model_findings(name)
        yield from ((problem, False) for (owner, _), problem in self.servers.items() if owner == name)

    def report(self, member: Member, *, may_read: bool) -> AgentReport:
        catalog, name = self.catalog, member.name
        agent, swarm, found = catalog.agents.get(name), catalog.swarms.get(name), list(self.findings(name))
        for other in catalog.callees(name):
            if other != name and other in catalog.names() and any(is_fatal for _, is_fatal in self.findings(other)):
                found.append((AgentProblem(reason=Reason.UNAVAILABLE, message=f"`{other}` is failing."), False))
        if catalog.suspended(name):
            state, found = "suspended", []
        elif any(is_fatal for _, is_fatal in found):
            state = "failing"
        elif name in self.linked or (agent and (agent.a2a or agent.may_sleep)):
            state = "degraded" if found else "live" if name in self.linked else "on demand"
        else:
            state = "no worker"
        problems = dict.fromkeys(each if may_read else each.model_copy(update={"detail": ""}) for each, _ in found)
        (models, note), registration = self.models(name), self.registrations.get(name)
        tools = agent.granted_tools if agent else swarm.zombies.tools if swarm and swarm.zombies else []
        return AgentReport(
            **vars(member),
            state=state,
            problems=list(problems),
            models=models,
            model_note=note,
            tools=tools,
            code_tools=[each for each in registration.tools if each not in tools] if registration else [],
            agents=catalog.callees(name),
            manifest=digest(catalog.find(name).plain())[:8],
            version=self.workers.versions.get(name),
        )


class AgentReports:
    def __init__(
        self, store: AgentStore, catalogs: Catalogs, profiles: ProfileChecks, secrets: Secrets, usage: UsageReports
    ) -> None:
        self._usage = usage
        self._store = store
        self._catalogs = catalogs
        self._profiles = profiles
        self._secrets = secrets

    async def _servers(self, catalog: Catalog) -> dict[tuple[str, str], AgentProblem]:
        """Returns why a tool server cannot be used, by the agent and the server's name."""
        found = {}
        for name in catalog.names():
            for server in catalog.find(name).mcp_servers:
                try:
                    refs = (
                        header_secrets(server.headers)
                        if server.url
                        else catalog.tool_server(server.name).gateway_secrets()
                    )
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_SECRET_SECONDS):
                            await asyncio.gather(*(self._secrets.get(catalog.namespace, each) for each in refs))
                except HiveletError as error:
                    message = f"It cannot use the tools of `{server.name}`. {error.message}"
                    found[name, server.name] = AgentProblem(reason=error.reason, message=message)
        return found

    async def of(self, catalog: Catalog, members: list[Member], readable: set[str]) -> list[AgentReport]:
        if not members:
            return []
        facts = _KnownHealth(
            catalog,
            await self._catalogs.linked_agents(catalog.tenant),
            await self._store.reports(catalog.tenant),
            await self._catalogs.registrations(catalog, list(catalog.agents)),
            await self._profiles.problems(catalog, self._catalogs.policy(catalog)),
            await self._servers(catalog),
            await self._usage.caps(catalog),
        )
        return [facts.report(member, may_read=member.name in readable) for member in members]
