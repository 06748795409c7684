import json
import re

import httpx2
import pytest

from hivelet import Client, HiveletError
from hivelet.patterns import Choreographer
from tests.support.cli import hivelet, started
from tests.support.manifests import agent, labelled, profile, within, write
from tests.support.mcp import mcp_at
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("embedder")
SHIPPING = agent(
    "shipping",
    """
    @agent.on("parcel.*")
    async def book(event, address: str, kilos: int):
        '''Sends a parcel.'''
        return f"{kilos} kg to {address}"

    @agent.tool()
    def track(code: int) -> str:
        '''Says where a package is.'''
        note(f"track {code}")
        if code < 0:
            raise HiveletError("Lost", "No such parcel.")
        return "Oslo"

    @agent.task
    async def main(text: str):
        return "Shipped."
    """,
    description="Delivers goods.",
    events={"subscribe": ["parcel.wanted"]},
)
SKILL = {"id": "translate", "description": "Translates text.", "examples": ["Say this in French"]}
LINGUIST = agent(
    "linguist",
    """
    @agent.task
    async def main(text: str, language: str):
        note(f"translate {text}")
        return text.upper()
    """,
    skills=[SKILL],
)
SECRET = agent("secret", LINGUIST["spec"]["code"]["inline"], skills=[SKILL])
OPEN = (labelled(SHIPPING, open="yes"), labelled(LINGUIST, open="yes"))
RIGHTS = {"agentSelector": {"matchLabels": {"open": "yes"}}, "events": {"publish": ["parcel.*", "unheard"]}}
FINDER = agent(
    "finder",
    """
    @agent.task
    async def main(ctx):
        return [each.name for each in await ctx.registry.discover(**ctx.input)]

    @agent.task
    async def select(ctx, text: str):
        chosen = await ctx.registry.select_event(text)
        return chosen and await ctx.request(chosen.type, chosen.data)
    """,
    **RIGHTS,
)


@pytest.mark.processes
async def test_discovery_finds_live_agents_that_may_be_called(start, monkeypatch):
    async with start(*OPEN, SECRET, labelled(FINDER, open="yes"), within("other", OPEN[0])) as hive:

        async def find(**wanted):
            return (await hive.run("finder", wanted)).result

        assert await find(query="How do I put this into Spanish?") == ["linguist", "shipping"]
        assert await find(query="My package has not arrived", limit=1) == ["shipping"]
        assert [await find(skill="translate"), await find(skill="track"), await find(event="parcel.wanted")] == [
            ["linguist"],
            ["shipping"],
            ["shipping"],
        ]

        async def may(caller, verb, namespace, resource, name):
            return name == "shipping"

        monkeypatch.setattr(hive.started.tokens, "may", may)
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {hive.started.tokens.user_token}"}) as http,
            mcp_at(f"{hive.started.url}/mcp/default", hive.started.tokens.user_token) as mcp,
        ):
            (found,) = (await mcp.call_tool("hivelet_discover", {"query": "translate"})).structured_content["agents"]
            assert (await mcp.call_tool("hivelet_discover", {"limit": 0})).is_error
            for query in ("user=ada&caller=other", "shared=true"):
                for method in ("GET", "DELETE"):
                    assert (await http.request(method, f"{hive.started.url}/memory/default?{query}")).status_code == 403
        assert (found["name"], found["consumes"], found["tasks"][0]["parameters"]["required"]) == (
            "shipping",
            ["parcel.wanted"],
            ["code"],
        )

        monkeypatch.setattr("hivelet.gateway.core.presence._STARTING_SECONDS", 0)
        monkeypatch.setattr(hive.started.tokens, "_key", "so that no worker can come back")
        hive.worker("linguist").kill()

        async def gone():
            return await find() == ["shipping"]

        await until(gone)


async def test_a_model_selects_an_event_and_its_data_is_checked(start, model):
    parcel = {"address": "Oslo", "kilos": 2}
    async with start(*OPEN, FINDER, profile(model.url)) as hive, hive.client() as client:
        model.script = [{"reason": "It fits.", "event": "parcel.wanted"}, {"address": "Oslo"}, parcel]
        assert (await hive.run("finder", {"text": "Send it to Oslo"}, entry="select")).result == "2 kg to Oslo"
        assert "- parcel.wanted: Sends a parcel.\n- (none)" in model.heard(0)
        assert '"kilos" is a required property' in model.heard(2)

        await client.register_schema("parcel.wanted", {"type": "object", "properties": {"kilos": {"maximum": 1}}})
        model.script = [
            {"reason": "It fits.", "event": "parcel.wanted"},
            *[parcel] * 3,
            {"reason": "No.", "event": "(none)"},
        ]
        assert (await hive.run("finder", {"text": "Send it"}, entry="select")).error.reason == "InvalidOutput"
        assert (await hive.run("finder", {"text": "Sing"}, entry="select")).result is None
        assert len(await hive.audit(action="publish")) == 1


