"""Makes LiteLLM's arguments for one try at a chat call."""

import json
from dataclasses import dataclass
from typing import Any

from hivelet import limits
from hivelet.base import tokens
from hivelet.base.values import Json, as_text
from hivelet.errors import HiveletError, Reason
from hivelet.gateway.features.models.chat import context_window, schemas
from hivelet.gateway.features.models.chat.history import Reader
from hivelet.gateway.features.models.chat.providers import Provider
from hivelet.gateway.features.models.ports import Adjustments, Prompt
from hivelet.protocol.transcript import Message
from hivelet.resources.kinds.profile import ModelSpec, ProfileSpec

_REASONING_TOKENS, _PLAIN_TOKENS, _UNKNOWN_TOKENS = 32_000, 8_192, 16_384
_OLLAMA_WINDOW = 32_768
# Told to call tools first, or to wait for results, SmolLM3 repeats one call until it is cut off.
_BESIDE_TOOLS = "Do not make up what a tool can tell you. Your final answer must be JSON"
_NUDGE = "Your reply was empty, or could not be read. Reply again."


@dataclass(frozen=True)
class Stated:
    """What a provider has said about a model, when it refused a call."""

    window: int | None = None
    max_tokens: int | None = None
    needs_max_completion_tokens: bool = False


@dataclass(frozen=True)
class ChatRequest:
    arguments: dict[str, Any]
    model: ModelSpec
    provider: Provider
    prompt: Prompt
    adjustments: Adjustments
    max_tokens: int
    text_tools: frozenset[str]
    """The tools whose arguments the model writes as one text."""
    wraps_reply: bool
    fitted: context_window.Fitted
    bytes: int

    def size(self) -> int:
        """Estimates the prompt's tokens."""
        return tokens.estimate(_fixed(self.prompt)) + sum(map(context_window.size_of, self.fitted.messages))


def _fixed(prompt: Prompt) -> str:
    """What a prompt holds besides its messages."""
    return as_text([prompt.reply_schema, *(tool.model_dump() for tool in prompt.tools)])


def _default_max_tokens(provider: Provider, *ceilings: int | None) -> int:
    """A model that thinks spends most of its reply on that."""
    listed = provider.listed
    usual = _REASONING_TOKENS if listed.get("supports_reasoning") else _PLAIN_TOKENS if listed else _UNKNOWN_TOKENS
    return min(int(each) for each in (usual, listed.get("max_output_tokens"), *ceilings) if each)


