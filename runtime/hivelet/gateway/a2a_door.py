"""An authenticated A2A caller at one agent, and Hivelet's errors as A2A's."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from a2a.server.context import ServerCallContext
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from starlette.exceptions import HTTPException

from hivelet.engine.approvals import Approvals
from hivelet.engine.core import OUTAGES
from hivelet.engine.runs import Runs, RunView
from hivelet.engine.sessions import Context
from hivelet.errors import HiveletError, Reason
from hivelet.gateway import a2a_shapes as shapes
from hivelet.gateway.doors import Platform
from hivelet.gateway.failures import RETRYABLE, explained
from hivelet.gateway.files import path_of
from hivelet.gateway.identity import Verb, Visitor

log = logging.getLogger(__name__)
READING: tuple[Verb, ...] = ("read", "approve")


@dataclass
class Door:
    platform: Platform
    visitor: Visitor
    name: str
    base_url: str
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

    async def files(self, view: RunView) -> dict[str, bytes | str]:
        small, namespace = await self.runs.small_files(view), self.visitor.catalog.namespace
        return {path: small.get(path, self.base_url + path_of(namespace, view, path)) for path in view.files}

    async def task(self, view: RunView, history: int | None = 0, *, artifacts: bool = True) -> a2a.Task:
        """With so many of its last messages, or with all."""
        task = shapes.task(view, await self.files(view) if artifacts else {})
        if not artifacts:
            task.ClearField("artifacts")
        if history != 0:
            first, job = await self.platform.engine.runs.opening(self.visitor.catalog.tenant, view.id)
            task.history.extend(
                shapes.history(view, first, job, await self.approvals.turns(view.id))[-(history or 0) :]
            )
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
