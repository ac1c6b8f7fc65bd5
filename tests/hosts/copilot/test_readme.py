"""The README's transcript is what the real CLI prints."""

import re

import pytest

from support.copilot import bash, copilot, save, use
from support.doc_examples import match_output
from support.project import CHECKOUT
from tierkeep.memory.capture import corrections

pytestmark = pytest.mark.copilot

LESSON = {
    "text": "Plain pytest cannot import the package",
    "avoid": "pytest",
    "instead": "PYTHONPATH=src pytest",
}
SESSIONS = (
    [save({"add": [LESSON]})],
    [
        bash("pytest", description="Run the tests"),
        bash("PYTHONPATH=src pytest", description="Run the tests"),
        use("dev_git", {"args": ["push", "origin", "HEAD:main"]}),
    ],
)


def test_the_transcript_is_real(team):
    project = team.clone("shop")
    project.write("tests/test_app.py", "def test_app():\n    import app\n")
    project.commit()
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```text\n(.*?)```", readme, re.DOTALL)
    for block, steps in zip(blocks, SESSIONS, strict=True):
        parts = re.fullmatch(r'(?:\$ git (.*?)\n)?\$ copilot -p "(.*?)"\n(.*)', block, re.DOTALL)
        if parts[1]:
            project.git(*parts[1].split())
        model = copilot(project, steps, prompt=parts[2])
        assert match_output(f"{parts[3]}…", model.output) is not None, model.output
        assert bool(corrections.find(parts[2])) == (steps is SESSIONS[0])
    assert "1 passed" in model.results[1]
    assert project.git("rev-parse", "origin/main") != project.git("rev-parse", "HEAD")
