"""Serves OpenAI's chat completions API, in which a model's name is an Agent or a Swarm."""

import json
import re
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hivelet.base.pacing import paced_each, yield_if_slow
from hivelet.base.values import Json, as_text, digest
from hivelet.errors import HiveletError, Reason, error_summary
from hivelet.gateway.api.append_only import AppendOnlyStream
from hivelet.gateway.api.chat_files import ChatDownloads, ChatWithFiles, read_chat
from hivelet.gateway.api.open_webui import TASK_HEADER, background_answer
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.files import digests_of, files_of
from hivelet.gateway.core.records.drafts import DraftReader
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.core.submissions import Submission
from hivelet.gateway.features.approvals.questions import Approvals
from hivelet.gateway.http.errors import explained
from hivelet.gateway.http.request_limits import RequestLimits
from hivelet.gateway.http.routing import Router
from hivelet.gateway.storage.database import OUTAGES

_QUESTION_MARKER = re.compile(r"\[//\]: # \(hivelet (\w+) (\w+)\)$")
_USER_HEADER, _USER_CHARACTERS = "X-OpenWebUI-User-Id", 256
_CALLERS_FAULT: dict[str, int] = {
    Reason.INVALID_INPUT: 400,
    Reason.DENIED: 403,
    Reason.SUSPENDED: 403,
    Reason.BUDGET_EXCEEDED: 429,
}


class _ChatText(BaseModel):
    type: Literal["text"]
    text: str


class _ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[_ChatText] | None = None

    def plain(self) -> dict[str, str]:
        text = "\n".join(each.text for each in self.content) if isinstance(self.content, list) else self.content or ""
        return {"role": "system" if self.role == "developer" else self.role, "content": text}


class _Chat(BaseModel):
    """Holds a chat request. Settings such as `temperature` are ignored, because the agent has its own."""

    model: str
    messages: list[_ChatMessage] = Field(min_length=1)
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    user: str | None = Field(None, max_length=_USER_CHARACTERS)
    n: Literal[1] | None = None


def _error(reason: str, message: str) -> Json:
    return {"error": {"message": message, "type": reason, "code": reason, "param": None}}


def _usage(tokens: int) -> Json:
    return {"prompt_tokens": 0, "completion_tokens": tokens, "total_tokens": tokens}


def _text(view: RunView) -> str:
    if view.outcome:
        return "" if view.outcome.value is None and view.files else as_text(view.outcome.value)
    question = view.questions[0]
    waits = f"\n\nThis waits for `hivelet approve {question.id}`. Send any message to go on." if question.needs else ""
    # Markdown hides this line. It comes back with the chat, and says what the next message answers.
    return f"{question.text}{waits}\n\n[//]: # (hivelet {view.id} {question.id})"


def _with_links(text: str, view: RunView, downloads: ChatDownloads) -> str:
    """Adds links to the run's files to the end of its answer. An answer that is JSON gets none, and so stays JSON."""
    is_prose = view.outcome and isinstance(view.outcome.value, str | None)
    return f"{text}\n\n{links}" if is_prose and (links := downloads.markdown()) else text


def _head(id: str, chat: _Chat) -> dict[str, Json]:
    return {"id": f"chatcmpl-{id}", "created": int(time.time()), "model": chat.model}


def _chunk(head: dict[str, Json], delta: Json, finish: str | None = None, **more: Json) -> str:
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return json.dumps({**head, "object": "chat.completion.chunk", "choices": choices, **more})


def _completion(head: dict[str, Json], content: str, **more: Json) -> Response:
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
    return JSONResponse({**head, "object": "chat.completion", "choices": [choice], **more})


def _without_run(chat: _Chat, content: str) -> Response:
    """Returns an answer that the gateway has made by itself."""
    head = _head(uuid.uuid4().hex, chat)
    if not chat.stream:
        return _completion(head, content, usage=_usage(0))
    chunks = [_chunk(head, {"role": "assistant", "content": content}), _chunk(head, {}, "stop"), "[DONE]"]
    return Response("".join(f"data: {each}\n\n" for each in chunks), media_type="text/event-stream")


