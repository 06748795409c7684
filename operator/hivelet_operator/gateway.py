"""The operator's client of the gateway."""

from typing import Any

import aiohttp
from pydantic import BaseModel

from hivelet.capabilities.files import of_entry
from hivelet.capabilities.profiles import ModelProfile
from hivelet.errors import HiveletError, Reason
from hivelet.link.control import PATH, MeasureRequest, RunReport, RunRequest
from hivelet.resources.catalog import Catalog
from hivelet_operator.pods import TOKEN_FILE


class Gateway:
    def __init__(self, session: aiohttp.ClientSession, url: str) -> None:
        self._session = session
        self._url = url + PATH

    async def _request(self, method: str, path: str, body: BaseModel | None = None, **query: str) -> Any:
        headers = {"Authorization": f"Bearer {TOKEN_FILE.read_text().strip()}"}
        data = body.model_dump_json() if body else None
        try:
            async with self._session.request(
                method, self._url + path, data=data, headers=headers, params=query
            ) as reply:
                if reply.status == 413:
                    raise HiveletError(Reason.TOO_LARGE, "The request is too large for the gateway.")
                found = await reply.json()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise HiveletError(Reason.UNAVAILABLE, f"The gateway does not answer: {type(error).__name__}.") from None
        if not reply.ok:
            # Only these are verdicts on the request itself. All else is worth another try.
            raise HiveletError(
                found["reason"] if reply.status in (404, 422, 429) else Reason.UNAVAILABLE, found["message"]
            )
        return found

    async def namespaces(self) -> list[str]:
        return list(await self._request("GET", ""))

    async def publish(self, catalog: Catalog) -> None:
        await self._request("PUT", f"/{catalog.namespace}", catalog)

    async def unfinished(self, namespace: str) -> list[str]:
        return list(await self._request("GET", f"/{namespace}/runs"))

    async def submit(self, namespace: str, id: str, request: RunRequest) -> None:
        await self._request("PUT", f"/{namespace}/runs/{id}", request)

    async def measure(self, namespace: str, id: str, request: MeasureRequest) -> None:
        await self._request("PUT", f"/{namespace}/measurements/{id}", request)

    async def models(self, namespace: str) -> dict[str, ModelProfile]:
        return {each["model"]: of_entry(each) for each in await self._request("GET", f"/{namespace}/models")}

    async def report(self, namespace: str, tenant: str, id: str) -> RunReport:
        return RunReport.model_validate(await self._request("GET", f"/{namespace}/runs/{id}", tenant=tenant))

    async def cancel(self, namespace: str, id: str) -> None:
        await self._request("DELETE", f"/{namespace}/runs/{id}")
