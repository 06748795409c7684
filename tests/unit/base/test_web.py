import asyncio
import socket

import httpx
from starlette.responses import JSONResponse

from hivelet.base import web


async def test_a_connection_holds_back_no_small_write():
    async def app(scope, receive, send):
        connection = send.__self__.transport.get_extra_info("socket")
        await JSONResponse(bool(connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)))(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with web.serving(app, listener, 0, None), httpx.AsyncClient() as http:
            assert (await http.get(f"http://127.0.0.1:{listener.getsockname()[1]}")).json() is True


async def test_an_idle_connection_stays_open_for_the_clients_next_request():
    async def app(scope, receive, send):
        await JSONResponse(scope["client"][1])(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, limits = f"http://127.0.0.1:{listener.getsockname()[1]}", httpx.Limits(keepalive_expiry=90)
        async with web.serving(app, listener, 0, None), httpx.AsyncClient(limits=limits) as http:
            port = (await http.post(url)).json()
            await asyncio.sleep(6)  # Past uvicorn's default.
            assert (await http.post(url)).json() == port
