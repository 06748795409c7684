"""The models that Hivelet names are current ones, and it says so when a user's is not."""

import re
from datetime import date

from hivelet.capabilities import seed_catalog
from hivelet.cli.commands.project.doctor import retiring
from hivelet.resources.kinds.profile import ModelSpec
from tests.support.cli import hivelet
from tests.support.engine import complete
from tests.support.manifests import ROOT, agent, profile, write

REVIEWED = date(2026, 12, 29)


def warnings(name, today=REVIEWED):
    return [message for *_, message in retiring("p", ModelSpec(name=name), today)]


def test_no_model_in_the_docs_the_examples_or_the_seed_catalog_is_about_to_be_retired():
    files = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").rglob("*.[my][da]*")]
    named = {name for file in files for name in re.findall(r"\b(?:gpt|claude|gemini)-[-.\w]*\w", file.read_text())}
    named |= {each.model for each in seed_catalog()}
    assert len(named) > 20
    assert [each for name in named for each in warnings(f"gemini/{name}" if "gemini" in name else name)] == []


def test_a_model_is_named_with_its_successor_from_three_months_before_its_end():
    assert warnings("openai/gpt-4o-mini", date(2026, 1, 1)) == []
    assert warnings("openai/gpt-4o-mini") == [
        "`openai/gpt-4o-mini` will be retired on 2027-01-14. Its provider names `gpt-6-luna` as its successor."
    ]


async def test_the_doctor_warns_of_a_retired_model(tmp_path, model):
    nowhere = profile(model.url, "typo", model={"name": "opnai/gpt"})
    write(tmp_path, agent("a"), profile(model.url, "gpt-4"), profile(None, "gpt-4-32k"), nowhere)
    said = (await hivelet("doctor", cwd=tmp_path)).out
    assert "`openai/gpt-4` was retired on 2026-10-23" in said
    assert ("does not list `openai/gpt-4-32k`" in said, "`opnai/gpt` has no provider" in said) == (True, True)


async def test_an_unknown_model_beats_one_that_is_too_weak_and_validate_says_to_measure_it(bench, model, tmp_path):
    weak = profile(model.url, "a-small", model={"name": "openai/llama3.2:1b"})
    documents = [agent("a", model={"requires": {"reasoning": 0.9}}), weak, profile(model.url, "flagship")]
    model.script = ["Fine."]
    await bench.publish(*documents)
    await bench.submit()
    assert (await bench.perform(complete(await bench.take()))).value["model"] == "flagship"

    done = await hivelet("validate", write(tmp_path, *documents))
    assert (done.status, done.err.count("has no score")) == (0, 1)
    assert "`flagship` has no score for `reasoning`" in done.err
    assert "hivelet capabilities profile openai/flagship" in done.err
