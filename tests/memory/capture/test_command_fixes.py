import os

import pytest

from tierkeep.memory.capture import command_fixes
from tierkeep.rules.command_conditions import is_avoided
from tierkeep.shell import Context, effects


def lesson(failed, worked):
    commands = [command_fixes.parse(text, "/repo") for text in (failed, worked)]
    return command_fixes.lesson(*commands) if all(commands) else None


def is_held(avoid, instead, command):
    return is_avoided(avoid, instead, command, effects(command, Context("/repo", os.environ)))


@pytest.mark.parametrize(
    ("failed", "worked", "avoid", "instead"),
    [
        ("pytest", "PYTHONPATH=src pytest", "pytest", "PYTHONPATH=src pytest"),
        ("pytest -q tests/a.py", "uv run pytest tests/a.py | tail", "pytest", "uv run pytest"),
        ("pytest", "python -m pytest", "pytest", "python -m pytest"),
        ("cd /repo && npm test", "cd /repo/web && npm test", "npm test", "cd web && npm test"),
        ("npm install", "pnpm install", "npm install", "pnpm install"),
        ("npm ci", "npm ci --legacy-peer-deps", "npm ci", "npm ci --legacy-peer-deps"),
        ("python run.py", "python3 run.py", "python run.py", "python3 run.py"),
        ("docker-compose up", "docker compose up", "docker-compose up", "docker compose up"),
        ("cargo test", "cargo test --features db", "cargo test", "cargo test --features db"),
        ("make --jobs=9 all", "make all", "make --jobs=9 all", "make all"),
        ("CI=1 make", "make", "CI=1 make", "make"),
        ("pytest", ". env/bin/activate; pytest", "pytest", ". env/bin/activate && pytest"),
        ("pytest", ".venv/bin/pytest", "pytest", ".venv/bin/pytest"),
        ("pytest", "pytest -n 0", "pytest", "pytest -n 0"),
        ("go test", "go test -p 1", "go test", "go test -p 1"),
        ("gradle build", "./gradlew build", "gradle build", "./gradlew build"),
    ],
)  # fmt: skip
def test_another_form_gives_a_lesson_that_holds_only_the_first(failed, worked, avoid, instead):
    assert lesson(failed, worked) == (avoid, instead)
    assert is_held(avoid, instead, failed) and not is_held(avoid, instead, worked)


@pytest.mark.parametrize(
    ("failed", "worked"),
    [
        ("pytest", "pytest"),
        ("pytest", "pytest -v"),
        ("pytest", "pytest tests/test_a.py"),
        ("pytest tests/test_a.py", "pytest tests/test_b.py"),
        ("pytest", "pytest -k login"),
        ("pytest", "pytest --version"),
        ("pytest", "pytest || true"),
        ("pytest", "pip install pytest"),
        ("pytest", "uv add pytest"),
        ("pytest", "python -m pip install pytest"),
        ("npm test", "npm install"),
        ("npm test", "npm run lint"),
        ("npm test", "npm install && npm test"),
        ("mypy a.py", "black a.py"),
        ("ruff check", "ruff check --fix"),
        ("deploy", "API_TOKEN=abc123 deploy"),
        ("mysql -uroot db", "mysql -uroot -pS3cretPw9 db"),
        ("psql", "psql --password hunter2"),
        ("curl x.test", "curl -u me:hunter2 x.test"),
        ("pytest -q", 'pytest -q -m "not slow"'),
        ("mvn verify", "mvn verify -DskipITs"),
        ("helm upgrade", "helm upgrade --force"),
        ("echo 'open", "echo open"),
    ],
)
def test_a_different_or_smaller_job_gives_none(failed, worked):
    assert lesson(failed, worked) is None


@pytest.mark.parametrize("worked", ['$env:FOO="src"; tox', '$env:FOO = "src" ; tox'])
def test_a_powershell_assignment_keeps_its_semicolon(worked):
    assert lesson("tox", worked) == ("tox", '$env:FOO="src"; tox')


@pytest.mark.parametrize(
    ("command", "is_followed"),
    [
        ("PYTHONPATH=$PWD/src pytest", True),
        ("PYTHONPATH=./src/:. pytest", True),
        ("$env:PYTHONPATH = 'src'; pytest", True),
        ("PYTHONPATH=mysrc pytest", False),
        ("OTHER=src pytest", False),
    ],
)
def test_a_value_may_be_spelled_in_another_way(command, is_followed):
    assert is_held("pytest", "PYTHONPATH=src pytest", command) != is_followed


def test_a_command_that_starts_in_the_right_folder_needs_no_cd():
    found = effects("npm test", Context("/repo/web", os.environ))
    assert not is_avoided("npm test", "cd web && npm test", "npm test", found)
