"""Calls chat and embedding models through LiteLLM."""

import asyncio
import gc
import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from typing import Any

from cachetools import TTLCache

from hivelet import limits
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.budgets import Amount
from hivelet.gateway.features.models import traffic
from hivelet.gateway.features.models.chat import provider_errors, replies, token_bounds
from hivelet.gateway.features.models.chat.providers import Provider
from hivelet.gateway.features.models.chat.replies import RawReply
from hivelet.gateway.features.models.chat.request import ChatRequest, LearnedLimits, request_for
from hivelet.gateway.features.models.chat.streams import Draft, streamed
from hivelet.gateway.features.models.chat.wire import Wire
from hivelet.gateway.features.models.credentials import ModelCredentials
from hivelet.gateway.features.models.ports import (
    Adjustments,
    AttemptResult,
    ModelInputs,
    PreparedCall,
    Prompt,
    PromptTooLong,
)
from hivelet.gateway.features.models.prices import Price, bundled_table, listed_cost
from hivelet.gateway.outbound.egress import Egress
from hivelet.gateway.outbound.reply_limits import EMBEDDER, MODEL, ReplyLimit, model_stream
from hivelet.gateway.outbound.secrets import Secrets
from hivelet.gateway.outbound.transport import Transport
from hivelet.protocol.journal import Outcome
from hivelet.resources.kinds.profile import ModelSpec, ProfileSpec

_CREDIBLE_TOKENS = 10**8
_EMBEDDING_SECONDS = 10
_EMBEDDING_PARAMETERS = {"timeout", "api_version", "aws_region_name", "vertex_project", "vertex_location"}
_LEARNED_LIMITS_SECONDS = 60
_NO_REASONING = "The provider refused the model's earlier reasoning, so that was left out."
OnText = Callable[[str], None]


def _ignore(piece: str) -> None:
    pass


@cache
def _litellm() -> Any:
    # By default, importing LiteLLM downloads prices and reads `.env`.
    os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    litellm: Any = import_module("litellm")
    litellm.suppress_debug_info = True
    litellm.telemetry = False
    warnings.filterwarnings("ignore", "Items? .* on TypedDict class .* using the `ReadOnly` qualifier")
    traffic.install(litellm)
    # Otherwise each full garbage collection would block the event loop while it walks LiteLLM's half a million objects.
    gc.freeze()
    return litellm


async def _prices() -> Mapping[str, Mapping[str, Any]]:
    return bundled_table() if bundled_table.cache_info().currsize else await asyncio.to_thread(bundled_table)


def missing_variables(model: str) -> list[str]:
    """Returns the environment variables that a model's provider usually takes its key from, if they are not set."""
    found = _litellm().validate_environment(model)
    return (
        [] if found["keys_in_environment"] else [name for name in found["missing_keys"] if not name.endswith("_BASE")]
    )


def has_provider(model: str) -> bool:
    """Returns whether LiteLLM can tell from a model's name which provider to call."""
    litellm = _litellm()
    return model.partition("/")[0] in litellm.provider_list or model in litellm.model_cost


def takes_temperature(model: str) -> bool:
    """Returns whether a model accepts a temperature. Most models that always reason refuse one."""
    litellm, (provider, _, name) = _litellm(), model.partition("/")
    with suppress(litellm.UnsupportedParamsError):
        if provider in ("openai", "azure", "anthropic", "bedrock"):
            litellm.utils.get_optional_params(model=name, custom_llm_provider=provider, temperature=0)
        return True
    return False


