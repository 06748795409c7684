"""Converts Hivelet's runs and agents to A2A's types, and A2A's messages to Hivelet's."""

from base64 import b64decode
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from google.protobuf.json_format import MessageToDict, ParseDict

from hivelet import __version__
from hivelet.base.json.verbatim import Verbatim, token
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json
from hivelet.gateway.api.a2a.incoming import IncomingPart
from hivelet.gateway.api.files import upload_in
from hivelet.gateway.core.records.questions import AnsweredQuestion
from hivelet.gateway.core.records.runs import LogEntry, RunView
from hivelet.gateway.core.records.tasks import TaskState
from hivelet.gateway.http.replies import Outgoing
from hivelet.protocol.a2a import parts
from hivelet.protocol.signatures import Registration
from hivelet.protocol.tasks import TaskInput
from hivelet.resources.catalog import Catalog
from hivelet.resources.spec.common import Skill

_STATES = {
    TaskState.QUEUED: a2a.TASK_STATE_SUBMITTED,
    TaskState.RUNNING: a2a.TASK_STATE_WORKING,
    TaskState.PARKED: a2a.TASK_STATE_WORKING,
    TaskState.COMPLETED: a2a.TASK_STATE_COMPLETED,
    TaskState.FAILED: a2a.TASK_STATE_FAILED,
    TaskState.REJECTED: a2a.TASK_STATE_REJECTED,
    TaskState.CANCELED: a2a.TASK_STATE_CANCELED,
}
_SHORT_CHARACTERS = 4096
_HISTORY = 1_000
_MODES = ["text/plain", "application/json", "application/octet-stream"]


def _skills(catalog: Catalog, name: str, description: str) -> list[a2a.AgentSkill]:
    def shown(id: str, owner: str, skill: Skill) -> a2a.AgentSkill:
        return a2a.AgentSkill(
            id=id, name=skill.id, description=skill.description, examples=skill.examples, tags=[owner]
        )

    swarm = catalog.swarms.get(name)
    whole = shown(name, name, Skill(id=name, description=description, examples=swarm.suggestions if swarm else []))
    if swarm is None:
        return [shown(skill.id, name, skill) for skill in catalog.skills(name)] or [whole]
    members = [each for each in catalog.callees(name) if each in catalog.names() and not catalog.suspended(each)]
    return [
        whole,
        *(shown(f"{each}/{skill.id}", each, skill) for each in members for skill in catalog.skills(each, [name])),
    ]


def card(catalog: Catalog, name: str, url: str, registration: Registration | None) -> a2a.AgentCard:
    swarm = catalog.swarms.get(name)
    description = catalog.find(name).description or f"The Hivelet {'swarm' if swarm else 'agent'} {name}."
    skills = _skills(catalog, name, description)
    skills += [
        a2a.AgentSkill(id=entry.name, name=entry.name, description=entry.description or entry.name, tags=[name, "task"])
        for entry in (registration.entries if registration else [])
        if entry.name not in [skill.id for skill in skills]
    ]
    return a2a.AgentCard(
        name=name,
        description=description,
        icon_url=swarm.icon if swarm else None,
        version=__version__,
        supported_interfaces=[
            a2a.AgentInterface(url=url, protocol_binding=binding, protocol_version=version)
            for version in ("1.0", "0.3")
            for binding in ("JSONRPC", "HTTP+JSON")
        ],
        capabilities=a2a.AgentCapabilities(streaming=True, push_notifications=True),
        security_schemes={
            "bearer": a2a.SecurityScheme(http_auth_security_scheme=a2a.HTTPAuthSecurityScheme(scheme="Bearer"))
        },
        security_requirements=[a2a.SecurityRequirement(schemes={"bearer": a2a.StringList()})],
        default_input_modes=_MODES,
        default_output_modes=_MODES,
        skills=skills,
    )


def read_message(given: Sequence[IncomingPart]) -> tuple[dict[str, Any], dict[str, bytes], dict[str, str]]:
    """Splits a message's parts into the task's input, its files, and its uploads."""
    input: dict[str, Any] = {}
    texts: list[str] = []
    files: dict[str, bytes] = {}
    uploads: dict[str, str] = {}
    taken: set[str] = set()
    for part in given:
        match part.kind:
            case "text":
                texts.append(part.content)
            case "data" if isinstance(part.content, dict):
                input |= part.content
            case "data":
                raise InvalidParamsError("A data part is the task's input, so it must be a JSON object.")
            case "raw":
                taken.add(name := parts.file_name(part.filename, part.media_type, taken))
                files[name] = part.content
            case "url" if id := upload_in(part.content):
                taken.add(name := parts.file_name(part.filename, part.media_type, taken))
                uploads[name] = id
            case _:
                raise ContentTypeNotSupportedError(
                    "Send text, data, a file's bytes or an upload's URL. The gateway fetches no other URL."
                )
    if texts:
        input["text"] = "\n".join(texts)
    return input, files, uploads


def _part(outgoing: Outgoing, value: Json) -> a2a.Part:
    if value is None or isinstance(value, bool) or (isinstance(value, str) and len(value) < _SHORT_CHARACTERS):
        return parts.part(value)
    placeholder = outgoing.value(value)
    if isinstance(value, str):
        return a2a.Part(text=placeholder)
    return ParseDict({"data": placeholder.as_object() if isinstance(value, dict) else placeholder}, a2a.Part())


