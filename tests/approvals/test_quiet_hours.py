"""Quiet hours hold all but urgent messages until they end."""

import json
import time
from datetime import datetime, timezone

import pytest

from tierkeep.approvals import notifications, quiet_hours
from tierkeep.policy import current
from tierkeep.workspace.repo import Repo

pytestmark = pytest.mark.slow


def set_hours(project, hours):
    project.compile_policy(f"approvals:\n  notify: 'cat >> ../inbox.txt'\n  quiet_hours: {hours}\n")
    return current.load(Repo(str(project.root)))


def around(hours_from_now):
    start, end = (time.gmtime(time.time() + (hours_from_now + step) * 3600) for step in (-1, 1))
    times = {"from": time.strftime("%H:%M", start), "to": time.strftime("%H:%M", end)}
    return json.dumps({**times, "timezone": "UTC"})


def inbox(project, lines):
    give_up, path = time.monotonic() + 240, project / "../inbox.txt"
    while len(found := path.read_text().splitlines() if path.exists() else []) < lines:
        assert time.monotonic() < give_up
        time.sleep(0.05)
    return found


def test_only_an_urgent_message_is_sent_at_once_and_the_rest_follow_in_order(project):
    repo, policy, now = Repo(str(project.root)), set_hours(project, around(0)), time.time()
    try:
        for number, (text, urgent) in enumerate([("one", False), ("two", False), ("fire", True)]):
            assert notifications.send(repo, policy, "News", text, now + number, urgent)
        assert inbox(project, 1) == ["fire"]
        assert project.tierkeep("trail").stdout.count("notify-held") == 2
    finally:
        set_hours(project, around(12))
    assert inbox(project, 3) == ["fire", "one", "two"]


@pytest.mark.parametrize(
    ("utc", "quiet"), [("20:59", False), ("21:30", True), ("05:59", True), ("06:00", False)]
)
def test_hours_cross_midnight_in_their_own_time_zone_and_need_no_quotes(project, utc, quiet):
    policy = set_hours(project, "\n    from: 22:30\n    to: 7:00\n    timezone: Europe/Paris")
    at = datetime.fromisoformat(f"2026-01-15 {utc}").replace(tzinfo=timezone.utc)
    assert quiet_hours.are_now(policy, at.timestamp()) == quiet


def test_a_held_message_that_fails_is_tried_again_after_an_hour(project, later):
    repo, tried = Repo(str(project.root)), []
    quiet_hours.hold(repo, {"text": "one"}, time.time())
    for seconds in (0, 60, 3600, 3600):
        later(seconds)
        quiet_hours.wait_and_release(repo, lambda _, sent: tried.append(sent) or len(tried) > 1)
    assert tried == [{"text": "one"}] * 2


def test_an_unknown_time_zone_is_named(project):
    project.set_policy('approvals: {quiet_hours: {from: "22:00", to: "07:00", timezone: Mars}}')
    done = project.tierkeep("check")
    assert done.returncode == 1 and "Europe/Paris" in done.stdout + done.stderr
