"""Loopback servers with each provider's protocol. They refuse what their provider refuses."""

import json
from contextlib import asynccontextmanager

from aiohttp import web

from tests.support.manifests import resource
from tests.support.providers import anthropic, bedrock, gemini, ollama, openai
from tests.support.providers.replies import Refusal, Says

SIGNED_IN = {
    "parameters": {"aws_region_name": "us-east-1"},
    "secretParameters": {
        "aws_access_key_id": {"name": "keys", "key": "id"},
        "aws_secret_access_key": {"name": "keys", "key": "secret"},
    },
}
PROVIDERS = {
    "openai": ("openai/gpt-4.1", "/v1", openai.Chat),
    "responses": ("openai/responses/gpt-6-luna", "/v1", openai.Responses),
    "deepseek": ("deepseek/deepseek-v4-flash", "/v1", openai.DeepSeek),
    "mistral": ("mistral/mistral-large-latest", "/v1", openai.Mistral),
    "vllm": ("hosted_vllm/Qwen/Qwen3-8B", "/v1", openai.Vllm),
    "anthropic": ("anthropic/claude-sonnet-5-5", "", anthropic.Messages),
    "bedrock": ("bedrock/us.anthropic.claude-haiku-5-5", "", bedrock.Converse),
    "gemini": ("gemini/gemini-3.8-flash", "/v1beta", gemini.Gemini),
    "ollama": ("ollama_chat/qwen3:8b", "", ollama.Ollama),
}


class Provider:
    def __init__(self, name):
        self.name, (self.model, self._path, protocol) = name, PROVIDERS[name]
        self.protocol = protocol()
        self.url = ""
        self.script = []
        """Each is a `Says`, a text, or an HTTP response."""
        self.requests, self.refusals, self.last = [], [], None

    def profile(self, name=None, model=None, **spec):
        own = {"name": self.model, "baseUrl": self.url + self._path, "apiKeySecret": {"name": "keys", "key": "key"}}
        if self.name == "bedrock":
            own = {"name": self.model, "baseUrl": self.url, **SIGNED_IN}
        return resource("CapabilityProfile", name or self.name, model=own | (model or {}), **spec)

    def sent(self, index=-1):
        return json.dumps(self.requests[index], ensure_ascii=False)

    async def handle(self, request):
        self.last, self.raw = request, await request.content.read()
        self.requests.append(body := json.loads(self.raw))
        try:
            self.protocol.check(body, request)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return web.json_response(self.protocol.error(str(refusal)), status=400)
        reply = self.script.pop(0)
        if isinstance(reply, web.StreamResponse):
            return reply
        return self.protocol.reply(Says(reply) if isinstance(reply, str) else reply, body, request)


@asynccontextmanager
async def serving_provider(name):
    provider = Provider(name)
    runner = web.ServerRunner(web.Server(provider.handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    provider.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield provider
    finally:
        await runner.cleanup()
