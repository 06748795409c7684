"""Requests, through the real LiteLLM, against servers that enforce each provider's rules."""

import json
import re
import sys
from typing import Any, Literal
from urllib.parse import unquote

import pytest
import yaml
from aiohttp import web
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pydantic import BaseModel

from hivelet.base.schemas import value_problem
from hivelet.gateway.features.models import fallback
from hivelet.protocol.signatures import Signature
from hivelet.protocol.transcript import Message, ToolCall
from hivelet.sdk.llm.outputs import Output
from tests.support.manifests import ROOT
from tests.support.model_calls import WEATHER, results_of
from tests.support.providers import PROVIDERS, serving_provider
from tests.support.providers.gemini import SIGNATURE
from tests.support.providers.replies import Call, Says, Value

OSLO = {"city": "Oslo"}
QUESTION = Message.of("user", "Weather?")
CALLING = Says(calls=[Call("weather", OSLO)], thought="I should look.")


def check_signature(request, raw):
    scope = r"AWS4-HMAC-SHA256 Credential=dummy-id/\d{8}/us-east-1/bedrock/aws4_request"
    found = re.fullmatch(rf"{scope}, SignedHeaders=(\S+), Signature=(\w+)", request.headers["Authorization"])
    headers = {name: request.headers[name] for name in found[1].split(";")}
    signed = AWSRequest("POST", f"http://{request.host}{request.raw_path}", headers, raw)
    signed.context["timestamp"] = request.headers["X-Amz-Date"]
    auth = SigV4Auth(Credentials("dummy-id", "dummy-secret"), "bedrock", "us-east-1")
    assert found[2] == auth.signature(auth.string_to_sign(signed, auth.canonical_request(signed)), signed)


EXAMPLES = {
    "anthropic": ("anthropic", "", "/v1/messages", "x-api-key"),
    "azure": ("responses", "", "/openai/v1/responses", "api-key"),
    "bedrock": ("bedrock", "", "/model/us.anthropic.claude-haiku-5-5/converse", None),
    "gemini": ("gemini", "/v1beta", "/v1beta/models/gemini-3.8-flash:generateContent", "x-goog-api-key"),
    "ollama": ("ollama", "", "/api/chat", None),
    "openai": ("responses", "/v1", "/v1/responses", "Authorization"),
    "vllm": ("vllm", "/v1", "/v1/chat/completions", "Authorization"),
}


@pytest.mark.parametrize("path", sorted((ROOT / "examples/providers").iterdir()), ids=lambda path: path.stem)
async def test_a_providers_manifest_is_called_as_that_provider_expects(bench, ask, path, monkeypatch):
    (name, suffix, called, header), manifest = EXAMPLES[path.stem], yaml.safe_load(path.read_bytes())
    bench.secrets |= {(name, key): f"dummy-{key}" for name in (path.stem, "aws") for key in ("key", "id", "secret")}
    # LiteLLM picks the Responses API by OpenAI's host name.
    await bench.gateway.models._library()
    monkeypatch.setattr(sys.modules["litellm.responses.bridge_check"], "_targets_openai_api", lambda url: True)
    async with serving_provider(name) as provider:
        manifest["spec"]["model"]["baseUrl"] = provider.url + suffix
        await ask.use(manifest, budget={"usd": 1})
        provider.script = [
            CALLING,
            web.json_response({"error": {"message": "Later."}}, status=429, headers={"Retry-After": "600"}),
        ]
        answer = await ask([Message.of("system", "Be brief."), QUESTION], tools=[WEATHER])
        assert (answer.error, provider.refusals, unquote(provider.last.path)) == (None, [], called)
        assert [(call.name, json.loads(call.arguments)) for call in answer.reply.message.calls] == [("weather", OSLO)]
        assert (ask.view.tokens, ask.view.usd > 0) == (15, "cost" not in manifest["spec"])
        assert "Be brief." in provider.sent()
        assert not header or provider.last.headers[header].endswith("dummy-key")
        if name == "bedrock":
            check_signature(provider.last, provider.raw)
        assert "asked for a pause" in (await ask(tools=[WEATHER])).error.message


