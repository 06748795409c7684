"""Publish and subscribe, waits, requests, dead letters and schemas."""

import json
import random

import httpx
import pytest

from hivelet import HiveletError, limits
from hivelet.protocol.events import Event
from hivelet.protocol.journal import Outcome
from hivelet.protocol.worker.requests import Finish, Register
from hivelet.resources.spec.common import RUN_DEPTH
from hivelet.resources.spec.topics import matches
from tests.support.cli import hivelet, started
from tests.support.engine import publish, use, wait
from tests.support.local_mode import TESTER
from tests.support.manifests import agent, policy, profile, rule, within, write
from tests.support.waiting import until

ANY = {"publish": ["*"], "subscribe": ["*"]}
CODE = "@agent.task\nasync def main(ctx): pass"


def speaker(name="a", events=None, **spec):
    return agent(name, CODE, events=events or {"publish": ["*"]}, **spec)


async def only_waits(bench, name):
    registration = {"code_version": bench.catalog.agents[name].code_version}
    await bench.gateway.registrar.register(bench.worker(name), Register(registration=registration))


async def test_each_subscribing_agent_gets_one_task_which_outlives_the_publisher(bench):
    hears = {"subscribe": ["order.*", "*.created"]}
    await bench.publish(speaker(), agent("b", events=hears), agent("c", events=hears), agent("deaf"))
    id = await bench.submit()
    lease = await bench.take()
    for _ in range(2):
        await bench.perform(publish(lease, "order.created", data={"n": 1}, subject="7"))
    await bench.finish(lease)
    assert await bench.states(id) == ["completed", "queued", "queued"]
    taken = await bench.assignment("b", "one")
    assert await bench.claim(bench.worker("b", "two"), 1) == []
    assert (taken.task_input.input, taken.task_input.event.source, taken.task_input.event.subject) == (
        {"n": 1},
        "/a2a/default/a",
        "7",
    )
    await bench.runs.begin_cancel(id, "tester")
    await bench.work("b", "one").release(taken.lease)
    assert await bench.states(id) == ["completed", "canceled", "canceled"]

    async def only_dead_letters_remain():
        return {key.partition(":")[0] for key in await bench.keys()} == {"catalog", "dead"}

    await until(only_dead_letters_remain)


async def test_a_wait_gets_each_event_since_its_task_began_once_and_in_order(bench):
    await bench.publish(speaker(events=ANY))
    await only_waits(bench, "a")
    events, keys = bench.gateway.events_in(bench.catalog), iter(map(str, range(100)))

    async def post(type, subject=None):
        await events.post(Event(id=(id := next(keys)), source="test", type=type, subject=subject, data=id), TESTER)
        return id

    await post("paid", "1")
    await bench.submit()
    lease = await bench.take()
    early = [await post("paid", "1"), await post("shipped", "1")]
    await post("paid", "2")
    got = [await bench.perform(wait(lease, "ship*", "paid", key=next(keys), subject="1")) for _ in early]
    assert [each.value["data"] for each in got] == early

    assert (await bench.perform(wait(lease, "paid", key=next(keys)))).value["subject"] == "2"

    both = [wait(lease, topic, key=next(keys), subject="1") for topic in ("paid", "*aid")]
    assert [await bench.perform(each) for each in both] == [None, None]
    late = [await post("paid", "1"), await post("paid", "1")]
    assert [(await bench.perform(each)).value["data"] for each in both] == late
    assert not any(key.startswith(("wait", "patterns")) for key in await bench.keys())


async def test_redis_and_python_agree_on_what_a_pattern_takes(bench):
    chance = random.Random(0)
    await bench.publish(speaker(events=ANY))
    await only_waits(bench, "a")
    for _ in range(150):
        pattern, type = ("".join(chance.choices(letters, k=chance.randint(1, 5))) for letters in ("ab.**", "ab."))
        await bench.submit()
        lease = await bench.take()
        await bench.perform(waiting := wait(lease, pattern))
        await bench.perform(publish(lease, type, key="1"))
        assert (await bench.perform(waiting) is not None) == matches([pattern], type), (pattern, type)
        await bench.finish(lease)


async def test_events_are_held_to_grants_rules_budgets_and_their_namespace(bench):
    own = {"publish": ["order.*"], "subscribe": ["order.paid"]}
    rules = policy(rule("large", "publish", when='object.name == "order.large" && "b" in object.subscribers'))
    await bench.publish(speaker(events=own, budget={"tasks": 1}), agent("b", events={"subscribe": ["*"]}), rules)
    id = await bench.submit()
    lease = await bench.take()
    effects = [
        (publish(lease, "user.made", key="0"), "Denied"),
        (wait(lease, "order.*", key="1"), "Denied"),
        (publish(lease, "order.large", key="2"), "Denied"),
        (publish(lease, "order.x", key="3", data="x" * limits.EVENT_BYTES), "TooLarge"),
        (publish(lease, "order.paid", key="4"), "BudgetExceeded"),
    ]
    assert [(await bench.perform(effect)).error.reason for effect, _ in effects] == [why for _, why in effects]
    assert await bench.states(id) == ["running"]


