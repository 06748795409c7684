"""`hivelet keys` on a real API server, and `--url` through nginx to the port that an ingress gets."""

import json

import httpx
import pytest
import yaml
from aiohttp import web

from hivelet.gateway.auth import cluster_access
from hivelet.guardian.grants import CallerInfo
from hivelet.protocol.credentials.api_keys import EXPIRY_ANNOTATION, KEY_LABEL
from tests.support.cli import hivelet
from tests.support.ingress import allow, ingress
from tests.support.manifests import ECHO, agent
from tests.support.servers.api_server import api_server
from tests.support.servers.listener import listening

RBAC = "/apis/rbac.authorization.k8s.io/v1"


@pytest.fixture(scope="module")
async def cloud():
    """Stands for a cloud's authorizer, which knows a person only by `uid` and `extra`, as those of AKS and GKE do."""

    async def authorize(request):
        review = await request.json()
        known = (review["spec"].get("uid"), review["spec"].get("extra")) == ("uid-7", {"oid": ["object-7"]})
        return web.json_response(review | {"status": {"allowed": known}})

    async with listening() as server:
        server.reply = authorize
        yield server


@pytest.fixture(scope="module")
async def api(tmp_path_factory, cloud):
    config = {"clusters": [{"name": "a", "cluster": {"server": cloud.url}}], "current-context": "a"}
    config["contexts"] = [{"name": "a", "context": {"cluster": "a"}}]
    ((folder := tmp_path_factory.mktemp("api")) / "cloud.yaml").write_text(yaml.safe_dump(config))
    flags = ["--authorization-mode=Webhook", "--authorization-webhook-config-file=cloud.yaml"]
    async with api_server(folder, *flags, "--authorization-webhook-version=v1") as found:
        for name, verb in (("caller", "call"), ("approver", "approve")):
            rule = {"apiGroups": ["hivelet.dev"], "resources": ["agents", "swarms"], "verbs": [verb]}
            await found.post(f"{RBAC}/clusterroles", {"metadata": {"name": f"hivelet-{name}"}, "rules": [rule]})
        yield found


@pytest.fixture
async def front(start, api, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_access, "_TRUSTED_SECONDS", 0)
    async with (
        start(agent("a", ECHO), agent("b", ECHO)) as hive,
        ingress(tmp_path) as found,
        found.serving(hive, api),
    ):
        yield found


@pytest.fixture
def keys_command(api, tmp_path):
    return lambda *args, **user: hivelet("keys", *args, "--kubeconfig", api.kubeconfig(tmp_path / "config", **user))


def through(front, token, *args, **env):
    return hivelet(*args, "--url", front.url, env={"HIVELET_TOKEN": token, "SSL_CERT_FILE": front.authority, **env})


async def test_a_key_calls_through_the_ingress_until_it_is_revoked(front, api, keys_command):
    key = (await keys_command("create", "chat", "--to", "a")).out.strip()
    assert key not in json.dumps([await api.kube.find(kind, "default") for kind in ("ServiceAccount", "Secret")])
    assert "already" in (await keys_command("create", "chat")).err
    listed = (await keys_command("list", "--json")).run
    assert (listed["name"], listed["roles"], listed["to"], listed["expires"]) == ("chat", ["caller"], ["a"], None)

    assert (await through(front, f"{key}\n", "send", "a", "Hi", "--json")).run["result"] == {"text": "Hi"}
    assert "no Agent or Swarm `b` for you" in (await through(front, key, "send", "b", "Hi")).err
    assert "hivelet-key-chat" in (await through(front, key, "runs", "list", "--json")).out
    assert "may not read" in (await through(front, key, "audit")).err
    wrong = key[:-1] + ("0" if key[-1] != "0" else "1")
    assert "expired or revoked" in (await through(front, wrong, "runs", "list")).err

    assert (await keys_command("revoke", "chat")).status == 0
    assert "expired or revoked" in (await through(front, key, "runs", "list")).err
    assert [await api.kube.find(kind, "default", KEY_LABEL) for kind in ("Role", "RoleBinding")] == [[], []]
    assert "no key `chat`" in (await keys_command("revoke", "chat")).err

    again = (await keys_command("create", "chat", "--days", 1)).out.strip()
    assert [(await through(front, each, "send", "b", "Hi")).status for each in (key, again)] == [1, 0]
    account = await api.kube.get("ServiceAccount", "default", "hivelet-key-chat")
    await api.kube.merge(account, {"metadata": {"annotations": {EXPIRY_ANNOTATION: "2020-01-01T00:00:00Z"}}})
    assert "expired or revoked" in (await through(front, again, "runs", "list")).err
    assert "(expired)" in (await keys_command("list")).out
    await keys_command("revoke", "chat")


