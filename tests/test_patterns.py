"""The patterns and their examples, through `hivelet.testing`, as a user would test them."""

import json
import random
import sys

import pytest

from hivelet import Agent, HiveletError
from hivelet.patterns import State, StateMachine, Transition
from hivelet.testing import tool_call
from tests.support.cli import hivelet
from tests.support.manifests import ROOT, agent, write

EXAMPLES = ROOT / "examples"


def test_a_tool_answers_and_a_model_gets_its_schema(hive, tmp_path):
    hive.start(EXAMPLES / "02-tool", write(tmp_path, agent("guide", agents=["convert"])))
    assert hive.run("convert", {"length": 1, "unit": "km"}).result == 1000
    assert "unit: Input should be 'm', 'km'" in hive.run("convert", {"length": 1, "unit": "league"}).error.message
    hive.model.script = [tool_call("ask_convert", length=1, unit="mi"), "Quite far."]
    assert hive.run("guide", "How far?").result == "Quite far."
    assert hive.model.requests[0]["tools"][0]["function"]["parameters"]["required"] == ["length", "unit"]
    assert hive.model.heard() == "1609.344"


def test_a_worker_delegates_through_levels(hive):
    run = hive.start(EXAMPLES / "09-delegation").run("editor", "Bees, bees!\n\nHoney and bees and wax.")
    assert (run.result, len(run.tasks)) == ({"bees": 3, "and": 2}, 7)


def test_a_state_machine_follows_its_own_events_through_its_guards(hive):
    hive.start(EXAMPLES / "10-state-machine")
    one, two = (hive.publish("ticket.opened", {"title": "No sound"}, subject=id)["tickets"] for id in "12")
    for type, data, subject in (
        ("answered", {"by": "ada"}, "1"),
        ("answered", {"by": "bo"}, "2"),
        ("rated", {"stars": 1}, "1"),
        ("rated", {"stars": 4}, "2"),
        ("answered", {"by": "cy"}, "1"),
        ("rated", {"stars": 5}, "1"),
    ):
        hive.publish(f"ticket.{type}", data, subject=subject)
    assert hive.wait(one).progress == ["open", "answered", "open", "answered", "closed"]
    assert hive.wait(two).result == {"state": "closed", "data": {"ticket": "2", "title": "No sound", "helper": "bo"}}


def test_a_state_machine_goes_on_at_once_or_after_a_time(hive):
    states = {
        "new": State(Transition("done", when=lambda small: small), Transition("waiting")),
        "waiting": State(Transition("done", after=0.1, when=lambda: False), Transition("late", after=0.5)),
        "late": State(action=lambda id: {"note": f"{id} is late"}),
        "done": State(),
    }
    hive.start(agents={"a": StateMachine(start="new", key="id", states=states)})
    assert hive.run("a", {"id": 1, "small": True}).progress == ["new", "done"]
    assert hive.run("a", {"id": 2, "small": False}).result["data"]["note"] == "2 is late"
    assert "needs `id`" in hive.run("a").error.message


@pytest.mark.parametrize(
    ("states", "message"),
    [
        ({"nwe": State()}, "`start` is the unknown state `new`"),
        ({"new": State(Transition("don")), "done": State()}, "unknown state `don`. Did you mean `done`?"),
        ({"new": State(), "a": State(Transition("b")), "b": State(Transition("a"))}, "Nothing leads from `new` to `a`"),
        ({"new": State(Transition("a"), Transition("b", on="x")), "a": State(), "b": State()}, "`new` to `b`"),
        ({"new": State(Transition("new", on="x", after=1))}, "has `on` and `after`"),
    ],
)
def test_a_bad_state_machine_is_refused_when_it_is_defined(states, message):
    with pytest.raises(HiveletError) as caught:
        StateMachine(start="new", key="id", states=states)
    assert message in caught.value.message


def test_an_order_waits_for_its_yes(hive):
    hive.start(EXAMPLES / "orders")
    run = hive.run("orders", {"item": "hive", "total": 300, "card": "good"})
    assert (run.state, run.question) == ("input-required", "Ship hive for 300? Say yes.")
    run = hive.answer(run, "yes")
    assert (run.result, run.progress) == ("Shipped hive.", [f"Receipt {run.id[:8]}: hive, 300"])


