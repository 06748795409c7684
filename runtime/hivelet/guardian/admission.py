"""Checks what a schema cannot check about a resource, both on its own and against the rest of its namespace."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from packaging.requirements import InvalidRequirement, Requirement

from hivelet.base.checkers import TooCostly, confined
from hivelet.base.values import Json
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.guardian.conditions import BadCondition, compiled
from hivelet.guardian.facts import CallerFacts, Facts, RunFacts
from hivelet.guardian.grants import CallerInfo
from hivelet.resources.base import GROUP, Resource
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.agent import AgentResource, AgentSpec
from hivelet.resources.kinds.policy import PolicyResource
from hivelet.resources.kinds.profile import ProfileResource
from hivelet.resources.kinds.run import RunResource
from hivelet.resources.kinds.swarm import SwarmResource, Zombies
from hivelet.resources.kinds.tool_server import ToolServerResource
from hivelet.resources.spec.choice import ModelChoice
from hivelet.resources.spec.common import EnvVar
from hivelet.resources.spec.packages import PackageSet, is_shareable
from hivelet.resources.spec.plan import plan_problems
from hivelet.resources.spec.pod_template import PodTemplate
from hivelet.resources.spec.tools import server_of

NAME_TAKEN = "NameTaken"
_MOST_FINDINGS = 1_000
_RESERVED_KEYS = (f"{GROUP}/", "app.kubernetes.io/managed-by", "container.apparmor.", "container.seccomp.", "seccomp.")
_RESERVED_VOLUMES = ("tmp", "token", "code")


@dataclass(frozen=True)
class Finding:
    """Describes one problem in a manifest."""

    location: tuple[str | int, ...]
    reason: str
    message: str
    lines_down: int = 0
    """For inline code, the line of the problem within the field's text."""

    @property
    def is_missing_dependency(self) -> bool:
        """Returns whether creating another resource could fix the problem.

        A cluster admits such a resource, and waits.
        """
        return self.reason in (Reason.NOT_FOUND, Reason.NO_MODEL)


async def confined_findings(resource: Resource, catalog: Catalog) -> list[Finding]:
    """Returns the resource's problems. A resource with rules, schemas or code is checked in a child process."""
    has_code = isinstance(resource, AgentResource) and resource.spec.code and resource.spec.code.inline
    if not (
        has_code or isinstance(resource, PolicyResource) or (isinstance(resource, RunResource) and resource.spec.plan)
    ):
        return _all_findings(resource, catalog)
    try:
        return await confined(resource.namespace, _all_findings, resource, catalog)
    except TooCostly as error:
        return [Finding(("spec",), Reason.TOO_LARGE, f"This cannot be checked: {error}. Simplify it.")]


def _all_findings(resource: Resource, catalog: Catalog) -> list[Finding]:
    return list(islice(findings(resource, catalog), _MOST_FINDINGS))


def findings(resource: Resource, catalog: Catalog) -> Iterator[Finding]:
    """Yields the resource's problems. Nothing limits the work that this takes, unlike in `confined_findings`."""
    match resource:
        case AgentResource():
            yield from _agent(resource, catalog)
        case SwarmResource():
            yield from _swarm(resource, catalog)
        case ToolServerResource():
            yield from _tool_server(resource)
        case RunResource():
            yield from _run(resource, catalog)
        case PolicyResource():
            yield from _policy(resource)
        case ProfileResource() if resource.name in list(catalog.embedders)[1:]:
            message = f"`{next(iter(catalog.embedders))}` is the namespace's embedder already. Remove one of them."
            yield Finding(("spec", "embeddings"), NAME_TAKEN, message)


def placement_findings(resource: Resource, platform: str) -> Iterator[Finding]:
    """Yields the fields that only a resource in the platform's namespace may have."""
    for field in ("sharedWith", "namespaceSelector") if resource.namespace != platform else ():
        if field in resource.plain()["spec"]:
            message = f"This works only in `{platform}`, where the chart is. Move the manifest there, or remove this."
            yield Finding(("spec", field), Reason.INVALID_INPUT, message)


def measure_findings(profile: ProfileResource, catalog: Catalog) -> Iterator[Finding]:
    """Yields the problems that keep a profile's measurement from starting.

    They never keep the model from being used.
    """
    place, name = ("spec", "measure", "swarm"), profile.spec.measure and profile.spec.measure.swarm
    if name and name not in catalog.swarms:
        yield Finding(place, Reason.NOT_FOUND, f"There is no Swarm `{name}`. {suggest(name, catalog.swarms)}")
    elif name and not ((zombies := catalog.swarms[name].zombies) and "run_python" in zombies.tools):
        yield Finding(place, Reason.NOT_FOUND, f"The probes need `run_python` in the `zombies.tools` of `{name}`.")


