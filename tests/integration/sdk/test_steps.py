"""Types, retries, timeouts and waits, in real workers."""

import asyncio
import signal
import subprocess
from functools import partial
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, SecretStr, TypeAdapter, ValidationError

from hivelet import Agent
from tests.support.manifests import agent, profile
from tests.support.servers.model import calls
from tests.support.waiting import until

TYPED = """
import datetime

class Order(BaseModel):
    id: int
    day: datetime.date

def tomorrow(order: Order) -> Order:
    return order.model_copy(update={"day": order.day + datetime.timedelta(1)})

def tags() -> set[str]:
    return {"a"}

@agent.task
async def main(ctx, order: Order, schema: str = "none") -> Order:
    later = await ctx.step(tomorrow, order)
    assert (await ctx.step(tags), schema) == ({"a"}, "none")
    await ctx.sleep(1)
    return await ctx.step(tomorrow, later)

@agent.task
def whole(input: Order) -> datetime.date:
    return input.day

@agent.task(name="odd")
async def wrong(ctx, how: str):
    def loose() -> dict:
        return {"at": {1}}
    def typed() -> Order:
        return 5
    def bare():
        return object()
    await ctx.step(locals()[how])
"""


async def test_types_go_in_and_come_back_on_a_replay_too(start):
    order = {"id": "7", "day": "2027-01-31"}
    async with start(agent("a", TYPED)) as hive:
        id = await hive.submit("a", {"order": order})
        await hive.reaches(id, "a", "parked")
        assert (await hive.result(id)).result == {"id": 7, "day": "2027-02-02"}
        assert (await hive.run("a", order, entry="whole")).result == "2027-01-31"
        error = (await hive.run("a", {"order": {"id": "x"}})).error
        assert error.reason == "InvalidInput"
        assert "Wrong input for task `main`: order.id: Input should be a valid integer" in error.message
        for how, type in (("loose", "set"), ("typed", "int"), ("bare", "object")):
            error = (await hive.run("a", {"how": how}, entry="odd")).error
            assert (error.reason, f"step `{how}`" in error.message) == ("InvalidOutput", True)
            assert f"type `{type}`" in error.message
        assert "Did you mean `whole`?" in (await hive.run("a", entry="hole")).error.message


async def test_none_is_a_value_and_steps_that_block_hold_up_nothing(start):
    code = """
    def blocks():
        note("blocked")
        while not Path(os.environ["MARKS"], "go").exists():
            time.sleep(0.01)

    @agent.step
    async def many(ctx):
        await asyncio.gather(*(ctx.step(blocks) for _ in range(40)))

    @agent.step
    def nothing():
        return None

    @agent.step(depends_on=["nothing"])
    def other(nothing):
        note("other")
        return {"error": nothing}
    """
    async with start(agent("a", code)) as hive:
        id = await hive.submit("a")
        await hive.noted("blocked", times=40)
        await hive.noted("other")
        redis, leases = (database := hive.started.gateway.engine.database).redis, database.key("default", "leases")
        before = await redis.zscore(leases, id)

        async def renewed():
            return await redis.zscore(leases, id) > before

        await until(renewed)
        hive.open("go")
        assert (await hive.result(id)).result == {"many": None, "other": {"error": None}}


@pytest.mark.processes
async def test_retries_are_counted_through_a_crash_and_a_timeout_is_a_try(start):
    code = """
    @agent.step(retries=2, backoff=1, timeout=0.2)
    async def flaky(fails: int, final: bool = False):
        note("try")
        if final:
            raise HiveletError("OutOfStock", "None left.")
        tries = Path(os.environ["MARKS"], "notes").read_text().count("try")
        if tries == 1:
            raise ConnectionError("reset")
        await asyncio.sleep(60 if tries <= fails else 0)
        return tries
    """
    async with start(agent("a", code)) as hive:
        id = await hive.submit("a", {"fails": 3})
        await hive.reaches(id, "a", "parked")
        hive.worker("a").kill()
        error = (await hive.result(id)).error
        assert (error.reason, error.message) == ("Timeout", "The step `flaky` took over its `timeout` of 0.2 s.")
        assert hive.notes() == ["try"] * 3
        assert (await hive.run("a", {"fails": 4})).result == 5
        assert (await hive.run("a", {"fails": 0, "final": True})).error.reason == "OutOfStock"
        assert len(hive.notes()) == 6


