"""Serves the routes that list open questions and answer them."""

from starlette.requests import Request
from starlette.routing import Route

from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.core.catalogs import PerNamespace
from hivelet.gateway.features.approvals.questions import Approvals, describe_approvers
from hivelet.gateway.http.routing import Router
from hivelet.protocol.api import ApprovalAnswer, OpenQuestion, TextAnswer


def routes(router: Router, approvals_in: PerNamespace[Approvals]) -> list[Route]:
    async def questions(request: Request, principal: Principal) -> list[OpenQuestion]:
        return [
            await each.shown_to(principal)
            for each in await approvals_in(principal.catalog).open()
            if await principal.may_access_run(each.question.asked.caller, each.question.target, "approve", "read")
        ]

    async def answer(request: Request, principal: Principal) -> list[str]:
        approvals, id, caller = approvals_in(principal.catalog), request.path_params["id"], principal.caller
        await principal.must((await approvals.get(id)).question.target, "approve")
        given = ApprovalAnswer.model_validate_json(await request.body(), strict=True)
        return [
            describe_approvers(requirement)
            for requirement in await approvals.answer(
                id, caller.origin, yes=given.yes, owner=caller.owner, reason=given.reason
            )
        ]

    async def reply(request: Request, principal: Principal) -> None:
        approvals = approvals_in(principal.catalog)
        question = (await approvals.get(request.path_params["id"])).question
        await principal.must_be_caller(question.asked.caller, question.target)
        await approvals.reply(question, {"text": TextAnswer.model_validate_json(await request.body()).text}, {})

    return [
        router.api_route("GET", "/questions", questions),
        router.api_route("POST", "/questions/{id}", answer),
        router.api_route("POST", "/questions/{id}/reply", reply),
    ]