async def test_an_event_carries_its_publishers_taint_to_handlers_waiters_and_replays(bench, crm):
    web = {"tools": ["crm/*"], "mcpServers": [crm.spec(untrusted=True)]}
    await bench.publish(speaker(**web), agent("b", events={"subscribe": ["*"]}), speaker("c", ANY))
    await only_waits(bench, "c")
    await bench.submit("c")
    waiter = await bench.take("c")
    await bench.submit()
    await bench.perform(use(lease := await bench.take(), "crm/fetch"))
    await bench.perform(publish(lease, "news", key="1"))
    await bench.perform(wait(waiter, "news"), "c")

    async def tainted(lease, pool):
        return (await bench.engine.tasks.snapshot(bench.worker(pool), lease)).tainted

    assert await tainted(waiter, "c")
    handler = await bench.take("b")
    assert await tainted(handler, "b")
    await bench.work("b").finish(Finish(lease=handler, outcome=Outcome.failed("Broken", "")))
    events = bench.gateway.events_in(bench.catalog)
    await events.replay(*await events.dead_letters(), TESTER)
    assert await tainted(await bench.take("b"), "b")


async def test_an_event_for_a_suspended_agent_is_a_dead_letter(bench):
    await bench.publish(speaker(), agent("b", events={"subscribe": ["*"]}, suspend=True))
    events = bench.gateway.events_in(bench.catalog)
    await bench.submit()
    await bench.perform(publish(await bench.take(), "inside"))
    await events.post(Event(id="1", source="test", type="outside"), TESTER)
    found = [(letter.event.type, letter.error.reason) for letter in await events.dead_letters()]
    assert found == [("inside", "Suspended"), ("outside", "Suspended")]


async def test_two_agents_that_answer_each_other_for_ever_stop_at_the_budget(start):
    def player(name, hears, says, **spec):
        code = f"""
        @agent.task
        @agent.on({hears!r})
        async def main(ctx):
            await ctx.publish({says!r})
        """
        return agent(name, code, events={"publish": [says], "subscribe": [hears]}, **spec)

    async with start(player("a", "pong", "ping"), player("b", "ping", "pong", budget={"tasks": 99})) as hive:
        run = await hive.settled(await hive.submit("a"))
        assert [task.state for task in run.tasks] == ["completed"] * RUN_DEPTH + ["failed"]
        (letter,) = await (await hive.events()).dead_letters()
        assert letter.error.reason == "BudgetExceeded"


async def test_a_request_gets_the_first_reply_or_else_the_last_failure(start):
    asker = """
    @agent.task
    async def main(ctx, type, **data):
        return await ctx.request(type, data, timeout=data.get("timeout"))
    """
    stock = """
    @agent.on("stock.check", retries=0)
    async def check(item: str, event):
        await gate("never" if item == "slow" else ".")
        return {"honey": 3}[item] if os.environ["KNOWS"] else 1 / 0
    """
    shops = [
        agent(name, stock, events={"subscribe": ["stock.check"]}, env=[{"name": "KNOWS", "value": knows}])
        for name, knows in (("b", "yes"), ("c", ""))
    ]
    async with start(agent("a", asker, events={"publish": ["stock.*"]}), *shops) as hive:
        assert (await hive.run("a", {"type": "stock.check", "item": "honey"})).result == 3
        for input, reason in (
            ({"type": "stock.check", "item": "wax"}, "AgentError"),
            ({"type": "stock.check", "item": "slow", "timeout": 0.3}, "Timeout"),
            ({"type": "stock.count"}, "NotFound"),
        ):
            assert (await hive.run("a", input)).error.reason == reason
        assert await (await hive.events()).dead_letters() == []


async def test_a_handlers_retry_keeps_a_retried_step_a_models_reply_and_its_event(start, model):
    code = """
    def fails_once(name):
        note(name)
        assert Path(os.environ["MARKS"], "notes").read_text().count(name) > 1

    charge = step(retries=1, backoff=0)(lambda: fails_once("charge"))

    @agent.on("go", backoff=0)
    async def handle(ctx):
        await ctx.step(charge)
        await ctx.publish("done", await ctx.invoke("Hi", thread="a"))
        await ctx.step(fails_once, "ship")
    """
    model.script = ["One."]
    async with start(agent("a", code, events={"subscribe": ["go"], "publish": ["done"]}), profile(model.url)) as hive:
        async with hive.client() as client:
            assert (await hive.result((await client.publish("go"))["a"])).state == "completed"
        assert hive.notes() == ["charge", "charge", "ship", "ship"]
        assert len(await hive.audit(subject="done")) == 1


