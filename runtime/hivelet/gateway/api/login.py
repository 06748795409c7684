"""Exchanges a Login, whose author the API server has authenticated, for a token that the gateway signs."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from hivelet.gateway.auth.identity import Access
from hivelet.protocol.api import LOGIN_PATH, LoginClaim
from hivelet.protocol.credentials.signing import JWKS_PATH, Keyring


def login_route(access: Access, keyring: Keyring) -> Route:
    async def login(request: Request) -> Response:
        person = await access.redeem(LoginClaim.model_validate_json(await request.body()))
        if person is None:
            raise HTTPException(401, "That Login is unknown, used or too old.")
        return JSONResponse({"token": keyring.issue_person_token(person.origin, person.cluster_user)})

    return Route(LOGIN_PATH, login, methods=["POST"])


def keys_route(keyring: Keyring) -> Route:
    async def jwks(request: Request) -> Response:
        keys = list(keyring.live_public_keys().values())
        return JSONResponse({"keys": keys}, headers={"Cache-Control": "max-age=300"})

    return Route(JWKS_PATH, jwks, name="jwks")
