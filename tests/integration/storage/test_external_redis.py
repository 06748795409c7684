"""Redis as a platform team runs it: behind TLS, ACLs and Sentinel, sharded, full, down, or of another version."""

import asyncio
import re
from contextlib import AsyncExitStack, nullcontext, suppress

import httpx
import pytest
from redis.asyncio import Redis

from hivelet import HiveletError
from hivelet.gateway.storage.client import Sentinels
from hivelet.local.redis import find_server
from hivelet_operator.pki.certificates import for_service
from tests.support.backups import restored
from tests.support.cli import finished, started
from tests.support.manifests import ROOT, agent, within
from tests.support.servers.programs import free_port, server
from tests.support.servers.redis_cluster import redis_cluster
from tests.support.waiting import until

TWO_STEPS = """
agent.schema("order.paid", {"type": "object"})

@agent.task
async def main(ctx, text: str):
    await ctx.step(note, f"first {text}")
    await gate("go")
    (ctx.files / "outputs/done.txt").write_text(text)
    await ctx.step(note, f"second {text}")
    return text
"""
STEPS = agent("a", TWO_STEPS, events={"publish": ["order.paid"]})
ACL = re.search(r"ACL SETUSER (hivelet .*)", (ROOT / "docs/guides/run-in-production.md").read_text())[1]


async def test_a_run_outlives_the_master_behind_tls_acls_and_sentinel(start, configure, monkeypatch, tmp_path):
    for name, content in {**for_service("redis", "test"), "password": b"dummy-one\n", "sentinel": b"dummy-s"}.items():
        (tmp_path / name).write_bytes(content)
    tls = f"port 0\nbind 127.0.0.1\ntls-replication yes\ntls-auth-clients no\ntls-ca-cert-file {tmp_path}/ca.crt\n"
    tls += f"tls-cert-file {tmp_path}/tls.crt\ntls-key-file {tmp_path}/tls.key\n"
    data = (
        "requirepass dummy-admin\nmasterauth dummy-admin\nrepl-diskless-sync-delay 0\nreplica-announce-ip localhost\n"
    )
    data += f"appendonly yes\nuser {ACL.replace('PASSWORD', 'dummy-one')}\n"
    master, _, sentinel = ports = [free_port() for _ in range(3)]
    watching = ["resolve-hostnames yes", "announce-hostnames yes", f"monitor Main localhost {master} 1"]
    watching += ["auth-pass Main dummy-admin", "down-after-milliseconds Main 1000", "failover-timeout Main 5000"]
    own = [
        data,
        f"{data}replicaof localhost {master}\n",
        "requirepass dummy-s\n" + "".join(f"sentinel {line}\n" for line in watching),
    ]

    async with AsyncExitStack() as stack:
        children, clients = [], []
        for port, text in zip(ports, own, strict=True):
            (path := tmp_path / f"{port}.conf").write_text(f"{tls}tls-port {port}\n{text}")
            command = [await find_server(print), path, *(["--sentinel"] if port == sentinel else [])]
            if port == sentinel:

                async def replicating():
                    return (await clients[1].info("replication"))["master_link_status"] == "up"

                await until(replicating)
            children.append(await stack.enter_async_context(server(tmp_path / str(port), port, *command)))
            client = Redis(
                host="localhost", port=port, password="dummy-admin", ssl=True, ssl_ca_certs=tmp_path / "ca.crt"
            )
            clients.append(await stack.enter_async_context(client))
        monkeypatch.setenv("HIVELET_REDIS_URL", f"rediss://hivelet@Main/0?ssl_ca_certs={tmp_path}/ca.crt")
        sentinels = Sentinels([f"localhost:{free_port()}", f"localhost:{sentinel}"], tmp_path / "sentinel")
        configure(redis_password_file=tmp_path / "password", sentinels=sentinels)
        monkeypatch.setattr("hivelet.local.platform._own", lambda folder: nullcontext("hivelet"))

        async with start(STEPS) as hive, hive.client() as client:
            run = await client.send("a", "one", wait=False)
            await hive.noted("first one")

            async def replicated():
                return await clients[1].keys("*:answers:*")

            await until(replicated)
            await clients[1].execute_command("ACL", "SETUSER", "hivelet", "resetpass", ">dummy-two")
            assert await clients[0].acl_log() == []
            await children[0].kill()
            (tmp_path / "password").write_text("dummy-two")
            hive.open("go")

            async def ended():
                with suppress(HiveletError):
                    return (await client.get("a", run.id)).result

            assert await until(ended, every=0.2) == "one"
            assert await client.call("a", "two") == "two"
            assert hive.notes().count("first one") == 1
            assert await clients[1].acl_log() == []


