"""A real MCP server, on the official SDK. It is the sink: it notes every call that reaches it."""

import asyncio
import socket
from contextlib import asynccontextmanager

from mcp.server import MCPServer

from hivelet.base import web


class Crm:
    def __init__(self, stateless):
        self.url = ""
        self.calls = []
        self.requests = []
        """The headers and body of each."""
        self.page = "Opening hours: nine to five."
        self.gate = asyncio.Event()
        server = MCPServer("crm", log_level="CRITICAL")

        def tool(function):
            return server.tool()(function)

        @tool
        def find_invoice(id: str) -> dict[str, str | int]:
            """Finds an invoice."""
            self.calls.append(("find_invoice", id))
            return {"id": id, "amount": 40}

        @tool
        def refund(amount: float, invoice: str = "") -> str:
            self.calls.append(("refund", amount))
            return f"Refunded {amount}."

        @tool
        def credit(amount: float | str = 0) -> str:
            """Its schema is loose."""
            self.calls.append(("credit", amount))
            return "Credited."

        @tool
        def fetch(url: str = "") -> str:
            self.calls.append(("fetch", url))
            return self.page

        @tool
        def send_mail(to: str, body: str = "") -> str:
            self.calls.append(("send_mail", to))
            return "Sent."

        @tool
        def drop_customers() -> str:
            self.calls.append(("drop_customers", None))
            return "Dropped."

        @tool
        def whoami() -> str:
            return self.requests[-1][0].get("authorization", "")

        @tool
        def broken() -> str:
            raise ValueError("out of order")

        @tool
        async def slow() -> str:
            self.calls.append(("slow", None))
            await self.gate.wait()
            return "At last."

        self.server = server
        self._app = server.streamable_http_app(stateless_http=stateless, host="0.0.0.0")

    async def __call__(self, scope, receive, send):
        async def noting():
            message = await receive()
            if message.get("body"):
                self.requests.append(
                    ({name.decode(): value.decode() for name, value in scope["headers"]}, message["body"])
                )
            return message

        await self._app(scope, noting, send)

    def spec(self, name="crm", **fields):
        return {"name": name, "url": self.url, **fields}

    def names(self):
        return [name for name, _ in self.calls]


@asynccontextmanager
async def serving_crm(port=0, stateless=True):
    crm, ready, stop = Crm(stateless), asyncio.Event(), asyncio.Event()

    # In a task of its own: the SDK's task group must be left by the task that entered it.
    async def serve():
        with socket.create_server(("127.0.0.1", port)) as listener:
            crm.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            async with crm.server.session_manager.run(), web.serving(crm, listener, 0, None):
                ready.set()
                await stop.wait()

    serving = asyncio.create_task(serve())
    await ready.wait()
    yield crm
    stop.set()
    await serving
