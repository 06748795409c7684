"""What every route needs, and the way in for callers."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_jsonable_python
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hivelet.engine.core import Engine
from hivelet.errors import complaints
from hivelet.gateway.identity import Access, Caller, Visitor, identify
from hivelet.link import commands
from hivelet.resources.base import LABEL
from hivelet.resources.catalog import Catalog
from hivelet.services.egress import Egress
from hivelet.services.secrets import Secrets
from hivelet.signing import Keyring
from hivelet.values import Json

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Platform:
    engine: Engine
    access: Access
    secrets: Secrets
    egress: Egress
    keyring: Keyring

    async def caller(self, request: Request) -> Caller:
        if not isinstance(caller := await identify(request, self.access), Caller):
            raise HTTPException(403, "This token is for Hivelet's own use. An agent calls others with `ctx.call`.")
        return caller

    async def visit(self, caller: Caller, namespace: str) -> Visitor:
        """A namespace that is unknown looks like an empty one, so that a stranger learns nothing."""
        if not re.fullmatch(LABEL, namespace):
            raise HTTPException(404, "That is not the name of a namespace.")
        catalog = await self.engine.catalogs.get(namespace) or Catalog(namespace=namespace, tenant="-")
        return Visitor(self.access, caller, catalog)

    async def visitor(self, request: Request) -> Visitor:
        return await self.visit(await self.caller(request), request.path_params["namespace"])

    def route(
        self,
        method: str,
        path: str,
        endpoint: Callable[[Request, Visitor], Awaitable[object]],
        status: int = 200,
        most: int | None = None,
    ) -> Route:
        """For a path with a `{namespace}`, and an endpoint that gives JSON. `most` is the body's own limit."""

        async def guarded(request: Request) -> Response:
            return JSONResponse(to_jsonable_python(await endpoint(request, await self.visitor(request))), status)

        return Route(path, guarded, methods=[method], max_body_size=most)

    def api_route(self, method: str, path: str, endpoint: Callable[[Request, Visitor], Awaitable[object]]) -> Route:
        """For the command line and the console."""
        return self.route(method, f"{commands.PATH}/{{namespace}}{path}", endpoint)


async def json_body(request: Request) -> Json:
    try:
        return from_json(await request.body(), allow_inf_nan=False)
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from None


def parsed(model: type[M], given: Json) -> M:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise HTTPException(400, f"The request is wrong: {complaints(error)}.") from None


def number_in(request: Request, name: str) -> int | None:
    """From the query."""
    given = request.query_params.get(name)
    if given is not None and not re.fullmatch("[0-9]{1,17}", given):
        raise HTTPException(422, f"`{name}` is a whole number.")
    return None if given is None else int(given)
