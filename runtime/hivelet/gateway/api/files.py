"""Streams uploads and downloads of files that are too large for a message."""

import re
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hivelet import limits
from hivelet.errors import HiveletError, Reason, suggest
from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.records.runs import RunView
from hivelet.gateway.core.runs import Runs, unknown_run
from hivelet.gateway.http.downloads import download_of
from hivelet.gateway.http.request_limits import RequestLimits
from hivelet.gateway.http.routing import Router
from hivelet.protocol.files import UPLOAD_ID, check_file_size


def path_of(namespace: str, view: RunView, file: str) -> str:
    """Returns the URL path from which one of a run's files can be downloaded."""
    return f"/files/{namespace}/{view.target}/{view.id}/{quote(file)}"


def upload_in(url: str) -> str | None:
    """Returns the id of the upload that a URL names, if it names one."""
    found = re.search(rf"/files/[^/]+/[^/]+/({UPLOAD_ID})$", url)
    return found and found[1]


def routes(router: Router, runs_in: PerNamespace[Runs]) -> list[Route]:
    async def upload(request: Request, principal: Principal) -> object:
        await principal.must(name := request.path_params["name"], "call")
        runs = runs_in(principal.catalog)
        check_file_size("The file", int(request.headers.get("Content-Length", 0)), runs.max_file_bytes)
        RequestLimits.current().kind = "file"
        id = await runs.receive(name, principal.caller.origin, request.stream())
        return {"url": str(request.url.replace(path=f"{request.url.path}/{id}", query=""))}

    async def download(request: Request) -> Response:
        principal, (name, run, path) = (
            await router.principal(request),
            map(request.path_params.get, ("name", "run", "path")),
        )
        runs = runs_in(principal.catalog)
        view = await runs.find(str(run))
        if not (
            view and view.target == name and await principal.may_access_run(view.caller, view.target, "read", "approve")
        ):
            raise unknown_run()
        if "input" in request.query_params:
            await principal.must(view.target, "read")
        files = await runs.inputs(view.id) if "input" in request.query_params else view.files
        if (file := files.get(str(path))) is None:
            raise HiveletError(Reason.NOT_FOUND, f"The run has no file `{path}`. {suggest(str(path), files)}")
        run, view = view.id, None
        return await download_of(file, runs.read_file(run, str(path), file))

    return [
        router.route("POST", "/files/{namespace}/{name}", upload, 201, most=limits.LARGE_FILE_BYTES),
        Route("/files/{namespace}/{name}/{run}/{path:path}", download),
    ]
