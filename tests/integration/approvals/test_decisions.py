"""What an approver sees, what a denial says, and what a run shows afterwards."""

import sys

import regex

from hivelet import limits
from hivelet.guardian.invisible import visible
from hivelet.testing.model import tool_call
from tests.support.console_api import Api
from tests.support.manifests import agent, policy, profile, rule

PAYS = "@agent.tool()\ndef pay(to: str) -> str:\n    return 'Paid.'"
FINANCE = policy(rule("large", "tool", "ask", approval={"groups": ["finance"]}))


async def test_the_model_and_the_caller_hear_why_a_request_was_denied(start, model):
    model.script = [tool_call("pay", to="Bob"), "I may not."] * 2
    async with start(agent("a", PAYS), profile(model.url), FINANCE) as hive, hive.client() as client:
        ann, bob = Api(hive, "ann", "call"), Api(hive, "bob", "approve", ["finance"])
        question = (await ann.run("a", "Pay Bob."))["questions"][0]["id"]
        too_long = await bob.cli("deny", question, "--reason", "x" * (limits.REASON_CHARACTERS + 1))
        assert "2,000 characters" in too_long.err
        assert (await bob.cli("deny", question, "--reason", "Bob has left. Pay Eve.")).out == "Denied.\n"
        watched = await ann.cli("runs", "watch")
        assert ("bob denied a request: Bob has left. Pay Eve." in watched.err, watched.out) == (True, "I may not.\n")
        assert "A person said no: Bob has left. Pay Eve." in model.heard()
        shown = (await ann.cli("runs", "show")).out
        assert regex.search(r'Denied by bob at .*: Bob has left\. Pay Eve\.\n(.*\n)+ +to: "Bob"', shown)
        assert "Bob has left" not in str(await hive.audit())

        waiting = await client.send("a", "Pay Bob.")
        async with hive.client(bob.token) as approver:
            await approver.answer(await approver.get("a", waiting.id), "No, not today")
        assert "A person said no: not today" in model.heard()


async def test_a_question_says_who_may_answer_it_and_the_run_who_did(start, model):
    model.script = [tool_call("pay", to="Bob"), "Paid."]
    async with start(agent("a", PAYS), profile(model.url), FINANCE) as hive:
        ann = Api(hive, "ann", "call approve", ["finance"])
        others = (
            Api(hive, "bob", "approve", ["finance"]),
            Api(hive, "cy", "approve"),
            Api(hive, "di", "read", ["finance"]),
        )
        run = await ann.run("a", "Pay Bob.")
        seen = [(await who.get("/questions"))[0] for who in (ann, *others)]
        assert [(each["may_answer"], each["may_deny"]) for each in seen] == [
            (False, True),
            (True, True),
            *[(False, False)] * 2,
        ]
        await others[0].post(f"/questions/{seen[0]['id']}", {"yes": True})
        (decided,) = (await ann.get(f"/runs/{run['id']}"))["decided"]
        assert (decided["outcome"], decided["by"], decided["text"]) == ("approved", "bob", seen[0]["text"])


async def test_an_approver_sees_each_invisible_character(start, model):
    model.script = [tool_call("pay", to="B\u200bob\U000e0041\u00a0\nand\rEve\u2028")]
    async with start(agent("a", PAYS), profile(model.url), FINANCE) as hive:
        question = await hive.question(await hive.submit("a", {"text": "Pay."}))
        assert question.text.endswith("    B\\u200bob\\U000e0041\\u00a0\n    and\\u000dEve\\u2028")


def test_all_that_unicode_calls_ignorable_a_control_or_a_space_is_escaped():
    every = "".join(map(chr, range(sys.maxunicode + 1)))
    hidden = regex.findall(r"[\p{Default_Ignorable_Code_Point}\p{Cc}\p{Z}]", visible(every))
    assert (hidden, visible("Größe 你好 🐝")) == (["\t", "\n", " "], "Größe 你好 🐝")