@pytest.mark.parametrize(
    ("name", "sent_back"),
    [
        ("deepseek", '"reasoning_content": "I should look."'),
        ("vllm", "I should look."),
        ("anthropic", '"thinking": "I should look."'),
        ("bedrock", '"text": "I should look."'),
        ("gemini", SIGNATURE),
        ("responses", '"encrypted_content"'),
    ],
)
async def test_reasoning_goes_back_to_its_own_model_and_to_no_other(ask, name, sent_back, stream):
    async with serving_provider(name) as provider, serving_provider("vllm" if name != "vllm" else "deepseek") as other:
        await ask.use(provider.profile(), other.profile())
        provider.script, other.script = [CALLING, "Sunny."], ["Sunny."]
        said = (await ask([QUESTION], tools=[WEATHER], stream=stream, profile=name)).reply.message
        for each in (provider, other):
            answer = await ask([QUESTION, said, *results_of(said)], tools=[WEATHER], profile=each.name)
            assert (answer.error, each.refusals) == (None, [])
    assert sent_back in provider.sent()
    assert not re.search(f"I should look|{SIGNATURE}|encrypted", other.sent())


async def test_reasoning_that_its_provider_refuses_is_left_out_and_the_record_says_so(ask):
    async with serving_provider("anthropic") as claude:
        await ask.use(claude.profile())
        claude.script = [Says("Sunny.", thought="Hm."), "Rain."]
        said = (await ask([QUESTION])).reply.message
        stale = said.with_parts([said.reasoning[0].model_copy(update={"opaque": "expired"}), said.parts[1]])
        answer = await ask([QUESTION, stale, Message.of("user", "And Bergen?")])
    assert (answer.reply.message.text, len(claude.refusals), "reasoning" in answer.notes) == ("Rain.", 1, True)


@pytest.mark.parametrize("tools", [[WEATHER], []], ids=["with tools", "without"])
@pytest.mark.parametrize("name", PROVIDERS)
async def test_any_history_goes_out_whole_in_a_form_that_the_provider_takes(ask, name, tools):
    def calling(*calls):
        return Message(role="assistant", parts=[ToolCall(id=id, name=name, arguments=text) for id, name, text in calls])

    history = [
        Message.of("assistant", "Greeting 1"),
        *(Message.of(role, f"Said {index}") for index, role in enumerate(["user", "user", "system", "assistant"])),
        calling(("", "weather", '{"city": "Oslo"'), ("", "no such.tool", "[]"), ("x" * 80, "weather", "{}")),
        *(Message.result("", text) for text in ("Result 1", "")),
        Message.of("user", " "),
        calling(("functions.weather:0", "weather", '{"city": "Bergen"}')),
        *(Message.result(id, text) for id, text in [("functions.weather:0", "Result 2"), ("other", "Result 3")]),
        QUESTION,
    ]
    async with serving_provider(name) as provider:
        await ask.use(provider.profile())
        provider.script = ["Fine."]
        assert ((await ask(history, tools=tools)).error, provider.refusals) == (None, [])
    for part in (*(each.text for each in history), "Bergen", "may or may not"):
        assert part in provider.sent()


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


class Order(BaseModel):
    id: int
    kind: Literal["new", "old"]
    notes: list[str] | None = None


OUTPUTS = [
    (dict[str, int], {"a": 1, "b": 2}),
    (list[str], ["a", "b"]),
    (bool, False),
    (int, 12345678901234567890),
    (str, "Plain"),
    (Order, {"id": 1, "kind": "new", "notes": None}),
    (list[Order], [{"id": 1, "kind": "old", "notes": ["x"]}]),
    (Order | None, None),
    (Tree, {"name": "a", "children": [{"name": "b", "children": []}]}),
    (tuple[int, str], [1, "a"]),
    (Literal[1, 2], 2),
    (Any, [1]),
    (dict[str, Any], {"value": {"x": None}}),
    ({"type": "array", "items": {"anyOf": [{"type": "integer"}, {"$ref": "#"}]}}, [1, [2]]),
]


@pytest.mark.parametrize("tools", [[WEATHER], []], ids=["with tools", "without"])
@pytest.mark.parametrize("name", PROVIDERS)
async def test_any_output_type_gives_the_value_that_the_model_meant(ask, name, tools, stream):
    async with serving_provider(name) as provider:
        await ask.use(provider.profile())
        for kind, value in OUTPUTS:
            provider.script = [Says(Value(value))]
            answer = await ask(reply_schema=Output(kind).schema, tools=tools, stream=stream)
            assert (answer.error, answer.reply and json.loads(answer.reply.message.text)) == (None, value), kind
            assert answer.draft in ("", answer.reply.message.text)
            assert re.search("schema|Schema|format", provider.sent())
    assert set(provider.refusals) <= {"This response_format type is unavailable now"}