async def test_a_redis_cluster_spreads_the_namespaces_and_a_run_outlives_its_node(start, monkeypatch, tmp_path):
    names = ["red", "blue", "default"]
    async with redis_cluster(tmp_path, "--user", *ACL.replace("PASSWORD", "dummy").split()) as shards:
        monkeypatch.setenv("HIVELET_REDIS_URL", f"redis+cluster://hivelet:dummy@127.0.0.1:{shards[0].port}")
        monkeypatch.setattr("hivelet.local.platform._own", lambda folder: nullcontext("hivelet"))
        async with start(*(within(name, STEPS) for name in names)) as hive, AsyncExitStack() as stack:
            clients = {name: await stack.enter_async_context(hive.client(namespace=name)) for name in names}
            runs = {name: await client.send("a", name, wait=False) for name, client in clients.items()}

            async def each_node_has_a_journal():
                return [len(await each.redis.keys("*:answers:*")) for each in shards] == [1, 1, 1]

            await until(each_node_has_a_journal)
            await shards[0].child.kill()
            await shards[0].again()
            hive.open("go")

            async def results():
                with suppress(HiveletError):
                    return [(await clients[name].get("a", run.id)).result for name, run in runs.items()] == names

            await until(results, every=0.2)
            assert await asyncio.gather(*(clients["red"].call("a", "more") for _ in range(80))) == ["more"] * 80
            assert [hive.notes().count(f"first {name}") for name in names] == [1, 1, 1]
            saved = [frame async for frame in hive.started.gateway.administration.backup("red")]
            tenant = await restored(hive.started.gateway, saved, "red")
            assert (await hive.started.gateway.engine.runs.view(tenant, runs["red"].id)).outcome.value == "red"
            assert await hive.started.gateway.engine.database.memory() > (10**6, 0)
            assert [await each.redis.acl_log() for each in shards] == [[], [], []]


@pytest.mark.processes
@pytest.mark.own_redis
async def test_a_full_redis_refuses_new_work_and_finishes_what_it_has(start):
    async with start(STEPS) as hive, hive.client() as client, httpx.AsyncClient() as http:
        redis, run = hive.started.gateway.engine.database.redis, await client.send("a", "one", wait=False)
        await hive.noted("first one")
        await redis.config_set("maxmemory", 1)
        with pytest.raises(HiveletError, match="StoreFull: Redis is full"):
            await client.send("a", "two")
        reply = await send(http, hive, "three")
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")

        # A new worker registers, a new catalog is stored, and the run goes on.
        await hive.publish(STEPS, agent("b", suspend=True))
        hive.worker("a").kill()
        hive.open("go")
        assert (await hive.result(run.id)).result == "one"
        assert await hive.files(run.id) == {"done.txt": b"one"}
        await redis.config_set("maxmemory", 0)
        assert (await send(http, hive, "three")).json()["result"]["task"]["status"]["state"] == "TASK_STATE_COMPLETED"
        assert [note for note in hive.notes() if "two" in note or "three" in note] == ["first three", "second three"]


def send(http, hive, text):
    message = {"messageId": text, "role": "ROLE_USER", "parts": [{"text": text}]}
    return http.post(
        f"{hive.started.url}/a2a/default/a",
        json={"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}},
        headers={"Authorization": f"Bearer {hive.started.tokens.user_token}", "A2A-Version": "1.0"},
        timeout=30,
    )


async def test_a_send_while_redis_stops_gets_an_error_to_retry_and_runs_once(start, monkeypatch, tmp_path):
    port = free_port()
    command = [
        await find_server(print),
        "--port",
        port,
        "--bind",
        "127.0.0.1",
        "--appendonly",
        "yes",
        "--appendfsync",
        "always",
    ]
    monkeypatch.setenv("HIVELET_REDIS_URL", f"redis://127.0.0.1:{port}")
    async with server(tmp_path / "redis", port, *command) as redis, start(STEPS) as hive, httpx.AsyncClient() as http:
        sending = asyncio.create_task(send(http, hive, "one"))
        await hive.noted("first one")
        await redis.kill()
        for reply in (await send(http, hive, "two"), await sending):
            assert (reply.status_code, reply.json()["reason"], reply.headers["Retry-After"]) == (
                503,
                "Unavailable",
                "1",
            )
        assert (await http.get(f"{hive.started.url}/readyz")).status_code == 503
        async with server(tmp_path / "redis", port, *command):
            hive.open("go")

            async def answered():
                return (await send(http, hive, "one")).is_success

            await until(answered, every=0.2)
        assert hive.notes().count("second one") == 1


async def test_a_gateway_refuses_a_format_that_it_cannot_read(tmp_path):
    port = free_port()
    async with (
        server(tmp_path, port, await find_server(print), "--port", port, "--bind", "127.0.0.1", "--appendonly", "yes"),
        Redis(port=port, host="127.0.0.1") as redis,
    ):
        await redis.set("hivelet:format", "2")
        settings = dict.fromkeys(("RETENTION_SECONDS", "AUDIT_RECORDS", "QUEUED_TASKS", "DRAIN_SECONDS", "KEYS"), "5")
        settings |= {"REDIS_URL": f"redis://127.0.0.1:{port}", "OPERATOR_ACCOUNT": "a:b", "ALLOWED_HOSTS": "[]"}
        settings |= {"CERTIFICATE": "tls", "TLS_ONLY": "false"}
        async with started(
            "serve", "gateway", env={f"HIVELET_{name}": value for name, value in settings.items()}
        ) as process:
            done = await finished(process)
        assert done.status == 1
        assert done.err.strip().endswith("Redis holds format 2, and this version reads 1. Upgrade Hivelet.")
        assert "Traceback" not in done.err
        assert await redis.keys() == [b"hivelet:format"]


@pytest.mark.own_redis
@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        ("CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
        ("REPLICAOF 127.0.0.1 {port}", "REPLICAOF NO ONE"),
    ],
)
async def test_a_redis_that_takes_no_writes_is_sat_out(start, fault, cure):
    async with start(STEPS) as hive:
        engine, run = hive.started.gateway.engine, await hive.submit("a", {"text": "one"})
        await hive.noted("first one")
        await engine.database.redis.execute_command(*fault.format(port=free_port()).split())
        await until(lambda: not engine.health.healthy)
        await engine.database.redis.execute_command(*cure.split())
        hive.open("go")
        assert (await hive.result(run)).result == "one"
