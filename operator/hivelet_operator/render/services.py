"""Renders the servers that only the gateway calls: a ToolServer, and the installer of a set of packages."""

from collections.abc import Sequence
from pathlib import Path

from hivelet.k8s.kube import Manifest, manifest
from hivelet.k8s.quantities import parse_quantity
from hivelet.protocol.services import (
    INSTALLER_PORT,
    SERVICE_LABEL,
    SERVICE_VARIABLE,
    BridgeSettings,
    InstallerSettings,
    ServiceSettings,
    password_variable,
)
from hivelet.resources.base import GROUP, Resource
from hivelet.resources.kinds.agent import AgentResource, AgentSpec, Sandbox
from hivelet.resources.kinds.swarm import SwarmResource, Zombies
from hivelet.resources.kinds.tool_server import BRIDGE_PORT, ToolServerResource, tool_service_name
from hivelet.resources.spec.common import EnvSource, EnvVar, Resources
from hivelet.resources.spec.packages import PackageSet, installer_name
from hivelet.resources.spec.pod_template import PodTemplate
from hivelet_operator.render.network import only_from_gateway
from hivelet_operator.render.objects import child_metadata, deployment_of, labels_of, stamped
from hivelet_operator.render.pods import installed_id, literal, server_pod_spec, with_template
from hivelet_operator.settings import PlatformSettings

INSTALLER_ROLE = "installer"
_FILES = Path("/var/run/hivelet/files")
_MEMORY = "2Gi"


def _children(
    owner: Resource, role: str, pod: Manifest, template: PodTemplate | None, platform: PlatformSettings, loaded: str
) -> list[Manifest]:
    name, (container,) = pod["serviceAccountName"], pod["containers"]
    labels = {**labels_of(owner, role), SERVICE_LABEL: name}
    metadata, port = child_metadata(owner, name, labels), container["readinessProbe"]["tcpSocket"]["port"]
    children = [
        *only_from_gateway(metadata, platform),
        manifest("ServiceAccount", metadata, automountServiceAccountToken=False),
        manifest("Service", metadata, spec={"selector": labels, "ports": [{"name": "http", "port": port}]}),
        deployment_of(metadata, with_template({"metadata": {"labels": labels}, "spec": pod}, template), loaded),
    ]
    return list(map(stamped, children))


def _variables(settings: ServiceSettings, platform: PlatformSettings, own: Sequence[EnvVar]) -> list[EnvVar]:
    with_ca = settings.model_copy(update={"gateway_ca": platform.gateway_ca}).model_dump_json(exclude_none=True)
    given = {"UV_DEFAULT_INDEX": platform.python_index, "npm_config_registry": platform.npm_registry}
    # npm reads its variables in either case, so a manifest's own must replace the platform's in either case too.
    taken = {each.name.lower() for each in own}
    given = {name: value for name, value in given.items() if value and name.lower() not in taken}
    return [*(EnvVar(name=name, value=value) for name, value in {**given, SERVICE_VARIABLE: with_ca}.items()), *own]


def _passwords(packages: PackageSet) -> list[EnvVar]:
    return [
        EnvVar(name=password_variable(number), valueFrom=EnvSource(secretKeyRef=index.password))
        for number, index in enumerate(packages.package_indexes if packages.requirements else [])
        if index.password
    ]


def tool_server_children(server: ToolServerResource, platform: PlatformSettings, loaded: str = "") -> list[Manifest]:
    """Renders a ToolServer's children. `loaded` is the digest of its variables' values and its files."""
    spec, name = server.spec, tool_service_name(server.name)
    if spec.port:
        pod = server_pod_spec(name, platform, spec.image, spec.resources, spec.env, spec.port)
        pod["containers"][0] |= {"args": list(map(literal, spec.args))} if spec.args else {}
    elif spec.command:
        settings = BridgeSettings.of(server, platform.gateway_url)
        settings = settings.model_copy(update={"files": spec.config_map and _FILES, "packages": spec.packages})
        env = _variables(settings, platform, [*spec.env, *_passwords(spec)])
        pod = server_pod_spec(name, platform, spec.image, spec.resources, env, BRIDGE_PORT, memory=_MEMORY)
        (container,) = pod["containers"]
        container["command"] = ["hivelet", "serve", "bridge"]
        # The pod's own process 1 then reaps what a server leaves behind. A pod that stops finishes its calls first.
        pod |= {"shareProcessNamespace": True, "terminationGracePeriodSeconds": spec.timeout_seconds + 10}
        if spec.config_map:
            pod["volumes"].append({"name": "code", "configMap": {"name": spec.config_map}})
            container["volumeMounts"].append({"name": "code", "mountPath": str(_FILES), "readOnly": True})
    else:
        return []
    return _children(server, "tools", pod, spec.pod_template, platform, loaded)


def is_installer(child: Manifest) -> bool:
    return bool(child["metadata"]["labels"].get(f"{GROUP}/role") == INSTALLER_ROLE)


def installer_children(
    owner: AgentResource | SwarmResource, spec: AgentSpec | Sandbox | Zombies, platform: PlatformSettings
) -> list[Manifest]:
    """Renders the installer of an agent's or its zombies' packages. It has their image, and runs on their nodes."""
    if (packages := spec.packages) is None:
        return []
    name = installer_name(owner.name, installed_id(spec, platform) or "")
    settings = InstallerSettings(
        namespace=owner.namespace, name=name, gateway_url=platform.gateway_url, packages=packages
    )
    memory = max(_MEMORY, (spec.resources or Resources()).limits.get("memory", _MEMORY), key=parse_quantity)
    env = _variables(settings, platform, _passwords(packages))
    pod = server_pod_spec(name, platform, spec.image, None, env, INSTALLER_PORT, memory=memory)
    pod["containers"][0]["command"] = ["hivelet", "serve", "installer"]
    pod["terminationGracePeriodSeconds"] = 5
    # A package's build script runs here, so the pod gets none of the workers' volumes, labels or ServiceAccount.
    withheld: Manifest = {"volumes": [], "containers": [], "service_account_name": None}
    placement = (spec.pod_template or PodTemplate()).spec.model_copy(update=withheld)
    return _children(owner, INSTALLER_ROLE, pod, PodTemplate(spec=placement), platform, "")
