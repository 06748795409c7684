"""What the operator costs the API server."""

import asyncio

from tests.e2e.operator_requests import operator_requests
from tests.support.manifests import ECHO, agent, policy, profile, resource, swarm
from tests.support.waiting import until

RECHECK_SECONDS = 30


async def test_reconciling_lists_nothing_and_an_idle_namespace_costs_no_request(space):
    async with operator_requests(space.name) as counted:
        await space.apply(agent("a", ECHO), swarm(), policy(), profile("http://model/v1"))
        await space.apply(resource("Run", "rare", agent="a", goal="Hi", schedule={"cron": "0 0 29 2 *"}))
        await space.apply(resource("Run", "once", agent="a", goal="Hi"))
        assert (await space.ended("once"))["status"] == "True"
        await space.reaches("swarm/team", status="True")
        busy = await counted()
        assert (busy["lists"], busy["writes"] > 0) == (0, True)

        async def is_quiet():
            # Only time shows that nothing happens. One more pass may follow the last change.
            await asyncio.sleep(RECHECK_SECONDS + 3)
            found = await counted()
            assert found["lists"] == 0
            return not any(found.values())

        await until(is_quiet, seconds=5 * RECHECK_SECONDS)
