"""Files reach a model in the form that it takes, or fail by name."""

import base64
import json

import pytest
from aiohttp import web
from mcp import types
from openai import AsyncOpenAI

from tests.support.documents import docx, pdf, png, pptx, scanned_pdf, xlsx
from tests.support.manifests import agent, policy, profile, rule, swarm
from tests.support.model_calls import KEYS
from tests.support.providers import PROVIDERS, serving_provider
from tests.support.providers.replies import Call, Says
from tests.support.servers.model import asked, calls, sent_files, sent_text, several

INVOICE, SCAN = pdf("Invoice 7", "Total: 41.50"), png("Total: 99")
READ = {"text": "Read them."}
DOCUMENTS = {
    "a.pdf": pdf("Alpha"),
    "b.docx": docx("Bravo"),
    "c.xlsx": xlsx([["Charlie", 3]]),
    "d.pptx": pptx("Delta"),
    "e.html": b"<html><script>hidden()</script><p>Echo</p></html>",
    "f.csv": "Straße;Preis\r\nKöln;1,50 €\r\n".encode("cp1252"),
}
WORDS = ["Alpha", "Bravo", "Charlie", "Delta", "Echo", "Köln;1,50 €"]


async def test_an_agent_without_tools_gets_each_file_in_the_form_that_its_model_takes(start, model):
    model.script = lambda request: "Read."
    models = profile(model.url, "unknown"), profile(model.url, "native", inputs=["text", "image", "pdf"])
    agents = [agent(name, model={"profile": name}) for name in ("unknown", "native")]
    async with start(*agents, *models) as hive:
        for name in ("unknown", "native"):
            assert (await hive.run(name, READ, files={"invoice.pdf": INVOICE, "scan.png": SCAN})).result == "Read."
        run = await hive.run("unknown", READ, files=DOCUMENTS)
    unknown, native, documents = model.requests
    assert (sent_files(unknown), "[Page 2]\nTotal: 41.50" in sent_text(unknown)) == ([SCAN], True)
    assert (sent_files(native), "41.50" in sent_text(native)) == ([INVOICE, SCAN], False)
    assert [word for word in [*WORDS, "hidden()"] if word in sent_text(documents)] == WORDS
    assert all("Windows-1252" in each for each in (sent_text(documents), run.tasks[0].notes[0]))


