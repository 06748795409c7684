"""A2A for every agent and swarm. It keeps nothing in memory, so any replica serves any task."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn, cast

from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes import create_jsonrpc_routes
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.signing import ProtectedHeader, create_agent_card_signer
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hivelet.engine.approvals import Approvals
from hivelet.engine.core import OUTAGES
from hivelet.engine.runs import Runs, RunView, Submission
from hivelet.errors import HiveletError, Reason
from hivelet.gateway import a2a_shapes as shapes
from hivelet.gateway.doors import Platform
from hivelet.gateway.identity import Verb, Visitor
from hivelet.link.records import File
from hivelet.signing import ALGORITHM
from hivelet.values import digest

_PATH = "/a2a/{namespace}/{name}"
_ANSWERS = {"yes": True, "no": False}
_READING: tuple[Verb, ...] = ("read", "approve")
_STATUSES = {Reason.DENIED.value: 403, Reason.RATE_LIMITED.value: 429}


@dataclass(frozen=True)
class _Door:
    """An authenticated caller at one agent."""

    visitor: Visitor
    name: str
    runs: Runs
    approvals: Approvals

    async def view(self, id: str, *verbs: Verb) -> RunView:
        """Another caller's run is there only for those with one of the verbs."""
        view = await self.runs.view(id)
        if view.target != self.name or not await self.visitor.may_have(view.caller, self.name, *verbs):
            raise errors.TaskNotFoundError
        return view

    async def task(self, view: RunView) -> a2a.Task:
        return shapes.task(view, await self.runs.files(view))


@contextmanager
def _at(context: ServerCallContext) -> Iterator[_Door]:
    try:
        yield context.state["auth"]
    except HiveletError as error:
        if error.reason == Reason.NOT_FOUND:
            raise errors.TaskNotFoundError(error.message) from None
        if error.reason in _STATUSES:
            raise HTTPException(_STATUSES[error.reason], error.message) from None
        raise errors.InvalidParamsError(str(error)) from None
    except OUTAGES:
        raise errors.InternalError("Unavailable: the store does not answer. Send the same message again.") from None