@pytest.mark.parametrize("in_process", [True, False])
def test_the_fixture_shows_a_journal_mismatch_with_no_crash(hive, tmp_path, in_process):
    own = Agent()

    @own.task
    async def main(ctx):
        return await ctx.step(str, random.random())

    code = "import random\n@agent.task\nasync def main(ctx):\n    return await ctx.step(str, random.random())"
    hive.start(write(tmp_path, agent("a", code)), agents={"a": own} if in_process else None)
    assert hive.run("a").error.reason == "JournalMismatch"


def test_the_fixture_shows_a_replay_that_does_less(hive):
    own, passes = Agent(), iter([True, False])

    @own.task
    async def main(ctx):
        return next(passes) and await ctx.step(dict)

    assert "and the replay did not" in hive.start(agents={"a": own}).run("a").error.message


def test_an_agent_in_the_tests_process_has_typed_output_and_private_threads(hive):
    own = Agent()

    @own.task
    async def main(ctx, text: str):
        return await ctx.invoke(text, thread="chat", output=dict[str, int])

    hive.start(agents={"a": own})
    hive.model.script = [{"n": "x"}, {"n": 1}, {"n": 2}, {"n": 3}]
    assert [hive.run("a", "Count.", user=user).result for user in ("ann", "bo", "ann")] == [{"n": n} for n in (1, 2, 3)]
    assert [len(request["messages"]) for request in hive.model.requests] == [1, 3, 1, 5]
    assert "The script has no reply left" in hive.run("a", "More.").error.message


async def test_the_chatbot_remembers_a_preference_across_sessions(hive, embedder):
    hive.model.script = ["Lentil soup.", "Steak."]
    hive.start(EXAMPLES / "chatbot")
    done = await hivelet(EXAMPLES / "chatbot/visits.py", hive.url, hive.token, program=sys.executable)
    assert "I will remember that." in done.out
    assert "Lentil soup." in done.out
    assert hive.run("concierge", "What should I cook tonight?", user="bob", context="one").result == "Steak."
    assert ["I am vegetarian." in json.dumps(request) for request in hive.model.requests] == [True, False]


def test_questions_are_answered_from_documents_with_their_sources(hive, embedder):
    files = {"bees.txt": b"A queen lives for five years.", "tea.txt": b"Steep it.", "none.txt": b""}
    hive.model.script = ["Five years."]
    hive.start(EXAMPLES / "07-semantic-memory")
    assert hive.run("librarian", files=files, user="ada").result == {
        "stored": 2,
        "refused": {"none.txt": "It is empty."},
    }
    assert hive.run("librarian", "How old does a bee get?").result == {
        "answer": "Five years.",
        "sources": ["bees.txt", "tea.txt"],
    }
    assert hive.model.heard().startswith("From bees.txt:\nA queen lives")


def test_dispatch_by_discovery(hive, embedder):
    hive.start(EXAMPLES / "12-discovery")
    asked = ("The screen of my notebook has a crack.", "I forgot my passphrase")
    assert [hive.run("dispatcher", text).result["agent"] for text in asked] == ["hardware", "accounts"]
    assert hive.run("dispatcher", "Which wine goes with fish?").error.reason == "NobodyFits"


def test_choreographed_research(hive, embedder):
    steps = [
        ("almanac", {"planet": "Mars"}),
        ("almanac", {"planet": "Mercury"}),
        ("divider", {"dividend": 687, "divisor": 88}),
    ]
    hive.model.script = [reply for name, given in steps for reply in ({"reason": "Needed.", "next": [name]}, given)]
    hive.model.script += [{"reason": "Known.", "next": []}, "7.81 times."]
    run = hive.start(EXAMPLES / "11-choreography").run(
        "researcher", "How many times as long as Mercury's year is that of Mars?"
    )
    assert (run.result["answer"], run.result["actions"][-1]["result"]) == ("7.81 times.", 7.81)
