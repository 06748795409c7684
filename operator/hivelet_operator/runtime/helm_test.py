"""Implements `helm test`. It checks that an operator leads, the guardian answers, and a gateway reaches Redis."""

import asyncio
import ssl
import sys
from collections.abc import Awaitable, Callable

import aiohttp

from hivelet.errors import HiveletError, Reason
from hivelet.k8s.kube import Kube, KubeError
from hivelet_operator.pki.ca_bundle import authority_of
from hivelet_operator.pki.credentials import GATEWAY
from hivelet_operator.runtime.probes import ask_guardian
from hivelet_operator.settings import PlatformSettings

_TRIES = 20


async def operator(kube: Kube, platform: PlatformSettings) -> None:
    before = await kube.get("Lease", platform.namespace, "hivelet-operator")
    await asyncio.sleep(2.5)
    if await kube.get("Lease", platform.namespace, "hivelet-operator") == before:
        raise HiveletError(Reason.UNAVAILABLE, "Nobody renews the Lease.")


async def guardian(kube: Kube, platform: PlatformSettings) -> None:
    await ask_guardian(kube, platform)


async def gateway(kube: Kube, platform: PlatformSettings) -> None:
    authority = await authority_of(kube, platform.namespace, GATEWAY)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(2), raise_for_status=True) as session:
        await session.get(f"{platform.gateway_url}/readyz", ssl=ssl.create_default_context(cadata=authority))


async def _passes(check: Callable[[Kube, PlatformSettings], Awaitable[None]], kube: Kube) -> bool:
    for _ in range(_TRIES):
        try:
            await check(kube, PlatformSettings())
        except (HiveletError, KubeError, aiohttp.ClientError, TimeoutError) as error:
            problem = str(error) or type(error).__name__
            await asyncio.sleep(1)
        else:
            print(f"The {check.__name__} works.")
            return True
    print(f"The {check.__name__} does not work: {problem}")
    return False


async def main() -> bool:
    kube = Kube()
    passed = await asyncio.gather(*(_passes(check, kube) for check in (operator, guardian, gateway)))
    await kube.close()
    return all(passed)


if __name__ == "__main__":
    sys.exit(not asyncio.run(main()))