class LiteLLMModels:
    """Implements the `Models` protocol with LiteLLM."""

    def __init__(self, secrets: Secrets, egress: Egress) -> None:
        self._credentials = ModelCredentials(secrets)
        self._egress = egress
        self._loading: asyncio.Future[Any] | None = None
        self._learned_limits: TTLCache[tuple[str, str, str | None], LearnedLimits] = TTLCache(
            1_024, _LEARNED_LIMITS_SECONDS
        )

    async def _library(self) -> Any:
        """Returns LiteLLM, which is imported on first use and off the event loop.

        The import takes seconds, and a quarter of a gigabyte of memory.
        """
        self._loading = self._loading or asyncio.ensure_future(asyncio.to_thread(_litellm))
        return await asyncio.shield(self._loading)

    def _transport(self, namespace: str, name: str, url: str | None, limit: ReplyLimit) -> Transport:
        return self._egress.model_transport(namespace, f"The model `{name}`", limit, is_providers=not url)

    async def _price(self, profile: ProfileSpec) -> Price | None:
        if profile.cost:
            provider = Provider.of(profile.model, await _prices())
            return Price.declared(profile.cost, provider.table_entry, provider.needs_cache_marks)
        return Price.listed(await _prices(), profile.model.listed_name)

    async def check_credentials(self, namespace: str, profile: ProfileSpec, shared_from: str | None) -> None:
        await self._credentials.check(self._library, shared_from or namespace, profile.model)

    async def inputs(self, profile: ProfileSpec) -> ModelInputs:
        return Provider.of(profile.model, await _prices()).inputs(profile)

    async def highest_price(self, profile: ProfileSpec) -> float | None:
        price = await self._price(profile)
        return max(price.input, price.output) if price else None

    async def usual_cost(self, profile: ProfileSpec, input: float, output: float) -> float | None:
        if profile.cost:
            return profile.cost.of(input, output)
        return listed_cost(await _prices(), profile.model.listed_name, input, output)

    async def prepare(
        self,
        namespace: str,
        name: str,
        profile: ProfileSpec,
        prompt: Prompt,
        adjustments: Adjustments,
        shared_from: str | None = None,
    ) -> PreparedCall:
        model, price = profile.model, await self._price(profile)
        litellm, url, credentials = await self._connection(namespace, name, model, shared_from)
        key = (namespace, model.name, model.base_url)
        learned = self._learned_limits.get(key, LearnedLimits())
        make = partial(request_for, litellm, profile, url, prompt)

        def with_bound() -> tuple[ChatRequest, int]:
            return (request := make(adjustments, learned)), token_bounds.input_bound(litellm, request)

        request, input = await asyncio.to_thread(with_bound)
        arguments = {**request.arguments, **credentials, "max_retries": 0}

        def after_refusal(error: Exception) -> tuple[Adjustments, LearnedLimits] | None:
            inputs = request.provider.inputs(profile)
            changed = provider_errors.adjusted(error, request, learned, may_be_blind=not inputs.images)
            if changed[0].narrowed(inputs) != adjustments.narrowed(inputs):
                return changed
            try:
                is_new = changed != (adjustments, learned) and make(*changed).arguments != request.arguments
            except (HiveletError, PromptTooLong) as refusal:
                is_new = isinstance(refusal, PromptTooLong)
            return changed if is_new else None

        async def attempt(on_text: OnText | None) -> AttemptResult:
            wire, limit = Wire(prompt.contents.values()), model_stream(request.max_tokens) if on_text else MODEL
            # A wrapped reply is not passed on, because the streamed text would be the wrapper and not the answer.
            draft = on_text and Draft(_ignore if request.wraps_reply else on_text, replies.may_write_calls(request))
            try:
                # The arguments are copied, because LiteLLM changes the messages and schemas that it is given.
                with traffic.through(transport := self._transport(shared_from or namespace, name, url, limit), wire):
                    raw, response = await _respond(litellm, deepcopy(arguments), draft, wire, transport)
            except Exception as error:
                result = provider_errors.failed(error, name, arguments["timeout"], credentials, request)
                if reply_error := replies.error_in(wire, name, error):
                    result = AttemptResult(Outcome.failed(reply_error.reason, reply_error.message), None)
                if changed := await asyncio.to_thread(after_refusal, error):
                    self._learned_limits[key] = changed[1]
                    return replace(result, adjusted=changed[0])
                return _retry_if_empty(result, adjustments)
            used, written = _usage(litellm, response, model, price)
            try:
                reply = await replies.normalised(namespace, raw, wire, request, name, written)
            except HiveletError as error:
                return _retry_if_empty(
                    AttemptResult(Outcome.failed(error.reason, error.message), used, written=written), adjustments
                )
            if draft:
                draft.end(reply.message.text)
            return AttemptResult(Outcome(value=reply.model_dump(mode="json")), used, written=written)

        most = Amount(input + request.max_tokens, price.of(input, request.max_tokens) if price else None)
        notes = [request.fitted.note, _NO_REASONING if adjustments.without_reasoning else None]
        return PreparedCall(most, arguments["timeout"], attempt, request.max_tokens, list(filter(None, notes)))

    async def prepare_embedding(
        self, namespace: str, name: str, profile: ProfileSpec, texts: list[str], shared_from: str | None = None
    ) -> PreparedCall:
        model, price = profile.model, await self._price(profile)
        litellm, url, credentials = await self._connection(namespace, name, model, shared_from)
        given = model.parameters.model_dump(include=_EMBEDDING_PARAMETERS, exclude_none=True)
        arguments = {"timeout": _EMBEDDING_SECONDS, **given, "model": model.name, "api_base": url, "input": texts}

        def amount(tokens: int) -> Amount:
            return Amount(tokens, price.of(tokens, 0) if price else None)

        async def attempt(on_text: OnText | None) -> AttemptResult:
            try:
                async with asyncio.timeout(arguments["timeout"]):
                    with traffic.through(self._transport(shared_from or namespace, name, url, EMBEDDER)):
                        response = await litellm.aembedding(**arguments, **credentials, max_retries=0)
                rows = [each["embedding"] for each in sorted(response.data, key=lambda each: each["index"])]
            except Exception as error:
                return provider_errors.failed(error, name, arguments["timeout"], credentials)
            used = getattr(response.usage, "prompt_tokens", 0)
            return AttemptResult(Outcome(value=rows), amount(used) if 0 < used < _CREDIBLE_TOKENS else None)

        # The tokenizer also adds a token at each end of a text.
        return PreparedCall(amount(sum(len(text.encode()) + 2 for text in texts)), arguments["timeout"], attempt)

    async def _connection(
        self, namespace: str, name: str, model: ModelSpec, shared_from: str | None
    ) -> tuple[Any, str | None, dict[str, str]]:
        """Returns LiteLLM, the model's address once that has been checked, and the model's credentials."""
        if "://" in model.name:
            raise HiveletError(Reason.DENIED, f"The name of the model `{name}` holds an address. Move it to `baseUrl`.")
        if model.name.startswith("aiohttp_openai/"):
            message = f"The provider of `{name}` would get past the allow-list. Use `openai/`, which is the same API."
            raise HiveletError(Reason.DENIED, message)
        # A shared profile's Secrets and Services are the platform's, whatever the caller's namespace has of that name.
        home = shared_from or namespace
        url = model.base_url and await self._egress.checked(model.base_url, home)
        litellm = await self._library()
        return litellm, url, await self._credentials.of(litellm, home, model, is_shared=bool(shared_from))


