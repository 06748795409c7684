"""Serves the routes that export and browse the audit log."""

from starlette.requests import Request
from starlette.routing import Route

from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.features.audit.search import AuditSearch
from hivelet.gateway.features.audit.signer import AuditSigner
from hivelet.gateway.http.routing import Router, number_in, parsed
from hivelet.protocol.api import AuditPage
from hivelet.protocol.filters import AuditFilter

_PAGE_SIZE = 200


def routes(router: Router, signer: AuditSigner, search: AuditSearch) -> list[Route]:
    async def export(request: Request, principal: Principal) -> AuditPage:
        await principal.must_for_all("read")
        catalog, after = principal.catalog, number_in(request, "after") or 0
        if after == 0:
            await signer.seal(catalog.namespace, catalog.tenant)
        lines, next = await signer.page(catalog.tenant, after)
        return AuditPage(lines=lines, next=next)

    async def newest(request: Request, principal: Principal) -> AuditPage:
        await principal.must_for_all("read")
        wanted, before = parsed(AuditFilter, dict(request.query_params)), number_in(request, "before")
        return await search.page(principal.catalog.tenant, wanted, before, _PAGE_SIZE)

    async def keys(request: Request, principal: Principal) -> object:
        await principal.must_for_all("read")
        return signer.public_keys()

    return [
        router.api_route("GET", "/audit", export),
        router.api_route("GET", "/audit/newest", newest),
        router.api_route("GET", "/audit/keys", keys),
    ]
