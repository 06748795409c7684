"""The patterns and the fixture, through `hivelet.testing`, as a user would test them."""

import random

import pytest

from hivelet import Agent, HiveletError
from hivelet.patterns import State, StateMachine, Transition
from tests.support.manifests import agent, write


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
    assert [len(request["messages"]) for request in hive.model.requests] == [1, 3, 1, 3]
    assert "The script has no reply left" in hive.run("a", "More.").error.message
