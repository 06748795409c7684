"""Passes a set of installed packages from its installer's pod to a worker, which may have no other network."""

import re
from collections.abc import AsyncIterator

import httpx2
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from hivelet.errors import HiveletError
from hivelet.gateway.auth.identity import Access, WorkerIdentity, identify
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.http.request_limits import RequestLimits
from hivelet.gateway.outbound.egress import Egress
from hivelet.gateway.outbound.reply_limits import PACKAGES
from hivelet.protocol.credentials.signing import SERVICE_CLAIM
from hivelet.protocol.services import INSTALLER_PORT
from hivelet.resources.spec.packages import installer_name

_SILENCE_SECONDS = 60


def routes(access: Access, catalogs: Catalogs, egress: Egress) -> list[Route]:
    async def download(request: Request) -> Response:
        worker, id = await identify(request, access), request.path_params["id"]
        if not (isinstance(worker, WorkerIdentity) and re.fullmatch("[0-9a-f]{1,64}", id)):
            raise HTTPException(403, "Only a worker may download its own packages.")
        if not worker.belongs_to(await catalogs.get(worker.namespace)):
            raise HTTPException(403, "The Agent does not have this ServiceAccount.")
        await RequestLimits.current().for_namespace(namespace := worker.namespace)
        service, own = installer_name(worker.pool.owner, id), egress.to_own_services
        transport = own.transport(namespace, "The installer", PACKAGES)
        http = own.client(transport, {"namespace": namespace, SERVICE_CLAIM: service}, {}, _SILENCE_SECONDS)
        try:
            url = await own.checked(own.own_address(service, INSTALLER_PORT), namespace)
            reply = (await http.send(http.build_request(request.method, url), stream=True)).raise_for_status()
        except (HiveletError, httpx2.HTTPError):
            await http.aclose()
            raise HTTPException(503, "The packages are not installed yet.") from None

        async def pieces() -> AsyncIterator[bytes]:
            try:
                transport.count_anew()
                async for piece in reply.aiter_raw():
                    yield piece
                    transport.count_anew()
            finally:
                await http.aclose()

        return StreamingResponse(pieces(), media_type="application/gzip")

    return [Route("/packages/{id}", download)]
