"""Defines the catalog, which is the gateway's view of one namespace's resources."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, Field

from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.resources.base import Resource
from hivelet.resources.kinds.agent import AgentResource, AgentSpec
from hivelet.resources.kinds.policy import PolicyResource, PolicySpec
from hivelet.resources.kinds.profile import Measured, ProfileResource, ProfileSpec
from hivelet.resources.kinds.swarm import SwarmResource, SwarmSpec
from hivelet.resources.kinds.tool_server import ToolServerResource, ToolServerSpec
from hivelet.resources.pools import Role, WorkerPool
from hivelet.resources.spec.choice import ModelChoice
from hivelet.resources.spec.common import Skill
from hivelet.resources.spec.tools import McpServer

if TYPE_CHECKING:
    from hivelet.resources.skills.bundles import SkillBundle


def service_name(agent: str) -> str:
    """Returns the name of an external agent's Service.

    The name is shortened if necessary, because a Service's name has at most 63 characters and the agent's name alone
    may have that many.
    """
    name = WorkerPool(agent, Role.AGENT).account
    return name if len(name) <= 63 else f"{name[:52]}-{digest(name)[:10]}"


def swarm_pools(name: str, swarm: SwarmSpec) -> list[WorkerPool]:
    """Returns a worker pool for each role that the swarm needs."""
    roles = [Role.ORCHESTRATOR]
    if not swarm.planner.agent:
        roles.append(Role.PLANNER)
    if swarm.zombies:
        roles += [Role.BUILDER, Role.ZOMBIE]
    return [WorkerPool(name, role) for role in roles]


def agent_pools(name: str, agent: AgentSpec) -> list[WorkerPool]:
    """Returns the agent's own pool, and those of its sandboxes and their builder."""
    return [WorkerPool(name, role) for role in (Role.AGENT, *((Role.BUILDER, Role.ZOMBIE) if agent.sandbox else ()))]


