import json
import random

import pytest

from hivelet.gateway.features.models.chat.deltas import DeltaMerger


def openai(delta, finish=None, **more):
    return {"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **more}


def anthropic(kind, index=0, **text):
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind, **text}}


def arguments(text, index=0, **more):
    return openai({"tool_calls": [{"index": index, "function": {"arguments": text}, **more}]})


def responses(text):
    return {"type": "response.output_text.delta", "item_id": "m", "content_index": 0, "delta": text}


def ollama(done=False, **message):
    return {"message": {"role": "assistant", "content": "", **message}, "done": done}


def framed(events, end="\n"):
    def one(event):
        text = json.dumps(event, ensure_ascii=False)
        name = f"event: {event['type']}{end}" if "type" in event else ""
        return f"{text}{end}" if "done" in event else f"{name}data: {text}{end}{end}"

    return "".join(map(one, events)).encode()


def merged(stream, cuts=()):
    merger = DeltaMerger((said := []).append)
    chunks = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    return b"".join([*(part for chunk in chunks for part in merger.feed(chunk)), *merger.flush()]), "".join(said)


def events_in(stream):
    lines = [line.strip() for line in stream.split(b"\n")]
    found = [json.loads(line.removeprefix(b"data:")) for line in lines if line and not line.startswith(b"event:")]
    assert [each["type"].encode() for each in found if "type" in each] == [
        line[7:] for line in lines if line.startswith(b"event:")
    ]
    return found


ROLE, STOP = openai({"role": "assistant", "content": ""}), openai({"content": "!"}, "stop")
NEW_CALL, SIGNED = arguments("", 1, id="two"), anthropic("signature_delta", signature="s")
CASES = {
    "text": (
        [ROLE, openai({"content": "Grü"}), openai({"content": "ße 😀"}), STOP],
        [ROLE, openai({"content": "Grüße 😀"}), STOP],
        "Grüße 😀",
    ),
    "reasoning, then text": (
        [*(openai({"reasoning_content": each, "content": None}) for each in "ab"), openai({"content": "c"})],
        [openai({"reasoning_content": "ab", "content": None}), openai({"content": "c"})],
        "c",
    ),
    "growing usage": (
        [openai({"content": "a"}, usage={"n": 1}), openai({"content": "b"}, usage={"n": 2}), openai({"content": "c"})],
        [openai({"content": "ab"}, usage={"n": 2}), openai({"content": "c"})],
        "abc",
    ),
    "tool calls": (
        [arguments('{"a'), arguments('": 1}'), NEW_CALL, arguments("{", 1), arguments("x", 0)],
        [arguments('{"a": 1}'), NEW_CALL, arguments("{", 1), arguments("x", 0)],
        "",
    ),
    "Anthropic": (
        [
            *(anthropic("thinking_delta", thinking=each) for each in "ab"),
            SIGNED,
            *(anthropic("text_delta", 1, text=each) for each in "cd"),
            anthropic("text_delta", 2, text="e"),
        ],
        [
            anthropic("thinking_delta", thinking="ab"),
            SIGNED,
            anthropic("text_delta", 1, text="cd"),
            anthropic("text_delta", 2, text="e"),
        ],
        "cde",
    ),
    "Responses": ([responses("a"), responses("b")], [responses("ab")], "ab"),
    "Ollama": (
        [ollama(thinking="a"), ollama(thinking="b"), ollama(content="c"), ollama(content="d"), ollama(True)],
        [ollama(thinking="ab"), ollama(content="cd"), ollama(True)],
        "cd",
    ),
}


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", CASES)
def test_plain_deltas_are_merged_wherever_the_stream_is_cut(name, end):
    given, expected, answer = CASES[name]
    stream, chance = framed(given, end), random.Random(1)
    for cuts in ([], list(range(1, len(stream))), *(sorted(chance.sample(range(len(stream)), 5)) for _ in range(20))):
        output, said = merged(stream, cuts)
        assert (events_in(output), said) == (expected, answer)


@pytest.mark.parametrize(
    "stream",
    [
        framed([openai({"content": "a", "refusal": "No."}), openai({"content": ["a"]}), openai({"content": 1})]),
        framed([{**openai({"content": "a"}), "error": {"message": "Down."}}, {"choices": []}, {"choices": [None]}]),
        framed([{"candidates": [{"content": {"parts": [{"text": "a"}]}}]}] * 2),
        framed([openai({"content": "a"})] * 2, "\r"),
        b'data: {"choices": [{"delta": {"content": "\\ud83d"}}]}\n\ndata: [DONE]\n\n: ping\n\ndata: 1\n\nevent: x',
        b'data: {"choices":\ndata: [{"delta": {"content": "a"}}]}\n\n\xff\xfe\n',
    ],
)
def test_anything_else_passes_unchanged(stream):
    assert merged(stream) == merged(stream, list(range(1, len(stream)))) == (stream, "")


def test_neither_a_long_line_nor_a_long_text_is_held_back():
    long = framed([openai({"content": "a" * 100_000})])
    assert b"".join(DeltaMerger(print).feed(long[:50_000])) == long[:50_000]
    passed = b"".join(DeltaMerger(lambda _: None).feed(framed([openai({"content": "a"})] * 1_000)))
    assert [len(each["choices"][0]["delta"]["content"]) for each in events_in(passed)] == [256] * 3