class _Handler(RequestHandler):
    async def _accept(self, params: a2a.SendMessageRequest, door: _Door) -> str:
        validate_proto_required_fields(params)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        message = params.message
        input, files = shapes.read_message(message)
        if message.task_id:
            await _reply(door, message, str(input.get("text", "")))
            return message.task_id
        await door.visitor.must(door.name, "call")
        caller = door.visitor.caller.origin.model_copy(update={"user": shapes.read_user(message)})
        contents = {path: File.of(content).digest for path, content in files.items()}
        id = digest(caller.name, caller.user, door.name, message.message_id, message.context_id, input, contents)
        submission = Submission(id, door.name, caller, input, message.context_id, files=files)
        await door.runs.submit(submission)
        return id

    async def on_message_send(self, params: a2a.SendMessageRequest, context: ServerCallContext) -> a2a.Task:
        with _at(context) as door:
            id = await self._accept(params, door)
            at_once = params.configuration.return_immediately
            return await door.task(await (door.runs.view(id) if at_once else door.runs.until_halted(id)))

    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _at(context) as door:
            id = await self._accept(params, door)
            async for event in _stream(door, id, history=not params.message.task_id):
                yield event

    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with _at(context) as door:
            if (await door.view(params.id, *_READING)).state.ended:
                raise errors.UnsupportedOperationError("The task has ended. Get it instead.")
            async for event in _stream(door, params.id, history=False):
                yield event

    async def on_get_task(self, params: a2a.GetTaskRequest, context: ServerCallContext) -> a2a.Task:
        with _at(context) as door:
            return await door.task(await door.view(params.id, *_READING))

    async def on_cancel_task(self, params: a2a.CancelTaskRequest, context: ServerCallContext) -> a2a.Task:
        with _at(context) as door:
            await door.view(params.id, "cancel")
            await door.runs.cancel(params.id, door.visitor.caller.origin.name)
            task = await door.task(await door.runs.view(params.id))
            if task.status.state != a2a.TASK_STATE_CANCELED:
                raise errors.TaskNotCancelableError("The task has ended.")
            return task

    async def _unsupported(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_list_tasks = on_get_extended_agent_card = _unsupported
    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push


async def _reply(door: _Door, message: a2a.Message, text: str) -> None:
    view = await door.view(message.task_id, *_READING)
    if not view.questions:
        raise errors.UnsupportedOperationError("The task asks nothing. Leave `taskId` out to start another.")
    await door.visitor.must(door.name, "approve")
    # Once there have been several, a yes must name its question: another may be first in line when it arrives.
    question = message.metadata.fields["question"].string_value or (view.questions[0].id if view.asked == 1 else "")
    if not question or text.strip().lower() not in _ANSWERS:
        raise errors.InvalidParamsError("Answer `yes` or `no`, and copy `question` from the question's metadata.")
    if question not in [each.id for each in view.questions]:
        raise errors.InvalidParamsError("That question is not open. Get the task to see what is.")
    caller = door.visitor.caller
    await door.approvals.answer(question, caller.origin, yes=_ANSWERS[text.strip().lower()], owner=caller.owner)


async def _stream(door: _Door, id: str, *, history: bool) -> AsyncIterator[Event]:
    """The task, then its progress and changes of state, until it ends or needs its caller."""
    told: a2a.TaskState | None = None
    async for events, view in door.runs.follow(id):
        updates = [shapes.progress(view, event.id, event.text) for event in events if event.kind == "progress"]
        status = shapes.status(view)
        if told is None:
            told = a2a.TASK_STATE_SUBMITTED if history else a2a.TASK_STATE_WORKING
            yield a2a.Task(id=id, context_id=view.context, status=a2a.TaskStatus(state=told))
            updates = updates if history else []
        for update in updates:
            told = update.state
            yield a2a.TaskStatusUpdateEvent(task_id=id, context_id=view.context, status=update)
        for artifact in shapes.artifacts(view, await door.runs.files(view)):
            yield a2a.TaskArtifactUpdateEvent(task_id=id, context_id=view.context, artifact=artifact, last_chunk=True)
        if status.state not in (told, a2a.TASK_STATE_SUBMITTED):
            told = status.state
            yield a2a.TaskStatusUpdateEvent(task_id=id, context_id=view.context, status=status)
        if view.halted:
            return


def routes(platform: Platform) -> list[Route]:
    (rpc,) = create_jsonrpc_routes(_Handler(), _PATH)

    async def enter(request: Request) -> _Door:
        visitor, name = await platform.visitor(request), request.path_params["name"]
        await visitor.must(name, "call", *_READING, "cancel")
        catalog = visitor.catalog
        catalog.find(name)
        return _Door(visitor, name, Runs(platform.engine, catalog), Approvals(platform.engine, catalog))

    async def call(request: Request) -> Response:
        request.scope["auth"] = await enter(request)
        response: Response = await rpc.endpoint(request)
        return response

    async def card(request: Request) -> Response:
        door = await enter(request)
        url = str(request.url_for("a2a", **request.path_params))
        id, key = platform.keyring.signer()
        header = ProtectedHeader(kid=id, alg=ALGORITHM, jku=str(request.url_for("jwks")), typ="JOSE")
        sign = create_agent_card_signer(cast(bytes, key), header)
        return JSONResponse(agent_card_to_dict(sign(shapes.card(door.name, door.visitor.catalog.find(door.name), url))))

    return [
        Route(_PATH, call, methods=["POST"], name="a2a"),
        Route(f"{_PATH}/", call, methods=["POST"], name="a2a-slash"),
        Route(f"{_PATH}/.well-known/agent-card.json", card),
    ]
