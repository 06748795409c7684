"""Tokens, keys and tenants. tests/e2e covers Kubernetes users and RBAC."""

import time

import httpx
import jwt
import pytest
from a2a.client.card_resolver import A2ACardResolver
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import TaskNotFoundError
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier
from aiohttp import web
from starlette.exceptions import HTTPException

from hivelet.gateway.auth.oidc import Oidc, OidcSettings
from hivelet.guardian.grants import CallerInfo
from hivelet.local.identity import keyring
from hivelet.protocol.credentials import signing
from hivelet.protocol.credentials.signing import OVERLAP_SECONDS, KeyPurpose, Keyring
from tests.support.a2a import connected, send
from tests.support.manifests import ECHO, agent, native, policy, profile, rule, within

CARD = "/a2a/default/a/.well-known/agent-card.json"


async def test_an_expired_forged_or_other_audience_token_gets_401(start, tmp_path):
    async with start(agent("a", ECHO)) as hive, httpx.AsyncClient(base_url=hive.started.url) as http:
        own = hive.started.tokens.keyring
        claims = {"aud": "hivelet", "sub": "ann", "groups": []}
        good = own.sign(KeyPurpose.PERSON, claims, 60)
        header, whole = jwt.get_unverified_header(good), jwt.decode(good, options={"verify_signature": False})
        tokens = {
            "good": good,
            "expired": own.sign(KeyPurpose.PERSON, claims, -1),
            "endless": own.sign(KeyPurpose.PERSON, claims),
            "other audience": own.sign(KeyPurpose.PERSON, {**claims, "aud": "other"}, 60),
            "other purpose": own.sign(KeyPurpose.REQUEST, claims, 60),
            "other key": jwt.encode(whole, keyring(tmp_path / "other").signer()[1], "RS256", header),
            "no signature": jwt.encode(whole, None, "none", {**header, "alg": "none"}),
            "other claims": own.issue_person_token(CallerInfo(name="boss")).rpartition(".")[0]
            + "."
            + good.rpartition(".")[2],
        }
        for name, token in tokens.items():
            for path in (CARD, "/api/default/questions"):
                reply = await http.get(path, headers={"Authorization": f"Bearer {token}"})
                assert reply.status_code == (200 if name == "good" else 401), name


async def test_the_official_client_verifies_a_card_with_the_published_keys(start):
    async with start(agent("a", ECHO)) as hive:
        headers = {"Authorization": f"Bearer {hive.started.tokens.user_token}"}
        async with httpx.AsyncClient(headers=headers) as http:
            card = await A2ACardResolver(http, f"{hive.started.url}/a2a/default/a").get_agent_card()
        async with httpx.AsyncClient() as http:
            published = (await http.get(f"{hive.started.url}/.well-known/jwks.json")).json()
    assert "d" not in published["keys"][0]
    check = create_signature_verifier(lambda id, url: jwt.PyJWKSet.from_dict(published)[id], ["RS256"])
    check(card)
    card.description = "Another."
    with pytest.raises(InvalidSignaturesError):
        check(card)


def test_a_key_is_published_before_it_signs_and_old_seals_outlive_it(tmp_path, monkeypatch):
    ring, period, begin = Keyring(tmp_path), 86_400, time.time() - 10**6

    def at(seconds):
        monkeypatch.setattr(signing.time, "time", lambda: begin + seconds)
        stored = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
        for name, content in signing.rotated(stored, begin + seconds, period).items():
            (tmp_path / name).write_bytes(content)
        return ring.signer()[0], list(ring.live_public_keys())

    old, live = at(0)
    seal = ring.sign(KeyPurpose.SEAL, {})
    assert at(period - OVERLAP_SECONDS - 1) == (old, live) == (old, [old])
    signer, (_, new) = at(period - OVERLAP_SECONDS)
    assert signer == old
    assert at(period + 1) == (new, [old, new])
    assert at(period + OVERLAP_SECONDS + 1) == (new, [new])
    assert signing.verified(seal, KeyPurpose.SEAL, ring.every_public_key())
    assert not signing.verified(seal, KeyPurpose.SEAL, ring.live_public_keys())


