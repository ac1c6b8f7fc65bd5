"""Which firings are claimed, with no file and no process."""

import json
import random
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tierkeep.features.cron import due_runs, jobs, store

ZONES = (
    "UTC", "America/Chicago", "Europe/London", "Asia/Kathmandu",
    # Half an hour's change, and two zones that change at midnight.
    "Australia/Lord_Howe", "America/Santiago", "America/Havana",
)  # fmt: skip
STEP = 15 * 60


def at(text):
    return int(datetime.fromisoformat(text).timestamp())


def table(*rows, **top):
    rows = [{"id": "job", "agent": "default", **row} for row in rows]
    job_table = jobs.parse(json.dumps({**top, "jobs": rows}).encode())
    assert not job_table.errors
    return job_table


def claim(state, job_table, now, tree="."):
    missed = due_runs.claim(state, tree, job_table, job_table.enabled.values(), now)
    runs, state["runs"] = state["runs"], []
    return [(run["job"], run["due"]) for run in runs], missed


def due_times(state, job_table, text):
    return [due for _, due in claim(state, job_table, at(text))[0]]


def random_job(rng, number):
    """A job, and the sets that its fields mean, so that the oracle parses nothing."""
    minutes = [("0", {0}), ("30", {30}), ("15,45", {15, 45}), ("*/30", {0, 30})]
    hours = [(str(h), {h}) for h in (0, 1, 2, 3, 23)] + [("1-2", {1, 2})]
    hours += [("*/12", {0, 12})] + [("*", set(range(24)))] * (number % 10 == 0)
    days = [("*", None)] * 4 + [("1,15", {1, 15}), ("31", {31})]
    months = [("*", set(range(1, 13))), ("3-4,SEP-NOV", {3, 4, 9, 10, 11})]
    weekdays = [("*", None), ("0", {0}), ("6-7", {6, 0}), ("SUN,WED", {0, 3})]
    fields = [rng.choice(options) for options in (minutes, hours, days, months, weekdays)]
    row = {"id": f"j{number}", "timezone": ZONES[number % len(ZONES)], "missed": "all"}
    return {**row, "schedule": " ".join(text for text, _ in fields)}, [s for _, s in fields]


def wall_clock_times(zone, start, end):
    """By time of day: each moment, its date, and whether it is plain, repeated or skipped."""
    seen, latest = {}, None
    for moment in range(start, end + 1, STEP):
        wall = moment + int(
            datetime.fromtimestamp(moment, ZoneInfo(zone)).utcoffset().total_seconds()
        )
        latest = latest or wall - STEP
        passed = [(skipped, "skipped") for skipped in range(latest + STEP, wall, STEP)]
        for shown, kind in [*passed, (wall, "plain" if wall > latest else "repeated")]:
            local = datetime.fromtimestamp(shown, ZoneInfo("UTC"))
            seen.setdefault((local.hour, local.minute), []).append((moment, local, kind))
        latest = max(latest, wall)
    return seen


def oracle(row, sets, seen):
    minutes, hours, days, months, weekdays = sets
    left_out = "skipped" if "*" in "".join(row["schedule"].split()[:2]) else "repeated"
    for moment, local, kind in (s for h in hours for m in minutes for s in seen[h, m]):
        named = [(days, local.day), (weekdays, local.isoweekday() % 7)]
        matches = [value in allowed for allowed, value in named if allowed]
        if kind != left_out and local.month in months and any(matches or [True]):
            yield row["id"], moment


@pytest.mark.slow
def test_a_year_of_100_jobs_fires_each_exactly_as_due():
    rng, start, end = random.Random(6), at("2027-01-01T00:00+00:00"), at("2028-01-01T00:00+00:00")
    made = [random_job(rng, number) for number in range(100)]
    walls = {zone: wall_clock_times(zone, start, end) for zone in ZONES}
    expected = {due for row, sets in made for due in oracle(row, sets, walls[row["timezone"]])}
    moments = sorted({start, *(moment for _, moment in expected)})
    job_table, state, fired = table(*(row for row, _ in made)), store.empty(), Counter()
    for moment in moments:
        luck = rng.random()
        if luck < 0.01:  # a restart
            state = store.decode(json.dumps(state).encode(), "state")
        elif luck < 0.02:  # a clock that is set back, and one that is a second early
            for early in (moment - 3 * 3600, moment - 1):
                assert (
                    claim(state, job_table, max(early, start) if moment > start else early)[0] == []
                )
        for tree in rng.sample(
            [".", "worktrees/other"], 2 if moment == start else rng.choice([1, 2])
        ):
            runs, missed = claim(state, job_table, moment + rng.randrange(50), tree)
            assert not missed and {due for _, due in runs} <= {moment}
            fired.update(runs)
    assert len(expected) > 10_000
    assert set(fired) == expected and set(fired.values()) == {1}


