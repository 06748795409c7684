"""Runs whose worker, gateway or Redis is killed."""

import asyncio
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
import yaml
from redis.asyncio import Redis

from hivelet import HiveletError
from hivelet.protocol.worker.link import HEARTBEAT_SECONDS
from tests.support.manifests import ROOT, agent
from tests.support.separate_processes import separate_processes
from tests.support.waiting import until

LARGE = {"item": "hive", "total": 300, "card": "good"}
DECLINED = {**LARGE, "card": "expired"}
# A point is `before` a request reaches the gateway, `during` its wait, or `after` it is done but unanswered.
POINTS = {
    "before commit charge": LARGE,
    "after commit charge": LARGE,
    "before ask question": LARGE,
    "during ask question": LARGE,
    "after park": LARGE,
    "before publish order.shipped": LARGE,
    "after publish order.shipped": LARGE,
    "before finish": LARGE,
    "after commit reserve": DECLINED,
    "before commit undo": DECLINED,
    "after commit undo": DECLINED,
}
BOOKS = {"charge": "charged", "reserve": "reserved", "undo": "released"}


@pytest.mark.timeout(240)
@pytest.mark.parametrize("victim", ["worker", "gateway", "redis"])
async def test_an_order_ends_right_whatever_dies_at_any_point(victim):
    with tempfile.TemporaryDirectory() as scratch:
        text = (ROOT / "examples/orders/orders.yaml").read_text().replace("/tmp/hivelet-orders", scratch)
        async with separate_processes(Path(scratch), *yaml.safe_load_all(text)) as hive:
            kill = {
                "worker": partial(hive.kill_worker, "orders"),
                "gateway": hive.start_gateway,
                "redis": hive.start_redis,
            }
            for point, order in POINTS.items():
                await place(hive, point, order, kill[victim])


async def place(hive, point, order, kill):
    hive.passed.clear()
    killed, before = [], set(hive.folder.iterdir())

    async def fault():
        await kill()
        killed.append(True)

    async def step():
        with suppress(HiveletError, FileNotFoundError):
            run = await hive.client().get("orders", id)
            if run.question and "after park" in hive.passed:
                run = await hive.client().answer(run, "yes")
            return run.state in ("completed", "failed") and run

    # The last order's receipt passes the same points, and would take this order's fault.
    async with Redis(unix_socket_path=f"{hive.folder}/socket") as redis:

        async def idle():
            return not await redis.keys("*:leases")

        await until(idle)
    hive.faults[point] = fault
    try:
        await hive.client().send("orders", order, wait=False)
    except HiveletError:
        if point in hive.faults:
            raise
    # The fault may take the reply with it, and the books have the id too.
    (books,) = await until(lambda: [new for new in set(hive.folder.iterdir()) - before if len(new.name) == 32])
    id = books.name
    run = await until(step, every=0.1)
    await until(lambda: killed)

    asked = {entry.name: entry.read_text().count("asked") for entry in books.iterdir()}
    if order is LARGE:
        assert (run.result, sorted(asked)) == ("Shipped hive.", ["charged", "reserved"]), point
        await until(lambda: "after commit write" in hive.passed)
        assert hive.passed.count("after commit write") == 1, point
    else:
        assert (run.error.reason, sorted(asked)) == ("Declined", ["released", "reserved"]), point
    # A step runs again only if its worker died before its result was recorded.
    recorded = hive.passed[: hive.passed.index(point) + 1]
    for name, entry in BOOKS.items():
        at_risk = f"after commit {name}" not in recorded and "commit" in point
        assert asked.get(entry, 1) <= 1 + at_risk, (point, asked)


WAITS = """
@agent.task
async def main(ctx):
    note(os.getpid())
    await gate("go")
    return len(Path(os.environ["MARKS"], "notes").read_text().splitlines())
"""


async def test_a_worker_that_is_slow_to_come_back_after_a_long_outage_keeps_its_task():
    with tempfile.TemporaryDirectory() as scratch:
        async with separate_processes(Path(scratch), agent("a", WAITS)) as hive:
            run = await hive.client().send("a", "Wait.", wait=False)
            started = hive.folder / "notes"
            worker = psutil.Process(int(await until(lambda: started.exists() and started.read_text())))
            worker.suspend()
            await hive.gateways["a"].kill()
            async with Redis(unix_socket_path=f"{scratch}/socket") as redis:
                (leases,) = await redis.keys("*:leases")
                await redis.zadd(leases, dict.fromkeys(await redis.zrange(leases, 0, -1), 0))
                await hive.start_gateway()
                await asyncio.sleep(2 * HEARTBEAT_SECONDS)
                held = await redis.zcard(leases)
            worker.resume()
            assert held == 1
            (hive.folder / "go").touch()

            async def result():
                return (await hive.client().get("a", run.id)).result

            assert await until(result) == 1