def admit_facts(resource: Resource, metadata: Json, author: CallerInfo) -> Facts:
    """Returns the facts that rules see when a manifest is written.

    The spec has its defaults filled in, so that the rules reach the same verdict on a laptop and in a cluster.
    """
    known = {name: metadata.get(name) or {} for name in ("labels", "annotations")}
    return Facts(
        action="admit",
        caller=CallerFacts(name=author.name, groups=author.groups),
        agent=resource.spec.target if isinstance(resource, RunResource) else resource.name,
        object={**resource.plain(), "metadata": {"name": resource.name, "namespace": resource.namespace, **known}},
        run=RunFacts(namespace=resource.namespace),
    )


def _policy(policy: PolicyResource) -> Iterator[Finding]:
    names = [rule.name for rule in policy.spec.rules]
    for index, rule in enumerate(policy.spec.rules):
        if names.index(rule.name) != index:
            message = f"There are two rules named `{rule.name}`. Rename one."
            yield Finding(("spec", "rules", index, "name"), Reason.INVALID_INPUT, message)
        try:
            compiled(rule.when or "true")
        except BadCondition as error:
            message = f"The rule `{rule.name}` does not compile. {error}"
            yield Finding(("spec", "rules", index, "when"), Reason.INVALID_CODE, message)


def _packages(place: tuple[str, ...], spec: PackageSet) -> Iterator[Finding]:
    for index, text in enumerate(spec.requirements):
        try:
            url = Requirement(text).url or ""
        except (InvalidRequirement, RecursionError):
            message = "This is no requirement. Write one such as `pandas`, `humanize>=4` or `NAME @ URL`."
        else:
            if is_shareable(url):
                continue
            message = "This URL holds a login, or is a local path. Put the package on an index in `packageIndexes`."
        yield Finding((*place, "requirements", index), Reason.INVALID_INPUT, message)
    if sum(each.default for each in spec.package_indexes) > 1:
        yield Finding((*place, "packageIndexes"), Reason.INVALID_INPUT, "Only one index can be the `default`.")


def _variables(variables: list[EnvVar]) -> Iterator[Finding]:
    for index, variable in enumerate(variables):
        if variable.name.startswith("HIVELET_"):
            message = "Names that start with `HIVELET_` are reserved. Choose another."
            yield Finding(("spec", "env", index, "name"), Reason.INVALID_INPUT, message)


def _tool_server(server: ToolServerResource) -> Iterator[Finding]:
    spec = server.spec
    unused = ["headers"] if spec.command else ["requirements", "packageIndexes"]
    unused += [] if spec.has_pod else ["image", "env", "resources", "podTemplate"]
    for field in spec.model_dump(exclude_defaults=True).keys() & set(unused):
        what = "a `command`, which takes `env`" if spec.command else "a server without a `command`"
        yield Finding(("spec", field), Reason.INVALID_INPUT, f"This does nothing for {what}. Remove it.")
    if spec.command and " " in spec.command[0] and "/" not in spec.command[0].partition(" ")[0]:
        message = "No shell splits this. Give each word by itself, as in `[uvx, mcp-server-time]`."
        yield Finding(("spec", "command", 0), Reason.INVALID_INPUT, message)
    yield from _packages(("spec",), spec)
    if spec.oauth and any(header.name.lower() == "authorization" for header in spec.headers):
        message = "`oauth` sets the header `Authorization` already. Remove one of them."
        yield Finding(("spec", "headers"), Reason.INVALID_INPUT, message)
    yield from _variables(spec.env)
    for location, message in _template(spec.pod_template or PodTemplate(), zombie=False):
        yield Finding(("spec", "podTemplate", *location), Reason.DENIED, message)


