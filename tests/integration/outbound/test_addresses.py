"""The allow-list: as a pure function, and with servers on loopback."""

from functools import partial

import pytest
from aiohttp import web

from hivelet import HiveletError
from hivelet.gateway.outbound.cluster_network import node_ranges, service_addresses, widest_service_range
from hivelet.gateway.outbound.egress import Egress
from hivelet.guardian.addresses import AllowList, address_of, service_in
from tests.support.engine import complete, use
from tests.support.manifests import agent, native, profile, resource
from tests.support.servers.listener import listening

# Only pure functions get these. Nothing connects to them.
PUBLIC, PUBLIC_6 = "93.184.216.34", "2606:2800:220:1::1"


@pytest.mark.parametrize(
    ("entries", "host", "addresses", "allowed"),
    [
        ("*", "api.example.com", f"{PUBLIC} {PUBLIC_6} 64:ff9b::{PUBLIC}", True),
        ("*.example.com", "API.example.com.", PUBLIC, True),
        ("*.example.com", "example.com.example.net", PUBLIC, False),
        ("* *.example.com", "llm.example.com", "10.0.0.1", True),
        ("* vllm.models.svc", "vllm.models.svc", "10.0.0.1", True),
        ("{namespace}.tools.example", "shop.tools.example", "10.0.0.1", True),
        ("*.{namespace}.svc", "crm.bank.svc", "10.0.0.1", False),
        ("10.0.0.0/8", "any.example", "10.1.2.3", True),
        ("10.0.0.0/8", "any.example", f"10.1.2.3 {PUBLIC}", False),
        ("*", "any.example", "", False),
        ("", "any.example", PUBLIC, False),
        ("*.*", "any.example", "10.0.0.1", False),
        ("*", "any.example", f"{PUBLIC} 10.0.0.1", False),
        ("*", "crm.bank.svc.cluster.local.", PUBLIC, False),
        ("* 0.0.0.0/0", "ollama.lan", "192.168.1.20", True),
        ("* 0.0.0.0/0 any.example", "any.example", "127.0.0.1", False),
        ("* 0.0.0.0/0 ::/0", "any.example", "::ffff:169.254.1.1", False),
        ("127.0.0.1", "localhost", "127.0.0.1", True),
    ],
)
def test_what_an_allow_list_allows(entries, host, addresses, allowed):
    assert AllowList(entries.split()).allows(host, "shop", addresses.split()) is allowed


def test_the_default_allows_no_private_address_in_any_form():
    plain = "10.96.0.7 172.16.0.1 192.168.1.1 100.64.0.1 198.18.0.1 192.0.0.8 240.0.0.1 169.254.1.1 127.0.0.1 0.0.0.0"
    wrapped = [prefix + each for each in plain.split() for prefix in ("", "::ffff:", "64:ff9b::", "64:ff9b:1::", "::")]
    others = "::1 fd00::1 fec0::1 fe80::1%eth0 ff02::1 2002:a60:7::1 2001:0:a60:7::1 224.0.0.1"
    assert [each for each in (*wrapped, *others.split()) if AllowList(["*"]).allows("a.example", "shop", [each])] == []


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "0177.0.0.1", "[::ffff:127.0.0.1]", "a@127.0.0.1"]
)
async def test_no_spelling_of_loopback_passes_a_wildcard(keys, host):
    with pytest.raises(HiveletError, match="Denied"):
        await Egress(["*"], keys).checked(f"http://{host}/", "default")


def test_a_name_is_a_service_only_in_its_own_namespace():
    own = ["crm.shop", "crm.shop.svc", "CRM.shop.svc.cluster.local.", "crm-0.crm.shop.svc"]
    others = ["crm.bank.svc", "shop.bank.svc", "crm.shop.bank.svc", "10-0-0-1.shop.pod.cluster.local", "10.0.0.1"]
    assert [service_in(host, "shop") for host in own + others] == ["crm"] * 4 + [None] * 5


@pytest.mark.parametrize("entry", ["*", "*.{namespace}.svc", "*.svc"])
@pytest.mark.parametrize(
    ("spec", "address", "port", "allowed"),
    [
        ({}, "10.96.0.7", 80, True),
        ({}, "10.96.0.8", 80, False),
        ({}, "10.96.0.7", 10250, False),
        ({"selector": None}, "10.96.0.7", 80, False),
        ({"type": "ExternalName"}, "10.96.0.7", 80, False),
        ({"clusterIP": "None"}, "10.244.0.5", 8000, True),
        ({"clusterIP": "None"}, "10.244.0.6", 8000, False),
        ({"clusterIP": "None", "selector": None}, "10.244.0.5", 8000, False),
    ],
)
def test_a_service_is_ones_own_only_where_it_leads_to_ones_pods(entry, spec, address, port, allowed):
    service = {"spec": {"selector": {"app": "crm"}, "clusterIPs": ["10.96.0.7"], "ports": [{"port": 80}], **spec}}
    own = service_addresses(service, [{"endpoints": [{"addresses": ["10.244.0.5"]}]}, {"endpoints": None}], port)
    assert AllowList([entry]).allows("crm.shop.svc", "shop", [address], own=own) is allowed
    assert AllowList([entry, "crm.shop.svc"]).allows("crm.shop.svc", "shop", [address], own=own)


def test_a_clusters_addresses_are_private_in_any_range():
    addresses = [{"type": "ExternalIP", "address": PUBLIC}, {"type": "InternalIP", "address": PUBLIC_6}]
    node = {"spec": {"podCIDRs": ["11.0.3.0/24"]}, "status": {"addresses": addresses}}
    cluster = [widest_service_range("34.118.224.1"), *node_ranges(node)]
    allows = partial(AllowList(["*"]).allows, "crm.bank", "shop", cluster=cluster)
    inside = ["34.118.239.9", "11.0.3.4", PUBLIC, "2606:2800:220:1::77"]
    assert [allows([each]) for each in (*inside, "34.118.223.9")] == [False] * 4 + [True]
    assert allows(["34.118.239.9"], own=[address_of("34.118.239.9")])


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


@pytest.mark.parametrize("provider", ["openai", "ollama_chat", "anthropic", "oobabooga", "mcp"])
async def test_no_redirect_is_followed(bench, listener, provider):
    async with listening() as elsewhere:
        listener.reply = lambda request: web.Response(status=307, headers={"Location": elsewhere.url + request.path})
        remote = agent("a", tools=["crm/*"], mcpServers=[{"name": "crm", "url": listener.url}])
        await bench.publish(remote, profile(listener.url, model={"name": f"{provider}/any"}))
        await bench.submit()
        lease = await bench.take()
        assert (await bench.perform(use(lease, "crm/any") if provider == "mcp" else complete(lease))).error
        assert (bool(listener.requests), elsewhere.requests) == (True, [])
