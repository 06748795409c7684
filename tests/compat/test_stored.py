"""What users stored with a release opens, whole, in every later one."""

import pytest

from hivelet.cli.commands.guardian.audit import verify
from hivelet.gateway.core.records.conversations import Conversation, user_key
from hivelet.gateway.features.chats import chats
from tests.support.console_api import Api
from tests.support.stored import CONVERSATIONS, SCHEMA, STORED, WAITS, audit_lines, opened, unpacked


@pytest.mark.own_redis
@pytest.mark.usefixtures("embedder", "valkey_on_path")
@pytest.mark.parametrize("version", sorted(each.stem for each in STORED.glob("*.json")))
async def test_a_releases_state_opens_and_its_runs_resume(version, tmp_path, model):
    known = unpacked(STORED, version, tmp_path)
    model.script = lambda request: "Now."
    async with opened(tmp_path, model) as (hive, client):
        done, failed = [await client.get("clerk", known[name]) for name in ("done", "failed")]
        assert (done.state, done.result, done.files) == ("completed", [1], {"said.txt": "Grüß dich".encode()})
        assert (failed.state, failed.error.reason, "No stock." in failed.error.message) == (
            "failed",
            "AgentError",
            True,
        )
        assert await client.export_user("ada") == known["exported"]
        assert await client.get_schema("order.placed") == SCHEMA
        assert [each.event.data for each in await (await hive.events()).dead_letters()] == [{"id": "B2"}]

        api = Api(hive)
        assert len(await api.found(q="GRÜSS")) == 1
        ours = await client.send("clerk", "Grüße")
        assert [each["id"] for each in (await api.get("/runs", q="grüss"))["runs"]] == [ours.id, known["done"]]
        waiting = known["waiting"]
        old = await api.get(f"/runs/{waiting['person']['run']}")
        assert sum(each["tokens"] for each in old["spend"]) == old["usage"]["tokens"] > 0
        (call,) = [
            each for task in old["tasks"] for each in await api.steps(old, task["id"]) if each["kind"] == "model"
        ]
        missing = ["The prompt of this call is not recorded."] if version == "0.1.0" else []
        assert (call["reply"]["parts"][0]["text"], call["missing"]) == ("Then.", missing)
        await client.answer(await client.get("clerk", waiting["person"]["run"]), "Large")
        await client.answer(await client.get("clerk", waiting["approval"]["run"]), "yes")
        await client.publish("order.paid", {"sum": 5})
        for on, came in {"person": "Large", "approval": "Refunded A1.", "event": {"sum": 5}, "timer": None}.items():
            run = await hive.result(waiting[on]["run"])
            assert (run.error, run.result, len(run.tasks)) == (None, [waiting[on]["drawn"], "Then.", came], 2)
        assert not model.requests
        team = await hive.reply(known["team"], "Go")
        assert (team.result, len(team.tasks)) == (["Go", "Dear Ada"], 3)

        assert await client.call("clerk", "Again", session=known["session"]) == [2, "Grüß dich"]
        recalled = await client.call("clerk", "Which meals suit me?", task="recall", user="ada")
        assert recalled == ["I am vegetarian.", "Asked for a menu."]
        await client.call("clerk", "The second turn.", task="talk", user="ada")
        assert [each["content"] for each in model.requests[-1]["messages"]][:2] == ["The first turn.", "Then."]

        lines = await audit_lines(hive)
        assert lines[: len(known["audit"])] == known["audit"]
        assert verify(lines, hive.started.tokens.keyring.every_public_key(), "default", live=True) == 0


@pytest.mark.own_redis
@pytest.mark.parametrize("version", sorted(each.stem for each in CONVERSATIONS.glob("*.json")))
async def test_a_releases_conversation_and_thread_go_on_from_the_middle_of_a_models_loop(
    version, tmp_path, model, monkeypatch
):
    known = unpacked(CONVERSATIONS, version, tmp_path)

    def last_request():
        said = model.requests[-1]["messages"]
        return [each.get("content") or each["tool_calls"][0]["function"]["name"] for each in said]

    async with opened(tmp_path, model, CONVERSATIONS) as (hive, client):
        model.script = ["Room 12 is yours.", "It was 12."]
        booked = await client.answer(await client.get("desk", known["booking"]), "yes")
        assert (booked.result, booked.files, len(model.requests)) == ("Room 12 is yours.", {"room.txt": b"12"}, 1)
        # The console shows the conversations that name no user, and the stored one is Ada's.
        monkeypatch.setattr(chats, "user_key", lambda caller, _: user_key(caller, "ada"))
        monkeypatch.setattr(chats, "Conversation", lambda **given: Conversation(**given | {"user": "ada"}))
        (chat,) = [each for each in (await Api(hive).get("/chats"))["chats"] if each["agent"] == "desk"]
        turns = (await Api(hive).get("/chats/desk", id=chat["id"]))["turns"]
        said = [(each["request"], each["reply"]) for each in turns]
        assert (chat["title"], said) == (
            "I am Ada.",
            [("I am Ada.", "Hello, Ada."), ("Book a room.", "Room 12 is yours.")],
        )
        # The model's first call was cut off, and the first release ran it all the same.
        listed = "[]" if version == "0.1.0" else last_request()[5]
        assert listed == "[]" or listed.startswith("Error: MaxTokens")
        before = ["You book rooms.", "I am Ada.", "Hello, Ada.", "Book a room.", "list_files", listed, "write_file"]
        assert last_request()[:-1] == before
        await client.call("desk", "Which room?", session=known["session"])
        assert (last_request()[:7], last_request()[8:]) == (before, ["Room 12 is yours.", "Which room?"])

        model.script = ["1", "Gladly."]
        assert (await client.answer(await client.get("clerk", known["refund"]), "yes")).result == ["I see.", 1]
        await client.call("clerk", "Thanks.", user="ada")
        said = " ".join(last_request())
        for part in ("My order is A1.", "Noted.", "I want a refund.", "I see.", "Refunded A1.", "Thanks."):
            assert said.count(part) == 1


@pytest.mark.own_redis
@pytest.mark.parametrize("version", sorted(each.stem for each in WAITS.glob("*.json")))
async def test_a_releases_state_machine_stream_and_wide_parent_go_on(version, tmp_path, model):
    known = unpacked(WAITS, version, tmp_path)
    model.script = lambda request: "Now."
    async with opened(tmp_path, model, WAITS) as (hive, client):
        for _ in range(50):
            await client.publish("tick", subject="one")
        await client.publish("stop", subject="one")
        results = {name: (await hive.result(id)).result for name, id in known.items()}
        machine = {"state": "done", "data": {"id": "one", "n": 101}}
        assert results == {"machine": machine, "relay": "Then.Now.", "wide": list(range(8))}
        assert "checkpoint" in await hive.journal(known["machine"])
        log = await hive.runs.log(await hive.view(known["relay"]), 0)
        assert "".join(each.text for each in log if each.kind == "progress") == "Then.Now."
