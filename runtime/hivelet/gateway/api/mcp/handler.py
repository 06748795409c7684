"""Serves a namespace's agents, with their tasks and tools, as an MCP server that keeps no session."""

import mimetypes
import uuid
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from hivelet import __version__, limits
from hivelet.base.pacing import paced, yield_if_slow
from hivelet.base.values import Json, as_json, as_text
from hivelet.errors import HiveletError
from hivelet.gateway.api.files import path_of
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.core.runs import Runs, unknown_run
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.approvals.questions import Approvals
from hivelet.gateway.features.discovery.directory import DirectoryIn
from hivelet.gateway.features.discovery.routes import search
from hivelet.gateway.http.bodies import Body, with_body
from hivelet.gateway.http.errors import explained
from hivelet.gateway.http.replies import Outgoing
from hivelet.gateway.http.request_limits import RequestLimits
from hivelet.gateway.storage.database import OUTAGES
from hivelet.protocol.signatures import TEXT_REQUEST

# The official client drops an event of over 1 MiB, and with it the whole result.
_FILES_BYTES = limits.MIB // 2
_MEDIA_TYPES = {
    **{f".{name}": f"image/{name}" for name in ("png", "jpeg", "gif", "webp")},
    ".jpg": "image/jpeg",
    ".wav": "audio/wav",
    ".mp3": "audio/mpeg",
}
_DISCOVER = types.Tool(
    name="hivelet_discover",
    description="Finds the agents that are up, the best fit first. Each is a tool of its name.",
    input_schema={
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "What is to be done."},
            "skill": {"type": "string", "description": "The id of a skill, or a task's name, that it must have."},
            "event": {"type": "string", "description": "The type of an event that it must consume."},
            "limit": {"type": "integer", "minimum": 1, "default": 10},
        },
    },
)
_RESUME = types.Tool(
    name="hivelet_resume",
    description="Goes on with a run that stopped for a question or an approval, and gives its result.",
    input_schema={
        "type": "object",
        "properties": {"run": {"type": "string"}, "answer": {"type": "string", "description": "The user's answer."}},
        "required": ["run"],
    },
)


def _text_result(text: str, *, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)


async def _value_result(value: Json, outgoing: Outgoing) -> types.CallToolResult:
    await yield_if_slow()
    result = _text_result(outgoing.value(as_text(value)))
    if isinstance(value, dict):
        result.structured_content = dict(outgoing.value(value).as_object())
    await outgoing.serialize_values()
    return result


def _media(files: dict[str, bytes]) -> Iterator[types.ImageContent | types.AudioContent]:
    """Yields the pictures and sounds again while there is room, in the form that a client shows to its model."""
    room = _FILES_BYTES - sum(map(len, files.values()))
    for path, content in files.items():
        if (kind := _MEDIA_TYPES.get(PurePosixPath(path).suffix.lower())) and 0 < len(content) <= room:
            room, data = room - len(content), b64encode(content).decode()
            yield (types.ImageContent if kind.startswith("image/") else types.AudioContent)(data=data, mime_type=kind)


async def _result(view: RunView, files: dict[str, bytes], namespace: str, outgoing: Outgoing) -> types.CallToolResult:
    if view.outcome is None:
        question, resume = view.questions[0], f'call `{_RESUME.name}` with the run "{view.id}.{view.questions[0].id}"'
        if question.needs:
            return _text_result(
                f"{question.text}\n\nNot done yet: a person must run `hivelet approve {question.id}`. Then {resume}."
            )
        return _text_result(
            f"{question.text}\n\nNot done yet: put this question to the user, and {resume} and their answer."
        )
    if error := view.outcome.error:
        return _text_result(f"{error.reason}: {error.message}", failed=True)
    result = await _value_result(view.outcome.value, outgoing)
    for path, content in files.items():
        uri, kind = f"hivelet://{view.id}/{quote(path)}", mimetypes.guess_type(path)[0]
        blob = types.BlobResourceContents(uri=uri, mime_type=kind, blob=b64encode(content).decode())
        result.content.append(types.EmbeddedResource(type="resource", resource=blob))
    for path in sorted(view.files.keys() - files.keys()):
        text = f"`{path}` is too large to send. Get {path_of(namespace, view, path)} from the gateway."
        result.content.append(types.TextContent(type="text", text=text))
    result.content.extend(_media(files))
    return result