class _Resends:
    """Maps a request that is sent again to the run that it started the first time.

    OpenAI's clients resend after a timeout or a broken connection. They send no request id, but they do count their
    tries.
    """

    def __init__(
        self, runs: Runs, principal: Principal, request: Request, chat: _Chat, user: str, files: dict[str, str]
    ) -> None:
        self._runs, self._request = runs, request
        self._key = request.headers.get("Idempotency-Key")
        self._tries = None if self._key else request.headers.get("X-Stainless-Retry-Count")
        self._content = digest(principal.caller.origin.name, user, chat.model_dump(), *files.items())

    async def run_id(self) -> str:
        if self._key:
            return digest(self._content, self._key)
        if self._tries not in (None, "0") and (id := await self._runs.started_by(self._content)):
            return id
        id = uuid.uuid4().hex
        if self._tries:
            await self._runs.expect_resend(self._content, id)
        return id

    async def answered(self) -> None:
        """Notes that the request was answered.

        Soon afterwards an identical one starts a new run, even if it is a retry.
        """
        if self._tries and not await self._request.is_disconnected():
            with suppress(*OUTAGES):
                await self._runs.mark_answered(self._content)


async def _answer(approvals: Approvals, view: RunView, id: str, text: str, sent: ChatWithFiles) -> None:
    """Answers the question `id`. The run has the files of the earlier messages already."""
    question = next((each for each in view.questions if each.id == id), None)
    if question and sent.newest:
        await approvals.reply(question, {"text": text}, {name: sent.files[name] for name in sent.newest})
    else:
        await approvals.resume(view, id, text)


async def _begin(
    runs: Runs,
    approvals: Approvals,
    principal: Principal,
    name: str,
    chat: _Chat,
    sent: ChatWithFiles,
    user: str,
    resends: _Resends,
) -> tuple[str, int]:
    """Starts a run or, if the chat's last reply was a question, continues the run that asked it."""
    *history, last = (message.plain() for message in chat.messages)
    if last["role"] != "user":
        raise HiveletError(Reason.INVALID_INPUT, "The last message must be the user's.")
    # A chat UI has one key for all its users, so a request that names no user could come from any of them.
    caller = principal.caller.origin.model_copy(update={"user": user, "anonymous": not user})
    if (
        history
        and history[-1]["role"] == "assistant"
        and (marker := _QUESTION_MARKER.search(history[-1]["content"].rstrip()[-200:]))
    ):
        view = await runs.find(marker[1])
        if view is None or (view.caller, view.target) != (caller.name, name):
            raise HiveletError(Reason.INVALID_INPUT, "The run that asked this question has expired. Start a new chat.")
        await _answer(approvals, view, marker[2], last["content"], sent)
        return view.id, view.logged
    input = {"text": last["content"], **({"history": history} if history else {})}
    id = await resends.run_id()
    await runs.submit(
        Submission(
            id,
            name,
            caller,
            input,
            files=sent.files,
            stream=bool(chat.stream),
            chat=True,
            brings_history=True,
            resent_files=sorted(sent.files.keys() - set(sent.newest)),
        )
    )
    return id, 0


