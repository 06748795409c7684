"""Model calls, through LiteLLM."""

import asyncio
import json
import os
import re
import time
import warnings
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from typing import Any

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from hivelet.engine.outside import Amount, Prepared, Tried
from hivelet.errors import HiveletError, Reason
from hivelet.link.messages import Complete
from hivelet.link.records import Outcome
from hivelet.resources.profile import ModelSpec, ProfileSpec
from hivelet.services import minilm, windows
from hivelet.services.egress import Egress
from hivelet.services.prices import Price, bundled_table, listed_cost
from hivelet.services.secrets import Secrets, redacted

# No token is shorter than a byte. Beyond the request's own bytes, a chat template adds a preamble, and more for tools.
_TEMPLATE_TOKENS = 100
_TOOL_TEMPLATE_TOKENS = 1_000
_CREDIBLE_TOKENS = 10**8
_EMBEDDING_SECONDS = 10
_BROKEN_SECONDS = 30
_TIMEOUTS = (408, 504)
_TRANSIENT = (408, 429, 500, 502, 503, 504, 529)
_NO_KEY = "no-key"
_SCREEN: ContextVar[Callable[[str], Awaitable[object]] | None] = ContextVar("screen")
# These sign in through files, metadata servers or a browser when they get no credentials, and take no API key.
_AMBIENT_PROVIDERS = ("vertex_ai", "sagemaker", "github_copilot", "chatgpt", "oci", "sap")
Hear = Callable[[str], None]


class _Interrupted(Exception):
    """A stream broke off. It has cost something, and is worth another try."""

    status_code = 502


@cache
def _litellm() -> Any:
    # Left to itself, the import fetches prices and reads `.env`.
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    litellm: Any = import_module("litellm")
    litellm.suppress_debug_info = True
    litellm.telemetry = False
    warnings.filterwarnings("ignore", "Item .* on TypedDict class .* is using the `ReadOnly` qualifier")
    for name in ("httpx", "httpx2"):
        client = import_module(name).AsyncClient
        client.send = _screened(client.send)
    litellm.module_level_client.client.event_hooks["request"].append(_refuse_lookup)
    return litellm


async def _prices() -> Mapping[str, Mapping[str, Any]]:
    return bundled_table() if bundled_table.cache_info().currsize else await asyncio.to_thread(bundled_table)


def missing_variables(model: str) -> list[str]:
    """Those that its provider usually takes its key from."""
    found = _litellm().validate_environment(model)
    return (
        [] if found["keys_in_environment"] else [name for name in found["missing_keys"] if not name.endswith("_BASE")]
    )


def _refuse_lookup(request: Any) -> None:
    """To price a reply, LiteLLM asks Ollama about the model, and blocks the event loop for that. It can do without."""
    if request.url.path.endswith("/api/show"):
        raise ConnectionRefusedError


