"""Defines the messages that the command line and the console exchange with the gateway."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self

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
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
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
    may_answer: bool = True
    """Whether the person who asks may give the approval or the answer."""
    may_deny: bool = True


class DecidedQuestion(Record):
    """Records that a person approved or denied a request, or that it expired."""

    id: str
    task: str
    text: str
    outcome: Literal["approved", "denied", "expired"]
    by: str = ""
    reason: str = ""
    time: datetime


class ApprovalAnswer(Record):
    yes: bool
    """Whether the action is approved."""
    reason: str = ""
    """Why it is denied. The run's caller and its model hear this."""

    @classmethod
    def written(cls, text: str) -> Self | None:
        """Reads `yes`, `no`, or `no` with a reason after a comma or a colon. Returns None for any other text."""
        found = re.fullmatch(r"(yes)|no(?:\s*[,:](.*))?", text.strip(), re.IGNORECASE | re.DOTALL)
        return cls(yes=bool(found[1]), reason=found[2] or "") if found else None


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
    is_kept: bool = False
    """Whether the conversation is a chat of the console, which is kept for longer than its runs."""
    files: dict[str, bytes] = {}
    uploads: dict[str, Annotated[str, Field(pattern=f"^{UPLOAD_ID}$")]] = {}


class StartDeclared(Record):
    id: str = Field(pattern=r"^[0-9a-f]{32}$")


class DeclaredRun(Record):
    """Describes a Run in the manifests of `hivelet dev`."""

    name: str
    to: str
    goal: str


class Member(Record):
    """Describes one Agent or Swarm in the overview of a namespace."""

    name: str
    kind: Literal["Agent", "Swarm"]
    description: str
    callable: bool
    suggestions: list[str]


class AgentProblem(Record):
    reason: str
    message: str
    detail: str = ""
    """A traceback or a provider's own words, for those who may read the agent."""


class AgentReport(Member):
    """Says what an Agent or a Swarm is made of, and whether it can work right now."""

    state: Literal["live", "on demand", "degraded", "failing", "suspended", "no worker"]
    """`failing` means that its requests cannot succeed, and `degraded` that some may not."""
    problems: list[AgentProblem]
    models: list[str]
    """The profiles among which its model is chosen."""
    model_note: str
    tools: list[str]
    code_tools: list[str]
    """The tools that its code defines."""
    agents: list[str]
    version: str | None
    """The id of the current version of its code, as in an Agent's status."""
    manifest: str
    """A digest of its spec."""


class Overview(Record):
    user: str
    version: str
    members: list[Member]
    instance: str = ""
    """An id that tells this namespace apart from another of the same name, at the same address."""
    may_audit: bool = False
    declared: list[DeclaredRun] = []
    reload_error: str | None = None
    """Why `hivelet dev` has not loaded the files that were last saved."""


class AuditPage(Record):
    lines: list[str]
    next: int | None
