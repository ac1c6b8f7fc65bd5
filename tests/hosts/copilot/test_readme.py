"""The README's transcript is what the real CLI prints, and what its model receives."""

import re

import pytest

from support.copilot import bash, copilot, save
from support.project import CHECKOUT

pytestmark = pytest.mark.copilot


def holds(text, shown):
    """The CLI wraps lines to its width, and the README cuts at each ellipsis."""
    pieces = [re.escape(" ".join(piece.split())) for piece in shown.split("…")]
    return re.search(".*".join(pieces), " ".join(text.split()))


def test_the_transcript_is_real(project):
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    first, second = re.findall(r"```text\n(.*?)```", readme, re.DOTALL)
    prompt, printed = re.fullmatch(r'\$ copilot -p "(.*?)"\n(.*)', first, re.DOTALL).groups()
    fact = {"section": "Active Rules", "text": "Prices are kept in cents."}
    steps = [save({"add": [fact]}), bash("git push", description="Push")]
    assert holds(output := copilot(project, steps, prompt=prompt).output, printed), output
    assert holds(copilot(project, []).requests[0].text, second)
