"""Serves the routes that export and browse the audit log."""

from starlette.requests import Request
from starlette.routing import Route

from hivelet.gateway.auth.identity import Principal
from hivelet.gateway.features.audit.signer import AuditSigner
from hivelet.gateway.http.routing import Router, number_in
from hivelet.protocol.api import AuditPage

_PAGE_SIZE = 500


def routes(router: Router, signer: AuditSigner) -> list[Route]:
    async def export(request: Request, principal: Principal) -> AuditPage:
        await principal.must_for_all("read")
        catalog, after = principal.catalog, number_in(request, "after") or 0
        if after == 0:
            await signer.seal(catalog.namespace, catalog.tenant)
        lines, next = await signer.page(catalog.tenant, after)
        return AuditPage(lines=lines, next=next)

    async def newest(request: Request, principal: Principal) -> AuditPage:
        await principal.must_for_all("read")
        found = await signer.newest(principal.catalog.tenant, number_in(request, "before"), _PAGE_SIZE)
        return AuditPage(lines=list(found.values()), next=min(found) if len(found) == _PAGE_SIZE else None)

    async def keys(request: Request, principal: Principal) -> object:
        await principal.must_for_all("read")
        return signer.public_keys()

    return [
        router.api_route("GET", "/audit", export),
        router.api_route("GET", "/audit/newest", newest),
        router.api_route("GET", "/audit/keys", keys),
    ]