def choreographer(name, options):
    code = f"""
        from hivelet.patterns import Choreographer

        def background(ctx):
            return f"The customer is {{ctx.user or 'new'}}."

        agent = Choreographer(context=background, {options})
        """
    return agent(name, code, **RIGHTS)


def chooses(*names):
    return {"reason": "Next.", "next": list(names)}


async def test_a_choreographer_takes_checked_actions_until_it_is_done(start, model):
    careful, usual = choreographer("careful", 'strategy="conservative"'), choreographer("usual", "max_actions=3")
    bold = choreographer("bold", 'strategy="aggressive", max_actions=2')
    async with start(*OPEN, SECRET, careful, usual, bold, profile(model.url)) as hive:
        model.script = [
            chooses("secret"),
            chooses("shipping/track"),
            {"code": "x"},
            {"code": -1},
            chooses("shipping/track"),
            {"code": 7},
        ]
        model.script += [chooses("event:parcel.wanted"), {"address": "Oslo", "kilos": 1}, chooses(), "On its way."]
        result = (await hive.run("usual", {"text": "Find parcel 7"})).result
        assert result["answer"] == "On its way."
        assert [each.get("result") or each["error"][:4] for each in result["actions"]] == [
            "Lost",
            "Oslo",
            "1 kg to Oslo",
        ]
        assert hive.notes() == ["track -1", "track 7"]
        assert all(part in model.heard() for part in ("The customer is new.", "No such parcel.", "gave: Oslo"))

        model.script = [chooses("shipping/track", "linguist"), chooses("shipping/track"), {"code": -1}]
        assert (await hive.run("careful", {"text": "Find it"})).error.reason == "Lost"

        def script(request):
            if "List in `next`" in (heard := request["messages"][-1]["content"]):
                return chooses("shipping/track", "linguist", "shipping")
            return {"code": 1} if "input for shipping/track" in heard else {"text": "a", "language": "b"}

        model.script = script
        run = await hive.run("bold", {"text": "Never stop"})
        assert (run.error.reason, [each["result"] for each in run.result["actions"]]) == ("ActionLimit", ["Oslo", "A"])


@pytest.mark.parametrize(
    ("options", "message"), [({"strategy": "agressive"}, "aggressive"), ({"max_actions": 0}, "at least 1")]
)
def test_a_wrong_choreographer_is_refused_when_it_is_defined(options, message):
    with pytest.raises(HiveletError, match=message):
        Choreographer(**options)


async def test_the_command_line_searches_agents_and_exports_and_forgets_a_user(tmp_path):
    path = write(tmp_path, SHIPPING, {**LINGUIST, "spec": {**LINGUIST["spec"], "memory": {"episodes": True}}})

    async def command(*args):
        return await hivelet(*args, cwd=tmp_path)

    async with started("dev", path, "--port", "0", cwd=tmp_path, env={"HIVELET_TOKEN": "dummy"}) as process:
        url = re.search(r"http://[\d.:]+", (await process.stdout.readline()).decode())[0]
        found = (await command("agents", "search", "Put this into Spanish & French")).out
        assert re.fullmatch(r"0\.\d\d  linguist  Translates text.\n-?0\.\d\d  shipping  Delivers goods.\n", found)
        assert (await command("agents", "search", "--event", "parcel.wanted", "--json")).run["name"] == "shipping"
        async with Client(url, "dummy") as client:
            await client.call("linguist", {"text": "bees", "language": "fr"}, user="a&b")
        exported = (await command("memory", "export", "--user", "a&b")).out
        assert [json.loads(line)["kind"] for line in exported.splitlines()] == ["episode", "episode", "conversation"]
        assert (await command("memory", "forget")).status == 2
        assert (await command("memory", "forget", "--user", "a&b")).out == "Forgotten. Memories: 2. Conversations: 1.\n"
