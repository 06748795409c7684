"""Defines the reports on the ledger of spend."""

from datetime import date
from typing import Literal, get_args

from hivelet.protocol.base import Record

USAGE_PATH = "/usage"
Dimension = Literal["namespace", "agent", "model", "user", "caller", "day", "month"]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)


class Spend(Record):
    """Holds what the providers reported for some calls, and what was charged for those that they never reported."""

    calls: int
    tokens: int
    usd: float
    unconfirmed_calls: int
    """The calls that were canceled, timed out or lost. The caps count the most that each could have used."""
    unconfirmed_tokens: int
    unconfirmed_usd: float


class UsageGroup(Record):
    group: dict[Dimension, str]
    spend: Spend


class Cap(Record):
    namespace: str
    name: Literal["tokensPerDay", "usdPerDay", "usdPerMonth"]
    limit: float
    used: float


class UsageReport(Record):
    since: date
    until: date
    groups: list[UsageGroup]
    total: Spend
    caps: list[Cap] = []
    own_only: bool = False
    """Whether it covers only the caller's own runs, because the caller may not read the others."""