NUMBER = {"type": "integer"}
SCHEMAS = [
    ({"type": "object"}, {}),
    ({}, {}),
    ({"type": "object", "additionalProperties": NUMBER}, {"a": 1}),
    ({"type": "object", "properties": {"tags": {"type": "array"}}}, {"tags": [1, "a"]}),
    ({"type": "object", "properties": {"any": {}, "all": True}}, {"any": "text", "all": 1}),
    ({"type": "object", "properties": {"headers": {"type": "object"}}}, {"headers": {"a": "b"}}),
    ({"type": "object", "properties": {"$filter": NUMBER, "ids[]": NUMBER}}, {"$filter": 1, "ids[]": 2}),
    (
        {"type": "object", "properties": {"n": {"type": ["integer", "null"]}, "e": {"enum": [1, 2]}}},
        {"n": None, "e": 2},
    ),
    (
        {
            "type": "object",
            "properties": {"a": NUMBER, "b": NUMBER},
            "oneOf": [{"required": ["a"]}, {"required": ["b"]}],
        },
        {"b": 1},
    ),
    ({"anyOf": [Order.model_json_schema(), {"type": "object", "properties": {"x": {"const": 1}}}]}, {"x": 1}),
    ({"type": "object", "properties": {"p": {"type": "array", "items": [NUMBER, NUMBER]}}}, {"p": [1, 2]}),
    (Tree.model_json_schema(), {"name": "a", "children": [{"name": "b"}]}),
    (Order.model_json_schema(), {"id": 1, "kind": "new", "notes": None}),
    ({"type": "object", "properties": {"a": NUMBER, "b": {"$ref": "#/properties/a"}}}, {"b": 1}),
    (
        {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "type": "object",
            "properties": {"point": {"type": "array", "items": [NUMBER, NUMBER]}},
        },
        {"point": [1, 2]},
    ),
]


@pytest.mark.parametrize("name", PROVIDERS)
async def test_any_tool_schema_is_accepted_and_gets_the_arguments_that_the_model_meant(ask, name):
    async with serving_provider(name) as provider:
        await ask.use(provider.profile())
        for schema, arguments in SCHEMAS:
            assert value_problem(schema, arguments) is None
            provider.script = [Says(calls=[Call("tool", arguments)]), "Done."]
            tools = [Signature(name="tool", description="", parameters=schema)]
            answer = await ask([QUESTION], tools=tools)
            assert (answer.error, provider.refusals) == (None, []), schema
            said = answer.reply.message
            assert json.loads(said.calls[0].arguments) == arguments, schema
            assert (await ask([QUESTION, said, *results_of(said)], tools=tools)).error is None


@pytest.mark.parametrize(
    ("name", "expected"), [("anthropic", 32_000), ("openai", 8_192), ("vllm", 16_384), ("gemini", 32_000)]
)
async def test_the_default_max_tokens_leaves_a_model_room_to_think(ask, name, expected):
    async with serving_provider(name) as provider:
        await ask.use(provider.profile())
        provider.script = ["Fine."]
        await ask()
    assert re.search(rf'max_(output_)?tokens": {expected}\b', provider.sent())


async def test_the_default_max_tokens_gives_way_to_a_budget_a_window_and_a_providers_limit(ask, stream):
    async with serving_provider("vllm") as vllm:
        await ask.use(vllm.profile(), budget={"tokens": 5_000})
        vllm.script = ["Fine."]
        assert ((await ask(stream=stream)).error, vllm.requests[-1]["max_tokens"]) == (None, 4_096)

        await ask.use(vllm.profile())
        limit = {"error": {"message": "max_tokens is too large: 16384. This model supports at most 8192 tokens."}}
        vllm.script = [web.json_response(limit, status=400), "Fine."]
        assert ((await ask(stream=stream)).error, vllm.requests[-1]["max_tokens"]) == (None, 8_192)

        vllm.protocol.window, vllm.script = 4_096, ["Fine.", "Fine."]
        assert [(await ask(stream=stream)).notes for _ in range(2)] == ["", ""]
        assert (len(vllm.refusals), vllm.script) == (1, [])


