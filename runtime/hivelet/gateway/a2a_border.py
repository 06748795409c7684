"""Where A2A's requests and replies cross between the wire's integers and the wrapped ones of `a2a_numbers`."""

from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hivelet.a2a_numbers import from_wire, to_wire


@dataclass(frozen=True)
class ExactIntegers:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        held: list[Message] = []

        async def receive_whole() -> Message:
            chunks = []
            while (message := await receive())["type"] == "http.request":
                chunks.append(message.get("body", b""))
                if not message.get("more_body"):
                    return {**message, "body": from_wire(b"".join(chunks))}
            return message

        async def send_exact(message: Message) -> None:
            # A reply with a length comes in one piece, and a stream has a whole event in each.
            if message["type"] == "http.response.start" and "content-length" in MutableHeaders(scope=message):
                held.append(message)
                return
            if message["type"] == "http.response.body":
                message = {**message, "body": to_wire(message.get("body", b""))}
                if held:
                    MutableHeaders(scope=held[0])["content-length"] = str(len(message["body"]))
                    await send(held.pop())
            await send(message)

        await self.app(scope, receive_whole, send_exact)
