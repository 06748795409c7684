"""Model calls, through the real LiteLLM."""

import asyncio
import socket

import pytest
from aiohttp import web

from tests.support.manifests import ECHO, agent, native, profile
from tests.support.servers.model import calls
from tests.support.waiting import until

KEYED = {"apiKeySecret": {"name": "keys", "key": "model"}}
KEYS = native("Secret", "keys", stringData={"model": "dummy-key-123\n"})


async def test_an_agent_with_no_code_is_a_model_in_a_tool_loop(start, model):
    model.script = [
        calls("read_file", path="inputs/a.txt"),
        calls("ask_echo", text="ping"),
        calls("write_file", path="outputs/b.txt", content="written"),
        "All done.",
    ]
    documents = [
        agent("a", instructions="Be brief.", tools=["read_file", "write_file"], agents=["echo"]),
        agent("echo", ECHO, description="Repeats things."),
        profile(
            model.url,
            model={**KEYED, "parameters": {"temperature": 0.25}},
            cost={"inputPerMillion": 1000, "outputPerMillion": 2000},
        ),
        KEYS,
    ]
    async with start(*documents) as hive:
        run = await hive.run("a", {"text": "Do it."}, files={"a.txt": b"alpha"})
        assert (run.result, await hive.files(run.id)) == ("All done.", {"b.txt": b"written"})
    first = model.requests[0]
    assert [message["content"] for message in first["messages"]] == ["Be brief.", "Do it.\n\nFiles: inputs/a.txt"]
    assert [tool["function"]["name"] for tool in first["tools"]] == ["read_file", "write_file", "ask_echo"]
    assert "Repeats things." in first["tools"][2]["function"]["description"]
    assert (first["temperature"], set(model.keys)) == (0.25, {"Bearer dummy-key-123"})
    assert [model.heard(1), model.heard(2)] == ["alpha", '{"text": "ping"}']
    assert (run.tasks[0].model, run.usage.tokens, run.usage.usd) == ("scripted", 60, pytest.approx(0.08))


async def test_a_model_hears_of_refused_calls_and_cannot_loop_for_ever(start, model):
    broken = calls("read_file")
    broken["tool_calls"][0]["function"]["arguments"] = "{oops"
    model.script = [calls("run_python", code="1"), broken, *[calls("list_files")] * 5]
    looker = agent("a", tools=["read_file", "list_files"], budget={"turns": 5})
    async with start(looker, profile(model.url)) as hive:
        assert "`budget.turns`" in (await hive.run("a", {"text": "Go."})).error.message
    assert model.heard(1).startswith("Error: Denied")
    assert model.heard(2).startswith("Error: InvalidInput")
    assert len(model.requests) == 5


async def test_a_model_that_is_down_fails_the_task(start):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with start(agent("a"), profile(f"http://127.0.0.1:{closed.getsockname()[1]}/v1")) as hive:
            run = await hive.run("a", {"text": "Hello?"})
    assert (run.state, run.result, run.error.reason) == ("failed", None, "ModelError")
    assert "Connection error" in run.error.message


async def test_a_passing_fault_is_retried_and_a_refused_key_is_not_quoted(start, model):
    refusal = web.json_response({"error": {"message": "Incorrect key: dummy-key-123"}}, status=401)
    model.script = [web.Response(status=503), "Fine.", refusal]
    async with start(agent("a"), profile(model.url, model=KEYED), KEYS) as hive:
        assert (await hive.run("a", {"text": "1"})).result == "Fine."
        error = (await hive.run("a", {"text": "2"})).error
    assert "Incorrect key" in error.message
    assert "dummy-key" not in error.message
    assert len(model.requests) == 3


async def test_a_missing_secret_is_named_unless_the_usual_variable_stands_in(start, model, monkeypatch):
    model.script = ["Fine."]
    async with start(agent("a"), profile(model.url, model=KEYED)) as hive:
        error = (await hive.run("a", {"text": "1"})).error
        assert error.reason == "SecretMissing"
        assert "--secret keys/model=VARIABLE" in error.message
        monkeypatch.setenv("OPENAI_API_KEY", "dummy-variable")
        assert (await hive.run("a", {"text": "2"})).result == "Fine."
    assert model.keys == ["Bearer dummy-variable"]


async def test_a_model_is_named_by_the_code_or_the_manifest(start, model):
    code = """
    @agent.task
    async def main(ctx):
        return await ctx.invoke("Hi", model=ctx.input.get("model"), system="Own.")
    """
    model.script = lambda request: request["model"]
    documents = [agent("a", code), agent("b", code, model={"profile": "two"})]
    async with start(*documents, profile(model.url, "one"), profile(model.url, "two")) as hive:
        assert (await hive.run("a", {"model": "one"})).result == "one"
        assert (await hive.run("b")).result == "two"
        assert (await hive.run("a", {"model": "three"})).error.reason == "NoModel"


@pytest.mark.processes
async def test_a_call_is_finished_and_recorded_when_its_worker_dies(start, model):
    answer = asyncio.get_running_loop().create_future()
    model.script = [answer]
    async with start(agent("a"), profile(model.url)) as hive:
        id = await hive.submit("a", {"text": "Think."})
        await until(lambda: model.requests)
        hive.worker("a").kill()
        await hive.says("Starting it again")
        answer.set_result("Paid for once.")
        run = await hive.result(id)
    assert (run.result, run.usage.tokens, len(model.requests)) == ("Paid for once.", 15, 1)


async def test_cancel_hangs_up_on_the_model(start, model):
    answer = asyncio.get_running_loop().create_future()
    model.script = [answer]
    async with start(agent("a"), profile(model.url)) as hive:
        id = await hive.submit("a", {"text": "Think."})
        await until(lambda: model.requests)
        await hive.runs.cancel(id, "tester")
        await until(answer.cancelled)
        assert (await hive.result(id)).state == "canceled"
