"""Binary attachments reach a run's `inputs/` from every client."""

import json
import random
from base64 import b64encode
from hashlib import sha256

import httpx2
import openai
import pytest

from hivelet import limits
from hivelet.gateway.api.chat_files import read_chat
from hivelet.gateway.http.request_limits import RequestLimits
from tests.integration.api.test_clients import openai_client, user
from tests.support.manifests import agent

BINARY = bytes(range(256)) * 4
CLERK = """
import hashlib

@agent.task
async def main(ctx, text: str = "", history: list | None = None):
    if text == "ask":
        await ctx.ask("Which file?")
    if text.startswith("write"):
        (ctx.files / "outputs/a [1].csv").write_text("A")
        return "Done." if text == "write" else {"rows": 1}
    inputs = ctx.files / "inputs"
    files = {str(each.relative_to(inputs)): each.read_bytes() for each in inputs.rglob("*") if each.is_file()}
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    return {"text": text, "history": [each["content"] for each in history or []], "files": digests}
"""


def digests(files):
    return {name: sha256(content).hexdigest() for name, content in files.items()}


def image_part(content):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{b64encode(content).decode()}"}}


def file_part(name, content, prefix="data:application/pdf;base64,"):
    return {"type": "file", "file": {"filename": name, "file_data": prefix + b64encode(content).decode()}}


def text_part(text):
    return {"type": "text", "text": text}


async def chat(client, *messages, **options):
    return (
        (await client.chat.completions.create(model="clerk", messages=messages, **options)).choices[0].message.content
    )


async def test_a_chats_attachments_become_the_runs_files(start):
    large, quoted = random.randbytes(20 * limits.MIB), json.dumps(image_part(BINARY))
    async with start(agent("clerk", CLERK)) as hive, openai_client(hive) as client:
        first = user([text_part("Look"), image_part(BINARY), file_part("../../a.pdf", b"one")])
        parts = [image_part(b"two"), file_part("C:\\docs\\A.pdf", large), file_part("..", BINARY, prefix="")]
        said = await chat(client, first, {"role": "assistant", "content": "Seen."}, user([*parts, text_part(quoted)]))
        files = {"image-1.png": BINARY, "a.pdf": b"one", "image-2.png": b"two", "A-2.pdf": large, "file-1": BINARY}
        assert json.loads(said) == {
            "text": quoted,
            "history": ["Look\n[File: inputs/image-1.png]\n[File: inputs/a.pdf]", "Seen."],
            "files": digests(files),
        }

        for content in (b"one", b"two"):
            said = await chat(client, user([image_part(content)]), extra_headers={"Idempotency-Key": "same"})
            assert json.loads(said)["files"] == digests({"image-1.png": content})

        begun = [user([text_part("ask"), image_part(b"one")])]
        begun.append({"role": "assistant", "content": await chat(client, *begun)})
        for _ in range(2):
            said = await chat(client, *begun, user([text_part("This."), image_part(b"two")]))
            assert json.loads(said)["files"] == digests({"image-1.png": b"one", "image-2.png": b"two"})


@pytest.mark.parametrize("size", [1, 7, 299, 301, 10_000])
async def test_an_attachment_survives_any_cut_of_the_body_and_escaped_slashes(monkeypatch, size):
    body = json.dumps({"messages": [user([image_part(BINARY), file_part("a", BINARY)])]}).replace("/", "\\/").encode()

    class Arriving:
        headers = {}

        async def stream(self):
            for at in range(0, len(body), size):
                yield body[at : at + size]

    monkeypatch.setattr(RequestLimits, "current", lambda: RequestLimits({"type": "http", "headers": []}, None))
    assert (await read_chat(Arriving())).files == {"image-1.png": BINARY, "a.pdf": BINARY}


async def test_an_attachment_that_is_not_in_the_request_is_refused(start, model):
    async with start(agent("clerk", CLERK)) as hive, openai_client(hive) as client:
        for part, said in (
            ({"type": "image_url", "image_url": {"url": f"{model.url}/a.png"}}, "fetches no URL"),
            ({"type": "file", "file": {"file_data": f"{model.url}/a.pdf"}}, "fetches no URL"),
            ({"type": "file", "file": {"file_id": "file-1"}}, "no `file_id`"),
            ({"type": "input_audio", "input_audio": {"data": "QQ==", "format": "wav"}}, "Audio is not supported"),
            ({"type": "image_url", "image_url": {"url": "data:image/png;base64,?!"}}, "not base64"),
            ({"type": "image_url", "image_url": 5}, "needs `image_url.url`"),
        ):
            with pytest.raises(openai.BadRequestError, match=said):
                await chat(client, user([part]))
        with pytest.raises(openai.APIStatusError, match=r"big\.pdf.*a file may have 32 MiB"):
            await chat(client, user([file_part("big.pdf", bytes(limits.FILE_BYTES + 1))]))
        assert await hive.audit(action="run") == []


async def test_an_answer_names_the_runs_files(start):
    async with start(agent("clerk", CLERK)) as hive, openai_client(hive) as client, httpx2.AsyncClient() as http:
        reply = await client.chat.completions.create(model="clerk", messages=[user("write")])
        (file,) = reply.files
        assert reply.choices[0].message.content == f"Done.\n\nFiles:\n- [a \\[1\\].csv]({file['url']})"
        assert (await http.get(file["url"], headers={"Authorization": f"Bearer {client.api_key}"})).content == b"A"

        stream = await client.chat.completions.create(model="clerk", messages=[user("write")], stream=True)
        chunks = [each async for each in stream]
        assert chunks[-1].choices[0].delta.content.endswith(f"({chunks[-1].files[0]['url']})")

        reply = await client.chat.completions.create(model="clerk", messages=[user("write rows")])
        assert (json.loads(reply.choices[0].message.content), reply.files[0]["name"]) == ({"rows": 1}, "a [1].csv")


async def test_a2a_parts_without_names_become_files(start):
    raw = b64encode(BINARY).decode()
    parts = [{"raw": raw, "mediaType": "image/png"}, {"raw": raw, "mediaType": "image/png"}, {"raw": raw}]
    async with start(agent("clerk", CLERK)) as hive, httpx2.AsyncClient(timeout=60) as http:
        reply = await http.post(
            f"{hive.started.url}/a2a/default/clerk/message:send",
            json={"message": {"messageId": "1", "role": "ROLE_USER", "parts": parts}},
            headers={"Authorization": f"Bearer {hive.started.tokens.user_token}", "A2A-Version": "1.0"},
        )
        files = reply.json()["task"]["artifacts"][0]["parts"][0]["data"]["files"]
        assert files == digests(dict.fromkeys(("file.png", "1/file.png", "file"), BINARY))
