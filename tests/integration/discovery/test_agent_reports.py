"""What the console and `hivelet agents list` say about an agent, and the start of a declared Run."""

import pytest
from aiohttp import web

from tests.support.console_api import Api
from tests.support.manifests import ECHO, agent, native, policy, profile, python, resource, swarm
from tests.support.waiting import until

TOOLS = "@agent.tool()\ndef pay() -> None: ...\n\n@agent.task\ndef other(): ...\n\n@agent.task\ndef main(): ..."
KEY = {"apiKeySecret": {"name": "keys", "key": "provider"}}


async def report(api, name, state):
    async def reached():
        return next((each for each in await api.get("/agents") if (each["name"], each["state"]) == (name, state)), None)

    return await until(reached, every=0.1)


@pytest.mark.processes
async def test_code_that_does_not_load_shows_its_error_until_it_is_fixed(start):
    async with start(agent("a", TOOLS, tools=["read_file"]), swarm(agents=["a"]), dev=True) as hive:
        api = Api(hive)

        async def has_tools():
            return (found := await report(api, "a", "live"))["code_tools"] and found

        first = await until(has_tools)
        assert (first["code_tools"], first["tools"], first["problems"]) == (["pay"], ["read_file"], [])
        await hive.reload(agent("a", "def broken(:"), swarm(agents=["a"]))
        broken = await report(api, "a", "failing")
        assert (broken["problems"][0]["message"], broken["version"] != first["version"]) == (
            "Its code does not load.",
            True,
        )
        assert "def broken(:" in (await api.cli("agents", "list")).out
        assert [each["message"] for each in (await report(api, "team", "degraded"))["problems"]] == ["`a` is failing."]
        assert "broken" not in str(await Api(hive, "ann", "call").get("/agents"))
        await hive.reload(agent("a", ECHO), swarm(agents=["a"]))
        assert (await report(api, "a", "live"))["problems"] == []


async def test_an_agent_whose_key_is_missing_or_refused_is_not_live(start, model, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    hosted = resource("CapabilityProfile", "hosted", model={"name": "openai/gpt-4o-mini"})
    agents = agent("a", model={"profile": "scripted"}), agent("b", model={"profile": "hosted"}), agent("c", ECHO)
    async with start(*agents, profile(model.url, model=KEY), hosted) as hive:
        api = Api(hive)
        a, b = await report(api, "a", "failing"), await report(api, "b", "failing")
        assert (a["models"], a["problems"][0]["reason"], "`keys`" in a["problems"][0]["message"]) == (
            ["scripted"],
            "SecretMissing",
            True,
        )
        assert "Set OPENAI_API_KEY" in b["problems"][0]["message"]
        await report(api, "c", "degraded")

        await hive.reload(
            *agents,
            profile(model.url, model=KEY),
            hosted,
            native("Secret", "keys", stringData={"provider": "dummy-key"}),
        )
        await report(api, "a", "live")
        await report(api, "c", "live")
        model.script = [web.json_response({"error": {"message": "Bad key dummy-key."}}, status=401), "Hello."]
        await api.run("a", "Hi")
        (problem,) = (await report(api, "a", "degraded"))["problems"]
        assert ("did not accept the key" in problem["detail"], "dummy-key" in str(problem)) == (True, False)
        await api.run("a", "Hi")
        await report(api, "a", "live")
        await hive.publish(*agents, profile(model.url, model=KEY), hosted, policy(limits={"tokensPerDay": 15}))
        assert "`tokensPerDay` is used up" in (await report(api, "a", "failing"))["problems"][0]["message"]


async def test_a_declared_run_starts_with_its_plan_and_files(start):
    plan = [python("read", "print(open('inputs/a.txt').read())")]
    declared = resource("Run", "nightly", swarm="team", goal="Read it.", plan=plan, files=[{"configMap": "data"}])
    async with start(swarm(approval="never"), declared, native("ConfigMap", "data", data={"a.txt": "Hello"})) as hive:
        api = Api(hive)
        assert (await api.get(""))["declared"] == [{"name": "nightly", "to": "team", "goal": "Read it."}]
        assert (await api.cli("runs", "start", "nightly", "--json")).run["result"]["stdout"] == "Hello\n"
        assert "Did you mean `nightly`" in (await api.cli("runs", "start", "nighty")).err
        assert len({await api.post("/declared/nightly", {"id": "0" * 32}) for _ in range(2)}) == 1
        assert await api.found() == ["Read it."] * 2
