"""`tierkeep checkin`."""

from __future__ import annotations

import json
import sys
import time
from argparse import ArgumentParser
from dataclasses import asdict
from typing import TYPE_CHECKING

from tierkeep.cli import install_libraries
from tierkeep.cli.shared_arguments import Options
from tierkeep.policy import current
from tierkeep.workspace import journal, libraries
from tierkeep.workspace.repo import locate_pack
from tierkeep.workspace.text.sanitizer import printable

if TYPE_CHECKING:
    from tierkeep.features.checkin.delivery import Delivery
    from tierkeep.features.checkin.replies import Reply


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dry-run", action="store_true", help="only say who would be asked, and who is left out"
    )
    parser.add_argument("--json", action="store_true", help="report as JSON")


def conclude(replies: list[Reply], digest: Delivery, as_json: bool) -> int:
    """Print the outcome. Only a digest goes to stdout, so cron sends no mail without news."""
    if not as_json:
        notes = {
            "sent": "The digest went to the notify command.",
            "held": "The digest goes to the notify command when the quiet hours end.",
            "failed": f"The notify command failed, so the next digest has this too: {digest.cause}",
            "printed": "",
            "nothing": "Nobody has news, so nothing was sent.",
        }
        if digest.text:
            print(digest.text)
        repeats = f" Left out as said before: {digest.repeats}." if digest.repeats else ""
        summary = f"Agents asked: {len(replies)}.{repeats} {notes[digest.how]}"
        print(printable(summary.strip()), file=sys.stderr)
    return int(digest.how == "failed" or any(reply.problem for reply in replies))


def run(options: Options) -> int:
    repo = locate_pack(options.launcher)
    install_libraries.ensure(libraries.POLICY, repo, options.argv)
    from tierkeep.features.checkin import runner
    from tierkeep.hosts.copilot.runner import launcher

    journal.recover(repo)
    policy = current.load(repo)
    if policy.problem:
        print(printable(policy.problem), file=sys.stderr)
    if options.dry_run:
        participants = runner.find_participants(repo, policy)
        lines = [f"ask        {name}" for name in participants.asked]
        lines += [f"leave out  {name}: {why}" for name, why in participants.left_out.items()]
        text = "\n".join(lines + participants.problems) or "There are no agents."
        print(json.dumps(asdict(participants)) if options.json else printable(text))
        return int(bool(participants.problems))
    result = runner.check_in(repo, policy, launcher.runner(repo), time.time())
    if options.json:
        details = {"replies": [*map(asdict, result.replies)], "digest": asdict(result.digest)}
        print(json.dumps({**asdict(result.participants), **details}))
    else:
        for problem in result.participants.problems:
            print(printable(problem), file=sys.stderr)
    status = conclude(result.replies, result.digest, options.json)
    return 1 if result.participants.problems else status
