"""A gateway starts only on a store that can hold the state and will keep it. `doctor` says the same."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from hivelet import HiveletError
from hivelet.gateway.core.engine import Engine, EngineConfig
from tests.support.cli import hivelet
from tests.support.manifests import agent, write
from tests.support.servers.stores import DURABLE, REDIS, store

EVICTING = ("--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru")


@asynccontextmanager
async def engine_on(url, *accepted):
    engine = Engine(EngineConfig(url, accepted_losses=accepted))
    try:
        yield engine
    finally:
        await engine.database.close()


async def refusals(folder, url):
    """What a cluster's gateway, `dev` and `doctor` each say."""
    settings = dict.fromkeys(("RETENTION_SECONDS", "AUDIT_RECORDS", "QUEUED_TASKS", "DRAIN_SECONDS", "KEYS"), "5")
    settings |= {"REDIS_URL": url, "OPERATOR_ACCOUNT": "a:b", "ALLOWED_HOSTS": "[]"}
    settings |= {"CERTIFICATE": "tls", "TLS_ONLY": "false"}
    write(folder, agent("a", "@agent.task\nasync def main(ctx): pass"))
    options = {"cwd": folder, "env": {"HIVELET_REDIS_URL": url}}
    gateway, dev, doctor = await asyncio.gather(
        hivelet("serve", "gateway", env={f"HIVELET_{name}": value for name, value in settings.items()}),
        hivelet("dev", "--port", 0, **options),
        hivelet("doctor", "--json", **options),
    )
    assert all(each.status and "Traceback" not in each.err for each in (gateway, dev, doctor))
    found = [each for each in map(json.loads, doctor.out.splitlines()) if each["check"] == "redis"]
    assert {each["level"] for each in found} == {"fail"}
    return gateway.err, dev.err, " ".join(each["message"] for each in found)


async def test_a_redis_that_would_lose_data_is_refused_at_the_start_and_by_doctor(tmp_path):
    async with store(tmp_path, *EVICTING) as url:
        for said in await refusals(tmp_path, url):
            assert "`appendonly yes`" in said
            assert "`maxmemory-policy noeviction`" in said


async def test_each_loss_is_accepted_by_its_own_name(tmp_path):
    async with store(tmp_path, *EVICTING) as url:
        for accepted, other in (("eviction", "noAppendOnlyFile"), ("noAppendOnlyFile", "eviction")):
            async with engine_on(url, accepted) as engine:
                with pytest.raises(HiveletError, match=f"add `{other}`"):
                    await engine.health.check()
                assert await engine.database.redis.keys() == []
        async with engine_on(url, "eviction", "noAppendOnlyFile") as engine:
            await engine.health.check()
            assert [each.fatal for each in await engine.health.problems()] == [False, False]


async def test_a_server_that_will_not_tell_is_taken_at_its_operators_word(tmp_path):
    acl = "--user default on nopass ~* &* +@all -info -config".split()
    async with store(tmp_path, *acl) as url, engine_on(url) as engine:
        assert await engine.health.problems() == []


async def test_a_running_gateway_outlives_a_change_of_the_settings_and_logs_it(tmp_path, caplog):
    async with store(tmp_path, *DURABLE) as url, engine_on(url) as engine:
        await engine.health.check()
        await engine.database.redis.config_set("appendfsync", "everysec")
        assert [(each.fatal, "power cut" in each.message) for each in await engine.health.problems()] == [(False, True)]
        await engine.database.redis.config_set("maxmemory-policy", "allkeys-lru")
        await engine.health.check()
    assert "evicts keys" in caplog.text


async def test_a_server_that_is_too_old_is_refused(tmp_path):
    async with store(tmp_path, *DURABLE, package="redis-server=7.2") as url, engine_on(url) as engine:
        with pytest.raises(HiveletError, match=r"Redis 7\.2\S* is too old"):
            await engine.health.check()


async def test_a_user_who_may_not_use_the_vector_sets_is_refused(tmp_path):
    acl = "--user default on nopass ~* &* +@all -vcard".split()
    async with store(tmp_path, *DURABLE, *acl, package=REDIS) as url, engine_on(url) as engine:
        with pytest.raises(HiveletError, match="may not use vector sets"):
            await engine.health.check()
