"""Converts an error to an HTTP status, a reason and a message."""

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from hivelet.errors import HiveletError, Reason
from hivelet.gateway.storage.database import FULL, NamespaceUnavailable

_STATUSES: dict[str, int] = {
    "Unauthenticated": 401,
    Reason.DENIED: 403,
    Reason.NOT_FOUND: 404,
    Reason.TOO_LARGE: 413,
    Reason.RATE_LIMITED: 429,
    Reason.QUEUE_FULL: 429,
    Reason.UNAVAILABLE: 503,
}
RETRYABLE = (429, 503)


def explained(error: Exception) -> tuple[int, str, str]:
    """Returns the HTTP status, the reason and the message for an error. An unlisted error counts as a Redis outage."""
    if isinstance(error, HiveletError):
        return _STATUSES.get(error.reason, 422), error.reason, error.message
    if isinstance(error, HTTPException):
        reason = next((word for word, code in _STATUSES.items() if code == error.status_code), Reason.INVALID_INPUT)
        return error.status_code, reason, error.detail
    if isinstance(error, ValidationError):
        return 422, Reason.INVALID_INPUT, "The request's body does not have the format that this route expects."
    if isinstance(error, NamespaceUnavailable):
        return 503, Reason.UNAVAILABLE, str(error)
    if isinstance(error, FULL):
        return 503, Reason.STORE_FULL, "Redis is full, and takes no new work until runs expire. Try again later."
    return 503, Reason.UNAVAILABLE, "The store does not answer. Send the same request again."


def respond(request: Request, error: Exception) -> Response:
    status, reason, message = explained(error)
    headers = {"Retry-After": "1"} if status in RETRYABLE else getattr(error, "headers", None)
    return JSONResponse({"reason": reason, "message": message}, status, headers)
