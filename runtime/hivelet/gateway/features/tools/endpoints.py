"""Says where a tool server is, and builds the HTTP client that reaches it with its credentials."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

import httpx2

from hivelet.base.values import digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.effect_context import EffectContext
from hivelet.gateway.features.tools.oauth import AccessTokens, TokenRequest
from hivelet.gateway.outbound.egress import Egress, claims_of
from hivelet.gateway.outbound.reply_limits import MCP_SERVER, ReplyLimit
from hivelet.gateway.outbound.secrets import Secrets, header_values
from hivelet.gateway.outbound.transport import Transport
from hivelet.protocol.credentials.signing import SERVICE_CLAIM
from hivelet.resources.kinds.tool_server import BRIDGE_PORT, ToolServerSpec, tool_service_name
from hivelet.resources.spec.tools import McpServer

CommandAddresses = Callable[[str, str], Awaitable[str]]
"""The type of a function that returns the address at which local mode runs a namespace's ToolServer."""


@dataclass(frozen=True)
class ToolEndpoint:
    """Holds a tool server's current spec, and for whom the gateway calls it."""

    namespace: str
    name: str
    spec: ToolServerSpec
    document: str = field(default="", repr=False)
    """The OpenAPI document in base64, if it comes from a ConfigMap."""
    tenant: str = ""
    agent: str = ""
    caller: str | None = None
    """The run's caller. There is none when the gateway only checks the server."""
    claims: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def of(cls, context: EffectContext, server: McpServer) -> Self:
        actor, catalog = context.actor, context.catalog
        try:
            spec = ToolServerSpec.of(server) if server.url else catalog.tool_server(server.name)
        except HiveletError as error:
            raise HiveletError(Reason.TOOL_ERROR, error.message) from None
        return cls(
            catalog.namespace,
            server.name,
            spec,
            catalog.api_documents.get(server.name, "") if spec.openapi else "",
            catalog.tenant,
            actor.agent,
            actor.origin.name,
            claims_of(actor.child_caller(), catalog.namespace, actor.run.id),
        )

    @property
    def title(self) -> str:
        """Returns the words with which an error names the server."""
        return f"The {'API' if self.spec.openapi else 'MCP server'} `{self.name}`"

    @property
    def key(self) -> str:
        """Returns a digest that two endpoints share only if the server would show them the same tools."""
        user = self.caller if self.spec.acts_as_caller else None
        return digest(self.namespace, self.name, self.agent, user, self.spec.plain(), hash(self.document))


@dataclass(frozen=True)
class ServerClient:
    """Holds an HTTP client that has not been opened yet, and what is needed to explain its errors."""

    url: str
    http: httpx2.AsyncClient
    transport: Transport
    secrets: list[str] = field(repr=False)
    """The secret values that the client sends, which must be redacted from results and errors."""


class ServerClients:
    def __init__(self, secrets: Secrets, egress: Egress, tokens: AccessTokens, commands: CommandAddresses | None):
        self._secrets = secrets
        self._egress = egress
        self._tokens = tokens
        self._commands = commands

    async def _url(self, endpoint: ToolEndpoint) -> str:
        spec = endpoint.spec
        if spec.command and self._commands:
            return f"{await self._commands(endpoint.namespace, endpoint.name)}/mcp"
        service = self._egress.own_address(tool_service_name(endpoint.name), spec.port or BRIDGE_PORT)
        return spec.url or service + (spec.path or "/mcp")

    async def client(
        self,
        endpoint: ToolEndpoint,
        seconds: float,
        *,
        url: str | None = None,
        limit: ReplyLimit = MCP_SERVER,
        signs_in: bool = True,
    ) -> ServerClient:
        """Returns a client for the server or, with `url`, for that address of its API."""
        namespace, spec = endpoint.namespace, endpoint.spec
        egress = self._egress.to_own_services if spec.has_pod else self._egress
        url = await egress.checked(url or await self._url(endpoint), namespace)
        if not spec.has_pod and (urlsplit(url).hostname or "").startswith(tool_service_name("")):
            # Under another name, its tools would escape the rules about them.
            raise HiveletError(Reason.DENIED, "This is the address of a ToolServer. Name that, and give no `url`.")
        headers, secrets = await header_values(self._secrets, namespace, spec.headers if signs_in else [])
        claims = {"sub": "hivelet", "namespace": namespace, **endpoint.claims}
        claims |= {SERVICE_CLAIM: tool_service_name(endpoint.name)} if spec.has_pod else {}
        wanted = None
        if spec.oauth and signs_in and (endpoint.caller or not spec.acts_as_caller):
            resource = None if spec.openapi else url
            wanted = TokenRequest(namespace, endpoint.tenant, endpoint.name, spec.oauth, resource, endpoint.caller)
            # The MCP library would hide an error that first came up in the hook below.
            await self._tokens.get(wanted)
        transport = egress.transport(namespace, endpoint.title, limit)
        http = egress.client(transport, claims, headers, seconds)
        if wanted:
            self._sign_in(http, wanted, secrets)
        return ServerClient(url, http, transport, secrets)

    def _sign_in(self, http: httpx2.AsyncClient, wanted: TokenRequest, secrets: list[str]) -> None:
        async def add_token(request: httpx2.Request) -> None:
            token = await self._tokens.get(wanted)
            secrets.extend({token} - set(secrets))
            request.headers["Authorization"] = f"Bearer {token}"

        async def drop_rejected(response: httpx2.Response) -> None:
            if response.status_code == httpx2.codes.UNAUTHORIZED:
                self._tokens.forget(wanted)

        http.event_hooks["request"].append(add_token)
        http.event_hooks["response"].append(drop_rejected)
