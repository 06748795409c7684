"""Runs one task on an external agent, over A2A. Each message and each answer is recorded in the task's journal."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

import httpx2
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import TaskNotFoundError

from hivelet import limits
from hivelet.base.redaction import redacted, redacted_json
from hivelet.base.values import Json, digest
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.core.effects import EffectDispatcher
from hivelet.gateway.core.files import files_of
from hivelet.gateway.core.leases import Leases
from hivelet.gateway.core.records.tasks import WorkerInfo
from hivelet.gateway.core.stores.files import FileStore
from hivelet.gateway.core.stores.tasks import TaskStore
from hivelet.gateway.features.external_agents.large_values import LargeValueClient
from hivelet.gateway.outbound.egress import Egress, claims_of
from hivelet.gateway.outbound.reply_limits import CARD, EXTERNAL_AGENT
from hivelet.gateway.outbound.secrets import Secrets, header_values
from hivelet.gateway.storage.database import LeaseLost
from hivelet.protocol.a2a import parts
from hivelet.protocol.a2a.numbers import ExactClient
from hivelet.protocol.files import File, check_file_count, check_file_size, check_path
from hivelet.protocol.journal import EffectSignature, Outcome
from hivelet.protocol.worker.effects import Ask, Commit, Effect, Progress, ReadValue, WriteValue
from hivelet.protocol.worker.link import Assignment
from hivelet.protocol.worker.requests import Park, Upload
from hivelet.resources.catalog import service_name

T = TypeVar("T")
_HEADER = EffectSignature(kind="a2a", name="", digest="")
_PAUSES = (0.2, 0.5, 1, 2, 4, 8)
_TRANSIENT_STATUSES = (408, 429)
_IN_PROGRESS = (a2a.TASK_STATE_UNSPECIFIED, a2a.TASK_STATE_SUBMITTED, a2a.TASK_STATE_WORKING)
_CARD_SECONDS = 10
_REPLY_SECONDS = 3_600
_QUESTION_SECONDS = 7 * 86_400
_STALE_SECONDS = 5


@dataclass(frozen=True)
class ExternalServices:
    """Holds the services that the gateway needs in order to act as the worker of an external agent."""

    catalogs: Catalogs
    tasks: TaskStore
    files: FileStore
    leases_of: Callable[[WorkerInfo], Leases]
    effects: EffectDispatcher
    secrets: Secrets
    egress: Egress


class ExternalTask:
    """Makes one attempt at an external agent's task.

    Each turn N has its own journal keys: `N.0` is written before the message is sent, `N.1` holds the remote task's
    ids, `N.2` holds the caller's answer to a question, and the keys under `N.3` hold progress.
    """

    def __init__(self, services: ExternalServices, worker: WorkerInfo, assignment: Assignment) -> None:
        self._services = services
        self._egress = services.egress
        self._worker = worker
        self._leases = services.leases_of(worker)
        self._assignment = assignment
        self._lease = assignment.lease
        self._secret_values: list[str] = []
        self._http: LargeValueClient
        self._remote: dict[str, Json] = {}
        """The external agent's own ids for the task and its context. It is empty unless that task is open."""

    def _error(self, reason: str, what: str, error: Exception) -> HiveletError:
        detail = redacted(str(error) or type(error).__name__, self._secret_values)
        return HiveletError(reason, f"The agent `{self._worker.pool}` {what}: {detail}")

    async def _read_with_retries(self, read: Callable[[], Awaitable[T]]) -> T:
        """Makes a read-only request, and retries it for long enough to outlast a restart of the agent."""
        for pause in (*_PAUSES, None):
            try:
                return await read()
            except TaskNotFoundError as error:
                raise self._error(Reason.OUTCOME_UNKNOWN, "no longer has its task", error) from None
            except HiveletError as error:
                # A Service that is being replaced has no address for a moment.
                if pause is None or error.reason != Reason.UNAVAILABLE:
                    raise
                await asyncio.sleep(pause)
            except Exception as error:
                status = (
                    cause.response.status_code if isinstance(cause := error.__cause__, httpx2.HTTPStatusError) else 0
                )
                refused = 400 <= status < 500 and status not in _TRANSIENT_STATUSES
                if pause is None or refused:
                    raise self._error(Reason.UNAVAILABLE, "does not answer", error) from None
                await asyncio.sleep(pause)
        raise AssertionError

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[Client]:
        namespace, name = self._worker.namespace, self._worker.pool.owner
        spec = (await self._services.catalogs.get(namespace)).agents[name].a2a
        if spec is None:
            raise LeaseLost
        url = await self._egress.checked(
            spec.url or self._egress.own_address(service_name(name), spec.port or 0), namespace
        )
        headers, self._secret_values = await header_values(self._services.secrets, namespace, spec.headers)
        origin = self._assignment.task_config.origin
        claims = claims_of(origin, namespace, await self._services.tasks.run_of(self._worker.tenant, self._lease.task))
        transport = partial(self._egress.transport, namespace, f"The agent `{name}`")
        async with self._egress.client(transport(CARD), claims, headers, _CARD_SECONDS, ExactClient) as http:
            card = await self._read_with_retries(A2ACardResolver(http, url).get_agent_card)
        async with self._egress.client(
            transport(EXTERNAL_AGENT), claims, headers, _REPLY_SECONDS, LargeValueClient
        ) as http:
            assert isinstance(http, LargeValueClient)
            self._http = http
            # Only the path and query of the card's URL are used. The headers must reach no host but the manifest's, and
            # a card that is served from a pod often names `localhost`.
            for each in card.supported_interfaces:
                named = urlsplit(each.url)
                each.url = urlsplit(url)._replace(path=named.path, query=named.query).geturl()
            bindings = ["JSONRPC", "HTTP+JSON"]
            config = ClientConfig(
                streaming=False, polling=True, httpx_client=http, supported_protocol_bindings=bindings
            )
            try:
                client = ClientFactory(config).create(card)
            except ValueError as error:
                raise self._error(Reason.AGENT_ERROR, "offers neither JSON-RPC nor REST", error) from None
            yield client

    def _recorded(self, key: str) -> Outcome | None:
        entry = self._assignment.journal.get(key)
        return entry.outcome if entry else None

    async def _perform(self, kind: type[Effect], key: str, **fields: Json) -> Outcome:
        async def park() -> None:
            if await self._leases.park(Park(lease=self._lease, waiting=[key])):
                raise LeaseLost

        return await self._services.effects.perform(
            self._worker, kind(lease=self._lease, key=key, header=_HEADER, **fields), park
        )

    async def _contents(self, files: Mapping[str, File]) -> dict[str, bytes]:
        if (size := sum(file.size for file in files.values())) > limits.INPUT_FILES_BYTES:
            message = f"An agent on another framework takes {limits.mib(limits.INPUT_FILES_BYTES)} of files."
            raise HiveletError(Reason.TOO_LARGE, message)
        await self._http.reserve_memory(size)
        tenant = self._worker.tenant
        return await self._services.files.contents(
            tenant, await self._services.tasks.run_of(tenant, self._lease.task), files
        )

    async def _send(self, client: Client, turn: int, outgoing: Outcome) -> a2a.StreamResponse:
        if self._recorded(f"{turn}.0"):
            message = "The gateway died while it sent the message, which may or may not have had its effect."
            raise HiveletError(Reason.OUTCOME_UNKNOWN, message)
        task_input, user = self._assignment.task_input, self._assignment.task_config.origin.user
        # The reply should have no history, which would send the message's own files back.
        request = a2a.SendMessageRequest(configuration=a2a.SendMessageConfiguration(history_length=0))
        request.message.CopyFrom(
            a2a.Message(message_id=digest(self._lease.task, turn), role=a2a.ROLE_USER, **self._remote)
        )
        request.message.parts.extend(
            await self._http.parts_of(
                outgoing.value, await self._contents(outgoing.files), f"The agent `{self._worker.pool}`"
            )
        )
        if self._assignment.task_config.chat and not self._remote:
            request.message.context_id = (await self._perform(ReadValue, "0.4", name="context", session=True)).value[
                0
            ] or ""
        metadata = {"user": user, "task": task_input.entry, "event": task_input.event and task_input.event.type}
        request.message.metadata.update({name: value for name, value in metadata.items() if value})
        await self._perform(Commit, f"{turn}.0", outcome=Outcome())
        await self._services.tasks.wait_for_replica(self._worker, self._lease, f"{turn}.0")
        try:
            (reply,) = [each async for each in client.send_message(request)]
        except HiveletError:
            raise
        except Exception as error:
            broken = isinstance(error.__cause__, httpx2.TransportError)
            raise self._error(Reason.OUTCOME_UNKNOWN if broken else Reason.AGENT_ERROR, "failed", error) from None
        return reply

    async def _poll(
        self, client: Client, turn: int, task: a2a.Task | None, old_status: a2a.TaskStatus | None
    ) -> a2a.Task:
        """Polls the remote task until it ends or asks a question, and reports its progress meanwhile.

        Polling is used because every A2A server supports it. Just after an answer, the task may still show the old
        question, so `old_status` is ignored for a few seconds.
        """
        get_request, pause, reported, begun = (
            a2a.GetTaskRequest(id=self._remote["task_id"], history_length=0),
            0.02,
            "",
            time.monotonic(),
        )
        for number in itertools.count():
            task = task or await self._read_with_retries(lambda: client.get_task(get_request))
            stale = task.status == old_status and time.monotonic() - begun < _STALE_SECONDS
            if task.status.state not in _IN_PROGRESS and not stale:
                break
            if (text := parts.text_of(task.status.message)) not in ("", reported) and not stale:
                await self._perform(
                    Progress,
                    f"{turn}.3.{self._lease.fence}.{number}",
                    text=redacted(reported := text, self._secret_values),
                )
            await asyncio.sleep(pause := min(pause * 1.5, 1))
            task = None
        assert task is not None
        return task

    async def _store_result(self, value: Json, files: dict[str, bytes]) -> Outcome:
        self._remote, files = {}, self._http.contents(files)
        check_file_count(len(files))
        try:
            stored = {check_path(path): file for path, file in (await files_of(files)).items()}
        except ValueError as error:
            raise self._error(Reason.INVALID_OUTPUT, "gave a file that cannot be kept", error) from None
        for path, file in stored.items():
            check_file_size(path, file.size, self._services.files.file_bytes)
        await self._leases.upload(Upload(lease=self._lease, contents=list(files.values())))
        return Outcome(value=redacted_json(value, self._secret_values), files=stored)

    async def run(self) -> Outcome:
        """Sends the task's input, relays the agent's questions to the caller, and returns the final outcome."""
        task_input, old_status = self._assignment.task_input, None
        outgoing = Outcome(value=task_input.input, files={**self._assignment.inputs, **task_input.files})
        async with self._client() as client:
            for turn in itertools.count():
                task = None
                if not (sent := self._recorded(f"{turn}.1")):
                    reply = await self._send(client, turn, outgoing)
                    if self._assignment.task_config.chat and (
                        context := reply.task.context_id or reply.message.context_id
                    ):
                        # The agent keeps its own conversation, under a context id that it chose.
                        await self._perform(WriteValue, "0.5", name="context", value=context, session=True)
                    if not reply.HasField("task"):
                        return await self._store_result(*parts.read_result([reply.message.parts]))
                    task = reply.task
                    sent = Outcome(value={"task_id": task.id, "context_id": task.context_id})
                self._remote = sent.value
                await self._perform(Commit, f"{turn}.1", outcome=sent)
                if not (answer := self._recorded(f"{turn}.2")):
                    task = await self._poll(client, turn, task, old_status)
                    if task.status.state != a2a.TASK_STATE_INPUT_REQUIRED:
                        return await self._final_outcome(task)
                    text = (
                        redacted(parts.text_of(task.status.message), self._secret_values)[:100_000]
                        or "The agent needs more input."
                    )
                    answer = await self._perform(Ask, f"{turn}.2", text=text, seconds=_QUESTION_SECONDS)
                if (outgoing := answer).error:
                    return outgoing
                if not self._recorded(f"{turn + 1}.0"):
                    get_request = a2a.GetTaskRequest(id=self._remote["task_id"], history_length=0)
                    old_status = (await self._read_with_retries(partial(client.get_task, get_request))).status
        raise AssertionError

    async def _final_outcome(self, task: a2a.Task) -> Outcome:
        if task.status.state == a2a.TASK_STATE_COMPLETED:
            groups = [artifact.parts for artifact in task.artifacts] or [task.status.message.parts]
            return await self._store_result(*parts.read_result(groups))
        self._remote = {}
        state = parts.state_of(task)
        text = redacted(parts.text_of(task.status.message), self._secret_values)
        return Outcome.failed(Reason.AGENT_ERROR, f"The task of `{self._worker.pool}` is {state}. {text}".strip())

    async def cancel_remote(self) -> None:
        """Asks the agent to cancel its task, because nobody wants the result any more. Any failure is ignored."""
        with suppress(Exception):
            if self._remote:
                async with asyncio.timeout(10), self._client() as client:
                    await client.cancel_task(a2a.CancelTaskRequest(id=self._remote["task_id"]))