class Catalog(BaseModel):
    """Holds the specs of one namespace's Agents, Swarms, tool servers, profiles and policies."""

    namespace: str
    tenant: str
    """The id under which the namespace's state is stored.

    It is the namespace's UID, so that a new namespace with an old name inherits nothing. A restore keeps the old id.
    """
    uid: str = ""
    """The namespace's current UID."""
    cluster: str = ""
    """The UID of `kube-system`, which reveals a restore into another cluster."""
    agents: dict[str, AgentSpec] = {}
    swarms: dict[str, SwarmSpec] = {}
    profiles: dict[str, ProfileSpec] = {}
    embedders: dict[str, ProfileSpec] = {}
    """The profiles of embedding models. Only the first one is used."""
    shared: dict[str, str] = Field({}, exclude_if=lambda shared: not shared)
    """The platform's namespace, by the name of each profile that is shared from there."""
    labels: dict[str, dict[str, str]] = {}
    """The labels of each Agent and Swarm."""
    policies: dict[str, PolicySpec] = {}
    """The namespace's own policies and the platform's policies, by `NAMESPACE/NAME`."""
    measured: dict[str, Measured] = {}
    """The results of each profile whose `measure` has finished."""
    stand_in: str | None = None
    """The name of a profile that overrides every choice of model, as `--model` asks for."""
    skill_digests: dict[str, dict[str, str]] = Field({}, exclude_if=lambda digests: not digests)
    """The digest of the archive of each skill that has files, by Agent and by the skill's id."""
    tool_servers: dict[str, ToolServerSpec] = Field({}, exclude_if=lambda servers: not servers)
    api_documents: dict[str, str] = Field({}, exclude_if=lambda documents: not documents)
    """The OpenAPI document, in base64, of each tool server that has it in a ConfigMap."""

    @classmethod
    def of(cls, namespace: str, tenant: str, resources: Iterable[Resource]) -> Self:
        """Builds a catalog from resources. If an Agent and a Swarm have the same name, the earlier one keeps it."""
        catalog = cls(namespace=namespace, tenant=tenant)
        for resource in resources:
            if isinstance(resource, ProfileResource):
                (catalog.embedders if resource.spec.embeddings else catalog.profiles)[resource.name] = resource.spec
            elif isinstance(resource, PolicyResource):
                catalog.policies[f"{resource.namespace}/{resource.name}"] = resource.spec
            elif isinstance(resource, ToolServerResource):
                catalog.tool_servers[resource.name] = resource.spec
            elif isinstance(resource, AgentResource) and resource.name not in catalog.swarms:
                catalog.agents[resource.name], catalog.labels[resource.name] = resource.spec, resource.metadata.labels
            elif isinstance(resource, SwarmResource) and resource.name not in catalog.agents:
                catalog.swarms[resource.name], catalog.labels[resource.name] = resource.spec, resource.metadata.labels
        return catalog

    def share(self, profiles: Iterable[ProfileResource], labels: Mapping[str, str]) -> list[ProfileResource]:
        """Adds those of the platform's profiles that select a namespace with these labels, and returns them.

        The namespace's own profile of the same name stays, and so does its own embedder.
        """
        added = []
        for each in (each for each in profiles if each.spec.shared_with):
            if each.namespace == self.namespace:
                self.shared[each.name] = each.namespace
            elif each.spec.is_shared_with(labels) and each.name not in (*self.profiles, *self.embedders):
                (self.embedders if each.spec.embeddings else self.profiles)[each.name] = each.spec
                self.shared[each.name] = each.namespace
                added.append(each)
        return added

    def add_skills(self, agent: str, bundles: Mapping[str, "SkillBundle"]) -> None:
        """Notes the files of an Agent's skills, by id, and fills in the descriptions that its manifest leaves out."""
        spec, found = self.agents[agent], {id: bundle.description for id, bundle in bundles.items()}
        skills = [
            each.model_copy(update={"description": each.description or found.get(each.id, each.id)})
            for each in spec.skills
        ]
        self.agents[agent] = spec.model_copy(update={"skills": skills})
        if bundles:
            self.skill_digests[agent] = {id: bundle.digest for id, bundle in bundles.items()}

    def tool_server(self, name: str) -> ToolServerSpec:
        if found := self.tool_servers.get(name):
            return found
        fix = f"Create it, or give the server a `url`. {suggest(name, self.tool_servers) if self.tool_servers else ''}"
        raise HiveletError(Reason.NOT_FOUND, f"There is no ToolServer `{name}`. {fix}".strip())

    def with_traits(self, servers: Iterable[McpServer]) -> list[McpServer]:
        """Returns the entries. Each that stands for a ToolServer gets what that says about its tools."""
        return [
            each.model_copy(update={name: getattr(shared, name) for name in ("read_only", "idempotent", "untrusted")})
            if each.url is None and (shared := self.tool_servers.get(each.name))
            else each
            for each in servers
        ]

    def names(self) -> list[str]:
        return [*self.agents, *self.swarms]

    def find(self, name: str) -> AgentSpec | SwarmSpec:
        if found := self.agents.get(name) or self.swarms.get(name):
            return found
        raise HiveletError(
            Reason.NOT_FOUND,
            f"Namespace `{self.namespace}` has no Agent or Swarm `{name}`. {suggest(name, self.names())}",
        )

    def entry_pool(self, name: str) -> WorkerPool:
        """Returns the worker pool that receives the requests sent to an Agent or a Swarm."""
        return WorkerPool(name, Role.AGENT if isinstance(self.find(name), AgentSpec) else Role.ORCHESTRATOR)

    def pools(self) -> list[WorkerPool]:
        return [
            *(pool for name, agent in self.agents.items() for pool in agent_pools(name, agent)),
            *(pool for name, swarm in self.swarms.items() for pool in swarm_pools(name, swarm)),
        ]

    def needs_worker(self, pool: WorkerPool) -> bool:
        """Returns whether the pool exists and needs a worker. The gateway itself runs an external agent's tasks."""
        return self.has(pool) and (pool.role is not Role.AGENT or self.agents[pool.owner].a2a is None)

    def suspended(self, name: str) -> bool:
        found = self.agents.get(name) or self.swarms.get(name)
        return bool(found and found.suspend)

    def has(self, pool: WorkerPool) -> bool:
        if agent := self.agents.get(pool.owner):
            return pool in agent_pools(pool.owner, agent)
        return pool.owner in self.swarms and pool in swarm_pools(pool.owner, self.swarms[pool.owner])

    def callees(self, name: str) -> list[str]:
        """Returns the names that an Agent may call, or the members of a Swarm.

        A resource is its own callee only if it is an Agent that lists itself in `agents`.
        """
        spec = self.find(name)
        named = [each for each in spec.agents if each != name or isinstance(spec, AgentSpec)]
        selector = spec.agent_selector
        selected = [each for each, labels in self.labels.items() if selector.selects(labels)] if selector else []
        return list(dict.fromkeys([*named, *(each for each in selected if each != name)]))

    def skills(self, name: str, above: Iterable[str] = ()) -> list[Skill]:
        """Returns the skills that an Agent or a Swarm offers as a member of a swarm.

        A Swarm offers its members' skills, except the `direct` ones. The members named in `above` are left out.
        """
        if name in self.agents:
            return self.agents[name].skills
        reached, visited, found = [name], {name, *above}, []
        for swarm in reached:
            for member in self.callees(swarm):
                if member not in visited and not self.suspended(member):
                    visited.add(member)
                    reached += [member] if member in self.swarms else []
                    found += self.agents[member].skills if member in self.agents else []
        return [skill for skill in found if not skill.direct]

    def describe(self, name: str, above: Iterable[str] = ()) -> str:
        """Returns the description of an Agent or a Swarm that a model is given."""
        return " ".join([self.find(name).description, *(each.description for each in self.skills(name, above))]).strip()

    def model_choices(self, name: str) -> list[ModelChoice]:
        """Returns a choice for each model that an Agent or a Swarm is known to need."""
        spec = self.find(name)
        if isinstance(spec, SwarmSpec):
            return [role.model for role in (spec.orchestrator, spec.planner, spec.zombies) if role and role.model]
        return [spec.model or ModelChoice()] if spec.model or not (spec.code or spec.a2a) else []

    def eligible(self, choice: ModelChoice) -> list[str]:
        """Returns the names of the profiles that `choice` selects among. Raises `NoModel` if there are none."""
        name = self.stand_in or choice.profile
        if name in self.profiles:
            return [name]
        if name in self.embedders:
            problem = f"`{name}` is for embeddings. Name a chat model."
        elif name:
            others = f"{suggest(name, self.profiles)} " if self.profiles else ""
            sharing = "If it is a shared profile, its `sharedWith` must select this namespace's labels."
            problem = f"There is no CapabilityProfile `{name}`. {others}{sharing}"
        elif self.profiles:
            return list(self.profiles)
        else:
            problem = "There is no model. Add a CapabilityProfile or, on the command line, pass `--model`."
        raise HiveletError(Reason.NO_MODEL, problem)
