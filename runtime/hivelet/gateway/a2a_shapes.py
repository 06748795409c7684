"""Hivelet's runs and agents in A2A's types, and A2A's messages in Hivelet's."""

import mimetypes
from collections.abc import Mapping
from typing import Any

from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from google.protobuf.json_format import MessageToDict, ParseDict

from hivelet import __version__
from hivelet.engine.runs import RunView, State
from hivelet.resources.agent import AgentSpec
from hivelet.resources.swarm import SwarmSpec
from hivelet.values import Json

_STATES = {
    State.QUEUED: a2a.TASK_STATE_SUBMITTED,
    State.RUNNING: a2a.TASK_STATE_WORKING,
    State.PARKED: a2a.TASK_STATE_WORKING,
    State.COMPLETED: a2a.TASK_STATE_COMPLETED,
    State.FAILED: a2a.TASK_STATE_FAILED,
    State.REJECTED: a2a.TASK_STATE_REJECTED,
    State.CANCELED: a2a.TASK_STATE_CANCELED,
}
_MODES = ["text/plain", "application/json", "application/octet-stream"]


def card(name: str, spec: AgentSpec | SwarmSpec, url: str) -> a2a.AgentCard:
    description = spec.description or f"The Hivelet {'agent' if isinstance(spec, AgentSpec) else 'swarm'} {name}."
    skills = [
        a2a.AgentSkill(id=skill.id, name=skill.id, description=skill.description, examples=skill.examples, tags=[name])
        for skill in (spec.skills if isinstance(spec, AgentSpec) else [])
    ]
    return a2a.AgentCard(
        name=name,
        description=description,
        version=__version__,
        supported_interfaces=[a2a.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
        capabilities=a2a.AgentCapabilities(streaming=True),
        security_schemes={
            "bearer": a2a.SecurityScheme(http_auth_security_scheme=a2a.HTTPAuthSecurityScheme(scheme="Bearer"))
        },
        security_requirements=[a2a.SecurityRequirement(schemes={"bearer": a2a.StringList()})],
        default_input_modes=_MODES,
        default_output_modes=_MODES,
        skills=skills or [a2a.AgentSkill(id=name, name=name, description=description, tags=[name])],
    )


def _whole_numbers(value: Json) -> Json:
    """Protobuf has only doubles, and a caller who sent 3 did not mean 3.0."""
    if isinstance(value, dict):
        return {key: _whole_numbers(child) for key, child in sorted(value.items())}
    if isinstance(value, list):
        return [_whole_numbers(child) for child in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


def read_message(message: a2a.Message) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The task's input, and its files."""
    input: dict[str, Any] = {}
    texts: list[str] = []
    files: dict[str, bytes] = {}
    for part in message.parts:
        match part.WhichOneof("content"):
            case "text":
                texts.append(part.text)
            case "data" if part.data.HasField("struct_value"):
                input |= _whole_numbers(MessageToDict(part.data))
            case "data":
                raise InvalidParamsError("A data part is the task's input, so it must be a JSON object.")
            case "raw" if part.filename and part.filename not in files:
                files[part.filename] = part.raw
            case "raw":
                raise InvalidParamsError("Give each file part a `filename` of its own.")
            case _:
                raise ContentTypeNotSupportedError("Send text, data or a file's bytes. URLs are not fetched.")
    return input | ({"text": "\n".join(texts)} if texts else {}), files


def read_user(message: a2a.Message) -> str:
    user = MessageToDict(message.metadata).get("user", "")
    if not isinstance(user, str) or len(user) > 256:
        raise InvalidParamsError("`metadata.user` is text, of up to 256 characters.")
    return user


def _part(value: Json) -> a2a.Part:
    return a2a.Part(text=value) if isinstance(value, str) else ParseDict({"data": value}, a2a.Part())


def artifacts(view: RunView, files: Mapping[str, bytes]) -> list[a2a.Artifact]:
    if view.outcome is None or (view.outcome.error and view.outcome.value is None):
        return []
    name = "partial" if view.outcome.error else "result"
    found = [a2a.Artifact(artifact_id=name, name=name, parts=[_part(view.outcome.value)])]
    for path, content in files.items():
        media_type = mimetypes.guess_type(path)[0] or "application/octet-stream"
        part = a2a.Part(raw=content, filename=path, media_type=media_type)
        found.append(a2a.Artifact(artifact_id=f"outputs/{path}", name=path, parts=[part]))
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


def status(view: RunView) -> a2a.TaskStatus:
    found = a2a.TaskStatus(state=_STATES[view.state])
    found.timestamp.FromMilliseconds(view.changed_ms)
    if view.outcome and (error := view.outcome.error):
        text = f"{error.reason}: {error.message}"
        found.message.CopyFrom(_message(view, "error", text, {"reason": error.reason}))
    elif view.questions:
        question = view.questions[0]
        found.state = a2a.TASK_STATE_INPUT_REQUIRED
        found.message.CopyFrom(_message(view, question.id, question.text, {"question": question.id}))
    return found


def progress(view: RunView, id: str, text: str) -> a2a.TaskStatus:
    return a2a.TaskStatus(state=a2a.TASK_STATE_WORKING, message=_message(view, id, text))


def task(view: RunView, files: Mapping[str, bytes]) -> a2a.Task:
    return a2a.Task(id=view.id, context_id=view.context, status=status(view), artifacts=artifacts(view, files))
