"""A profile of the platform serves the namespaces that it selects, and only it has the gateway's identity."""

import json
import time

import pytest
from aiohttp import web

from hivelet.errors import HiveletError
from hivelet.gateway.features.models.credentials import ModelCredentials, drop_keys_from_environment
from hivelet.gateway.features.models.litellm_client import _litellm
from hivelet.local.project import PLATFORM, Project
from hivelet.resources.kinds.profile import ModelSpec
from hivelet.resources.manifests import load
from tests.support.cli import hivelet
from tests.support.manifests import agent, labelled, native, policy, profile, resource, rule, within, write
from tests.support.model_calls import ModelCaller
from tests.support.providers import serving_provider

KEYED = {"apiKeySecret": {"name": "keys", "key": "model"}}
PRODUCT = {"matchLabels": {"tier": "product"}}


def teams(**tiers):
    labels = [labelled(native("Namespace", name), tier=tier) for name, tier in tiers.items()]
    return [*labels, *(within(name, agent("a")) for name in tiers)]


def key(namespace, value):
    return within(namespace, native("Secret", "keys", stringData={"model": value}))


async def test_teams_use_the_platforms_key_and_never_their_own_of_that_name(start, model):
    shared = within(PLATFORM, profile(model.url, model=KEYED, sharedWith=PRODUCT))
    model.script = ["One", "Two"]
    keys = [key(PLATFORM, "dummy-platform"), key("blue", "dummy-blue")]
    async with start(shared, *keys, *teams(default="product", blue="product")) as hive:
        for namespace in ("default", "blue"):
            async with hive.client(namespace=namespace) as client:
                await client.call("a", "Hi")
    assert model.keys == ["Bearer dummy-platform"] * 2


async def test_a_profile_that_a_team_copies_gets_no_key_of_the_platform(start, model, listener):
    shared = within(PLATFORM, profile(model.url, model=KEYED, sharedWith={}))
    async with start(shared, key(PLATFORM, "dummy-platform"), agent("a"), profile(listener.url, model=KEYED)) as hive:
        assert (await hive.run("a", {"text": "Hi"})).error.reason == "SecretMissing"
    assert listener.requests == model.requests == []


