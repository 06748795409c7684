import httpx
import openai
import pytest

from hivelet.swarm.routing import requested
from tests.support.manifests import agent, labelled, profile, resource, swarm
from tests.support.members import BILLING, MEMBERS, member, skill

pytestmark = pytest.mark.usefixtures("embedder")
STAFF = ["How many holidays do I have left?", "I want to book vacation days", "Show my paid time off"]


def desk(name="desk", **spec):
    return resource("Swarm", name, **spec)


DESK = desk(agents=["billing", "weather"])
OFFER = "This is what I can do:\n- @billing: Knows invoices.\n- @weather: Knows forecasts."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@billing where is it?", ("billing", "where is it?")),
        (" @Billing-EU, hello", ("billing-eu", "hello")),
        ("Chat with billing", ("billing", "")),
        ("Hi, I\u2019d like to talk to the billing eu team, please!", ("billing-eu", "")),
        ("speak to billing about May", ("billing", "speak to billing about May")),
        ("@billing.example.com is down", None),
        ("Mail ada@billing or @billing", None),
        ("I do not want to chat with billing", None),
        ("talk to billing people's managers", None),
        ("@billings", None),
    ],
)
def test_a_direct_request(text, expected):
    assert requested(text, ["billing", "billing-eu"]) == expected


async def test_examples_route_with_no_model_and_a_direct_request_sticks(start):
    async with start(*MEMBERS, DESK) as hive, hive.client() as client:
        session = await client.start_session("desk")

        async def say(text, session=session):
            run = await client.send("desk", text, session=session)
            return run.route["by"], run.result

        assert await say("You billed me two times") == ("examples", "billing: You billed me two times")
        assert await say("Who wrote Hamlet?") == ("nobody", f"Nobody here can help with that. {OFFER}")
        assert await say("@billing will it rain?") == ("request", "billing: will it rain?")
        assert await say("Will it rain?") == ("session", "billing: Will it rain?")
        assert await say("Will it rain?", None) == ("examples", "weather: Will it rain?")
        assert await say("@desk") == ("nobody", OFFER)
        assert await say("Will it rain?") == ("examples", "weather: Will it rain?")
        (why, _) = [each async for each in client.stream("desk", "Is it sunny today?")]
        assert why.text.startswith("Routed to weather. Its examples fit best: weather 0.")

        run = await hive.run("desk", {"text": "Who wrote Hamlet?"})
        assert (run.state, run.error.reason, run.error.message[-len(OFFER) :]) == ("failed", "NoRoute", OFFER)

        async with openai.AsyncOpenAI(
            base_url=f"{hive.started.url}/v1", api_key=hive.started.tokens.user_token
        ) as chat:
            said = [("user", "chat with billing"), ("assistant", "Yes?"), ("user", "Will it rain?")]
            reply = await chat.chat.completions.create(
                model="desk", messages=[{"role": role, "content": text} for role, text in said]
            )
        assert reply.choices[0].message.content == "billing: Will it rain?"


async def test_a_model_chooses_only_when_examples_are_not_sure_and_then_the_planner(start, model):
    talker = agent("talker", description="Chats.")
    async with (
        start(*MEMBERS, talker, desk(agents=["billing", "weather", "talker"]), profile(model.url)) as hive,
        hive.client() as client,
    ):
        session = await client.start_session("desk")
        await client.call("desk", "Will it snow in Oslo?", session=session)
        assert model.requests == []

        model.script = [{"reason": "Small talk.", "to": "talker"}, "Hello."]
        run = await client.send("desk", "And you?", session=session)
        assert (run.result, run.route) == (
            "Hello.",
            {"by": "model", "to": "talker", "why": "The model says: Small talk."},
        )
        assert "user: Will it snow in Oslo?" in model.heard(0)
        assert [each["role"] for each in model.requests[1]["messages"]] == ["user", "assistant", "user"]

        model.script = [
            {"reason": "Two.", "to": "(plan)"},
            {"tasks": [{"id": "a", "instruction": "Do.", "agent": "billing"}]},
        ]
        run = await client.send("desk", "Do both", session=session)
        assert run.route["by"] == "planner"
        assert "And you?" in run.result

        words = {
            "sorry": "Leider nein.",
            "offer": "Ich kann:",
            "skill0": "Rechnungen",
            "skill1": "Wetter",
            "skill2": "Plaudern",
        }
        invented = {**words, "skill3": "Fl\u00fcge buchen"}
        model.script = [{"reason": "No.", "to": "(nobody)"}, invented, words]
        reply = await client.call("desk", "Buche mir einen Flug")
        assert reply == "Leider nein. Ich kann:\n- @billing: Rechnungen\n- @weather: Wetter\n- @talker: Plaudern"
        model.script = [{"reason": "No.", "to": "(nobody)"}, invented, invented, invented]
        assert (
            await client.call("desk", "Buche mir einen Flug")
            == f"Nobody here can help with that. {OFFER}\n- @talker: Chats."
        )

        model.script = [{"reason": "", "to": "nobody-has-this-name"}] * 3 + [
            {"tasks": [{"id": "a", "instruction": "Do.", "agent": "weather"}]}
        ]
        assert (await client.send("desk", "Hm")).route["why"] == "The model made no valid choice."


