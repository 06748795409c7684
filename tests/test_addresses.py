"""The allow-list: as a pure function, and with servers on loopback."""

import pytest
from aiohttp import web

from hivelet import HiveletError
from hivelet.guardian.addresses import AllowList
from hivelet.services.egress import Egress
from tests.support.bench import complete, use
from tests.support.listener import listening
from tests.support.manifests import agent, native, profile, resource


@pytest.mark.parametrize(
    ("entries", "host", "addresses", "allowed"),
    [
        ("*", "api.example.com", "203.0.113.5", True),
        ("*.example.com", "API.example.com.", "203.0.113.5", True),
        ("*.example.com", "example.com.example.net", "203.0.113.5", False),
        ("*.{namespace}.svc", "crm.shop.svc", "10.0.0.1", True),
        ("*.{namespace}.svc", "crm.bank.svc", "10.0.0.1", False),
        ("10.0.0.0/8", "any.example", "10.1.2.3", True),
        ("10.0.0.0/8", "any.example", "10.1.2.3 203.0.113.5", False),
        ("*", "any.example", "", False),
        ("", "any.example", "203.0.113.5", False),
        ("* 0.0.0.0/0", "any.example", "127.0.0.1", False),
        ("*", "any.example", "203.0.113.5 169.254.1.1", False),
        ("*", "any.example", "::ffff:169.254.1.1", False),
        ("*", "any.example", "64:ff9b::7f00:1", False),
        ("*", "any.example", "::1", False),
        ("*", "any.example", "0.0.0.0", False),
        ("127.0.0.1", "localhost", "127.0.0.1", True),
    ],
)
def test_what_an_allow_list_allows(entries, host, addresses, allowed):
    assert AllowList(entries.split()).allows(host, "shop", addresses.split()) is allowed


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]", "a@127.0.0.1"])
async def test_no_spelling_of_loopback_passes_a_wildcard(keys, host):
    with pytest.raises(HiveletError, match="Denied"):
        await Egress(["*"], keys, services=False).checked(f"http://{host}/", "default")


async def test_no_model_or_tool_outside_the_list_is_called(start, model, crm, monkeypatch):
    monkeypatch.setenv("HIVELET_ALLOWED_HOSTS", "*")
    async with start(agent("a"), agent("b", tools=["crm/*"], mcpServers=[crm.spec()]), profile(model.url)) as hive:
        for name in "ab":
            error = (await hive.run(name, {"text": "Hi"})).error
            assert (error.reason, "may not call `127.0.0.1`" in error.message) == ("Denied", True)
    assert (model.requests, crm.requests) == ([], [])


async def test_a_providers_own_address_is_held_to_the_list_too(start, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    model.script = ["Hello"]
    bare = resource(
        "CapabilityProfile", "bare", model={"name": "openai/any", "apiKeySecret": {"name": "k", "key": "k"}}
    )
    for hosts, reason in (("*", "Denied"), ("127.0.0.1", None)):
        monkeypatch.setenv("HIVELET_ALLOWED_HOSTS", hosts)
        async with start(agent("a"), bare, native("Secret", "k", stringData={"k": "dummy"})) as hive:
            error = (await hive.run("a", {"text": "Hi"})).error
        assert (error and error.reason, len(model.requests)) == (reason, 0 if reason else 1)


@pytest.mark.parametrize("provider", ["openai", "ollama_chat", "anthropic", "mcp"])
async def test_no_redirect_is_followed(bench, listener, provider):
    async with listening() as elsewhere:
        listener.reply = lambda request: web.Response(status=307, headers={"Location": elsewhere.url + request.path})
        remote = agent("a", tools=["crm/*"], mcpServers=[{"name": "crm", "url": listener.url}])
        await bench.publish(remote, profile(listener.url, model={"name": f"{provider}/any"}))
        await bench.submit()
        lease = await bench.take()
        assert (await bench.perform(use(lease, "crm/any") if provider == "mcp" else complete(lease))).error
        assert (bool(listener.requests), elsewhere.requests) == (True, [])
