"""Files that are too large for a message: a caller's way up, and a run's way down. Both are streamed."""

import re
from collections.abc import AsyncIterator
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from hivelet import limits
from hivelet.engine.runs import Runs, RunView, unknown_run
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.gateway.doors import Platform
from hivelet.gateway.identity import Visitor
from hivelet.gateway.intake import TRANSFER_BYTES, Intake
from hivelet.link.records import UPLOAD_ID, check_file_size


def path_of(namespace: str, view: RunView, file: str) -> str:
    return f"/files/{namespace}/{view.target}/{view.id}/{quote(file)}"


def upload_in(url: str) -> str | None:
    found = re.search(rf"/files/[^/]+/[^/]+/({UPLOAD_ID})$", url)
    return found and found[1]


def routes(platform: Platform) -> list[Route]:
    store = platform.engine.files

    async def upload(request: Request, visitor: Visitor) -> object:
        await visitor.must(name := request.path_params["name"], "call")
        check_file_size("The file", int(request.headers.get("Content-Length", 0)), store.file_bytes)
        Intake.present().kind = "file"
        id = await Runs(platform.engine, visitor.catalog).receive(name, visitor.caller.origin, request.stream())
        return {"url": str(request.url.replace(path=f"{request.url.path}/{id}", query=""))}

    async def download(request: Request) -> Response:
        visitor, (name, run, path) = (
            await platform.visitor(request),
            map(request.path_params.get, ("name", "run", "path")),
        )
        view = await Runs(platform.engine, visitor.catalog).find(str(run))
        if not (view and view.target == name and await visitor.may_have(view.caller, view.target, "read", "approve")):
            raise unknown_run()
        if (file := view.files.get(str(path))) is None:
            raise HiveletError(Reason.NOT_FOUND, f"The run has no file `{path}`. {suggest(str(path), view.files)}")
        run, view = view.id, None
        await Intake.present().will_reply(min(2 * file.size, TRANSFER_BYTES))
        parts = store.read(visitor.catalog.tenant, run, {str(path): file})
        # Before the status goes out, so that a bucket that is down gets an error of its own.
        _, first = await anext(parts)

        async def contents() -> AsyncIterator[bytes]:
            yield first
            async for _, content in parts:
                yield content

        headers = {
            "Content-Length": str(file.size),
            "ETag": f'"{quote(file.digest)}"',
            "X-Content-Type-Options": "nosniff",
        }
        return StreamingResponse(contents(), headers=headers, media_type="application/octet-stream")

    return [
        platform.route("POST", "/files/{namespace}/{name}", upload, 201, most=limits.LARGE_FILE_BYTES),
        Route("/files/{namespace}/{name}/{run}/{path:path}", download),
    ]
