"""Remote tools, over MCP. Each request has a session of its own, so a server's restart breaks nothing."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

from cachetools import TTLCache

from hivelet import limits
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.guardian.decisions import Actor
from hivelet.link.chat import Signature
from hivelet.link.records import Outcome
from hivelet.resources.tools import McpServer
from hivelet.services.egress import Egress
from hivelet.services.secrets import Secrets, redacted
from hivelet.values import Json, as_json

_LISTING_SECONDS = 30


class McpTools:
    def __init__(self, secrets: Secrets, egress: Egress) -> None:
        self._secrets = secrets
        self._egress = egress
        self._listings: TTLCache[tuple[str, str, str], dict[str, Signature]] = TTLCache(1024, _LISTING_SECONDS)
        # Its messages quote URLs and whatever a server sent. What matters in them reaches the task as its error.
        logging.getLogger("mcp").setLevel(logging.CRITICAL + 1)

    async def _headers(self, namespace: str, server: McpServer) -> tuple[dict[str, str], list[str]]:
        """The headers, and the secrets in them."""
        headers, secrets = {}, []
        for header in server.headers:
            value = header.value or ""
            if header.secret:
                secrets.append(value := (await self._secrets.get(namespace, header.secret)).strip())
                if not (value and value.isascii() and value.isprintable()):
                    message = f"The Secret `{header.secret.name}` must hold one line of ASCII for `{header.name}`."
                    raise HiveletError(Reason.SECRET_MISSING, message)
            headers[header.name] = header.prefix + value
        return headers, secrets

    @asynccontextmanager
    async def _session(self, actor: Actor, server: McpServer, seconds: int) -> AsyncIterator[tuple[Any, list[str]]]:
        namespace = actor.run.namespace
        url = await self._egress.checked(server.url, namespace)
        headers, secrets = await self._headers(namespace, server)
        mcp = await asyncio.to_thread(import_module, "mcp")
        claims = {"sub": actor.origin.name, "chain": [*actor.origin.chain, actor.agent], "namespace": namespace}
        claims |= {"run": actor.run.id, "user": actor.origin.user}
        try:
            async with asyncio.timeout(seconds), self._egress.client(claims, headers, seconds) as http:
                transport = import_module("mcp.client.streamable_http").streamable_http_client(url, http_client=http)
                async with mcp.Client(transport, validate_tool_results=False, cache=None) as client:
                    yield client, secrets
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            if isinstance(cause, HiveletError):
                raise cause from None
            said = f"no reply in {seconds} s" if isinstance(cause, TimeoutError) else str(cause) or type(cause).__name__
            message = f"The MCP server `{server.name}` failed: {redacted(said, [*secrets, url])}"
            raise HiveletError(Reason.TOOL_ERROR, message) from None

    async def listed(self, actor: Actor, server: McpServer) -> dict[str, Signature]:
        key = (actor.run.namespace, actor.agent, server.model_dump_json())
        if (found := self._listings.get(key)) is not None:
            return found
        found, cursor = {}, None
        async with self._session(actor, server, _LISTING_SECONDS) as (client, _):
            while True:
                page = await client.list_tools(cursor=cursor)
                for tool in page.tools:
                    described = {"description": tool.description or "", "parameters": tool.input_schema}
                    found[tool.name] = Signature(name=tool.name, **described)
                if len(found) > limits.SERVER_TOOLS:
                    message = f"The MCP server `{server.name}` has over {limits.SERVER_TOOLS} tools."
                    raise HiveletError(Reason.TOO_LARGE, message)
                if not (cursor := page.next_cursor):
                    break
        self._listings[key] = found
        return found

    async def check(self, actor: Actor, server: McpServer, name: str, args: dict[str, Any]) -> None:
        tools = await self.listed(actor, server)
        if name not in tools:
            raise HiveletError(Reason.NOT_FOUND, f"`{server.name}` has no tool `{name}`. {suggest(name, tools)}")
        if wrong := _misfit(tools[name].parameters, args):
            raise HiveletError(Reason.INVALID_INPUT, f"Wrong arguments for `{server.name}/{name}`: {wrong[:500]}.")

    async def call(self, actor: Actor, server: McpServer, name: str, args: dict[str, Any]) -> Outcome:
        sent, outcome = False, None
        try:
            async with self._session(actor, server, limits.TOOL_SECONDS) as (client, secrets):
                sent = True
                outcome = _outcome(f"{server.name}/{name}", await client.call_tool(name, args), secrets)
        except HiveletError as error:
            unknown = sent and error.reason == Reason.TOOL_ERROR
            note = " The call may or may not have had its effect." if unknown else ""
            return outcome or Outcome.failed(Reason.OUTCOME_UNKNOWN if unknown else error.reason, error.message + note)
        return outcome


def _misfit(schema: dict[str, Any], args: dict[str, Any]) -> str | None:
    # Imported with MCP, which needs them too.
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry

    try:
        # With an empty registry, no `$ref` is fetched.
        validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        error = exceptions.best_match(validator.iter_errors(args))
    except Exception as broken:
        return f"the tool's schema cannot be applied ({type(broken).__name__})"
    return error and ": ".join(filter(None, [".".join(map(str, error.absolute_path)), error.message]))


def _outcome(tool: str, result: Any, secrets: list[str]) -> Outcome:
    text = "\n".join(getattr(part, "text", f"[{part.type}]") for part in result.content)
    if result.is_error:
        return Outcome.failed(Reason.TOOL_ERROR, f"`{tool}` failed: {redacted(text, secrets)}")
    value: Json = text if result.structured_content is None else result.structured_content
    if isinstance(value, dict) and list(value) == ["result"]:
        # How the official servers wrap what is not an object.
        value = value["result"]
    return Outcome(value=_without(as_json(value, f"The result of `{tool}`"), secrets))


def _without(value: Json, secrets: list[str]) -> Json:
    if isinstance(value, dict):
        return {redacted(key, secrets): _without(child, secrets) for key, child in value.items()}
    if isinstance(value, list):
        return [_without(child, secrets) for child in value]
    return redacted(value, secrets) if isinstance(value, str) else value
