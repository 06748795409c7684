import pytest

from hivelet import HiveletError
from hivelet.guardian.grants import CallerInfo
from tests.support.a2a import connected, send
from tests.support.manifests import agent, profile, within
from tests.support.separate_processes import TOKEN, separate_processes
from tests.support.waiting import until

PARROT = agent(
    "parrot",
    """
    @agent.task
    async def main(ctx, text: str):
        if text == "fail":
            raise ValueError("No.")
        turns = await ctx.session.update("turns", lambda turns: turns + 1, 0)
        said = [each["content"] for each in await ctx.session.history() if each["role"] == "user"]
        return f"{ctx.user} {turns} {' '.join([*said, text])}"
    """,
)


async def refusal(call):
    with pytest.raises(HiveletError) as raised:
        await call
    return str(raised.value)


async def test_a_session_is_created_resumed_rotated_and_ended(start):
    async with start(PARROT) as hive, hive.client() as client:
        session = await client.start_session("parrot", user="ada")
        assert await client.call("parrot", "one", session=session) == "ada 1 one"
        assert (await client.send("parrot", "fail", session=session)).state == "failed"
        assert [each.result async for each in client.stream("parrot", "two", session=session.token)] == [
            "ada 2 one fail two"
        ]
        rotated = await client.rotate_session(session)
        assert (rotated.context_id, rotated.history[-1]) == (
            session.context_id,
            {"role": "assistant", "content": "ada 2 one fail two"},
        )
        assert "unknown" in await refusal(client.resume_session(session))
        assert "not the session's" in await refusal(client.call("parrot", "x", session=rotated, user="bob"))

        async with connected(f"{hive.started.url}/a2a/default/parrot", hive.started.tokens.user_token) as a2a:
            same = await send(a2a, "three", context_id=session.context_id, metadata={"user": "ada"})
            other = await send(a2a, "four", context_id=session.context_id, metadata={"user": "bob"})
        assert [each.artifacts[0].parts[0].text for each in (same, other)] == ["ada 3 one fail two three", "bob 1 four"]

        redis = hive.started.gateway.engine.database.redis
        await redis.config_set("rdbcompression", "no")
        stored = b"".join([key + await redis.dump(key) for key in await redis.keys()])
        assert b"ada 2 one fail two" in stored
        assert not any(each.token[3:].encode() in stored for each in (session, rotated))
        assert rotated.token not in repr(rotated)

        await client.end_session(rotated)
        again = await client.start_session("parrot", user="ada", context_id=session.context_id)
        assert await client.call("parrot", "five", session=again) == "ada 1 five"


async def test_an_unknown_expired_or_other_callers_token_gets_one_error(start):
    async with (
        start(PARROT, agent("other", PARROT["spec"]["code"]["inline"]), within("next", PARROT)) as hive,
        hive.client() as client,
    ):
        task_config, mine = await client.start_session("parrot", idle_seconds=1), await client.start_session("parrot")
        redis = hive.started.gateway.engine.database.redis

        async def expired():
            return len(await redis.keys("*:session:*")) == len(await redis.keys("*:context:*")) == 1

        await until(expired)
        eve = hive.started.tokens.keyring.issue_person_token(CallerInfo(name="eve"))
        async with hive.client(eve) as stranger, hive.client(namespace="next") as neighbour:
            errors = {await refusal(client.call("other", "hi", session=mine))}
            for who, token in (
                (client, "hs_made-up"),
                (client, "\u00e9\r\n"),
                (client, ""),
                (client, task_config),
                (stranger, mine),
                (neighbour, mine),
            ):
                errors.add(await refusal(who.call("parrot", "hi", session=token)))
                errors |= {
                    await refusal(act(token)) for act in (who.resume_session, who.rotate_session, who.end_session)
                }
        assert errors == {
            "NotFound: That session is unknown, has expired, or is not this caller's at this agent. Start a new one."
        }
        assert (await client.resume_session(mine)).history == []
        await client.start_session("parrot", context_id=mine.context_id, idle_seconds=1)
        assert min([await redis.ttl(key) for key in await redis.keys("*:context:*")]) > 3_600
        assert "idleSeconds" in await refusal(client.start_session("parrot", idle_seconds=0))


async def test_a_follow_up_works_on_another_replica_after_everything_restarted(tmp_path):
    async with separate_processes(tmp_path, PARROT) as hive:
        async with connected(f"{hive.url()}/a2a/default/parrot", TOKEN) as a2a:
            first = await send(a2a, "one")
        session = await hive.client().start_session("parrot", context_id=first.context_id)
        await hive.start_redis()
        await hive.kill_worker("parrot")
        await hive.start_gateway("b")
        assert await hive.client("b").call("parrot", "two", session=session) == "None 2 one two"


async def test_a_prompt_that_is_shortened_leaves_the_stored_conversation_whole(start, model):
    model.script = lambda request: "Fine."
    small = profile(model.url, model={"parameters": {"max_tokens": 100}}, contextTokens=600)
    async with start(agent("chat", instructions="Be brief."), small) as hive, hive.client() as client:
        session = await client.start_session("chat")
        for turn in range(8):
            await client.call("chat", f"{turn} " + "word " * 100, session=session)
        system, first, *_ = (each["content"] for each in [*model.requests[-1]["messages"], {"content": ""}])
        assert (system, first.startswith("[A summary"), "0 word" in str(model.requests[-1])) == (
            "Be brief.",
            True,
            False,
        )
        assert len((await client.resume_session(session)).history) == 16
