"""Renders the pods of workers and of servers, which meet the Pod Security Standard `restricted`."""

from collections.abc import Sequence
from pathlib import Path

from hivelet.base.values import digest
from hivelet.k8s.kube import Manifest
from hivelet.protocol.worker.link import AUDIENCE
from hivelet.protocol.worker.settings import WorkerSettings
from hivelet.resources.kinds.agent import AgentSpec, Sandbox
from hivelet.resources.kinds.swarm import Zombies
from hivelet.resources.pools import Role, WorkerPool
from hivelet.resources.spec.common import EnvVar, Resources
from hivelet.resources.spec.pod_template import PodTemplate
from hivelet.services.packages.download import PACKAGES_VARIABLE
from hivelet_operator.render.resources import container_resources
from hivelet_operator.settings import PlatformSettings

TOKEN_FILE = Path("/var/run/secrets/hivelet/token")
_HEALTH_PORT = 8081
_LIMITS = {"memory": "512Mi"}
_ZOMBIE_LIMITS = {**_LIMITS, "cpu": "1", "ephemeral-storage": "2Gi"}


def literal(text: str) -> str:
    """Escapes a variable's value or an argument, because Kubernetes would expand `$(NAME)` in it."""
    return text.replace("$", "$$")


def installed_id(spec: AgentSpec | Sandbox | Zombies, platform: PlatformSettings) -> str | None:
    """Returns the id of a spec's installed packages. They lie on top of one image's, so that is part of the id."""
    return digest(spec.packages_id, spec.image or platform.image)[:16] if spec.requirements else None


def _with_outbound(env: Sequence[EnvVar], platform: PlatformSettings) -> list[EnvVar]:
    """Adds the platform's proxy and private CA. Programs read either case, so a manifest's own replaces both."""
    taken = {each.name.lower() for each in env}
    given = {name: value for name, value in platform.outbound_variables.items() if name.lower() not in taken}
    return [*(EnvVar(name=name, value=value) for name, value in given.items()), *env]