async def test_matching_picks_a_model_that_sees_and_only_when_there_is_a_picture(start, model):
    model.script = lambda request: "Read."
    free, dear = ({"inputPerMillion": price, "outputPerMillion": price} for price in (0, 9))
    models = (
        profile(model.url, "blind", inputs=["text"], cost=free),
        profile(model.url, "seeing", inputs=["text", "image"], cost=dear),
    )
    async with start(agent("a"), *models) as hive:
        await hive.run("a", READ, files={"invoice.pdf": INVOICE})
        run = await hive.run("a", READ, files={"scan.pdf": scanned_pdf("Total: 99")})
    assert (asked(model), len(sent_files(model.requests[1]))) == (["blind", "seeing"], 1)
    assert "can see" in run.tasks[0].choice.reason


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("scan.png", SCAN, "cannot see pictures"),
        ("scan.pdf", scanned_pdf("Total: 99"), "cannot see pictures"),
        ("broken.pdf", INVOICE[:200], "Cannot read"),
        ("data.bin", bytes(range(256)), "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_file_that_no_model_can_read_fails_by_name(start, model, name, content, cause):
    async with start(agent("a"), profile(model.url, inputs=["text"])) as hive:
        error = (await hive.run("a", READ, files={name: content})).error
    assert (error.reason, f"`inputs/{name}`" in error.message, cause in error.message) == ("InvalidInput", True, True)
    assert model.requests == []


async def test_a_server_that_refuses_pictures_or_a_provider_that_drops_them_fails_by_name(start, model):
    refusal = {"error": {"message": "image input is not supported - hint: provide the mmproj"}}
    model.script = lambda request: web.json_response(refusal, status=500) if sent_files(request) else "Guessed."
    dropping = profile(model.url, "dropping", model={"name": "deepseek/unlisted"})
    agents = [agent(name, model={"profile": name}) for name in ("refusing", "dropping")]
    async with start(*agents, profile(model.url, "refusing"), dropping) as hive:
        for name in ("refusing", "dropping"):
            error = (await hive.run(name, READ, files={"scan.png": SCAN})).error
            assert "`inputs/scan.png` cannot be read" in error.message
    assert asked(model) == ["refusing"]


async def test_a_pdf_that_the_provider_refuses_goes_as_text(start, model):
    refusal = {"error": {"message": "The document is too large."}}
    model.script = lambda request: web.json_response(refusal, status=400) if sent_files(request) else "Read."
    async with start(agent("a"), profile(model.url, inputs=["text", "pdf"])) as hive:
        assert (await hive.run("a", READ, files={"invoice.pdf": INVOICE})).result == "Read."
    assert "Total: 41.50" in sent_text(model.requests[1])


async def test_the_guardian_reads_the_text_of_a_pdf_that_goes_as_it_is(start, model):
    rules = policy(rule("no-totals", "model", when='text.contains("41.50")'))
    async with start(agent("a"), rules, profile(model.url, inputs=["text", "pdf"])) as hive:
        assert (await hive.run("a", READ, files={"invoice.pdf": INVOICE})).error.reason == "Denied"
    assert model.requests == []


async def test_a_file_that_may_be_meant_for_another_task_is_noted_and_fails_nothing(start, model):
    model.script = lambda request: "Done."
    files, plan = {"data.bin": bytes(range(256)), "scan.png": SCAN}, [{"id": "z", "instruction": "Read."}]
    async with start(agent("boss", agents=["a"]), agent("a"), swarm(), profile(model.url)) as hive:
        runs = [await hive.run("boss", READ, files=files), await hive.run("team", plan=plan, files=files)]
    for run, request in zip(runs, model.requests, strict=True):
        assert (run.result, sent_files(request)) == ("Done.", [SCAN])
        assert all("`inputs/data.bin` is left out" in each for each in (sent_text(request), run.tasks[-1].notes[0]))


async def test_invoke_takes_paths_and_content_parts_and_fetches_no_url(start, model, listener):
    code = """
    @agent.task
    async def main(ctx, url: str):
        return await ctx.invoke(["First", *ctx.attachments, "Then", {"type": "image_url", "image_url": {"url": url}}])
    """
    model.script, other = ["Read."], png("Other")
    async with start(agent("a", code), profile(model.url)) as hive:
        url = f"data:image/png;base64,{base64.b64encode(other).decode()}"
        assert (await hive.run("a", {"url": url}, files={"scan.png": SCAN})).result == "Read."
        assert "fetches no URL" in (await hive.run("a", {"url": listener.url})).error.message
    (request,) = model.requests
    kinds = [part.get("text", part["type"]) for part in request["messages"][0]["content"]]
    assert kinds == ["First", "[File: inputs/scan.png]", "image_url", "Then", "[File: image.png]", "image_url"]
    assert (sent_files(request), listener.requests) == ([SCAN, other], [])


async def test_a_replay_sends_a_file_as_it_was_at_the_call(start, model):
    code = """
    @agent.task
    async def main(ctx):
        answers = []
        for text in ("one", "two"):
            await ctx.step((ctx.files / "note.txt").write_text, text)
            answers.append(await ctx.invoke(["Read.", Path("note.txt")]))
        await ctx.step((ctx.files / "note.txt").unlink)
        await ctx.sleep(0.6)
        return answers
    """
    model.script = lambda request: sent_text(request).split("\n")[-2]
    async with start(agent("a", code), profile(model.url)) as hive:
        run = await hive.run("a")
        assert (run.result, await hive.attempts(run), len(model.requests)) == (["one", "two"], 2, 2)


async def test_read_file_reads_documents_and_shows_pictures(start, model):
    files = DOCUMENTS | {"scan.png": SCAN, "broken.pdf": INVOICE[:200]} | {f"{n}.png": SCAN for n in range(10)}
    names = [*DOCUMENTS, "scan.png", "broken.pdf"]
    model.script = [several(*(calls("read_file", path=f"inputs/{name}") for name in names)), "Read."]
    code = """
    @agent.task
    async def main(ctx):
        return [await ctx.tool("read_file", path=str(path)) for path in ctx.attachments]
    """
    async with start(
        agent("a", tools=["read_file"]), agent("b", code, tools=["read_file"]), profile(model.url)
    ) as hive:
        assert (await hive.run("a", READ, files=files)).result == "Read."
        texts = (await hive.run("b", files=DOCUMENTS)).result
    results = [each["content"] for each in model.requests[1]["messages"] if each["role"] == "tool"]
    assert all(word in result and word in text for word, result, text in zip(WORDS, results, texts, strict=False))
    assert ("hidden()" in results[4], texts[4], texts[5]) == (
        False,
        DOCUMENTS["e.html"].decode(),
        "Straße;Preis\nKöln;1,50 €\n",
    )
    assert ([sent_files(each) for each in model.requests], "Cannot read `inputs/broken.pdf`" in results[-1]) == (
        [[], [SCAN]],
        True,
    )


def with_files(crm):
    @crm.server.tool(structured_output=False)
    def report():
        blob = types.BlobResourceContents(
            uri="file:///r", mime_type="application/pdf", blob=base64.b64encode(INVOICE).decode()
        )
        image = types.ImageContent(data=base64.b64encode(SCAN).decode(), mime_type="image/png")
        return [image, types.EmbeddedResource(resource=blob)]

    return {"tools": ["crm/report"], "mcpServers": [crm.spec()]}


async def test_a_remote_tools_picture_and_pdf_are_files_of_the_task_that_the_model_sees(start, model, crm):
    code = """
    @agent.task
    async def main(ctx):
        await ctx.tool("crm/report")
        for file in (ctx.files / "tool-results").iterdir():
            file.rename(ctx.files / "outputs" / file.suffix[1:])
    """
    model.script, spec = [calls("crm__report"), "Seen."], with_files(crm)
    async with start(agent("a", **spec), agent("b", code, **spec), profile(model.url)) as hive:
        assert (await hive.run("a", READ)).result == "Seen."
        assert await hive.files((await hive.run("b")).id) == {"png": SCAN, "pdf": INVOICE}
    assert (sent_files(model.requests[1]), "Total: 41.50" in sent_text(model.requests[1])) == ([SCAN], True)


@pytest.mark.parametrize("name", sorted(PROVIDERS.keys() - {"deepseek"}))
async def test_each_provider_takes_the_files_of_a_request_and_of_a_tool(start, crm, name):
    photo = png("Photo")
    async with serving_provider(name) as provider:
        provider.script = [Says(calls=[Call("crm__report")]), "Seen."]
        async with start(agent("a", **with_files(crm)), provider.profile(), KEYS) as hive:
            run = await hive.run("a", READ, files={"photo.png": photo})
    assert (run.result, run.error, provider.refusals) == ("Seen.", None, [])
    sent = json.dumps(provider.requests[1])
    has_pictures = [base64.b64encode(each).decode() in sent for each in (photo, SCAN)]
    assert (has_pictures, base64.b64encode(INVOICE).decode() in sent or "41.50" in sent) == ([True, True], True)


async def test_a_file_that_a_chat_ui_sends_again_is_not_new_and_fails_no_later_turn(start, model):
    def message(name, content):
        file = {"filename": name, "file_data": f"data:application/pdf;base64,{base64.b64encode(content).decode()}"}
        return {"role": "user", "content": [{"type": "text", "text": "Read."}, {"type": "file", "file": file}]}

    code = "@agent.task\nasync def main(ctx):\n    return ' '.join(path.name for path in ctx.attachments)"
    failed, model.script = {"role": "assistant", "content": "It failed."}, ["Read."]
    messages = [message("broken.pdf", INVOICE[:200]), failed, message("good.pdf", INVOICE)]
    async with (
        start(agent("a"), agent("b", code), profile(model.url)) as hive,
        AsyncOpenAI(base_url=f"{hive.started.url}/v1", api_key=hive.started.tokens.user_token) as client,
    ):
        replies = [await client.chat.completions.create(model=f"default/{name}", messages=messages) for name in "ab"]
    assert [each.choices[0].message.content for each in replies] == ["Read.", "good.pdf"]
    assert all(text in sent_text(model.requests[0]) for text in ("`inputs/broken.pdf` is left out", "41.50"))


async def test_files_keep_the_order_in_which_they_were_sent_and_the_text_between_them(start, model):
    def file(name):
        return {"type": "file", "file": {"filename": name, "file_data": base64.b64encode(name.encode()).decode()}}

    names, model.script = ["z.txt", "page2.txt", "page10.txt"], lambda request: "Read."
    parts = [{"type": "text", "text": "Old:"}, file("z.txt"), {"type": "text", "text": "New:"}, file("a.txt")]
    code = "@agent.task\nasync def main(ctx):\n    return [path.name for path in ctx.attachments]"
    async with (
        start(agent("a"), agent("b", code), profile(model.url)) as hive,
        AsyncOpenAI(base_url=f"{hive.started.url}/v1", api_key=hive.started.tokens.user_token) as openai,
        hive.client() as client,
    ):
        files = dict.fromkeys(names, b"text")
        assert [(await client.send(name, "Read.", files=files)).result for name in "ab"] == ["Read.", names]
        await openai.chat.completions.create(model="default/a", messages=[{"role": "user", "content": parts}])
    assert sorted(names, key=sent_text(model.requests[0]).index) == names
    assert "Old:\n[File: inputs/z.txt]\nNew:\n[File: inputs/a.txt]" in sent_text(model.requests[1])
