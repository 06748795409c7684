"""Lists the RBAC rights that a manifest's author must have, so that a manifest grants no more than its author has."""

from collections.abc import Iterator
from dataclasses import dataclass

from hivelet.resources.base import GROUP, Resource
from hivelet.resources.kinds.agent import AgentResource
from hivelet.resources.kinds.profile import ProfileResource
from hivelet.resources.kinds.run import RunResource
from hivelet.resources.kinds.swarm import SwarmResource
from hivelet.resources.kinds.tool_server import ToolServerResource
from hivelet.resources.spec.common import EnvVar, KeyRef
from hivelet.resources.spec.pod_template import PodTemplate
from hivelet.resources.spec.tools import header_secrets


@dataclass(frozen=True, order=True)
class Right:
    verb: str
    resource: str
    name: str = ""
    group: str = ""


def gateway_secrets(resource: Resource) -> list[KeyRef]:
    """Returns the Secrets that the gateway reads on behalf of the resource."""
    if isinstance(resource, ProfileResource):
        return list(resource.spec.model.secrets().values())
    if isinstance(resource, ToolServerResource):
        return resource.spec.gateway_secrets()
    servers = resource.spec.mcp_servers if isinstance(resource, AgentResource | SwarmResource) else []
    found = header_secrets(header for server in servers for header in server.headers)
    if isinstance(resource, AgentResource):
        found += header_secrets(resource.spec.a2a.headers if resource.spec.a2a else [])
        found += [webhook.secret for webhook in resource.spec.webhooks]
    return found


def index_secrets(resource: Resource) -> list[KeyRef]:
    """Returns the Secrets that hold the passwords of the resource's package indexes."""
    zombies = resource.spec.zombies if isinstance(resource, AgentResource | SwarmResource) else None
    own = resource.spec.index_secrets if isinstance(resource, AgentResource | ToolServerResource) else []
    return [*own, *(zombies.index_secrets if zombies else [])]


def secret_keys(resource: Resource) -> list[KeyRef]:
    """Returns every key of a Secret that the resource names."""
    env = resource.spec.env if isinstance(resource, AgentResource | ToolServerResource) else []
    in_env = [each.secret for each in env if each.secret]
    return [*gateway_secrets(resource), *index_secrets(resource), *in_env]


def rights_needed(resource: Resource) -> list[Right]:
    rights = {Right("get", "secrets", ref.name) for ref in secret_keys(resource)}
    if isinstance(resource, AgentResource):
        rights.update(_of_agent(resource))
    if isinstance(resource, ToolServerResource):
        rights.update(_of_tool_server(resource))
    if isinstance(resource, AgentResource | SwarmResource):
        # An agent that uses a ToolServer acts with that server's credentials.
        shared = (each.name for each in resource.spec.mcp_servers if each.url is None)
        rights.update(Right("get", "toolservers", name, GROUP) for name in shared)
    if isinstance(resource, AgentResource | SwarmResource | ToolServerResource) and resource.spec.pod_template:
        rights.update(_of_template(resource.spec.pod_template))
    if isinstance(resource, AgentResource) and resource.spec.sandbox and resource.spec.sandbox.pod_template:
        rights.update(_of_template(resource.spec.sandbox.pod_template))
    if isinstance(resource, RunResource):
        rights.update(Right("get", "configmaps", source.config_map) for source in resource.spec.files)
    if isinstance(resource, ProfileResource) and resource.spec.measure:
        # Whoever serves the model writes the programs that the swarm's zombies run.
        rights.add(Right("create", "runs", group=GROUP))
    return sorted(rights)


def _of_agent(agent: AgentResource) -> Iterator[Right]:
    if agent.spec.code and agent.spec.code.config_map:
        yield Right("get", "configmaps", agent.spec.code.config_map)
    yield from (Right("get", "configmaps", skill.config_map) for skill in agent.spec.skills if skill.config_map)
    yield from _of_variables(agent.spec.env)


def _of_tool_server(server: ToolServerResource) -> Iterator[Right]:
    if server.spec.config_map:
        yield Right("get", "configmaps", server.spec.config_map)
    if server.spec.openapi and server.spec.openapi.config_map:
        yield Right("get", "configmaps", server.spec.openapi.config_map.name)
    yield from _of_variables(server.spec.env)


def _of_variables(variables: list[EnvVar]) -> Iterator[Right]:
    for source in (variable.value_from for variable in variables if variable.value_from):
        if source.config_map_key_ref:
            yield Right("get", "configmaps", source.config_map_key_ref.name)


def _of_template(template: PodTemplate) -> Iterator[Right]:
    spec = template.spec
    yield from (Right("get", "secrets", secret.name) for secret in spec.image_pull_secrets)
    for volume in spec.volumes:
        if volume.secret:
            yield Right("get", "secrets", volume.secret.secret_name)
        if volume.config_map:
            yield Right("get", "configmaps", volume.config_map.name)
        if volume.csi and volume.csi.node_publish_secret_ref:
            yield Right("get", "secrets", volume.csi.node_publish_secret_ref.name)
    # Kubernetes has no verb for using a ServiceAccount or a volume. Whoever may create a pod may use them all.
    if spec.service_account_name or spec.has_outside_volumes:
        yield Right("create", "pods")
    # Labels can add a pod to Services and NetworkPolicies, annotations control injectors, and tolerations and
    # priorities claim nodes.
    if template.metadata.labels or template.metadata.annotations or spec.tolerations or spec.priority_class_name:
        yield Right("create", "pods")