async def test_a_sleep_and_a_question_cost_the_run_no_time(start):
    code = """
    @agent.task
    async def main(ctx):
        await ctx.sleep(3)
        try:
            await ctx.ask("Anyone?", timeout=0.5)
        except TimeoutError:
            return await ctx.ask("Your name?")
    """
    async with start(agent("a", code, budget={"seconds": 3})) as hive:
        await hive.run("a", entry="warm-up")
        id = await hive.submit("a")

        async def asks_again():
            return [question.text for question in (await hive.view(id)).questions] == ["Your name?"]

        await until(asks_again)
        assert (await hive.reply(id, "Ada")).result == "Ada"


async def test_work_outside_any_step_keeps_a_task_from_parking(start):
    code = """
    @agent.task
    async def main(ctx):
        async def later():
            await asyncio.sleep(1)
            await ctx.publish("ping", 1)
        return (await asyncio.gather(ctx.wait_for("ping"), later()))[0].data
    """
    async with start(agent("a", code, events={"publish": ["ping"], "subscribe": ["ping"]})) as hive:
        assert (await hive.run("a")).result == 1


async def test_each_child_gets_its_own_payload_and_results_keep_their_order(start):
    code = """
    @agent.task
    async def main(ctx):
        return await asyncio.gather(*(ctx.call("a", {"n": n}, task="one") for n in (1, 2, 3)))

    @agent.task
    async def one(ctx, n: int):
        await ctx.progress(f"at {n}")
        while n == 1 and [task.state for task in await ctx.tracker.tasks()].count("completed") < 2:
            await ctx.sleep(0)
        return [n, [task.progress for task in await ctx.tracker.tasks() if task.id == ctx.id]]
    """
    async with start(agent("a", code, agents=["a"])) as hive:
        assert (await hive.run("a")).result == [[n, [f"at {n}"]] for n in (1, 2, 3)]


async def test_a_stream_of_a_child_survives_parking(start, model):
    parent = """
    @agent.task
    async def main(ctx):
        return [(each.kind, each.text or each.result) async for each in ctx.stream("child")]
    """
    child = """
    @agent.task
    async def main(ctx):
        await ctx.progress("Thinking.")
        await gate("go")
        return await ctx.invoke("Hi", stream=True)
    """
    model.script = ["Hello there"]
    async with start(agent("a", parent, agents=["child"]), agent("child", child), profile(model.url)) as hive:
        await hive.reaches(id := await hive.submit("a"), "a", "parked")
        hive.open("go")
        first, *tokens, last = (await hive.result(id)).result
    assert (first, last) == (["progress", "Thinking."], ["result", "Hello there"])
    assert ({kind for kind, _ in tokens}, "".join(text for _, text in tokens)) == ({"token"}, "Hello there")


TOOLS = """
@agent.tool(idempotent=os.environ["AGAIN"] == "True")
async def pay(amount: float) -> str:
    "Pays an amount."
    note("paid")
    await gate("go")
    return f"Paid {amount}."

@agent.task
async def main(ctx, text: str):
    return await ctx.invoke(text, thread="chat")
"""