async def _respond(
    litellm: Any, arguments: dict[str, Any], draft: Draft | None, wire: Wire, transport: Transport
) -> tuple[RawReply, Any]:
    # LiteLLM's own timeout applies to each read. The whole call needs one, because its budget reservation expires.
    async with asyncio.timeout(arguments["timeout"]):
        if draft:
            return await streamed(litellm, arguments, draft, wire, transport)
        response = await litellm.acompletion(**arguments)
    return RawReply.of(response.choices[0]), response


def _usage(litellm: Any, response: Any, model: ModelSpec, price: Price | None) -> tuple[Amount | None, int | None]:
    """Returns what the call used, and its output tokens. Both are None if the provider's figures are not credible."""
    usage = getattr(response, "usage", None)
    if not usage or usage.prompt_tokens <= 0 or usage.completion_tokens < 0:
        return None, None
    if (tokens := max(usage.total_tokens, usage.prompt_tokens + usage.completion_tokens)) > _CREDIBLE_TOKENS:
        return None, None
    return Amount(tokens, price.paid(litellm, model.listed_name, response) if price else 0), usage.completion_tokens


def _retry_if_empty(result: AttemptResult, adjustments: Adjustments) -> AttemptResult:
    is_empty = result.outcome.error and result.outcome.error.reason == Reason.EMPTY_REPLY
    if is_empty and adjustments.empty_replies + 1 < limits.OUTPUT_TRIES:
        return replace(result, adjusted=replace(adjustments, empty_replies=adjustments.empty_replies + 1))
    return result
