"""Implements A2A's methods. Nothing is kept in memory, so any replica can serve any task."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from typing import Any, NoReturn

from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from a2a.utils.task import validate_history_length, validate_page_size

from hivelet import limits
from hivelet.base.pacing import paced_each, yield_if_slow
from hivelet.base.values import digest, quick_digest
from hivelet.gateway.api.a2a import convert, pushes
from hivelet.gateway.api.a2a.context import A2AContext, a2a_request
from hivelet.gateway.auth.identity import READING
from hivelet.gateway.core.files import digests_of, files_of
from hivelet.gateway.core.records.drafts import DraftReader
from hivelet.gateway.core.records.runs import LogEntry, RunSummary, RunView
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.core.waiters import RunWaiter
from hivelet.protocol.api import ApprovalAnswer
from hivelet.protocol.files import split_upload

_PAGE = 50
_PAGE_BYTES, _PAGE_FILES = 2 * limits.VALUE_BYTES, 1_000
"""A page ends early once its tasks have this many bytes of values, or this many artifacts and messages."""
_READ_BYTES = limits.HELD_BYTES // 2
"""The memory that one task may need while it is read."""


async def _accept(
    params: a2a.SendMessageRequest,
    a2a_context: A2AContext,
    context: ServerCallContext,
    waiter: RunWaiter | None = None,
    *,
    stream: bool,
) -> tuple[str, int]:
    """Submits a message, and returns the run's id and the length that its log had before.

    It then releases the memory of the request's body, because the request may wait for a long time.
    """
    try:
        return await _submit(params, a2a_context, context, waiter, stream)
    finally:
        a2a_context.request_limits.set_body_bytes(0)


async def _submit(
    params: a2a.SendMessageRequest,
    a2a_context: A2AContext,
    context: ServerCallContext,
    waiter: RunWaiter | None,
    stream: bool,
) -> tuple[str, int]:
    validate_proto_required_fields(params)
    validate_history_length(params.configuration)
    message, wanted, push = params.message, params.configuration.task_push_notification_config, None
    input, files, uploads = convert.read_message(await a2a_context.incoming.parts_of(message))
    await yield_if_slow()
    if wanted.url:
        wanted.id = wanted.id or message.message_id[:200]
        push = await pushes.stored(a2a_context, wanted, context)
    if message.task_id:
        if uploads:
            raise errors.InvalidParamsError("An answer cannot refer to an upload. Send the file's bytes.")
        view = await a2a_context.view(message.task_id, *READING)
        if push:
            await pushes.put(a2a_context, view.id, *push)
        await _reply(a2a_context, view, message, input, files)
        return view.id, view.logged
    await a2a_context.principal.must(a2a_context.name, "call")
    user, context_id = convert.read_metadata(message, "user"), message.context_id
    if session := a2a_context.session:
        if user not in ("", session.user) or context_id not in ("", session.id):
            raise errors.InvalidParamsError("That `contextId` or `metadata.user` is not the session's. Leave it out.")
        user, context_id = session.user, session.id
    if len(context_id) > 256:
        raise errors.InvalidParamsError("A `contextId` may have at most 256 characters.")
    caller = a2a_context.principal.caller.origin.model_copy(update={"user": user})
    entry = convert.read_metadata(message, "task") or None
    contents = digests_of(await files_of(files))
    # A message that is sent again may have uploaded its files again, under other ids.
    contents |= {path: split_upload(upload)[1] for path, upload in uploads.items()}
    id = quick_digest(
        caller.name, caller.user, a2a_context.name, entry, message.message_id, context_id, input, contents
    )
    await yield_if_slow()
    more: dict[str, Any] = {
        "files": files,
        "uploads": uploads,
        "entry": entry,
        "stream": stream,
        "message": message.message_id,
        "push": push,
    }
    await a2a_context.runs.submit(
        Submission(id, a2a_context.name, caller, input, context_id, chat=True, **more), waiter
    )
    return id, 0


async def _reply(
    a2a_context: A2AContext, view: RunView, message: a2a.Message, input: dict[str, Any], files: dict[str, bytes]
) -> None:
    if message.context_id not in ("", view.context):
        raise errors.InvalidParamsError("That `contextId` is not the task's. Leave it out.")
    named = convert.read_metadata(message, "question")
    if earlier := [turn for turn in await a2a_context.approvals.turns(view.id) if turn.message == message.message_id]:
        contents = digests_of(await files_of(files))
        if any(turn.is_repeated_by(named, input, contents) for turn in earlier):
            return
    if view.state.ended or not view.questions:
        raise errors.UnsupportedOperationError("The task has no open question. Leave `taskId` out to start a new task.")
    question = next((each for each in view.questions if each.id == named or not named), None)
    if question is None:
        raise errors.InvalidParamsError("That question is not open. Get the task to see its open question.")
    if not question.needs:
        await a2a_context.principal.must_be_caller(view.caller, a2a_context.name)
        await a2a_context.approvals.reply(question, input, files, message.message_id)
        return
    await a2a_context.principal.must(a2a_context.name, "approve")
    # Once a run has asked several questions, an answer must name its own, because another may be first when it arrives.
    given, caller = ApprovalAnswer.written(str(input.get("text", ""))), a2a_context.principal.caller
    if given is None or not (named or view.asked == 1):
        raise errors.InvalidParamsError(
            "Answer `yes`, `no` or `no: REASON`, and copy `question` from the question's metadata."
        )
    await a2a_context.approvals.answer(
        question.id, caller.origin, yes=given.yes, owner=caller.owner, reason=given.reason
    )


async def _stream(
    a2a_context: A2AContext,
    changes: AsyncIterator[tuple[list[LogEntry], RunView]],
    first: Callable[[RunView], Awaitable[a2a.Task]],
    *,
    past_questions: bool,
) -> AsyncIterator[Event]:
    """Yields the task that `first` makes, and then the run's progress, tokens and changes of state."""
    last_view: RunView | None = None
    async for updates, view in changes:
        if last_view is None:
            yield (task := await first(view))
            last_sent = (task.status.state, task.status.message.message_id)
        for update in updates:
            await yield_if_slow()
            if event := convert.stream_event(view, update):
                last_sent = (a2a.TASK_STATE_WORKING, "") if update.kind == "progress" else last_sent
                yield event
        if view is last_view:
            continue
        last_view = view
        async for artifact in a2a_context.artifacts(view, streamed=True):
            yield a2a.TaskArtifactUpdateEvent(
                task_id=view.id, context_id=view.context, artifact=artifact, last_chunk=True
            )
        status = convert.status(view)
        if (now := (status.state, status.message.message_id)) != last_sent and status.state != a2a.TASK_STATE_SUBMITTED:
            last_sent = now
            yield a2a.TaskStatusUpdateEvent(task_id=view.id, context_id=view.context, status=status)
        if view.state.ended or (view.halted and not past_questions):
            return