@pytest.mark.processes
@pytest.mark.parametrize("again", [False, True])
async def test_a_tool_that_was_cut_off_is_reported_and_the_next_turn_works(start, model, again):
    model.script = [calls("pay", amount=5), "First.", "Second."]
    async with start(agent("a", TOOLS, env=[{"name": "AGAIN", "value": str(again)}]), profile(model.url)) as hive:
        id = await hive.submit("a", {"text": "Pay."})
        await hive.noted("paid")
        hive.worker("a").kill()
        await hive.says("Starting it again")
        hive.open("go")
        assert (await hive.result(id)).result == "First."
        assert model.heard().startswith("Paid 5" if again else "Error: OutcomeUnknown")
        assert hive.notes() == ["paid"] * (1 + again)
        assert (await hive.run("a", {"text": "And now?"})).result == "Second."
    roles = [message["role"] for message in model.requests[-1]["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]
    (tool,) = (each["function"] for each in model.requests[0]["tools"])
    assert (tool["description"], tool["parameters"]["properties"]["amount"]["type"]) == ("Pays an amount.", "number")


@pytest.mark.processes
async def test_a_deploy_lets_the_step_at_work_finish_and_repeats_none(start):
    code = """
    async def work(n):
        note(n)
        await asyncio.sleep(0.3)
        return os.getpid()

    @agent.task
    async def main(ctx):
        pids = []
        while len(set(pids)) < 2:
            pids.append(await ctx.step(work, len(pids)))
        return len(pids)
    """
    async with start(agent("a", code)) as hive:
        id = await hive.submit("a")
        await hive.noted("0")
        hive.worker("a").send_signal(signal.SIGTERM)
        assert list(map(str, range((await hive.result(id)).result))) == hive.notes()


@pytest.mark.processes
async def test_changed_code_that_does_not_fit_a_journal_says_so(start):
    def version(name):
        return f"@agent.task\nasync def main(ctx):\n    await ctx.step({name})\n    return await ctx.ask('Go on?')"

    async with start(agent("a", version("dict"))) as hive:
        await hive.reaches(id := await hive.submit("a"), "a", "parked")
        await hive.publish(agent("a", version("list")))
        hive.worker("a").kill()
        error = (await hive.reply(id, "yes")).error
    assert error.reason == "JournalMismatch"
    assert "has step `dict` here, and the replay asked for step `list` instead. Either the code has" in error.message


def test_an_exception_is_the_same_on_the_first_pass_and_in_a_replay(hive):
    own, seen = Agent(), []

    async def group():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(asyncio.to_thread(int, "x"))

    @own.task
    async def main(ctx):
        for kind, call in (
            (FileNotFoundError, partial(open, "/no/such")),
            (subprocess.CalledProcessError, partial(subprocess.run, "false", check=True)),
            (ValidationError, partial(TypeAdapter(int).validate_python, "x")),
            (UnicodeDecodeError, b"\xff".decode),
            (ExceptionGroup, group),
        ):
            try:
                await ctx.step(call)
            except kind as error:
                seen.append(error)

    assert hive.start(agents={"a": own}).run("a").state == "completed"
    first, replayed = seen[:5], seen[5:]
    assert list(map(str, first)) == list(map(str, replayed))
    missing, exited, invalid, undecoded, grouped = replayed
    assert (str(missing), exited.returncode) == ("[Errno 2] No such file or directory: '/no/such'", 1)
    assert (invalid.errors()[0]["type"], type(grouped.exceptions[0])) == ("int_parsing", ValueError)
    assert "can't decode byte 0xff" in str(undecoded)


def test_odd_annotations_lose_nothing(hive):
    own = Agent()

    class Login(BaseModel):
        user: str = Field(serialization_alias="userId")
        token: SecretStr | None = None

    def login(token) -> Login:
        return Login(user="ada", token=token)

    @own.task
    async def main(ctx: "OnlyForTypeCheckers", n: Annotated[int, {"unit": "kg"}], token=None):  # noqa: F821
        return [n, (await ctx.step(login, token)).user]

    assert hive.start(agents={"a": own}).run("a", {"n": "3"}).result == [3, "ada"]
    assert "step `login`, of type `Login`, does not come back" in hive.run("a", {"n": 3, "token": "x"}).error.message


async def test_an_asyncio_timeout_runs_out_during_a_wait_that_would_have_parked(start):
    code = """
    @agent.task
    async def main(ctx):
        try:
            async with asyncio.timeout(1):
                await ctx.sleep(3600)
        except TimeoutError:
            return "Too late."
    """
    async with start(agent("a", code)) as hive:
        assert (await hive.run("a")).result == "Too late."