def test_selectors_choose_the_namespaces_of_profiles_and_policies(tmp_path):
    platform = [
        profile("http://model/v1", "chosen", sharedWith=PRODUCT),
        profile("http://model/v1", "private"),
        policy(name="for-all"),
        policy(name="by-label", namespaceSelector=PRODUCT),
        policy(name="by-name", namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": "lab"}}),
    ]
    project = Project(
        load([write(tmp_path, *teams(shop="product", lab="test"), *(within(PLATFORM, it) for it in platform))])
    )
    found = {name: project.catalog(name) for name in ("shop", "lab")}
    assert {name: list(each.profiles) for name, each in found.items()} == {"shop": ["chosen"], "lab": []}
    assert {name: sorted(it.rpartition("/")[2] for it in each.policies) for name, each in found.items()} == {
        "shop": ["by-label", "for-all"],
        "lab": ["by-name", "for-all"],
    }


async def test_a_rule_can_keep_a_team_to_the_shared_models(start, model):
    only_shared = within(PLATFORM, policy(rule("approved-models", "model", when="!model.shared")))
    shared, model.script = within(PLATFORM, profile(model.url, "ours", sharedWith={})), ["Hello"]
    agents = [agent(name, model={"profile": name}) for name in ("ours", "theirs")]
    async with start(only_shared, shared, profile(model.url, "theirs"), *agents) as hive:
        assert (await hive.run("theirs", {"text": "Hi"})).error.reason == "Denied"
        assert (await hive.run("ours", {"text": "Hi"})).result == "Hello"


async def test_validate_warns_of_sharing_from_another_namespace(tmp_path):
    done = await hivelet("validate", write(tmp_path, profile("http://model/v1", sharedWith={})))
    assert f"spec.sharedWith: This works only in `{PLATFORM}`" in done.err


@pytest.fixture
def identity(listener, monkeypatch, tmp_path):
    """Gives this process the identity that each cloud gives a pod. `listener` stands for the clouds' token services."""

    def issue(request):
        if request.path == "/aws":
            keys = "<AccessKeyId>ASIAGATEWAY</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
            keys += "<SessionToken>dummy-gateway</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>"
            name = "AssumeRoleWithWebIdentity"
            return web.Response(text=f"<R><{name}Result><Credentials>{keys}</Credentials></{name}Result></R>")
        return web.json_response(
            {"access_token": "dummy-gateway", "expires_in": 3600, "expires_on": int(time.time()) + 3600}
        )

    listener.reply = issue
    (token := tmp_path / "token").write_text("dummy-pod-token")
    google = {"type": "external_account", "audience": "pool", "token_url": f"{listener.url}/google"}
    google |= {"subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "credential_source": {"file": str(token)}}
    (tmp_path / "google.json").write_text(json.dumps(google))
    for name, value in {
        "HOME": tmp_path,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/gateway",
        "AWS_WEB_IDENTITY_TOKEN_FILE": token,
        "AWS_ENDPOINT_URL_STS": f"{listener.url}/aws",
        "AWS_DEFAULT_REGION": "us-east-1",
        "IDENTITY_ENDPOINT": f"{listener.url}/azure",
        "IDENTITY_HEADER": "dummy-header",
        "GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "google.json",
        "GOOGLE_CLOUD_PROJECT": "company",
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(Project, "environment_is_users", False)
    return listener


CLOUDS = {
    "bedrock": ("bedrock/us.anthropic.claude-haiku-5-5", {"aws_region_name": "us-east-1"}),
    "gemini": ("vertex_ai/gemini-3.8-flash", {"vertex_project": "company", "vertex_location": "europe-west4"}),
    "openai": ("azure/gpt-4.1", {"api_version": "2024-10-21"}),
}


@pytest.mark.parametrize("protocol", CLOUDS)
async def test_only_a_shared_profile_signs_in_as_the_gateway(identity, bench, protocol):
    name, parameters = CLOUDS[protocol]
    async with serving_provider(protocol) as provider:
        provider.script, ask = ["Hello", "Hello"], ModelCaller(bench)
        model = {"name": name, "baseUrl": f"{provider.url}/v1", "parameters": parameters}
        await ask.use(resource("CapabilityProfile", "cloud", model=model))
        await ask()
        assert identity.requests == []
        assert provider.last is None or "dummy-gateway" not in repr(provider.last.headers)

        bench.catalog.shared["cloud"] = PLATFORM
        await bench.gateway.publisher.publish(bench.catalog)
        answer = await ask()
        assert answer.error is None
        assert "dummy-gateway" in repr(provider.last.headers)


@pytest.mark.parametrize(
    "name",
    [
        "anthropic.claude-3-5-sonnet-20240620-v1:0",
        "gemini-2.5-pro",
        "bedrock/converse/x",
        "vertex_ai_beta/x",
        "sagemaker_chat/x",
        "azure_ai/x",
        "github_copilot/x",
    ],
)
async def test_no_other_spelling_of_a_cloud_leaves_a_credential_open(identity, tmp_path, name):
    credentials = ModelCredentials(Project(load([write(tmp_path, agent("a"))])))
    try:
        given = await credentials.of(_litellm(), "team", ModelSpec(name=name), is_shared=False)
    except HiveletError as error:
        given = {"api_key": "refused", "aws_access_key_id": "refused"} if error.reason == "Denied" else {}
    assert "api_key" in given
    assert "aws_access_key_id" in given or "azure" in name
    assert identity.requests == []


async def test_a_secret_cannot_point_at_the_gateways_own_files_or_variables(identity, bench, model):
    await (ask := ModelCaller(bench)).use(profile(model.url, model=KEYED))
    for reference in ("os.environ/IDENTITY_HEADER", "oidc/env/IDENTITY_HEADER"):
        bench.secrets["keys", "model"] = reference
        assert "holds a reference" in (await ask()).error.message
    assert model.requests == []


def test_a_key_in_the_gateways_environment_is_dropped(monkeypatch):
    environment = dict.fromkeys(["OPENAI_API_KEY", "AWS_SESSION_TOKEN", "AZURE_AD_TOKEN", "AWS_ROLE_ARN"], "dummy")
    monkeypatch.setattr("os.environ", environment)
    drop_keys_from_environment()
    assert list(environment) == ["AWS_ROLE_ARN"]