def room_in(window: int, max_tokens: int, is_default: bool) -> int:
    """The tokens for a prompt. It gets at least half the window, and a default `max_tokens` leaves it more."""
    return window - min(max_tokens, window // (4 if is_default else 2))


def reply_room(window: int, size: int) -> int:
    """The most for a default `max_tokens`. Some servers refuse a reply that could overrun the window."""
    return max(window - size * 3 // 2, window // 4)


def _fitted(
    profile: ProfileSpec,
    provider: Provider,
    prompt: Prompt,
    adjustments: Adjustments,
    stated: Stated,
    declared: int | None,
) -> tuple[context_window.Fitted, int]:
    """Gives the messages to send, and the tokens that the reply may have."""
    given = profile.model.parameters.max_tokens
    most = given or _default_max_tokens(provider, stated.max_tokens, adjustments.max_tokens)
    window = declared or stated.window or provider.listed.get("max_input_tokens")
    fixed = _fixed(prompt)
    size_in_bytes = len(fixed.encode()) + sum(len(each.model_dump_json().encode()) for each in prompt.messages)
    if not adjustments.room and (not window or size_in_bytes + most <= window):
        return context_window.Fitted(prompt.messages, size_in_bytes), most
    rooms, overhead = [adjustments.room] if adjustments.room else [], tokens.estimate(fixed)
    # The estimate errs high. So a window that the profile does not declare shortens only what cannot possibly fit.
    if window and (declared or overhead + sum(map(context_window.size_of, prompt.messages)) > 2 * window):
        rooms.append(room_in(window, most, not given))
    found = context_window.fitted(prompt.messages, prompt.past, min(rooms, default=limits.GIB) - overhead)
    size = found.size + overhead
    if declared and provider.family != "ollama" and size > 2 * declared:
        message = f"The request has about {size} tokens, and the model's `contextTokens` is {declared}."
        raise HiveletError(Reason.TOO_LARGE, f"{message} Shorten it, or use a model with a larger window.")
    if provider.family == "ollama" and window and size > window:
        message = f"The prompt has about {size} tokens, and Ollama would silently cut it to {window}."
        raise HiveletError(Reason.TOO_LARGE, f"{message} Raise `num_ctx` in the model's profile.")
    return found, given or min(most, reply_room(window, size) if window else most)


def _native_schema(provider: Provider, prompt: Prompt, adjustments: Adjustments) -> Json | None:
    """Most servers cannot both hold a reply to a schema and let it call a tool."""
    combines = provider.family == "openai" or (provider.family in ("compatible", "ollama") and prompt.must == "answer")
    if prompt.reply_schema is None or adjustments.schema_in_prompt or (prompt.tools and not combines):
        return None
    return schemas.reply_schema(provider.family, prompt.reply_schema)


def _own_parameters(model: ModelSpec, provider: Provider, adjustments: Adjustments) -> dict[str, Any]:
    arguments = model.parameters.plain()
    arguments.pop("max_tokens", None)
    if (thinks := arguments.pop("enable_thinking", None)) is not None:
        if provider.family not in ("compatible", "ollama"):
            message = f"`{model.name}` has no `enable_thinking`. Set `reasoning_effort` in its profile."
            raise HiveletError(Reason.MODEL_ERROR, message)
        template = {"extra_body": {"chat_template_kwargs": {"enable_thinking": thinks}}}
        arguments |= {"think": thinks} if provider.family == "ollama" else template
    if "reasoning_effort" in arguments and provider.family == "compatible" and not provider.listed:
        # LiteLLM would refuse it for a model that it does not know. The server is the judge.
        arguments["allowed_openai_params"] = ["reasoning_effort"]
    if adjustments.without_reasoning and provider.family == "claude":
        arguments.pop("reasoning_effort", None)
    return arguments


def _responses_parameters(litellm: Any, provider: Provider, arguments: dict[str, Any]) -> dict[str, Any]:
    """Where LiteLLM will use OpenAI's Responses API, which by default stores prompts and makes tools strict."""
    asked = {name: arguments.get(name) for name in ("tools", "reasoning_effort", "base_model")}
    info, _ = litellm.main.responses_api_bridge_check(
        model=arguments["model"].removeprefix(f"{provider.name}/"),
        custom_llm_provider=provider.name,
        api_base=arguments["base_url"],
        **asked,
    )
    if info.get("mode") != "responses":
        return {}
    tools = [{**tool, "function": {**tool["function"], "strict": False}} for tool in arguments.get("tools", [])]
    thinks = provider.listed.get("supports_reasoning") or not provider.listed
    include = {"extra_body": {"include": ["reasoning.encrypted_content"]}} if thinks else {}
    return {"store": arguments.get("store", False), **include, **({"tools": tools} if tools else {})}


def request_for(
    litellm: Any, profile: ProfileSpec, url: str | None, prompt: Prompt, adjustments: Adjustments, stated: Stated
) -> ChatRequest:
    model, provider = profile.model, Provider.of(profile.model, litellm.model_cost)
    arguments = {"timeout": 300, **_own_parameters(model, provider, adjustments), "model": model.name, "base_url": url}
    if schema := _native_schema(provider, prompt, adjustments):
        arguments["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    else:
        prompt = prompt.with_schema(_BESIDE_TOOLS if prompt.tools else None)
    declared = min(filter(None, [profile.context_tokens, model.parameters.num_ctx]), default=None)
    if provider.family == "ollama":
        # Ollama's own default is a few thousand tokens, and it drops the start of a longer prompt without a word.
        arguments.setdefault("num_ctx", declared := declared or _OLLAMA_WINDOW)
    fitted, max_tokens = _fitted(profile, provider, prompt, adjustments, stated, declared)
    arguments["max_completion_tokens" if stated.needs_max_completion_tokens else "max_tokens"] = max_tokens
    if not prompt.tools:
        arguments.pop("parallel_tool_calls", None)
    text_tools = set()
    for tool in prompt.tools:
        if (parameters := schemas.tool_parameters(provider.family, tool.parameters)) is None:
            text_tools.add(tool.name)
        function = tool.model_dump() | {"parameters": parameters or schemas.text_parameters(tool.parameters)}
        arguments.setdefault("tools", []).append({"type": "function", "function": function})
    reader = Reader(model.name, provider, bool(prompt.tools), text_tools, not adjustments.without_reasoning)
    nudge = [Message.of("user", _NUDGE)] if adjustments.empty_replies > 1 else []
    arguments["messages"] = reader.messages([*fitted.messages, *nudge])
    arguments |= _responses_parameters(litellm, provider, arguments)
    wraps = bool(schema) and schemas.is_wrapped(prompt.reply_schema)
    sent = [arguments[name] for name in ("messages", "tools", "response_format") if name in arguments]
    size = len(json.dumps(sent, ensure_ascii=False).encode())
    return ChatRequest(
        arguments, model, provider, prompt, adjustments, max_tokens, frozenset(text_tools), wraps, fitted, size
    )
