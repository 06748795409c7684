"""What a model and an agent's code see of skills, in local mode."""

import httpx

from hivelet.gateway.features.namespaces.stores.skills import SkillStore
from hivelet.local.project import Project
from hivelet.protocol.files import digest_of
from hivelet.resources.manifests import load
from hivelet.testing import Hive
from tests.support.documents import docx, png
from tests.support.manifests import agent, policy, profile, rule, write
from tests.support.servers.model import calls, sent_files
from tests.support.skills import BINARY, FORMS, skill_md, write_skill


def read(path=None, id="forms"):
    return calls("read_skill", id=id, **({"path": path} if path else {}))


def system(request):
    return "".join(each["content"] for each in request["messages"] if each["role"] == "system")


def offered(request):
    return [each["function"]["name"] for each in request.get("tools", [])]


async def save(hive):
    await hive.started.reload(Project(load([hive.folder / "manifests.yaml"])), modules=False)
    hive.runs = await hive.started.runs("default")


async def test_the_model_sees_the_description_and_reads_the_rest(start, model, tmp_path):
    windows = "\ufeff" + skill_md().replace("\n", "\r\n")
    write_skill(tmp_path, {"SKILL.md": windows, "references/a.docx": docx("Box 7 is the total."), "b.png": png("7")})
    skills = [FORMS, {**FORMS, "id": "mine", "description": "My own words."}, {"id": "chat", "description": "Chats."}]
    async with start(profile(model.url), agent("a", instructions="Be brief.", skills=skills), agent("plain")) as hive:
        paths = [None, "skills/forms/references/a.docx", "scripts", "b.png"]
        model.script = [*map(read, paths), "Done."]
        assert (await hive.run("a", {"text": "Go."})).result == "Done."
        first = model.requests[0]
        assert system(first).startswith("Be brief.\n\n")
        assert system(first).endswith("\n- forms: Fills in forms.\n- mine: My own words.")
        assert "blue ink" not in str(first)
        assert offered(first) == ["read_skill"]
        assert "Use blue ink." in model.heard(1)
        assert "other files: assets/table.bin, b.png, references/a.docx, scripts/add.py]" in model.heard(1)
        assert "Box 7 is the total." in model.heard(2)
        assert model.heard(3) == "scripts/add.py"
        assert len(sent_files(model.requests[4])) == 1
        assert [each["outcome"] for each in await hive.audit(action="tool")] == ["allow"] * 4

        async with httpx.AsyncClient(headers={"Authorization": f"Bearer {hive.started.tokens.user_token}"}) as http:
            card = (await http.get(f"{hive.started.url}/a2a/default/a/.well-known/agent-card.json")).json()
        assert [each["description"] for each in card["skills"]] == ["Fills in forms.", "My own words.", "Chats."]

        model.script = [read(), "Done."]
        await hive.run("plain", {"text": "Go."})
        assert (system(model.requests[-1]), offered(model.requests[-1])) == ("", [])
        assert "you have no tool `read_skill`" in model.heard()


async def test_a_read_stays_in_the_folder_and_passes_the_guardian(start, model, tmp_path):
    write_skill(tmp_path, {"secret.md": "Hush.", "asked.md": "Approved text."})
    rules = policy(
        rule("hush", "tool", when="tool == 'read_skill' && args.path == 'secret.md'"),
        rule("check", "tool", "ask", when="tool == 'read_skill' && args.path == 'asked.md'"),
    )
    async with start(profile(model.url), agent("a", skills=[FORMS]), rules) as hive:
        outside = ["../../manifests.yaml", str(tmp_path / "manifests.yaml"), ".env"]
        wrong = [read(id="form"), read("secret.md"), read("assets/table.bin")]
        model.script = [*map(read, outside), *wrong, read("asked.md"), "Done."]
        id = await hive.submit("a", {"text": "Go."})
        await hive.answer(await hive.question(id))
        assert (await hive.result(id)).result == "Done."
    heard = [model.heard(index) for index in range(1, 8)]
    assert all("has no file" in each for each in heard[:3])
    assert "Did you mean `forms`?" in heard[3]
    assert heard[4].startswith("Error: Denied")
    assert "Cannot read `assets/table.bin`" in heard[5]
    assert heard[6] == "Approved text."


