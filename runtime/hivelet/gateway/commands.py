"""For the command line and the console: signing in, approvals, cancels and the audit log."""

from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hivelet.engine.approvals import Approvals, who_meets
from hivelet.engine.runs import Runs
from hivelet.errors import HiveletError
from hivelet.gateway.doors import Platform, number_in
from hivelet.gateway.identity import Visitor
from hivelet.link import commands as c
from hivelet.services.sealer import Sealer

_NEWEST = 500


def routes(platform: Platform, sealer: Sealer) -> list[Route]:
    engine, route = platform.engine, platform.api_route

    async def questions(request: Request, visitor: Visitor) -> list[c.OpenQuestion]:
        return [
            each.shown()
            for each in await Approvals(engine, visitor.catalog).open()
            if await visitor.may_have(each.question.asked.caller, each.question.target, "approve", "read")
        ]

    async def answer(request: Request, visitor: Visitor) -> list[str]:
        approvals, id, caller = Approvals(engine, visitor.catalog), request.path_params["id"], visitor.caller
        await visitor.must((await approvals.get(id)).question.target, "approve")
        yes = c.Answer.model_validate_json(await request.body(), strict=True).yes
        return [who_meets(need) for need in await approvals.answer(id, caller.origin, yes=yes, owner=caller.owner)]

    async def reply(request: Request, visitor: Visitor) -> None:
        approvals = Approvals(engine, visitor.catalog)
        question = (await approvals.get(request.path_params["id"])).question
        await visitor.must_be_caller(question.asked.caller, question.target)
        await approvals.reply(question, {"text": c.Words.model_validate_json(await request.body()).text}, {})

    async def cancel(request: Request, visitor: Visitor) -> dict[str, str]:
        asked, runs = c.Cancel.model_validate_json(await request.body()), Runs(engine, visitor.catalog)
        views = [await runs.view(id) for id in asked.runs]
        for view in views:
            if not await visitor.may_have(view.caller, view.target, "cancel"):
                raise visitor.forbidden("cancel", f"the run `{view.id}`")
        if asked.to:
            await visitor.must(asked.to, "cancel")
            visitor.catalog.find(asked.to)
            for id in await runs.unfinished():
                with suppress(HiveletError):
                    views += [view] if (view := await runs.view(id)).target == asked.to else []
        await runs.cancel_all([view.id for view in views], visitor.caller.origin.name)
        return {view.id: (await runs.view(view.id)).state.shown for view in views}

    async def audit(request: Request, visitor: Visitor) -> c.AuditPage:
        await visitor.must_for_all("read")
        catalog, after = visitor.catalog, number_in(request, "after") or 0
        if after == 0:
            await sealer.seal(catalog.namespace, catalog.tenant)
        lines, next = await sealer.page(catalog.tenant, after)
        return c.AuditPage(lines=lines, next=next)

    async def newest(request: Request, visitor: Visitor) -> c.AuditPage:
        await visitor.must_for_all("read")
        found = await engine.audit.newest(visitor.catalog.tenant, number_in(request, "before"), _NEWEST)
        return c.AuditPage(lines=list(found.values()), next=min(found) if len(found) == _NEWEST else None)

    async def keys(request: Request, visitor: Visitor) -> object:
        await visitor.must_for_all("read")
        return platform.keyring.every_public_key()

    async def store(request: Request, visitor: Visitor) -> object:
        return await engine.store_problems()

    async def login(request: Request) -> Response:
        person = await platform.access.redeem(c.Claim.model_validate_json(await request.body()))
        if person is None:
            raise HTTPException(401, "That Login is unknown, used or too old.")
        return JSONResponse({"token": platform.keyring.vouch(person)})

    return [
        Route(c.LOGIN, login, methods=["POST"]),
        route("GET", "/questions", questions),
        route("POST", "/questions/{id}", answer),
        route("POST", "/questions/{id}/reply", reply),
        route("POST", "/cancel", cancel),
        route("GET", "/audit", audit),
        route("GET", "/audit/newest", newest),
        route("GET", "/audit/keys", keys),
        route("GET", "/store", store),
    ]