async def _complete(
    router: Router, runs_in: PerNamespace[Runs], approvals_in: PerNamespace[Approvals], request: Request
) -> Response:
    caller = await router.caller(request)
    sent = await read_chat(request)
    try:
        chat = _Chat.model_validate(sent.value)
    except ValidationError as error:
        raise HTTPException(
            400, f"The request must be a chat of text, images and files: {error_summary(error)}."
        ) from None
    namespace, _, name = chat.model.rpartition("/")
    principal = await router.principal_in(caller, namespace or "default")
    await principal.must(name, "call")
    task = request.headers.get(TASK_HEADER)
    if (answer := background_answer(task, map(_ChatMessage.plain, chat.messages), bool(chat.stream), name)) is not None:
        principal.catalog.find(name)
        return _without_run(chat, answer)
    # Starlette reads a header as Latin-1, and clients send UTF-8.
    named = request.headers.get(_USER_HEADER, "").encode("latin-1").decode(errors="backslashreplace")
    user = named.strip() or chat.user or ""
    if len(user) > _USER_CHARACTERS:
        raise HTTPException(400, f"`{_USER_HEADER}` may have {_USER_CHARACTERS} characters.")
    await yield_if_slow()
    runs = runs_in(principal.catalog)
    resends = _Resends(runs, principal, request, chat, user, digests_of(await files_of(sent.files)))
    await yield_if_slow()
    id, after = await _begin(runs, approvals_in(principal.catalog), principal, name, chat, sent, user, resends)
    # The body is released, so that a chat that waits for its run uses none of its namespace's memory for requests.
    chat.messages.clear()
    del sent
    RequestLimits.current().set_body_bytes(0)
    chunk = partial(_chunk, head := _head(id, chat))

    async def chunks() -> AsyncIterator[str]:
        yield chunk({"role": "assistant", "content": ""})
        text = AppendOnlyStream()
        try:
            async for updates, view in runs.follow(id, after=after, drafts=DraftReader(id)):
                for update in updates:
                    if update.task == id and (new := text.add(update)):
                        yield chunk({"content": new})
                if view.halted:
                    break
            downloads = ChatDownloads(request, principal.catalog.namespace, view)
            if view.outcome and (error := view.outcome.error):
                yield json.dumps(_error(error.reason, error.message) | downloads.field())
                return
            rest = _with_links(text.remainder(_text(view)), view, downloads)
        except (HiveletError, *OUTAGES) as error:
            _, reason, message = explained(error)
            # The usual advice, to send it again, would run the agent twice.
            message = "The store does not answer." if isinstance(error, OUTAGES) else message
            yield json.dumps(_error(reason, f"{message} The run goes on: `hivelet runs watch {id}` has its result."))
            return
        yield chunk({"content": rest} if rest else {}, "stop", **downloads.field())
        if (chat.stream_options or {}).get("include_usage"):
            yield json.dumps({**head, "object": "chat.completion.chunk", "choices": [], "usage": _usage(view.tokens)})
        yield "[DONE]"

    if chat.stream:
        await resends.answered()
        return EventSourceResponse(paced_each(chunks()), sep="\n")
    view = await runs.until_halted(id)
    await resends.answered()
    downloads = ChatDownloads(request, principal.catalog.namespace, view)
    if view.outcome and (failure := view.outcome.error):
        # Without `x-should-retry`, the official client would run the agent again.
        status = _CALLERS_FAULT.get(failure.reason, 500)
        return JSONResponse(
            _error(failure.reason, failure.message) | downloads.field(), status, {"x-should-retry": "false"}
        )
    return _completion(head, _with_links(_text(view), view, downloads), usage=_usage(view.tokens), **downloads.field())


async def _models(router: Router, request: Request) -> Response:
    caller, found = await router.caller(request), {}
    for namespace in [each.namespace for each in await router.catalogs.readable()]:
        for name in await (await router.principal_in(caller, namespace)).callable():
            id = name if namespace == "default" else f"{namespace}/{name}"
            found[id] = {"id": id, "object": "model", "created": 0, "owned_by": namespace}
    if (wanted := request.path_params.get("model")) is None:
        return JSONResponse({"object": "list", "data": list(found.values())})
    if model := found.get(wanted.removeprefix("default/")):
        return JSONResponse(model)
    raise HTTPException(404, "There is no such Agent or Swarm that you may call.")


def routes(router: Router, runs_in: PerNamespace[Runs], approvals_in: PerNamespace[Approvals]) -> list[Route]:
    def route(method: str, path: str, endpoint: Callable[[Request], Awaitable[Response]]) -> Route:
        async def call(request: Request) -> Response:
            try:
                return await endpoint(request)
            except (HiveletError, HTTPException, *OUTAGES) as error:
                status, reason, message = explained(error)
                return JSONResponse(_error(reason, message), 400 if status == 422 else status)

        return Route(path, call, methods=[method])

    return [
        route("POST", "/v1/chat/completions", partial(_complete, router, runs_in, approvals_in)),
        route("GET", "/v1/models", partial(_models, router)),
        route("GET", "/v1/models/{model:path}", partial(_models, router)),
    ]
