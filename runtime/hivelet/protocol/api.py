"""What the command line and the console say to the gateway, and hear from it."""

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
"""The API server's proxy keeps `Authorization` for itself."""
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
    """How to reach a running `hivelet dev`."""

    url: str
    token: str
    user_token: str | None
    """None where it is the one in HIVELET_TOKEN."""
    served: dict[str, list[str]]
    """The Agents and Swarms of each namespace."""
    pid: int


class LoginClaim(Record):
    """Redeems a Login, which the API server stored only because it names its own author."""

    login: str = Field(pattern=r"^[-a-z0-9]{1,63}$")
    nonce: str
    """The Login holds its SHA-256."""


class OpenQuestion(Record):
    id: str
    run: str
    caller: str
    text: str
    expires: datetime
    waits_for: list[str]
    words: bool
    """Whether it takes words, and not a yes or a no."""


class ApprovalAnswer(Record):
    yes: bool


class TextAnswer(Record):
    text: str


class DeadLetter(Record):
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
    """Where a list goes on."""


class CancelRequest(Record):
    runs: list[str]
    to: str | None


class NewRun(Record):
    id: str = Field(pattern=r"^[0-9a-f]{32}$")
    """The same again, from the same caller, gives the same run."""
    to: str
    input: dict[str, Any] = {}
    task: str | None = Field(None, max_length=256)
    context: str = Field("", max_length=256)
    files: dict[str, bytes] = {}
    uploads: dict[str, Annotated[str, Field(pattern=f"^{UPLOAD_ID}$")]] = {}


class Member(Record):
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