def read_metadata(message: a2a.Message, name: str) -> str:
    value = MessageToDict(message.metadata).get(name, "")
    if not isinstance(value, str) or len(value) > 256:
        raise InvalidParamsError(f"`metadata.{name}` must be a string of at most 256 characters.")
    return value


def result(view: RunView, outgoing: Outgoing, *, with_files: bool = True) -> list[a2a.Artifact]:
    """Returns the artifact that holds the run's result or partial result, as a list that may be empty."""
    if view.outcome is None or (view.outcome.error and view.outcome.value is None):
        return []
    name = "partial" if view.outcome.error else "result"
    if with_files and view.files and view.outcome.value is None:
        return []
    return [a2a.Artifact(artifact_id=name, name=name, parts=[_part(outgoing, view.outcome.value)])]


def file_artifact(path: str, content: str) -> a2a.Artifact:
    """Returns a file's artifact. `content` is a placeholder for the file's content, or is its URL."""
    part = parts.file_part(path, b64decode(content) if isinstance(content, Verbatim) else content)
    return a2a.Artifact(artifact_id=parts.OUTPUTS + path, name=path, parts=[part])


async def file_templates(files: Mapping[str, str], outgoing: Outgoing) -> list[a2a.Artifact]:
    """Returns template artifacts that `outgoing` repeats for each file: one for inline contents, and one for URLs.

    The library would take too long to convert thousands of separate artifacts.
    """
    rows: dict[bool, list[dict[str, str]]] = {}
    for path, content in files.items():
        row = {"id": parts.OUTPUTS + path, "path": path, "type": parts.media_type_of(path), "content": content}
        rows.setdefault(isinstance(content, Verbatim), []).append(row)
        await yield_if_slow()
    found = []
    for inline, own in rows.items():
        outgoing.repeat(own, names := {field: token() for field in own[0]})
        part = a2a.Part(raw=b64decode(names["content"])) if inline else a2a.Part(url=names["content"])
        part.filename, part.media_type = names["path"], names["type"]
        found.append(a2a.Artifact(artifact_id=names["id"], name=names["path"], parts=[part]))
    return found


def _message(view: RunView, id: str, text: str, metadata: dict[str, str] | None = None) -> a2a.Message:
    return a2a.Message(
        message_id=f"{view.id}/{id}",
        task_id=view.id,
        context_id=view.context,
        role=a2a.ROLE_AGENT,
        parts=[a2a.Part(text=text)],
        metadata=metadata,
    )


def state(stored: TaskState, questions: int) -> a2a.TaskState:
    return a2a.TASK_STATE_INPUT_REQUIRED if questions and not stored.ended else _STATES[stored]


def status(view: RunView) -> a2a.TaskStatus:
    found = a2a.TaskStatus(state=state(view.state, len(view.questions)))
    found.timestamp.FromMilliseconds(view.changed_ms)
    if view.outcome and (error := view.outcome.error):
        text = f"{error.reason}: {error.message}"
        found.message.CopyFrom(_message(view, "error", text, {"reason": error.reason}))
    elif found.state == a2a.TASK_STATE_INPUT_REQUIRED:
        question = view.questions[0]
        found.message.CopyFrom(
            _message(
                view,
                question.id,
                question.text,
                {"question": question.id, "takes": "yes/no" if question.needs else "words"},
            )
        )
    elif why := view.holdup:
        found.message.CopyFrom(_message(view, why.reason, f"{why.reason}: {why.message}", {"holdup": why.reason}))
    return found


def draft(text: str) -> a2a.Artifact:
    return a2a.Artifact(artifact_id=parts.DRAFT, name=parts.DRAFT, parts=[parts.part(text)])


def stream_event(view: RunView, update: LogEntry) -> a2a.TaskStatusUpdateEvent | a2a.TaskArtifactUpdateEvent | None:
    """Converts an entry of the run's log to a streaming event, or to None if A2A callers do not see it."""
    if update.kind == "progress":
        working = a2a.TaskStatus(state=a2a.TASK_STATE_WORKING, message=_message(view, str(update.number), update.text))
        return a2a.TaskStatusUpdateEvent(task_id=view.id, context_id=view.context, status=working)
    if update.kind in ("draft", "token") and update.task == view.id:
        append = update.kind == "token"
        return a2a.TaskArtifactUpdateEvent(
            task_id=view.id, context_id=view.context, artifact=draft(update.text), append=append
        )
    return None


def history(
    view: RunView,
    first: str,
    task_input: TaskInput,
    turns: Sequence[AnsweredQuestion],
    last: int | None,
    outgoing: Outgoing,
) -> list[a2a.Message]:
    """Returns the run's `last` most recent messages, without their files."""

    def user_message(id: str, input: Mapping[str, Any]) -> a2a.Message:
        where: dict[str, Any] = {"task_id": view.id, "context_id": view.context}
        own = parts.parts_of(input, {}, partial(_part, outgoing))
        return a2a.Message(message_id=id, role=a2a.ROLE_USER, parts=own, **where)

    messages = [partial(user_message, first, task_input.input)]
    for turn in turns:
        messages += [
            partial(_message, view, turn.question, turn.text),
            partial(user_message, turn.message, turn.answer),
        ]
    return [make() for make in messages[-min(last or _HISTORY, _HISTORY) :]]


def task(view: RunView, artifacts: Sequence[a2a.Artifact]) -> a2a.Task:
    found = a2a.Task(id=view.id, context_id=view.context, status=status(view), artifacts=artifacts)
    if view.route:
        found.metadata.update({"route": view.route.model_dump()})
    return found
