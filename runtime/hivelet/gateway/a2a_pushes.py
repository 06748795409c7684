"""A2A's push notifications: a caller's addresses, and the sending of each change, at least once."""

import json
import logging
from contextlib import suppress

from a2a.compat.v0_3.conversions import to_compat_task
from a2a.server.context import ServerCallContext
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from google.protobuf.json_format import MessageToDict, ParseDict
from pydantic_core import to_json

from hivelet import limits
from hivelet.engine import clock
from hivelet.engine.core import OUTAGES
from hivelet.errors import HiveletError
from hivelet.gateway import a2a_shapes as shapes
from hivelet.gateway.a2a_door import Door
from hivelet.gateway.doors import Platform
from hivelet.gateway.replies import Outgoing
from hivelet.pacing import paced
from hivelet.services.egress import POST_SECONDS
from hivelet.verbatim import joined

log = logging.getLogger(__name__)
_CONFIG_BYTES = 16_384


def _headers(config: a2a.TaskPushNotificationConfig) -> dict[str, str]:
    given = config.authentication
    headers = {"X-A2A-Notification-Token": config.token} if config.token else {}
    return headers | ({"Authorization": f"{given.scheme} {given.credentials}".strip()} if given.credentials else {})


async def stored(door: Door, config: a2a.TaskPushNotificationConfig, context: ServerCallContext) -> tuple[str, str]:
    """Its id, and what to keep. A host's addresses are checked at each sending."""
    try:
        await door.platform.egress.checked(config.url, door.visitor.catalog.namespace, look_up=False)
    except HiveletError as error:
        raise errors.InvalidParamsError(error.message) from None
    if config.ByteSize() > _CONFIG_BYTES:
        raise errors.InvalidParamsError(f"A push configuration may have {limits.mib(_CONFIG_BYTES)}.")
    if not all(value.isascii() and value.isprintable() for value in _headers(config).values()):
        raise errors.InvalidParamsError("A push configuration's token and credentials must be one line of ASCII.")
    old = not context.state["headers"].get("a2a-version", "").startswith("1")
    return config.id, json.dumps({"config": MessageToDict(config), "old": old})


async def put(door: Door, run: str, id: str, config: str) -> None:
    await door.view(run)
    if not await door.platform.engine.pushes.put(door.visitor.catalog.tenant, run, id, config):
        raise errors.InvalidParamsError(f"A task may have {limits.PUSH_CONFIGS} push configurations.")


def _config(run: str, kept: str) -> a2a.TaskPushNotificationConfig:
    return ParseDict({**json.loads(kept)["config"], "taskId": run}, a2a.TaskPushNotificationConfig())


async def configs(door: Door, run: str) -> list[a2a.TaskPushNotificationConfig]:
    """For the run's own caller alone, since they hold its credentials."""
    await door.view(run)
    return [
        _config(run, kept)
        for kept in (await door.platform.engine.pushes.all(door.visitor.catalog.tenant, run)).values()
    ]


async def _send(platform: Platform, namespace: str, tenant: str, run: str, id: str) -> None:
    engine, problem = platform.engine, None
    with suppress(*OUTAGES):
        changes = await engine.pushes.changes(tenant, run)
        kept, view = (await engine.pushes.all(tenant, run)).get(id), await engine.runs.view(tenant, run)
        if kept and view:
            outgoing = Outgoing()
            config, task = _config(run, kept), shapes.task(view, shapes.result(view, outgoing, with_files=False))
            old = json.loads(kept)["old"]
            body = (
                to_compat_task(task).model_dump(mode="json", exclude_none=True)
                if old
                else {"task": MessageToDict(task)}
            )
            claims = {"sub": view.caller, "namespace": namespace, "run": run}
            await outgoing.settle()
            # The address may be slow to answer, and the parsed result is many times the size of its JSON.
            content, view = joined(to_json(body)), None
            if problem := await platform.egress.post(config.url, namespace, content, claims, _headers(config)):
                log.warning("A push of run %s in %s did not arrive: %s", run, namespace, problem)
        await engine.pushes.tried(tenant, run, id, changes, done=problem is None)


async def serve(platform: Platform) -> None:
    await clock.work_off(
        platform.engine,
        lambda tenant: platform.engine.pushes.claim(tenant, POST_SECONDS + 5),
        lambda namespace, tenant, due: paced(_send(platform, namespace, tenant, *due), namespace),
    )