async def test_nobody_makes_a_key_with_more_rights_than_they_have(api, keys_command):
    rules = [
        {"apiGroups": ["", "rbac.authorization.k8s.io"], "resources": ["*"], "verbs": ["create", "delete", "list"]}
    ]
    await api.post(f"{RBAC}/clusterroles", {"metadata": {"name": "keys"}, "rules": rules})
    binding = {"roleRef": {"kind": "ClusterRole", "name": "keys"}, "subjects": [{"kind": "User", "name": "ann"}]}
    await api.post(f"{RBAC}/clusterrolebindings", {"metadata": {"name": "keys"}, **binding})
    await allow(api, "User", "ann", "call")
    done = await keys_command("create", "wide", "--role", "caller", "--role", "approver", **{"as": "ann"})
    assert (done.status, done.out, "not currently held" in done.err) == (1, "", True), done.err
    assert await api.kube.get("ServiceAccount", "default", "hivelet-key-wide") is None
    for wrong, why in ((["Big"], "lower-case"), (["a", "--role", "publisher", "--to", "a"], "takes no `--to`")):
        assert why in (await keys_command("create", *wrong)).err


async def test_access_reviews_pass_the_uid_and_extra(front, keys):
    person, user = CallerInfo(name="ann@example.com"), {"uid": "uid-7", "extra": {"oid": ["object-7"]}}
    token = keys.issue_person_token(person, user)
    assert (await through(front, token, "send", "a", "Hi")).status == 0
    assert (
        "no Agent or Swarm that you may call"
        in (await through(front, keys.issue_person_token(person), "send", "a", "Hi")).err
    )
    assert "object-7" not in (await through(front, token, "audit", "--json")).out


async def test_the_ingress_gets_no_internal_route(front):
    async with httpx.AsyncClient(base_url=front.url, verify=False) as http:
        for path in ("/metrics", "/link", "/login", "/internal/namespaces", "/states", "/console/%2e%2e/metrics"):
            assert (await http.get(path)).status_code == 404, path
        assert (await http.get("/console/")).status_code == 200


async def test_a_mistake_with_url_names_its_cause_and_gives_the_token_to_nobody(front, listener):
    env = {"HIVELET_TOKEN": "dummy-token"}
    for arguments, own, why in (
        (["runs", "list", "--url", listener.url], env, "No Hivelet gateway answers"),
        (["runs", "list", "--url", front.url], env, "SSL_CERT_FILE"),
        (["runs", "list", "--url", front.url], {}, "needs a token in HIVELET_TOKEN"),
        (["runs", "list", "--url", front.url], {"HIVELET_TOKEN": "Bearer dummy-token"}, "has a space"),
        (["runs", "list", "--url", "hivelet.example.com"], env, "Write `--url` like"),
        (["runs", "list", "--url", front.url, "--context", "a"], env, "does not go with"),
        (["token", "--url", front.url], env, "No such option"),
    ):
        done = await hivelet(*arguments, env=own)
        assert (bool(done.status), why in done.err, "dummy-token" in done.err) == (True, True, False), done.err
    assert "dummy-token" not in repr(listener.requests)


async def test_url_goes_through_the_proxy_of_the_environment(listener):
    listener.reply = lambda request: web.Response(text="ok") if request.path == "/healthz" else web.Response(status=403)
    env = {"HIVELET_TOKEN": "dummy-token", "http_proxy": listener.url.replace("//", "//ann:a%40b@"), "no_proxy": ""}
    await hivelet("runs", "list", "--url", "http://localhost:1", env=env)
    headers = listener.requests[-1][1]
    assert (headers["Host"], headers["Proxy-Authorization"]) == ("localhost:1", "Basic YW5uOmFAYg==")
