import asyncio
import socket
import ssl
from contextlib import suppress

from starlette.responses import Response

from hivelet.base import web
from hivelet_operator.pki.certificates import for_service
from tests.support.waiting import until


async def test_a_server_takes_up_a_new_certificate_and_survives_a_broken_one(tmp_path, caplog):
    old, new, other = (for_service("gateway", "test") for _ in range(3))

    def write(files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)

    async def shows(files):
        with suppress(ssl.SSLError):
            trust = ssl.create_default_context(cadata=files["ca.crt"].decode())
            _, writer = await asyncio.open_connection(*listener.getsockname(), ssl=trust, server_hostname="localhost")
            writer.close()
            return True
        return False

    write(old)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with web.serving(Response(), listener, 0, tmp_path):
            assert (await shows(old), await shows(new)) == (True, False)
            write(new)
            await until(lambda: shows(new), every=0.2)
            write({"tls.crt": other["tls.crt"]})
            await until(lambda: "Keeping the old certificate" in caplog.text)
            assert await shows(new)
