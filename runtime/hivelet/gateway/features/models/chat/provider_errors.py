"""Interprets a provider's error: whether a changed request would succeed, when to retry, and what to tell the user."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from hivelet.base.redaction import redacted
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.core.records.budgets import Amount
from hivelet.gateway.features.models.chat.request import (
    ChatRequest,
    LearnedLimits,
    prompt_token_limit,
    reply_token_limit,
)
from hivelet.gateway.features.models.chat.streams import Interrupted
from hivelet.gateway.features.models.chat.wire import FileLost
from hivelet.gateway.features.models.ports import Adjustments, AttemptResult
from hivelet.protocol.journal import Outcome

NO_KEY = "no-key"
_TIMEOUTS = (408, 504)
_NO_CONNECTION = {"ConnectError", "ConnectTimeout", "ClientConnectorError"}
_BY_STATUS = {
    400: "its provider refused the request",
    401: "its provider did not accept the key",
    403: "its provider did not allow the call",
    404: "its provider does not know the model or the address",
    429: "its provider's rate limit was reached",
}
_TRANSIENT = (408, 429, 500, 502, 503, 504, 529)
_REFUSED = (400, 402, 413, 422)
_READ_CHARACTERS = 4_000
_LEAST_TOKENS = 256


def _phrases(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_WINDOW = _phrases(
    r"maximum context length (?:is|of) (\d+)",
    r"> (\d+) maximum",
    r"context limit: \d+ \+ \d+ > (\d+)",
    r"available context size \((\d+)",
    r"maximum number of tokens allowed \((\d+)",
    r"configured limit of (\d+) tokens",
    r"max_model_len=(\d+)",
    r"(\d+) maximum context length",
)
_TOO_LONG = _phrases(r"(prompt|input) is too long", r"exceeds? the (available )?context", "context_length_exceeded")
_REPLY_TOO_LONG = _phrases(
    r"max_?(completion_|output_?|new_)?tokens", "maximum tokens you requested", "tokens per minute"
)
_WANTS_MAX_COMPLETION_TOKENS = _phrases(r"use \W*max_completion_tokens\W* instead")
_REASONING = _phrases(
    "reasoning_content", r"thinking\W+(or|block)", "signature", r"encrypted.content", r"type \W*reasoning"
)
_SCHEMA = _phrases(
    r"response_?(format|(json_?)?schema)", "json_schema", r"output_(format|config)", "grammar", "tool_choice"
)
_NO_PICTURES = _phrases(
    r"(images?|image_url|image input|vision|multi-?modal)\W+(\w+\W+){0,4}(not|only) supported",
    r"(not|n't|no endpoints found that) (\w+ ){0,2}support (\w+ ){0,2}(image|vision|multi-?modal)",
    r"not a multi-?modal model",
    r"required for image input",
    r"unknown variant \W*image_url",
    r"content\W+must be a string",
)
_DELAY = _phrases(r"retryDelay\W+([\d.]+s)", r"(?:try again|retry) (?:in|after) ((?:[\d.]+ ?(?:ms|h|m|s))+)")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _error_text(error: Exception) -> str:
    return str(error)[:_READ_CHARACTERS]


def _status(error: Exception) -> int | None:
    return getattr(error, "status_code", None)


def _is_too_long(error: Exception) -> bool:
    says_too_long = _status(error) in _REFUSED and (
        _WINDOW.search(_error_text(error)) or _TOO_LONG.search(_error_text(error))
    )
    return type(error).__name__ == "ContextWindowExceededError" or bool(says_too_long)


def _is_file_lost(error: Exception) -> bool:
    return any(isinstance(cause, FileLost) for cause in _causes(error))


def _refuses_pictures(error: Exception) -> bool:
    return _status(error) in (*_REFUSED, 404, 500, 501) and bool(_NO_PICTURES.search(_error_text(error)))


def _shorter(text: str, request: ChatRequest, learned: LearnedLimits) -> tuple[Adjustments, LearnedLimits]:
    """Returns the changes that may make a request fit the context window.

    The reply's limit is lowered first, if that limit is only a default. After that, the prompt is shortened.
    """
    adjustments, is_default = request.adjustments, request.model.parameters.max_tokens is None
    size = request.size()
    room = size * 2 // 3
    if found := _WINDOW.search(text):
        window = max(int(found[found.lastindex or 0]), _LEAST_TOKENS)
        learned, is_new_limit = replace(learned, window=window), window != learned.window
        if is_default and is_new_limit and size < window and reply_token_limit(window, size) < request.max_tokens:
            return adjustments, learned
        if is_default and request.max_tokens > (least := reply_token_limit(window, window)):
            adjustments = replace(adjustments, max_tokens=least)
            if size < window:
                return adjustments, learned
        if (fitting := prompt_token_limit(window, request.max_tokens, is_default)) < size * 0.9:
            room = fitting
    return replace(adjustments, room=max(min(room, (adjustments.room or size) - 1), 1)), learned


def adjusted(
    error: Exception, request: ChatRequest, learned: LearnedLimits, *, may_be_blind: bool
) -> tuple[Adjustments, LearnedLimits]:
    """Returns the adjustments and the model's limits with which to repeat a refused request.

    Both are returned unchanged if no change would help.
    """
    text, adjustments = _error_text(error), request.adjustments
    if request.prompt.pdf_texts and (_status(error) in _REFUSED or _is_file_lost(error)):
        return replace(adjustments, pdfs_as_text=True), learned
    if request.prompt.contents and (_is_file_lost(error) or (may_be_blind and _refuses_pictures(error))):
        return replace(adjustments, is_blind=True), learned
    if _is_too_long(error):
        return _shorter(text, request, learned)
    if _status(error) not in _REFUSED:
        return adjustments, learned
    if _WANTS_MAX_COMPLETION_TOKENS.search(text):
        return adjustments, replace(learned, needs_max_completion_tokens=True)
    if _REPLY_TOO_LONG.search(text) and request.model.parameters.max_tokens is None:
        named = [int(each) for each in re.findall(r"\b\d{4,7}\b", text) if int(each) < request.max_tokens]
        # If the error names a range, its end may be exclusive, so the limit is rounded down.
        lower = max(named, default=request.max_tokens // 2) // 16 * 16
        return adjustments, replace(learned, max_tokens=lower) if lower >= _LEAST_TOKENS else learned
    if "tool_choice" in text and "tool_choice" in request.arguments:
        return replace(adjustments, without_tool_choice=True), learned
    if _REASONING.search(text) and any(each.role == "assistant" for each in request.prompt.messages):
        return replace(adjustments, without_reasoning=True), learned
    if _SCHEMA.search(text) and "response_format" in request.arguments:
        return replace(adjustments, schema_in_prompt=True), learned
    return adjustments, learned


def _profile_advice(text: str, request: ChatRequest) -> str | None:
    model, provider = request.model, request.provider.name
    if "/v1/responses" in text and "responses/" not in model.name:
        return f"Set the profile's `model.name` to `{provider}/responses/{model.name.removeprefix(f'{provider}/')}`."
    for name in model.parameters.plain():
        if re.search(rf"\b{name}\b", text):
            if getattr(request.prompt.parameters, name, None) is not None:
                return f"The agent's code sets `{name}` for this call. Change it there, or remove it."
            fix = f"Change `model.parameters.{name}` in its profile, or remove it."
            unknown = provider == "azure" and not request.provider.table_entry
            return f"{fix} `model.parameters.base_model` says which model a deployment serves." if unknown else fix
    return None


def _advice(error: Exception, request: ChatRequest | None) -> str | None:
    if _status(error) in (401, 403):
        return "Check its key: the profile's `apiKeySecret` or, on a laptop, the provider's variable."
    if any(type(cause).__name__ == "ConnectError" for cause in _causes(error)):
        return "Start its server, or check its base URL."
    return _profile_advice(_error_text(error), request) if request and _status(error) in (*_REFUSED, 404) else None


def _retry_after(error: Exception) -> float | None:
    for cause in _causes(error):
        headers = getattr(getattr(cause, "response", None), "headers", None) or {}
        with suppress(KeyError, InvalidHeader, OverflowError, ValueError):
            return Retry().parse_retry_after(headers["retry-after"])
    if found := _DELAY.search(_error_text(error)):
        with suppress(ValueError):
            parts = re.findall(r"([\d.]+) ?(ms|h|m|s)", found[found.lastindex or 0].lower())
            return sum(float(number) * _UNITS[unit] for number, unit in parts)
    return None


def _is_unpaid(error: Exception) -> bool:
    """Returns whether the account is out of credit. OpenAI answers 429 for that too, but waiting does not fix it."""
    return any("insufficient_quota" in f"{_error_text(error)} {getattr(cause, 'code', '')}" for cause in _causes(error))


def _cost_nothing(error: Exception) -> bool:
    """Returns whether the provider refused the request or never received it, so that nothing was billed.

    A status code alone does not show this, because LiteLLM also assigns one to a broken connection.
    """
    if isinstance(error, Interrupted):
        return False
    for cause in _causes(error):
        kinds = {kind.__name__ for kind in type(cause).__mro__}
        if kinds & _NO_CONNECTION:
            return True
        if "HTTPStatusError" in kinds:
            return getattr(getattr(cause, "response", None), "status_code", None) not in _TIMEOUTS
    return _status(error) in (400, 401, 403, 404)


def _redacted(message: str, credentials: Mapping[str, str]) -> str:
    ambient = [value for name, value in os.environ.items() if re.search("KEY|TOKEN|SECRET", name) and len(value) > 7]
    message = redacted(message, {*credentials.values(), *ambient} - {NO_KEY})
    message = re.sub(r"^(litellm\.\w+: )+", "", message.partition("\nTraceback (most recent call last)")[0])
    # The advice that LiteLLM appends is for its own users, and cannot be followed in a profile.
    return re.split(r"\s*(?:To drop |If you want to use these params|Pass `litellm|Set `litellm)", message)[0]


def _plainly(error: Exception) -> str:
    """Says what went wrong without the library's words, which follow in the message."""
    status, kinds = _status(error), {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}
    if kinds & _NO_CONNECTION:
        return "its server cannot be reached"
    if _is_too_long(error):
        return "the prompt is too long for it"
    if _is_unpaid(error):
        return "the account is out of credit"
    if isinstance(error, Interrupted):
        return "its reply broke off"
    return _BY_STATUS.get(
        status or 0,
        f"its provider answered with status {status}" if "HTTPStatusError" in kinds else "the call broke off",
    )