def _worker(place: tuple[str, ...], spec: AgentSpec | Zombies, catalog: Catalog) -> Iterator[Finding]:
    names = [server.name for server in spec.mcp_servers]
    for index, server in enumerate(spec.mcp_servers):
        entry: tuple[str | int, ...] = (*place, "mcpServers", index)
        if names.index(server.name) != index:
            message = f"There are two servers named `{server.name}`. Rename one."
            yield Finding((*entry, "name"), Reason.INVALID_INPUT, message)
        if server.url is None:
            # Otherwise an agent's author could call a shared server's tool harmless, and so pass the rules about it.
            for field in server.model_dump(exclude_defaults=True).keys() - {"name"}:
                message = f"Without a `url`, this is the ToolServer `{server.name}`. Set `{field}` there."
                yield Finding((*entry, field), Reason.INVALID_INPUT, message)
            try:
                catalog.tool_server(server.name)
            except HiveletError as error:
                yield Finding((*entry, "name"), error.reason, error.message)
    yield from _packages(place, spec)
    for index, tool in enumerate(spec.tools):
        if "/" in tool and not server_of(tool, spec.mcp_servers):
            name = tool.partition("/")[0]
            message = f"`mcpServers` has no `{name}`. {suggest(name, names)}"
            yield Finding((*place, "tools", index), Reason.INVALID_INPUT, message)
    for location, message in _template(spec.pod_template or PodTemplate(), zombie=isinstance(spec, Zombies)):
        yield Finding((*place, "podTemplate", *location), Reason.DENIED, message)


def _keys_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _keys_in(inner)


def _template(template: PodTemplate, *, zombie: bool) -> Iterator[tuple[tuple[str | int, ...], str]]:
    for part, given in template.metadata:
        for key, value in given.items():
            if key.startswith(_RESERVED_KEYS) or (key, value) == ("app.kubernetes.io/name", "hivelet"):
                yield ("metadata", part, key), "Only the platform may set this. Remove it."
    if (template.spec.priority_class_name or "").startswith("system-"):
        yield ("spec", "priorityClassName"), "The `system-` classes are for the cluster's own pods. Choose another."
    for field in ("affinity", "topologySpreadConstraints") if zombie else ():
        # The API server would turn these keys into a selector, and the guardian would then not recognise the pod.
        if {"matchLabelKeys", "mismatchLabelKeys"} & set(_keys_in(template.spec.plain().get(field))):
            yield ("spec", field), "A zombie takes no `matchLabelKeys` or `mismatchLabelKeys`. Use `labelSelector`."
    if (account := template.spec.service_account_name) and zombie:
        yield ("spec", "serviceAccountName"), "A zombie holds no credential. Put what needs one behind a tool."
    elif account and account.startswith("hivelet-"):
        yield ("spec", "serviceAccountName"), "Names that start with `hivelet-` are Hivelet's own. Choose another."
    own = [volume.name for volume in template.spec.volumes]
    for index, volume in enumerate(template.spec.volumes):
        if volume.name in _RESERVED_VOLUMES or own.index(volume.name) != index:
            yield ("spec", "volumes", index, "name"), f"The pod has a volume `{volume.name}` already. Rename this one."
        if volume.secret and zombie:
            yield ("spec", "volumes", index, "secret"), "A zombie holds no Secret. Put what needs it behind a tool."
        if (volume.persistent_volume_claim or volume.csi) and zombie:
            yield ("spec", "volumes", index), "A zombie mounts no claim or CSI volume. Hand it files through its task."
    for index, mount in enumerate(mount for each in template.spec.containers for mount in each.volume_mounts):
        if mount.name not in own:
            message = f"`volumes` has no `{mount.name}`. {suggest(mount.name, own)}"
            yield ("spec", "containers", 0, "volumeMounts", index, "name"), message


def _skills(spec: AgentSpec) -> Iterator[Finding]:
    counts = Counter(skill.id for skill in spec.skills)
    for index, skill in enumerate(spec.skills):
        if skill.has_files and spec.a2a:
            message = "An `a2a` agent cannot read a skill's files. Give the skill only a `description`."
            yield Finding(("spec", "skills", index), Reason.INVALID_INPUT, message)
        elif skill.has_files and counts.pop(skill.id, 0) > 1:
            message = f"There are two skills named `{skill.id}`. Rename one."
            yield Finding(("spec", "skills", index, "id"), Reason.INVALID_INPUT, message)