async def test_a_handler_is_retried_without_its_finished_steps_and_then_replayed_by_a_user(tmp_path):
    code = """
    def ship():
        note("ship")
        assert Path(os.environ["MARKS"], "fixed").exists(), "no truck"

    @agent.on("order.paid", retries=2, backoff=0.4)
    async def handle(ctx, n: int):
        await ctx.step(note, f"charge {n}")
        await ctx.step(ship)
        note("done")
    """
    path, notes = write(tmp_path, agent("a", code, events={"subscribe": ["order.*"]})), tmp_path / "notes"

    async def events(*args):
        return await hivelet("events", *args, cwd=tmp_path)

    async with started("dev", path, "--port", "0", cwd=tmp_path) as process:
        await process.stdout.readline()
        assert (await events("publish", "order.paid", '{"n": 1}')).out.startswith("a: run ")
        assert "not JSON" in (await events("publish", "order.paid", "{")).err

        async def dead():
            return (await events("dead", "--json")).out

        letter = json.loads(await until(dead))
        assert (letter["agent"], letter["event"]["data"]) == ("a", {"n": 1})
        assert "no truck" in (await events("dead")).out
        assert notes.read_text().split("\n") == ["charge 1", "ship", "ship", "ship", ""]
        (tmp_path / "fixed").touch()
        assert (await events("replay", "--all")).out.startswith(f"{letter['id']}: run ")
        await until(lambda: "done" in notes.read_text())
        assert "no such dead letter" in (await events("drop", letter["id"])).err

        (file := tmp_path / "schema.json").write_text('{"required": ["n"]}', "utf-16")
        assert "version 1" in (await hivelet("schemas", "register", "order.paid", file, cwd=tmp_path)).out
        assert (await hivelet("schemas", "list", cwd=tmp_path)).out == "order.paid  1\n"
        assert (await hivelet("schemas", "get", "order.paid", cwd=tmp_path)).run == {"required": ["n"]}
        assert (await events("publish", "order.paid", "{}")).status == 2


async def test_external_systems_post_cloudevents_in_either_mode(start, model):
    model.script = lambda request: "Noted."
    hears = agent("a", events={"subscribe": ["order.*"]})
    async with start(hears, profile(model.url), within("other", agent("a", CODE, events=ANY))) as hive:
        bearer = {"Authorization": f"Bearer {hive.started.tokens.user_token}"}
        async with httpx.AsyncClient(base_url=hive.started.url, headers=bearer) as http:
            event = {"specversion": "1.0", "id": "1", "source": "shop", "type": "order.paid", "subject": "é 7"}
            structured = {"Content-Type": "application/cloudevents+json; charset=utf-8"}
            first = await http.post("/events/default", json={**event, "data": {"n": 1}}, headers=structured)
            binary = {f"ce-{name}": value for name, value in {**event, "subject": "%C3%A9%207"}.items()}
            again = await http.post("/events/default", json={"n": 1}, headers=binary)
            other = await http.post("/events/default", json={"n": 1}, headers={**binary, "ce-id": "2"})
            assert (first.status_code, first.json()) == (202, again.json())
            for reply in (first, other):
                assert (await hive.result(reply.json()["runs"]["a"])).result == "Noted."
            assert [model.heard(n) for n in range(len(model.requests))] == [
                'The event order.paid, about é 7:\n\n{"n": 1}'
            ] * 2
            for body, status in (
                (b"{", 400),
                (json.dumps({**event, "type": "a b"}), 400),
                (json.dumps({**event, "specversion": "2"}), 400),
                (json.dumps({**event, "data": "x" * limits.EVENT_BYTES}), 413),
                (b" " * limits.VALUE_BYTES, 413),
                (b"[" * 100_000, 400),
            ):
                assert (await http.post("/events/default", content=body, headers=structured)).status_code == status
            assert (await http.post("/events/nowhere", json=event)).status_code == 404
            assert (await http.post("/events/default", json=event, headers={"Authorization": ""})).status_code == 401
        assert await hive.audit("other") == []


async def test_a_schema_has_versions_and_refuses_bad_data(bench):
    await bench.publish(speaker(), agent("b", events={"subscribe": ["*"]}))
    schemas = bench.gateway.schemas(bench.catalog.tenant, "default")
    old, new = {"required": ["id"]}, {"required": ["id", "total"]}
    assert [await schemas.register("order", each) for each in (old, new, old)] == [1, 2, 1]
    assert (await schemas.newest(), await schemas.get("order", 1)) == ({"order": 2}, (1, old))
    assert await bench.gateway.schemas("other", "default").newest() == {}
    for type, schema in (
        ("order", {"type": "thing"}),
        ("order", [1]),
        ("order", {"items": {"$ref": "#/$defs/No"}}),
        ("a b", {}),
    ):
        with pytest.raises(HiveletError, match="InvalidInput"):
            await schemas.register(type, schema)
    await bench.submit()
    lease = await bench.take()
    error = (await bench.perform(publish(lease, "order", data={"id": 1}))).error
    assert error.message == 'The data of `order` does not fit version 2 of its schema: "total" is a required property.'
    assert await schemas.register("tree", {"$defs": {"a": {"items": {"$ref": "#"}}}, "$ref": "#/$defs/a"}) == 1
    assert [await schemas.register("order", old, renew=True) for _ in range(2)] == [3, 3]
    await bench.perform(publish(lease, "order", key="1", data={"id": 1}, version=1))
    assert (await bench.assignment("b")).task_input.event.dataschema == "urn:hivelet:schema:order:1"
