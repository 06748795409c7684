"""A small client for a gateway."""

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
from hivelet.protocol import a2a_parts as parts
from hivelet.protocol.a2a_numbers import ExactClient
from hivelet.protocol.api import SESSION_HEADER
from hivelet.protocol.updates import Update

_RESEND_AFTER_SECONDS = (0.2, 1, 2, 4, 8)
_STEADY_SECONDS = 30


@dataclass(frozen=True)
class Run:
    id: str
    agent: str
    state: str
    """`submitted`, `working`, `input-required`, `completed`, `failed`, `rejected` or `canceled`."""
    result: Any
    files: dict[str, bytes]
    large_files: list[str]
    """Those that are not in `files`. `Client.download` gets them."""
    error: TaskFailed | None
    question: str | None
    question_id: str | None
    route: dict[str, Any] | None
    """Where a swarm sent the request: `to`, `by` and `why`."""


@dataclass(frozen=True)
class Session:
    token: str = field(repr=False)
    agent: str
    user: str
    context_id: str
    idle_seconds: int
    history: list[dict[str, str]]


def _session(said: Json) -> Session:
    return Session(*(said[key] for key in ("token", "agent", "user", "contextId", "idleSeconds", "history")))


def _showing(session: Session | str) -> dict[str, str]:
    # Quoted, a string that is no token gets the same answer as any other, and cannot break the header.
    return {SESSION_HEADER: quote(session if isinstance(session, str) else session.token, errors="replace")}


def _run(agent: str, task: a2a.Task) -> Run:
    state = parts.state_of(task)
    said, about = parts.text_of(task.status.message), MessageToDict(task.status.message.metadata)
    large = {each.artifact_id: each.name for each in task.artifacts if each.parts[0].url}
    result, files = parts.read_result(
        each.parts for each in task.artifacts if each.artifact_id != parts.DRAFT and each.artifact_id not in large
    )
    error = TaskFailed(about["reason"], said.partition(": ")[2]) if "reason" in about else None
    question, route = said if "question" in about else None, MessageToDict(task.metadata).get("route")
    return Run(
        task.id, agent, state, result, files, list(large.values()), error, question, about.get("question"), route
    )


def _result(run: Run) -> Any:
    if run.question is not None:
        raise HiveletError("InputRequired", f"The run {run.id} waits. Use `send` and `answer`. It asks: {run.question}")
    if run.error:
        raise run.error
    return run.result


def _within(session: Session | str | None) -> ClientCallContext | None:
    return None if session is None else ClientCallContext(service_parameters=_showing(session))


def _request(
    input: Any,
    files: Mapping[str, bytes] | None,
    urls: Mapping[str, str] | None = None,
    id: str | None = None,
    **metadata: str | None,
) -> a2a.SendMessageRequest:
    given = as_input(input)
    try:
        # Through a memoryview, so that text in a file's place is an error, and not a URL.
        sent: dict[str, bytes | str] = {
            **{name: bytes(memoryview(content)) for name, content in (files or {}).items()},
            **(urls or {}),
        }
        message = a2a.Message(message_id=id or uuid.uuid4().hex, role=a2a.ROLE_USER, parts=parts.parts_of(given, sent))
        message.metadata.update({name: value for name, value in metadata.items() if value})
    except (TypeError, ValueError, OverflowError) as error:
        raise HiveletError(Reason.INVALID_INPUT, f"A2A cannot carry the input or a file: {error}.") from None
    return a2a.SendMessageRequest(message=message)


async def _refuse(response: httpx2.Response) -> None:
    if response.is_error:
        await response.aread()
        said = response.json() if response.headers.get("content-type") == "application/json" else {}
        fallback = f"The gateway answered with status {response.status_code}."
        raise HiveletError(said.get("reason", Reason.UNAVAILABLE), said.get("message", fallback))