async def test_members_come_and_go_and_a_direct_intent_stays_below(start):
    chosen = {"matchLabels": {"desk": "front"}, "matchExpressions": [{"key": "old", "operator": "DoesNotExist"}]}
    billing = member("billing", skill("invoices", BILLING), skill("holidays", STAFF, direct=True))
    card = {"suggestions": ["Where is my invoice?"], "icon": "https://example.com/desk.png"}
    top = labelled(desk(agentSelector=chosen, **card), desk="front")
    inner = labelled(desk("inner", agents=["billing", "desk", "inner"]), desk="front")
    async with start(billing, MEMBERS[1], inner, top) as hive, hive.client() as client:

        async def goes(text, to="desk", **options):
            return (await client.send(to, text, **options)).route["to"]

        assert await client.call("desk", "I need my invoice") == "billing: I need my invoice"
        assert [await goes("How much vacation do I have?", to) for to in ("desk", "inner")] == [None, "billing"]
        assert await client.call("desk", "@desk") == "This is what I can do:\n- @inner: Knows invoices."
        shown = (await client._http.get(f"{hive.started.url}/a2a/default/desk/.well-known/agent-card.json")).json()
        assert (shown["iconUrl"], shown["skills"][0]["examples"]) == (card["icon"], card["suggestions"])
        assert [each["id"] for each in shown["skills"]] == ["desk", "inner/invoices"]

        assert await goes("Will it rain?") is None
        await hive.publish(billing, labelled(MEMBERS[1], desk="front"), inner, top)
        session = await client.start_session("desk")
        assert [await goes("Will it rain?"), await goes("@weather", session=session)] == ["weather", "weather"]
        await hive.publish(billing, labelled(MEMBERS[1], desk="front", old="yes"), inner, top)
        assert [await goes("Will it rain?"), await goes("My invoice?", session=session)] == [None, "inner"]
        await hive.publish(billing, MEMBERS[1], top)
        assert await client.call("desk", "Hello") == "Nobody here can help with that."


async def test_routing_goes_on_to_the_model_when_the_embedder_fails(start, model):
    model.embeds, model.script = False, [{"reason": "Rain.", "to": "weather"}]
    profiles = (profile(model.url), profile(model.url, "words", embeddings={}))
    async with start(*MEMBERS, swarm("desk", agents=["billing", "weather"]), *profiles) as hive:
        assert (await hive.run("desk", {"text": "Will it rain?"})).result == "weather: Will it rain?"
        async with httpx.AsyncClient() as http:
            assert (
                'hivelet_memory_failures_total{part="embedder"}' in (await http.get(f"{hive.started.url}/metrics")).text
            )


async def test_with_no_model_a_failed_embedder_is_named_as_the_cause(start, model):
    model.embeds, words = False, profile(model.url, "words", embeddings={})
    async with start(*MEMBERS, desk(agents=["billing"]), words) as hive, hive.client() as client:
        run = await client.send("desk", "Where is my invoice?")
        assert run.route["why"] == "The embedder failed, so no examples were compared."
        assert run.result.startswith("I cannot tell whom that is for just now.")


async def test_only_the_router_keeps_a_member(start):
    async with start(*MEMBERS, DESK, desk("top", agents=["desk"])) as hive, hive.client() as client:
        session = await client.start_session("top")
        assert await client.call("top", "@desk @billing hi", session=session) == "billing: hi"
        assert await client.call("top", "Will it rain?", session=session) == "weather: Will it rain?"
