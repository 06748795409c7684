"""When a schedule fires. tests/e2e covers its scheduled runs."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import ValidationError

from hivelet.resources.kinds.run import RunResource
from hivelet.resources.kinds.schedule import Schedule
from hivelet_operator.controllers.schedules import advance, scheduled_run
from tests.support.manifests import resource


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def fired(schedule, clock, state=None):
    """What a clock that shows these times in turn sets off."""
    created, found, state = clock[0], [], {} if state is None else state
    for now in clock:
        due, new = advance(Schedule(**schedule), state, created, now)
        state.update(new)
        found += [f"{due:%m-%d %H:%M}"] if due else []
    return found


def minutes(start, count):
    return [at(start) + timedelta(minutes=each) for each in range(0, count, 5)]


@pytest.mark.parametrize(
    ("cron", "start", "times"),
    [
        ("30 2 * * *", "2026-03-28", ["03-28 01:30", "03-29 01:00", "03-30 00:30"]),
        ("30 2 * * *", "2026-10-24", ["10-24 00:30", "10-25 00:30", "10-26 01:30"]),
        ("@daily", "2026-10-24", ["10-24 22:00", "10-25 23:00", "10-26 23:00"]),
    ],
)
def test_a_time_of_day_comes_once_when_summer_time_starts_and_ends(cron, start, times):
    assert fired({"cron": cron, "timeZone": "Europe/Paris"}, minutes(start, 3 * 1440)) == times


def test_an_hourly_one_fires_each_real_hour_through_the_repeated_one():
    times = fired({"cron": "0 * * * *", "timeZone": "Europe/Paris"}, minutes("2026-10-24T23:30", 240))
    assert times == [f"10-25 0{hour}:00" for hour in range(4)]


def test_of_missed_scheduled_runs_only_the_last_is_made_up_and_only_within_a_day():
    assert fired({"cron": "0 * * * *"}, [at("2026-01-01T00:30"), at("2026-01-01T09:30")]) == ["01-01 09:00"]
    assert fired({"cron": "@monthly"}, [at("2026-01-15"), at("2026-02-03"), at("2026-03-01T12:00")]) == ["03-01 00:00"]


def test_a_new_timetable_starts_from_its_edit():
    state = {}
    assert fired({"cron": "0 2 * * *"}, [at("2026-01-01"), at("2026-01-01T12:00")], state) == ["01-01 02:00"]
    assert fired({"cron": "0 5 * * *"}, [at("2026-01-01T12:00"), at("2026-01-02T05:00")], state) == ["01-02 05:00"]


@pytest.mark.parametrize("seed", range(5))
def test_a_clock_that_jumps_to_and_fro_fires_nothing_twice(seed):
    draw, clock = random.Random(seed), [at("2026-10-24T20:00")]
    for _ in range(300):
        clock.append(clock[-1] + timedelta(minutes=draw.choice([3, 7, 7, 20, 90, -65])))
    times = fired({"cron": "15,45 0-4,22 * * *", "timeZone": "Europe/Paris"}, clock)
    assert len(times) > 3
    assert times == sorted(set(times))


@pytest.mark.parametrize(
    ("schedule", "said"),
    [
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": ""}, "five fields"),
        ({"cron": "61 * * * *"}, "Bad minute"),
        ({"cron": "0 0 30 2 *"}, "Bad day-of-month"),
        ({"cron": "@daily", "timeZone": "Europe/Pariss"}, "Did you mean `Europe/Paris`"),
        ({"cron": "@daily", "timeZone": "../../etc/passwd"}, "no time zone"),
        ({"cron": "@daily", "timeZone": "Europe"}, "no time zone"),
    ],
)
def test_a_wrong_schedule_is_named(schedule, said):
    with pytest.raises(ValidationError, match=said):
        Schedule(**schedule)


@pytest.mark.parametrize("name", ["a", "a" * 253, "a" * 219 + "." + "b" * 33, "a" * 219 + "-" + "b" * 33])
def test_a_scheduled_run_of_any_name_is_a_valid_run(name):
    parent = resource("Run", name, agent="a", schedule={"cron": "@daily"})
    parent["metadata"] |= {"namespace": "default", "uid": "1"}
    run = RunResource.model_validate(scheduled_run(parent, at("2026-01-02T03:04")))
    assert (run.name[-14:], run.spec.schedule) == ("-20260102-0304", None)
