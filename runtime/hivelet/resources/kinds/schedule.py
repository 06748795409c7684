"""When a Run fires."""

from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator
from pydantic_core import PydanticCustomError

from hivelet.errors import suggest
from hivelet.resources.base import Model, Url

_WORDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def _wrong(message: str) -> PydanticCustomError:
    return PydanticCustomError("rule", "{message}", {"message": message})


class FailureNotice(Model):
    url: Url = Field(description="Gets a signed POST for each firing that fails.")


class Schedule(Model):
    cron: str = Field(max_length=200, description="Five fields, such as `0 2 * * *`, or a word such as `@daily`.")
    time_zone: str = Field("UTC", max_length=100, description="An IANA name, such as `Europe/Paris`.")
    overlap: Literal["skip", "allow", "replace"] = Field(
        "skip", description="What a firing does while an earlier one is unfinished."
    )
    history: int = Field(5, ge=1, le=100, description="How many finished firings are kept.")
    notify: FailureNotice | None = Field(None, description="Whom to tell of a failure.")

    @field_validator("cron")
    @classmethod
    def _fires(cls, cron: str) -> str:
        if len((fields := _WORDS.get(cron, cron)).split()) != 5:
            raise _wrong(f"Give five fields (minute, hour, day, month, weekday), or one of {', '.join(_WORDS)}.")
        try:
            next(CronSim(fields, datetime.now(UTC)))
        except CronSimError as error:
            raise _wrong(f"{error}. The fields are minute, hour, day, month and weekday.") from None
        except StopIteration:
            raise _wrong("No date fits it.") from None
        return cron

    @field_validator("time_zone")
    @classmethod
    def _exists(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise _wrong(f"There is no time zone `{name}`. {suggest(name, available_timezones())}") from None
        return name

    def after(self, moment: datetime) -> datetime:
        """A time of day that the clocks skip comes right after the jump, and one that they repeat comes once."""
        times = CronSim(_WORDS.get(self.cron, self.cron), moment.astimezone(ZoneInfo(self.time_zone)))
        return next(time for each in times if (time := each.astimezone(UTC)) > moment)
