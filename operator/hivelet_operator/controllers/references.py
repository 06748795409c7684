"""Reads the ConfigMaps and Secrets that a resource refers to.

They are not watched, because a watch would need the right to list them.
"""

import asyncio
from base64 import b64encode
from dataclasses import dataclass, field
from functools import partial

from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.guardian.authors import gateway_secrets, index_secrets
from hivelet.k8s.kube import Kube, Manifest
from hivelet.protocol.versions import CodeVersion
from hivelet.resources.base import Resource
from hivelet.resources.kinds.agent import AgentResource
from hivelet.resources.kinds.native import ConfigMap, Secret, value_of
from hivelet.resources.kinds.tool_server import ToolServerResource, ToolServerSpec
from hivelet.resources.skills.bundles import SkillBundle, from_config_map
from hivelet.resources.spec.common import KeyRef, Skill
from hivelet_operator.controllers.rechecks import Rechecks

CONFIG_MAP_MISSING = "ConfigMapMissing"
SKILL_MISSING = "SkillMissing"


@dataclass(frozen=True)
class References:
    """Reads and caches ConfigMaps and Secrets for one pass over one namespace."""

    kube: Kube
    namespace: str
    rechecks: Rechecks = field(default_factory=Rechecks, repr=False)
    """Gets the version of each object that is read, and none of its content."""
    secrets: set[str] = field(default_factory=set, repr=False)
    """The secret values that have been read. No status may quote them."""
    _found: dict[tuple[str, str], Manifest | None] = field(default_factory=dict, repr=False)
    _bundles: dict[str, SkillBundle] = field(default_factory=dict, repr=False)

    async def _get(self, kind: str, name: str) -> Manifest | None:
        if (kind, name) not in self._found:
            found = self._found[kind, name] = await self.kube.get(kind, self.namespace, name)
            version = found["metadata"]["resourceVersion"] if found else None
            self.rechecks.expect(partial(self.kube.version_of, kind, self.namespace, name), version)
        return self._found[kind, name]

    async def config_map(self, name: str) -> dict[str, bytes]:
        if found := await self._get("ConfigMap", name):
            return ConfigMap.model_validate(found).content()
        raise HiveletError(CONFIG_MAP_MISSING, f"There is no ConfigMap `{name}`. Create it, or change the reference.")

    def _hide(self, value: str) -> None:
        self.secrets.update({value.strip(), *(line for each in value.splitlines() if len(line := each.strip()) > 5)})

    async def _secret(self, ref: KeyRef) -> str:
        """Returns a digest of the value.

        It is salted with the Secret's UID, since more people can read a Deployment.
        """
        found = await self._get("Secret", ref.name)
        self._hide(value := value_of(Secret.model_validate(found) if found else None, ref))
        return digest(found and found["metadata"]["uid"], value)

    async def check_secrets(self, resource: Resource) -> None:
        for ref in (*gateway_secrets(resource), *index_secrets(resource)):
            await self._secret(ref)

    async def _entry(self, ref: KeyRef) -> bytes:
        if ref.key not in (content := await self.config_map(ref.name)):
            raise HiveletError(CONFIG_MAP_MISSING, f"ConfigMap `{ref.name}` has no key `{ref.key}`. Add it.")
        return content[ref.key]

    async def api_document(self, server: ToolServerSpec) -> str | None:
        """Returns a ToolServer's OpenAPI document in base64, if that is in a ConfigMap."""
        ref = server.openapi and server.openapi.config_map
        return b64encode(await self._entry(ref)).decode() if ref else None

    async def version_of(self, agent: AgentResource) -> CodeVersion | None:
        """Returns the Agent's code version. An external agent has none, because it keeps no journal of its own."""
        if agent.spec.a2a:
            return None
        code = agent.spec.code
        return CodeVersion.of(agent.spec, await self.config_map(code.config_map) if code and code.config_map else {})

    async def skill(self, skill: Skill) -> SkillBundle:
        """Returns the files of a skill that has some. Raises if they are missing or invalid."""
        if (name := skill.config_map) is None:
            message = (
                f"The skill `{skill.id}` has a `folder`, and kubectl does not send its files. "
                "Apply the manifest with `hivelet deploy`."
            )
            raise HiveletError(SKILL_MISSING, message)
        if name not in self._bundles:
            self._bundles[name] = await asyncio.to_thread(from_config_map, name, await self.config_map(name))
        return self._bundles[name]

    async def env_digest(self, owner: AgentResource | ToolServerResource) -> str:
        """Returns a digest of the variables, and of a ToolServer's files, that a pod reads when it starts.

        Raises if a Secret or a ConfigMap that the pod needs is missing.
        """
        read: list[object] = []
        if isinstance(owner, ToolServerResource) and owner.spec.config_map:
            read.append(sorted((await self.config_map(owner.spec.config_map)).items()))
        for source in (variable.value_from for variable in owner.spec.env if variable.value_from):
            if source.secret_key_ref:
                read.append(await self._secret(source.secret_key_ref))
            if ref := source.config_map_key_ref:
                read.append(await self._entry(ref))
        for volume in owner.spec.pod_template.spec.volumes if owner.spec.pod_template else ():
            # The kubelet keeps mounted volumes up to date, so a change to one needs no new pod.
            if volume.config_map:
                await self.config_map(volume.config_map.name)
            if volume.secret:
                if not (found := await self._get("Secret", name := volume.secret.secret_name)):
                    message = f"There is no Secret `{name}`. Create it, or change `spec.podTemplate`."
                    raise HiveletError(Reason.SECRET_MISSING, message)
                for mounted in Secret.model_validate(found).content().values():
                    self._hide(mounted.decode(errors="replace"))
        return digest(repr(read))
