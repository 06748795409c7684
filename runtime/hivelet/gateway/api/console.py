"""Serves the web console's static files. They hold no data: the page gets that from the API, with its user's token."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from hivelet.protocol.api import CONSOLE_HEADERS


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(CONSOLE_HEADERS)
        return response


def routes() -> list[BaseRoute]:
    async def home(request: Request) -> Response:
        return RedirectResponse("console/")

    files = _Files(directory=Path(__file__).parents[2] / "console", html=True)
    return [Route("/", home), Route("/console", home), Mount("/console", files)]
