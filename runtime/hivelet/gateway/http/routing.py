"""Builds routes that authenticate their caller, and parses request bodies and queries."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hivelet import limits
from hivelet.base.json import pieces
from hivelet.base.pacing import yield_if_slow
from hivelet.base.values import Json, has_more_values
from hivelet.errors import HiveletError, Reason, error_summary
from hivelet.gateway.auth.identity import Access, Caller, Principal, Verb, identify
from hivelet.gateway.core.catalogs import Catalogs
from hivelet.gateway.http.bodies import Body
from hivelet.gateway.http.request_limits import RequestLimits
from hivelet.protocol.api import API_PATH, NewRun
from hivelet.protocol.files import check_file_count
from hivelet.resources.base import LABEL
from hivelet.resources.catalog import Catalog

M = TypeVar("M", bound=BaseModel)


CallerHook = Callable[[Catalog, Caller], Awaitable[None]]


@dataclass(frozen=True)
class _ChargedPrincipal(Principal):
    """Charges its request to the namespace's share of the gateway, once a permission check there has passed."""

    on_call: CallerHook | None = None

    async def may(self, name: str, *verbs: Verb) -> bool:
        if allowed := await super().may(name, *verbs):
            await RequestLimits.current().for_namespace(self.catalog.namespace)
            if self.on_call and "call" in verbs:
                await self.on_call(self.catalog, self.caller)
        return allowed

    async def must_for_events(self, type: str, *verbs: Verb) -> None:
        await super().must_for_events(type, *verbs)
        await RequestLimits.current().for_namespace(self.catalog.namespace)
        if self.on_call and "publish" in verbs:
            await self.on_call(self.catalog, self.caller)


@dataclass(frozen=True)
class Router:
    """Builds routes that identify their caller, and look up the namespace in their path."""

    access: Access
    catalogs: Catalogs
    on_call: CallerHook | None = None
    """This hears of each caller who has proved the right to start work in a namespace."""

    async def caller(self, request: Request) -> Caller:
        if not isinstance(caller := await identify(request, self.access), Caller):
            raise HTTPException(403, "This token is for Hivelet's own use. An agent calls others with `ctx.call`.")
        await RequestLimits.current().from_caller(caller.origin.name)
        return caller

    async def principal_in(self, caller: Caller, namespace: str) -> Principal:
        """Returns the caller's principal in a namespace. An unknown namespace looks empty, to hide which ones exist."""
        if not re.fullmatch(LABEL, namespace):
            raise HTTPException(404, "That is not the name of a namespace.")
        catalog = await self.catalogs.recent(namespace) or Catalog(namespace=namespace, tenant="-")
        return _ChargedPrincipal(self.access, caller, catalog, self.on_call)

    async def principal(self, request: Request) -> Principal:
        return await self.principal_in(await self.caller(request), request.path_params["namespace"])

    def route(
        self,
        method: str,
        path: str,
        endpoint: Callable[[Request, Principal], Awaitable[object]],
        status: int = 200,
        most: int | None = None,
    ) -> Route:
        """Returns a route whose path has a `{namespace}`, and whose endpoint returns JSON. `most` limits the body."""

        async def guarded(request: Request) -> Response:
            found = await endpoint(request, await self.principal(request))
            await yield_if_slow()
            content = to_json(found, inf_nan_mode="null")
            RequestLimits.current().set_reply_bytes(len(content))
            return Response(content, status, media_type="application/json")

        return Route(path, guarded, methods=[method], max_body_size=most)

    def api_route(self, method: str, path: str, endpoint: Callable[[Request, Principal], Awaitable[object]]) -> Route:
        """Returns a route under `/api/{namespace}`, for the command line and the console."""
        return self.route(method, f"{API_PATH}/{{namespace}}{path}", endpoint)


async def json_body(request: Request) -> Json:
    try:
        return await pieces.parse(await request.body(), allow_inf_nan=False)
    except ValueError as error:
        raise HTTPException(400, f"The body is not JSON: {error}.") from None


async def new_run(request: Request) -> NewRun:
    """Reads a `NewRun`, which is the only request of the command line that carries a large value and files."""
    body = await Body.read(request)
    if body.error or not isinstance(given := body.value, dict):
        raise HTTPException(400, f"The body is not a JSON object: {body.error or 'it is another value'}.")
    sent, files = given.pop("files", {}), {}
    if not (isinstance(sent, dict) and all(isinstance(each, str) for each in islice(sent.values(), limits.FILES))):
        raise HTTPException(400, "`files` must map each path to its content in base64.")
    check_file_count(len(sent))
    for path, content in sent.items():
        files[path] = await body.file(content)
    await body.restore()
    if has_more_values(given | {"input": None}, 2 * limits.FILES):
        raise HiveletError(Reason.TOO_LARGE, f"A task may have {limits.FILES} files. Pack them in an archive.")
    return NewRun.model_validate(given | {"files": files})


def parsed(model: type[M], given: Json) -> M:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise HTTPException(400, f"The request is wrong: {error_summary(error)}.") from None


def number_in(request: Request, name: str) -> int | None:
    """Returns a query parameter as a whole number, or None if it is absent."""
    given = request.query_params.get(name)
    if given is not None and not re.fullmatch("[0-9]{1,17}", given):
        raise HTTPException(422, f"`{name}` must be a whole number.")
    return None if given is None else int(given)
