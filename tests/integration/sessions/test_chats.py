"""The gateway's list of a person's chats, their turns, and their Markdown."""

import base64

import pytest

from hivelet import limits
from hivelet.gateway.features.chats.markdown import trees
from tests.support.console_api import Api
from tests.support.manifests import agent, policy, rule
from tests.support.waiting import until

CLERK = """
@agent.tool()
def pay() -> str:
    return "Paid."

@agent.task
async def main(ctx, text: str):
    if text == "fail":
        raise ValueError("No.")
    if text == "ask":
        return "Hello, " + await ctx.ask("Name?")
    if text == "pay":
        return await ctx.tool(pay)
    if text == "copy":
        (ctx.files / "outputs" / "b.txt").write_bytes((ctx.files / "inputs" / "a.txt").read_bytes())
    return f"Turn {len(await ctx.session.history()) // 2}."
"""
RULES = policy(rule("asks", "tool", "ask"), rule("never", "run", when="text == 'forbidden'"))
CHAT = {"context": "a b/c?", "is_kept": True}


async def test_a_chat_is_whole_after_its_runs_have_expired(start, configure):
    configure(retention_seconds=2)
    async with start(agent("clerk", CLERK), RULES) as hive:
        api = Api(hive)
        runs = [await api.start("clerk", "Keep this", files={"a.txt": base64.b64encode(b"Kept").decode()}, **CHAT)]
        runs += [(await api.run("clerk", text, **CHAT))["id"] for text in ("copy", "fail", "forbidden", "ask")]
        await hive.reply(runs[-1], "Ada")
        runs.append(await api.start("clerk", "pay", **CHAT))
        await api.post(f"/questions/{(await hive.question(runs[-1])).id}", {"yes": False, "reason": "Too much."})

        async def have_expired():
            return not await api.found()

        await until(have_expired, every=0.3)
        turns = (await api.get("/chats/clerk", id=CHAT["context"]))["turns"]
        assert [each["run"] for each in turns] == runs
        assert [(each["request"], each["state"], each["reply"] or each["error"]["message"][:27]) for each in turns] == [
            ("Keep this", "completed", "Turn 0."),
            ("copy", "completed", "Turn 1."),
            ("fail", "failed", "ValueError: No."),
            (None, "rejected", turns[3]["error"]["message"][:27]),
            ("ask", "completed", "Hello, Ada"),
            ("pay", "failed", "A person said no: Too much."),
        ]
        assert (turns[0]["inputs"], turns[1]["outputs"]) == ({"a.txt": 4}, {"b.txt": 4})
        assert turns[4]["asked"] == [{"text": "Name?", "answer": "Ada"}]
        assert [(each["outcome"], each["by"], each["reason"]) for each in turns[5]["decided"]] == [
            ("denied", "local", "Too much.")
        ]
        for file in ({"turn": 0, "path": "a.txt", "input": 1}, {"turn": 1, "path": "b.txt"}):
            assert (await api.send("GET", "/chats/clerk/file", id=CHAT["context"], **file)).content == b"Kept"


async def test_only_its_caller_lists_reads_or_deletes_a_chat(start):
    async with start(agent("clerk", CLERK), RULES) as hive:
        ann, bob = Api(hive, "ann", "call"), Api(hive, "bob", "call read approve cancel")
        await ann.run("clerk", "A single request")
        await ann.run("clerk", "The first chat", context="one", is_kept=True)
        await ann.run("clerk", "The second chat", context="two")
        waiting = await ann.run("clerk", "pay", context="one", is_kept=True)
        assert [each["title"] for each in (await ann.get("/chats"))["chats"]] == ["The first chat", "The second chat"]
        assert (await bob.get("/chats"))["chats"] == []
        for method, path in (("GET", "/chats/clerk"), ("DELETE", "/chats/clerk"), ("GET", "/chats/clerk/file")):
            assert (await bob.send(method, path, id="one")).status_code == 404
        assert (await ann.get("/chats/clerk", id="one"))["turns"][1]["run"] == waiting["id"]

        assert (await ann.send("DELETE", "/chats/clerk", id="one")).is_success
        assert (await hive.settled(waiting["id"])).state == "canceled"
        assert [each["id"] for each in (await ann.get("/chats"))["chats"]] == ["two"]
        assert len(await hive.started.gateway.engine.database.redis.keys("*:long:*")) == 2


async def test_on_a_laptop_both_tokens_are_one_user_and_outlast_a_restart(start):
    async with start(agent("clerk", CLERK), dev=True) as hive, hive.client() as client:
        tokens = (hive.started.tokens.user_token, hive.started.tokens.owner_token)
        session = await client.start_session("clerk")
        await client.call("clerk", "Hi", session=session)
        (chat,) = (await Api(hive).get("/chats"))["chats"]
        assert (await Api(hive).run("clerk", "Again", context=chat["id"]))["result"] == "Turn 1."
    async with start(agent("clerk", CLERK), dev=True) as hive:
        assert (hive.started.tokens.user_token, hive.started.tokens.owner_token) == tokens
        assert [(hive.folder / ".hivelet" / name).stat().st_mode & 0o077 for name in ("user-token", "owner-token")] == [
            0,
            0,
        ]


async def test_chats_that_an_earlier_release_kept_for_the_owner_stay_the_owners(start):
    async with start(agent("clerk", CLERK), dev=True) as hive:
        await Api(hive, "owner", "call").run("clerk", "Hi", context="old")
    async with start(agent("clerk", CLERK), dev=True) as hive:
        api = Api(hive)
        assert (await api.run("clerk", "Again", context="old"))["result"] == "Turn 1."
        await hive.says("hivelet memory forget --caller owner")
        assert (await api.cli("memory", "forget", "--caller", "owner", "--user", "")).status == 0
    async with start(agent("clerk", CLERK), dev=True) as hive:
        assert (await Api(hive).get(""))["user"] == "local"


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("<b>a</b> <script>", [["p", {}, "<b>a</b> <script>"]]),
        ("[a](javascript:alert(1))", [["p", {}, "[a](javascript:alert(1))"]]),
        ("```py x\n<i>\n```", [["pre", {"language": "py"}, "<i>\n"]]),
        ("3. a\n4. `b`", [["ol", {"start": 3}, ["li", {}, "a"], ["li", {}, ["code", {}, "b"]]]]),
        ("|a|\n|-:|", [["table", {}, ["thead", {}, ["tr", {}, ["th", {"style": "text-align:right"}, "a"]]]]]),
    ],
)
def test_markdown_becomes_a_tree_in_which_html_is_text(text, nodes):
    assert [node for _, node in trees([text])[0]] == nodes


async def test_markdown_that_is_too_long_or_too_costly_is_refused(start):
    async with start(agent("clerk", CLERK)) as hive:
        api = Api(hive)
        for text in ("a" * (limits.MARKDOWN_CHARACTERS + 1), "![" * 90_000):
            assert (await api.send("POST", "/markdown", {"texts": [text]})).status_code == 413
        assert await api.post("/markdown", {"texts": ["*a*"]}) == [[[0, ["p", {}, ["em", {}, "a"]]]]]
        assert (await Api(hive, "eve").send("POST", "/markdown", {"texts": ["a"]})).status_code == 403
