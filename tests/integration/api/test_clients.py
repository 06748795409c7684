"""The official `mcp` and `openai` clients, and our own."""

import httpx2
import openai
import pytest

from hivelet import HiveletError, TaskFailed
from tests.support.manifests import ECHO, agent, policy, profile, rule, within
from tests.support.mcp import mcp_at

DESK = """
@agent.tool(read_only=True)
def add(a: int, b: int = 1) -> dict[str, int]:
    "Adds."
    return {"sum": a + b}

@agent.task
async def main(ctx, text: str):
    await ctx.progress("Begun.")
    if text == "fail":
        raise HiveletError("OutOfStock", "None left.")
    if text == "file":
        (ctx.files / "outputs/a b.txt").write_text("A")
    return f"Hello, {await ctx.ask('Your name?')}." if text == "ask" else text
"""


def openai_client(hive, token=None):
    return openai.AsyncOpenAI(base_url=f"{hive.started.url}/v1", api_key=token or hive.started.tokens.user_token)


def user(text):
    return {"role": "user", "content": text}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_mcp_client_calls_a_namespaces_agents_and_tools(start, mode):
    rules = policy(rule("large", "tool", "ask", "args.a > 100"))
    async with start(agent("desk", DESK), within("other", agent("hidden", ECHO)), rules) as hive:
        async with mcp_at(f"{hive.started.url}/mcp/default", hive.started.tokens.user_token, mode=mode) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert list(tools) == ["desk", "desk__add", "hivelet_discover", "hivelet_resume"]
            assert (tools["desk__add"].description, tools["desk__add"].input_schema["required"]) == ("Adds.", ["a"])
            assert (await client.call_tool("desk__add", {"a": 2})).structured_content == {"sum": 3}
            heard = []

            async def progress(done, total, message):
                heard.append(message)

            text, file = (await client.call_tool("desk", {"text": "file"}, progress_callback=progress)).content
            assert (text.text, file.resource.blob, heard) == ("file", "QQ==", ["Begun."])
            for name, arguments, said in (("desk", {"text": "fail"}, "OutOfStock"), ("hidden", {}, "NotFound")):
                result = await client.call_tool(name, arguments)
                assert (result.is_error, result.content[0].text.startswith(said)) == (True, True)

            async def resumed(name, arguments, answer):
                id = (await client.call_tool(name, arguments)).content[0].text.split('"')[-2]
                return id, (await client.call_tool("hivelet_resume", {"run": id, "answer": answer})).content[0].text

            assert (await resumed("desk", {"text": "ask"}, "Ada"))[1] == "Hello, Ada."
            id, said = await resumed("desk__add", {"a": "150"}, "yes")
            assert "a person must run `hivelet approve" in said
            await hive.answer(await hive.question(id.partition(".")[0]))
            assert (await client.call_tool("hivelet_resume", {"run": id})).structured_content == {"sum": 151}
        async with httpx2.AsyncClient() as http:
            assert (await http.post(f"{hive.started.url}/mcp/default", json={})).status_code == 401


async def test_an_openai_client_chats_with_an_agent(start, model):
    documents = [agent("bot", instructions="Be brief."), profile(model.url), within("other", agent("echo", ECHO))]
    async with start(*documents) as hive, openai_client(hive) as client:
        assert [each.id async for each in client.models.list()] == ["bot", "other/echo"]
        assert (await client.models.retrieve("other/echo")).owned_by == "other"
        model.script = ["Hello there", "Fine, thanks."]
        reply = await client.chat.completions.create(model="bot", messages=[user("Hi")], temperature=0.2)
        assert (reply.choices[0].message.content, reply.usage.total_tokens) == ("Hello there", 15)

        messages = [
            user("Hi"),
            {"role": "assistant", "content": "Hello there"},
            user([{"type": "text", "text": "And?"}]),
        ]
        async with client.chat.completions.stream(
            model="bot", messages=messages, stream_options={"include_usage": True}
        ) as stream:
            reply = await stream.get_final_completion()
        assert (reply.choices[0].message.content, reply.usage.total_tokens) == ("Fine, thanks.", 15)
        assert [each["content"] for each in model.requests[1]["messages"]] == ["Be brief.", "Hi", "Hello there", "And?"]
        assert [each.get("stream", False) for each in model.requests] == [False, True]
        reply = await client.chat.completions.create(model="other/echo", messages=[user("é")])
        assert reply.choices[0].message.content == '{"text": "é"}'


@pytest.mark.parametrize("stream", [False, True])
async def test_a_chat_answers_a_question_and_a_failure_is_an_error_that_is_not_retried(start, stream):
    async with start(agent("desk", DESK)) as hive, openai_client(hive) as client:

        async def chat(*messages, model="desk", client=client):
            reply = await client.chat.completions.create(model=model, messages=messages, stream=stream)
            return (
                "".join([each.choices[0].delta.content or "" async for each in reply])
                if stream
                else reply.choices[0].message.content
            )

        ada, bo = [[user("ask"), {"role": "assistant", "content": await chat(user("ask"))}] for _ in range(2)]
        for begun, name in ((ada, "Ada"), (bo, "Bo"), (ada, "Ada")):
            assert await chat(*begun, user(name)) == f"Hello, {name}."
        with pytest.raises(openai.BadRequestError, match="has had another answer"):
            await chat(*ada, user("Eve"))
        with pytest.raises(openai.APIError, match="None left"):
            await chat(user("fail"))
        assert len(await hive.audit(action="run")) == 3
        with pytest.raises(openai.NotFoundError, match="Did you mean `desk`"):
            await chat(user("Hi"), model="dsk")
        with pytest.raises(openai.BadRequestError, match="a chat of text, images and files"):
            await chat(user([{"type": "video"}]))
        with pytest.raises(openai.AuthenticationError):
            await chat(user("Hi"), client=openai_client(hive, "wrong"))


async def test_our_client(start):
    async with start(agent("desk", DESK)) as hive, hive.client() as client:
        result = await client.call("desk", {"a": 2}, task="add")
        assert (result, type(result["sum"])) == ({"sum": 3}, int)
        assert (await client.send("desk", "file")).files == {"a b.txt": b"A"}
        assert [(each.kind, each.text or each.result) async for each in client.stream("desk", "Hi")] == [
            ("progress", "Begun."),
            ("result", "Hi"),
        ]
        with pytest.raises(TaskFailed, match="OutOfStock: None left"):
            await client.call("desk", "fail")
        with pytest.raises(HiveletError, match=r"InputRequired: .* Your name\?"):
            await client.call("desk", "ask")
        run = await client.send("desk", "ask")
        assert (await client.answer(run, "Ada")).result == "Hello, Ada."
        assert (await client.cancel(await client.send("desk", "ask"))).state == "canceled"

        assert await client.register_schema("order.paid", {"required": ["n"]}) == 1
        assert (await client.list_schemas(), await client.get_schema("order.paid", 1)) == (
            {"order.paid": 1},
            {"required": ["n"]},
        )
        assert await client.publish("order.paid", {"n": 1}) == {}
        for wrong, reason in (
            (client.publish("order.paid", {}), "InvalidInput"),
            (client.send("desk", files={"a": "text"}), "InvalidInput"),
            (client.call("desk", {"n": 10**400}), "InvalidInput"),
            (client.call("nobody"), "NotFound"),
            (client.get("desk", "none"), "NotFound"),
        ):
            with pytest.raises(HiveletError, match=reason):
                await wrong
        async with hive.client("wrong") as stranger:
            with pytest.raises(HiveletError, match="Unauthenticated"):
                await stranger.call("desk")
