"""Streams a stored file as a reply."""

from collections.abc import AsyncIterator
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from hivelet.gateway.http.request_limits import TRANSFER_BYTES, RequestLimits
from hivelet.protocol.files import File


async def download_of(file: File, parts: AsyncIterator[bytes]) -> Response:
    await RequestLimits.current().reserve_for_reply(min(2 * file.size, TRANSFER_BYTES))
    # The first part is read before the status is sent, so that a bucket outage can still become an error status.
    first = await anext(parts)

    async def contents() -> AsyncIterator[bytes]:
        yield first
        async for content in parts:
            yield content

    headers = {"Content-Length": str(file.size), "ETag": f'"{quote(file.digest)}"', "X-Content-Type-Options": "nosniff"}
    return StreamingResponse(contents(), headers=headers, media_type="application/octet-stream")
