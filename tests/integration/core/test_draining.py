"""A gateway that stops, or that comes back after an outage, costs no call its outcome."""

import asyncio

from hivelet.gateway.features.audit.store import AuditStore
from tests.support.engine import use
from tests.support.manifests import agent
from tests.support.waiting import until


async def calling(bench, crm):
    await bench.publish(agent("a", tools=["crm/*"], mcpServers=[crm.spec()]))
    await bench.submit()
    slow = asyncio.create_task(bench.perform(use(lease := await bench.take(), "crm/slow")))
    await until(crm.names)
    return lease, slow


async def test_a_gateway_that_stops_ends_its_calls_and_begins_none(bench, crm):
    lease, slow = await calling(bench, crm)
    draining = asyncio.create_task(bench.gateway.in_flight.drain(60))
    audited = len(await AuditStore(bench.engine.database).records(bench.catalog.tenant, 0, 100))
    late = asyncio.create_task(bench.perform(use(lease, "crm/refund", "1", amount=1)))
    await asyncio.wait([late], timeout=0.5)
    crm.gate.set()
    await draining
    assert ((await slow).value, crm.names(), late.done()) == ("At last.", ["slow"], False)
    assert len(await AuditStore(bench.engine.database).records(bench.catalog.tenant, 0, 100)) == audited
    late.cancel()


async def test_after_an_outage_a_call_in_flight_has_a_whole_lease(bench, crm):
    _, slow = await calling(bench, crm)
    engine, tenant = bench.engine, bench.catalog.tenant
    redis, key = engine.database.redis, engine.database.key(tenant, "calls")
    (place,) = await redis.zrange(key, 0, -1)
    # As Redis is after an outage: the claim is about to run out, and no gateway could renew it.
    now = (await redis.time())[0] * 1000
    await redis.zadd(key, {place: now + 2000})
    engine.health.healthy = False
    await until(lambda: engine.health.healthy)
    assert await redis.zscore(key, place) >= now + 15_000
    crm.gate.set()
    assert (await slow).value == "At last."