def _restricted_pod(
    account: str, platform: PlatformSettings, image: str | None, resources: Manifest, env: Sequence[EnvVar]
) -> Manifest:
    variables = {each.name: each.plain() for each in (EnvVar(name="HOME", value="/tmp"), *env)}
    container = {
        "name": "worker",
        "image": image or platform.image,
        "imagePullPolicy": platform.image_pull_policy,
        "env": [each | {"value": literal(each["value"])} if "value" in each else each for each in variables.values()],
        "resources": resources,
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    spec: Manifest = {
        "serviceAccountName": account,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    }
    if platform.run_as_user != "none":
        spec["securityContext"] |= {"runAsUser": platform.run_as_user, "runAsGroup": platform.run_as_user}
    if platform.image_pull_secrets:
        spec["imagePullSecrets"] = [{"name": name} for name in platform.image_pull_secrets]
    return spec


def pod_spec(
    pool: WorkerPool,
    platform: PlatformSettings,
    *,
    image: str | None = None,
    resources: Resources | None = None,
    env: Sequence[EnvVar] = (),
    version: str | None = None,
    old: bool = False,
    step_seconds: int = 0,
    builder: str | None = None,
    packages: str | None = None,
    has_own_account: bool = False,
) -> Manifest:
    """Renders the spec of a worker's pod.

    `step_seconds` is how long a step may take. The pod fetches the code of its `version`, and the `packages` with
    that id, from the gateway.
    """
    zombie = pool.role is Role.ZOMBIE
    settings = WorkerSettings(
        gateway_url=platform.gateway_url,
        token_file=TOKEN_FILE,
        gateway_ca=platform.gateway_ca,
        health_port=None if zombie else _HEALTH_PORT,
        json_logs=True,
        code_version=version,
        old_version=old,
        builder=builder,
    )
    own = settings.environment() | ({PACKAGES_VARIABLE: packages} if packages else {})
    variables = [EnvVar(name=name, value=value) for name, value in own.items()]
    variables += _with_outbound(env, platform) if pool.role is Role.AGENT else env
    amounts = container_resources(resources, _ZOMBIE_LIMITS if zombie else _LIMITS, platform)
    spec = _restricted_pod(pool.account, platform, image, amounts, variables)
    (container,) = spec["containers"]
    # A ServiceAccount that is not Hivelet's does not say which Agent the worker belongs to, so the audience does.
    audience = pool.account if has_own_account else AUDIENCE
    token = {"serviceAccountToken": {"audience": audience, "expirationSeconds": 3600, "path": TOKEN_FILE.name}}
    spec["volumes"].append({"name": "token", "projected": {"sources": [token]}})
    spec["automountServiceAccountToken"] = pool.role is Role.BUILDER
    container["volumeMounts"].append({"name": "token", "mountPath": str(TOKEN_FILE.parent), "readOnly": True})
    container["command"] = ["hivelet", "serve", "worker"]
    if not zombie:
        container["ports"] = [{"name": "health", "containerPort": _HEALTH_PORT}]
        ready, alive = ({"httpGet": {"path": path, "port": _HEALTH_PORT}} for path in ("/readyz", "/healthz"))
        container["readinessProbe"] = {**ready, "periodSeconds": 2, "timeoutSeconds": 2}
        # The liveness probe fails only if the event loop is blocked for longer than any step may take.
        failures = 6 + step_seconds // 20
        container["livenessProbe"] = {**alive, "periodSeconds": 20, "timeoutSeconds": 10, "failureThreshold": failures}
        if packages:
            # The worker answers only once it has its packages, which may take as long as a person needs to fix them.
            container["startupProbe"] = {**alive, "periodSeconds": 1, "timeoutSeconds": 2, "failureThreshold": 86_400}
    if step_seconds:
        # A pod that is asked to stop finishes its steps, and then exits at once.
        spec["terminationGracePeriodSeconds"] = step_seconds + 30
        # As process 1, a worker that is still starting would miss SIGTERM, and would then take tasks.
        spec["shareProcessNamespace"] = True
    return spec


def server_pod_spec(
    account: str,
    platform: PlatformSettings,
    image: str | None,
    resources: Resources | None,
    env: Sequence[EnvVar],
    port: int,
    *,
    memory: str = _LIMITS["memory"],
) -> Manifest:
    """Renders the spec of a pod that the gateway calls. It runs its image's own command, and has no token."""
    amounts = container_resources(resources, {"memory": memory}, platform)
    spec = _restricted_pod(account, platform, image, amounts, _with_outbound(env, platform))
    spec["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": port}, "periodSeconds": 2}
    return spec


def with_template(pod: Manifest, template: PodTemplate | None) -> Manifest:
    """Applies a `podTemplate` to a pod's `metadata` and `spec`. It overrides nothing but the ServiceAccount."""
    if template is None:
        return pod
    metadata = {part: given | pod["metadata"].get(part, {}) for part, given in template.metadata if given}
    extra, own = template.spec.plain(), pod["spec"]
    mounts = [mount for container in extra.pop("containers") for mount in container["volumeMounts"]]
    lists = {name: own.get(name, []) + extra.pop(name) for name in ("volumes", "imagePullSecrets")}
    (container,) = own["containers"]
    spec = extra | own | {name: items for name, items in lists.items() if items}
    spec["containers"] = [{**container, "volumeMounts": container["volumeMounts"] + mounts}]
    if account := template.spec.service_account_name:
        spec |= {"serviceAccountName": account, "automountServiceAccountToken": True}
    if template.spec.has_outside_volumes and (group := spec["securityContext"].get("runAsGroup")):
        # A new volume belongs to root.
        spec["securityContext"] = {**spec["securityContext"], "fsGroup": group, "fsGroupChangePolicy": "OnRootMismatch"}
    return {**pod, "metadata": pod["metadata"] | metadata, "spec": spec}
