"""What goes to an external agent, and what comes back, passes the A2A library unconverted."""

import hashlib
import json
import random
from base64 import b64decode, b64encode

import jwt
import pytest
from aiohttp import web
from google.protobuf import json_format

from tests.support.manifests import resource
from tests.support.servers.listener import listening


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_an_external_agent_gets_many_rows_and_gives_a_large_file_back(start, monkeypatch, version):
    converted, convert = [], json_format._Parser._ConvertValueMessage
    monkeypatch.setattr(
        json_format._Parser, "_ConvertValueMessage", lambda *given: converted.append(1) or convert(*given)
    )
    input, content, old = {"rows": [{"id": n} for n in range(10_000)]}, random.randbytes(600_001), version == "0.3"

    async def reply(request):
        if request.method == "GET":
            interface = {"url": server.url, "protocolBinding": "JSONRPC", "protocolVersion": version}
            return web.json_response({"name": "plain", "supportedInterfaces": [interface]})
        asked = json.loads(server.requests[-1][2])
        data, file = asked["params"]["message"]["parts"]
        assert (data["data"], b64decode(file["file"]["bytes"] if old else file["raw"])) == (input, content)
        back, value = b64encode(content[::-1]).decode(), {"raw": "A" * 400, "id": 2**60}
        parts = [{"data": value}, {"file": {"bytes": back, "name": "b"}} if old else {"raw": back, "filename": "b"}]
        message = {"messageId": "1", "role": "agent" if old else "ROLE_AGENT", "parts": parts}
        result = {"kind": "message", **message} if old else {"message": message}
        return web.json_response({"jsonrpc": "2.0", "id": asked["id"], "result": result})

    async with listening() as server, start(resource("Agent", "plain", a2a={"url": server.url})) as hive:
        server.reply = reply
        run = await hive.run("plain", input, files={"a": content})
        assert (run.error, run.result) == (None, {"raw": "A" * 400, "id": 2**60})
        assert await hive.files(run.id) == {"b": content[::-1]}
    assert len(converted) < 100
    _, headers, body = server.requests[-1]
    claims = jwt.decode(headers["Hivelet-Signature"], options={"verify_signature": False})
    assert (claims["sha256"], int(headers["Content-Length"])) == (hashlib.sha256(body).hexdigest(), len(body))
