"""Serves the MCP server's route, which loads the MCP library on first use, off the event loop."""

import asyncio
from dataclasses import dataclass
from importlib import import_module

from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.core.runs import Runs
from hivelet.gateway.features.approvals.questions import Approvals
from hivelet.gateway.features.discovery.directory import DirectoryIn
from hivelet.gateway.http.routing import Router


@dataclass(frozen=True)
class _LazyEndpoint:
    router: Router
    runs_in: PerNamespace[Runs]
    approvals_in: PerNamespace[Approvals]
    directory_in: DirectoryIn

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        principal = await self.router.principal(Request(scope))
        handler = await asyncio.to_thread(import_module, "hivelet.gateway.api.mcp.handler")
        runs, approvals = self.runs_in(principal.catalog), self.approvals_in(principal.catalog)
        await handler.serve(self.router.catalogs, runs, approvals, self.directory_in, principal, scope, receive, send)


def routes(
    router: Router, runs_in: PerNamespace[Runs], approvals_in: PerNamespace[Approvals], directory_in: DirectoryIn
) -> list[Route]:
    return [Route("/mcp/{namespace}", _LazyEndpoint(router, runs_in, approvals_in, directory_in), methods=["POST"])]
