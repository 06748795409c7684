"""The official A2A client."""

import uuid
from contextlib import asynccontextmanager

import httpx
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.types import a2a_pb2 as a2a


@asynccontextmanager
async def connected(url, token, *, streaming=False, polling=False, interface=("JSONRPC", "1.0")):
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        (chosen,) = (
            each for each in card.supported_interfaces if (each.protocol_binding, each.protocol_version) == interface
        )
        card.ClearField("supported_interfaces")
        card.supported_interfaces.append(chosen)
        config = ClientConfig(streaming, polling, http, supported_protocol_bindings=[chosen.protocol_binding])
        yield await create_client(card, config)


def request(*parts, id=None, **fields):
    parts = [a2a.Part(text=part) if isinstance(part, str) else part for part in parts]
    message = a2a.Message(message_id=id or uuid.uuid4().hex, role=a2a.ROLE_USER, parts=parts, **fields)
    return a2a.SendMessageRequest(message=message)


async def send(client, *parts, **fields):
    (response,) = [each async for each in client.send_message(request(*parts, **fields))]
    return response.task


CODE = """
@agent.task
async def main(ctx):
    note("started")
    text = ctx.input.get("text")
    await ctx.progress("Halfway.")
    if text == "wait":
        await gate("go")
    if text == "fail":
        raise ValueError("no good")
    for file in (ctx.files / "inputs").iterdir():
        (ctx.files / "outputs" / file.name).write_bytes(file.read_bytes()[::-1])
    return {"repr": repr(ctx.input)} if "n" in ctx.input else text
"""


def client_of(hive, name="a", **options):
    return connected(f"{hive.started.url}/a2a/default/{name}", hive.started.tokens.user_token, **options)
