"""Has a model that handles long texts badly read one in parts, and take notes."""

from collections.abc import Sequence

from hivelet.errors import HiveletError, Reason
from hivelet.protocol.transcript import Message
from hivelet.sdk.llm.model_chain import ModelChain

_NOTHING = "NOTHING"
_TAKE_NOTES = f"Write down, briefly, all in this part that the request needs. If there is none, reply {_NOTHING}."
_REQUEST_CHARACTERS = 600


def request_in(text: str) -> str:
    """Guesses the request in a long message: its first and last paragraphs, or its two ends if those are long."""
    paragraphs = [each for each in text.split("\n\n") if each.strip()] or [""]
    ends = dict.fromkeys(each for each in (paragraphs[0], paragraphs[-1]) if len(each) < _REQUEST_CHARACTERS)
    half = _REQUEST_CHARACTERS // 2
    return "\n\n".join(ends) or f"{text[:half]}\n[...]\n{text[-half:]}"


def _parts(text: str, span: int) -> list[str]:
    from semantic_text_splitter import TextSplitter

    from hivelet.base.chunking import chunks

    parts = [""]
    for chunk in chunks(text, TextSplitter((120, 400), trim=False)):
        if len(parts[-1]) + len(chunk) > span:
            parts.append("")
        parts[-1] += chunk
    return parts


async def notes_on(chain: ModelChain, instructions: Sequence[Message], request: str, text: str, span: int) -> str:
    """Returns the model's notes on every part of a text. Notes that are still too long are read in parts again."""
    while True:
        parts, notes = _parts(text, span), []
        for number, part in enumerate(parts, 1):
            prompt = f"The request:\n{request}\n\nPart {number} of {len(parts)} of its text:\n{part}\n\n{_TAKE_NOTES}"
            reply = await chain.complete([*instructions, Message.of("user", prompt)], len(instructions))
            if reply.unusable:
                raise HiveletError(Reason.MAX_TOKENS, f"The notes of `{reply.model}` on a long text were cut off.")
            notes += [] if reply.text.strip(" .\n").upper() == _NOTHING else [reply.text.strip()]
        shorter = "\n".join(notes)
        # Notes that no longer shrink are passed on as they are, because cutting them would drop what was read.
        if len(shorter) <= span - 2 * _REQUEST_CHARACTERS or len(shorter) > len(text) * 2 // 3:
            return shorter or "(The text has nothing that the request needs.)"
        text = shorter
