"""What the command line and the gateway say to each other."""

from datetime import datetime

from pydantic import Field

from hivelet.link.events import Event
from hivelet.link.records import Failure, Record

PATH = "/cli"
LOGIN = "/login"
LOGIN_SECONDS = 30
TOKEN_HEADER = "Hivelet-Token"
"""The API server's proxy keeps `Authorization` for itself."""
SESSION_HEADER = "Hivelet-Session"
LOCAL_CALLER = "local"
STATE, DEV_FILE = ".hivelet", "dev.json"


class Dev(Record):
    """How to reach a running `hivelet dev`."""

    url: str
    token: str
    namespaces: list[str]


class Claim(Record):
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


class Answer(Record):
    yes: bool


class Words(Record):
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
    place: int = 0
    """Where a list goes on."""


class Cancel(Record):
    runs: list[str]
    to: str | None


class AuditPage(Record):
    lines: list[str]
    next: int | None