@contextmanager
def _our_errors() -> Iterator[None]:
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
    """Use it with `async with`. All that goes wrong is a `HiveletError`."""

    def __init__(self, url: str, token: str, *, namespace: str = "default") -> None:
        self._url, self._namespace = url.rstrip("/"), quote(namespace, safe="")
        options: dict[str, Any] = {
            "headers": {"Authorization": f"Bearer {token.strip()}"},
            "timeout": httpx2.Timeout(None, connect=10),
            "event_hooks": {"response": [_refuse]},
            "verify": httpx2.create_ssl_context(),
        }
        self._http, self._a2a = httpx2.AsyncClient(**options), ExactClient(**options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._http.aclose()
        await self._a2a.aclose()

    def _at(self, agent: str, *, streaming: bool = False) -> A2AClient:
        card = minimal_agent_card(f"{self._url}/a2a/{self._namespace}/{quote(agent, safe='')}", ["JSONRPC"])
        card.capabilities.streaming = True
        return ClientFactory(ClientConfig(streaming=streaming, httpx_client=self._a2a)).create(card)

    async def _send(self, agent: str, request: a2a.SendMessageRequest, session: Session | str | None = None) -> Run:
        """The gateway knows a message by its id, so one whose reply was lost is sent again."""
        failures = 0
        while True:
            begun = time.monotonic()
            try:
                with _our_errors():
                    (reply,) = [each async for each in self._at(agent).send_message(request, context=_within(session))]
                return _run(agent, reply.task)
            except HiveletError as error:
                if error.reason != Reason.UNAVAILABLE or (not failures and _was_never_sent(error)):
                    raise
                # A long run may outlast several gateways.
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
        """Streams any of a run's files."""
        with _our_errors():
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
        """Starts a run and, with `wait`, gives it once it has ended or has a question. A `Path` is streamed.

        The same request with the same `id` gives the same run.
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
        """Gives the result. A run that does not complete raises `TaskFailed`."""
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
        """Like `call`, with the progress and tokens on the way."""
        whole = a2a.Task()
        with _our_errors():
            async for event in self._at(agent, streaming=True).send_message(
                _request(input, None, None, id, task=task, user=user), context=_within(session)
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
        """Answers a run's question, with `yes` or `no` for an approval, and waits like `send`."""
        request = _request(input, files, None, None, question=run.question_id)
        request.message.task_id = run.id
        return await self._send(run.agent, request)

    async def get(self, agent: str, id: str) -> Run:
        with _our_errors():
            return _run(agent, await self._at(agent).get_task(a2a.GetTaskRequest(id=id, history_length=0)))

    async def cancel(self, run: Run) -> Run:
        with _our_errors():
            return _run(run.agent, await self._at(run.agent).cancel_task(a2a.CancelTaskRequest(id=run.id)))

    async def _json(self, method: str, area: str, type: str | None = None, **options: Any) -> Json:
        if type == "":
            raise HiveletError(Reason.INVALID_INPUT, "Name the type of an event.")
        url = f"{self._url}/{area}/{self._namespace}/{quote(type or '', safe='')}".removesuffix("/")
        with _our_errors():
            return (await self._http.request(method, url, **options)).json()

    async def publish(
        self, type: str, data: Any = None, *, subject: str | None = None, id: str | None = None
    ) -> dict[str, str]:
        """Gives the run of each agent that handles the event. Publishing an `id` again changes nothing."""
        event = {"specversion": "1.0", "id": id or uuid.uuid4().hex, "source": "hivelet-client", "type": type}
        body = as_json(event | {"subject": subject, "data": data}, "The event", Reason.INVALID_INPUT)
        headers = {"Content-Type": "application/cloudevents+json"}
        return dict((await self._json("POST", "events", json=body, headers=headers))["runs"])

    async def register_schema(self, type: str, schema: Mapping[str, Any]) -> int:
        """Gives its version."""
        return int((await self._json("POST", "schemas", type, json=dict(schema)))["version"])

    async def get_schema(self, type: str, version: int | None = None) -> dict[str, Any]:
        return dict(
            (await self._json("GET", "schemas", type, params={} if version is None else {"version": version}))["schema"]
        )

    async def list_schemas(self) -> dict[str, int]:
        """Each type, with its newest version."""
        return dict(await self._json("GET", "schemas"))

    async def start_session(
        self, agent: str, *, user: str = "", idle_seconds: int | None = None, context_id: str | None = None
    ) -> Session:
        """Its token is given out this once: keep it to resume the session."""
        body = {"agent": agent, "user": user, "idleSeconds": idle_seconds, "contextId": context_id}
        return _session(await self._json("POST", "sessions", json=body))

    async def resume_session(self, session: Session | str) -> Session:
        """Gives it with its history, and restarts its idle time."""
        return _session(await self._json("GET", "sessions", headers=_showing(session)))

    async def rotate_session(self, session: Session | str) -> Session:
        """Gives it with a new token. The old one is good no more."""
        return _session(await self._json("POST", "sessions", "rotate", headers=_showing(session)))

    async def end_session(self, session: Session | str) -> None:
        """Deletes it, with its conversation."""
        await self._json("DELETE", "sessions", headers=_showing(session))

    async def export_user(self, user: str) -> list[dict[str, Any]]:
        """The memories and conversations of one of this caller's users."""
        with _our_errors():
            reply = await self._http.get(f"{self._url}/memory/{self._namespace}", params={"user": user})
        return [json.loads(line) for line in reply.content.splitlines()]

    async def forget_user(self, user: str) -> dict[str, int]:
        """Deletes them, with the user's sessions, and gives the number of `memories` and of `conversations`."""
        return dict(await self._json("DELETE", "memory", params={"user": user}))
