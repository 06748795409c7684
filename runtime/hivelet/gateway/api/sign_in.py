"""Serves the routes with which the console signs a person in and out."""

import html
from collections.abc import Awaitable, Callable
from typing import Literal, TypedDict

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from hivelet.base.values import digest
from hivelet.gateway.auth.single_sign_on import ATTEMPT_SECONDS, SingleSignOn, refusal
from hivelet.protocol.api import CONSOLE_HEADERS, SIGN_IN_COOKIE, SIGNED_IN, TOKEN_HEADER

_HEADERS = {**CONSOLE_HEADERS, "Cache-Control": "no-store"}
_FAILED = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Hivelet</title><link rel="stylesheet" href="../console/style.css">
<main><div class="card narrow"><h1>You are not signed in</h1><p class="error" role="alert">{}</p>
<p><a href="../console/">Try again</a></p></div></main></html>"""


class _CookieOptions(TypedDict):
    secure: bool
    httponly: bool
    samesite: Literal["lax"]


# The browser comes back from the provider's site, and would then send no `strict` cookie.
_COOKIE = _CookieOptions(secure=True, httponly=True, samesite="lax")


def _attempt_cookie(state: str) -> str:
    """Returns the name of an attempt's cookie. Each has its own, so that two tabs can sign in at once."""
    return f"{SIGN_IN_COOKIE}-{digest(state)[:12]}"


def routes(sso: SingleSignOn | None) -> list[Route]:
    async def status(request: Request) -> Response:
        token = request.cookies.get(SIGN_IN_COOKIE)
        signed_in = bool(sso and token and await sso.sign_ins.caller(token))
        return JSONResponse({"sso": bool(sso), "signedIn": signed_in}, headers=_HEADERS)

    if sso is None:
        return [Route("/auth/status", status)]

    def page(path: str, endpoint: Callable[[Request], Awaitable[Response]]) -> Route:
        async def shown(request: Request) -> Response:
            try:
                return await endpoint(request)
            except HTTPException as error:
                return HTMLResponse(_FAILED.format(html.escape(error.detail)), error.status_code, _HEADERS)

        return Route(path, shown, name=endpoint.__name__)

    async def login(request: Request) -> Response:
        back = request.url_for("callback")
        if back.scheme != "https" and back.hostname not in ("localhost", "127.0.0.1", "::1"):
            fix = "Open the console with https, make its proxy send `X-Forwarded-Proto`, or set `gateway.publicUrl`."
            raise HTTPException(400, f"Signing in needs TLS. {fix}")
        url, state, kept = await sso.begin(str(back))
        response = RedirectResponse(url, 303, _HEADERS)
        response.set_cookie(_attempt_cookie(state), kept, ATTEMPT_SECONDS, **_COOKIE)
        return response

    async def callback(request: Request) -> Response:
        given = request.query_params
        if "error" in given:
            raise refusal(given["error"])
        cookie = _attempt_cookie(state := given.get("state", ""))
        token = await sso.finish(request.cookies.get(cookie, ""), state, given.get("code", ""))
        if earlier := request.cookies.get(SIGN_IN_COOKIE):
            await sso.sign_ins.remove(earlier)
        response = RedirectResponse("../console/", 303, _HEADERS)
        response.delete_cookie(cookie, **_COOKIE)
        response.set_cookie(SIGN_IN_COOKIE, token, sso.oidc.settings.session_seconds, **_COOKIE)
        return response

    async def logout(request: Request) -> Response:
        if request.headers.get(TOKEN_HEADER) != SIGNED_IN:
            raise HTTPException(403, "Sign out in the console.")
        await sso.sign_ins.remove(request.cookies.get(SIGN_IN_COOKIE, ""))
        response = Response(status_code=204, headers=_HEADERS)
        response.delete_cookie(SIGN_IN_COOKIE, **_COOKIE)
        return response

    return [
        Route("/auth/status", status),
        page("/auth/login", login),
        page("/auth/callback", callback),
        Route("/auth/logout", logout, methods=["POST"]),
    ]
