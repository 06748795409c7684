"""Defines the messages that the command line and the console exchange with the gateway."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from hivelet.protocol.base import Record
from hivelet.protocol.events import Event
from hivelet.protocol.files import UPLOAD_ID
from hivelet.protocol.journal import Failure

API_PATH = "/api"
LOGIN_PATH = "/login"
LOGIN_SECONDS = 30
TOKEN_HEADER = "Hivelet-Token"
"""The header that carries a token through the API server's proxy, which does not forward `Authorization`."""
SIGNED_IN, SIGN_IN_COOKIE = "cookie", "__Host-hivelet"
"""The value of `TOKEN_HEADER` with which the console says that its token is in that cookie."""
SESSION_HEADER = "Hivelet-Session"
LOCAL_CALLER = "local"
CONSOLE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
STATE, DEV_FILE = ".hivelet", "dev.json"


class DevServer(Record):
    """Describes how to reach a running `hivelet dev`."""

    url: str
    token: str
    user_token: str | None
    """The user's token, or None if it is the one in HIVELET_TOKEN."""
    served: dict[str, list[str]]
    """The Agents and Swarms of each namespace."""
    pid: int


class LoginClaim(Record):
    """Asks to exchange a Login for a token. The API server stores a Login only if it names its own author."""

    login: str = Field(pattern=r"^[-a-z0-9]{1,63}$")
    nonce: str
    """The secret whose SHA-256 is stored in the Login."""


class OpenQuestion(Record):
    """Describes a request for an approval or for a text answer that a run is waiting on."""

    id: str
    run: str
    caller: str
    text: str
    expires: datetime
    waits_for: list[str]
    words: bool
    """Whether the question needs a text answer, and not an approval."""


class ApprovalAnswer(Record):
    yes: bool
    """Whether the action is approved."""


class TextAnswer(Record):
    text: str


class DeadLetter(Record):
    """Describes an event whose handler did not complete."""

    id: str
    time: datetime
    agent: str
    event: Event
    error: Failure
    tainted: bool
    caller: str
    user: str
    anonymous: bool = Field(False, exclude=True)
    place: int = 0
    """The cursor from which a listing continues after this entry."""


class CancelRequest(Record):
    runs: list[str]
    to: str | None


class NewRun(Record):
    id: str = Field(pattern=r"^[0-9a-f]{32}$")
    """An id that the client chooses. If the same caller sends it again, the request returns the same run."""
    to: str
    input: dict[str, Any] = {}
    task: str | None = Field(None, max_length=256)
    context: str = Field("", max_length=256)
    files: dict[str, bytes] = {}
    uploads: dict[str, Annotated[str, Field(pattern=f"^{UPLOAD_ID}$")]] = {}


class Member(Record):
    """Describes one Agent or Swarm in the overview of a namespace."""

    name: str
    kind: Literal["Agent", "Swarm"]
    description: str
    state: Literal["live", "on demand", "suspended", "no worker"]
    callable: bool
    suggestions: list[str]
    tools: list[str]
    agents: list[str]


class Overview(Record):
    user: str
    version: str
    members: list[Member]


class AuditPage(Record):
    lines: list[str]
    next: int | None
