"""What users stored with a release opens, whole, in every later one."""

import json
import tarfile

import pytest

from hivelet.cli.auditing import verify
from tests.support.stored import SCHEMA, STORED, audit_lines, opened


@pytest.mark.own_redis
@pytest.mark.usefixtures("embedder")
@pytest.mark.parametrize("version", sorted(each.stem for each in STORED.glob("*.json")))
async def test_a_releases_state_opens_and_its_runs_resume(version, tmp_path, model):
    known = json.loads((STORED / f"{version}.json").read_text())
    with tarfile.open(STORED / f"{version}.tar.xz") as archive:
        archive.extractall(tmp_path / "state", filter="data")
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

        waiting = known["waiting"]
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