async def test_ollama_is_told_the_window_that_hivelet_assumes(ask):
    said = Message(role="assistant", parts=[ToolCall(id="1", name="weather", arguments="{}")])
    async with serving_provider("ollama") as ollama:
        await ask.use(ollama.profile())
        ollama.script = ["Fine.", "Fine."]
        for size in (20_000, 2_000_000):
            answer = await ask([QUESTION, said, Message.result("1", "word " * (size // 5))], tools=[WEATHER])
            assert (answer.error, "shortened" in answer.notes) == (None, size > 20_000)
        assert (ollama.requests[0]["options"]["num_ctx"], ollama.protocol.dropped) == (32_768, False)
        error = (await ask("word " * 100_000)).error
    assert (error.reason, "Raise `num_ctx`" in error.message) == ("TooLarge", True)


@pytest.mark.parametrize(
    "error",
    [
        {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Quota.", "details": [{"retryDelay": "125s"}]},
        {"message": "Rate limit reached. Please try again in 2m5s."},
    ],
)
async def test_a_delay_in_the_body_of_a_429_is_honoured(ask, error, stream):
    async with serving_provider("gemini" if "code" in error else "openai") as provider:
        await ask.use(provider.profile())
        provider.script = [web.json_response({"error": error}, status=429)]
        assert re.search("a pause, of which 12[345] s are left", (await ask(stream=stream)).error.message)


async def test_a_429_with_no_delay_is_tried_for_a_minute(ask, monkeypatch, stream):
    assert sum(fallback._RATE_LIMIT_PAUSES) >= 60
    monkeypatch.setattr(fallback, "_RATE_LIMIT_PAUSES", [each / 1_000 for each in fallback._RATE_LIMIT_PAUSES])
    async with serving_provider("openai") as provider:
        await ask.use(provider.profile())
        provider.script = [*(web.json_response({"error": {"message": "Slow."}}, status=429) for _ in range(4)), "Now."]
        assert (await ask(stream=stream)).reply.message.text == "Now."


async def test_a_429_for_an_unpaid_bill_fails_at_once(ask, stream):
    async with serving_provider("openai") as provider:
        await ask.use(provider.profile())
        error = {"message": "Check your plan.", "type": "insufficient_quota", "code": "insufficient_quota"}
        provider.script = [web.json_response({"error": error}, status=429)]
        assert ("Check your plan." in (await ask(stream=stream)).error.message, len(provider.requests)) == (True, 1)


async def test_an_azure_deployment_of_a_newer_gpt_works_under_any_name(ask, stream):
    async with serving_provider("openai") as azure:
        azure.protocol.serves, azure.script = "gpt-5", ["Fine."]
        deployment = {"name": "azure/prod-chat", "baseUrl": azure.url, "parameters": {"api_version": "2024-10-21"}}
        await ask.use(azure.profile(model=deployment))
        assert (await ask(stream=stream)).reply.message.text == "Fine."

        deployment["parameters"]["temperature"] = 0.2
        await ask.use(azure.profile(model=deployment))
        assert "`model.parameters.temperature`" in (await ask(stream=stream)).error.message


@pytest.mark.parametrize("name", ["anthropic", "responses"])
async def test_a_parameter_that_a_model_refuses_is_named_as_a_field_of_the_profile(ask, name):
    async with serving_provider(name) as provider:
        await ask.use(provider.profile(model={"parameters": {"temperature": 0.2}}))
        message = (await ask()).error.message
    assert ("`model.parameters.temperature`" in message, "drop_params" in message) == (True, False)


async def test_a_new_gpt_with_tools_behind_a_proxy_says_which_name_to_use(ask):
    async with serving_provider("openai") as proxy:
        await ask.use(proxy.profile(model={"name": "openai/gpt-6-luna"}))
        assert "`model.name` to `openai/responses/gpt-6-luna`" in (await ask(tools=[WEATHER])).error.message


@pytest.mark.parametrize(("parameters", "stored"), [({}, False), ({"store": True}, True)])
async def test_the_responses_api_stores_nothing_unless_the_profile_says_so(ask, parameters, stored, stream):
    async with serving_provider("responses") as provider:
        await ask.use(provider.profile(model={"parameters": parameters}))
        provider.script = ["Fine."]
        await ask(stream=stream)
    assert provider.requests[0]["store"] is stored


@pytest.mark.parametrize(
    ("name", "parameters", "sent"),
    [
        ("vllm", {"enable_thinking": False}, '"chat_template_kwargs": {"enable_thinking": false}'),
        ("vllm", {"reasoning_effort": "low"}, '"reasoning_effort": "low"'),
        ("ollama", {"enable_thinking": False}, '"think": false'),
        ("openai", {"parallel_tool_calls": False}, '"parallel_tool_calls": false'),
        ("responses", {"verbosity": "low"}, '"verbosity": "low"'),
        ("responses", {"reasoning_effort": "high"}, '"effort": "high"'),
    ],
)
async def test_a_profiles_parameter_reaches_the_provider(ask, name, parameters, sent):
    async with serving_provider(name) as provider:
        await ask.use(provider.profile(model={"parameters": parameters}))
        provider.script = ["Fine.", "Fine."]
        assert (await ask(tools=[WEATHER])).error is None
        assert sent in provider.sent()
        assert (await ask()).error is None