@pytest.mark.parametrize(
    ("schedule", "start", "times"),
    [
        ("30 2 * * *", "2027-03-14T00:00-06:00", ["03-14T03:00:00-05", "03-15T02:30:00-05"]),
        ("30 1 * * *", "2027-11-07T00:00-05:00", ["11-07T01:30:00-05", "11-08T01:30:00-06"]),
        ("30 1 * * *", "2027-11-07T01:10-06:00", ["11-08T01:30:00-06"]),
        ("30 * * * *", "2027-11-07T01:00-05:00", ["11-07T01:30:00-05", "11-07T01:30:00-06"]),
    ],
)
def test_skipped_and_repeated_hours(schedule, start, times):
    job_table = table({"schedule": schedule}, timezone="America/Chicago").jobs["job"].schedule
    for time, due in zip(times, job_table.following(at(start)), strict=False):
        assert job_table.stamp(due) == f"2027-{time}:00"


@pytest.mark.parametrize(
    ("missed", "now", "hours"),
    [
        ("once", "03:30", [3]),
        ("skip", "03:30", []),
        ("skip", "03:04", [3]),
        ("all", "03:30", [1, 2, 3]),
    ],
)
def test_missed_firings_follow_the_jobs_choice(missed, now, hours):
    job_table, state = table({"schedule": "0 * * * *", "missed": missed}), store.empty()
    for tree in (".", "other"):  # a first start does not fire the past
        assert claim(state, job_table, at("2027-01-01T00:01+00:00"), tree) == ([], [])
    runs, gaps = claim(state, job_table, at(f"2027-01-01T{now}+00:00"))
    assert [due for _, due in runs] == [at(f"2027-01-01T0{hour}:00+00:00") for hour in hours]
    assert [gap.cause[0] for gap in gaps] == [str(3 - len(hours))] * (len(hours) < 3)
    assert claim(state, job_table, at(f"2027-01-01T{now}+00:00"), "other") == ([], [])


def test_an_edited_or_re_enabled_job_counts_from_then_and_fires_a_minute_once():
    state, hourly = store.empty(), table({"schedule": "0 * * * *"})
    assert due_times(state, hourly, "2027-01-01T01:00:05+00:00") == [at("2027-01-01T01:00+00:00")]
    assert due_times(state, table({"schedule": "0,20 * * * *"}), "2027-01-01T01:00:30+00:00") == []
    assert due_times(state, table({"schedule": "10 * * * *"}), "2027-01-01T01:30+00:00") == []
    due_times(state, table({"schedule": "10 * * * *", "enabled": False}), "2027-01-01T01:31+00:00")
    assert due_times(state, table({"schedule": "10 * * * *"}), "2027-01-01T09:30+00:00") == []


def test_a_clock_that_was_years_ahead_does_not_stop_a_job():
    state, job_table = store.empty(), table({"schedule": "* * * * *"})
    for now, count in (("2027-01-01T01:00", 1), ("2040-01-01T01:00", 1), ("2027-01-01T01:00", 0)):
        assert len(due_times(state, job_table, f"{now}+00:00")) == count
    assert due_times(state, job_table, "2027-01-01T01:01+00:00") == [at("2027-01-01T01:01+00:00")]


def test_at_most_100_runs_of_a_job_wait():
    state, job_table = store.empty(), table({"schedule": "* * * * *"})
    for minute in range(101):
        missed = due_runs.claim(
            state, ".", job_table, job_table.jobs.values(), 1_800_000_000 + 60 * minute
        )
    assert len(state["runs"]) == 100 and "100 runs of it waited" in missed[0].cause