async def test_an_oidc_token_is_checked_against_its_providers_keys(listener, keys, tmp_path):
    def provider(request):
        found = {"jwks_uri": f"{listener.url}/keys", "keys": list(keys.live_public_keys().values())}
        return web.json_response(found)

    def token(key=None, **changes):
        claims = {"iss": listener.url, "aud": "app", "sub": "ann", "groups": ["finance"], "exp": time.time() + 60}
        return jwt.encode(claims | changes, key or keys.signer()[1], "RS256", {"kid": keys.signer()[0]})

    listener.reply = provider
    oidc = Oidc(OidcSettings(issuer=listener.url, audience="app"))
    assert await oidc.verify_person_token(token()) == CallerInfo(name="oidc:ann", groups=["oidc:finance"])
    forged = token(keyring(tmp_path / "other").signer()[1])
    for wrong in (token(exp=1), token(aud="other"), token(iss="other"), token(sub=""), forged):
        assert await oidc.verify_person_token(wrong) is None
    assert [path for path, *_ in listener.requests] == ["/.well-known/openid-configuration", "/keys"]

    bare = Oidc(OidcSettings(issuer=listener.url, audience="app", prefix=""))
    assert await bare.verify_person_token(token(sub="system:admin")) is None
    assert (await bare.verify_person_token(token(groups=["system:masters", "finance"]))).groups == ["finance"]

    listener.reply = lambda request: web.Response(status=500)
    with pytest.raises(HTTPException, match="503"):
        await Oidc(OidcSettings(issuer=listener.url, audience="app")).verify_person_token(token())


async def test_a_namespace_sees_no_others_tasks_files_questions_or_secrets(start, model):
    keeps = """
    @agent.task
    async def main(ctx):
        await ctx.tool("write_file", path="outputs/a.txt", content="private")
    """
    keyed = profile(model.url, model={"apiKeySecret": {"name": "keys", "key": "model"}})
    own = [agent("a", keeps, tools=["write_file"]), native("Secret", "keys", stringData={"model": "dummy-key"})]
    own.append(policy(rule("ask", "tool", "ask")))
    async with start(*own, within("other", agent("a")), within("other", keyed)) as hive:
        url, token = hive.started.url, hive.started.tokens.owner_token
        question = await hive.question(id := await hive.submit("a"))
        headers = {"Authorization": f"Bearer {token}"}
        async with httpx.AsyncClient(base_url=f"{url}/api/other", headers=headers) as http:
            assert (await http.get("/questions")).json() == (await http.get("/audit")).json()["lines"] == []
            assert (await http.post(f"/questions/{question.id}", json={"yes": True})).status_code == 404
            assert (await http.post("/cancel", json={"runs": [id], "to": None})).status_code == 404
        await hive.answer(question)
        assert list((await hive.result(id)).files) == ["a.txt"]
        async with connected(f"{url}/a2a/other/a", token) as client:
            with pytest.raises(TaskNotFoundError):
                await client.get_task(a2a.GetTaskRequest(id=id))
            assert (await send(client, "Hi")).status.message.parts[0].text.startswith("SecretMissing")
    assert model.requests == []


async def test_a_runs_history_keeps_an_inner_agents_words_from_a_mere_caller(start, model, monkeypatch):
    vets = """
    @agent.task
    async def main(ctx):
        [each async for each in ctx.stream("inner", "Hi")]
        await asyncio.gather(ctx.call("broken"), return_exceptions=True)
        return "Vetted."
    """

    async def may(caller, verb, namespace, resource, name):
        return name == "outer"

    model.script = ["private"]
    broken = agent("broken", "@agent.task\ndef main(ctx):\n    raise ValueError('private')")
    async with start(
        agent("outer", vets, agents=["inner", "broken"]), agent("inner"), broken, profile(model.url)
    ) as hive:
        url = f"{hive.started.url}/api/default/runs/{(await hive.run('outer')).id}"
        async with httpx.AsyncClient(headers={"Hivelet-Token": hive.started.tokens.user_token}) as http:
            assert "ValueError: private" in (await http.get(url)).text
            monkeypatch.setattr(hive.started.tokens, "may", may)
            detail = await http.get(f"{url}?after=0")
            assert (detail.json()["result"], "private" in detail.text) == ("Vetted.", False)
            assert (await http.get(f"{url}/tasks/{detail.json()['tasks'][1]['id']}")).status_code == 403
            assert (await http.get(f"{url}/logs")).json() == []
