"""Stores a caller's A2A push configurations, and sends each change of a run to them at least once."""

import json

from a2a.compat.v0_3.conversions import to_compat_task
from a2a.server.context import ServerCallContext
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic_core import to_json

from hivelet import limits
from hivelet.base.json.verbatim import joined
from hivelet.errors import HiveletError
from hivelet.gateway.api.a2a import convert
from hivelet.gateway.api.a2a.context import A2AContext
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.http.replies import Outgoing
from hivelet.gateway.outbound.egress import Egress

_CONFIG_BYTES = 16_384


def _headers(config: a2a.TaskPushNotificationConfig) -> dict[str, str]:
    given = config.authentication
    headers = {"X-A2A-Notification-Token": config.token} if config.token else {}
    return headers | ({"Authorization": f"{given.scheme} {given.credentials}".strip()} if given.credentials else {})


async def stored(
    a2a_context: A2AContext, config: a2a.TaskPushNotificationConfig, context: ServerCallContext
) -> tuple[str, str]:
    """Validates a push configuration, and returns its id and its stored form.

    The host's addresses are checked later, each time that a notification is sent.
    """
    try:
        await a2a_context.services.egress.checked(config.url, a2a_context.principal.catalog.namespace, look_up=False)
    except HiveletError as error:
        raise errors.InvalidParamsError(error.message) from None
    if config.ByteSize() > _CONFIG_BYTES:
        raise errors.InvalidParamsError(f"A push configuration may have {limits.mib(_CONFIG_BYTES)}.")
    if not all(value.isascii() and value.isprintable() for value in _headers(config).values()):
        raise errors.InvalidParamsError("A push configuration's token and credentials must be one line of ASCII.")
    old = not context.state["headers"].get("a2a-version", "").startswith("1")
    return config.id, json.dumps({"config": MessageToDict(config), "old": old})


async def put(a2a_context: A2AContext, run: str, id: str, config: str) -> None:
    await a2a_context.view(run)
    if not await a2a_context.services.pushes.put(a2a_context.principal.catalog.tenant, run, id, config):
        raise errors.InvalidParamsError(f"A task may have {limits.PUSH_CONFIGS} push configurations.")


def _config(run: str, kept: str) -> a2a.TaskPushNotificationConfig:
    return ParseDict({**json.loads(kept)["config"], "taskId": run}, a2a.TaskPushNotificationConfig())


async def configs(a2a_context: A2AContext, run: str) -> list[a2a.TaskPushNotificationConfig]:
    """Returns a run's push configurations. Only the run's own caller may read them, because they hold credentials."""
    await a2a_context.view(run)
    return [
        _config(run, kept)
        for kept in await a2a_context.services.pushes.configs(a2a_context.principal.catalog.tenant, run)
    ]


async def send(egress: Egress, namespace: str, kept: str, view: RunView) -> str | None:
    """Posts a run as an A2A task. Returns why it did not arrive, if it did not."""
    outgoing, config = Outgoing(), _config(view.id, kept)
    task = convert.task(view, convert.result(view, outgoing, with_files=False))
    old = json.loads(kept)["old"]
    body = to_compat_task(task).model_dump(mode="json", exclude_none=True) if old else {"task": MessageToDict(task)}
    claims = {"sub": view.caller, "namespace": namespace, "run": view.id}
    await outgoing.serialize_values()
    # The address may be slow to answer, and the parsed result is many times the size of its JSON.
    content = joined(to_json(body))
    del view
    return await egress.post(config.url, namespace, content, claims, _headers(config))
