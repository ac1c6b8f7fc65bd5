import json

import pytest

from tierkeep.cli.main import main


@pytest.fixture
def command(project, monkeypatch, capsys):
    """Runs `tierkeep` in this process. Gives the exit status, and the report or the output."""
    monkeypatch.chdir(project.root)

    def run(*words):
        status = main(list(words))
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in words and out else out + err

    return run