class A2AHandler(RequestHandler):
    async def on_message_send(self, params: a2a.SendMessageRequest, context: ServerCallContext) -> a2a.Task:
        with a2a_request(context) as a2a_context:
            runs, wanted = a2a_context.runs, params.configuration
            with runs.waiter() as waiter:
                id, _ = await _accept(params, a2a_context, context, waiter, stream=False)
                view = await (runs.view(id) if wanted.return_immediately else runs.until_halted(id, waiter))
            return await a2a_context.task(view, wanted.history_length)

    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with a2a_request(context) as a2a_context:
            id, after = await _accept(params, a2a_context, context, stream=True)

            async def first(view: RunView) -> a2a.Task:
                task = await a2a_context.task(view, params.configuration.history_length, artifacts=False)
                task.status.CopyFrom(
                    a2a.TaskStatus(state=a2a.TASK_STATE_WORKING if after else a2a.TASK_STATE_SUBMITTED)
                )
                return task

            changes = a2a_context.runs.follow(id, after=after, drafts=DraftReader(id))
            async for event in paced_each(_stream(a2a_context, changes, first, past_questions=False)):
                yield event

    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with a2a_request(context) as a2a_context:
            if (view := await a2a_context.view(params.id, *READING)).state.ended:
                raise errors.UnsupportedOperationError("The task has ended. Get it instead.")
            drafts = DraftReader(view.id)
            task, draft = await a2a_context.task(view), await a2a_context.runs.draft(view, drafts)
            if draft:
                task.artifacts.append(convert.draft(draft))

            async def first(_: RunView) -> a2a.Task:
                return task

            changes = a2a_context.runs.follow(view.id, after=view.logged, drafts=drafts)
            async for event in paced_each(_stream(a2a_context, changes, first, past_questions=True)):
                yield event

    async def on_get_task(self, params: a2a.GetTaskRequest, context: ServerCallContext) -> a2a.Task:
        with a2a_request(context) as a2a_context:
            validate_history_length(params)
            length = params.history_length if params.HasField("history_length") else None
            await a2a_context.request_limits.reserve_for_reply(_READ_BYTES)
            return await a2a_context.task(await a2a_context.view(params.id, *READING), length)

    async def on_list_tasks(self, params: a2a.ListTasksRequest, context: ServerCallContext) -> a2a.ListTasksResponse:
        with a2a_request(context) as a2a_context:
            validate_history_length(params)
            validate_page_size(size := params.page_size if params.HasField("page_size") else _PAGE)
            if (token := params.page_token) and not (token.isascii() and token.isdecimal() and len(token) < 17):
                raise errors.InvalidParamsError(
                    "That `pageToken` is not valid. Use the previous page's `nextPageToken`."
                )
            since = params.status_timestamp_after.ToMilliseconds()

            def wanted(run: RunSummary) -> bool:
                state = convert.state(run.state, run.questions)
                return (
                    params.context_id in ("", run.context) and params.status in (0, state) and run.changed_ms >= since
                )

            await a2a_context.principal.must(a2a_context.name, "call", *READING)
            caller, filtered = a2a_context.principal.caller.origin.name, params.context_id or params.status or since
            page, more, total = await a2a_context.runs.list_page(
                a2a_context.name, caller, wanted if filtered else None, int(token or 0), size
            )
            await a2a_context.request_limits.reserve_for_reply(_READ_BYTES)
            tasks, files = [], 0
            for index, run in enumerate(page):
                if a2a_context.outgoing.size > _PAGE_BYTES or files > _PAGE_FILES:
                    page, more = page[:index], True
                    break
                if view := await a2a_context.runs.find(run.id):
                    tasks.append(
                        await a2a_context.task(view, params.history_length, artifacts=params.include_artifacts)
                    )
                    files += len(view.files) * params.include_artifacts + len(tasks[-1].history)
            next = str(page[-1].place) if more else ""
            return a2a.ListTasksResponse(tasks=tasks, next_page_token=next, page_size=size, total_size=total)

    async def on_cancel_task(self, params: a2a.CancelTaskRequest, context: ServerCallContext) -> a2a.Task:
        with a2a_request(context) as a2a_context:
            await a2a_context.view(params.id, "cancel")
            await a2a_context.runs.cancel(params.id, a2a_context.principal.caller.origin.name)
            view = await a2a_context.runs.view(params.id)
            task = await a2a_context.task(view)
            # A task whose step has not stopped yet is still working, and the reply shows it in that state.
            if view.state.ended and task.status.state != a2a.TASK_STATE_CANCELED:
                raise errors.TaskNotCancelableError("The task has ended.")
            return task

    async def on_create_task_push_notification_config(
        self, params: a2a.TaskPushNotificationConfig, context: ServerCallContext
    ) -> a2a.TaskPushNotificationConfig:
        with a2a_request(context) as a2a_context:
            params.id = params.id or digest(params.url)
            await pushes.put(a2a_context, params.task_id, *await pushes.stored(a2a_context, params, context))
            return params

    async def on_get_task_push_notification_config(
        self, params: a2a.GetTaskPushNotificationConfigRequest, context: ServerCallContext
    ) -> a2a.TaskPushNotificationConfig:
        with a2a_request(context) as a2a_context:
            # A 0.3 client may leave the id out.
            for config in await pushes.configs(a2a_context, params.task_id):
                if params.id in ("", config.id):
                    return config
            raise errors.TaskNotFoundError("The task has no such push configuration.")

    async def on_list_task_push_notification_configs(
        self, params: a2a.ListTaskPushNotificationConfigsRequest, context: ServerCallContext
    ) -> a2a.ListTaskPushNotificationConfigsResponse:
        with a2a_request(context) as a2a_context:
            return a2a.ListTaskPushNotificationConfigsResponse(
                configs=await pushes.configs(a2a_context, params.task_id)
            )

    async def on_delete_task_push_notification_config(
        self, params: a2a.DeleteTaskPushNotificationConfigRequest, context: ServerCallContext
    ) -> None:
        with a2a_request(context) as a2a_context:
            await a2a_context.view(params.task_id)
            await a2a_context.services.pushes.remove(a2a_context.principal.catalog.tenant, params.task_id, params.id)

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("Every card needs a token already, so there is no extended one.")