def failed(
    error: Exception, name: str, seconds: float, credentials: Mapping[str, str], request: ChatRequest | None = None
) -> AttemptResult:
    """Converts the exception of a model call into a failed attempt, with any credentials removed from its message."""
    if refusal := next((cause for cause in _causes(error) if isinstance(cause, HiveletError)), None):
        # Only a reply can be too large, and that call may be billed. Every other refusal precedes the request.
        used = None if refusal.reason == Reason.TOO_LARGE else Amount(0, 0)
        return AttemptResult(Outcome.failed(refusal.reason, refusal.message), used)
    timed_out, advice = isinstance(error, TimeoutError), _advice(error, request)
    cause = f"no reply in {seconds:g} s." if timed_out else f"{_plainly(error)}. {_redacted(str(error), credentials)}"
    if request and _status(error) in _REFUSED:
        names = [f"`{each.name}`" for message in request.fitted.messages for each in message.attachments]
        advice = advice or (f"The call had the files {', '.join(names[:10])}." if names else None)
    reason = Reason.TOO_LARGE if _is_too_long(error) else Reason.MODEL_ERROR
    outcome = Outcome.failed(reason, f"The model `{name}` failed: {cause}{f' ({advice})' if advice else ''}")
    worth_retrying = timed_out or (_status(error) in _TRANSIENT and not _is_unpaid(error))
    transient = worth_retrying and reason == Reason.MODEL_ERROR
    return AttemptResult(
        outcome,
        Amount(0, 0) if _cost_nothing(error) else None,
        transient=transient,
        rate_limited=transient and _status(error) == 429,
        is_general=transient or _is_unpaid(error) or _status(error) in (401, 403, 404),
        retry_after=_retry_after(error) if transient else None,
    )