def _screened(send: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    """It changes only the requests of a model call: the process may be a user's test."""

    async def screened(client: Any, request: Any, **options: Any) -> Any:
        if screen := _SCREEN.get(None):
            await screen(str(request.url))
            # A redirect would lead past the allow-list. Each provider's client follows them, with no setting.
            options["follow_redirects"] = False
        return await send(client, request, **options)

    return screened


class LiteLLMModels:
    def __init__(self, secrets: Secrets, egress: Egress) -> None:
        self._secrets = secrets
        self._egress = egress
        self._loading: asyncio.Future[Any] | None = None
        self._bulk, self._queries = asyncio.Semaphore(1), asyncio.Semaphore(2)
        self._broken, self._broken_until = "", 0.0

    async def _library(self) -> Any:
        """It takes seconds and a quarter of a gigabyte, so it is loaded on first use, off the event loop."""
        self._loading = self._loading or asyncio.ensure_future(asyncio.to_thread(_litellm))
        return await asyncio.shield(self._loading)

    async def _screen(self, namespace: str, checked: str | None, url: str) -> None:
        """With no `baseUrl`, only the request itself tells where a provider is."""
        if not checked:
            await self._egress.check_provider(url, namespace)

    async def _price(self, profile: ProfileSpec) -> Price | None:
        if profile.cost:
            return Price.declared(profile.cost)
        return Price.listed(await _prices(), profile.model.name)

    async def highest_price(self, profile: ProfileSpec) -> float | None:
        price = await self._price(profile)
        return max(price.input, price.output) if price else None

    async def usual_cost(self, profile: ProfileSpec, input: float, output: float) -> float | None:
        if profile.cost:
            return profile.cost.of(input, output)
        return listed_cost(await _prices(), profile.model.name, input, output)

    async def prepare(self, namespace: str, name: str, profile: ProfileSpec, request: Complete) -> Prepared:
        model, price = profile.model, await self._price(profile)
        litellm, url, credentials = await self._reach(namespace, name, model)
        asked = _asked(request)
        if request.past > 1:
            asked = await asyncio.to_thread(
                windows.trimmed, asked, request.past, windows.room(profile, litellm.model_cost)
            )
        arguments = {"timeout": 300, **model.parameters.plain(), **asked, "model": model.name, "base_url": url}
        input = len(json.dumps(asked, ensure_ascii=False).encode())
        input += _TEMPLATE_TOKENS if len(asked) == 1 else _TOOL_TEMPLATE_TOKENS
        output = model.parameters.max_tokens
        most = Amount(input + output, price.of(input, output) if price else None)

        async def attempt(hear: Hear | None) -> Tried:
            _SCREEN.set(partial(self._screen, namespace, url))
            return await _attempt(litellm, name, arguments, credentials, price, hear)

        return Prepared(most, arguments["timeout"], attempt)

    async def prepare_embedding(self, namespace: str, name: str, profile: ProfileSpec, texts: list[str]) -> Prepared:
        model, price = profile.model, await self._price(profile)
        litellm, url, credentials = await self._reach(namespace, name, model)
        given = model.parameters.model_dump(include={"timeout", "api_version", "aws_region_name"}, exclude_none=True)
        arguments = {"timeout": _EMBEDDING_SECONDS, **given, "model": model.name, "api_base": url, "input": texts}

        def amount(tokens: int) -> Amount:
            return Amount(tokens, price.of(tokens, 0) if price else None)

        async def attempt(hear: Hear | None) -> Tried:
            screen = _SCREEN.set(partial(self._screen, namespace, url))
            try:
                async with asyncio.timeout(arguments["timeout"]):
                    response = await litellm.aembedding(**arguments, **credentials, max_retries=0)
                rows = [each["embedding"] for each in sorted(response.data, key=lambda each: each["index"])]
            except Exception as error:
                return _failed(error, name, arguments["timeout"], credentials)
            finally:
                _SCREEN.reset(screen)
            used = getattr(response.usage, "prompt_tokens", 0)
            return Tried(Outcome(value=rows), amount(used) if 0 < used < _CREDIBLE_TOKENS else None)

        # A text also gets a token at each end.
        return Prepared(amount(sum(len(text.encode()) + 2 for text in texts)), arguments["timeout"], attempt)

    async def embed_built_in(self, texts: list[str]) -> Any:
        if time.monotonic() < self._broken_until:
            raise HiveletError(Reason.UNAVAILABLE, self._broken)
        try:
            # One batch at a time, and beside it the queries, which a person waits for.
            async with self._bulk if len(texts) > 1 else self._queries:
                return await asyncio.to_thread(minilm.embed, texts)
        except Exception as error:
            self._broken = f"The built-in embedder cannot be fetched or run: {error}"
            self._broken_until = time.monotonic() + _BROKEN_SECONDS
            raise HiveletError(Reason.UNAVAILABLE, self._broken) from None

    async def _reach(self, namespace: str, name: str, model: ModelSpec) -> tuple[Any, str | None, dict[str, str]]:
        """The library, the model's checked address, and its credentials."""
        if "://" in model.name:
            raise HiveletError(Reason.DENIED, f"The name of the model `{name}` holds an address. Move it to `baseUrl`.")
        url = model.base_url and await self._egress.checked(model.base_url, namespace)
        litellm = await self._library()
        return litellm, url, await self._credentials(litellm, namespace, model)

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


def _asked(request: Complete) -> dict[str, Any]:
    messages = [{"content": None, **message.model_dump(exclude_none=True)} for message in request.messages]
    asked: dict[str, Any] = {"messages": messages}
    if request.tools:
        asked["tools"] = [tool.model_dump() for tool in request.tools]
    if request.reply_schema:
        schema = {"name": "reply", "schema": request.reply_schema}
        asked["response_format"] = {"type": "json_schema", "json_schema": schema}
    return asked


async def _respond(litellm: Any, arguments: dict[str, Any], hear: Hear | None) -> Any:
    if hear is None:
        return await litellm.acompletion(**arguments)
    stream = await litellm.acompletion(**arguments, stream=True, stream_options={"include_usage": True})
    try:
        async for chunk in stream:
            if chunk.choices and (piece := chunk.choices[0].delta.content):
                hear(piece.encode(errors="replace").decode())
    except Exception as error:
        raise _Interrupted(str(error)) from None
    finally:
        await stream.aclose()
    if not (stream.received_finish_reason or stream.intermittent_finish_reason):
        raise _Interrupted("its stream ended before the reply did.")
    response = litellm.stream_chunk_builder(stream.chunks)
    # These chunks are the provider's own. With no usage in them, LiteLLM guesses one.
    if not any(getattr(chunk, "usage", None) for chunk in stream.chunks):
        response.usage = None
    return response


async def _attempt(
    litellm: Any,
    name: str,
    arguments: dict[str, Any],
    credentials: dict[str, str],
    price: Price | None,
    hear: Hear | None,
) -> Tried:
    try:
        # LiteLLM's own timeout is for each read, and a reservation is held only so long.
        async with asyncio.timeout(arguments["timeout"]):
            response = await _respond(litellm, {**arguments, **credentials, "max_retries": 0}, hear)
        choice = response.choices[0]
    except Exception as error:
        return _failed(error, name, arguments["timeout"], credentials)
    calls = [
        {"id": call.id or "", "name": call.function.name or "", "arguments": call.function.arguments}
        for call in choice.message.tool_calls or []
    ]
    reply = {"text": choice.message.content or "", "calls": calls, "cut": choice.finish_reason == "length"}
    reply = json.loads(json.dumps(reply, ensure_ascii=False).encode(errors="replace"))
    outcome = Outcome(value=reply)
    if choice.finish_reason == "content_filter":
        outcome = Outcome.failed(Reason.MODEL_ERROR, f"The provider of `{name}` withheld the reply, for its content.")
    elif reply["cut"] and not (reply["text"] or calls):
        message = f"The model `{name}` used up its `max_tokens` before it answered. Raise that in its profile."
        outcome = Outcome.failed(Reason.MODEL_ERROR, message)
    usage = getattr(response, "usage", None)
    if not usage or usage.prompt_tokens <= 0 or usage.completion_tokens < 0:
        return Tried(outcome, None)
    if (tokens := max(usage.total_tokens, usage.prompt_tokens + usage.completion_tokens)) > _CREDIBLE_TOKENS:
        return Tried(outcome, None)
    used = Amount(tokens, price.paid(litellm, arguments["model"], response) if price else 0)
    return Tried(outcome, used, written=usage.completion_tokens)


def _failed(error: Exception, name: str, seconds: float, credentials: dict[str, str]) -> Tried:
    if refusal := next((cause for cause in _causes(error) if isinstance(cause, HiveletError)), None):
        return Tried(Outcome.failed(refusal.reason, refusal.message), Amount(0, 0))
    timed_out = isinstance(error, TimeoutError)
    cause = f"no reply in {seconds:g} s." if timed_out else _redact(str(error), credentials)
    reason = Reason.TOO_LARGE if type(error).__name__ == "ContextWindowExceededError" else Reason.MODEL_ERROR
    failed = Outcome.failed(reason, f"The model `{name}` failed: {cause}{_advice(error)}")
    transient = timed_out or getattr(error, "status_code", None) in _TRANSIENT
    return Tried(
        failed, Amount(0, 0) if _cost_nothing(error) else None, transient, _retry_after(error) if transient else None
    )


def _advice(error: Exception) -> str:
    if getattr(error, "status_code", None) in (401, 403):
        return " (Check its key: the profile's `apiKeySecret` or, on a laptop, the provider's variable.)"
    if any(type(cause).__name__ == "ConnectError" for cause in _causes(error)):
        return " (Start its server, or check its base URL.)"
    return ""


def _retry_after(error: Exception) -> float | None:
    for cause in _causes(error):
        headers = getattr(getattr(cause, "response", None), "headers", None) or {}
        with suppress(KeyError, InvalidHeader, OverflowError, ValueError):
            return Retry().parse_retry_after(headers["retry-after"])
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _cost_nothing(error: Exception) -> bool:
    """Whether the provider refused the request, or never got it. LiteLLM gives a status to a broken link as well."""
    if isinstance(error, _Interrupted):
        return False
    for cause in _causes(error):
        kinds = {kind.__name__ for kind in type(cause).__mro__}
        if kinds & {"ConnectError", "ConnectTimeout", "ClientConnectorError"}:
            return True
        if "HTTPStatusError" in kinds:
            return getattr(getattr(cause, "response", None), "status_code", None) not in _TIMEOUTS
    return getattr(error, "status_code", None) in (400, 401, 403, 404)


def _redact(message: str, credentials: dict[str, str]) -> str:
    ambient = [value for name, value in os.environ.items() if re.search("KEY|TOKEN|SECRET", name) and len(value) > 7]
    message = redacted(message, {*credentials.values(), *ambient} - {_NO_KEY})
    return message.partition("\nTraceback (most recent call last)")[0]
