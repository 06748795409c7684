"""Every URL that the gateway hands out is one that its caller can use."""

import json
from functools import partial

import httpx
import jwt.utils
import pytest
from starlette.datastructures import Headers

from hivelet import limits
from hivelet.gateway.app.server import serving
from hivelet.gateway.http.public_url import forwarded
from hivelet.protocol.operator import OPERATOR_PATH
from tests.support.manifests import agent

WRITES = agent("a", "@agent.task\nasync def main(ctx):\n    (ctx.files / 'outputs/big').write_bytes(bytes(2_000))")
PROXY = {"Host": "agents.example.com", "X-Forwarded-Proto": "https"}


@pytest.mark.parametrize(
    ("headers", "wanted"),
    [
        ({}, "http://inner:8080"),
        ({"x-forwarded-proto": "https"}, "https://inner:8080"),
        ({"x-forwarded-proto": "HTTPS, http", "x-forwarded-host": "a.example, b"}, "https://a.example"),
        (
            {"forwarded": 'for=192.0.2.1;Proto=https;host="[2001:db8::1]:8443", proto=http'},
            "https://[2001:db8::1]:8443",
        ),
        ({"x-forwarded-proto": "https", "x-forwarded-host": "a", "x-forwarded-port": "8443"}, "https://a:8443"),
        ({"x-forwarded-proto": "https", "x-forwarded-host": "a", "x-forwarded-port": "80"}, "https://a"),
        ({"x-forwarded-prefix": "/teams/ai/"}, "http://inner:8080/teams/ai"),
        (
            {"x-forwarded-proto": "javascript", "x-forwarded-host": "a/b", "x-forwarded-prefix": "/.."},
            "http://inner:8080",
        ),
    ],
)
def test_the_outermost_proxy_says_where_the_gateway_is(headers, wanted):
    assert "{}://{}{}".format(*forwarded(Headers({"host": "inner:8080", **headers}), "http")) == wanted


@pytest.mark.parametrize(
    ("public_url", "base"), [("", "https://agents.example.com"), ("https://example.org/ai/", "https://example.org/ai")]
)
async def test_cards_keys_and_files_carry_the_public_url(start, monkeypatch, public_url, base):
    monkeypatch.setattr("hivelet.local.platform.serving", partial(serving, public_url=public_url))
    async with start(WRITES) as hive, httpx.AsyncClient(base_url=hive.started.url, headers=PROXY, timeout=60) as http:
        http.headers.update({"Authorization": f"Bearer {hive.started.tokens.user_token}", "A2A-Version": "1.0"})
        card = (await http.get("/a2a/default/a/.well-known/agent-card.json")).json()
        assert {card["url"], *(each["url"] for each in card["supportedInterfaces"])} == {f"{base}/a2a/default/a"}
        header = json.loads(jwt.utils.base64url_decode(card["signatures"][0]["protected"]))
        assert header["jku"] == f"{base}/.well-known/jwks.json"
        assert (
            (await http.post("/files/default/a", content=b"x")).json()["url"].startswith(f"{base}/files/default/a/up")
        )

        # A file above this size comes as a URL.
        monkeypatch.setattr(limits, "FILE_BYTES", 1_000)
        message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Go"}]}
        task = (await http.post("/a2a/default/a/message:send", json={"message": message})).json()["task"]
        urls = [part["url"] for each in task["artifacts"] for part in each["parts"] if "url" in part]
        assert {url.rpartition("/")[0] for url in urls} == {f"{base}/files/default/a/{task['id']}"}
        assert (await http.get("/console/app.js")).status_code == 200
        # The operator's routes have no bounds, and a prefix makes no request one of those.
        as_operator = {"X-Forwarded-Prefix": OPERATOR_PATH}
        assert (await http.post("/login", content=b" " * 100_000, headers=as_operator)).status_code == 413
