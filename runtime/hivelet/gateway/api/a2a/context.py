"""Holds the state of one authenticated A2A request, and converts Hivelet's errors to A2A's."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from a2a.server.context import ServerCallContext
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from starlette.exceptions import HTTPException

from hivelet import limits
from hivelet.base.pacing import yield_if_slow
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.api.a2a import convert
from hivelet.gateway.api.a2a.incoming import Incoming
from hivelet.gateway.api.files import path_of
from hivelet.gateway.auth.identity import Principal, Verb
from hivelet.gateway.core.catalogs import Catalogs, PerNamespace
from hivelet.gateway.core.records.conversations import Conversation
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.features.approvals.questions import Approvals
from hivelet.gateway.features.push_notifications.deliveries import PushNotifications
from hivelet.gateway.features.sessions.sessions import SessionsOf
from hivelet.gateway.http.errors import RETRYABLE, explained
from hivelet.gateway.http.replies import Outgoing
from hivelet.gateway.http.request_limits import RequestLimits
from hivelet.gateway.outbound.egress import Egress
from hivelet.gateway.storage.database import OUTAGES
from hivelet.protocol.credentials.signing import Keyring

log = logging.getLogger(__name__)
_FEW_FILES = 100


@dataclass(frozen=True)
class A2AServices:
    """Holds the services of the core and the features that the A2A server uses."""

    catalogs: Catalogs
    runs_in: PerNamespace[Runs]
    approvals_in: PerNamespace[Approvals]
    sessions_of: SessionsOf
    pushes: PushNotifications
    egress: Egress
    keyring: Keyring


@dataclass
class A2AContext:
    """Holds the state of one A2A request to the Agent or Swarm `name`."""

    services: A2AServices
    principal: Principal
    name: str
    base_url: str
    request_limits: RequestLimits
    outgoing: Outgoing
    incoming: Incoming = field(default_factory=Incoming)
    session: Conversation | None = None
    refusal: Exception | None = None
    """An error that A2A has no code for. It is kept here to become the HTTP status, as some SDK adapters swallow it."""

    @property
    def runs(self) -> Runs:
        return self.services.runs_in(self.principal.catalog)

    @property
    def approvals(self) -> Approvals:
        return self.services.approvals_in(self.principal.catalog)

    async def view(self, id: str, *verbs: Verb) -> RunView:
        """Returns a run of this agent. Another caller's run counts as not found, unless one of the verbs is allowed."""
        view = await self.runs.view(id)
        if view.target != self.name or not await self.principal.may_access_run(view.caller, self.name, *verbs):
            raise errors.TaskNotFoundError
        return view

    async def _files(self, view: RunView, room: int) -> dict[str, str]:
        """Returns each file's URL, or a placeholder for its content.

        Small files are read at once, and the others while the reply is sent.
        """
        runs, catalog = self.runs, self.principal.catalog

        async def known(content: bytes) -> AsyncIterator[bytes]:
            yield content

        small = await runs.small_files(view, min(room, limits.PART_BYTES))
        found, room = dict[str, str](), room - sum(map(len, small.values()))
        for path, file in view.files.items():
            if path in small:
                found[path] = self.outgoing.file(file.size, partial(known, small[path]))
            elif file.size <= min(room, limits.FILE_BYTES):
                room -= file.size
                found[path] = self.outgoing.file(file.size, partial(runs.read_file, view.id, path, file))
            else:
                found[path] = self.base_url + path_of(catalog.namespace, view, path)
            await yield_if_slow()
        return found

    async def artifacts(self, view: RunView, *, streamed: bool = False) -> AsyncIterator[a2a.Artifact]:
        await yield_if_slow()
        result = convert.result(view, self.outgoing)
        await self.outgoing.serialize_values()
        for artifact in result:
            yield artifact
        if view.files:
            files = await self._files(view, limits.INPUT_FILES_BYTES)
            if streamed or len(files) <= _FEW_FILES:
                for each in files.items():
                    yield convert.file_artifact(*each)
            else:
                for artifact in await convert.file_templates(files, self.outgoing):
                    yield artifact

    async def task(self, view: RunView, history: int | None = 0, *, artifacts: bool = True) -> a2a.Task:
        """Returns the run as an A2A task, with its last `history` messages, or with all of them for None."""
        task = convert.task(view, [each async for each in self.artifacts(view)] if artifacts else [])
        if history != 0:
            first, task_input = await self.runs.first_message(view.id)
            turns = await self.approvals.turns(view.id)
            task.history.extend(convert.history(view, first, task_input, turns, history, self.outgoing))
            await self.outgoing.serialize_values()
        return task


@contextmanager
def a2a_request(context: ServerCallContext) -> Iterator[A2AContext]:
    """Yields the request's `A2AContext`, and converts the errors that the block raises to A2A's."""
    a2a_context: A2AContext = context.state["auth"]
    try:
        yield a2a_context
    except errors.A2AError:
        raise
    except (HiveletError, HTTPException, *OUTAGES) as error:
        status, reason, message = explained(error)
        if isinstance(error, HTTPException) or reason == Reason.DENIED or status in RETRYABLE:
            a2a_context.refusal = error
        elif reason == Reason.NOT_FOUND:
            raise errors.TaskNotFoundError(message) from None
        kind = errors.InternalError if status in RETRYABLE else errors.InvalidParamsError
        raise kind(f"{reason}: {message}") from None
    except Exception:
        log.exception("An A2A request to %s failed", a2a_context.name)
        raise errors.InternalError("The gateway failed. See its log.") from None
