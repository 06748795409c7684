"""Model calls, through LiteLLM."""

import asyncio
import os
import re
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from hivelet.engine.effects import Spending
from hivelet.errors import HiveletError, Reason
from hivelet.link.messages import Complete
from hivelet.link.records import Outcome
from hivelet.resources.profile import ModelSpec, ProfileSpec
from hivelet.services.secrets import Secrets

_RETRY_AFTER_SECONDS = (0.5, 2.0)
_TRANSIENT = (408, 429, 500, 502, 503, 504, 529)
_NO_KEY = "no-key"
# These sign in through files, metadata servers or a browser when they get no credentials, and take no API key.
_AMBIENT_PROVIDERS = ("vertex_ai", "sagemaker", "github_copilot", "chatgpt", "oci", "sap")


@cache
def _litellm() -> Any:
    # Left to itself, the import fetches prices and reads `.env`.
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    litellm: Any = import_module("litellm")
    litellm.suppress_debug_info = True
    litellm.telemetry = False
    return litellm


class LiteLLMModels:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._loading: asyncio.Future[Any] | None = None

    async def _library(self) -> Any:
        """It takes seconds and a quarter of a gigabyte, so it is loaded on first use, off the event loop."""
        self._loading = self._loading or asyncio.ensure_future(asyncio.to_thread(_litellm))
        return await asyncio.shield(self._loading)

    async def complete(
        self, namespace: str, name: str, profile: ProfileSpec, request: Complete
    ) -> tuple[Outcome, Spending]:
        litellm = await self._library()
        credentials = await self._credentials(litellm, namespace, profile.model)
        try:
            response = await _with_retries(litellm, {**_arguments(profile.model, request), **credentials})
            choice = response.choices[0]
        except Exception as error:
            cause = _redact(str(error), credentials)
            return Outcome.failed(Reason.MODEL_ERROR, f"The model `{name}` failed: {cause}"), Spending(name, 0, 0)
        calls = [
            {"id": call.id or "", "name": call.function.name or "", "arguments": call.function.arguments}
            for call in choice.message.tool_calls or []
        ]
        reply = {"text": choice.message.content or "", "calls": calls, "cut": choice.finish_reason == "length"}
        return Outcome(value=reply), Spending(name, response.usage.total_tokens, _price(litellm, profile, response))

    async def _credentials(self, litellm: Any, namespace: str, model: ModelSpec) -> dict[str, str]:
        users = self._secrets.environment_is_users
        in_environment = users and litellm.validate_environment(model.name)["keys_in_environment"]
        credentials = {}
        for argument, ref in model.secrets().items():
            try:
                # A key that was piped into a Secret often ends in a newline.
                credentials[argument] = (await self._secrets.get(namespace, ref)).strip()
            except HiveletError:
                if not in_environment:
                    raise
        if not all(credentials.values()):
            raise HiveletError(Reason.SECRET_MISSING, f"A Secret of the model `{model.name}` is empty. Fill it in.")
        if not users and model.name.startswith(_AMBIENT_PROVIDERS):
            message = f"`{model.name}` would sign in as the gateway itself. Reach it through a server that takes a key."
            raise HiveletError(Reason.DENIED, message)
        # With no key, LiteLLM looks for the gateway's own, and refuses a server that needs none.
        keyless = not users or (model.base_url and not in_environment)
        return credentials or ({"api_key": _NO_KEY} if keyless else {})


def _arguments(model: ModelSpec, request: Complete) -> dict[str, Any]:
    arguments = {"timeout": 300, **model.parameters.plain()}
    messages = [{"content": None, **message.model_dump(exclude_none=True)} for message in request.messages]
    arguments |= {"model": model.name, "base_url": model.base_url, "messages": messages, "max_retries": 0}
    if request.tools:
        arguments["tools"] = [tool.model_dump() for tool in request.tools]
    if request.reply_schema:
        schema = {"name": "reply", "schema": request.reply_schema}
        arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
    return arguments


async def _with_retries(litellm: Any, arguments: dict[str, Any]) -> Any:
    for pause in _RETRY_AFTER_SECONDS:
        try:
            return await litellm.acompletion(**arguments)
        except Exception as error:
            if getattr(error, "status_code", None) not in _TRANSIENT:
                raise
        await asyncio.sleep(pause)
    return await litellm.acompletion(**arguments)


def _price(litellm: Any, profile: ProfileSpec, response: Any) -> float:
    if cost := profile.cost:
        usage = response.usage
        return (
            float(usage.prompt_tokens * cost.input_per_million + usage.completion_tokens * cost.output_per_million)
            / 1e6
        )
    # LiteLLM raises a bare Exception for a model that it has no price for.
    with suppress(Exception):
        return float(litellm.completion_cost(response, model=profile.model.name))
    return 0.0


def _redact(message: str, credentials: dict[str, str]) -> str:
    """Providers quote a key that they refuse."""
    ambient = [value for name, value in os.environ.items() if re.search("KEY|TOKEN|SECRET", name) and len(value) > 7]
    for secret in sorted({*credentials.values(), *ambient} - {_NO_KEY}, key=len, reverse=True):
        message = message.replace(secret, "[redacted]").replace(repr(secret)[1:-1], "[redacted]")
    return message.partition("\nTraceback (most recent call last)")[0]
