"""Implements the operator's client of the gateway."""

import asyncio
import json
import ssl
import time
from collections.abc import Mapping
from typing import Any

import aiohttp
from pydantic import BaseModel

from hivelet.capabilities.files import of_entry
from hivelet.capabilities.profiles import ModelProfile
from hivelet.errors import HiveletError, Reason
from hivelet.protocol.operator import (
    OPERATOR_PATH,
    MeasureRequest,
    RetireRequest,
    RunReport,
    RunRequest,
    SkillArchives,
    ToolServerCheck,
    ToolServerReport,
    WebhookRequest,
)
from hivelet.protocol.versions import CodeVersion, OldVersion, Rollout, StoredVersions
from hivelet.resources.catalog import Catalog
from hivelet_operator.render.pods import TOKEN_FILE

_QUIET_SECONDS = 5
_LONG_POLL = aiohttp.ClientTimeout(connect=3, sock_read=25)


class GatewayClient:
    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self.known = asyncio.Event()
        self._quiet: dict[str, str] = {}
        self._quiet_until = 0.0

    def configure(self, session: aiohttp.ClientSession, url: str, trust: ssl.SSLContext) -> None:
        """Sets the gateway's address and CA. Call it again whenever the gateway's CA changes."""
        self._session, self._url, self._trust = session, url + OPERATOR_PATH, trust
        self.known.set()

    async def _request(
        self, method: str, path: str, body: object = None, timeout: aiohttp.ClientTimeout | None = None
    ) -> Any:
        headers = {"Authorization": f"Bearer {TOKEN_FILE.read_text().strip()}"}
        data = body.model_dump_json() if isinstance(body, BaseModel) else json.dumps(body)
        try:
            async with self._session.request(
                method,
                self._url + path,
                data=data,
                headers=headers,
                ssl=self._trust,
                timeout=timeout or self._session.timeout,
            ) as reply:
                if reply.status == 413:
                    raise HiveletError(Reason.TOO_LARGE, "The request is too large for the gateway.")
                found = await reply.json()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise HiveletError(Reason.UNAVAILABLE, f"The gateway does not answer: {type(error).__name__}.") from None
        if not reply.ok:
            # Only these errors are about the request itself. Any other error is worth a retry.
            is_definite = reply.status in (404, 422, 429) or found["reason"] == Reason.STORE_FULL
            raise HiveletError(found["reason"] if is_definite else Reason.UNAVAILABLE, found["message"])
        return found

    async def namespaces(self) -> list[str]:
        return list(await self._request("GET", ""))

    async def quiet_version(self, namespace: str) -> str | None:
        """Returns the version of a namespace's catalog, if nothing has happened in that namespace for a while."""
        if time.monotonic() > self._quiet_until:
            self._quiet = await self._request("GET", "/-/quiet")
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
        return self._quiet.get(namespace)

    async def publish(self, catalog: Catalog) -> None:
        here = {"cluster": self._cluster, "uid": catalog.tenant}
        await self._request("PUT", f"/{catalog.namespace}", catalog.model_copy(update=here))

    async def unfinished(self, namespace: str) -> list[str]:
        return list(await self._request("GET", f"/{namespace}/runs?cluster={self._cluster}"))

    async def submit(self, namespace: str, id: str, request: RunRequest) -> None:
        await self._request("PUT", f"/{namespace}/runs/{id}", request)

    async def measure(self, namespace: str, id: str, request: MeasureRequest) -> None:
        await self._request("PUT", f"/{namespace}/measurements/{id}", request)

    async def models(self, namespace: str) -> dict[str, ModelProfile]:
        return {each["model"]: of_entry(each) for each in await self._request("GET", f"/{namespace}/models")}

    async def refused_models(self, namespace: str) -> dict[str, tuple[str, str]]:
        """Returns a reason and a message for each profile whose every call the gateway would refuse."""
        return dict(await self._request("GET", f"/{namespace}/refused-models"))

    async def report(self, namespace: str, id: str) -> RunReport:
        return RunReport.model_validate(await self._request("GET", f"/{namespace}/runs/{id}"))

    async def cancel(self, namespace: str, id: str) -> None:
        await self._request("DELETE", f"/{namespace}/runs/{id}")

    async def needed(self, namespace: str, known: Mapping[str, int], *, may_rest: bool) -> dict[str, int]:
        """Returns the replicas that each scaling agent needs.

        The gateway waits for them to differ from `known`: briefly, or for minutes if `may_rest` and all are idle.
        """
        path = f"/{namespace}/demand{'?rest' * may_rest}"
        if (found := await self._request("POST", path, known, _LONG_POLL)) is None:
            raise HiveletError(Reason.UNAVAILABLE, "The gateway cannot reach Redis.")
        return dict(found)

    async def versions(self, namespace: str, rollout: Rollout) -> StoredVersions:
        return StoredVersions.model_validate(await self._request("PUT", f"/{namespace}/versions", rollout))

    async def missing_skills(self, namespace: str) -> list[str]:
        """Returns the digests of the published catalog's skills whose archives the gateway lacks."""
        return list(await self._request("PUT", f"/{namespace}/skills", SkillArchives()))

    async def roll_out(
        self, namespace: str, current: Mapping[str, CodeVersion], running: list[str]
    ) -> list[OldVersion]:
        """Stores each Agent's current version, and returns the old versions that tasks are still on."""
        rollout = Rollout(current={name: each.id for name, each in current.items()}, running=running)
        stored = await self.versions(namespace, rollout)
        # The versions are sent one at a time, because each may be a mebibyte in size.
        for name in stored.missing:
            stored = await self.versions(namespace, rollout.model_copy(update={"new": {name: current[name]}}))
        return stored.old

    async def supply_skills(self, namespace: str, archives: Mapping[str, bytes]) -> None:
        """Sends the gateway those archives of the published catalog's skills that it lacks. The keys are digests."""
        for digest in archives.keys() & await self.missing_skills(namespace):
            await self._request("PUT", f"/{namespace}/skills", SkillArchives(archives=[archives[digest]]))

    async def check_tool_server(self, namespace: str, name: str, check: ToolServerCheck) -> ToolServerReport | None:
        """Returns the gateway's newest report on a ToolServer, or None while its first check is under way."""
        found = await self._request("POST", f"/{namespace}/tool-servers/{name}", check)
        return ToolServerReport.model_validate(found) if found else None

    async def retire(self, namespace: str, pods: list[str], most: int) -> list[str]:
        """Returns up to `most` of the pods that are idle. The gateway gives those pods no further task."""
        return list(await self._request("POST", f"/{namespace}/retirements", RetireRequest(pods=pods, most=most)))

    async def block(self, namespace: str, pools: Mapping[str, tuple[str, str] | None]) -> None:
        """Reports the reason and message for each pool that cannot start a worker. None clears a pool's report."""
        await self._request("POST", f"/{namespace}/holdups", pools)

    async def notify(self, namespace: str, notice: WebhookRequest) -> str | None:
        """Asks the gateway to send a webhook, and returns what went wrong, if anything did."""
        problem: str | None = await self._request("POST", f"/{namespace}/notices", notice)
        return problem
