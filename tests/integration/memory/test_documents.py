"""`add_documents` on PDFs, Office files and long texts."""

import json

import pytest

from tests.integration.memory.test_memory import do, found, keys
from tests.support.documents import docx, pdf, png, pptx, scanned_pdf, xlsx
from tests.support.manifests import agent, policy, rule

pytestmark = pytest.mark.usefixtures("embedder")
KEEPER = """
@agent.task
async def main(ctx, do: str, args: list, options: dict):
    return await getattr(ctx.memory, do)(*args, **options)

@agent.task
async def load(ctx, encoding: str | None = None):
    return await ctx.memory.add_documents(ctx.files / "inputs", shared=True, encoding=encoding)
"""
# An agent with code has a process of its own, so this changes no other test's limits.
SMALL_PARTS = """
import hivelet.sdk.memory
hivelet.sdk.memory.limits.MEMORY_BYTES, hivelet.sdk.memory._PIECE_CHARACTERS = 1_000, 200
"""


async def load(hive, files, **input):
    run = await hive.run("keeper", input, files=files, entry="load")
    return run.error or run.result


async def test_a_search_result_names_its_file_and_page(start):
    files = {
        "terms.pdf": pdf("Welcome.", "", "Notice is N-90 days."),
        "memo.docx": docx("Memo M-1"),
        "sales.xlsx": xlsx([["Order", "S-7"]]),
        "talk.pptx": pptx("Hello", "Goal G-3"),
        "prices.csv": "Käse K-5;1,50 €".encode("cp1252"),
        "scan.pdf": scanned_pdf("Total"),
        "logo.png": png("Logo"),
    }
    async with start(agent("keeper", KEEPER)) as hive, hive.client() as client:
        added = await load(hive, files)
        assert {name: why.partition(",")[0] for name, why in added["refused"].items()} == {
            "logo.png": "It is a picture",
            "scan.pdf": "It is a scan",
        }
        assert list(added["notes"]) == ["prices.csv"]
        assert [(await do(hive, "search", code, limit=1))[0]["metadata"] for code in ("N-90", "M-1", "S-7", "G-3")] == [
            {"source": "terms.pdf", "page": 3},
            {"source": "memo.docx"},
            {"source": "sales.xlsx", "sheet": "Sheet"},
            {"source": "talk.pptx", "page": 2},
        ]
        assert await found(hive, "Notice", where={"source": "terms.pdf", "page": 1}) == ["Welcome.\n\n"]
        block = await do(hive, "recall", "N-90")
        assert "- [terms.pdf, page 3] Notice is N-90 days." in block
        assert "- [sales.xlsx, sheet Sheet] Order,S-7" in block
        exported = await client._http.get(f"{hive.started.url}/memory/default?shared=true")
        terms = json.loads(exported.text.splitlines()[-1])
        assert (terms["text"], terms["metadata"]) == ("Welcome.\n\nNotice is N-90 days.", {"source": "terms.pdf"})

        assert (await load(hive, {"ru.txt": "Цена R-2".encode("cp1251")}, encoding="cp1251"))["notes"] == {}
        assert await found(hive, "R-2", limit=1) == ["Цена R-2"]


async def test_a_long_document_is_replaced_and_forgotten_whole(start):
    def book(pages):
        return {
            "book.pdf": pdf(*(f"Clause C-{page}\n" + "The same words again.\n" * 20 for page in range(1, pages + 1)))
        }

    async def pages():
        return {each["metadata"].get("page") for each in await do(hive, "search", "Clause", limit=100)}

    async with start(agent("keeper", KEEPER + SMALL_PARTS)) as hive:
        for count in (12, 5, 1, 9):
            assert await load(hive, book(count)) == {"stored": ["book.pdf"], "refused": {}, "notes": {}}
            assert await pages() == set(range(1, count + 1))
        (best,) = await do(hive, "search", "C-8", limit=1)
        assert (best["id"], best["metadata"]["page"]) == ("book.pdf", 8)
        await do(hive, "remember", "Withdrawn.", id="book.pdf", shared=True)
        assert await pages() == {None}

        # The parts of this file are all alike, and still must not share chunks.
        await load(hive, {"book.pdf": b"The same line.\n" * 400})
        assert sum(map(len, await found(hive, "line", limit=100))) == 6_000
        assert await do(hive, "forget", "book.pdf", shared=True) is True
        assert not {"chunks", "terms", "parts", "vectors"} & await keys(hive)


async def test_nothing_stays_of_a_document_whose_later_part_is_denied(start):
    rules = policy(rule("no-secrets", "tool", when='text.contains("SECRET")'))
    async with start(agent("keeper", KEEPER + SMALL_PARTS), rules) as hive:
        added = await load(hive, {"a.txt": b"A harmless line.\n" * 200 + b"SECRET"})
        assert "no-secrets" in added["refused"]["a.txt"]
        assert await found(hive, "line") == []


async def test_a_document_that_reads_differently_after_a_wait_is_stored_as_it_now_reads(start, tmp_path):
    code = f"{KEEPER}{SMALL_PARTS}"
    ask = policy(rule("review", "tool", "ask", 'tool == "remember" && args.text.contains("Z-9")'))
    filler = "Some words to fill the page.\n\n" * 50
    (path := tmp_path / "terms.txt").write_text(f"Old A-1\n\n{filler}End Z-9")
    async with start(agent("keeper", code), ask) as hive:
        id = await hive.submit("keeper", {"do": "add_documents", "args": [str(path)], "options": {"shared": True}})
        question = await hive.question(id)
        await hive.reaches(id, "keeper", "parked")
        path.write_text(f"New B-2\n\n{filler}End Z-9")
        await hive.answer(question)
        while (view := await hive.runs.until_halted(id)).questions:
            await hive.answer(view.questions[0])
        assert (await hive.result(id)).result["stored"] == ["terms.txt"]
        texts = "".join(await found(hive, "A-1 B-2 Z-9", limit=100))
        assert [code in texts for code in ("A-1", "B-2", "Z-9")] == [False, True, True]
