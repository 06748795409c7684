"""Implements `hivelet.Client`, with which a program calls agents through a gateway."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx2
from a2a.client import A2AClientError, ClientCallContext, ClientConfig, ClientFactory, minimal_agent_card
from a2a.client import Client as A2AClient
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import A2AError, InternalError, TaskNotFoundError
from google.protobuf.json_format import MessageToDict

from hivelet import limits
from hivelet.base.values import Json, as_input, as_json
from hivelet.errors import HiveletError, Reason, TaskFailed
from hivelet.protocol.a2a import parts
from hivelet.protocol.a2a.numbers import ExactClient
from hivelet.protocol.api import SESSION_HEADER
from hivelet.protocol.updates import Update

_RESEND_AFTER_SECONDS = (0.2, 1, 2, 4, 8)
_STEADY_SECONDS = 30


@dataclass(frozen=True)
class Run:
    """Holds the state of a run at the moment when it was fetched."""

    id: str
    agent: str
    state: str
    """One of `submitted`, `working`, `input-required`, `completed`, `failed`, `rejected` and `canceled`."""
    result: Any
    files: dict[str, bytes]
    large_files: list[str]
    """The names of the files that are too large for `files`. Fetch them with `Client.download`."""
    error: TaskFailed | None
    question: str | None
    question_id: str | None
    route: dict[str, Any] | None
    """Where a swarm routed the request, with the keys `to`, `by` and `why`."""


@dataclass(frozen=True)
class Session:
    token: str = field(repr=False)
    agent: str
    user: str
    context_id: str
    idle_seconds: int
    history: list[dict[str, str]]


def _session(body: Json) -> Session:
    return Session(*(body[key] for key in ("token", "agent", "user", "contextId", "idleSeconds", "history")))


def _session_header(session: Session | str) -> dict[str, str]:
    # Quoting keeps an invalid token from breaking the header, so it gets the same answer as any unknown token.
    return {SESSION_HEADER: quote(session if isinstance(session, str) else session.token, errors="replace")}


def _run(agent: str, task: a2a.Task) -> Run:
    state = parts.state_of(task)
    text, metadata = parts.text_of(task.status.message), MessageToDict(task.status.message.metadata)
    large = {each.artifact_id: each.name for each in task.artifacts if each.parts[0].url}
    result, files = parts.read_result(
        each.parts for each in task.artifacts if each.artifact_id != parts.DRAFT and each.artifact_id not in large
    )
    error = TaskFailed(metadata["reason"], text.partition(": ")[2]) if "reason" in metadata else None
    question, route = text if "question" in metadata else None, MessageToDict(task.metadata).get("route")
    return Run(
        task.id, agent, state, result, files, list(large.values()), error, question, metadata.get("question"), route
    )


def _result(run: Run) -> Any:
    if run.question is not None:
        raise HiveletError("InputRequired", f"The run {run.id} waits. Use `send` and `answer`. It asks: {run.question}")
    if run.error:
        raise run.error
    return run.result


def _call_context(session: Session | str | None) -> ClientCallContext | None:
    return None if session is None else ClientCallContext(service_parameters=_session_header(session))


def _request(
    input: Any,
    files: Mapping[str, bytes] | None,
    urls: Mapping[str, str] | None = None,
    id: str | None = None,
    **metadata: str | None,
) -> a2a.SendMessageRequest:
    given = as_input(input)
    try:
        # The memoryview makes a string in place of a file's bytes an error. Otherwise it would be sent as a URL.
        sent: dict[str, bytes | str] = {
            **{name: bytes(memoryview(content)) for name, content in (files or {}).items()},
            **(urls or {}),
        }
        message = a2a.Message(message_id=id or uuid.uuid4().hex, role=a2a.ROLE_USER, parts=parts.parts_of(given, sent))
        message.metadata.update({name: value for name, value in metadata.items() if value})
    except (TypeError, ValueError, OverflowError) as error:
        raise HiveletError(Reason.INVALID_INPUT, f"A2A cannot carry the input or a file: {error}.") from None
    return a2a.SendMessageRequest(message=message)


async def _raise_for_status(response: httpx2.Response) -> None:
    if response.is_error:
        await response.aread()
        body = response.json() if response.headers.get("content-type") == "application/json" else {}
        fallback = f"The gateway answered with status {response.status_code}."
        raise HiveletError(body.get("reason", Reason.UNAVAILABLE), body.get("message", fallback))


@contextmanager
def _as_hivelet_errors() -> Iterator[None]:
    try:
        yield
    except (httpx2.HTTPError, A2AClientError, InternalError) as error:
        raise HiveletError(Reason.UNAVAILABLE, f"The gateway does not answer: {error}") from None
    except httpx2.InvalidURL as error:
        raise HiveletError(Reason.INVALID_INPUT, f"The gateway's URL is wrong: {error}") from None
    except A2AError as error:
        raise HiveletError(
            Reason.NOT_FOUND if isinstance(error, TaskNotFoundError) else Reason.INVALID_INPUT, str(error)
        ) from None


def _was_never_sent(error: BaseException | None) -> bool:
    while error and not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.UnsupportedProtocol):
        error = error.__cause__ or error.__context__
    return error is not None


class Client:
    """Calls the agents of one namespace through a gateway.

    Use it with `async with`. Every failure raises a `HiveletError`.
    """

    def __init__(self, url: str, token: str, *, namespace: str = "default") -> None:
        self._url, self._namespace = url.rstrip("/"), quote(namespace, safe="")
        options: dict[str, Any] = {
            "headers": {"Authorization": f"Bearer {token.strip()}"},
            "timeout": httpx2.Timeout(None, connect=10),
            "event_hooks": {"response": [_raise_for_status]},
            "verify": httpx2.create_ssl_context(),
        }
        self._http, self._a2a = httpx2.AsyncClient(**options), ExactClient(**options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._http.aclose()
        await self._a2a.aclose()

    def _client_for(self, agent: str, *, streaming: bool = False) -> A2AClient:
        card = minimal_agent_card(f"{self._url}/a2a/{self._namespace}/{quote(agent, safe='')}", ["JSONRPC"])
        card.capabilities.streaming = True
        return ClientFactory(ClientConfig(streaming=streaming, httpx_client=self._a2a)).create(card)

    async def _send(self, agent: str, request: a2a.SendMessageRequest, session: Session | str | None = None) -> Run:
        """Sends a message, and sends it again if the reply is lost.

        That is safe, because the gateway recognises the message's id.
        """
        failures = 0
        while True:
            begun = time.monotonic()
            try:
                with _as_hivelet_errors():
                    (reply,) = [
                        each
                        async for each in self._client_for(agent).send_message(request, context=_call_context(session))
                    ]
                return _run(agent, reply.task)
            except HiveletError as error:
                if error.reason != Reason.UNAVAILABLE or (not failures and _was_never_sent(error)):
                    raise
                # A long run may outlast several gateways, so the count starts again after a connection that held.
                failures = 1 if time.monotonic() - begun > _STEADY_SECONDS else failures + 1
                if failures > len(_RESEND_AFTER_SECONDS):
                    fix = (
                        f"The run may have started. To be safe, send it again with `id={request.message.message_id!r}`."
                    )
                    raise (
                        error if request.message.task_id else HiveletError(error.reason, f"{error.message} {fix}")
                    ) from None
            await asyncio.sleep(_RESEND_AFTER_SECONDS[failures - 1])

    async def _upload(self, agent: str, file: Path) -> str:
        try:
            with file.open("rb") as opened:

                async def contents() -> AsyncIterator[bytes]:
                    while chunk := await asyncio.to_thread(opened.read, limits.MIB):
                        yield chunk

                headers = {"Content-Length": str(file.stat().st_size)}
                return str((await self._json("POST", "files", agent, content=contents(), headers=headers))["url"])
        except OSError as error:
            raise HiveletError(Reason.INVALID_INPUT, f"{file}: {error.strerror}.") from None

    async def download(self, run: Run, name: str) -> AsyncIterator[bytes]:
        """Streams one of a run's files, whether it is large or not."""
        with _as_hivelet_errors():
            url = f"{self._url}/files/{self._namespace}/{quote(run.agent, safe='')}/{run.id}/{quote(name, safe='')}"
            async with self._http.stream("GET", url) as reply:
                async for chunk in reply.aiter_bytes():
                    yield chunk

    async def send(
        self,
        agent: str,
        input: Any = None,
        *,
        task: str | None = None,
        files: Mapping[str, bytes | Path] | None = None,
        user: str | None = None,
        session: Session | str | None = None,
        wait: bool = True,
        id: str | None = None,
    ) -> Run:
        """Starts a run and returns it. With `wait`, it returns once the run has ended or has a question.

        A file that is given as a `Path` is streamed. Repeating a request with the same `id` returns the same run.
        """
        given = (files or {}).items()
        urls = {name: await self._upload(agent, file) for name, file in given if isinstance(file, Path)}
        request = _request(
            input, {name: file for name, file in given if not isinstance(file, Path)}, urls, id, task=task, user=user
        )
        request.configuration.return_immediately = not wait
        return await self._send(agent, request, session)

    async def call(
        self,
        agent: str,
        input: Any = None,
        *,
        task: str | None = None,
        user: str | None = None,
        session: Session | str | None = None,
        id: str | None = None,
    ) -> Any:
        """Starts a run and returns its result. Raises `TaskFailed` if the run does not complete."""
        return _result(await self.send(agent, input, task=task, user=user, session=session, id=id))

    async def stream(
        self,
        agent: str,
        input: Any = None,
        *,
        task: str | None = None,
        user: str | None = None,
        session: Session | str | None = None,
        id: str | None = None,
    ) -> AsyncIterator[Update]:
        """Works like `call`, but yields progress messages and tokens as they arrive, and then the result."""
        whole = a2a.Task()
        with _as_hivelet_errors():
            async for event in self._client_for(agent, streaming=True).send_message(
                _request(input, None, None, id, task=task, user=user), context=_call_context(session)
            ):
                artifact, status = event.artifact_update.artifact, event.status_update.status
                whole.id = whole.id or event.task.id
                if artifact.artifact_id == parts.DRAFT:
                    yield Update("token", artifact.parts[0].text, begins=not event.artifact_update.append)
                elif artifact.parts:
                    whole.artifacts.append(artifact)
                elif status.state != a2a.TASK_STATE_WORKING:
                    whole.status.CopyFrom(status)
                elif status.message.parts:
                    yield Update("progress", parts.text_of(status.message))
        if not whole.status.state:
            raise HiveletError(Reason.UNAVAILABLE, f"The stream broke off. The run {whole.id} goes on: `get` it.")
        yield Update("result", result=_result(_run(agent, whole)))

    async def answer(self, run: Run, input: Any, *, files: Mapping[str, bytes] | None = None) -> Run:
        """Answers a run's question, and then waits like `send`. For an approval request, answer `yes` or `no`."""
        request = _request(input, files, None, None, question=run.question_id)
        request.message.task_id = run.id
        return await self._send(run.agent, request)

    async def get(self, agent: str, id: str) -> Run:
        with _as_hivelet_errors():
            return _run(agent, await self._client_for(agent).get_task(a2a.GetTaskRequest(id=id, history_length=0)))

    async def cancel(self, run: Run) -> Run:
        with _as_hivelet_errors():
            return _run(run.agent, await self._client_for(run.agent).cancel_task(a2a.CancelTaskRequest(id=run.id)))

    async def _json(self, method: str, area: str, type: str | None = None, **options: Any) -> Json:
        if type == "":
            raise HiveletError(Reason.INVALID_INPUT, "Name the type of an event.")
        url = f"{self._url}/{area}/{self._namespace}/{quote(type or '', safe='')}".removesuffix("/")
        with _as_hivelet_errors():
            return (await self._http.request(method, url, **options)).json()

    async def publish(
        self, type: str, data: Any = None, *, subject: str | None = None, id: str | None = None
    ) -> dict[str, str]:
        """Publishes an event, and returns the id of the run for each agent that handles it.

        Publishing the same `id` again changes nothing.
        """
        event = {"specversion": "1.0", "id": id or uuid.uuid4().hex, "source": "hivelet-client", "type": type}
        body = as_json(event | {"subject": subject, "data": data}, "The event", Reason.INVALID_INPUT)
        headers = {"Content-Type": "application/cloudevents+json"}
        return dict((await self._json("POST", "events", json=body, headers=headers))["runs"])

    async def register_schema(self, type: str, schema: Mapping[str, Any]) -> int:
        """Registers the JSON Schema of an event type, and returns the schema's version."""
        return int((await self._json("POST", "schemas", type, json=dict(schema)))["version"])

    async def get_schema(self, type: str, version: int | None = None) -> dict[str, Any]:
        return dict(
            (await self._json("GET", "schemas", type, params={} if version is None else {"version": version}))["schema"]
        )

    async def list_schemas(self) -> dict[str, int]:
        """Returns the newest schema version of each event type."""
        return dict(await self._json("GET", "schemas"))

    async def start_session(
        self, agent: str, *, user: str = "", idle_seconds: int | None = None, context_id: str | None = None
    ) -> Session:
        """Starts a session. Its token is issued only once, so keep it if you want to resume the session."""
        body = {"agent": agent, "user": user, "idleSeconds": idle_seconds, "contextId": context_id}
        return _session(await self._json("POST", "sessions", json=body))

    async def resume_session(self, session: Session | str) -> Session:
        """Returns the session with its history, and restarts its idle timer."""
        return _session(await self._json("GET", "sessions", headers=_session_header(session)))

    async def rotate_session(self, session: Session | str) -> Session:
        """Returns the session with a new token. The old token stops working."""
        return _session(await self._json("POST", "sessions", "rotate", headers=_session_header(session)))

    async def end_session(self, session: Session | str) -> None:
        """Deletes the session and its conversation."""
        await self._json("DELETE", "sessions", headers=_session_header(session))

    async def export_user(self, user: str) -> list[dict[str, Any]]:
        """Returns the memories and conversations of one of this caller's users."""
        with _as_hivelet_errors():
            reply = await self._http.get(f"{self._url}/memory/{self._namespace}", params={"user": user})
        return [json.loads(line) for line in reply.content.splitlines()]

    async def forget_user(self, user: str) -> dict[str, int]:
        """Deletes a user's memories, conversations and sessions.

        Returns how many were deleted, under the keys `memories` and `conversations`.
        """
        return dict(await self._json("DELETE", "memory", params={"user": user}))
