"""Defines a Run's schedule, and computes when it is due."""

from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator
from pydantic_core import PydanticCustomError

from hivelet.errors import suggest
from hivelet.resources.base import Model, Url

_CRON_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def _invalid(message: str) -> PydanticCustomError:
    return PydanticCustomError("rule", "{message}", {"message": message})


class FailureNotice(Model):
    url: Url = Field(description="The URL that receives a signed POST for each scheduled run that fails.")


class Schedule(Model):
    cron: str = Field(
        max_length=200,
        description="When to run, as five cron fields such as `0 2 * * *`, or as a word such as `@daily`.",
    )
    time_zone: str = Field(
        "UTC", max_length=100, description="The IANA time zone in which `cron` is read, such as `Europe/Paris`."
    )
    overlap: Literal["skip", "allow", "replace"] = Field(
        "skip", description="What happens to a new scheduled run if an earlier one has not finished."
    )
    history: int = Field(5, ge=1, le=100, description="How many finished scheduled runs are kept.")
    notify: FailureNotice | None = Field(None, description="A webhook to notify when a scheduled run fails.")

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, cron: str) -> str:
        if len((fields := _CRON_ALIASES.get(cron, cron)).split()) != 5:
            raise _invalid(
                f"Give five fields (minute, hour, day, month, weekday), or one of {', '.join(_CRON_ALIASES)}."
            )
        try:
            next(CronSim(fields, datetime.now(UTC)))
        except CronSimError as error:
            raise _invalid(f"{error}. The fields are minute, hour, day, month and weekday.") from None
        except StopIteration:
            raise _invalid("No date matches this schedule. Check the day and the month.") from None
        return cron

    @field_validator("time_zone")
    @classmethod
    def _check_time_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise _invalid(f"There is no time zone `{name}`. {suggest(name, available_timezones())}") from None
        return name

    def after(self, moment: datetime) -> datetime:
        """Returns the first scheduled time after `moment`, in UTC.

        If daylight saving time skips a time of day, it is due right after the jump. A repeated time is due only once.
        """
        times = CronSim(_CRON_ALIASES.get(self.cron, self.cron), moment.astimezone(ZoneInfo(self.time_zone)))
        return next(time for each in times if (time := each.astimezone(UTC)) > moment)