def _agent(agent: AgentResource, catalog: Catalog) -> Iterator[Finding]:
    spec = agent.spec
    if agent.name in catalog.swarms:
        yield _name_taken(agent, "A Swarm")
    if spec.code and spec.code.inline:
        try:
            ast.parse(spec.code.inline)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = getattr(error, "lineno", None) or 1
            message = f"Line {line} is not valid Python: {getattr(error, 'msg', error)}. Fix the code."
            yield Finding(("spec", "code", "inline"), Reason.INVALID_CODE, message, line)
    yield from _variables(spec.env)
    yield from _worker(("spec",), spec, catalog)
    if spec.requirements and not spec.code:
        message = "Only `code` can import packages. For a model's code, move this under `sandbox`."
        yield Finding(("spec", "requirements"), Reason.INVALID_INPUT, message)
    if spec.sandbox:
        yield from _packages(("spec", "sandbox"), spec.sandbox)
    yield from _skills(spec)
    hooks = [webhook.name for webhook in spec.webhooks]
    for index in (index for index, name in enumerate(hooks) if hooks.index(name) != index):
        message = f"There are two webhooks named `{hooks[index]}`. Rename one."
        yield Finding(("spec", "webhooks", index, "name"), Reason.INVALID_INPUT, message)
    for location, message in _template((spec.sandbox and spec.sandbox.pod_template) or PodTemplate(), zombie=True):
        yield Finding(("spec", "sandbox", "podTemplate", *location), Reason.DENIED, message)
    if spec.a2a:
        given = spec.model_dump(exclude_defaults=True)
        unused = ["instructions", "model", "tools", "mcpServers", "agents", "agentSelector", "memory"]
        for field in given.keys() & {*unused, *(["env", "resources", "podTemplate"] if spec.a2a.url else [])}:
            yield Finding(("spec", field), Reason.INVALID_INPUT, "This does nothing for an `a2a` agent. Remove it.")
    elif spec.model or not spec.code:
        yield from _missing_model(("spec", "model"), spec.model, catalog)
    if spec.memory.recall_tokens and spec.code:
        message = "Code calls `ctx.memory.recall` itself. Remove this."
        yield Finding(("spec", "memory", "recallTokens"), Reason.INVALID_INPUT, message)
    if spec.events.publish and not spec.code:
        yield Finding(("spec", "events", "publish"), Reason.INVALID_INPUT, "Only `code` can publish. Remove this.")
    for index, name in enumerate(spec.agents):
        yield from _missing_callee(("spec", "agents", index), name, catalog)


def _swarm(swarm: SwarmResource, catalog: Catalog) -> Iterator[Finding]:
    spec = swarm.spec
    if swarm.name in catalog.agents:
        yield _name_taken(swarm, "An Agent")
    if spec.zombies:
        yield from _worker(("spec", "zombies"), spec.zombies, catalog)
    for name, role in (("orchestrator", spec.orchestrator), ("planner", spec.planner), ("zombies", spec.zombies)):
        if role and role.model:
            yield from _missing_model(("spec", name, "model"), role.model, catalog)
    if spec.planner.agent:
        yield from _missing_callee(("spec", "planner", "agent"), spec.planner.agent, catalog)
    for index, name in enumerate(spec.agents):
        yield from _missing_callee(("spec", "agents", index), name, catalog)


def _run(run: RunResource, catalog: Catalog) -> Iterator[Finding]:
    spec = run.spec
    field, names = ("swarm", catalog.swarms) if spec.swarm else ("agent", catalog.agents)
    if spec.target not in names:
        message = f"There is no {field.title()} `{spec.target}`. {suggest(spec.target, names)}"
        yield Finding(("spec", field), Reason.NOT_FOUND, message)
    if not spec.plan:
        return
    named = [task.agent for task in spec.plan if task.agent]
    if swarm := catalog.swarms.get(spec.target):
        # A selector may find a member that is applied later.
        members = named if swarm.agent_selector else catalog.callees(spec.target)
        problems = plan_problems(spec.plan, members, swarm.zombies.tools if swarm.zombies else None)
    else:
        # Without the swarm, only the plan's own structure can be checked.
        problems = plan_problems(spec.plan, named, {tool for task in spec.plan for tool in task.granted_tools()})
    for problem in problems:
        yield Finding(("spec", "plan", problem.index, problem.field), Reason.INVALID_PLAN, problem.message)


def _name_taken(resource: Resource, other: str) -> Finding:
    message = f"{other} is named `{resource.name}` too, and the two kinds share their names. Rename one."
    return Finding(("metadata", "name"), NAME_TAKEN, message)


def _missing_callee(location: tuple[str | int, ...], name: str, catalog: Catalog) -> Iterator[Finding]:
    try:
        catalog.find(name)
    except HiveletError as error:
        yield Finding(location, error.reason, error.message)


def _missing_model(location: tuple[str, ...], choice: ModelChoice | None, catalog: Catalog) -> Iterator[Finding]:
    try:
        catalog.eligible(choice or ModelChoice())
    except HiveletError as error:
        yield Finding(location, error.reason, error.message)
