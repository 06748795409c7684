"""The manifests of examples/providers, through the real LiteLLM, against servers with each provider's protocol."""

import json
import re
from contextlib import asynccontextmanager
from urllib.parse import unquote

import pytest
import yaml
from aiohttp import web
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from hivelet.link import messages as m
from tests.support.bench import HEADER
from tests.support.manifests import ROOT, agent

TOOL = {
    "name": "weather",
    "description": "The weather.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}
OSLO = {"city": "Oslo"}
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Weather?"}]


def openai(request, body, model):
    assert (body.get("model"), body["messages"], body["tools"]) == (
        model,
        CHAT,
        [{"type": "function", "function": TOOL}],
    )
    assert body.get("max_tokens", body.get("max_completion_tokens")) == 4096
    call = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": json.dumps(OSLO)}}
    choice = {"index": 0, "finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [call]}}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return {"id": "1", "object": "chat.completion", "created": 0, "model": model, "choices": [choice], "usage": usage}


def bearer(model):
    def serve(request, body, raw):
        assert (request.path_qs, request.headers["Authorization"]) == ("/v1/chat/completions", "Bearer dummy-key")
        return openai(request, body, model)

    return serve


def azure(request, body, raw):
    assert request.path_qs == "/openai/deployments/gpt-4o/chat/completions?api-version=2024-10-21"
    assert request.headers["api-key"] == "dummy-key"
    return openai(request, body, "gpt-4o")


def ollama(request, body, raw):
    assert (request.path_qs, body["model"], body["stream"]) == ("/api/chat", "qwen3:8b", False)
    assert [(each["role"], each["content"]) for each in body["messages"]] == [tuple(each.values()) for each in CHAT]
    assert (body["options"], body["tools"][0]["function"]) == ({"num_ctx": 16384, "num_predict": 4096}, TOOL)
    message = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "weather", "arguments": OSLO}}]}
    return {"model": "qwen3:8b", "message": message, "done": True, "prompt_eval_count": 10, "eval_count": 5}


def anthropic(request, body, raw):
    assert (request.path_qs, request.headers["x-api-key"]) == ("/v1/messages", "dummy-key")
    assert (request.headers["anthropic-version"], body["model"], body["max_tokens"]) == (
        "2023-06-01",
        "claude-sonnet-4-5",
        4096,
    )
    assert (body["system"][0]["text"], body["messages"][0]["content"][0]["text"]) == ("Be brief.", "Weather?")
    assert body["tools"][0]["input_schema"] == TOOL["parameters"]
    content = [{"type": "tool_use", "id": "1", "name": "weather", "input": OSLO}]
    head = {"id": "1", "type": "message", "role": "assistant", "model": body["model"], "stop_reason": "tool_use"}
    return {**head, "content": content, "usage": {"input_tokens": 10, "output_tokens": 5}}


def bedrock(request, body, raw):
    assert unquote(request.path_qs) == "/model/us.anthropic.claude-haiku-4-5-20251001-v1:0/converse"
    scope = r"AWS4-HMAC-SHA256 Credential=dummy-id/\d{8}/us-east-1/bedrock/aws4_request"
    names, signature = re.fullmatch(
        rf"{scope}, SignedHeaders=(\S+), Signature=(\w+)", request.headers["Authorization"]
    ).groups()
    headers = {name: request.headers[name] for name in names.split(";")}
    signed = AWSRequest("POST", f"http://{request.host}{request.raw_path}", headers, raw)
    signed.context["timestamp"] = request.headers["X-Amz-Date"]
    auth = SigV4Auth(Credentials("dummy-id", "dummy-secret"), "bedrock", "us-east-1")
    assert signature == auth.signature(auth.string_to_sign(signed, auth.canonical_request(signed)), signed)
    assert (body["system"], body["messages"][0]["content"]) == ([{"text": "Be brief."}], [{"text": "Weather?"}])
    assert (body["inferenceConfig"]["maxTokens"], body["toolConfig"]["tools"][0]["toolSpec"]["name"]) == (
        4096,
        "weather",
    )
    message = {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "weather", "input": OSLO}}]}
    usage = {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15}
    return {"output": {"message": message}, "stopReason": "tool_use", "usage": usage, "metrics": {"latencyMs": 1}}


PROVIDERS = {
    "anthropic": ("", anthropic),
    "azure": ("", azure),
    "bedrock": ("", bedrock),
    "ollama": ("", ollama),
    "openai": ("/v1", bearer("gpt-4o-mini")),
    "vllm": ("/v1", bearer("Qwen/Qwen3-8B")),
}


@asynccontextmanager
async def serving(handle):
    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    await runner.cleanup()


@pytest.mark.parametrize("path", sorted((ROOT / "examples/providers").iterdir()), ids=lambda path: path.stem)
async def test_a_providers_manifest_is_called_as_that_provider_expects(bench, path):
    (suffix, serve), manifest, seen, limited = PROVIDERS[path.stem], yaml.safe_load(path.read_bytes()), [], False

    async def handle(request):
        seen.append(request.path)
        if limited:
            return web.json_response({"error": {"message": "Later."}}, status=429, headers={"Retry-After": "600"})
        try:
            return web.json_response(serve(request, json.loads(raw := await request.read()), raw))
        except Exception as error:
            seen.append(repr(error))
            return web.Response(status=400)

    bench.secrets |= {(name, key): f"dummy-{key}" for name in (path.stem, "aws") for key in ("key", "id", "secret")}
    async with serving(handle) as url:
        manifest["spec"]["model"]["baseUrl"] = url + suffix
        await bench.publish(agent("a", budget={"usd": 1}), manifest)
        id = await bench.submit()
        asked = {
            "lease": await bench.take(),
            "header": HEADER,
            "messages": CHAT,
            "tools": [{"type": "function", "function": TOOL}],
        }
        outcome = await bench.perform(m.Complete(key="0", **asked))
        assert (outcome.error, seen[1:]) == (None, [])
        limited = True
        assert "asked for a pause" in (await bench.perform(m.Complete(key="1", **asked))).error.message
    assert [(call["name"], json.loads(call["arguments"])) for call in outcome.value["calls"]] == [("weather", OSLO)]
    view = await bench.runs.view(id)
    assert (view.tokens, view.usd > 0, len(seen)) == (15, "cost" not in manifest["spec"], 2)
