"""Applies the children of a namespace's ToolServers, and finds out which tools each has, or why it has none."""

from dataclasses import dataclass, replace
from functools import partial

from hivelet.base.redaction import redacted
from hivelet.errors import HiveletError
from hivelet.guardian.admission import findings
from hivelet.k8s.kube import KubeError, Manifest
from hivelet.protocol.operator import ToolServerCheck
from hivelet.resources.catalog import Catalog
from hivelet.resources.kinds.tool_server import ToolServerResource, ToolServerStatus
from hivelet_operator.cluster import status
from hivelet_operator.cluster.apply import Applier
from hivelet_operator.cluster.gateway import GatewayClient
from hivelet_operator.cluster.status import READY, ConditionResult
from hivelet_operator.controllers.readiness import available_seconds, readiness
from hivelet_operator.controllers.references import References
from hivelet_operator.render.network import NamespaceNetwork
from hivelet_operator.render.services import tool_server_children
from hivelet_operator.settings import PlatformSettings

_ASKING = ConditionResult("False", "Progressing", "Waiting for its list of tools.")
_ONLY_FOR_USERS = replace(READY, message="It shows its tools only to a user, so each run lists them for its caller.")
_JUST_STARTED_SECONDS = 15


@dataclass(frozen=True)
class ToolServers:
    """Reconciles ToolServers during one pass over a namespace."""

    platform: PlatformSettings
    gateway: GatewayClient
    catalog: Catalog
    children: Applier
    references: References
    pods: list[Manifest]
    network: NamespaceNetwork

    async def reconcile(self, found: Manifest, server: ToolServerResource) -> tuple[ConditionResult, Manifest]:
        """Returns the server's `Ready` condition, and the other fields of its status."""
        try:
            deployments = [each for each in await self._apply(server) if each["kind"] == "Deployment"]
        except (HiveletError, KubeError) as error:
            self.children.keep(found)
            return ConditionResult.of_failed_apply(error), {}
        for each in deployments:
            result = readiness(each, self.pods, may_sleep=False, was_ready=status.is_ready(found))
            if result.status != "True":
                return replace(result, message=redacted(result.message, self.references.secrets)), {}
        check = ToolServerCheck(spec=server.spec, document=self.catalog.api_documents.get(server.name, ""))
        question = partial(self.gateway.check_tool_server, server.namespace, server.name, check)
        if (report := await self.references.rechecks.ask(question)) is None:
            # Another gateway may have reported on it already.
            return (READY, _fields(found["status"].get("tools"))) if status.is_ready(found) else (_ASKING, {})
        if failure := report.error:
            # A Service takes a moment to lead to a new pod.
            is_new = any(available_seconds(each) < _JUST_STARTED_SECONDS for each in deployments)
            return _ASKING if is_new else ConditionResult("False", failure.reason, failure.message), {}
        return READY if report.tools is not None else _ONLY_FOR_USERS, _fields(report.tools)

    async def _apply(self, server: ToolServerResource) -> list[Manifest]:
        if problem := next(findings(server, self.catalog), None):
            raise HiveletError(problem.reason, problem.message)
        await self.references.check_secrets(server)
        await self.references.api_document(server.spec)
        loaded = await self.references.env_digest(server)
        children = tool_server_children(server, self.platform, loaded)
        return await self.children.apply([*self.network.egress_policies(children, self.platform), *children])


def _fields(tools: list[str] | None) -> Manifest:
    return ToolServerStatus(tools=tools, toolCount=None if tools is None else len(tools)).plain()
