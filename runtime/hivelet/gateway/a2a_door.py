"""An authenticated A2A caller at one agent, and Hivelet's errors as A2A's."""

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
from hivelet.engine.approvals import Approvals
from hivelet.engine.core import OUTAGES
from hivelet.engine.runs import Runs, RunView
from hivelet.engine.sessions import Context
from hivelet.errors import HiveletError, Reason
from hivelet.gateway import a2a_shapes as shapes
from hivelet.gateway.a2a_border import Incoming
from hivelet.gateway.doors import Platform
from hivelet.gateway.failures import RETRYABLE, explained
from hivelet.gateway.files import path_of
from hivelet.gateway.identity import Verb, Visitor
from hivelet.gateway.intake import Intake
from hivelet.gateway.replies import Outgoing
from hivelet.link.records import File
from hivelet.pacing import give_way

log = logging.getLogger(__name__)
READING: tuple[Verb, ...] = ("read", "approve")
_FEW_FILES = 100


@dataclass
class Door:
    platform: Platform
    visitor: Visitor
    name: str
    base_url: str
    intake: Intake
    outgoing: Outgoing
    incoming: Incoming = field(default_factory=Incoming)
    session: Context | None = None
    refusal: Exception | None = None
    """What A2A has no error for. It becomes the HTTP status, which some of the SDK's adapters would swallow."""

    @property
    def runs(self) -> Runs:
        return Runs(self.platform.engine, self.visitor.catalog)

    @property
    def approvals(self) -> Approvals:
        return Approvals(self.platform.engine, self.visitor.catalog)

    async def view(self, id: str, *verbs: Verb) -> RunView:
        """Another caller's run is there only for those with one of the verbs."""
        view = await self.runs.view(id)
        if view.target != self.name or not await self.visitor.may_have(view.caller, self.name, *verbs):
            raise errors.TaskNotFoundError
        return view

    async def _files(self, view: RunView, room: int) -> dict[str, str]:
        """Each file's URL, or what stands for its content. Small ones are read now, and the others as they are sent."""
        store, catalog = self.platform.engine.files, self.visitor.catalog

        async def read(path: str, file: File) -> AsyncIterator[bytes]:
            async for _, content in store.read(catalog.tenant, view_id, {path: file}):
                yield content

        async def known(content: bytes) -> AsyncIterator[bytes]:
            yield content

        view_id, small = view.id, await self.runs.small_files(view, min(room, limits.PART_BYTES))
        found, room = dict[str, str](), room - sum(map(len, small.values()))
        for path, file in view.files.items():
            if path in small:
                found[path] = self.outgoing.file(file.size, partial(known, small[path]))
            elif file.size <= min(room, limits.FILE_BYTES):
                room -= file.size
                found[path] = self.outgoing.file(file.size, partial(read, path, file))
            else:
                found[path] = self.base_url + path_of(catalog.namespace, view, path)
            await give_way()
        return found

    async def artifacts(self, view: RunView, *, streamed: bool = False) -> AsyncIterator[a2a.Artifact]:
        await give_way()
        result = shapes.result(view, self.outgoing)
        await self.outgoing.settle()
        for artifact in result:
            yield artifact
        if view.files and view.outcome and not (view.outcome.error and view.outcome.value is None):
            files = await self._files(view, limits.INPUT_FILES_BYTES)
            if streamed or len(files) <= _FEW_FILES:
                for each in files.items():
                    yield shapes.file_artifact(*each)
            else:
                for artifact in await shapes.file_templates(files, self.outgoing):
                    yield artifact

    async def task(self, view: RunView, history: int | None = 0, *, artifacts: bool = True) -> a2a.Task:
        """With so many of its last messages, or with all."""
        task = shapes.task(view, [each async for each in self.artifacts(view)] if artifacts else [])
        if history != 0:
            first, job = await self.platform.engine.runs.opening(self.visitor.catalog.tenant, view.id)
            turns = await self.approvals.turns(view.id)
            task.history.extend(shapes.history(view, first, job, turns, history, self.outgoing))
            await self.outgoing.settle()
        return task


@contextmanager
def at(context: ServerCallContext) -> Iterator[Door]:
    door: Door = context.state["auth"]
    try:
        yield door
    except errors.A2AError:
        raise
    except (HiveletError, HTTPException, *OUTAGES) as error:
        status, reason, message = explained(error)
        if isinstance(error, HTTPException) or reason == Reason.DENIED or status in RETRYABLE:
            door.refusal = error
        elif reason == Reason.NOT_FOUND:
            raise errors.TaskNotFoundError(message) from None
        kind = errors.InternalError if status in RETRYABLE else errors.InvalidParamsError
        raise kind(f"{reason}: {message}") from None
    except Exception:
        log.exception("An A2A request to %s failed", door.name)
        raise errors.InternalError("The gateway failed. See its log.") from None