@dataclass(frozen=True)
class McpHandler:
    catalogs: Catalogs
    runs: Runs
    approvals: Approvals
    directory_in: DirectoryIn
    principal: Principal
    outgoing: Outgoing
    arguments: list[dict[str, Json]]
    """The call's arguments, which were taken out of the request before the library saw it."""

    async def list_tools(self, context: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
        catalog, names = self.principal.catalog, await self.principal.callable()
        registrations, tools = await self.catalogs.wait_for_registrations(catalog, names), []
        for name in names:
            registration = registrations.get(name)
            schema = registration.main if registration and registration.main else TEXT_REQUEST
            if registration is None or registration.has_main:
                description = catalog.describe(name) or f"Asks {name}."
                tools.append(types.Tool(name=name, description=description, input_schema=schema))
            tools += [
                types.Tool(name=f"{name}__{each.name}", description=each.description, input_schema=each.parameters)
                for each in (registration.entries if registration else [])
            ]
        return types.ListToolsResult(tools=[*tools, _DISCOVER, _RESUME] if tools else [])

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        return await paced(self._call(context, params))

    async def _call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        runs = self.runs
        arguments = self.arguments.pop() if self.arguments else params.arguments or {}
        try:
            if params.name == _DISCOVER.name:
                found = await search(self.directory_in, self.principal, arguments)
                return await _value_result({"agents": as_json(found, "What was found")}, self.outgoing)
            start = (
                self._resume(runs, arguments)
                if params.name == _RESUME.name
                else self._start(runs, params.name, arguments)
            )
            id, after = await start
            del arguments
            RequestLimits.current().set_body_bytes(0)
            async for updates, view in runs.follow(id, after=after):
                for update in updates:
                    if update.kind == "progress":
                        await context.session.report_progress(update.number, message=update.text)
                if view.halted:
                    break
            files = await runs.small_files(view, _FILES_BYTES)
            return await _result(view, files, self.principal.catalog.namespace, self.outgoing)
        except (HiveletError, HTTPException) as error:
            return _text_result(str(error) if isinstance(error, HiveletError) else error.detail, failed=True)
        except OUTAGES as error:
            return _text_result(": ".join(explained(error)[1:]), failed=True)

    async def _start(self, runs: Runs, tool: str, arguments: dict[str, Json]) -> tuple[str, int]:
        name, _, entry = tool.partition("__")
        await self.principal.must(name, "call")
        await runs.submit(
            Submission(id := uuid.uuid4().hex, name, self.principal.caller.origin, arguments, entry=entry or None)
        )
        return id, 0

    async def _resume(self, runs: Runs, arguments: dict[str, Json]) -> tuple[str, int]:
        id, _, question = str(arguments.get("run")).partition(".")
        view = await runs.find(id)
        if view is None or not await self.principal.may_access_run(view.caller, view.target):
            raise unknown_run()
        # This answers only text questions, because the model that called the tool must not approve its own action.
        answer = as_text(arguments["answer"]) if "answer" in arguments else None
        await self.approvals.resume(view, question, answer)
        return view.id, view.logged


async def _without_arguments(request: Request) -> tuple[Request, list[dict[str, Json]]]:
    """Takes a tool call's arguments out of the request, and returns both.

    The library would traverse large arguments several times without yielding, and keep them until the run has ended.
    """
    body, arguments = await Body.read(request, limits.JSON_BODY_BYTES), []
    if body.error:
        return with_body(request, b"{"), []
    await body.restore()
    params = body.value.get("params") if isinstance(body.value, dict) else None
    if isinstance(params, dict) and isinstance(params.get("arguments"), dict) and params.get("name") != _DISCOVER.name:
        arguments, params["arguments"] = [params["arguments"]], {}
    return with_body(request, body.remainder("its `arguments`")), arguments


async def serve(
    catalogs: Catalogs,
    runs: Runs,
    approvals: Approvals,
    directory_in: DirectoryIn,
    principal: Principal,
    scope: Scope,
    receive: Receive,
    send: Send,
) -> None:
    request, arguments = await _without_arguments(Request(scope, receive))
    handler = McpHandler(catalogs, runs, approvals, directory_in, principal, Outgoing(), arguments)
    server = Server("hivelet", version=__version__, on_list_tools=handler.list_tools, on_call_tool=handler.call_tool)
    sessions = StreamableHTTPSessionManager(server, stateless=True)
    async with sessions.run():
        await sessions.handle_request(
            request.scope, request.receive, handler.outgoing.sender(RequestLimits.current(), send)
        )