async def test_a_request_file_that_no_model_can_read_still_fails_by_name(start, model, tmp_path):
    write_skill(tmp_path)
    async with start(profile(model.url), agent("a", skills=[FORMS])) as hive:
        run = await hive.run("a", {"text": "Go."}, files={"x.bin": BINARY})
    assert "inputs/x.bin" in run.error.message


WAITER = """
@agent.task
async def main(ctx):
    await ctx.invoke("Go.")
    await ctx.ask("Go on?")
    return await ctx.tool("read_skill", id="forms")
"""


async def test_a_task_keeps_the_skill_that_it_began_with(start, model, tmp_path):
    write_skill(tmp_path)
    async with start(profile(model.url), agent("a", WAITER, skills=[FORMS])) as hive:
        model.script = [read(), "Read.", "Not read."]
        id = await hive.submit("a")
        await hive.question(id)
        write_skill(tmp_path, {"SKILL.md": skill_md("Signs forms.", "Use red ink.")})
        await save(hive)
        hive.worker("a").kill()
        old = await hive.reply(id, "Yes")
        assert "blue ink" in old.result
        assert await hive.attempts(old) > 1
        assert "red ink" in (await hive.reply(await hive.submit("a"), "Yes")).result
        assert "Signs forms." in system(model.requests[-1])

        await save(hive)
        database = hive.started.gateway.engine.database
        assert await database.redis.hlen(database.key("default", "skills")) == 1


async def test_a_task_whose_version_is_no_longer_kept_reads_the_current_one(start, model, tmp_path):
    write_skill(tmp_path)
    async with start(profile(model.url), agent("a", WAITER, skills=[FORMS])) as hive:
        model.script = ["Not read."]
        id = await hive.submit("a")
        await hive.question(id)
        store = SkillStore(hive.started.gateway.engine.database)
        for edit in (str(number).encode() for number in range(40)):
            await store.keep("default", [digest_of(edit)], [edit])
        write_skill(tmp_path, {"SKILL.md": skill_md(body="Use red ink.")})
        await save(hive)
        assert "red ink" in (await hive.reply(id, "Yes")).result


async def test_a_script_runs_in_the_sandbox_and_a_later_turn_gets_the_new_version(start, model, tmp_path):
    folder = write_skill(tmp_path)
    turn = {"chat": True, "context": "one"}
    async with start(profile(model.url), agent("a", skills=[FORMS], sandbox={})) as hive:
        model.script = [read(), calls("run_shell", command="python skills/forms/scripts/add.py"), "Done."]
        id = await hive.submit("a", {"text": "Go."}, **turn)
        await hive.answer(await hive.question(id))
        assert (await hive.result(id)).files == {}
        assert "are in skills/forms/ in the workspace" in model.heard(1)
        assert str(sum(BINARY)) in model.heard(2)

        (folder / "scripts/add.py").rename(folder / "scripts/sum.py")
        await save(hive)
        model.script = [read(), calls("run_shell", command="ls skills/forms/scripts"), "Done."]
        await hive.run("a", {"text": "Again."}, **turn)
        assert "sum.py" in model.heard()
        assert "add.py" not in model.heard()


def test_invoke_offers_skills_with_its_default_tools_or_on_request(tmp_path):
    code = """
    @agent.task
    async def main(ctx):
        return [await ctx.invoke("Go.", tools=tools) for tools in (None, [], ["read_skill"])]
    """
    own_tool = "@agent.tool\ndef read_skill() -> str:\n    return 'Mine.'"
    write_skill(tmp_path)
    agents = agent("a", code, skills=[FORMS]), agent("own", own_tool), agent("both", own_tool, skills=[FORMS])
    with Hive().start(write(tmp_path, *agents)) as hive:
        hive.model.script = [read(), "One.", "Two.", "Three."]
        assert hive.run("a").result == ["One.", "Two.", "Three."]
        assert "blue ink" in hive.model.heard(1)
        seen = [("forms" in system(each), offered(each)) for each in hive.model.requests[1:]]
        assert seen == [(True, ["read_skill"]), (False, []), (True, ["read_skill"])]
        assert hive.run("own", task="read_skill").result == "Mine."
        assert hive.run("both", task="read_skill").error.reason == "InvalidCode"
